//! Work that outlasts a turn or waits on someone: subagents, goals and approvals.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::job::Run;
use super::record::Record;
use crate::ids::{Sender, SessionKey};
use crate::ports::Route;

/// Why a turn runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Cause {
    #[default]
    Chat,
    /// A subagent has reported.
    Report,
    /// One more round of the session's goal.
    Goal,
    /// The session is a subagent, and this is its one turn.
    Subagent {
        parent: SessionKey,
        /// The parent's choice.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// A run of a job, the heartbeat or a trigger.
    Job { run: Run },
}

impl Cause {
    pub(crate) fn is_chat(&self) -> bool {
        *self == Self::Chat
    }

    /// Nobody watches it, so it shows no preview and keeps out of the slot that chat needs.
    pub(crate) fn is_background(&self) -> bool {
        matches!(self, Self::Goal | Self::Subagent { .. } | Self::Job { .. })
    }

    pub(crate) fn is_job(&self) -> bool {
        matches!(self, Self::Job { .. })
    }

    pub(crate) fn is_subagent(&self) -> bool {
        matches!(self, Self::Subagent { .. })
    }

    /// It is part of its sender's conversation: their messages join it, and it works on their goal.
    pub(crate) fn is_conversation(&self) -> bool {
        matches!(self, Self::Chat | Self::Report | Self::Goal)
    }
}

/// What opens a turn when no person has just spoken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub cause: Cause,
    /// Whom the model is told that it comes from.
    pub origin: String,
    pub text: String,
}

/// A child session that has yet to report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Subagent {
    pub session: SessionKey,
    pub label: String,
    pub route: Route,
}

/// A doorbell that is owed for an entry put in another session's inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ring {
    pub session: SessionKey,
    /// Picks a background lane. Without it, the session's own group is rung.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Goal {
    pub text: String,
    pub sender: Sender,
    pub route: Route,
    pub state: GoalState,
    /// Model replies in its finished turns.
    pub steps: u32,
    /// Rounds in a row that called no tool.
    pub idle_rounds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GoalState {
    Active,
    /// No round starts until the model takes it up again.
    Blocked,
    /// It goes when the turn that says so ends.
    Done,
}

/// A call that waits for an owner. Nothing runs for its turn meanwhile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parked {
    /// Names this request, so that an old button cannot approve a later call.
    pub code: String,
    /// The call, among the turn's open ones.
    pub index: usize,
    pub asked: Timestamp,
    pub expires: Timestamp,
}

/// Leads from a request's code to its session, for an owner who decides in another chat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub session: SessionKey,
}

impl Record for Approval {}
