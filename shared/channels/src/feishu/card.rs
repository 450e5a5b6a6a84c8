//! Replies as cards, the only Feishu messages with tables, buttons and streaming.

use dormouse_core::ports::Route;
use dormouse_core::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::buttons;
use crate::markdown::{Dialect, Limit, Unit};

/// A card may take 30 KB, buttons included. How many tables it may hold is reported as one to five.
pub(super) const LIMITS: [Limit; 2] = [
    Limit { dialect: Dialect::Feishu, unit: Unit::NestedJsonBytes, most: 24_000 },
    Limit { dialect: Dialect::Feishu, unit: Unit::Tables, most: 1 },
];
pub(super) const TEXT_ELEMENT: &str = "text";
const MAX_LABEL_CHARS: usize = 99;
const MAX_SUMMARY_CHARS: usize = 60;

/// A press says neither its topic nor its kind of chat, so the button carries them.
#[derive(Serialize, Deserialize)]
pub(super) struct ButtonValue {
    pub button: String,
    pub chat: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    pub direct: bool,
}

pub(super) fn streaming(rendered: &str) -> Value {
    card(json!({ "streaming_mode": true, "update_multi": true }), vec![markdown_element(rendered)])
}

pub(super) fn rich(route: &Route, markdown: &str, buttons: &[Vec<String>]) -> Value {
    let rows = buttons.iter().filter(|row| !row.is_empty()).map(|row| {
        let columns: Vec<_> = (row.iter())
            .map(|label| json!({ "tag": "column", "elements": [button(route, label)] }))
            .collect();
        json!({ "tag": "column_set", "flex_mode": "flow", "columns": columns })
    });
    let text = markdown_element(&Dialect::Feishu.render(markdown));
    finished(markdown, buttons.is_empty(), std::iter::once(text).chain(rows).collect())
}

pub(super) fn plain(markdown: &str, buttons: &[Vec<String>]) -> Value {
    let text = plain_text(&buttons::spelled_out(markdown, buttons));
    finished(markdown, true, vec![json!({ "tag": "div", "text": text })])
}

fn finished(markdown: &str, forwardable: bool, elements: Vec<Value>) -> Value {
    // What notifications and the list of chats show.
    let summary = text::one_line(&Dialect::Plain.render(markdown), MAX_SUMMARY_CHARS);
    let config = json!({
        "streaming_mode": false,
        "update_multi": true,
        "enable_forward": forwardable,
        "summary": { "content": summary },
    });
    card(config, elements)
}

fn card(config: Value, elements: Vec<Value>) -> Value {
    json!({ "schema": "2.0", "config": config, "body": { "elements": elements } })
}

fn markdown_element(rendered: &str) -> Value {
    json!({ "tag": "markdown", "element_id": TEXT_ELEMENT, "content": rendered })
}

fn button(route: &Route, label: &str) -> Value {
    let value = ButtonValue {
        button: buttons::value(label),
        chat: route.chat.clone(),
        thread: route.thread.clone(),
        direct: route.direct,
    };
    json!({
        "tag": "button",
        "text": plain_text(&text::one_line(&buttons::label(label), MAX_LABEL_CHARS)),
        "behaviors": [{ "type": "callback", "value": value }],
    })
}

fn plain_text(text: &str) -> Value {
    json!({ "tag": "plain_text", "content": text })
}
