//! The webhook. DingTalk signs only the time, so a secret path stands for the body.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dormouse_core::ports::{
    Attachment, Body, Inbound, Quote, Received, Route, Webhook, WebhookError, WebhookRequest,
};
use dormouse_net::json::text_at;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sha2::Sha256;

use super::DingTalk;
use super::content::Content;
use crate::wire;

const MAX_SKEW_MILLISECONDS: u64 = 3_600_000;

#[async_trait]
impl Webhook for DingTalk {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        if !wire::is_secret(request.path, &self.settings.webhook_secret) {
            return Err(WebhookError::Forged);
        }
        let inbound = self.message(&serde_json::from_slice(request.body).unwrap_or_default());
        // The console saves only an address that answers, and may not sign its test.
        let is_test = inbound.is_none() && request.header("sign").is_none();
        if !is_test {
            self.verify(request).ok_or(WebhookError::Forged)?;
        }
        if inbound.is_none() {
            tracing::info!("ignored a DingTalk request that holds no message");
        }
        // DingTalk would post any other answer in the chat.
        let response = Some(Body::Json(json!({ "msgtype": "empty" })));
        Ok(Received { response, ..Received::of(inbound) })
    }

    /// Any path, so that a wrong one is refused like any other forgery.
    fn also_takes(&self, method: &str, path: &str) -> bool {
        matches!(method, "POST" | "GET") && !path.is_empty()
    }
}

impl DingTalk {
    fn verify(&self, request: &WebhookRequest<'_>) -> Option<()> {
        let (time, secret) =
            (request.header("timestamp")?, self.settings.app_secret.expose_secret());
        let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
        mac.update(format!("{time}\n{secret}").as_bytes());
        mac.verify_slice(&STANDARD.decode(request.header("sign")?).ok()?).ok()?;
        let skew = request.now.as_millisecond().abs_diff(time.parse().ok()?);
        (skew <= MAX_SKEW_MILLISECONDS).then_some(())
    }

    fn message(&self, body: &Value) -> Option<Inbound> {
        let (id, kind, sender) =
            (text_at(body, "/msgId")?, text_at(body, "/msgtype")?, sender(body)?);
        let direct = match text_at(body, "/conversationType")? {
            "1" => true,
            "2" => false,
            _ => return None,
        };
        let json = body.get(if kind == "text" { "text" } else { "content" })?;
        let Content { text, mut attachments } = Content::read(kind, json);
        let quoted = json.get("repliedMsg").and_then(|quoted| {
            let content = Content::read(text_at(quoted, "/msgType")?, quoted.get("content")?);
            let files = content.attachments.into_iter();
            attachments.extend(files.map(|file| Attachment { quoted: true, ..file }));
            let author = text_at(quoted, "/senderNick").map(str::to_owned);
            (!content.text.is_empty()).then_some(Quote { author, text: content.text })
        });
        Some(Inbound {
            id: id.to_owned(),
            route: Route {
                channel: self.name.clone(),
                // The API writes to a person by their id, not by their chat's.
                chat: if direct { sender } else { text_at(body, "/conversationId")? }.to_owned(),
                thread: None,
                message: Some(id.to_owned()),
                direct,
                extra: self.session_in(body).unwrap_or_default(),
            },
            sender: sender.to_owned(),
            sender_name: text_at(body, "/senderNick").map(str::to_owned),
            text,
            addressed: direct || body.get("isInAtList") != Some(&Value::Bool(false)),
            attachments,
            quoted,
            ..Inbound::default()
        })
    }
}

/// A staff id means something only in the robot's own organisation: another could give the
/// owner's to anyone. Outsiders go by DingTalk's opaque id.
fn sender(body: &Value) -> Option<&str> {
    let is_colleague = text_at(body, "/senderCorpId")
        .is_none_or(|theirs| text_at(body, "/chatbotCorpId") == Some(theirs));
    text_at(body, "/senderStaffId").filter(|_| is_colleague).or_else(|| text_at(body, "/senderId"))
}
