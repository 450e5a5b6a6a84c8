//! What a pass did, and when. It holds nothing that was said, so nothing has to erase it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::usage::Amount;
use crate::ids::{Scope, SessionKey};
use crate::ports::{Key, Usage};

pub(crate) const TURNS: &str = "turns";

/// One pass over a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub turn: Subject,
    /// Of all its calls, those left out of `events` included.
    pub usage: Usage,
    pub amount: Amount,
    /// In the order in which they began.
    pub events: Vec<Event>,
}

impl Record for Pass {}

impl Pass {
    /// A turn's passes lie together, in order.
    pub(crate) fn key(&self, ended: Timestamp) -> Key {
        Key::new(TURNS, format!("{}#{:020}", self.turn.id, ended.as_nanosecond()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subject {
    /// Its reference.
    pub id: String,
    pub opened: Timestamp,
    pub session: SessionKey,
    pub scope: Scope,
    pub cause: TurnCause,
    /// The epoch and number of its first message. A command has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<(u32, u64)>,
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnCause {
    Chat,
    Command,
    Report,
    Goal,
    Subagent,
    Job,
    Heartbeat,
    Trigger,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Event {
    pub kind: EventKind,
    pub name: String,
    pub began: Timestamp,
    /// `None` while it goes on.
    pub ms: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
    /// Our own words, never a provider's or a tool's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    State,
    /// Any paid call.
    Model,
    Tool,
}
