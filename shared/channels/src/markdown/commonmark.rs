//! Writes any stretch of a document as Markdown that stands alone.

use std::ops::Range;

use pulldown_cmark::Alignment;

use super::document::{Block, Container, Document, Kind, Mark, Row, Table, clip};
use super::inline::{self, Syntax};
use super::parse;

/// How a character is kept from being markup.
#[derive(Clone, Copy)]
pub(super) enum Escapes {
    Backslash,
    Numeric,
}

#[derive(Clone, Copy)]
pub(super) enum Tables {
    Kept,
    AsLines,
}

pub(super) fn write(document: &Document, range: Range<usize>, escapes: Escapes) -> String {
    lay_out(document, &range, |block| body(document, block, &clip(&block.range, &range), escapes))
}

/// The whole document, with two spaces before each line break in a paragraph.
pub(super) fn with_breaks(document: &Document, tables: Tables) -> String {
    let escapes = Escapes::Backslash;
    lay_out(document, &(0..document.text.len()), |block| match (&block.kind, tables) {
        (Kind::Text, _) | (Kind::Table(_), Tables::AsLines) => {
            inline::write(document, &block.range, &Markdown { escapes, reserved: None })
                .replace('\n', "  \n")
        }
        _ => body(document, block, &block.range, escapes),
    })
}

fn lay_out(document: &Document, range: &Range<usize>, body: impl Fn(&Block) -> String) -> String {
    let mut out = String::new();
    let mut previous: Option<&Block> = None;
    for block in document.blocks_in(range) {
        let body = body(block);
        if body.is_empty() {
            continue;
        }
        let margin = |containers: &[Container], opening: bool| -> String {
            let of = |container| margin(container, block, range.start, opening);
            containers.iter().map(of).collect()
        };
        if let Some(previous) = previous {
            out.push('\n');
            if !block.continues_list(previous) {
                let both = block.containers.iter().zip(&previous.containers);
                let shared: Vec<_> =
                    both.take_while(|(a, b)| a == b).map(|(a, _)| a.clone()).collect();
                out.push_str(margin(&shared, false).trim_end());
                out.push('\n');
            }
        }
        out.push_str(&margin(&block.containers, true));
        out.push_str(&body.replace('\n', &format!("\n{}", margin(&block.containers, false))));
        previous = Some(block);
    }
    out
}

/// What a container puts before a line. An item that began in an earlier piece puts nothing.
fn margin(container: &Container, block: &Block, piece_start: usize, first_line: bool) -> String {
    match *container {
        Container::Quote { .. } => "> ".into(),
        Container::Item { start, .. } if start < piece_start => String::new(),
        Container::Item { start, number } => {
            let marker = number.map_or("- ".into(), |number| format!("{number}. "));
            if first_line && start == block.range.start { marker } else { " ".repeat(marker.len()) }
        }
    }
}

fn body(document: &Document, block: &Block, range: &Range<usize>, escapes: Escapes) -> String {
    let text = document.slice(range.clone());
    if text.trim().is_empty() {
        return String::new();
    }
    let styled = |reserved| inline::write(document, range, &Markdown { escapes, reserved });
    match &block.kind {
        Kind::Text => styled(None),
        Kind::Heading(level) => format!("{} {}", "#".repeat(*level), styled(Some('#'))),
        Kind::Rule => "---".into(),
        Kind::Code { language } => {
            let fence = "`".repeat((longest_backticks(text) + 1).max(3));
            format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
        }
        Kind::Table(cells) => table(document, cells, range, escapes),
    }
}

fn table(document: &Document, table: &Table, range: &Range<usize>, escapes: Escapes) -> String {
    let syntax = Markdown { escapes, reserved: Some('|') };
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let row = |row: &Row, bounds: &Range<usize>| {
        let cells = row.cells.iter();
        line(cells.map(|cell| inline::write(document, &clip(cell, bounds), &syntax)).collect())
    };
    let rules = table.alignments.iter().map(|alignment| match alignment {
        Alignment::None => "---".into(),
        Alignment::Left => ":---".into(),
        Alignment::Center => ":---:".into(),
        Alignment::Right => "---:".into(),
    });
    let mut lines = Vec::from_iter(table.rows.first().map(|header| row(header, &header.range)));
    lines.push(line(rules.collect()));
    lines.extend(table.body_in(range).iter().map(|body| row(body, range)));
    lines.join("\n")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}

struct Markdown {
    escapes: Escapes,
    /// A character that is markup anywhere in this kind of block.
    reserved: Option<char>,
}

impl Markdown {
    fn escape(&self, out: &mut String, c: char) {
        match (self.escapes, c) {
            (Escapes::Numeric, _) => out.push_str(&format!("&#{};", u32::from(c))),
            (Escapes::Backslash, '<') => out.push_str("&lt;"),
            (Escapes::Backslash, '>') => out.push_str("&gt;"),
            (Escapes::Backslash, '&') => out.push_str("&amp;"),
            (Escapes::Backslash, _) => out.extend(['\\', c]),
        }
    }

    /// Escapes only what could be markup where it stands, since not every platform undoes escapes.
    fn characters(&self, out: &mut String, text: &str) {
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            let rest = chars.as_str();
            let at_line_start = out.is_empty() || out.ends_with('\n');
            let is_markup = match c {
                _ if Some(c) == self.reserved => true,
                '\\' | '*' | '`' | '[' | ']' | '~' | '<' => true,
                '_' => {
                    !out.ends_with(char::is_alphanumeric)
                        || !rest.starts_with(char::is_alphanumeric)
                }
                '&' => ends_entity(rest),
                '#' | '>' | '-' | '+' | '=' | '|' | ':' => at_line_start,
                '.' | ')' => ends_list_number(out) && !rest.starts_with(char::is_alphanumeric),
                _ => false,
            };
            if is_markup {
                self.escape(out, c);
            } else if matches!(c, ' ' | '\t') && (at_line_start || out.ends_with('\u{a0}')) {
                // Indentation would be dropped, or would start a code block.
                out.push('\u{a0}');
            } else {
                out.push(if c == '\r' { ' ' } else { c });
            }
        }
    }

    /// A platform would take escapes in a bare address for part of it, so it gets a label.
    fn bare_address(&self, out: &mut String, text: &str) {
        match parse::address(text).filter(|_| text.contains(['*', '_', '~', '[', ']'])) {
            Some(address) => {
                let link = Mark::Link(address);
                self.open(out, &link);
                self.characters(out, text);
                self.close(out, &link, 0);
            }
            None => self.characters(out, text),
        }
    }
}

impl Syntax for Markdown {
    fn open(&self, out: &mut String, mark: &Mark) {
        if matches!(mark, Mark::Link(_)) && out.ends_with('!') {
            // It would make the link an image.
            out.pop();
            self.escape(out, '!');
        }
        out.push_str(delimiter(mark));
    }

    fn close(&self, out: &mut String, mark: &Mark, _start: usize) {
        match mark {
            Mark::Link(to) if to.contains(';') => {
                out.push_str(&format!("]({})", to.replace('&', "&amp;")));
            }
            Mark::Link(to) => out.push_str(&format!("]({to})")),
            _ => out.push_str(delimiter(mark)),
        }
    }

    fn text(&self, out: &mut String, text: &str, in_link: bool) {
        let words = |out: &mut String, text: &str| self.characters(out, text);
        inline::around_addresses(out, text, in_link, words, |out, to| self.bare_address(out, to));
    }

    fn code(&self, out: &mut String, code: &str, _in_link: bool) {
        let ticks = "`".repeat(longest_backticks(code) + 1);
        let pad = if ticks.len() > 1 { " " } else { "" };
        let code = if self.reserved == Some('|') { &code.replace('|', "\\|") } else { code };
        out.push_str(&format!("{ticks}{pad}{code}{pad}{ticks}"));
    }
}

pub(super) fn delimiter(mark: &Mark) -> &'static str {
    match mark {
        Mark::Bold => "**",
        Mark::Italic => "*",
        Mark::Strike => "~~",
        Mark::Link(_) => "[",
    }
}

fn ends_entity(after_ampersand: &str) -> bool {
    let mut name = after_ampersand.chars().take(40);
    name.find(|&c| !c.is_ascii_alphanumeric() && c != '#') == Some(';')
}

pub(super) fn ends_list_number(out: &str) -> bool {
    let before = out.trim_end_matches(|c: char| c.is_ascii_digit());
    before.len() < out.len() && (before.is_empty() || before.ends_with('\n'))
}
