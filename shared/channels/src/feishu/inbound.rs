//! Messages and button presses.

use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ports::{
    Body, Inbound, Received, Route, Wanted, Webhook, WebhookError, WebhookRequest,
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Feishu;
use super::card::ButtonValue;
use super::content::{Mention, Reader, field};
use super::envelope::{self, Opened};
use crate::buttons;
use crate::wire;

pub(super) const PRESS: &str = "card.action.trigger";
/// Feishu waits three seconds for a webhook's answer.
const IDENTITY_TIMEOUT: Duration = Duration::from_millis(2_500);
/// Feishu redelivers for about seven hours. A replay is recognised as a duplicate for eight days.
const MAX_AGE_SECONDS: i64 = 7 * 24 * 3600;

#[derive(Deserialize)]
struct Message {
    message_id: String,
    chat_id: String,
    chat_type: String,
    message_type: String,
    content: String,
    mentions: Option<Vec<Mention>>,
    root_id: Option<String>,
    parent_id: Option<String>,
    thread_id: Option<String>,
}

#[async_trait]
impl Webhook for Feishu {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        let keys =
            self.settings.encrypt_key.as_ref().zip(self.settings.verification_token.as_ref());
        let opened = keys.and_then(|(key, token)| envelope::open(request, key, token));
        let body = match opened.ok_or(WebhookError::Forged)? {
            Opened::Handshake { challenge } => {
                return Ok(Received::only(Body::Json(json!({ "challenge": challenge }))));
            }
            Opened::Event(body) => body,
        };
        let inbound = self.read(&body, request.now).await?;
        // Without a JSON answer, whoever pressed a button is shown an error.
        Ok(Received { response: Some(Body::Json(json!({}))), ..Received::of(inbound) })
    }
}

/// A message's time is in milliseconds and a press's in microseconds; ten digits are the seconds.
fn is_stale(body: &Value, now: Timestamp) -> bool {
    let time = body.pointer("/header/create_time").and_then(Value::as_str);
    let seconds = time.and_then(|time| time.get(..10)?.parse::<i64>().ok());
    seconds.is_some_and(|seconds| now.as_second() - seconds > MAX_AGE_SECONDS)
}

pub(super) fn event_type(body: &Value) -> Option<&str> {
    body.pointer("/header/event_type")?.as_str()
}

impl Feishu {
    /// The message in an authentic event, however it came.
    pub(super) async fn read(
        &self,
        body: &Value,
        now: Timestamp,
    ) -> Result<Option<Inbound>, WebhookError> {
        Ok(match event_type(body) {
            kind if is_stale(body, now) => {
                tracing::warn!(kind, "ignored a Feishu event that is over a week old");
                None
            }
            Some("im.message.receive_v1") => self.message(body).await?,
            Some(PRESS) => self.press(body),
            kind => {
                tracing::info!(kind, "ignored a Feishu event of an unknown type");
                None
            }
        })
    }

    async fn message(&self, body: &Value) -> Result<Option<Inbound>, WebhookError> {
        let at = |pointer| body.pointer(pointer).and_then(Value::as_str);
        if at("/event/sender/sender_type") != Some("user") {
            return Ok(None);
        }
        let message =
            body.pointer("/event/message").and_then(|json| Message::deserialize(json).ok());
        let (Some(sender), Some(message)) = (at("/event/sender/sender_id/open_id"), message) else {
            tracing::warn!("ignored a Feishu message of an unknown shape");
            return Ok(None);
        };

        let mentions = message.mentions.unwrap_or_default();
        let bot =
            if mentions.iter().any(Mention::may_be_a_bot) { Some(self.bot().await?) } else { None };
        let mentions_bot = bot.is_some_and(|bot| mentions.iter().any(|mention| mention.is_of(bot)));
        let reader = Reader::new(&message.message_id, &mentions, bot);
        let content = reader.read(&message.message_type, &message.content);

        let [root, parent, thread] = [message.root_id, message.parent_id, message.thread_id]
            .map(|id| id.filter(|id| !id.is_empty()));
        let direct = message.chat_type == "p2p";
        Ok(Some(Inbound {
            id: message.message_id.clone(),
            sender: sender.to_owned(),
            text: content.text,
            addressed: direct || mentions_bot,
            // The event does not say who wrote the parent. But the bot answers under the question,
            // so a reply to the bot has that question as its root.
            chain_root: root
                .clone()
                .filter(|_| parent != root && mentions.is_empty() && thread.is_none()),
            attachments: content.attachments,
            wanted: Wanted {
                name_of: Some(sender.to_owned()),
                // In a topic, every message has the first as its parent.
                quoted: parent.filter(|parent| thread.is_none() || Some(parent) != root.as_ref()),
                thread: thread.is_some() && root.is_some(),
            },
            route: Route {
                channel: self.name.clone(),
                chat: message.chat_id,
                extra: thread
                    .as_ref()
                    .and(root)
                    .map_or(Value::Null, |root| json!({ "root": root })),
                thread,
                message: Some(message.message_id),
                direct,
            },
            ..Inbound::default()
        }))
    }

    fn press(&self, body: &Value) -> Option<Inbound> {
        let value = ButtonValue::deserialize(body.pointer("/event/action/value")?).ok()?;
        let context = body.pointer("/event/context")?;
        let chat = field(context, "open_chat_id");
        let sender = body.pointer("/event/operator/open_id")?.as_str()?;
        // A card that has got into another chat must not bring its first chat's rights along.
        let sent_to_person = value.chat == sender;
        if value.chat != chat && !sent_to_person {
            return None;
        }
        Some(Inbound {
            id: body.pointer("/header/event_id")?.as_str()?.to_owned(),
            text: buttons::content(&value.button)?.to_owned(),
            route: Route {
                channel: self.name.clone(),
                chat: chat.to_owned(),
                thread: value.thread,
                message: Some(field(context, "open_message_id").to_owned()),
                direct: value.direct || sent_to_person,
                extra: Value::Null,
            },
            sender: sender.to_owned(),
            addressed: true,
            wanted: Wanted { name_of: Some(sender.to_owned()), ..Wanted::default() },
            ..Inbound::default()
        })
    }

    /// The bot's own open id.
    async fn bot(&self) -> Result<&str, WebhookError> {
        let ask = || async { wire::required(&self.get("bot/v3/info", &[]).await?, "/bot/open_id") };
        match tokio::time::timeout(IDENTITY_TIMEOUT, self.bot.get_or_try_init(ask)).await {
            Ok(Ok(bot)) => Ok(bot),
            Ok(Err(error)) => Err(WebhookError::Unavailable(error.to_string())),
            Err(_) => Err(WebhookError::Unavailable("Feishu was slow to give the bot's id".into())),
        }
    }
}
