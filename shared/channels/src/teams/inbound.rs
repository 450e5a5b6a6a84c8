//! Messages, button presses and answers to the offer of a file.

use async_trait::async_trait;
use dormouse_core::ports::{Inbound, Received, Route, Webhook, WebhookError, WebhookRequest};
use dormouse_core::text;
use dormouse_net::json::text_at;
use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::api::{Conversation, THREAD_MARK};
use super::{Teams, content};
use crate::buttons;

/// A replay is recognised as a duplicate for eight days.
const MAX_AGE_SECONDS: i64 = 7 * 24 * 3600;

#[async_trait]
impl Webhook for Teams {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        let activity = self.authentic(request).await?;
        if let Some(reason) = self.objection(&activity, request.now) {
            tracing::warn!(channel = self.name, reason, "ignored an activity");
            return Ok(Received::default());
        }
        let address = text_at(&activity, "/serviceUrl").unwrap_or_default();
        let Some(service) = self.service(address) else {
            let address = text::one_line(address, 100);
            tracing::warn!(address, "an activity's serviceUrl is not at the channel's api_base");
            return Err(WebhookError::Forged);
        };
        let at = |pointer| text_at(&activity, pointer);
        match (at("/type"), at("/name"), at("/conversation/id")) {
            (Some("message"), ..) => return Ok(Received::of(self.message(&activity, &service))),
            // Offers are made nowhere else, and an answer deletes the message that it names.
            (Some("invoke"), Some("fileConsent/invoke"), Some(id)) if is_personal(&activity) => {
                let conversation = Conversation { service, id: id.to_owned(), is_personal: true };
                self.settle_offer(&conversation, &activity).await;
            }
            (kind, ..) => tracing::debug!(kind, "ignored a Teams activity of another type"),
        }
        Ok(Received::default())
    }
}

impl Teams {
    fn objection(&self, activity: &Value, now: Timestamp) -> Option<&'static str> {
        let at = |pointer| text_at(activity, pointer);
        let tenant = at("/channelData/tenant/id").or(at("/conversation/tenantId"));
        let sent = at("/timestamp").and_then(|time| time.parse::<Timestamp>().ok());
        if at("/channelId") != Some("msteams") {
            // In the Azure Bot's Web Chat, people choose their own ids.
            Some("it is not from Teams")
        } else if !tenant.is_some_and(|id| id.eq_ignore_ascii_case(&self.settings.tenant_id)) {
            Some("it is from another organisation than tenant_id")
        } else if sent.is_some_and(|sent| now.as_second() - sent.as_second() > MAX_AGE_SECONDS) {
            Some("it is over a week old")
        } else {
            None
        }
    }

    fn message(&self, activity: &Value, service: &Url) -> Option<Inbound> {
        let at = |pointer| text_at(activity, pointer);
        let (id, conversation, author) = (at("/id")?, at("/conversation/id")?, at("/from/id")?);
        if author.starts_with("28:") || at("/from/role") == Some("bot") {
            return None;
        }
        let (chat, thread) = match conversation.split_once(THREAD_MARK) {
            Some((chat, thread)) => (chat, Some(thread.to_owned())),
            None => (conversation, None),
        };
        let direct = is_personal(activity);
        let content = content::read(activity, at("/recipient/id")?);
        let pressed = at("/value/button").and_then(buttons::content);
        let text = pressed.map_or(content.text, str::to_owned);
        if text.is_empty() && content.attachments.is_empty() && !content.calls_bot {
            return None;
        }
        Some(Inbound {
            // An activity's id is a time, which another chat's may share.
            id: text::digest(format!("{chat} {id}")),
            route: Route {
                channel: self.name.clone(),
                chat: chat.to_owned(),
                thread,
                message: Some(id.to_owned()),
                direct,
                extra: json!({ "service": service.as_str() }),
            },
            sender: at("/from/aadObjectId").map_or(author.to_owned(), str::to_ascii_lowercase),
            sender_name: at("/from/name").map(str::to_owned),
            locale: at("/locale").map(str::to_ascii_lowercase),
            text,
            addressed: direct || content.calls_bot || pressed.is_some(),
            attachments: content.attachments,
            quoted: content.quoted,
            ..Inbound::default()
        })
    }
}

fn is_personal(activity: &Value) -> bool {
    text_at(activity, "/conversation/conversationType") == Some("personal")
}
