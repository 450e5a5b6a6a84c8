mod document;
mod excerpt;

use async_trait::async_trait;
use dormouse_core::ports::{
    Effect, FilePath, ImageFitter, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use dormouse_core::text::plain_newlines;
use dormouse_core::text_file::TextFile;
use dormouse_core::workspace::MAX_FILE_BYTES;
use dormouse_documents::{Error, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use self::excerpt::excerpt;
use crate::ImageShrinker;
use crate::arguments::{self, file_path, no_such_file};
use crate::images::is_image;
use crate::page::BODY_CHARS;

/// Its results always fit, since this is how the model reads those that did not.
pub(crate) struct ReadFile;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    #[serde(default)]
    offset: usize,
    #[serde(default)]
    column: usize,
    limit: Option<usize>,
    pages: Option<String>,
    sheet: Option<String>,
    range: Option<String>,
}

#[async_trait]
impl Tool for ReadFile {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "read_file",
            "Read a workspace file: text, image, PDF, Word, Excel, PowerPoint or CSV. \
             Lines come numbered.",
            &["path"],
            json!({
                "path": { "type": "string" },
                "offset": { "type": "integer", "minimum": 0, "description": "First line, from 1" },
                "column": { "type": "integer", "minimum": 0, "description": "To continue a cut line" },
                "limit": { "type": "integer", "minimum": 1, "description": "Most lines" },
                "pages": { "type": "string", "description": "Pages or slides, as 2-5" },
                "sheet": { "type": "string" },
                "range": { "type": "string", "description": "Cells, as A1:D20" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let arguments: Arguments = arguments::parse(arguments)?;
        let path = file_path(&arguments.path)?;
        let stored = context.workspace.read(&path, MAX_FILE_BYTES).await?;
        let stored = stored.ok_or_else(|| no_such_file(&path))?;
        let (bytes, request) = (stored.bytes, arguments.request());
        let unreadable = |cause| ToolError(format!("`{path}` cannot be read: {cause}."));

        if is_image(&bytes) {
            let image = ImageShrinker.fit(bytes).await.map_err(unreadable)?;
            let text = format!("`{path}` is an image.");
            return Ok(ToolOutput { images: vec![image], ..text.into() });
        }
        if dormouse_documents::recognises(&bytes) {
            let read = dormouse_documents::read(&bytes, request).await;
            let document = read.map_err(|error| unreadable(error.to_string()))?;
            return document::show(document, &arguments, context.workspace).await;
        }

        let mut notes = Vec::new();
        let seen = [(path.clone(), stored.version)].into();
        if is_table(&path) || request != (Request { scans: true, ..Request::default() }) {
            // Not kept, since several calls may wait here for the one reader.
            TextFile::new(&path, &bytes)?;
            match dormouse_documents::read(&bytes, request).await {
                Ok(table) => {
                    let output = document::show(table, &arguments, context.workspace).await?;
                    return Ok(ToolOutput { seen, ..output });
                }
                Err(error @ Error::Selection(_)) => return Err(unreadable(error.to_string())),
                Err(error) => notes.push(format!("Shown as plain text. As a table, {error}.")),
            }
        }
        let file = TextFile::new(&path, &bytes)?;
        if file.lossy {
            let note =
                "The file is not valid UTF-8. Bytes that could not be read show as \u{fffd}.";
            notes.push(note.into());
        }
        let lines = plain_newlines(&file.text);
        let mut text = excerpt((1..).zip(lines.lines()), &arguments, BODY_CHARS)?.text;
        text.extend(notes.iter().map(|note| format!("\n[{note}]")));
        Ok(ToolOutput { seen, ..text.into() })
    }
}

impl Arguments {
    fn request(&self) -> Request {
        let [pages, sheet, range] =
            [&self.pages, &self.sheet, &self.range].map(|part| arguments::given(part.clone()));
        Request { pages, sheet, range, scans: true, ..Request::default() }
    }
}

fn is_table(path: &FilePath) -> bool {
    let name = path.name().to_ascii_lowercase();
    name.ends_with(".csv") || name.ends_with(".tsv")
}
