//! The model's Markdown, in each platform's dialect and cut to its limits.
//!
//! Text is parsed into a flat [`document`] and written out again, never passed through. So raw
//! HTML and platform tags stay text, unfinished Markdown comes out valid, and nothing recurses.

mod commonmark;
mod discord;
mod document;
mod html;
mod inline;
mod parse;
mod pings;
mod split;
#[cfg(test)]
mod tests;
mod text;
mod whatsapp;

use dormouse_core::ports::LiveView;

use commonmark::{Escapes, Tables};
use document::{Document, Kind};
pub(crate) use split::{Limit, Unit, split, split_by};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// HTML for `parse_mode`, with tables as aligned preformatted text.
    Telegram,
    /// Standard Markdown for `markdown_text`.
    Slack,
    /// The `markdown` element of a card.
    Feishu,
    /// Tables are aligned text in a code block.
    Discord,
    /// Tables are aligned text in a code block, and links are written out.
    WhatsApp,
    /// Paragraphs, lists and tables, in the tags that Matrix allows. Also for email.
    Html,
    /// CommonMark with tables, for platforms that join lines unless the break is marked.
    Markdown,
    /// As [`Self::Markdown`], but a table is a line for each row.
    SimpleMarkdown,
    /// No markup and no escapes, for when a platform rejects its dialect.
    Plain,
}

impl Dialect {
    pub(crate) fn render(self, markdown: &str) -> String {
        self.write(&parse::parse(markdown))
    }

    /// For a stream that can only be appended to. It holds back whatever the next characters could
    /// still change and leaves a last code fence open, so each result extends the one before,
    /// unless a late line redefines earlier ones (a heading's underline, a link's definition).
    pub(crate) fn render_growing(self, unfinished: &str) -> String {
        let document = parse::parse_blocks(settled(unfinished));
        let mut rendered = self.write(&document);
        if let Some(Kind::Code { .. }) = document.blocks.last().map(|block| &block.kind) {
            rendered.truncate(rendered.rfind('\n').unwrap_or_default());
        }
        rendered
    }

    fn write(self, document: &Document) -> String {
        let all = 0..document.text.len();
        match self {
            Self::Telegram => text::telegram(document),
            Self::Slack => pings::defuse(&commonmark::write(document, all, Escapes::Backslash)),
            Self::Feishu => pings::defuse(&commonmark::write(document, all, Escapes::Numeric)),
            Self::Discord => pings::defuse(&discord::write(document)),
            Self::WhatsApp => pings::defuse(&whatsapp::write(document)),
            Self::Html => pings::defuse(&html::write(document)),
            Self::Markdown => pings::defuse(&commonmark::with_breaks(document, Tables::Kept)),
            Self::SimpleMarkdown => {
                pings::defuse(&commonmark::with_breaks(document, Tables::AsLines))
            }
            Self::Plain => pings::defuse(&text::plain(document)),
        }
    }
}

/// The complete lines, and the complete words of the last that come before any markup.
fn settled(unfinished: &str) -> &str {
    let (lines, last) = unfinished.split_at(unfinished.rfind('\n').map_or(0, |at| at + 1));
    let unmarked = last.split(['*', '_', '~', '`', '[', '<', '|', '&', '\\', '!']).next();
    let (words, _) = unmarked.and_then(|text| text.rsplit_once(PAUSES)).unwrap_or_default();
    if words.contains(char::is_alphabetic) {
        return unfinished.split_at(lines.len() + words.len()).0;
    }
    // A lone line of cells is a table's header if the next one says so.
    let mut recent = lines.split_inclusive('\n').rev();
    match recent.next() {
        Some(line) if line.contains('|') && !recent.next().is_some_and(|l| l.contains('|')) => {
            lines.split_at(lines.len() - line.len()).0
        }
        _ => lines,
    }
}

/// Where a line may be cut: between words, or at punctuation in scripts that have no spaces.
const PAUSES: [char; 7] = [' ', '。', '，', '、', '；', '！', '？'];

/// Markdown that reads as `text`.
pub(crate) fn literal(text: &str) -> String {
    commonmark::write(&parse::verbatim(text), 0..text.len(), Escapes::Backslash)
}

/// As much of [`preview`] as fits one message: its end, where it is growing.
pub(crate) fn end_of_preview(view: &LiveView, limits: &[Limit]) -> String {
    split(&preview(view), limits).pop().unwrap_or_default()
}

/// A turn at work, as Markdown: the reply so far, then the running tool.
pub(crate) fn preview(view: &LiveView) -> String {
    let Some(activity) = &view.activity else { return view.text.clone() };
    // Writing the text out again closes an open code fence, which would swallow the last line.
    let document = parse::parse(&view.text);
    let text = commonmark::write(&document, 0..document.text.len(), Escapes::Backslash);
    format!("{text}\n\n⏳ {}", literal(activity)).trim_start().to_owned()
}
