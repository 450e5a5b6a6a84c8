use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Usage;
use crate::ids::{BadSessionKey, SessionKey};

/// The agent's side of a chat platform. An adapter keeps no state that a turn depends on: the
/// next call may come from another process.
#[async_trait]
pub trait Channel: Send + Sync {
    /// Cuts Markdown into pieces that each go out as one message.
    fn split(&self, markdown: &str) -> Vec<String>;

    /// Delivers one piece. The outbox does the retrying, so an adapter repeats a request only if
    /// the first was certainly refused (an expired token, rejected markup).
    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError>;

    /// `None` if the bot may write there whenever it likes. Otherwise a send's route is that of a
    /// recent message, or, as a last try, has no `message` and no `extra`.
    fn window(&self, _route: &Route) -> Option<Window> {
        None
    }

    /// For a platform where each message is an interruption, as a mail is: the bytes that one can
    /// carry. A turn's asides then wait for its answer, and go with it in [`Channel::send_bundle`].
    fn bundle_bytes(&self) -> Option<usize> {
        None
    }

    /// Delivers several pieces as one message. `key` is as in [`Piece::key`].
    async fn send_bundle(
        &self,
        _route: &Route,
        _key: &str,
        _payloads: &[Payload],
    ) -> Result<(), SendError> {
        Err(SendError::Refused("this channel takes one piece at a time".into()))
    }

    /// For a platform that shows no large picture: the most pixels a side. A picture then reaches
    /// [`Channel::send`] as a PNG or JPEG of at most that size, and of 600 KB.
    fn picture_side(&self) -> Option<u32> {
        None
    }

    /// How often [`Channel::show`] may be called, or `None` if there is nothing to show.
    fn pace(&self, _route: &Route) -> Option<Pace> {
        None
    }

    /// Shows a turn at work: first with an empty view, for typing or a reaction, then as the view
    /// changes. It returns what the next call, or the final [`Piece::live`], needs to carry on;
    /// that is stored, but after a crash may be one call out of date. Errors cost only the preview.
    async fn show(
        &self,
        _route: &Route,
        _view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        Ok(live.cloned())
    }

    /// Whether the turn's events go to the table, for a [`crate::relay::Follower`], in place of
    /// [`Channel::show`].
    fn relays(&self, _route: &Route) -> bool {
        false
    }

    /// Sees each event as it happens, if the turn runs in this process. It must not block.
    fn observe(&self, _route: &Route, _event: &TurnEvent) {}

    /// Fetches an attachment, giving up as soon as it is known to exceed `max_bytes`.
    async fn download(
        &self,
        _attachment: &Attachment,
        _max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        Err(DownloadError::Failed("this channel carries no files".into()))
    }

    /// Asked about an attachment that came with no name, for a platform that gives it only later.
    async fn file_name(&self, _attachment: &Attachment) -> Option<String> {
        None
    }

    /// Looks up what the webhook could not wait for. Whatever fails is left out.
    async fn background(&self, _route: &Route, _wanted: &Wanted) -> Background {
        Background::default()
    }

    /// What the platform calls a group, for the owner's list. It is asked at most once a day.
    async fn group_name(&self, _chat: &str) -> Option<String> {
        None
    }
}

/// Where a reply goes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// The channel's name in the config.
    pub channel: String,
    pub chat: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// The platform's id for the message being answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A chat with one person.
    pub direct: bool,
    /// Anything else that the adapter needs in order to reply.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub extra: Value,
}

impl Route {
    pub(crate) fn session(&self) -> Result<SessionKey, BadSessionKey> {
        SessionKey::new(&self.channel, &self.chat, self.thread.as_deref())
    }

    /// To the terminal, the web app or the API: our own storage, which only the owner reads.
    pub(crate) fn is_in_house(&self) -> bool {
        [crate::mailbox::Mailbox::CHANNEL, crate::chats::Chats::CHANNEL].contains(&&*self.channel)
    }

    pub fn same_place(&self, other: &Self) -> bool {
        (&self.channel, &self.chat, &self.thread) == (&other.channel, &other.chat, &other.thread)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Payload {
    /// Each button is a label; pressing it sends that label as the presser's message.
    Text {
        markdown: String,
        buttons: Vec<Vec<String>>,
    },
    File {
        name: String,
        bytes: Bytes,
    },
}

impl Payload {
    /// As Markdown, for a reader who has neither buttons nor attachments.
    pub(crate) fn in_words(&self) -> String {
        match self {
            Self::Text { markdown, buttons } => buttons
                .iter()
                .fold(markdown.clone(), |text, row| format!("{text}\n\n[{}]", row.join("] ["))),
            Self::File { name, .. } => {
                format!("File in the workspace: {}", crate::notice::literal(name))
            }
        }
    }
}

#[derive(Debug)]
pub struct Piece<'a> {
    /// 32 hex digits, the same on every try of this piece: the platform's idempotency key.
    pub key: &'a str,
    pub payload: &'a Payload,
    /// On the first piece of a turn's reply, which is text: the preview to finish or replace.
    pub live: Option<&'a Live>,
    pub purpose: Purpose,
    /// On the last piece of a reply: the ids of the messages that it answers.
    pub answers: &'a [String],
    /// On the pieces of a turn's reply.
    pub report: Option<&'a Report>,
}

/// How a turn went, for a reader that is a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Names it among the turns of all sessions.
    pub turn: String,
    /// Of all its replies.
    pub usage: Usage,
    /// Why there is no answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// The output limit cut the answer short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Our own daily budget is spent.
    Budget,
    /// The provider's rate limit or quota.
    Throttled,
    /// The message does not fit the model's window.
    Overflow,
    Filtered,
    Model,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// The model's answer, or a command's.
    Answer,
    /// Says why there is no answer.
    Failure,
    /// Asks for an owner's approval. The turn waits.
    Request,
    /// Sent on the way: by a tool, or about an attachment.
    Aside,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// Certainly not delivered, and worth another try: throttled, or no connection.
    #[error("{reason}")]
    Later { reason: String, after: Option<Duration> },
    /// Certainly not delivered, and it will not be: blocked, no such chat, a bad token.
    #[error("{0}")]
    Refused(String),
    /// Not delivered, because the chat's [`Window`] has closed. The piece is kept for the chat's
    /// next message. On a channel that has no window it counts as a refusal.
    #[error("{0}")]
    Closed(String),
    /// It may have been delivered: a timeout or server error after the request went out.
    #[error("{0}")]
    Unknown(String),
}

/// The bot may write only in answer to a recent message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many of its own one message allows, if they are counted.
    pub replies: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    /// The least time between calls. `None` if changes are not shown, as when streaming is off.
    pub changes: Option<Duration>,
    /// Call again after this long even with no change, for a sign that fades.
    pub keep_alive: Option<Duration>,
}

/// An adapter's own record of a preview, in under 1 KiB.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live(pub Value);

impl Live {
    /// `None` if there is none, or another kind of channel wrote it.
    pub fn read<T: DeserializeOwned>(live: Option<&Self>) -> Option<T> {
        T::deserialize(&live?.0).ok()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveView {
    /// 32 hex digits that stand for one preview: a turn's first, or its next after a request.
    pub key: String,
    /// The reply so far, as unfinished Markdown of any length. It starts again from nothing after
    /// a tool step, a retry or a crash.
    pub text: String,
    /// The running tool, in one short line of plain text.
    pub activity: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEvent {
    Text(String),
    Reasoning(String),
    /// The text so far is void; the model starts again.
    Restart,
    /// The text so far was a remark before this call, not the answer.
    ToolStarted {
        summary: String,
    },
    ToolFinished {
        summary: String,
        failed: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub kind: AttachmentKind,
    /// The platform's id for it.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// It belongs to a message that this one quotes, or follows in a thread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quoted: bool,
    /// Anything else that the adapter needs in order to download it.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub extra: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentKind {
    Image,
    Audio,
    Video,
    File,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DownloadError {
    #[error("it is too large")]
    TooLarge,
    #[error("{0}")]
    Failed(String),
}

/// What to look up about a message before the model sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// The name of the user with this platform id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_of: Option<String>,
    /// The text of the quoted message with this id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quoted: Option<String>,
    /// The thread's messages before [`Route::message`]. Asked only if the session is new.
    pub thread: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Background {
    pub sender_name: Option<String>,
    pub quoted: Option<Quote>,
    /// Oldest first.
    pub thread: Vec<Quote>,
    /// Those of the quoted message or of the thread, which are fetched like the message's own.
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    pub text: String,
}
