//! The chats of the web app and the API: what was said and delivered, as a chat app would keep it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::ids::SessionKey;
use crate::ports::{Attachment, FilePath, Key, Payload, Purpose, Range, Report};
use crate::text;

/// Two rows for each chat, so that neither a rename nor a reply can undo the other.
pub(crate) const LISTED: &str = "chats";
/// One for each one-off session, by which `/forget` finds it.
pub(crate) const UNLISTED: &str = "chats#once";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Listing {
    Title { text: String },
    Updated { at: Timestamp },
}

impl Record for Listing {}

impl Listing {
    pub(crate) fn title_key(session: &SessionKey) -> Key {
        Key::new(LISTED, format!("{session} title"))
    }

    pub(crate) fn updated_key(partition: &str, session: &SessionKey) -> Key {
        Key::new(partition, format!("{session} updated"))
    }

    pub(crate) fn keys(session: &SessionKey) -> [Key; 3] {
        let updated = |partition| Self::updated_key(partition, session);
        [Self::title_key(session), updated(LISTED), updated(UNLISTED)]
    }

    pub(crate) fn session_of(key: &Key) -> Option<SessionKey> {
        key.sort.split(' ').next()?.parse().ok()
    }
}

/// A row of a chat's feed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Shown {
    Said(Saying),
    Post(Post),
}

impl Record for Shown {}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saying {
    pub id: String,
    pub at: Timestamp,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<ChatFile>,
}

/// A piece from the outbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub id: String,
    pub at: Timestamp,
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<String>,
    pub markdown: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buttons: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<ChatFile>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Report>,
}

impl Post {
    /// As Markdown, for a reader who has neither buttons nor attachments.
    pub fn in_words(&self) -> String {
        let payload = match &self.file {
            Some(file) => Payload::File { name: file.name.clone(), bytes: Default::default() },
            None => {
                Payload::Text { markdown: self.markdown.clone(), buttons: self.buttons.clone() }
            }
        };
        payload.in_words()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChatFile {
    pub name: String,
    pub size: u64,
    /// Its name in the chat's [`folder`].
    pub digest: String,
}

/// A place in a session's transcript. A feed row sorts just before the message at its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub epoch: u32,
    pub seq: u64,
}

impl Position {
    pub(crate) fn order(self, rest: impl std::fmt::Display) -> String {
        format!("{:08}-{:012}-{rest}", self.epoch, self.seq)
    }

    pub(crate) fn of_order(order: &str) -> Option<Self> {
        let mut parts = order.split('-');
        Some(Self { epoch: parts.next()?.parse().ok()?, seq: parts.next()?.parse().ok()? })
    }
}

/// All of a chat's feed, oldest first.
pub(crate) fn feed(session: &SessionKey, limit: usize) -> Range {
    Range { first: "0".to_owned(), ..Range::prefix(format!("feed#{session}"), "", limit) }
}

/// What is needed for only a moment, and is swept away after a week.
pub(crate) const PENDING: &str = "blobs/owner/pending";

/// Where a chat's files and large rows are kept, so that they can go with it.
pub(crate) fn folder(session: &SessionKey) -> String {
    let top = if session.is_one_off() { PENDING } else { "blobs/owner/chats" };
    format!("{top}/{}", text::digest(session.as_str()))
}

/// What an API request asks for beside its message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Brief {
    /// A preset, for this turn only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Holds a [`Context`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<FilePath>,
    /// How many messages that holds. They take the numbers before the turn's first.
    pub earlier: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Context {
    pub instructions: String,
    pub earlier: Vec<Earlier>,
}

impl Record for Context {}

/// A message of a conversation that its client keeps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Earlier {
    pub from_user: bool,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}
