//! A preview that is edited as the reply grows, and the reply that replaces it.

use dormouse_core::ports::{Live, LiveView, Payload, Piece, Route, SendError};
use dormouse_core::text;
use dormouse_net::json::text_at;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{LIMITS, Matrix, TYPING_INTERVAL};
use crate::failure::Failure;
use crate::markdown::{self, Dialect};
use crate::{buttons, wire};

/// A bad request, or an event that is too large.
const MARKUP_REJECTED: [i64; 2] = [400, 413];

/// With no event, the bot is only typing.
#[derive(Default, Serialize, Deserialize)]
struct Preview {
    event: Option<String>,
    /// A digest of its text.
    shown: String,
    /// Gives a new transaction id to an edit that restores an earlier text.
    edits: u32,
}

impl Preview {
    fn read(live: Option<&Live>) -> Self {
        Live::read(live).unwrap_or_default()
    }
}

impl Matrix {
    pub(super) async fn preview(
        &self,
        route: &Route,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Live, SendError> {
        let (room, mut preview) = (&route.chat, Preview::read(live));
        // A reply too long for one message shows its end, where it is growing.
        let markdown = markdown::end_of_preview(view, &LIMITS);
        let shown = text::digest(&markdown);
        if markdown.is_empty() || shown == preview.shown {
            self.typing(room, true).await?;
            return Ok(Live(json!(preview)));
        }
        if let Some(person) = text_at(&route.extra, "/person")
            && !self.is_only_for(person, room).await?
        {
            return Err(SendError::Refused("the room is no longer private".into()));
        }
        let content = rich(&markdown, &[]);
        let sent = match &preview.event {
            Some(event) => {
                let transaction = format!("{}.{}.{shown}", view.key, preview.edits);
                self.send_event(room, &transaction, &edit(event, content)).await
            }
            None => self.send_event(room, &view.key, &placed(route, content)).await,
        };
        // Asking again is safe, and finds the id of a first message that did arrive.
        let sent = sent.map_err(|failure| wire::unsent(failure.error))?;
        preview.event.get_or_insert(sent);
        Ok(Live(json!(Preview { shown, edits: preview.edits.saturating_add(1), ..preview })))
    }

    pub(super) async fn deliver(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        let sent = self.write(route, piece).await;
        if piece.live.is_some() && !matches!(sent, Err(SendError::Later { .. })) {
            self.typing(&route.chat, false).await.ok();
        }
        sent
    }

    async fn write(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        let room = self.room_for(route).await.map_err(|failure| wire::unsent(failure.error))?;
        let (mut preview, elsewhere) = (Preview::read(piece.live).event, Route::default());
        let is_moved = room != route.chat;
        if let Some(event) = preview.take_if(|_| is_moved) {
            self.put(&["rooms", &route.chat, "redact", &event, piece.key], &json!({})).await.ok();
        }
        let send = async |content: Value| {
            let content = match &preview {
                Some(event) => edit(event, content),
                None => placed(if is_moved { &elsewhere } else { route }, content),
            };
            self.send_event(&room, piece.key, &content).await
        };
        match piece.payload {
            Payload::File { name, bytes } => send(self.upload(name, bytes).await?).await?,
            Payload::Text { markdown, buttons } => match send(rich(markdown, buttons)).await {
                Err(failure) if failure.is(&MARKUP_REJECTED) => {
                    tracing::info!("{}; sending plain text", failure.error);
                    // The refusal may be of the thread or the preview, whose event is gone.
                    let plain = plain(markdown, buttons);
                    match send(plain.clone()).await {
                        Err(failure) if failure.is(&MARKUP_REJECTED) => {
                            self.send_event(&room, piece.key, &plain).await?
                        }
                        sent => sent?,
                    }
                }
                sent => sent?,
            },
        };
        Ok(())
    }

    async fn typing(&self, room: &str, typing: bool) -> Result<(), Failure> {
        let timeout = TYPING_INTERVAL.as_millis() * 3 / 2;
        let body = json!({ "typing": typing, "timeout": timeout });
        self.put(&["rooms", room, "typing", self.bot().await?], &body).await.map(drop)
    }
}

/// Not a notice, of which clients tell nobody. Empty `m.mentions` keep any word in it from pinging.
fn plain(markdown: &str, buttons: &[Vec<String>]) -> Value {
    json!({ "msgtype": "m.text", "body": buttons::spelled_out(markdown, buttons), "m.mentions": {} })
}

fn rich(markdown: &str, buttons: &[Vec<String>]) -> Value {
    let labels = markdown::literal(buttons::spelled_out("", buttons).trim_start());
    let html = Dialect::Html.render(markdown) + &Dialect::Html.render(&labels);
    let formatted = with(plain(markdown, buttons), "formatted_body", html.into());
    with(formatted, "format", "org.matrix.custom.html".into())
}

/// In its thread. In a group it answers the question, which shows who is meant.
fn placed(route: &Route, content: Value) -> Value {
    let relation = match (&route.thread, &route.message) {
        (Some(root), message) => json!({
            "rel_type": "m.thread",
            "event_id": root,
            "is_falling_back": true,
            "m.in_reply_to": { "event_id": message.as_ref().unwrap_or(root) },
        }),
        (None, Some(message)) if !route.direct => {
            json!({ "m.in_reply_to": { "event_id": message } })
        }
        (None, _) => return content,
    };
    with(content, "m.relates_to", relation)
}

/// A client that lacks edits shows the outer copy as a new message.
fn edit(event: &str, content: Value) -> Value {
    let relation = json!({ "rel_type": "m.replace", "event_id": event });
    with(with(content.clone(), "m.new_content", content), "m.relates_to", relation)
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    if let Some(object) = object.as_object_mut() {
        object.insert(key.to_owned(), value);
    }
    object
}
