//! Finds a model's `old_text` in a file, and changes only what `new_text` changes.
//!
//! Texts are compared as runs of [`Unit`]s, each of which folds to one character. What the old and
//! new text share at either end keeps the file's own bytes, however loosely it matched.

use std::cmp::Reverse;

use dormouse_core::ports::ToolError;
use dormouse_core::text::plain_newlines;
use dormouse_core::workspace::MAX_FILE_BYTES;

pub(super) struct Edit {
    pub text: String,
    /// What was done, for the model.
    pub summary: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    /// But for line endings, which the model cannot see.
    Exact,
    /// Whatever the indentation, spacing and style of quotes.
    Loose,
}

#[derive(Clone, Copy, PartialEq)]
struct Unit<'a> {
    /// `Some` on the first character of a line.
    indent: Option<&'a str>,
    body: &'a str,
    folded: char,
}

pub(super) fn append(text: &str, addition: &str) -> Edit {
    let newline = newline_of(text);
    let mut text = text.to_owned();
    for line in plain_newlines(addition).lines() {
        if !text.is_empty() && !text.ends_with(['\n', '\r']) {
            text.push_str(newline);
        }
        text.extend([line, newline]);
    }
    Edit { text, summary: "appended".into() }
}

pub(super) fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<Edit, ToolError> {
    let (old, new) = (plain_newlines(old), plain_newlines(new));
    if let Some(edit) = replace_as(Match::Exact, text, &old, &new, all)? {
        return Ok(edit);
    }
    if !old.trim().is_empty() {
        // Blanks at the end of the old text would have to match something.
        let (old, tail) = old.split_at(old.trim_end_matches(is_blank).len());
        let new = new.strip_suffix(tail).unwrap_or(&new);
        if let Some(edit) = replace_as(Match::Loose, text, old, new, all)? {
            return Ok(edit);
        }
    }
    Err(ToolError(
        "old_text is not in the file. Read the file and copy the text, without line numbers."
            .into(),
    ))
}

fn replace_as(
    how: Match,
    text: &str,
    old: &str,
    new: &str,
    all: bool,
) -> Result<Option<Edit>, ToolError> {
    let fold = |text| units(text, how).map(|unit| unit.folded).collect::<String>();
    let (haystack, needle) = (fold(text), fold(old));
    let Some(first) = haystack.find(&needle) else { return Ok(None) };
    let line_at = |at: usize| haystack.split_at(at).0.matches('\n').count() + 1;
    // From the next character, since two matches may overlap.
    let next = haystack.ceil_char_boundary(first + 1);
    if !all && let Some(second) = haystack.split_at(next).1.find(&needle) {
        return Err(ToolError(format!(
            "old_text occurs more than once, first on lines {} and {}. \
             Include more of the text around it, or set replace_all.",
            line_at(first),
            line_at(next + second)
        )));
    }

    let change = Change::new(units(old, how).collect(), units(new, how).collect());
    let newline = newline_of(text);
    let mut source = units(text, how);
    let mut edited = String::with_capacity(text.len());
    let mut count = 0;
    for (index, between) in haystack.split(&needle).enumerate() {
        if index > 0 {
            let found: Vec<_> = source.by_ref().take(change.old.len()).collect();
            change.apply(&found, newline, &mut edited);
            count += 1;
        }
        copy(source.by_ref().take(between.chars().count()), &mut edited);
        if edited.len() > text.len() + MAX_FILE_BYTES as usize {
            return Err(ToolError(format!("The file would be over {MAX_FILE_BYTES} bytes.")));
        }
    }

    let mut summary = match count {
        1 => format!("replaced the text at line {}", line_at(first)),
        _ => format!("made {count} replacements"),
    };
    if how == Match::Loose {
        summary.push_str(", ignoring differences in spacing and quotes");
    }
    Ok(Some(Edit { text: edited, summary }))
}

struct Change<'a> {
    old: Vec<Unit<'a>>,
    new: Vec<Unit<'a>>,
    /// How many units the two share at the start, and then at the end.
    head: usize,
    tail: usize,
}

impl<'a> Change<'a> {
    fn new(old: Vec<Unit<'a>>, new: Vec<Unit<'a>>) -> Self {
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let ends = old.iter().skip(head).rev().zip(new.iter().skip(head).rev());
        let tail = ends.take_while(|(a, b)| a == b).count();
        Self { old, new, head, tail }
    }

    /// Writes what takes the place of `found`, the file's version of the old text.
    fn apply(&self, found: &[Unit<'_>], newline: &str, out: &mut String) {
        // Each indentation that the model wrote, beside the one that the file really has.
        let indents: Vec<_> = (self.old.iter().zip(found).enumerate())
            .filter_map(|(at, (old, found))| Some((at, old.indent?, found.indent.unwrap_or(""))))
            .collect();

        copy(found.iter().copied().take(self.head), out);
        let changed = self.new.iter().enumerate().take(self.new.len() - self.tail).skip(self.head);
        for (at, unit) in changed {
            if let Some(indent) = unit.indent {
                let (real, extra) = (indents.iter())
                    .filter_map(|(from, written, real)| {
                        Some((from.abs_diff(at), *real, indent.strip_prefix(written)?))
                    })
                    .max_by_key(|(distance, _, extra)| Reverse((extra.len(), *distance)))
                    .map_or(("", indent), |(_, real, extra)| (real, extra));
                out.extend([real, extra]);
            }
            match unit.body.strip_suffix('\n') {
                Some(blanks) => out.extend([blanks, newline]),
                None => out.push_str(unit.body),
            }
        }
        copy(found.iter().copied().skip(found.len() - self.tail), out);
    }
}

fn copy<'a>(units: impl Iterator<Item = Unit<'a>>, out: &mut String) {
    out.extend(units.flat_map(|unit| [unit.indent.unwrap_or(""), unit.body]));
}

/// Cuts `rest` into units, which joined give it back.
fn units(mut rest: &str, how: Match) -> impl Iterator<Item = Unit<'_>> {
    let loose = how == Match::Loose;
    let mut line_start = true;
    std::iter::from_fn(move || {
        let after = if loose { rest.trim_start_matches(is_blank) } else { rest };
        let blanks = rest.len() - after.len();
        let (indent, length, folded) = match after.chars().next() {
            None if blanks == 0 => return None,
            Some('\r') if after.starts_with("\r\n") => (None, blanks + 2, '\n'),
            Some('\r' | '\n') => (None, blanks + 1, '\n'),
            Some(c) if !loose => (None, c.len_utf8(), c),
            Some(c) if line_start => (Some(rest.split_at(blanks).0), c.len_utf8(), straight(c)),
            Some(c) if blanks == 0 => (None, c.len_utf8(), straight(c)),
            _ => (None, blanks, ' '),
        };
        let body;
        (body, rest) = if indent.is_some() { after } else { rest }.split_at(length);
        line_start = folded == '\n';
        Some(Unit { indent, body, folded })
    })
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && !matches!(c, '\n' | '\r')
}

fn straight(c: char) -> char {
    match c {
        '‘' | '’' | '‚' => '\'',
        '“' | '”' | '„' => '"',
        _ => c,
    }
}

/// The first line ending in `text`.
fn newline_of(text: &str) -> &str {
    units(text, Match::Exact).find(|unit| unit.folded == '\n').map_or("\n", |unit| unit.body)
}
