//! A turn at work: a reaction, a status, and one message that grows into the reply.
//!
//! In a thread that message starts as a stream, which can only be added to. When the text starts
//! again or the stream gets old, the stream is stopped and the same message is edited from then on.

use std::time::{Duration, SystemTime};

use dormouse_core::ports::{Live, LiveView, Route, SendError};
use dormouse_core::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Failure;
use super::history::messages;
use super::message::Message;
use super::reply::{Body, escape_within, metadata};
use super::{LIMITS, MAX_MARKDOWN, Slack};
use crate::markdown::{self, Dialect};
use crate::wire;

const REACTION: &str = "eyes";
const MAX_STATUS_UNITS: usize = 50;
/// Slack breaks a stream off after about five minutes.
const STREAM_LIFE: Duration = Duration::from_secs(240);
/// No more than this can show in the first message, at three bytes a unit.
const MAX_PREVIEW_BYTES: usize = 3 * MAX_MARKDOWN;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub turn: String,
    status: bool,
    preview: Option<Preview>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Preview {
    pub ts: String,
    streaming: bool,
    /// The length and digest of what it shows. The digest is empty if that is not known.
    bytes: usize,
    digest: String,
}

impl Progress {
    pub(super) fn read(live: &Live) -> Option<Self> {
        Live::read(Some(live))
    }
}

impl Preview {
    fn showing(ts: String, streaming: bool, shown: &str) -> Self {
        Self { ts, streaming, bytes: shown.len(), digest: text::digest(shown) }
    }

    /// What the stream lacks of `grown`, if it can go on.
    fn delta<'a>(&self, grown: &'a str) -> Option<&'a str> {
        // A message's `ts` is the time at which it was posted.
        let started = Duration::from_secs(self.ts.split('.').next()?.parse().ok()?);
        let age = SystemTime::UNIX_EPOCH.elapsed().ok()?.saturating_sub(started);
        let (shown, delta) = grown.split_at_checked(self.bytes)?;
        (self.streaming && age < STREAM_LIFE && text::digest(shown) == self.digest).then_some(delta)
    }
}

impl Slack {
    pub(super) async fn preview(
        &self,
        route: &Route,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Live, SendError> {
        let before = live.and_then(Progress::read);
        let mut progress = before.clone().unwrap_or_default();
        if before.is_none() {
            progress.turn.clone_from(&view.key);
            self.react("reactions.add", route).await;
        }
        let markdown = if route.thread.is_some() {
            if view.activity.is_some() || progress.status {
                self.set_status(route, view.activity.as_deref().unwrap_or_default()).await;
                progress.status = view.activity.is_some();
            }
            view.text.clone()
        } else {
            markdown::preview(view)
        };
        let drawn = self.draw(route, &mut progress, text::prefix(&markdown, MAX_PREVIEW_BYTES));
        match drawn.await {
            Err(failure) if before.as_ref() == Some(&progress) => return Err(failure.error),
            // An error would lose the record of what did happen.
            Err(failure) => tracing::info!("{}", failure.error),
            Ok(()) => {}
        }
        Ok(Live(json!(progress)))
    }

    async fn draw(
        &self,
        route: &Route,
        progress: &mut Progress,
        markdown: &str,
    ) -> Result<(), Failure> {
        let piece = markdown::split(markdown, &LIMITS).into_iter().next().unwrap_or_default();
        // The splitter closes an open fence and trims, so a text that fits is streamed as it came.
        let mut growing =
            [markdown, &piece].into_iter().map(|text| Dialect::Slack.render_growing(text));
        let grown = growing.find(|grown| grown.encode_utf16().count() <= MAX_MARKDOWN);
        let grown = grown.unwrap_or_default();

        if progress.preview.is_none() {
            if piece.is_empty() || (route.thread.is_some() && grown.trim().is_empty()) {
                return Ok(());
            }
            progress.preview = self.locate(route, progress).await;
        }
        let Some(preview) = &mut progress.preview else {
            progress.preview = Some(self.open(route, &progress.turn, &piece, &grown).await?);
            return Ok(());
        };
        if let Some(delta) = preview.delta(&grown) {
            match self.append(route, &preview.ts, delta).await {
                Ok(()) => {
                    *preview = Preview::showing(preview.ts.clone(), true, &grown);
                    return Ok(());
                }
                Err(failure) if matches!(failure.error, SendError::Later { .. }) => {
                    return Err(failure);
                }
                // The stream has ended, or may hold the delta already.
                Err(_) => {}
            }
        }
        if preview.streaming {
            preview.digest.clear();
        }
        self.stop(route, &progress.turn, preview).await?;
        if !piece.is_empty() && text::digest(&piece) != preview.digest {
            self.edit(route, &preview.ts, &Body::rich(&piece, &[]), &progress.turn).await?;
            *preview = Preview::showing(preview.ts.clone(), false, &piece);
        }
        Ok(())
    }

    async fn open(
        &self,
        route: &Route,
        turn: &str,
        piece: &str,
        grown: &str,
    ) -> Result<Preview, Failure> {
        if route.thread.is_some() {
            let arguments = json!({
                "channel": route.chat,
                "thread_ts": route.thread,
                "recipient_user_id": route.extra.get("user"),
                "recipient_team_id": route.extra.get("team"),
                "markdown_text": grown,
            });
            match self.call("chat.startStream", arguments).await {
                Ok(started) => {
                    return Ok(Preview::showing(wire::required(&started, "/ts")?, true, grown));
                }
                Err(failure) if failure.may_have_happened() => return Err(failure),
                Err(failure) => tracing::info!("{}; editing a message instead", failure.error),
            }
        }
        let ts = self.post(route, &Body::rich(piece, &[]), Some(turn)).await?;
        Ok(Preview::showing(ts, false, piece))
    }

    async fn append(&self, route: &Route, ts: &str, delta: &str) -> Result<(), Failure> {
        if !delta.is_empty() {
            let arguments = json!({ "channel": route.chat, "ts": ts, "markdown_text": delta });
            self.call("chat.appendStream", arguments).await?;
        }
        Ok(())
    }

    /// Makes the preview editable.
    pub(super) async fn stop(
        &self,
        route: &Route,
        turn: &str,
        preview: &mut Preview,
    ) -> Result<(), Failure> {
        if preview.streaming {
            let arguments =
                json!({ "channel": route.chat, "ts": preview.ts, "metadata": metadata(turn) });
            match self.call("chat.stopStream", arguments).await {
                Err(failure) if !failure.is_refusal() => {
                    return Err(wire::unsent(failure.error).into());
                }
                _ => preview.streaming = false,
            }
        }
        Ok(())
    }

    /// The turn's message. With none on record the chat is searched, because the call that posted
    /// one may have been cut short.
    pub(super) async fn locate(&self, route: &Route, progress: &Progress) -> Option<Preview> {
        if progress.preview.is_some() {
            return progress.preview.clone();
        }
        let method =
            if route.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let arguments = json!({
            "channel": route.chat,
            "ts": route.thread,
            "oldest": route.message,
            "include_all_metadata": true,
            "limit": 200,
        });
        for message in messages(&self.try_call(method, arguments).await?) {
            if self.is_of_turn(&message, &progress.turn).await {
                let streaming = message.streaming_state.as_deref() == Some("in_progress");
                return Some(Preview { ts: message.ts, streaming, ..Preview::default() });
            }
        }
        None
    }

    /// A stream gets its metadata only when it is stopped.
    async fn is_of_turn(&self, message: &Message, turn: &str) -> bool {
        match (&message.metadata, message.streaming_state.as_deref()) {
            (Value::Null, Some("in_progress" | "errored")) => {
                self.bot().await.is_ok_and(|bot| message.user.as_deref() == Some(bot))
            }
            (tag, _) => *tag == metadata(turn),
        }
    }

    /// The status is cleared whether or not it is on record, which may be one call behind.
    pub(super) async fn clear_signs(&self, route: &Route) {
        if route.thread.is_some() {
            self.set_status(route, "").await;
        }
        self.react("reactions.remove", route).await;
    }

    async fn react(&self, method: &str, route: &Route) {
        if let Some(ts) = &route.message {
            let arguments = json!({ "channel": route.chat, "timestamp": ts, "name": REACTION });
            self.try_call(method, arguments).await;
        }
    }

    async fn set_status(&self, route: &Route, activity: &str) {
        let status = escape_within(activity, MAX_STATUS_UNITS);
        let arguments =
            json!({ "channel_id": route.chat, "thread_ts": route.thread, "status": status });
        self.try_call("assistant.threads.setStatus", arguments).await;
    }
}
