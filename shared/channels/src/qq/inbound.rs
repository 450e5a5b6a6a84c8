//! The webhook: QQ's test of the address, and messages.

use async_trait::async_trait;
use dormouse_core::ports::{
    Attachment, Body, Inbound, Quote, Received, Route, Webhook, WebhookError, WebhookRequest,
};
use dormouse_net::json::{list_at, text_at};
use serde_json::{Value, json};

use super::content::{Content, is_set};
use super::signature::{self, Verified};
use super::{GROUP_PREFIX, Qq};

const EVENT: u64 = 0;
const ACKNOWLEDGEMENT: u64 = 12;
const HANDSHAKE: u64 = 13;
/// The `message_type` of a message that quotes another.
const QUOTING: u64 = 103;

#[async_trait]
impl Webhook for Qq {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        let verified =
            signature::verify(request, &self.settings.app_secret).ok_or(WebhookError::Forged)?;
        let body: Value = serde_json::from_slice(request.body).unwrap_or_default();
        let (op, kind) = (body.get("op").and_then(Value::as_u64), text_at(&body, "/t"));
        let data = body.get("d").unwrap_or(&Value::Null);
        if op == Some(HANDSHAKE)
            && let Some(answer) = handshake(&verified, data)
        {
            return Ok(Received::only(Body::Json(answer)));
        }
        let inbound = kind.filter(|_| op == Some(EVENT)).and_then(|kind| self.message(kind, data));
        if inbound.is_none() {
            tracing::info!(kind, "ignored a QQ event that holds no person's message");
        }
        let response = Some(Body::Json(json!({ "op": ACKNOWLEDGEMENT, "d": 0 })));
        Ok(Received { response, ..Received::of(inbound) })
    }
}

fn handshake(verified: &Verified, data: &Value) -> Option<Value> {
    let challenge = text_at(data, "/plain_token")?;
    let signature = verified.sign(text_at(data, "/event_ts")?, challenge);
    Some(json!({ "plain_token": challenge, "signature": signature }))
}

impl Qq {
    fn message(&self, kind: &str, data: &Value) -> Option<Inbound> {
        let (direct, addressed) = match kind {
            "C2C_MESSAGE_CREATE" => (true, true),
            "GROUP_AT_MESSAGE_CREATE" => (false, true),
            // Everything that is said, where the group's owner allows it.
            "GROUP_MESSAGE_CREATE" => {
                (false, list_at(data, "/mentions").iter().any(|mention| is_set(mention, "is_you")))
            }
            _ => return None,
        };
        let (id, author) = (text_at(data, "/id")?, data.get("author")?);
        if is_set(author, "bot") {
            return None;
        }
        let sender = text_at(author, if direct { "/user_openid" } else { "/member_openid" })?;
        let chat = match direct {
            true => sender.to_owned(),
            false => format!("{GROUP_PREFIX}{}", text_at(data, "/group_openid")?),
        };
        let Content { mut text, mut attachments } = Content::read(data);
        let is_quoting = data.get("message_type").and_then(Value::as_u64) == Some(QUOTING);
        let quoted =
            list_at(data, "/msg_elements").first().filter(|_| is_quoting).and_then(|quoted| {
                let content = Content::read(quoted);
                let files = content.attachments.into_iter();
                attachments.extend(files.map(|file| Attachment { quoted: true, ..file }));
                let author = quoted.get("author").and_then(name);
                (!content.text.is_empty()).then_some(Quote { author, text: content.text })
            });
        if text.is_empty() {
            text.extend(data.get("ark_data").and_then(|card| text_at(card, "/prompt")));
        }
        Some(Inbound {
            id: id.to_owned(),
            route: Route {
                channel: self.name.clone(),
                chat,
                message: Some(id.to_owned()),
                direct,
                ..Route::default()
            },
            sender: sender.to_owned(),
            sender_name: name(author),
            text,
            addressed,
            attachments,
            quoted,
            ..Inbound::default()
        })
    }
}

fn name(person: &Value) -> Option<String> {
    text_at(person, "/username").map(str::to_owned)
}
