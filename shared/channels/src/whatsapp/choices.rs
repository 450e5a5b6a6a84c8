//! Buttons, as reply buttons or a list. Each one's id holds its whole label.

use dormouse_core::text;
use serde_json::{Value, json};

use crate::buttons;

const MAX_BUTTONS: usize = 3;
const MAX_BUTTON_TITLE: usize = 20;
const MAX_BUTTON_BODY: usize = 1024;
const MAX_ROWS: usize = 10;
const MAX_ROW_TITLE: usize = 24;

/// An interactive message, unless there are no buttons or too many for one.
pub(super) fn interactive(body: &str, rows: &[Vec<String>]) -> Option<Value> {
    let mut labels: Vec<&String> = Vec::new();
    for label in rows.iter().flatten() {
        if !labels.contains(&label) {
            labels.push(label);
        }
    }
    if labels.is_empty() || labels.len() > MAX_ROWS {
        return None;
    }
    let fit_buttons = labels.len() <= MAX_BUTTONS
        && length(body) <= MAX_BUTTON_BODY
        && labels.iter().all(|label| length(label) <= MAX_BUTTON_TITLE);
    let (kind, action) = if fit_buttons {
        ("button", json!({ "buttons": Vec::from_iter(labels.into_iter().map(|it| button(it))) }))
    } else {
        let rows = Vec::from_iter(labels.into_iter().map(|label| row(label)));
        ("list", json!({ "button": "Choose", "sections": [{ "rows": rows }] }))
    };
    Some(json!({ "type": kind, "body": { "text": body }, "action": action }))
}

pub(super) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

fn button(label: &str) -> Value {
    json!({ "type": "reply", "reply": { "id": buttons::value(label), "title": label } })
}

/// A label too long for a title is shown whole below it.
fn row(label: &str) -> Value {
    let id = buttons::value(label);
    if length(label) <= MAX_ROW_TITLE {
        return json!({ "id": id, "title": label });
    }
    let mut shorter = (1..MAX_ROW_TITLE).rev().map(|chars| text::one_line(label, chars));
    let title = shorter.find(|title| length(title) <= MAX_ROW_TITLE);
    json!({ "id": id, "title": title, "description": label })
}
