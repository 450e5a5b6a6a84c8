//! WhatsApp's marks. It has no escapes, so text that looks like a mark is left as it is.

use super::document::{Document, Kind, Mark};
use super::inline::{self, Syntax};
use super::text::{self, Plain};

pub(super) fn write(document: &Document) -> String {
    text::lay_out(document, &text::MARKED_LINES, |block| match &block.kind {
        Kind::Code { .. } => text::fenced("", document.slice(block.range.clone())),
        Kind::Table(table) => text::fenced("", &text::aligned(document, table)),
        Kind::Heading(_) => marked(&inline::write(document, &block.range, &Plain), '*'),
        Kind::Text | Kind::Rule => inline::write(document, &block.range, &WhatsApp),
    })
}

/// A mark ends with its line, and cannot have a space just inside it.
fn marked(text: &str, mark: char) -> String {
    let line = |line: &str| match line.trim() {
        "" => String::new(),
        words => format!("{mark}{words}{mark}"),
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

struct WhatsApp;

impl Syntax for WhatsApp {
    fn open(&self, _out: &mut String, _mark: &Mark) {}

    fn close(&self, out: &mut String, mark: &Mark, start: usize) {
        let mark = match mark {
            Mark::Bold => '*',
            Mark::Italic => '_',
            Mark::Strike => '~',
            Mark::Link(_) => return Plain.close(out, mark, start),
        };
        let text = out.split_off(start);
        out.push_str(&marked(&text, mark));
    }

    fn text(&self, out: &mut String, text: &str, _in_link: bool) {
        out.push_str(text);
    }

    fn code(&self, out: &mut String, code: &str, _in_link: bool) {
        out.push_str(&if code.contains('`') { code.to_owned() } else { marked(code, '`') });
    }
}
