//! Pressing one of our buttons says its label. Its value is marked, so that a button left in a
//! chat by other software on the same bot says nothing.

use crate::markdown::{Dialect, literal};

const MARK: &str = "say:";

/// The value to send with a button. `content` is its label or, where that may not fit, whatever
/// finds the label again.
pub(crate) fn value(content: &str) -> String {
    format!("{MARK}{content}")
}

/// What [`value`] was given, if the button is ours.
pub(crate) fn content(value: &str) -> Option<&str> {
    value.strip_prefix(MARK)
}

/// A label as text that pings nobody.
pub(crate) fn label(label: &str) -> String {
    Dialect::Plain.render(&literal(label))
}

/// A reply as plain text, with its buttons as labels that can be typed instead.
pub(crate) fn spelled_out(markdown: &str, buttons: &[Vec<String>]) -> String {
    let row = |row: &Vec<String>| row.iter().map(|text| format!("[{}]", label(text))).collect();
    let rows = buttons.iter().map(row).map(|labels: Vec<_>| labels.join(" "));
    std::iter::once(Dialect::Plain.render(markdown)).chain(rows).collect::<Vec<_>>().join("\n")
}
