//! Writes styled text in any dialect, with every mark that it opens closed in order.

use std::ops::Range;

use super::document::{Document, Mark, clip};

pub(super) trait Syntax {
    fn open(&self, out: &mut String, mark: &Mark);
    /// `start` is where the marked text begins in `out`.
    fn close(&self, out: &mut String, mark: &Mark, start: usize);
    fn text(&self, out: &mut String, text: &str, in_link: bool);
    fn code(&self, out: &mut String, code: &str, in_link: bool);
}

/// Space at the edge of a mark goes outside it, as Markdown demands, and is dropped at either end.
pub(super) fn write(document: &Document, range: &Range<usize>, syntax: &impl Syntax) -> String {
    let mut out = String::new();
    let mut open: Vec<(&Mark, usize)> = Vec::new();
    let mut space = String::new();
    for run in document.runs_in(range) {
        let text = document.slice(clip(&run.range, range));
        let (before, rest) = text.split_at(text.len() - text.trim_start().len());
        let (words, after) = rest.split_at(rest.trim_end().len());
        space.push_str(before);
        let kept = open.iter().zip(&run.marks).take_while(|((a, _), b)| a == b).count();
        for (mark, start) in open.drain(kept..).rev() {
            syntax.close(&mut out, mark, start);
        }
        if words.is_empty() {
            continue;
        }
        if !out.is_empty() {
            syntax.text(&mut out, &space, false);
        }
        for mark in run.marks.iter().skip(kept) {
            syntax.open(&mut out, mark);
            open.push((mark, out.len()));
        }
        let in_link = run.marks.iter().any(|mark| matches!(mark, Mark::Link(_)));
        if run.code {
            syntax.code(&mut out, words, in_link);
        } else {
            syntax.text(&mut out, words, in_link);
        }
        after.clone_into(&mut space);
    }
    for (mark, start) in open.into_iter().rev() {
        syntax.close(&mut out, mark, start);
    }
    out
}

/// Writes what may be a bare web address with `address`, and the rest with `words`.
pub(super) fn around_addresses(
    out: &mut String,
    mut text: &str,
    in_link: bool,
    words: impl Fn(&mut String, &str),
    address: impl Fn(&mut String, &str),
) {
    while let Some(at) = text.find("http").filter(|_| !in_link) {
        let (before, rest) = text.split_at(at);
        let word = rest.split(|c: char| !c.is_ascii_graphic()).next().unwrap_or(rest);
        let (found, after) = rest.split_at(word.trim_end_matches(['.', ',', ';']).len());
        words(out, before);
        address(out, found);
        text = after;
    }
    words(out, text);
}
