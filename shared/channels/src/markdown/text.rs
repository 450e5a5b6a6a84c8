//! Lists and tables laid out in characters, and the two dialects that have no blocks of their own:
//! Telegram's HTML and plain text.

use pulldown_cmark::Alignment;
use unicode_width::UnicodeWidthStr;

use super::document::{Block, Container, Document, Kind, Mark, Table};
use super::html::escaped;
use super::inline::{self, Syntax};
use super::pings::ZERO_WIDTH_SPACE;

/// A longer cell overflows its column instead of widening every row.
const MAX_COLUMN_WIDTH: usize = 40;

pub(super) struct Layout {
    bullet: &'static str,
    /// Before and after a quotation.
    quote: (&'static str, &'static str),
    /// What starts each new line inside one.
    quoted_break: &'static str,
}

const PLAIN: Layout = Layout { bullet: "• ", quote: ("> ", ""), quoted_break: "\n" };
const TELEGRAM: Layout = Layout { quote: ("<blockquote>", "</blockquote>"), ..PLAIN };
/// For platforms that read a mark at the start of each line.
pub(super) const MARKED_LINES: Layout = Layout { bullet: "- ", quoted_break: "\n> ", ..PLAIN };

pub(super) fn plain(document: &Document) -> String {
    lay_out(document, &PLAIN, |block| match &block.kind {
        Kind::Code { .. } => document.slice(block.range.clone()).to_owned(),
        Kind::Table(table) => aligned(document, table),
        _ => inline::write(document, &block.range, &Plain),
    })
}

pub(super) fn telegram(document: &Document) -> String {
    lay_out(document, &TELEGRAM, |block| {
        let code = || escaped(document.slice(block.range.clone()));
        match &block.kind {
            Kind::Code { language } if language.is_empty() => format!("<pre>{}</pre>", code()),
            Kind::Code { language } => {
                format!("<pre><code class=\"language-{language}\">{}</code></pre>", code())
            }
            Kind::Table(table) => format!("<pre>{}</pre>", escaped(&aligned(document, table))),
            Kind::Heading(_) => {
                format!("<b>{}</b>", inline::write(document, &block.range, &Telegram))
            }
            Kind::Text | Kind::Rule => inline::write(document, &block.range, &Telegram),
        }
    })
}

/// Only the outermost quotation is marked, because these platforms' cannot nest.
pub(super) fn lay_out(
    document: &Document,
    layout: &Layout,
    body: impl Fn(&Block) -> String,
) -> String {
    let Layout { bullet, quote, quoted_break } = *layout;
    let quote_of = |block: &Block| {
        block.containers.iter().find(|inside| matches!(inside, Container::Quote { .. })).cloned()
    };
    let mut out = String::new();
    let mut previous: Option<&Block> = None;
    for block in &document.blocks {
        let (was_in, is_in) = (previous.and_then(quote_of), quote_of(block));
        if was_in.is_some() && was_in != is_in {
            out.push_str(quote.1);
        }
        if let Some(previous) = previous {
            let line_break = if is_in.is_some() && was_in == is_in { quoted_break } else { "\n" };
            out.push_str(&line_break.repeat(if block.continues_list(previous) { 1 } else { 2 }));
        }
        if is_in.is_some() && was_in != is_in {
            out.push_str(quote.0);
        }
        out.push_str(&bullets(block, bullet));
        out.push_str(&body(block).replace('\n', if is_in.is_some() { quoted_break } else { "\n" }));
        previous = Some(block);
    }
    if previous.and_then(quote_of).is_some() {
        out.push_str(quote.1);
    }
    out
}

fn bullets(block: &Block, unnumbered: &str) -> String {
    let is_preformatted = matches!(block.kind, Kind::Code { .. } | Kind::Table(_));
    let bullet = |container: &Container| match *container {
        Container::Item { start, number } if start == block.range.start => {
            number.map_or(unnumbered.into(), |number| format!("{number}. "))
        }
        Container::Item { .. } if !is_preformatted => "   ".into(),
        _ => String::new(),
    };
    block.containers.iter().map(bullet).collect()
}

/// A code block where a fence is always three backticks, and ends at the next three anywhere.
pub(super) fn fenced(language: &str, code: &str) -> String {
    format!("```{language}\n{}\n```", without_backtick_runs(code, 3))
}

/// `code` with its backticks parted, if `run` of them stand together.
pub(super) fn without_backtick_runs(code: &str, run: usize) -> String {
    if code.contains(&"`".repeat(run)) {
        code.replace('`', &format!("`{ZERO_WIDTH_SPACE}"))
    } else {
        code.to_owned()
    }
}

pub(super) fn aligned(document: &Document, table: &Table) -> String {
    let rows: Vec<Vec<String>> = (table.rows.iter())
        .map(|row| row.cells.iter().map(|cell| inline::write(document, cell, &Plain)).collect())
        .collect();
    let widths: Vec<usize> = (0..table.alignments.len())
        .map(|column| {
            let cells = rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width());
            cells.max().unwrap_or_default().clamp(1, MAX_COLUMN_WIDTH)
        })
        .collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(&table.alignments).map(|((cell, width), align)| {
            let spare = width.saturating_sub(cell.width());
            let left = match align {
                Alignment::Right => spare,
                Alignment::Center => spare / 2,
                Alignment::Left | Alignment::None => 0,
            };
            format!("{}{cell}{}", " ".repeat(left), " ".repeat(spare - left))
        });
        cells.collect::<Vec<_>>().join(" | ").trim_end().to_owned()
    };
    let rule = widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>().join("-+-");
    let mut lines = rows.iter().map(line);
    lines.next().into_iter().chain([rule]).chain(lines).collect::<Vec<_>>().join("\n")
}

pub(super) struct Plain;

impl Syntax for Plain {
    fn open(&self, _out: &mut String, _mark: &Mark) {}

    fn close(&self, out: &mut String, mark: &Mark, start: usize) {
        if let Mark::Link(to) = mark {
            spell_out(out, start, to.strip_prefix("mailto:").unwrap_or(to));
        }
    }

    fn text(&self, out: &mut String, text: &str, _in_link: bool) {
        out.push_str(text);
    }

    fn code(&self, out: &mut String, code: &str, _in_link: bool) {
        out.push_str(code);
    }
}

/// Follows the label that begins at `start` with its address, unless they are the same.
fn spell_out(out: &mut String, start: usize, address: &str) {
    if out.get(start..) != Some(address) {
        out.push_str(&format!(" ({address})"));
    }
}

struct Telegram;

impl Syntax for Telegram {
    fn open(&self, out: &mut String, mark: &Mark) {
        match mark {
            Mark::Bold => out.push_str("<b>"),
            Mark::Italic => out.push_str("<i>"),
            Mark::Strike => out.push_str("<s>"),
            Mark::Link(to) if to.starts_with("mailto:") => {}
            Mark::Link(to) => out.push_str(&format!("<a href=\"{}\">", escaped(to))),
        }
    }

    fn close(&self, out: &mut String, mark: &Mark, start: usize) {
        match mark {
            Mark::Bold => out.push_str("</b>"),
            Mark::Italic => out.push_str("</i>"),
            Mark::Strike => out.push_str("</s>"),
            // Telegram links web addresses only, but it recognises a mail address in text.
            Mark::Link(to) => match to.strip_prefix("mailto:") {
                Some(mailbox) => spell_out(out, start, &escaped(mailbox)),
                None => out.push_str("</a>"),
            },
        }
    }

    fn text(&self, out: &mut String, text: &str, _in_link: bool) {
        out.push_str(&escaped(text));
    }

    /// A link cannot hold code.
    fn code(&self, out: &mut String, code: &str, in_link: bool) {
        let code = escaped(code);
        out.push_str(&if in_link { code } else { format!("<code>{code}</code>") });
    }
}
