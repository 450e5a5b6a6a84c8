//! Posts and edits messages: with an interaction's token while it lasts, which needs no permission
//! in the channel, and otherwise as the bot.

use std::time::Duration;

use bytes::Bytes;
use dormouse_core::ports::{Route, SendError};
use dormouse_core::text;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{self, Content};
use super::preview::Preview;
use super::{Discord, components};
use crate::failure::Failure;
use crate::markdown::{Dialect, literal};

use crate::wire;

/// To make an embed, Discord would fetch an address that a model wrote.
pub(super) const NO_EMBEDS: u64 = 1 << 2;

/// Of its 15 minutes, with time for the request.
const TOKEN_LIFE: SignedDuration = SignedDuration::from_secs(14 * 60 + 30);
/// Discord waits this long for the webhook's response, and knows no token until it has one.
const RESPONSE_TIME: SignedDuration = SignedDuration::from_secs(3);
const USUAL_MAX_FILE_BYTES: usize = 10 << 20;
const MAX_NONCE_BYTES: usize = 25;

/// What a route keeps of its interaction.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub application: String,
    pub token: String,
    pub issued: Timestamp,
    pub channel: String,
    pub max_file_bytes: Option<usize>,
}

impl Ticket {
    fn age(&self) -> SignedDuration {
        Timestamp::now().duration_since(self.issued)
    }
}

/// Where a route leads.
pub(super) struct Chat<'a> {
    pub bot: &'a Discord,
    route: &'a Route,
    ticket: Option<Ticket>,
}

impl Discord {
    pub(super) fn chat<'a>(&'a self, route: &'a Route) -> Chat<'a> {
        Chat { bot: self, route, ticket: Ticket::deserialize(&route.extra).ok() }
    }
}

pub(super) fn no_mentions() -> Value {
    json!({ "parse": [] })
}

pub(super) fn text(markdown: &str, buttons: &[Vec<String>]) -> Content {
    let content = Dialect::Discord.render(markdown);
    Content::Json(json!({
        "content": if content.trim().is_empty() { "…" } else { &content },
        "components": components::rows(buttons),
        "allowed_mentions": no_mentions(),
        "flags": NO_EMBEDS,
    }))
}

impl Chat<'_> {
    /// Sends a piece of a reply, in place of the preview if there is one.
    pub(super) async fn finish(
        &self,
        key: &str,
        text: &Content,
        showing: Preview,
    ) -> Result<(), Failure> {
        let Preview::Message { id, .. } = showing else {
            return self.post(key, text).await.map(drop);
        };
        if self.live_ticket().is_some() {
            match self.edit(&id, text).await {
                // Someone has deleted it.
                Err(failure) if failure.is_refusal() => {}
                outcome => return outcome,
            }
            return self.post(key, text).await.map(drop);
        }
        // An edit notifies nobody, and after so long nobody is watching.
        self.post(key, text).await?;
        if let Err(failure) = self.as_bot(Method::DELETE, &["messages", &id], &Content::None).await
        {
            tracing::info!(error = %failure.error, "a preview could not be removed");
        }
        Ok(())
    }

    pub(super) async fn upload(&self, key: &str, name: &str, bytes: &Bytes) -> Result<(), Failure> {
        let limit = self.ticket.as_ref().and_then(|ticket| ticket.max_file_bytes);
        if bytes.len() <= limit.unwrap_or(USUAL_MAX_FILE_BYTES) {
            let fields = json!({
                "attachments": [{ "id": 0, "filename": name }],
                "allowed_mentions": no_mentions(),
            });
            let file = Content::File { fields, name: name.to_owned(), bytes: bytes.clone() };
            match self.post(key, &file).await {
                Err(failure) if failure.is(&[api::TOO_LARGE]) => {}
                outcome => return outcome.map(drop),
            }
        }
        let line = format!("📎 {name} is larger than Discord allows here, so I could not send it.");
        self.post(key, &text(&literal(&line), &[])).await.map(drop)
    }

    /// Gives the new message. Only the bot's own posts can be made safe to repeat.
    pub(super) async fn post(&self, key: &str, content: &Content) -> Result<Value, Failure> {
        if let Some(message) = self.with_token(Method::POST, &[], content).await? {
            return Ok(message);
        }
        let nonce = text::prefix(key, MAX_NONCE_BYTES);
        let content = content.with("nonce", nonce).with("enforce_nonce", true);
        self.as_bot(Method::POST, &["messages"], &content).await
    }

    pub(super) async fn edit(&self, message: &str, content: &Content) -> Result<(), Failure> {
        let path = ["messages", message];
        if self.with_token(Method::PATCH, &path, content).await?.is_none() {
            self.as_bot(Method::PATCH, &path, content).await?;
        }
        Ok(())
    }

    fn live_ticket(&self) -> Option<&Ticket> {
        self.ticket.as_ref().filter(|ticket| ticket.age() < TOKEN_LIFE)
    }

    /// `None` if the token is of no use for this.
    async fn with_token(
        &self,
        method: Method,
        below: &[&str],
        content: &Content,
    ) -> Result<Option<Value>, Failure> {
        let Some(ticket) = self.live_ticket() else { return Ok(None) };
        let is_early = ticket.age() < RESPONSE_TIME;
        let path = [&["webhooks", &ticket.application, &ticket.token], below].concat();
        let useless = [
            api::UNKNOWN_WEBHOOK,
            api::EXPIRED_TOKEN,
            api::TOO_MANY_FOLLOW_UPS,
            api::UNKNOWN_MESSAGE,
        ];
        match api::perform(self.bot.request(method, &path)?, content).await {
            Err(failure) if is_early && failure.is(&[api::UNKNOWN_WEBHOOK]) => {
                let reason = "Discord has yet to see the webhook's response".to_owned();
                Err(SendError::Later { reason, after: Some(Duration::from_secs(1)) }.into())
            }
            Err(failure) if failure.is(&useless) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// A call below the channel's address.
    pub(super) async fn as_bot(
        &self,
        method: Method,
        below: &[&str],
        content: &Content,
    ) -> Result<Value, Failure> {
        let Route { chat, thread, direct, .. } = self.route;
        let known = self.ticket.as_ref().map(|ticket| &ticket.channel).or(thread.as_ref());
        // The message tool does not say whether its id is a channel's or a person's.
        if let Some(channel) = known.or((!direct).then_some(chat)) {
            let path = [&["channels", channel], below].concat();
            match self.bot.call(method.clone(), &path, content).await {
                Err(failure) if known.is_none() && failure.is(&[api::UNKNOWN_CHANNEL]) => {}
                outcome => return outcome,
            }
        }
        let person = Content::Json(json!({ "recipient_id": chat }));
        let opened = self.bot.call(Method::POST, &["users", "@me", "channels"], &person).await;
        let opened = opened.map_err(|failure| wire::unsent(failure.error))?;
        let channel = opened.get("id").and_then(Value::as_str).unwrap_or_default();
        self.bot.call(method, &[&["channels", channel], below].concat(), content).await
    }
}
