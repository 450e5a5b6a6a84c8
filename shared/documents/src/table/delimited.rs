//! CSV and its kin. A row's number is that of the line on which it starts.

use std::collections::BTreeMap;

use super::Table;
use crate::{Document, Error, Request};

/// Of two that fit equally, the later wins: a comma is the likeliest to be part of a value.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLE_ROWS: usize = 100;

pub(crate) fn read(bytes: &[u8], request: &Request) -> Result<Document, Error> {
    request.allow("a text file", &["range"])?;
    let (text, _, lossy) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(Error::Unsupported("it is not a PDF, an Office file or text".into()));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let declared = declared_separator(&text);
    let likeliest = || SEPARATORS.into_iter().max_by_key(|separator| fit(&text, *separator));
    let separator = declared.or_else(likeliest).filter(|it| fit(&text, *it) > 0).unwrap_or(b',');
    // The parser takes an unclosed quote to run to the end, in silence. It then swallows this too.
    let text = without_padding(&text, separator) + "\n\0";

    let mut table = Table::new(request.area()?);
    for record in reader(&text, separator).records().skip(declared.iter().count()) {
        let record = record.map_err(Error::damaged)?;
        let Some(position) = record.position() else { continue };
        // A record's position is before the empty lines that were skipped to reach it.
        let rest = text.get(position.byte() as usize..).unwrap_or_default();
        let row = position.line() as usize + rest.bytes().take_while(|byte| *byte == b'\n').count();
        if rest.trim_start_matches('\n') == "\0" {
            break;
        } else if record.as_slice().ends_with('\0') {
            return Err(Error::damaged(format!("a quote that opens in row {row} is never closed")));
        }
        if !record.iter().zip(1..).all(|(field, column)| table.push(row, column, || field.into())) {
            break;
        }
    }
    let mut notes = Vec::new();
    if separator != b',' {
        let separator = char::from(separator).escape_default();
        notes.push(format!("In the file itself, fields are separated by \"{separator}\"."));
    }
    if lossy {
        let note = "The file is not valid UTF-8. Bytes that could not be read show as \u{fffd}.";
        notes.push(note.into());
    }
    table.finish(notes)
}

/// Excel's first line, as in `sep=;`.
fn declared_separator(text: &str) -> Option<u8> {
    match text.lines().next()?.trim_matches('"').to_ascii_lowercase().as_bytes() {
        [b's', b'e', b'p', b'=', separator] => Some(*separator),
        _ => None,
    }
}

/// Drops the spaces before a quoted field, after which the parser would take its quotes for text.
fn without_padding(text: &str, separator: u8) -> String {
    if !text.contains(" \"") && !text.contains("\t\"") {
        return text.to_owned();
    }
    let ends = [char::from(separator), '\n'];
    let is_padding = |c: char| matches!(c, ' ' | '\t') && !ends.contains(&c);
    let is_last = |after: &&str| {
        after.trim_start_matches(is_padding).chars().next().is_none_or(|c| ends.contains(&c))
    };
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let bare = rest.trim_start_matches(is_padding);
        // In `a, "b" said c`, the quotes are text.
        if after_quotes(bare).filter(is_last).is_some() {
            rest = bare;
        }
        let unquoted = after_quotes(rest).unwrap_or(rest);
        let later = unquoted.split_once(ends).map_or("", |(_, later)| later);
        kept += rest.strip_suffix(later).unwrap_or(rest);
        rest = later;
    }
    kept
}

/// What follows the quoted text that `field` starts with.
fn after_quotes(field: &str) -> Option<&str> {
    let mut rest = field.strip_prefix('"')?;
    loop {
        let (_, after) = rest.split_once('"')?;
        match after.strip_prefix('"') {
            Some(inside) => rest = inside,
            None => return Some(after),
        }
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    builder.from_reader(text.as_bytes())
}

/// How many of the first rows `separator` splits into one and the same number of fields.
fn fit(text: &str, separator: u8) -> usize {
    let (text, mut rows_by_width) = (without_padding(text, separator), BTreeMap::new());
    for record in reader(&text, separator).byte_records().take(SAMPLE_ROWS).flatten() {
        *rows_by_width.entry(record.len()).or_insert(0) += 1;
    }
    rows_by_width.range(2..).map(|(_, rows)| *rows).max().unwrap_or(0)
}
