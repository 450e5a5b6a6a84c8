mod replace;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_core::ports::{
    Effect, Expect, FilePath, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use dormouse_core::skills;
use dormouse_core::text_file::TextFile;
use dormouse_core::workspace::MAX_FILE_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{self, file_path, no_such_file};
use crate::blocking::off_thread;

pub(crate) struct EditFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

#[async_trait]
impl Tool for EditFile {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "edit_file",
            "Replace old_text, which must occur once, with new_text. \
             An empty old_text appends new_text as a line, creating the file if need be.",
            &["path", "old_text", "new_text"],
            json!({
                "path": { "type": "string" },
                "old_text": { "type": "string" },
                "new_text": { "type": "string" },
                "replace_all": { "type": "boolean" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Once
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let arguments: Arguments = arguments::parse(arguments)?;
        let path = file_path(&arguments.path)?;
        let (bytes, expect, known) = match context.workspace.read(&path, MAX_FILE_BYTES).await? {
            Some(stored) => {
                let known = context.seen.get(&path) == Some(&stored.version);
                (stored.bytes, Expect::Version(stored.version), known)
            }
            None if arguments.old_text.is_empty() => (Default::default(), Expect::Absent, true),
            None => return Err(no_such_file(&path)),
        };
        let (bytes, summary) = {
            let path = path.clone();
            off_thread(move || edited(&path, &bytes, &arguments)).await??
        };
        let mut text = format!("Edited `{path}`: {summary}.");
        text.extend(skills::verdict(&path, &bytes).map(|verdict| format!("\n{verdict}")));
        let version = context.workspace.write(&path, bytes, expect).await?;

        // Otherwise an edit would be a way to get leave to replace text that was never read.
        let seen = known.then_some((path, version)).into_iter().collect();
        Ok(ToolOutput { seen, ..text.into() })
    }
}

/// The file's new content, and what was done.
fn edited(path: &FilePath, bytes: &[u8], asked: &Arguments) -> Result<(Bytes, String), ToolError> {
    let file = TextFile::new(path, bytes)?;
    if file.lossy {
        return Err(ToolError(format!(
            "`{path}` is not valid UTF-8, so an edit would damage it. \
             It must be saved as UTF-8 first."
        )));
    }
    let edit = if asked.old_text.is_empty() {
        replace::append(&file.text, &asked.new_text)
    } else {
        replace::replace(&file.text, &asked.old_text, &asked.new_text, asked.replace_all)?
    };
    if edit.text == file.text {
        return Err(ToolError("That edit would change nothing.".into()));
    }
    Ok((file.encode(&edit.text), edit.summary))
}
