//! One round of polling. A chat's cursor moves only once the messages before it are stored, so a
//! round that dies has them offered again. A round that finds nothing writes nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use dormouse_net::json::{list_at, text_at};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::chats::Session;
use super::{Mochat, message};
use crate::listen::{Listener, Sink};

/// Of the 120 that Mochat allows. The rest are for replies.
const CALLS_PER_MINUTE: u32 = 80;
/// With one more chat's pages, it stays within those 80.
const CALLS_PER_ROUND: u32 = 68;
/// A scheduled function has 55 seconds.
const TIME_PER_ROUND: Duration = Duration::from_secs(25);
const PAGES_PER_CHAT: usize = 10;
const PAGE: usize = 100;
/// A panel has no way to ask for what is new, so most first pages are read in vain.
const FIRST_PANEL_PAGE: usize = 20;
/// As little as can be asked for: zero could be taken for the usual 25 seconds.
const WATCH_MILLISECONDS: u32 = 100;
/// The owner's code may be sent before the first round.
const FIRST_LOOK_BACK: SignedDuration = SignedDuration::from_mins(5);
/// Whatever the cursors say. A message is recognised as a duplicate for eight days.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The cursor that names the chat which the last round did not reach.
const NEXT: &str = "next";

enum Chat {
    Session(Session),
    Panel(String),
}

impl Chat {
    fn cursor_name(&self) -> String {
        match self {
            Self::Session(session) => format!("session#{}", session.id),
            Self::Panel(id) => format!("panel#{id}"),
        }
    }
}

#[async_trait]
impl Listener for Mochat {
    async fn listen(&self, sink: &dyn Sink) -> Result<Duration, SendError> {
        self.calls.store(0, Relaxed);
        let ended = self.round(sink).await;
        // Only as many rounds like this one may start in a minute as fit in it whole.
        let rounds = CALLS_PER_MINUTE / self.calls.load(Relaxed).max(1);
        let pause = Duration::from_secs(60) / rounds.max(1);
        let (reason, asked) = match ended {
            Ok(()) => return Ok(pause),
            Err(SendError::Later { reason, after }) => (reason, after),
            Err(error) => (error.to_string(), None),
        };
        Err(SendError::Later { reason, after: asked.max(Some(pause)) })
    }
}

impl Mochat {
    async fn round(&self, sink: &dyn Sink) -> Result<(), SendError> {
        let deadline = Instant::now() + TIME_PER_ROUND;
        let mut chats = self.chats().await?;
        let floor = self.floor(sink).await?;
        let next = sink.cursor(NEXT).await?.filter(|next| !next.is_empty());
        let first = chats.iter().position(|chat| Some(chat.cursor_name()) == next);
        chats.rotate_left(first.unwrap_or_default());

        for mut chat in chats {
            let name = chat.cursor_name();
            if self.calls.load(Relaxed) >= CALLS_PER_ROUND || Instant::now() >= deadline {
                return sink.set_cursor(NEXT, &name).await;
            }
            let read = match &mut chat {
                Chat::Session(session) => self.read_session(session, &name, floor, sink).await,
                Chat::Panel(id) => self.read_panel(id, &name, floor, sink).await,
            };
            self.passing_over(read, &name)?;
        }
        if next.is_some() { sink.set_cursor(NEXT, "").await } else { Ok(()) }
    }

    /// What is wrong with one chat must not hold up the others. Throttling and storage concern all.
    fn passing_over<T: Default>(
        &self,
        read: Result<T, SendError>,
        chat: &str,
    ) -> Result<T, SendError> {
        match read {
            Err(error) if !matches!(error, SendError::Later { .. }) => {
                tracing::warn!(channel = self.name, chat, "cannot read a chat: {error}");
                Ok(T::default())
            }
            read => read,
        }
    }

    /// In an order that does not change with their activity.
    async fn chats(&self) -> Result<Vec<Chat>, SendError> {
        let mut sessions = self.sessions().await?;
        sessions.sort_by(|one, other| one.id.cmp(&other.id));
        let mut panels = self.settings.panels.clone();
        if panels.iter().any(|id| id == "*") {
            let all = self.passing_over(self.panels().await, "the workspace")?;
            panels = all.into_iter().map(|panel| panel.id).collect();
        }
        Ok(sessions
            .into_iter()
            .map(Chat::Session)
            .chain(panels.into_iter().map(Chat::Panel))
            .collect())
    }

    /// Messages from before this time are history. A chat that is found later is read from here too,
    /// so its first message is not missed.
    async fn floor(&self, sink: &dyn Sink) -> Result<Timestamp, SendError> {
        let name = format!("since#{}", self.settings.agent_user_id);
        let ago = |span| sink.now().checked_sub(span).unwrap_or(Timestamp::MIN);
        if let Some(since) = sink.cursor(&name).await?.and_then(|it| it.parse::<Timestamp>().ok()) {
            return Ok(since.max(ago(MAX_AGE)));
        }
        let since = ago(FIRST_LOOK_BACK);
        sink.set_cursor(&name, &since.to_string()).await?;
        Ok(since)
    }

    /// Its events are numbered, and come oldest first. The cursor is the last number.
    async fn read_session(
        &self,
        session: &mut Session,
        name: &str,
        floor: Timestamp,
        sink: &dyn Sink,
    ) -> Result<(), SendError> {
        let mut stored = sink.cursor(name).await?.and_then(|at| at.parse::<u64>().ok());
        let is_known = stored.is_some();
        for _ in 0..PAGES_PER_CHAT {
            let cursor = stored.unwrap_or_default();
            let ask = json!({ "sessionId": session.id, "cursor": cursor, "timeoutMs": WATCH_MILLISECONDS, "limit": PAGE });
            let page = self.call("sessions/watch", ask).await?;
            let events = list_at(&page, "/events");
            for event in events.iter().filter(|it| text_at(it, "/type") == Some("message.add")) {
                if time(event, "/timestamp").map_or(is_known, |time| time >= floor) {
                    self.learn_members(session).await?;
                    let payload = event.get("payload");
                    if let Some(inbound) = payload.and_then(|it| self.in_session(session, it)) {
                        sink.admit(inbound).await?;
                    }
                }
            }
            let last = events.iter().filter_map(|event| event.get("seq")?.as_u64()).max();
            let reached = last.or(page.get("cursor").and_then(Value::as_u64)).unwrap_or(cursor);
            // Mochat's numbers sometimes start again, and what is below ours may be new.
            let has_restarted = reached < cursor;
            let reached = if has_restarted { 0 } else { reached };
            if stored.replace(reached) != Some(reached) {
                sink.set_cursor(name, &reached.to_string()).await?;
            }
            if !has_restarted && events.len() < PAGE {
                break;
            }
        }
        Ok(())
    }

    /// Its messages come newest first. The cursor is the id and the time of the newest, since that
    /// message may be deleted.
    async fn read_panel(
        &self,
        panel: &str,
        name: &str,
        floor: Timestamp,
        sink: &dyn Sink,
    ) -> Result<(), SendError> {
        let stored = sink.cursor(name).await?;
        let (last_time, last_id) = stored.as_deref().and_then(|it| it.split_once(' ')).unzip();
        let floor = last_time.and_then(|it| it.parse().ok()).map_or(floor, |last| floor.max(last));
        let is_new = |message: &&Value| {
            message::id(message).is_none_or(|id| Some(id) != last_id)
                && time(message, "/createdAt").map_or(stored.is_some(), |time| time >= floor)
        };

        let (mut fresh, mut reached, mut limit) = (Vec::new(), None, FIRST_PANEL_PAGE);
        for pages in 1..=PAGES_PER_CHAT {
            let before = fresh.last().and_then(message::id);
            let ask = json!({ "panelId": panel, "beforeMessageId": before, "limit": limit });
            let page = self.call("groups/panels/messages", ask).await?;
            let messages = list_at(&page, "/messages");
            reached = reached.or_else(|| messages.iter().find_map(panel_cursor));
            let known = fresh.len();
            fresh.extend(messages.iter().take_while(is_new).cloned());
            if fresh.len() - known < limit {
                break;
            } else if pages == PAGES_PER_CHAT {
                tracing::warn!(channel = self.name, panel, "read only the newest {}", fresh.len());
            }
            limit = PAGE;
        }
        for inbound in fresh.iter().rev().filter_map(|message| self.in_panel(panel, message)) {
            sink.admit(inbound).await?;
        }
        if fresh.is_empty() && stored.is_some() {
            return Ok(());
        }
        sink.set_cursor(name, &reached.unwrap_or_default()).await
    }
}

fn panel_cursor(message: &Value) -> Option<String> {
    let time = time(message, "/createdAt").map(|time| time.to_string());
    Some(format!("{} {}", time.unwrap_or_default(), message::id(message)?))
}

fn time(json: &Value, pointer: &str) -> Option<Timestamp> {
    text_at(json, pointer)?.parse().ok()
}
