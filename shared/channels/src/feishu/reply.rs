//! Sending a message to where a route points.

use dormouse_core::ports::{Piece, Route, SendError};
use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Failure, segment};
use super::preview::Progress;
use super::{Feishu, card};
use crate::buttons;
use crate::wire;

/// A bad parameter, too long, or a card that cannot be built.
pub(super) const MARKUP_REJECTED: [i64; 3] = [230_001, 230_025, 230_099];
/// Recalled, its topic deleted, invisible, of the wrong type, not for topics, or self-destructing.
const CANNOT_BE_ANSWERED: [i64; 8] =
    [230_011, 230_110, 230_019, 230_050, 230_054, 230_071, 230_072, 230_111];

impl Feishu {
    pub(super) async fn reply(
        &self,
        route: &Route,
        piece: &Piece<'_>,
        markdown: &str,
        buttons: &[Vec<String>],
    ) -> Result<(), SendError> {
        // A press does not say what kind of chat it is in, and so whose scope it belongs to. Only
        // a route from a message, or to a person, can tell it.
        let kind_known = route.message.is_some() || route.direct || route.chat.starts_with("ou_");
        let spelled_out = buttons::spelled_out(markdown, buttons);
        let (markdown, buttons) =
            if kind_known { (markdown, buttons) } else { (&*spelled_out, &[][..]) };
        let progress = piece.live.and_then(Progress::read).unwrap_or_default();
        let rich = card::rich(route, markdown, buttons);
        let delivery = async {
            if self.finish(route, &progress, &rich, &card::plain(markdown, buttons)).await? {
                return Ok(());
            }
            match self.post(route, piece.key, "interactive", &rich).await {
                Err(failure) if failure.is(&MARKUP_REJECTED) => {
                    tracing::info!("{}; sending plain text", failure.error);
                    self.post(route, piece.key, "text", &json!({ "text": spelled_out })).await?
                }
                result => result?,
            };
            Ok(())
        };
        let delivered = delivery.await;
        if !matches!(delivered, Err(SendError::Later { .. })) {
            self.remove_reaction(route, &progress).await;
        }
        delivered
    }

    /// Gives the message's id. Within an hour, Feishu sends only one message for a `uuid`.
    pub(super) async fn post(
        &self,
        route: &Route,
        uuid: &str,
        message_type: &str,
        content: &Value,
    ) -> Result<String, Failure> {
        let content = content.to_string();
        let in_topic = route.thread.is_some();
        let answer = json!({
            "msg_type": message_type,
            "content": content,
            "uuid": uuid,
            "reply_in_thread": in_topic,
        });
        // An answer is the only way into a topic, and in a group it shows who is meant.
        if let Some(message) = route.message.as_ref().filter(|_| in_topic || !route.direct)
            && let Some(sent) = self.answer(message, &answer).await?
        {
            return Ok(sent);
        }
        if let Some(topic) = &route.thread
            && let Some(latest) = self.latest_in(topic).await
            && let Some(sent) = self.answer(&latest, &answer).await?
        {
            return Ok(sent);
        }
        let id_type = if route.chat.starts_with("ou_") { "open_id" } else { "chat_id" };
        let path = format!("im/v1/messages?receive_id_type={id_type}");
        let body = json!({
            "receive_id": route.chat,
            "msg_type": message_type,
            "content": content,
            "uuid": uuid,
        });
        Ok(wire::required(&self.call(Method::POST, &path, &body).await?, "/data/message_id")?)
    }

    /// `None` if that message cannot be answered.
    async fn answer(&self, message: &str, body: &Value) -> Result<Option<String>, Failure> {
        let path = format!("im/v1/messages/{}/reply", segment(message)?);
        match self.call(Method::POST, &path, body).await {
            Err(failure) if failure.is(&CANNOT_BE_ANSWERED) => Ok(None),
            sent => Ok(Some(wire::required(&sent?, "/data/message_id")?)),
        }
    }
}
