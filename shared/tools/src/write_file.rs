use async_trait::async_trait;
use bytes::Bytes;
use dormouse_core::ports::{Effect, Expect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use dormouse_core::skills;
use dormouse_core::text_file::TextFile;
use dormouse_core::workspace::MAX_FILE_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{self, file_path};

pub(crate) struct WriteFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    content: String,
}

#[async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "write_file",
            "Create a text file, or replace one that you have read.",
            &["path", "content"],
            json!({ "path": { "type": "string" }, "content": { "type": "string" } }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Idempotent
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let Arguments { path, content } = arguments::parse(arguments)?;
        let path = file_path(&path)?;
        let bytes = Bytes::from(content);
        let mut text = format!("Wrote {} bytes to `{path}`.", bytes.len());
        text.extend(skills::verdict(&path, &bytes).map(|verdict| format!("\n{verdict}")));

        let version = match context.workspace.read(&path, MAX_FILE_BYTES).await? {
            None => context.workspace.write(&path, bytes, Expect::Absent).await?,
            // This is also what a second run finds, after a crash.
            Some(current) if current.bytes == bytes => current.version,
            Some(current) if context.seen.get(&path) == Some(&current.version) => {
                context.workspace.write(&path, bytes, Expect::Version(current.version)).await?
            }
            Some(current) => {
                // There is no use in asking for a binary file to be read.
                TextFile::new(&path, &current.bytes)?;
                let known = context.seen.contains_key(&path);
                let fault = if known { "has changed since you saw it" } else { "already exists" };
                return Err(ToolError(format!(
                    "Nothing was written: `{path}` {fault}. Read it first, or use edit_file."
                )));
            }
        };
        Ok(ToolOutput { seen: [(path, version)].into(), ..text.into() })
    }
}
