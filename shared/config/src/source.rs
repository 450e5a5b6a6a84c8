//! A config file's text, parsed as TOML, with the means to say where something is.

use dormouse_core::text;
use toml_edit::{Document, Item, TomlError};

use crate::problem::Problem;

#[derive(Clone)]
pub(crate) struct Source {
    file: String,
    line_starts: Vec<usize>,
    pub document: Document<String>,
}

impl Source {
    pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Self, Problem> {
        let text = text::plain_newlines(&text::decode(bytes));
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts: Vec<usize> = std::iter::once(0).chain(after_breaks).collect();
        match Document::parse(text.clone()) {
            Ok(document) => Ok(Self { file: file.to_owned(), line_starts, document }),
            Err(error) => Err(syntax_problem(file, &text, &line_starts, &error)),
        }
    }

    /// Points at the key, or at the nearest table above it that the file has.
    pub(crate) fn problem(&self, path: &[impl AsRef<str>], message: impl Into<String>) -> Problem {
        let mut item: &Item = self.document.as_item();
        let mut offset = 0;
        for part in path {
            let found = item.as_table_like().and_then(|table| table.get_key_value(part.as_ref()));
            let Some((key, inner)) = found else { break };
            offset = key.span().or_else(|| inner.span()).map_or(offset, |span| span.start);
            item = inner;
        }
        self.problem_at(offset, path, message)
    }

    pub(crate) fn problem_at(
        &self,
        offset: usize,
        path: &[impl AsRef<str>],
        message: impl Into<String>,
    ) -> Problem {
        let parts: Vec<String> = path.iter().map(|key| text::one_line(key.as_ref(), 40)).collect();
        Problem {
            file: self.file.clone(),
            line: line_of(&self.line_starts, offset),
            key: parts.join("."),
            message: message.into(),
        }
    }
}

fn line_of(line_starts: &[usize], offset: usize) -> usize {
    line_starts.partition_point(|&start| start <= offset)
}

/// The parser's own report quotes the line, so only its message is used.
fn syntax_problem(file: &str, text: &str, line_starts: &[usize], error: &TomlError) -> Problem {
    let line = line_of(line_starts, error.span().map_or(0, |span| span.start));
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    // Before the `=` may be a pasted secret, so only what is shaped like our keys is repeated.
    let key = written.split_once('=').map(|(key, _)| key.trim()).filter(|key| {
        key.len() <= 20 && key.chars().all(|c| c.is_ascii_lowercase() || matches!(c, '_' | '.'))
    });
    let hint = if written.contains(['“', '”', '‘', '’']) {
        " (TOML takes straight quotes, not curly ones)"
    } else if written.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        " (this line holds a no-break or wide space: type an ordinary one)"
    } else if written.starts_with("```") {
        " (remove the ``` lines that were copied with it)"
    } else {
        ""
    };
    Problem {
        file: file.to_owned(),
        line,
        key: key.unwrap_or_default().to_owned(),
        message: format!("not valid TOML: {}{hint}", text::one_line(error.message(), 200)),
    }
}
