//! What Dream and `/forget` keep, in the partitions `memory#SCOPE` and `chore#SCOPE`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::memory::{self, Cursor};
use super::record::Record;
use crate::ids::{Scope, SessionKey};
use crate::ports::{FilePath, Key, Route};

/// A [`DreamEntry`], by number.
pub(crate) const DREAMT: &str = "dreamt#";
/// The kind of a [`DreamChore`].
pub(crate) const DREAM_CHORE: &str = "dream";
/// The kind of a [`Forgetting`].
pub(crate) const FORGET_CHORE: &str = "forget";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DreamState {
    pub cursor: Cursor,
    /// Until then, a Dream is at work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Timestamp>,
    /// Attempts begun since the last that succeeded.
    pub failures: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// Stored before any file is changed, so that after a crash the change is finished and logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

impl Record for DreamState {}

impl DreamState {
    pub(crate) fn key(scope: &Scope) -> Key {
        memory::key(scope, "dream")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub changes: Vec<Change>,
    /// Where the cursor goes once they are made.
    pub cursor: Cursor,
}

/// What one Dream changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DreamEntry {
    pub number: u32,
    pub at: Timestamp,
    pub changes: Vec<Change>,
    pub undone: bool,
}

impl Record for DreamEntry {}

impl DreamEntry {
    pub(crate) fn key(scope: &Scope, number: u32) -> Key {
        memory::key(scope, format!("{DREAMT}{number:010}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    /// In the workspace.
    pub path: FilePath,
    /// `None` if there was no such file.
    pub before: Option<String>,
    pub after: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DreamChore {
    pub scope: Scope,
}

impl Record for DreamChore {}

/// What someone must send back to confirm `/forget`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Confirmation {
    pub code: String,
}

impl Record for Confirmation {}

/// A confirmed `/forget`. Should its turn end before the erasing does, the tick sees to the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Forgetting {
    pub scope: Scope,
    pub session: SessionKey,
    pub turn: String,
    pub route: Route,
}

impl Record for Forgetting {}
