//! A turn at work: a reaction, and one card that grows into the reply.
//!
//! The card is made by one call and put in the chat by a later one. So whenever people can see it,
//! its id is on record, even if the record is one call behind.

use dormouse_core::ports::{Live, LiveView, Route, SendError};
use dormouse_core::text;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Failure, segment};
use super::reply::MARKUP_REJECTED;
use super::{Feishu, card};
use crate::markdown::{self, Dialect};
use crate::wire;

const REACTION: &str = "OnIt";
const MAX_PREVIEW_BYTES: usize = 30_000;

/// A card takes only a sequence number above all before it. The last steps have fixed ones that no
/// preview reaches, so a late preview cannot overwrite the reply, and a repeated step is recognised.
const CLOSING: i32 = i32::MAX - 3;
const FINISHING: [i32; 2] = [CLOSING + 1, CLOSING + 2];
const OUT_OF_SEQUENCE: i64 = 300_317;
/// Streaming ends by itself after ten minutes.
const NOT_STREAMING: [i64; 2] = [200_850, 300_309];
/// Comes in the text of the general code for a bad card.
const ALREADY_SENT: &str = "ErrCode: 200780";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    turn: String,
    reaction: Option<String>,
    card: Option<String>,
    sequence: i32,
    /// Of the text on the card.
    digest: String,
    sent: bool,
    message: Option<String>,
}

impl Progress {
    pub(super) fn read(live: &Live) -> Option<Self> {
        Live::read(Some(live))
    }
}

impl Feishu {
    pub(super) async fn preview(
        &self,
        route: &Route,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Live, SendError> {
        let Some(mut progress) = live.and_then(Progress::read) else {
            let (reaction, card) = tokio::join!(self.add_reaction(route), self.create_card());
            let turn = view.key.clone();
            return Ok(Live(json!(Progress { turn, reaction, card, ..Progress::default() })));
        };
        let markdown = markdown::preview(view);
        let pieces = markdown::split(text::prefix(&markdown, MAX_PREVIEW_BYTES), &card::LIMITS);
        if let (Some(card), Some(piece)) = (progress.card.clone(), pieces.first()) {
            match self.draw(route, &card, &mut progress, &Dialect::Feishu.render(piece)).await {
                Err(Failure { error: later @ SendError::Later { .. }, .. }) => return Err(later),
                // An error would lose count of the sequence.
                Err(failure) => tracing::info!("{}", failure.error),
                Ok(()) => {}
            }
        }
        Ok(Live(json!(progress)))
    }

    async fn draw(
        &self,
        route: &Route,
        card: &str,
        progress: &mut Progress,
        rendered: &str,
    ) -> Result<(), Failure> {
        let digest = text::digest(rendered);
        if progress.digest != digest {
            progress.digest.clear();
            progress.sequence = progress.sequence.saturating_add(1);
            let path = format!("{}/elements/{}/content", card_path(card)?, card::TEXT_ELEMENT);
            let body = json!({ "content": rendered, "sequence": progress.sequence });
            match self.call(Method::PUT, &path, &body).await {
                Err(failure) if failure.is(&NOT_STREAMING) || failure.is(&[OUT_OF_SEQUENCE]) => {
                    progress.sequence = progress.sequence.saturating_add(1);
                    self.replace(card, &card::streaming(rendered), progress.sequence).await?;
                }
                result => drop(result?),
            }
            progress.digest = digest;
        }
        if !progress.sent {
            progress.message = self.send_card(route, card, &progress.turn).await?;
            progress.sent = true;
        }
        Ok(())
    }

    /// Turns the preview into the reply and says so, or else sees to it that no preview is left.
    pub(super) async fn finish(
        &self,
        route: &Route,
        progress: &Progress,
        rich: &Value,
        plain: &Value,
    ) -> Result<bool, Failure> {
        let Some(card) = &progress.card else { return Ok(false) };
        let settings = json!({ "config": { "streaming_mode": false } }).to_string();
        let closing = json!({ "settings": settings, "sequence": CLOSING });
        let path = format!("{}/settings", card_path(card)?);
        unless_refused(self.call(Method::PATCH, &path, &closing).await)?;

        for (content, sequence) in [rich, plain].into_iter().zip(FINISHING) {
            let replaced = match self.replace(card, content, sequence).await {
                Err(failure) if failure.is(&[OUT_OF_SEQUENCE]) => Some(()),
                result => unless_refused(result)?,
            };
            match replaced {
                None => {}
                Some(()) if progress.sent => return Ok(true),
                Some(()) => match self.send_card(route, card, &progress.turn).await {
                    Err(failure) if failure.is(&MARKUP_REJECTED) => {}
                    sent => return sent.map(|_| true),
                },
            }
        }
        if let Some(message) = &progress.message {
            unless_refused(self.delete(&format!("im/v1/messages/{}", segment(message)?)).await)?;
        }
        Ok(false)
    }

    /// Safe to repeat, since no card can be sent twice; but a repeat does not learn the message's id.
    async fn send_card(
        &self,
        route: &Route,
        card: &str,
        turn: &str,
    ) -> Result<Option<String>, Failure> {
        let content = json!({ "type": "card", "data": { "card_id": card } });
        match self.post(route, turn, "interactive", &content).await {
            Err(failure) if failure.error.to_string().contains(ALREADY_SENT) => Ok(None),
            sent => sent.map(Some),
        }
    }

    async fn create_card(&self) -> Option<String> {
        let body = self.settings.streaming.then(|| card_json(&card::streaming("…")))?;
        self.create("cardkit/v1/cards", &body, "/data/card_id").await
    }

    async fn replace(&self, card: &str, content: &Value, sequence: i32) -> Result<(), Failure> {
        let body = json!({ "card": card_json(content), "sequence": sequence });
        self.call(Method::PUT, &card_path(card)?, &body).await.map(drop)
    }

    async fn add_reaction(&self, route: &Route) -> Option<String> {
        let body = json!({ "reaction_type": { "emoji_type": REACTION } });
        self.create(&reactions_path(route)?, &body, "/data/reaction_id").await
    }

    pub(super) async fn remove_reaction(&self, route: &Route, progress: &Progress) {
        let reaction = progress.reaction.as_deref().and_then(|id| segment(id).ok());
        if let (Some(path), Some(reaction)) = (reactions_path(route), reaction)
            && let Err(failure) = self.delete(&format!("{path}/{reaction}")).await
        {
            tracing::info!("{}", failure.error);
        }
    }

    /// The id of something that the turn can do without.
    async fn create(&self, path: &str, body: &Value, pointer: &str) -> Option<String> {
        let id = self
            .call(Method::POST, path, body)
            .await
            .and_then(|made| Ok(wire::required(&made, pointer)?));
        id.inspect_err(|failure| tracing::info!("{}", failure.error)).ok()
    }
}

/// Leaves a refusal to the next fallback, and any other failure to the outbox. Each step here is
/// safe to repeat, so an unknown outcome need not use up the outbox's one resend.
fn unless_refused<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(failure) if failure.is_refusal() => {
            tracing::info!("{}", failure.error);
            Ok(None)
        }
        Err(failure) => Err(wire::unsent(failure.error).into()),
    }
}

fn card_json(card: &Value) -> Value {
    json!({ "type": "card_json", "data": card.to_string() })
}

fn card_path(card: &str) -> Result<String, SendError> {
    Ok(format!("cardkit/v1/cards/{}", segment(card)?))
}

fn reactions_path(route: &Route) -> Option<String> {
    Some(format!("im/v1/messages/{}/reactions", segment(route.message.as_ref()?).ok()?))
}
