//! A session's one mutable record. It is rewritten at every step, so it stays small.

use std::collections::{BTreeSet, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::chat::Brief;
use super::import::Imported;
use super::record::Record;
use super::window::Openings;
use super::work::{Cause, Goal, GoalState, Parked, Ring, Subagent};
use crate::Tuning;
use crate::ids::{Scope, Sender};
use crate::notice::Language;
use crate::ports::{Live, Route, Usage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Head {
    pub scope: Scope,
    /// Raised by `/new`. Earlier epochs' messages stay stored.
    pub epoch: u32,
    /// The next message's number. It keeps counting across epochs.
    pub next_seq: u64,
    /// The first message that the model still sees.
    pub window_start: u64,
    /// The message that stands for those before the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<u64>,
    /// The results of calls made before this message are shown short.
    #[serde(default)]
    pub shrunk: u64,
    /// The first epoch in this scope.
    #[serde(default)]
    pub scope_since: u32,
    /// The scope has a row that names this session.
    #[serde(default)]
    pub listed: bool,
    /// The runner that wrote this version, by which it knows a write that it never saw confirmed.
    pub writer: String,
    pub written: Timestamp,
    /// Until then, only `writer` may work on the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<OpenTurn>,
    #[serde(default, skip_serializing_if = "VecDeque::is_empty")]
    pub outbox: VecDeque<Posting>,
    #[serde(default, skip_serializing_if = "Openings::is_empty")]
    pub openings: Openings,
    /// The digest of what the session's prompt row holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<Language>,
    /// Of the latest answer.
    #[serde(default)]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subagents: Vec<Subagent>,
    /// Subagents started since a person last spoke.
    #[serde(default)]
    pub spawned: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    #[serde(default, skip_serializing_if = "Tuning::is_empty")]
    pub tuning: Tuning,
    /// From `/model`: a preset, or `provider/model`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Rung after the commit that adds them, and again by whoever finds them here after a crash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rings: Vec<Ring>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
}

impl Record for Head {}

impl Head {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self {
            scope: Scope::Owner,
            epoch: 0,
            next_seq: 0,
            window_start: 0,
            summary: None,
            shrunk: 0,
            scope_since: 0,
            listed: false,
            writer: String::new(),
            written: now,
            lease: None,
            turn: None,
            outbox: VecDeque::new(),
            openings: Openings::default(),
            prompt: None,
            language: None,
            usage: Usage::default(),
            subagents: Vec::new(),
            spawned: 0,
            goal: None,
            tuning: Tuning::default(),
            model: None,
            rings: Vec::new(),
            imported: None,
        }
    }

    pub(crate) fn start_epoch(&mut self) {
        self.epoch = self.epoch.saturating_add(1);
        (self.window_start, self.summary) = (self.next_seq, None);
        (self.usage, self.tuning) = Default::default();
    }

    /// The open turn, unless it waits for an owner.
    pub(crate) fn runnable(&self) -> Option<&OpenTurn> {
        self.turn.as_ref().filter(|open| open.parked.is_none())
    }

    pub(crate) fn parked(&self) -> Option<&Parked> {
        self.turn.as_ref()?.parked.as_ref()
    }

    /// While subagents work, it is their reports that move a goal on.
    pub(crate) fn goal_needs_round(&self) -> bool {
        let active = self.goal.as_ref().is_some_and(|goal| goal.state == GoalState::Active);
        active && self.turn.is_none() && self.subagents.is_empty()
    }

    /// Before this time a doorbell could do nothing for the unfinished work.
    pub(crate) fn busy_until(&self) -> Timestamp {
        let retry = || self.outbox.front()?.not_before.filter(|_| self.runnable().is_none());
        self.lease.max(retry()).unwrap_or(self.written)
    }

    /// Set for as long as there is unfinished work, so that the tick can find it.
    pub(crate) fn due(&self) -> Option<Timestamp> {
        let owes = !self.outbox.is_empty() || !self.rings.is_empty() || self.openings.kept_are_due;
        if owes || self.runnable().is_some() || self.goal_needs_round() {
            return Some(self.busy_until());
        }
        self.parked().map(|parked| parked.expires)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenTurn {
    pub id: String,
    pub opened: Timestamp,
    pub sender: Sender,
    pub route: Route,
    #[serde(default, skip_serializing_if = "Cause::is_chat")]
    pub cause: Cause,
    /// The ids of the inbox entries that it has taken.
    pub answers: Vec<String>,
    /// Its first message.
    pub first_seq: u64,
    /// The text of the command, if that is what it handles. Commands stay out of the transcript.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief: Option<Box<Brief>>,
    /// The prompt row is this turn's, and stays as it is until the turn ends.
    pub frozen: bool,
    /// How often it has been resumed since it last made progress.
    pub stalls: u32,
    /// How often storage has failed it since then. Those attempts are no stalls.
    #[serde(default)]
    pub failures: u32,
    /// How often it has given up its slot.
    pub hops: u32,
    /// It has given up its slot, and waits in a background lane.
    pub yielded: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub live: Option<Live>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked: Option<Parked>,
    /// How often it has asked for approval.
    #[serde(default)]
    pub requests: u32,
    pub progress: Progress,
}

impl OpenTurn {
    /// Names it among the turns of all sessions, and sorts by age.
    pub(crate) fn reference(&self) -> String {
        format!("{:020}-{}", self.opened.as_nanosecond(), self.id)
    }

    pub(crate) fn needs_background_lane(&self) -> bool {
        self.yielded || self.cause.is_background()
    }

    pub(crate) fn note_progress(&mut self) {
        (self.stalls, self.failures) = (0, 0);
    }
}

/// What the runner needs, beside the transcript, to carry on in another process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Model replies recorded.
    pub steps: u32,
    /// The replies that the output limit cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut: Vec<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<OpenCalls>,
}

impl Progress {
    /// The call has its result.
    pub(crate) fn finish_call(&mut self, index: usize) {
        self.calls.take_if(|calls| {
            (calls.started, calls.approved) = (None, None);
            calls.unfinished.remove(&index);
            calls.unfinished.is_empty()
        });
    }
}

/// The tool calls of one reply, by index, while some lack a result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenCalls {
    /// The reply that made them.
    pub step: u64,
    pub unfinished: BTreeSet<usize>,
    /// The intent record: this call has side effects and may have begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<usize>,
    /// An owner has approved this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<usize>,
}

/// How far a letter has got.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Posting {
    pub letter: String,
    /// The piece to send next.
    pub piece: usize,
    /// Sends of that piece that began and are not known to have failed.
    pub marks: u32,
    /// Sends of that piece that are known to have failed.
    pub failures: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// The chat has been told that this letter is late.
    #[serde(default)]
    pub excused: bool,
    /// While the turn runs, it waits to go out with the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
}
