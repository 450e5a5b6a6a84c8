//! Messages that have been acknowledged and not yet taken into a turn.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::chat::Brief;
use super::keys::{self, Line};
use super::letter::Letter;
use super::record::{self, Record, Unreadable};
use super::work::Task;
use crate::Error;
use crate::command::Command;
use crate::ids::{Scope, Sender, SessionKey};
use crate::ports::{Attachment, Condition, Key, Quote, Range, Route, Row, Table, Wanted, Write};

/// Entries read, and so taken, at a time. Each costs two of a transaction's hundred writes.
pub(crate) const PAGE: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub id: String,
    pub arrived: Timestamp,
    pub sender: Sender,
    /// `None` for the terminal, which joins a session in whatever scope it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    pub route: Route,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locale: Option<String>,
    pub request: Request,
}

impl Record for Entry {}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Request {
    Say(Said),
    /// Tell a stranger their pairing code.
    Pair {
        code: String,
    },
    /// Tell the sender that they are now an owner.
    Welcome,
    /// Put an undelivered letter, named by its sort key, back in the outbox.
    Redeliver {
        undelivered: String,
    },
    /// A letter from another session, for a chat that has a reply window.
    Forward {
        letter: Box<Letter>,
    },
    Task(Task),
    /// A subagent's last words, or why it has none.
    Report {
        subagent: SessionKey,
        text: String,
        failed: bool,
    },
    /// Tell the chat how a `/forget` that outlasted its turn has ended.
    Forgotten {
        refused: Option<String>,
    },
    /// What a job has to say to its chat. `about` names the job for the model.
    Post {
        about: String,
        text: String,
        /// The job has sent it itself, so it is only for the history.
        #[serde(default)]
        sent: bool,
    },
    /// Warn an owner that this day's budget is running out.
    BudgetLow {
        date: jiff::civil::Date,
        unit: super::usage::Unit,
    },
    /// Ends a subagent.
    Cancel,
    /// Deletes a chat of the web app's.
    Erase,
    /// An owner's decision, made in another chat.
    Decision {
        code: String,
        approved: bool,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Said {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quoted: Option<Quote>,
    pub wanted: Wanted,
    pub album: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<Box<Brief>>,
}

impl Entry {
    pub(crate) fn said(&self) -> Option<&Said> {
        match &self.request {
            Request::Say(said) => Some(said),
            _ => None,
        }
    }

    pub(crate) fn command(&self) -> Option<Command<'_>> {
        Command::parse(&self.said()?.text)
    }

    pub(crate) fn line(&self) -> Line {
        let control = match self.request {
            Request::Say(_) => self.command().is_some_and(|command| command.is_control()),
            Request::Task(_) | Request::Report { .. } => false,
            _ => true,
        };
        if control { Line::Control } else { Line::Ordinary }
    }

    pub(crate) fn is_run(&self) -> bool {
        matches!(&self.request, Request::Task(task) if task.cause.is_job())
    }

    /// From that person, with the same rights and in the same place.
    pub(crate) fn is_from(&self, sender: &Sender, route: &Route) -> bool {
        self.sender.is_same(sender) && self.route.same_place(route)
    }
}

#[derive(Debug)]
pub(crate) struct Waiting {
    pub key: Key,
    pub version: u64,
    pub entry: Entry,
}

impl Waiting {
    /// It fails if another runner has taken the entry since it was read.
    pub(crate) fn removal(&self) -> Write {
        Write::Delete(self.key.clone(), Condition::Version(self.version))
    }
}

#[derive(Default)]
pub(crate) struct Scan {
    /// Oldest first.
    pub waiting: Vec<Waiting>,
    pub damaged: Vec<(Row, Unreadable)>,
}

impl Scan {
    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.damaged.is_empty()
    }
}

/// The whole inbox in one query, if it is short and holds only sound, ordinary entries.
///
/// It is read backwards, so that a message sent after `/stop` is never found without the `/stop`.
pub(crate) async fn glance(
    table: &dyn Table,
    session: &SessionKey,
) -> Result<Option<Vec<Waiting>>, Error> {
    let rows = table.query(&Range { descending: true, ..keys::all_entries(session, PAGE) }).await?;
    if rows.len() == PAGE {
        return Ok(None);
    }
    let ordinary = keys::entries(session, Line::Ordinary, 0).first;
    let read = |Row { key, version, body, .. }| {
        let entry = record::decode(&body).ok().filter(|_| key.sort >= ordinary)?;
        Some(Waiting { key, version, entry })
    };
    Ok(rows.into_iter().rev().map(read).collect())
}

/// Whether either line has work for this version.
pub(crate) async fn has_any(table: &dyn Table, session: &SessionKey) -> Result<bool, Error> {
    Ok(!scan_range(table, session, keys::all_entries(session, 1)).await?.is_empty())
}

/// Up to `limit` entries from the front of a line, passing over any from a newer version.
pub(crate) async fn scan(
    table: &dyn Table,
    session: &SessionKey,
    line: Line,
    limit: usize,
) -> Result<Scan, Error> {
    scan_range(table, session, keys::entries(session, line, limit)).await
}

async fn scan_range(
    table: &dyn Table,
    session: &SessionKey,
    mut range: Range,
) -> Result<Scan, Error> {
    let mut scan = Scan::default();
    loop {
        let rows = table.query(&range).await?;
        let more = rows.len() == range.limit;
        for row in rows {
            range.first = format!("{} ", row.key.sort);
            match record::decode(&row.body) {
                Ok(entry) => {
                    scan.waiting.push(Waiting { key: row.key, version: row.version, entry })
                }
                Err(Unreadable::Newer(_)) => {
                    let error = Error::Newer(format!("the message {}", row.key.sort));
                    tracing::error!(%session, "{error}");
                }
                Err(fault) => scan.damaged.push((row, fault)),
            }
        }
        if !more || !scan.is_empty() {
            return Ok(scan);
        }
    }
}
