//! The forms that a reply can take, from the richest to the one that QQ has least cause to refuse.

use dormouse_core::text;
use serde_json::{Value, json};

use crate::buttons;
use crate::markdown::{Dialect, Limit, Unit};

const MAX_CHARS: usize = 5_000;
/// What is left over is for the buttons' labels.
pub(super) const LIMITS: [Limit; 2] = [
    Limit { dialect: Dialect::SimpleMarkdown, unit: Unit::Utf16, most: 4_000 },
    Limit { dialect: Dialect::Plain, unit: Unit::Utf16, most: 4_000 },
];
const MAX_ROWS: usize = 5;
const MAX_IN_ROW: usize = 5;
const MAX_FACE_CHARS: usize = 10;

const TEXT: u8 = 0;
const MARKDOWN: u8 = 2;
const MEDIA: u8 = 7;
/// A button that types its data for the person, so a press arrives as an ordinary message.
const COMMAND: u8 = 2;
const ANYONE: u8 = 2;

/// `None` if plain text would say as much, or the buttons do not fit a keyboard.
pub(super) fn rich(markdown: &str, buttons: &[Vec<String>]) -> Option<Value> {
    let content = Dialect::SimpleMarkdown.render(markdown);
    if buttons.is_empty() {
        let has_markup = content.replace("  \n", "\n") != Dialect::Plain.render(markdown);
        return has_markup
            .then(|| json!({ "msg_type": MARKDOWN, "markdown": { "content": content } }));
    }
    let keyboard = json!({ "content": { "rows": rows(buttons)? } });
    Some(json!({ "msg_type": MARKDOWN, "markdown": { "content": content }, "keyboard": keyboard }))
}

fn rows(buttons: &[Vec<String>]) -> Option<Vec<Value>> {
    if buttons.len() > MAX_ROWS || buttons.iter().any(|row| row.len() > MAX_IN_ROW) {
        return None;
    }
    let mut faces = Vec::new();
    let mut button = |label: &String| {
        let face = face(label);
        if faces.contains(&face) {
            return None;
        }
        faces.push(face.clone());
        Some(json!({
            "id": faces.len().to_string(),
            "render_data": { "label": face, "visited_label": face, "style": 1 },
            "action": {
                "type": COMMAND,
                "permission": { "type": ANYONE },
                "data": buttons::label(label),
                "enter": true,
                "unsupport_tips": face,
            },
        }))
    };
    let row = |row: &Vec<String>| {
        Some(json!({ "buttons": row.iter().map(&mut button).collect::<Option<Vec<_>>>()? }))
    };
    buttons.iter().map(row).collect()
}

fn face(label: &str) -> String {
    let label = text::one_line(&buttons::label(label), usize::MAX);
    if label.chars().count() <= MAX_FACE_CHARS {
        return label;
    }
    label.chars().take(MAX_FACE_CHARS - 1).chain(['…']).collect()
}

/// Only dozens of long labels can pass the limit, and they come last.
pub(super) fn plain(text: &str) -> Value {
    let mut units = 0;
    let fits = |c: &char| {
        units += c.len_utf16();
        units <= MAX_CHARS
    };
    json!({ "msg_type": TEXT, "content": String::from_iter(text.chars().take_while(fits)) })
}

/// QQ refuses this type with no `content` at all.
pub(super) fn media(file_info: &str) -> Value {
    json!({ "msg_type": MEDIA, "content": " ", "media": { "file_info": file_info } })
}

/// Addresses in full-width punctuation, which can be read but are no longer links.
pub(super) fn unlinked(text: &str) -> String {
    with_addresses(text, |address| address.replace("://", "：//").replace('.', "．"))
}

pub(super) fn without_addresses(text: &str) -> String {
    with_addresses(text, |_| "[…]".to_owned())
}

/// QQ takes anything like a host's name for an address, `main.py` included.
fn with_addresses(text: &str, replace: impl Fn(&str) -> String) -> String {
    let is_break = |c: char| !c.is_ascii_graphic() || "()<>[]\"".contains(c);
    let is_dotted = |word: &str| {
        let is_name = |part: &str| part.bytes().take_while(u8::is_ascii_alphabetic).count() >= 2;
        word.split('.').skip(1).any(is_name)
            || word.split('.').filter(|it| !it.is_empty()).count() > 3
    };
    let mut out = String::new();
    for stretch in text.split_inclusive(is_break) {
        let word = stretch.trim_end_matches(|c| is_break(c) || ".,;:!?".contains(c));
        if word.contains("://") || is_dotted(word) {
            out.push_str(&replace(word));
            out.extend(stretch.strip_prefix(word));
        } else {
            out.push_str(stretch);
        }
    }
    out
}
