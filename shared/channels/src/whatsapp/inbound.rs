//! From a delivery, which may batch the events of several numbers, to our number's messages.

use async_trait::async_trait;
use dormouse_core::ports::{Body, Inbound, Received, Route, Webhook, WebhookError, WebhookRequest};
use dormouse_core::text;
use dormouse_net::json::{list_at, text_at};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use sha2::Sha256;

use super::WhatsApp;
use super::content::{self};
use super::send::Opening;
use crate::wire;

/// Meta redelivers for this long. An older message is a replay that the inbox may have forgotten.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[async_trait]
impl Webhook for WhatsApp {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        if request.method == "GET" {
            return self.handshake(request).map(Received::only).ok_or(WebhookError::Forged);
        }
        self.verify(request).ok_or(WebhookError::Forged)?;
        let delivery: Value = serde_json::from_slice(request.body).unwrap_or_default();
        let changes =
            list_at(&delivery, "/entry").iter().flat_map(|entry| list_at(entry, "/changes"));
        let mut messages = Vec::new();
        for events in changes.filter_map(|change| self.ours(change)) {
            list_at(events, "/statuses").iter().for_each(|status| self.log_failure(status));
            let read = |message| self.message(message, events, request.now);
            messages.extend(list_at(events, "/messages").iter().filter_map(read));
        }
        messages.sort_by_key(|(written, _)| *written);
        Ok(Received::of(messages.into_iter().map(|(_, inbound)| inbound)))
    }

    fn also_takes(&self, method: &str, path: &str) -> bool {
        (method, path) == ("GET", "")
    }
}

impl WhatsApp {
    fn handshake(&self, request: &WebhookRequest<'_>) -> Option<Body> {
        let token = request.parameter("hub.verify_token")?;
        let challenge = request.parameter("hub.challenge")?;
        let is_meta = wire::is_secret(token, &self.settings.verify_token);
        (is_meta && request.parameter("hub.mode")? == "subscribe")
            .then(|| Body::Text(challenge.to_owned()))
    }

    fn verify(&self, request: &WebhookRequest<'_>) -> Option<()> {
        let signature = request.header("x-hub-signature-256")?.strip_prefix("sha256=")?;
        let secret = Some(self.settings.app_secret.expose_secret()).filter(|it| !it.is_empty())?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
        mac.chain_update(request.body).verify_slice(&hex::decode(signature).ok()?).ok()
    }

    fn ours<'a>(&self, change: &'a Value) -> Option<&'a Value> {
        let number = text_at(change, "/value/metadata/phone_number_id")?;
        let is_ours =
            text_at(change, "/field")? == "messages" && number == self.settings.phone_number_id;
        change.get("value").filter(|_| is_ours)
    }

    fn log_failure(&self, status: &Value) {
        for error in list_at(status, "/errors") {
            let code = error.get("code").and_then(Value::as_i64);
            let reason = text::one_line(text_at(error, "/title").unwrap_or_default(), 200);
            tracing::error!(channel = self.name, code, reason, "WhatsApp dropped a message");
        }
    }

    fn message(
        &self,
        message: &Value,
        events: &Value,
        now: Timestamp,
    ) -> Option<(Timestamp, Inbound)> {
        let written = Timestamp::from_second(text_at(message, "/timestamp")?.parse().ok()?).ok()?;
        let in_group = message.get("group_id").is_some();
        if in_group || now.duration_since(written) > MAX_AGE {
            tracing::info!(channel = self.name, in_group, %written, "ignored a message");
            return None;
        }
        // Someone with a username may have no number to show.
        let sender = text_at(message, "/from").or(text_at(message, "/from_user_id"))?;
        let is_sender = |contact: &&Value| {
            ["/wa_id", "/user_id"].iter().any(|id| text_at(contact, id) == Some(sender))
        };
        let name = list_at(events, "/contacts")
            .iter()
            .find(is_sender)
            .and_then(|it| text_at(it, "/profile/name"));
        let id = text_at(message, "/id")?;
        let inbound = Inbound {
            id: id.to_owned(),
            route: Route {
                channel: self.name.clone(),
                chat: sender.to_owned(),
                thread: None,
                message: Some(id.to_owned()),
                direct: true,
                extra: json!(Opening { written }),
            },
            sender: sender.to_owned(),
            sender_name: name.map(str::to_owned),
            addressed: true,
            ..content::read(message)?
        };
        Some((written, inbound))
    }
}
