//! The handshake, and messages.

use async_trait::async_trait;
use dormouse_core::ports::{
    Attachment, Body, Inbound, Quote, Received, Route, Webhook, WebhookError, WebhookRequest,
};
use dormouse_net::json::text_at;
use serde::Deserialize;
use serde_json::{Value, json};

use super::WeCom;
use super::content::{self, Content};

#[derive(Deserialize)]
struct Sealed {
    encrypt: String,
}

#[async_trait]
impl Webhook for WeCom {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        let open = |sealed: &str| self.envelope().open(request, sealed).ok_or(WebhookError::Forged);
        if request.method == "GET" {
            let echo = open(request.parameter("echostr").unwrap_or_default())?;
            // A message is sealed the same way, and must not be read back to whoever has copied it.
            if echo.trim_ascii_start().starts_with(b"{") {
                return Err(WebhookError::Forged);
            }
            return Ok(Received::only(Body::Text(String::from_utf8_lossy(&echo).into_owned())));
        }
        let sealed: Sealed =
            serde_json::from_slice(request.body).map_err(|_| WebhookError::Forged)?;
        let body: Value = serde_json::from_slice(&open(&sealed.encrypt)?).unwrap_or_default();
        let inbound = self.message(&body);
        if inbound.is_none() {
            let kind = body.get("msgtype").and_then(Value::as_str);
            tracing::info!(kind, "ignored a WeCom callback that is not a message");
        }
        Ok(Received::of(inbound))
    }

    fn also_takes(&self, method: &str, path: &str) -> bool {
        method == "GET" && path.is_empty()
    }
}

impl WeCom {
    fn message(&self, body: &Value) -> Option<Inbound> {
        let at = |pointer| text_at(body, pointer);
        if matches!(at("/msgtype")?, "event" | "stream") {
            return None;
        }
        let (id, sender) = (at("/msgid")?, at("/from/userid")?);
        let direct = at("/chattype")? == "single";
        let Content { text, mut attachments } = Content::of(body);
        let quote = body.get("quote").map(Content::of).unwrap_or_default();
        attachments
            .extend(quote.attachments.into_iter().map(|it| Attachment { quoted: true, ..it }));
        Some(Inbound {
            id: id.to_owned(),
            route: Route {
                channel: self.name.clone(),
                chat: if direct { sender } else { at("/chatid")? }.to_owned(),
                thread: None,
                message: Some(id.to_owned()),
                direct,
                extra: at("/response_url")
                    .map_or(Value::Null, |url| json!({ "response_url": url })),
            },
            sender: sender.to_owned(),
            text: if direct { text } else { content::without_mention(&text) },
            // Of a group's messages, WeCom sends only those that mention the robot.
            addressed: true,
            attachments,
            quoted: (!quote.text.is_empty()).then_some(Quote { author: None, text: quote.text }),
            ..Inbound::default()
        })
    }
}
