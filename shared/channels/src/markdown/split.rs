//! Cuts Markdown into pieces that each fit in one message.
//!
//! A candidate piece is measured by rendering it just as it would be sent. A search finds the
//! longest that fits, and the cut then moves back to a natural break.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::commonmark::{self, Escapes};
use super::document::{Block, Document, Kind};
use super::{Dialect, PAUSES, parse};

/// The length that the search tries first. It doubles from there.
const FIRST_GUESS_BYTES: usize = 2048;

/// A piece, rendered in `dialect`, holds at `most` this many of `unit`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub dialect: Dialect,
    pub unit: Unit,
    pub most: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Utf16,
    Bytes,
    /// Bytes as a JSON string.
    JsonBytes,
    /// Bytes as a JSON string inside another.
    NestedJsonBytes,
    Tables,
    /// Rows of the longest table, with its header.
    TableRows,
    /// Headings, rules and tables, and the stretches between them.
    Sections,
    /// UTF-16 units once HTML has been parsed.
    HtmlText,
    /// HTML elements.
    HtmlTags,
}

/// Pieces of Markdown that each render within every limit. Blank text has none.
pub(crate) fn split(markdown: &str, limits: &[Limit]) -> Vec<String> {
    split_by(markdown, |piece| fits(piece, limits))
}

pub(super) fn fits(piece: &str, limits: &[Limit]) -> bool {
    let document = parse::parse(piece);
    limits.chunk_by(|a, b| a.dialect == b.dialect).all(|limits| {
        let rendered = limits.first().map(|limit| limit.dialect.write(&document));
        let rendered = rendered.unwrap_or_default();
        limits.iter().all(|limit| limit.unit.count(&document, &rendered) <= limit.most)
    })
}

impl Unit {
    fn count(self, document: &Document, rendered: &str) -> usize {
        let tables = document.blocks.iter().filter_map(|block| match &block.kind {
            Kind::Table(table) => Some(table.rows.len()),
            _ => None,
        });
        let json = |text: &str| serde_json::Value::from(text).to_string();
        match self {
            Self::Utf16 => rendered.encode_utf16().count(),
            Self::Bytes => rendered.len(),
            Self::JsonBytes => json(rendered).len(),
            Self::NestedJsonBytes => json(&json(rendered)).len(),
            Self::Tables => tables.count(),
            Self::TableRows => tables.max().unwrap_or_default(),
            Self::Sections => {
                let flows = |block: &Block| matches!(block.kind, Kind::Text | Kind::Code { .. });
                document.blocks.chunk_by(|a, b| flows(a) && flows(b)).count()
            }
            Self::HtmlText => {
                outside(&outside(rendered, '<', '>', ""), '&', ';', "&").encode_utf16().count()
            }
            Self::HtmlTags => rendered.matches("</").count(),
        }
    }
}

/// `text` with `filler` in place of each stretch from `open` to `close`.
fn outside(text: &str, open: char, close: char, filler: &str) -> String {
    let mut parts = text.split(open);
    let first = parts.next();
    let rest = parts.map(|part| part.split_once(close).map_or(part, |(_, after)| after));
    first.into_iter().chain(rest).collect::<Vec<_>>().join(filler)
}

/// As [`split`], for an adapter that alters a piece after rendering it.
pub(crate) fn split_by(markdown: &str, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let document = parse::parse(markdown);
    if document.blocks.is_empty() {
        return Vec::new();
    }
    if fits(markdown) {
        return vec![markdown.to_owned()];
    }
    let write = |range| commonmark::write(&document, range, Escapes::Backslash);
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < document.text.len() {
        let fits_to = |end| fits(&write(start..end));
        let longest = longest(&document.text, start, fits_to);
        // Shorter is not always smaller: a link's cut label is followed by its address.
        let breaks = breaks(&document, start..longest).into_iter().flatten();
        let end = breaks.filter(|&end| end > start).find(|&end| fits_to(end)).unwrap_or(longest);
        pieces.extend(Some(write(start..end)).filter(|piece| !piece.is_empty()));
        start = end;
    }
    pieces
}

/// The furthest end that fits, and one character on even if none does.
fn longest(text: &str, start: usize, fits_to: impl Fn(usize) -> bool) -> usize {
    let mut good = text.ceil_char_boundary(start + 1);
    let mut length = FIRST_GUESS_BYTES;
    let mut bad = loop {
        let end = text.floor_char_boundary(start + length);
        if !fits_to(end) {
            break end;
        }
        if end == text.len() {
            return end;
        }
        (good, length) = (end, length * 2);
    };
    loop {
        let middle = text.floor_char_boundary(good.midpoint(bad));
        let middle = middle.max(text.ceil_char_boundary(good + 1));
        if middle >= bad {
            return good;
        }
        if fits_to(middle) {
            good = middle;
        } else {
            bad = middle;
        }
    }
}

/// Where a piece that could fill `range` should end instead, best first.
fn breaks(document: &Document, range: Range<usize>) -> [Option<usize>; 4] {
    // The block that the cut falls in, or that starts just there.
    let blocks = document.blocks_in(&(range.start..range.end + 2));
    let Some((last, earlier)) = blocks.split_last().filter(|(last, _)| range.end < last.range.end)
    else {
        return [None; 4];
    };
    let half_full = range.start.midpoint(range.end);
    // A table's header is no piece by itself, and code is cut inside a line only if it must be.
    let (body_start, least_line_end) = match &last.kind {
        Kind::Table(table) => {
            let body = table.rows.get(1).map_or(last.range.end, |row| row.range.start);
            (body, body)
        }
        Kind::Code { .. } => (last.range.start, last.range.start),
        _ => (last.range.start, half_full),
    };
    let text = document.slice(range.clone());
    let end_of = |(at, found): (usize, &str)| range.start + at + found.len();
    let line = text.rmatch_indices('\n').next().map(end_of);
    let line = line.filter(|&end| end > least_line_end.max(body_start));

    let is_rigid = matches!(last.kind, Kind::Code { .. } | Kind::Table(_) | Kind::Rule);
    let block = (last.range.start >= half_full || (is_rigid && line.is_none())).then(|| {
        match earlier.split_last() {
            // A heading stays with what it heads.
            Some((heading, [_, ..])) if matches!(heading.kind, Kind::Heading(_)) => {
                heading.range.start
            }
            _ => last.range.start,
        }
    });
    let word = text.rmatch_indices(PAUSES).next().map(end_of);
    let word = word.filter(|&end| end > half_full.max(body_start));
    let next_character = document.text.ceil_char_boundary(range.end + 1);
    let graphemes = document.slice(range.start..next_character).grapheme_indices(true);
    let grapheme = graphemes.rev().map(|(at, _)| range.start + at).next();
    [block, line, word, grapheme]
}
