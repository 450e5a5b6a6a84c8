//! Finished text: in the preview's place if there is one, else as a new message.

use dormouse_core::ports::{Live, Route, SendError};
use serde_json::{Value, json};

use super::Slack;
use super::api::Failure;
use super::preview::Progress;
use crate::markdown::Dialect;
use crate::{buttons, wire};

const MAX_LABEL_UNITS: usize = 75;
const MAX_BUTTONS_IN_A_ROW: usize = 25;
/// An edit takes 4,000 characters of `text`; this leaves room should they be counted in bytes.
const MAX_SUMMARY_UNITS: usize = 1_300;

/// A message's arguments, apart from where it goes.
pub(super) struct Body {
    blocks: Option<Vec<Value>>,
    /// Beside blocks, this is what notifications, search and the thread's history show.
    text: String,
}

impl Body {
    pub(super) fn rich(markdown: &str, buttons: &[Vec<String>]) -> Self {
        let rendered = Dialect::Slack.render(markdown);
        let text =
            (!rendered.trim().is_empty()).then(|| json!({ "type": "markdown", "text": rendered }));
        let rows = buttons.iter().flat_map(|row| row.chunks(MAX_BUTTONS_IN_A_ROW)).map(|row| {
            let elements: Vec<_> = row.iter().enumerate().map(button).collect();
            json!({ "type": "actions", "elements": elements })
        });
        let blocks = Some(text.into_iter().chain(rows).collect());
        Self { blocks, text: escape_within(&Dialect::Plain.render(markdown), MAX_SUMMARY_UNITS) }
    }

    fn plain(markdown: &str, buttons: &[Vec<String>]) -> Self {
        Self { blocks: None, text: escape(&buttons::spelled_out(markdown, buttons)) }
    }

    /// The metadata lets another process recognise the turn's message.
    fn arguments(&self, route: &Route, turn: Option<&str>) -> Value {
        json!({
            "channel": route.chat,
            "blocks": self.blocks,
            "text": self.text,
            "parse": "none",
            "metadata": turn.map(metadata),
        })
    }
}

pub(super) fn metadata(turn: &str) -> Value {
    json!({ "event_type": "dormouse_reply", "event_payload": { "turn": turn } })
}

/// Escaped, and cut short with an ellipsis if it then exceeds `max_units` of UTF-16.
pub(super) fn escape_within(text: &str, max_units: usize) -> String {
    let whole = escape(text);
    if whole.encode_utf16().count() <= max_units {
        return whole;
    }
    let mut units = 0;
    let fitting = text.chars().map(|c| escape(&c.to_string())).take_while(|escaped| {
        units += escaped.encode_utf16().count();
        units < max_units
    });
    fitting.chain(["…".to_owned()]).collect()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn button((index, label): (usize, &String)) -> Value {
    let shown = escape_within(&buttons::label(label), MAX_LABEL_UNITS);
    json!({
        "type": "button",
        "action_id": format!("button_{index}"),
        "text": { "type": "plain_text", "text": shown },
        "value": buttons::value(label),
    })
}

impl Slack {
    pub(super) async fn reply(
        &self,
        route: &Route,
        markdown: &str,
        buttons: &[Vec<String>],
        live: Option<&Live>,
    ) -> Result<(), SendError> {
        let progress = live.and_then(Progress::read);
        let delivered = self.deliver(route, markdown, buttons, progress.as_ref()).await;
        if progress.is_some() && !matches!(delivered, Err(SendError::Later { .. })) {
            self.clear_signs(route).await;
        }
        delivered
    }

    async fn deliver(
        &self,
        route: &Route,
        markdown: &str,
        buttons: &[Vec<String>],
        progress: Option<&Progress>,
    ) -> Result<(), SendError> {
        let rich = Body::rich(markdown, buttons);
        if let Some(progress) = progress
            && self.finish(route, progress, &rich).await?
        {
            return Ok(());
        }
        let turn = progress.map(|progress| progress.turn.as_str());
        match self.post(route, &rich, turn).await {
            Err(failure) if failure.is_about_markup() => {
                tracing::info!("{}; sending plain text", failure.error);
                self.post(route, &Body::plain(markdown, buttons), turn).await?
            }
            result => result?,
        };
        Ok(())
    }

    /// Turns the preview into the reply and says so, or else sees to it that no preview is left.
    /// A stream is overwritten too: after a lost answer or a crash, what it holds is not known.
    async fn finish(
        &self,
        route: &Route,
        progress: &Progress,
        body: &Body,
    ) -> Result<bool, Failure> {
        let Some(mut preview) = self.locate(route, progress).await else { return Ok(false) };
        let edited = async {
            self.stop(route, &progress.turn, &mut preview).await?;
            self.edit(route, &preview.ts, body, &progress.turn).await
        };
        match edited.await {
            Ok(()) => return Ok(true),
            Err(failure) if failure.may_have_happened() => return Err(failure),
            // Edits are throttled apart from posts, so the reply need not wait for them.
            Err(failure) => tracing::info!("{}; replacing the preview", failure.error),
        }
        match self.call("chat.delete", json!({ "channel": route.chat, "ts": preview.ts })).await {
            Err(failure) if !failure.is_refusal() => Err(wire::unsent(failure.error).into()),
            _ => Ok(false),
        }
    }

    /// Gives the new message's `ts`.
    pub(super) async fn post(
        &self,
        route: &Route,
        body: &Body,
        turn: Option<&str>,
    ) -> Result<String, Failure> {
        // To unfurl a link, Slack would fetch whatever address the model wrote.
        let placing = json!({
            "thread_ts": route.thread,
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
        });
        let posted = self.call("chat.postMessage", join(body.arguments(route, turn), placing));
        Ok(wire::required(&posted.await?, "/ts")?)
    }

    pub(super) async fn edit(
        &self,
        route: &Route,
        ts: &str,
        body: &Body,
        turn: &str,
    ) -> Result<(), Failure> {
        let arguments = join(body.arguments(route, Some(turn)), json!({ "ts": ts }));
        self.call("chat.update", arguments).await.map(drop)
    }
}

fn join(mut arguments: Value, more: Value) -> Value {
    if let (Some(arguments), Value::Object(more)) = (arguments.as_object_mut(), more) {
        arguments.extend(more);
    }
    arguments
}
