//! Work that starts with nobody speaking: jobs, the heartbeat and triggers.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::Language;
use crate::ids::{Scope, Sender, SessionKey};
use crate::ports::Route;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: String,
    pub origin: Origin,
    /// The reminder, or the instruction.
    pub text: String,
    /// `text` is sent as it is, and no model is called.
    pub verbatim: bool,
    pub when: When,
    /// The IANA name of the zone that it was made in.
    pub zone: Option<String>,
    /// `None` for a trigger, and for a heartbeat that waits for its scope's next message.
    pub next: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<Pause>,
    #[serde(default)]
    pub past: Past,
}

impl Record for Job {}

/// Who made a job, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub session: SessionKey,
    pub scope: Scope,
    pub route: Route,
    /// Their rights are looked up afresh for each run.
    pub sender: Sender,
    pub language: Option<Language>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum When {
    Once,
    Every {
        seconds: u32,
    },
    Cron {
        expression: String,
    },
    Heartbeat,
    /// A trigger.
    Called {
        /// Of the secret in its URL.
        digest: String,
        /// When all of its allowance of calls is back.
        rested: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Asked,
    Failing,
    Costly,
    /// Its maker is no longer heard there, or may no longer use `cron`.
    Revoked,
}

/// All that a job keeps of its runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Past {
    /// The last turn that was counted.
    pub turn: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<LastRun>,
    /// In a row.
    pub failures: u32,
    /// The UTC day, since 1970, on which it used `tokens`.
    pub day: i64,
    pub tokens: u64,
    /// The start of the last thing that it told the chat.
    pub said: String,
    /// The budget, which resets at this time, refused the last run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_until: Option<Timestamp>,
    /// It refused the run before that too, so the chat knows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub told: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LastRun {
    pub at: Timestamp,
    pub failed: bool,
}

/// What a turn knows of the job that it runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub job: String,
    pub kind: RunKind,
    /// The start of the job's text.
    pub label: String,
    /// The session that hears the outcome.
    pub chat: SessionKey,
    pub language: Option<Language>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunKind {
    /// Its record went when it fired.
    Once,
    Repeating,
    Heartbeat,
    Trigger,
}

/// A scope's own time zone, by its IANA name.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Zone {
    pub name: String,
}

impl Record for Zone {}

impl Run {
    /// For the model.
    pub(crate) fn name(&self) -> String {
        match self.kind {
            RunKind::Once | RunKind::Repeating => format!("the job {}", self.job),
            RunKind::Heartbeat => "the heartbeat".to_owned(),
            RunKind::Trigger => format!("the trigger {}", self.job),
        }
    }
}
