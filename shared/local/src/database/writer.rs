//! Group commit. The writes that arrive during one sync of the disk share the next.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dormouse_core::ports::{Clock, WriteError};
use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::oneshot;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// It is on the disk before anyone is told of it.
    Synced,
    /// It outlives the process, but a power cut before the next synced write may undo it.
    Lazy,
}

/// Why a write changed nothing.
pub(crate) struct Unwritten(pub WriteError);

impl From<rusqlite::Error> for Unwritten {
    fn from(error: rusqlite::Error) -> Self {
        Self(match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => WriteError::Conflict(error.to_string()),
            _ => WriteError::Refused(error.to_string()),
        })
    }
}

pub(super) struct Writer {
    /// With the durability that it is set to.
    connection: Mutex<(Connection, Durability)>,
    /// `Some` while a thread is there to work them off.
    waiting: Mutex<Option<VecDeque<Box<dyn Job>>>>,
    clock: Arc<dyn Clock>,
}

trait Job: Send {
    fn durability(&self) -> Durability;

    /// Says whether what it did is to be kept.
    fn run(&mut self, db: &Connection, now: Timestamp) -> bool;

    /// Even a failed condition rests on the commit's other writes, and so falls with them.
    fn answer(self: Box<Self>, committed: Result<(), WriteError>);
}

struct Call<W, T> {
    durability: Durability,
    work: Option<W>,
    outcome: Option<Result<T, WriteError>>,
    caller: oneshot::Sender<Option<Result<T, WriteError>>>,
}

impl<W, T: Send> Job for Call<W, T>
where
    W: FnOnce(&Connection, Timestamp) -> Result<T, Unwritten> + Send,
{
    fn durability(&self) -> Durability {
        self.durability
    }

    fn run(&mut self, db: &Connection, now: Timestamp) -> bool {
        let work = || Some(self.work.take()?(db, now).map_err(|unwritten| unwritten.0));
        self.outcome = catch_unwind(AssertUnwindSafe(work)).ok().flatten();
        matches!(self.outcome, Some(Ok(_)))
    }

    fn answer(self: Box<Self>, committed: Result<(), WriteError>) {
        let Self { caller, outcome, .. } = *self;
        // Its caller may have stopped waiting.
        let _ = caller.send(committed.err().map(Err).or(outcome));
    }
}

impl Writer {
    pub(super) fn new(connection: Connection, clock: Arc<dyn Clock>) -> Arc<Self> {
        let connection = Mutex::new((connection, Durability::Synced));
        Arc::new(Self { connection, waiting: Mutex::default(), clock })
    }

    pub(super) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        durability: Durability,
        work: impl FnOnce(&Connection, Timestamp) -> Result<T, Unwritten> + Send + 'static,
    ) -> Result<T, WriteError> {
        let (caller, answer) = oneshot::channel();
        let call = Box::new(Call { durability, work: Some(work), outcome: None, caller });
        let needs_thread = {
            let mut waiting = lock(&self.waiting);
            let needs_thread = waiting.is_none();
            waiting.get_or_insert_default().push_back(call);
            needs_thread
        };
        if needs_thread {
            let duty = Duty(Some(self.clone()));
            tokio::task::spawn_blocking(move || duty.work_off());
        }
        let answer = answer.await.ok().flatten();
        answer.unwrap_or_else(|| Err(WriteError::Unknown("the write was cut short".to_owned())))
    }

    /// Only outside a transaction, when it shows nothing that has not been committed.
    pub(super) fn connection_if_idle(&self) -> Option<MutexGuard<'_, (Connection, Durability)>> {
        self.connection.try_lock().ok().filter(|connection| connection.0.is_autocommit())
    }

    /// `None` ends the thread's duty.
    fn next_jobs(&self) -> Option<VecDeque<Box<dyn Job>>> {
        let mut waiting = lock(&self.waiting);
        waiting.take_if(|jobs| jobs.is_empty());
        waiting.as_mut().map(std::mem::take)
    }

    /// Commits and answers `jobs`, as far as one that ends the transaction by failing.
    fn commit(&self, jobs: &mut VecDeque<Box<dyn Job>>) {
        let (db, durability) = &mut *lock(&self.connection);
        if let Err(Unwritten(error)) = begin(db, durability, jobs) {
            return jobs.drain(..).for_each(|job| job.answer(Err(error.clone())));
        }
        let (mut done, mut outcome) = (Vec::new(), Ok(()));
        while outcome.is_ok()
            && let Some(mut job) = jobs.pop_front()
        {
            // A transaction of one write needs no point to go back to.
            let is_alone = done.is_empty() && jobs.is_empty();
            let ran = if is_alone { Ok(()) } else { execute(db, "SAVEPOINT job") };
            let ran = ran.map(|()| job.run(db, self.clock.now()));
            if matches!(ran, Ok(false)) && (is_alone || db.is_autocommit()) {
                // Some errors, such as a full disk, take the earlier writes with them.
                outcome = Err(WriteError::Conflict("a write beside this one failed".to_owned()));
                undo(db);
                job.answer(Ok(()));
                break;
            }
            let settled = ran.and_then(|is_kept| match (is_alone, is_kept) {
                (true, _) => Ok(()),
                (_, true) => execute(db, "RELEASE job"),
                (_, false) => db.execute_batch("ROLLBACK TO job; RELEASE job"),
            });
            outcome = settled.map_err(|error| Unwritten::from(error).0);
            done.push(job);
        }
        let outcome = outcome.and_then(|()| execute(db, "COMMIT").map_err(not_committed));
        undo(db);
        done.into_iter().for_each(|job| job.answer(outcome.clone()));
    }
}

/// A thread's duty to write what is waiting. A runtime that shuts down may drop it undone.
struct Duty(Option<Arc<Writer>>);

impl Duty {
    fn work_off(mut self) {
        while let Some(writer) = &self.0 {
            let Some(mut jobs) = writer.next_jobs() else { return self.0 = None };
            while !jobs.is_empty() {
                writer.commit(&mut jobs);
            }
        }
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        if let Some(writer) = &self.0 {
            *lock(&writer.waiting) = None;
        }
    }
}

fn begin(
    db: &Connection,
    current: &mut Durability,
    jobs: &VecDeque<Box<dyn Job>>,
) -> Result<(), Unwritten> {
    let (needed, level) = match jobs.iter().all(|job| job.durability() == Durability::Lazy) {
        true => (Durability::Lazy, "NORMAL"),
        false => (Durability::Synced, "FULL"),
    };
    if *current != needed {
        db.pragma_update(None, "synchronous", level)?;
        *current = needed;
    }
    Ok(execute(db, "BEGIN IMMEDIATE")?)
}

fn undo(db: &Connection) {
    if !db.is_autocommit()
        && let Err(error) = execute(db, "ROLLBACK")
    {
        tracing::warn!(%error, "could not roll a transaction back");
    }
}

fn not_committed(error: rusqlite::Error) -> WriteError {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::DatabaseBusy) => Unwritten::from(error).0,
        // After a failed sync the log may still hold the commit.
        _ => WriteError::Unknown(error.to_string()),
    }
}

fn execute(db: &Connection, sql: &str) -> rusqlite::Result<()> {
    db.prepare_cached(sql)?.execute([]).map(drop)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
