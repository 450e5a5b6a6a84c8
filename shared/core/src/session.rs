//! One runner's hold on a session: the lease, and the commit that fences every change.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::ids::SessionKey;
use crate::ports::{Condition, Key, Range, Row, Write, WriteError};
use crate::store::blobs::{self, Blobs};
use crate::store::head::Head;
use crate::store::inbox::Entry;
use crate::store::keys;
use crate::store::message::{Message, Recorded};
use crate::store::record::{self, Record, Unreadable};
use crate::store::work::Ring;
use crate::{Agent, Error, Services, Shift, schedule};

/// No runner takes a lease this long, so one that ends later was written under a wrong clock.
pub(crate) const LONGEST_LEASE: Duration = Duration::from_secs(300);

/// Changes to `head` and staged writes become real together, at the next commit. A lease renewal
/// is a commit too, so never await with a change half staged.
pub(crate) struct Session {
    pub key: SessionKey,
    pub head: Head,
    /// The window, once it has been loaded.
    pub transcript: Vec<Recorded>,
    /// From the open turn's brief, loaded with the window.
    pub instructions: String,
    /// When the lease should be renewed; `None` until it has been taken.
    pub renew_at: Option<Instant>,
    services: Services,
    blobs: Blobs,
    runner: String,
    shift: Shift,
    version: Option<u64>,
    staged: BTreeMap<Key, Staged>,
}

enum Staged {
    AsIs(Write),
    /// Its body moves to a blob if it is large.
    Record(Row),
}

impl Session {
    pub(crate) async fn load(
        agent: &Agent,
        key: &SessionKey,
        shift: &Shift,
    ) -> Result<Self, Error> {
        Self::of(agent.services.table.get(&keys::head(key)).await?, agent, key, shift).await
    }

    /// From its head's row, if it has one.
    pub(crate) async fn of(
        row: Option<Row>,
        agent: &Agent,
        key: &SessionKey,
        shift: &Shift,
    ) -> Result<Self, Error> {
        let services = agent.services.clone();
        let mut session = Self {
            key: key.clone(),
            head: Head::new(services.clock.now()),
            transcript: Vec::new(),
            instructions: String::new(),
            renew_at: None,
            blobs: agent.blobs(),
            runner: services.random.id(),
            shift: shift.clone(),
            version: row.as_ref().map(|row| row.version),
            staged: BTreeMap::new(),
            services,
        };
        if let Some(row) = row {
            match record::decode(&row.body) {
                Ok(head) => session.head = head,
                Err(Unreadable::Newer(_)) => {
                    return Err(Error::Newer(format!("the session {key}")));
                }
                Err(fault) => session.replace_head(row, &fault).await?,
            }
        }
        Ok(session)
    }

    /// Starts a new epoch after the last message: without the head, nothing says whose it was.
    async fn replace_head(&mut self, damaged: Row, fault: &Unreadable) -> Result<(), Error> {
        let last =
            Range { descending: true, ..Range::prefix(&damaged.key.partition, keys::MESSAGE, 1) };
        let last = self.services.table.query(&last).await?;
        if let Some((epoch, seq)) = last.first().and_then(|row| keys::position(&row.key)) {
            (self.head.epoch, self.head.next_seq) = (epoch, seq.saturating_add(1));
            self.head.start_epoch();
            self.head.scope_since = self.head.epoch;
        }
        self.report_unreadable(&damaged.key, damaged.body, fault);
        Ok(())
    }

    /// How long another runner's lease still has to run. Ask before the first commit.
    pub(crate) fn taken_for(&self) -> Option<Duration> {
        let left = self.services.until(self.head.lease?);
        (!left.is_zero() && left <= LONGEST_LEASE).then_some(left)
    }

    pub(crate) fn stage(&mut self, write: Write) {
        self.staged.insert(write.key().clone(), Staged::AsIs(write));
    }

    pub(crate) fn stage_row(&mut self, row: Row) {
        self.staged.insert(row.key.clone(), Staged::Record(row));
    }

    pub(crate) fn stage_record(&mut self, key: Key, value: &impl Record) -> Result<(), Error> {
        self.stage_row(record::row(key, record::encode(value)?));
        Ok(())
    }

    /// The body of a record that waits for the next commit.
    pub(crate) fn staged_body(&self, key: &Key) -> Option<&str> {
        match self.staged.get(key)? {
            Staged::Record(row) => Some(&row.body),
            Staged::AsIs(_) => None,
        }
    }

    pub(crate) fn stage_delete(&mut self, key: Key) {
        self.stage(Write::Delete(key, Condition::Any));
    }

    /// Puts an entry in another session's inbox. It needs no dedupe marker: the fence sees to that.
    pub(crate) fn stage_entry(
        &mut self,
        session: &SessionKey,
        entry: &Entry,
        lane: Option<u32>,
    ) -> Result<(), Error> {
        let key = keys::entry(session, entry.line(), entry.arrived, &entry.id);
        let row = Row { due: Some(entry.arrived), ..record::row(key, record::encode(entry)?) };
        self.stage(Write::Put(row, Condition::Any));
        self.head.rings.push(Ring { session: session.clone(), lane });
        Ok(())
    }

    /// Lists a record in `status`. `copy` is its body, or empty if it stays where it is.
    pub(crate) fn report_unreadable(&mut self, key: &Key, copy: String, fault: &Unreadable) {
        tracing::error!(session = %self.key, record = key.sort, "a record is kept and skipped: {fault}");
        self.stage(Write::Put(record::row(keys::unreadable(key), copy), Condition::Any));
    }

    pub(crate) fn append(&mut self, message: Message) -> Result<u64, Error> {
        self.join_scope()?;
        let seq = self.head.next_seq;
        self.stage_message(seq, &message)?;
        self.head.next_seq = seq.saturating_add(1);
        self.transcript.push(Recorded { seq, message });
        Ok(seq)
    }

    fn stage_message(&mut self, seq: u64, message: &Message) -> Result<(), Error> {
        let row =
            record::row(keys::message(&self.key, self.head.epoch, seq), record::encode(message)?);
        let of_a_job = schedule::kept_for(&self.key).map(|time| self.services.after(time));
        self.stage_row(Row { expires: of_a_job.or(self.expiry()), ..row });
        Ok(())
    }

    /// Of the rows of a one-off session.
    pub(crate) fn expiry(&self) -> Option<Timestamp> {
        self.services.expiry(&self.key)
    }

    pub(crate) fn rewrite(&mut self, seq: u64, message: Message) -> Result<(), Error> {
        self.stage_message(seq, &message)?;
        if let Some(recorded) =
            self.transcript.iter_mut().rev().find(|recorded| recorded.seq == seq)
        {
            recorded.message = message;
        }
        Ok(())
    }

    /// Commits, taking or renewing the lease. After an error the session must be dropped.
    pub(crate) async fn commit(&mut self) -> Result<(), Error> {
        self.renew_at = Some(Instant::now() + self.shift.lease / 3);
        self.head.lease = Some(self.services.after(self.shift.lease));
        self.write().await?;
        for Ring { session, lane } in std::mem::take(&mut self.head.rings) {
            match lane {
                Some(lane) => self.services.ring_lane(&session, lane, self.shift.slots()).await?,
                None => self.services.ring(&session).await?,
            }
        }
        Ok(())
    }

    /// Commits and gives up the lease. A runner that changed nothing writes nothing.
    pub(crate) async fn release(&mut self) -> Result<(), Error> {
        if self.renew_at.take().is_none() && self.staged.is_empty() {
            return Ok(());
        }
        self.head.lease = None;
        self.write().await
    }

    /// After a storage error, frees the session after a pause that doubles, and counts the attempt
    /// as a failure rather than a stall. What was staged is dropped, as in a crash.
    pub(crate) async fn abandon(self, agent: &Agent) -> Result<(), Error> {
        if self.renew_at.is_none() {
            return Ok(());
        }
        let mut stored = Self::load(agent, &self.key, &self.shift).await?;
        if stored.head.writer != self.runner || stored.head.lease.take().is_none() {
            return Ok(());
        }
        if let Some(open) = stored.head.turn.as_mut().filter(|open| open.parked.is_none()) {
            let pause = Duration::from_secs(1 << open.failures.min(6));
            stored.head.lease = Some(self.services.after(pause));
            (open.stalls, open.failures) = (open.stalls.saturating_sub(1), open.failures + 1);
        }
        stored.write().await
    }

    async fn write(&mut self) -> Result<(), Error> {
        self.head.writer.clone_from(&self.runner);
        self.head.written = self.services.clock.now();
        let version = self.version.map_or(1, |version| version.saturating_add(1));
        let head = Row {
            version,
            due: self.head.due(),
            expires: self.expiry().filter(|_| self.head.due().is_none()),
            ..record::row(keys::head(&self.key), record::encode(&self.head)?)
        };
        let fence = self.version.map_or(Condition::Absent, Condition::Version);
        let mut writes = vec![Write::Put(head, fence)];
        for staged in std::mem::take(&mut self.staged).into_values() {
            writes.push(match staged {
                Staged::AsIs(write) => write,
                Staged::Record(row) => {
                    let is_own = keys::session_of(&row.key).as_ref() == Some(&self.key);
                    let folder = blobs::folder_for(&self.head.scope, is_own.then_some(&self.key));
                    let body = self.blobs.spill_into(&folder, row.body).await?;
                    Write::Put(Row { body, ..row }, Condition::Any)
                }
            });
        }
        match self.services.transact(&writes).await {
            Ok(()) => {}
            Err(WriteError::ConditionFailed { .. }) => self.confirm(version).await?,
            Err(error) => return Err(error.into()),
        }
        self.version = Some(version);
        Ok(())
    }

    /// Tells a lost session from a write of ours that landed unconfirmed and failed its own retry.
    async fn confirm(&self, version: u64) -> Result<(), Error> {
        let row = self.services.table.get(&keys::head(&self.key)).await?;
        let head = row
            .filter(|row| row.version == version)
            .and_then(|row| record::decode::<Head>(&row.body).ok());
        if head.is_some_and(|head| head.writer == self.runner) {
            Ok(())
        } else {
            Err(Error::Fenced)
        }
    }
}
