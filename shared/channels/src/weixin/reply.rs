//! Customer-service messages: plain text, with buttons as a menu.

use dormouse_core::ports::SendError;
use dormouse_core::text;
use serde_json::{Value, json};

use super::Weixin;
use crate::buttons;
use crate::failure::Failure;
use crate::markdown::{self, Dialect};

/// WeChat says 2,048, and is reported to refuse a little less.
const MAX_BYTES: usize = 2_000;
/// Of the wrong type, too long, or badly formed.
const MENU_REJECTED: [i64; 3] = [40_008, 45_002, 47_001];

pub(super) fn split(markdown: &str) -> Vec<String> {
    markdown::split_by(markdown, |piece| inert(&Dialect::Plain.render(piece)).len() <= MAX_BYTES)
}

/// WeChat's one piece of markup is `<a href>`, whose label hides an address or a message that a tap
/// sends in the person's name. It has no escape, so the tag is broken up.
fn inert(text: &str) -> String {
    if !text.to_ascii_lowercase().contains("href") {
        return text.to_owned();
    }
    text.replace("<a", "<\u{200b}a").replace("<A", "<\u{200b}A")
}

impl Weixin {
    pub(super) async fn reply(
        &self,
        person: &str,
        markdown: &str,
        rows: &[Vec<String>],
    ) -> Result<(), SendError> {
        let item = |(index, label): (usize, &String)| json!({ "id": (index + 1).to_string(), "content": inert(&buttons::label(label)) });
        let list: Vec<_> = rows.iter().flatten().enumerate().map(item).collect();
        if !list.is_empty() {
            let head = inert(&Dialect::Plain.render(markdown));
            let menu = json!({ "head_content": head, "list": list, "tail_content": "" });
            match self.post(person, "msgmenu", menu).await {
                Err(failure) if failure.is(&MENU_REJECTED) => {
                    tracing::info!("{}; sending plain text", failure.error);
                }
                result => return Ok(result?),
            }
        }
        let content = inert(&buttons::spelled_out(markdown, rows));
        Ok(self
            .post(person, "text", json!({ "content": text::prefix(&content, MAX_BYTES) }))
            .await?)
    }

    pub(super) async fn post(&self, person: &str, kind: &str, body: Value) -> Result<(), Failure> {
        let message = json!({ "touser": person, "msgtype": kind, kind: body });
        self.call("message/custom/send", &message).await.map(drop)
    }

    pub(super) async fn typing(&self, person: &str, command: &str) -> Result<(), Failure> {
        let body = json!({ "touser": person, "command": command });
        self.call("message/custom/typing", &body).await.map(drop)
    }
}
