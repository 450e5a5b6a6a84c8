//! A PDF, an Office file or a table, as a tool's result.

use bytes::Bytes;
use dormouse_core::ports::{Expect, FilePath, ImageFitter, ToolError, ToolOutput};
use dormouse_core::text;
use dormouse_core::workspace::Workspace;
use dormouse_documents::{Document, Scan};

use super::Arguments;
use super::excerpt::excerpt;
use crate::ImageShrinker;
use crate::page::BODY_CHARS;

/// A model adds up no more than these reliably.
const MAX_ROWS_BY_EYE: usize = 12;

pub(super) async fn show(
    document: Document,
    arguments: &Arguments,
    workspace: &Workspace,
) -> Result<ToolOutput, ToolError> {
    let Document { text, rows, csv, mut notes, scans } = document;
    let room = BODY_CHARS.saturating_sub(notes.iter().map(|note| note.chars().count() + 3).sum());
    let is_table = !rows.is_empty();
    let is_start = arguments.offset <= rows.first().map_or(1, |row| *row) && arguments.column <= 1;
    let mut lines = Vec::new();
    if text.is_empty() {
        notes.push("No text was found.".into());
    } else {
        let numbers = rows.iter().copied().chain(1..);
        let shown = excerpt(numbers.zip(text.lines()), arguments, room)?;
        lines.push(shown.text);
        if is_start && (!shown.reaches_end || rows.len() > MAX_ROWS_BY_EYE) {
            notes.extend(save(if is_table { csv } else { text }, is_table, workspace).await);
        }
    }

    let mut images = Vec::new();
    for Scan { page, bytes } in scans.into_iter().filter(|_| is_start) {
        notes.push(match ImageShrinker.fit(bytes.into()).await {
            Ok(image) => {
                images.push(image);
                format!("Image {} is from page {page}.", images.len())
            }
            Err(cause) => format!("The picture on page {page} cannot be shown: {cause}."),
        });
    }
    lines.extend(notes.into_iter().map(|note| format!("[{note}]")));
    Ok(ToolOutput { images, ..lines.join("\n").into() })
}

/// Nobody should page through ten thousand rows to add them up. The copy is named by its content,
/// so to write it again changes nothing, and the call stays safe to repeat.
async fn save(text: String, is_table: bool, workspace: &Workspace) -> Option<String> {
    if text.is_empty() {
        return None;
    }
    let ending = if is_table { "csv" } else { "txt" };
    let name = format!(".dormouse/text/{}.{ending}", text::prefix(&text::digest(&text), 16));
    let path = FilePath::new(name).ok()?;
    workspace.write(&path, Bytes::from(text), Expect::Any).await.ok()?;
    let layout = if is_table { " It keeps empty columns: field 1 is column A." } else { "" };
    Some(format!("A copy of all these lines is in {path}, to search or compute on.{layout}"))
}
