//! bashkit leaves a long range of braces as it is, and cuts a large product short, both in silence.

use regex::{Captures, Regex};

const MAX_RANGE: u64 = 10_000;
/// It counts a word once for each pair of braces, and stops there.
const MAX_STEPS: u64 = 100_000;

/// The first word of `script` that would not be expanded in full.
pub(super) fn oversized(script: &str) -> Option<&str> {
    let pair =
        Regex::new(r"\{(?:(-?\d+|\w)\.\.(-?\d+|\w)(?:\.\.-?(\d+))?|[^{},]*,[^{}]*)\}").ok()?;
    // These marks end a word, or show that its braces are another language's.
    script.split(|c: char| c.is_whitespace() || "\"'();:".contains(c)).find(|word| {
        let sizes: Vec<_> = pair.captures_iter(word).map(|pair| size(&pair)).collect();
        let steps = sizes.iter().fold(sizes.len() as u64, |all, size| all.saturating_mul(*size));
        steps > MAX_STEPS || sizes.iter().any(|size| *size > MAX_RANGE)
    })
}

fn size(pair: &Captures<'_>) -> u64 {
    // A number's value, or a letter's code.
    let value = |index| {
        let text = pair.get(index)?.as_str();
        text.parse().ok().or(text.bytes().next().map(i64::from))
    };
    let others = match value(1).zip(value(2)) {
        Some((from, to)) => from.abs_diff(to) / value(3).unwrap_or(1).unsigned_abs().max(1),
        None => pair.get_match().as_str().matches(',').count() as u64,
    };
    others.saturating_add(1)
}
