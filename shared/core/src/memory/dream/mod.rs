//! Dream: learning from a scope's turns, and summarising its ended conversations.

mod chore;
mod drafts;
pub(crate) mod journal;
mod learn;
mod lock;

use std::time::Duration;

use jiff::Timestamp;
pub(crate) use lock::lease_left;

use self::drafts::Drafts;
use self::lock::Lock;
use super::ask::Failure;
use super::digest::{self, Results};
use super::log::Logged;
use super::summary::Part;
use crate::budget::{Account, Cause};
use crate::ids::Scope;
use crate::ports::{Condition, ModelErrorKind, Row, Write};
use crate::store::dream::{DreamEntry, Plan};
use crate::store::memory::{self, Cursor, ENDED, Ended, Source};
use crate::store::record::{self, Unreadable};
use crate::timeline::Timeline;
use crate::{Agent, Error, Shift, history};

/// Log rows for one pair of phases. Each turn costs a query.
const BATCH: usize = 100;
const MAX_TURN_MESSAGES: usize = 500;
const MAX_TURN_BYTES: usize = 16 * 1024;
/// A conversation this short is archived as it is: a summary would be no shorter.
const BRIEF_BYTES: usize = 1000;
const FIRST_PAUSE: Duration = Duration::from_secs(300);
/// With the doubling pauses between them, about ten hours. Then only a new turn wakes Dream.
const MAX_FAILURES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dreamt {
    /// There was nothing to do.
    Nothing,
    /// It did some of the work, and there may be more.
    Some,
    /// Another Dream has the scope.
    Busy,
    /// It is too soon after a failure.
    Resting(Timestamp),
    Failed {
        failure: Failure,
        retry: Option<Timestamp>,
    },
}

pub(crate) struct Dream<'a> {
    /// As the config has it, whatever model a chat has chosen.
    pub agent: &'a Agent,
    pub scope: &'a Scope,
    pub shift: &'a Shift,
    /// A person asked for it, so it does not wait out a failure.
    pub asked: bool,
    /// Of the turn that asked, if one did.
    pub timeline: Option<Timeline>,
}

struct Batch {
    text: String,
    turns: usize,
    /// Past all of it.
    cursor: Cursor,
}

impl Dream<'_> {
    /// Does one piece of work. Dropping the future is as safe as a crash.
    pub(crate) async fn step(&self) -> Result<Dreamt, Error> {
        match self.try_step().await {
            Err(Error::Fenced) => Ok(Dreamt::Busy),
            outcome => outcome,
        }
    }

    fn account<'a>(&self, agent: &'a Agent, cause: Cause) -> Account<'a> {
        let account = agent.account(self.scope, cause);
        Account { timeline: self.timeline.clone().unwrap_or(account.timeline), ..account }
    }

    async fn try_step(&self) -> Result<Dreamt, Error> {
        let services = &self.agent.services;
        let mut lock = Lock::load(self.agent, self.scope, self.shift).await?;
        if lease_left(services, &lock.state).is_some() {
            return Ok(Dreamt::Busy);
        }
        let state = &mut lock.state;
        let unread = state.cursor.unread(services, self.scope, BATCH).await?;
        let ended = services.table.query(&memory::oldest(self.scope, ENDED, 1)).await?.pop();
        if state.plan.is_none() {
            if unread.is_empty() && ended.is_none() {
                return Ok(Dreamt::Nothing);
            }
            if let Some(time) =
                state.not_before.filter(|t| !self.asked && *t > services.clock.now())
            {
                return Ok(Dreamt::Resting(time));
            }
            // Counted before it is made, so that an attempt that kills the process backs off too.
            let pause = FIRST_PAUSE * 2_u32.pow(state.failures.min(MAX_FAILURES - 1));
            state.not_before = Some(services.after(pause));
            state.failures = state.failures.saturating_add(1);
        }
        lock.hold(Vec::new()).await?;
        let mut writes = Vec::new();
        let outcome = match ended {
            _ if lock.state.plan.is_some() => self.carry_out(&mut lock, &mut writes).await?,
            // Summaries do not wait for learning that has failed before.
            Some(ended) if unread.is_empty() || lock.state.failures > 1 => {
                lock.during(self.archive(ended, &mut writes)).await?
            }
            _ => self.learn(&mut lock, &unread, &mut writes).await?,
        };
        let state = &mut lock.state;
        let dreamt = match outcome {
            Ok(()) => {
                (state.failures, state.not_before) = (0, None);
                Dreamt::Some
            }
            // Waiting for the next day is no failure, so Dream never gives up over it.
            Err(failure @ Failure::Budget(refusal)) => {
                state.failures = state.failures.saturating_sub(1);
                state.not_before = Some(refusal.resets);
                Dreamt::Failed { failure, retry: state.not_before }
            }
            Err(failure) => {
                tracing::warn!(?failure, failures = state.failures, "Dream failed");
                let retry = state.not_before.filter(|_| state.failures < MAX_FAILURES);
                Dreamt::Failed { failure, retry }
            }
        };
        lock.release(writes).await?;
        Ok(dreamt)
    }

    async fn learn(
        &self,
        lock: &mut Lock<'_>,
        unread: &[Logged],
        writes: &mut Vec<Write>,
    ) -> Result<Result<(), Failure>, Error> {
        let cursor = lock.state.cursor.clone();
        let agent = self.agent.helped_by(self.agent.settings.models.dream.as_deref()).await;
        let account = self.account(&agent, Cause::Dream);
        // What failed may have been too much at once.
        let halvings = lock.state.failures.saturating_sub(1).min(3);
        let mut max_bytes = (history::bytes_in(agent.input_tokens()) / 2) >> halvings;
        let mut rows = unread;
        let (batch, drafts) = loop {
            let batch = lock.during(self.batch(cursor.clone(), rows, max_bytes)).await?;
            if batch.turns == 0 {
                break (batch, None);
            }
            let mut drafts = lock.during(Drafts::open(&agent, self.scope)).await?;
            match lock.during(learn::learn(&account, &mut drafts, &batch.text)).await? {
                Ok(()) => break (batch, Some(drafts)),
                Err(it) if (it == Failure::Filtered || it.is_too_large()) && batch.turns > 1 => {
                    rows = rows.split_at(rows.len().div_ceil(2)).0
                }
                Err(it) if it.is_too_large() && batch.text.len() > BRIEF_BYTES => {
                    max_bytes = batch.text.len() / 2
                }
                // A turn that the provider will never take must not hold up all that follow it.
                Err(Failure::Filtered) => break (batch, None),
                Err(failure) => return Ok(Err(failure)),
            }
        };
        let Some(drafts) = drafts.filter(|drafts| !drafts.changes().is_empty()) else {
            lock.state.cursor = batch.cursor;
            return Ok(Ok(()));
        };
        let now = self.agent.services.clock.now();
        let excess = drafts.excess(now).map(|entry| entry.writes(self.scope, "excess", now));
        lock.state.plan = Some(Plan { changes: drafts.changes(), cursor: batch.cursor });
        lock.hold(excess.transpose()?.into_iter().flatten().collect()).await?;
        self.carry_out(lock, writes).await
    }

    /// Tool results are left out: they are bulky, and anyone may have written them.
    async fn batch(
        &self,
        cursor: Cursor,
        rows: &[Logged],
        max_bytes: usize,
    ) -> Result<Batch, Error> {
        let mut batch = Batch { text: String::new(), turns: 0, cursor };
        for row in rows {
            if let Some(Source::Turn(span)) = &row.source {
                let messages = span.messages(&self.agent.storage(), MAX_TURN_MESSAGES).await?;
                let lines = digest::lines(&messages, Results::LeftOut);
                let turn = digest::fitted(&lines, max_bytes.min(MAX_TURN_BYTES));
                if batch.turns > 0 && batch.text.len() + turn.len() > max_bytes {
                    break;
                }
                if !turn.is_empty() {
                    batch.text.push_str(&format!("{turn}\n\n"));
                    batch.turns += 1;
                }
            }
            batch.cursor.pass(row, self.agent.services.clock.now());
        }
        Ok(batch)
    }

    /// Makes the planned changes. The cursor moves only if all of them could be made.
    async fn carry_out(
        &self,
        lock: &mut Lock<'_>,
        writes: &mut Vec<Write>,
    ) -> Result<Result<(), Failure>, Error> {
        let (agent, scope) = (self.agent, self.scope);
        let Some(Plan { changes, cursor }) = lock.state.plan.clone() else { return Ok(Ok(())) };
        let (planned, mut made) = (changes.len(), Vec::new());
        for change in changes {
            if lock.during(journal::make(&agent.storage(), scope, &change)).await? {
                made.push(change);
            }
        }
        let complete = made.len() == planned;
        if !made.is_empty() {
            let number = journal::next_number(&agent.storage(), scope).await?;
            let at = agent.services.clock.now();
            let entry = DreamEntry { number, at, changes: made, undone: false };
            let body = agent.blobs().spill(scope, record::encode(&entry)?).await?;
            let row = record::row(DreamEntry::key(scope, number), body);
            writes.push(Write::Put(row, Condition::Any));
        }
        lock.state.plan = None;
        if !complete {
            return Ok(Err(Failure::Conflict));
        }
        lock.state.cursor = cursor;
        Ok(Ok(()))
    }

    /// Moves the first part of an ended conversation into the archive.
    async fn archive(
        &self,
        row: Row,
        writes: &mut Vec<Write>,
    ) -> Result<Result<(), Failure>, Error> {
        let Ended { at, mut span } = match record::decode(&row.body) {
            Ok(ended) => ended,
            Err(Unreadable::Newer(_)) => return Err(Error::Newer(row.key.sort)),
            // It only pointed to messages, which the log points to as well.
            Err(Unreadable::Damaged(_)) => {
                writes.push(Write::Delete(row.key, Condition::Any));
                return Ok(Ok(()));
            }
        };
        let agent = self.agent.helped_by(self.agent.settings.models.summary.as_deref()).await;
        let mut part = Part::read(&agent, &span).await?;
        let entry = match part.size() {
            ..=BRIEF_BYTES => part.raw(at),
            _ => match part.summarise(&self.account(&agent, Cause::Summary), at).await? {
                Ok(entry) => entry,
                Err(failure @ Failure::Model(kind))
                    if !matches!(kind, ModelErrorKind::Overflow | ModelErrorKind::Invalid) =>
                {
                    return Ok(Err(failure));
                }
                Err(failure @ Failure::Budget(_)) => return Ok(Err(failure)),
                // The fault lies in the text, so another try would go no better.
                Err(_) => part.raw(at),
            },
        };
        if !part.is_empty() {
            writes.extend(entry.writes(
                self.scope,
                &span.name(),
                self.agent.services.clock.now(),
            )?);
        }
        span.first = part.span.end;
        writes.push(match span.first < span.end {
            true => record::put(row.key, &Ended { at, span })?,
            false => Write::Delete(row.key, Condition::Any),
        });
        Ok(Ok(()))
    }
}
