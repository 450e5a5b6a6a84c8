//! What a scope keeps about its conversations, in the partition `memory#SCOPE`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::keys;
use super::record::Record;
use crate::ids::{Scope, SessionKey};
use crate::ports::{Key, Range};
use crate::text;

/// A [`Chat`] for each session that holds messages of the scope's.
pub(crate) const CHAT: &str = "chat#";
/// A [`Source`] for each closed turn and archive entry, by time. Read it with a [`Cursor`].
pub(crate) const LOG: &str = "log#";
/// An [`ArchiveEntry`], by time.
pub(crate) const ARCHIVE: &str = "archive#";
/// An [`Ended`], by time.
pub(crate) const ENDED: &str = "ended#";

pub(crate) fn partition(scope: &Scope) -> String {
    format!("memory#{}", scope.name())
}

pub(crate) fn key(scope: &Scope, sort: impl Into<String>) -> Key {
    Key::new(partition(scope), sort)
}

pub(crate) fn oldest(scope: &Scope, kind: &str, limit: usize) -> Range {
    Range::prefix(partition(scope), kind, limit)
}

pub(crate) fn newest(scope: &Scope, kind: &str, limit: usize) -> Range {
    Range { descending: true, ..oldest(scope, kind, limit) }
}

/// Sorts by `at`. `name` tells apart the rows of one moment.
pub(crate) fn timed(scope: &Scope, kind: &str, at: Timestamp, name: &str) -> Key {
    key(scope, format!("{kind}{:020}#{name}", at.as_nanosecond()))
}

/// The time in a sort key that [`timed`] made.
pub(crate) fn time_of(sort: &str) -> Option<Timestamp> {
    Timestamp::from_nanosecond(sort.split('#').nth(1)?.parse().ok()?).ok()
}

/// The epochs for which a session has been the scope's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chat {
    pub session: SessionKey,
    pub first: u32,
    /// `None` while it still is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<u32>,
}

impl Record for Chat {}

impl Chat {
    pub(crate) fn key(&self, scope: &Scope) -> Key {
        key(scope, format!("{CHAT}{}#{:08}", self.session, self.first))
    }
}

/// The messages `first..end` of one epoch. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub session: SessionKey,
    pub epoch: u32,
    pub first: u64,
    pub end: u64,
}

impl Span {
    /// Short, unique, and in order within a session.
    pub(crate) fn name(&self) -> String {
        format!("{}#{:012}", Self::mark_of(&self.session), self.first)
    }

    /// How the names of a session's spans begin.
    pub(crate) fn mark_of(session: &SessionKey) -> String {
        text::prefix(&text::digest(session.as_str()), 16).to_owned()
    }

    pub(crate) fn range(&self, limit: usize) -> Range {
        let Key { partition, sort: first } = keys::message(&self.session, self.epoch, self.first);
        let last = keys::message(&self.session, self.epoch, self.end.saturating_sub(1)).sort;
        Range { partition, first, last, descending: false, limit }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Source {
    Turn(Span),
    /// Turns from another agent, which has learned from them already. Dream passes over them.
    Imported(Span),
    /// The sort key of an [`ArchiveEntry`].
    Archive {
        sort: String,
    },
}

impl Record for Source {}

/// How far a reader of the log has got. A row is dated before its commit, so it may appear behind
/// rows that were read already: the newest are therefore remembered one by one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// Every row up to this sort key has been read.
    pub settled: String,
    /// And so have these, which come after it.
    pub recent: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ArchiveEntry {
    /// When it left the conversation.
    pub at: Timestamp,
    /// When its first message was sent, as that message gives it, and where.
    pub title: String,
    pub text: String,
    /// The text is the conversation itself, not a summary.
    pub raw: bool,
}

impl Record for ArchiveEntry {}

/// The archive's stand-in for a conversation that has ended, until Dream has summarised it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub at: Timestamp,
    pub span: Span,
}

impl Record for Ended {}
