//! A FIFO queue in SQLite. Only a send is synced: if a power cut undoes a receipt or its
//! acknowledgement, the message comes again, as it may on SQS.

use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ports::{MAX_RECEIVES, Queue, QueueMessage, Receipt, ServiceError};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::time::{Instant, timeout_at};

use crate::Database;
use crate::database::Durability::{Lazy, Synced};

const MAIN: &str = "main";
const DEAD_LETTERS: &str = "dead";
const DEDUP_WINDOW: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// How soon a waiting receiver notices another process's message, or a hidden one's return.
const POLL: Duration = Duration::from_millis(200);

pub(crate) struct SqliteQueue {
    database: Database,
    name: &'static str,
}

impl SqliteQueue {
    pub(crate) fn main(database: Database) -> Self {
        Self { database, name: MAIN }
    }

    pub(crate) fn dead_letters(database: Database) -> Self {
        Self { database, name: DEAD_LETTERS }
    }

    /// Runs `change`, which says how many messages it found under their handle.
    async fn settle(
        &self,
        change: impl FnOnce(&Connection, Timestamp) -> rusqlite::Result<usize> + Send + 'static,
    ) -> Result<(), ServiceError> {
        if self.database.write(Lazy, change).await? == 0 {
            return Err(ServiceError("the message is gone, or was received again since".into()));
        }
        self.database.queue_changed.notify_waiters();
        Ok(())
    }
}

#[async_trait]
impl Queue for SqliteQueue {
    async fn send(&self, message: &QueueMessage) -> Result<(), ServiceError> {
        let (name, message) = (self.name, message.clone());
        self.database.write(Synced, move |db, now| enqueue(db, name, &message, now)).await?;
        self.database.queue_changed.notify_waiters();
        Ok(())
    }

    async fn receive(
        &self,
        hide: Duration,
        wait: Duration,
    ) -> Result<Option<Receipt>, ServiceError> {
        let (name, deadline) = (self.name, Instant::now() + wait.min(LONGEST_WAIT));
        loop {
            // Made before looking, so that a send in between is not missed.
            let changed = self.database.queue_changed.notified();
            // An idle receiver takes no write lock.
            let receipt = match self.database.read(|db, now| next_visible(db, name, now)).await? {
                Some(_) => {
                    self.database.write(Lazy, move |db, now| take(db, name, hide, now)).await?
                }
                None => None,
            };
            if receipt.is_some() || Instant::now() >= deadline {
                return Ok(receipt);
            }
            timeout_at(deadline.min(Instant::now() + POLL), changed).await.ok();
        }
    }

    async fn hide(&self, handle: &str, hide: Duration) -> Result<(), ServiceError> {
        let (name, handle) = (self.name, handle.to_owned());
        let sql = "UPDATE messages SET hidden_until = ? WHERE queue = ? AND handle = ?";
        self.settle(move |db, now| {
            db.prepare_cached(sql)?.execute(params![after(now, hide), name, handle])
        })
        .await
    }

    async fn ack(&self, handle: &str) -> Result<(), ServiceError> {
        let (name, handle) = (self.name, handle.to_owned());
        let sql = "DELETE FROM messages WHERE queue = ? AND handle = ?";
        self.settle(move |db, _| db.prepare_cached(sql)?.execute(params![name, handle])).await
    }

    async fn depth(&self) -> Result<u64, ServiceError> {
        let (name, sql) = (self.name, "SELECT count(*) FROM messages WHERE queue = ?");
        let count = self.database.read(move |db, _| db.query_row(sql, [name], |row| row.get(0)));
        count.await.map(i64::cast_unsigned)
    }
}

/// In Unix milliseconds. Only whole seconds of `delay` count, as in SQS.
fn after(now: Timestamp, delay: Duration) -> i64 {
    let seconds = i64::try_from(delay.as_secs()).unwrap_or(i64::MAX);
    now.as_millisecond().saturating_add(seconds.saturating_mul(1000))
}

fn enqueue(
    db: &Connection,
    queue: &str,
    message: &QueueMessage,
    now: Timestamp,
) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM dedup_ids WHERE expires <= ?")?
        .execute([now.as_millisecond()])?;
    let mut note = db.prepare_cached("INSERT OR IGNORE INTO dedup_ids VALUES (?, ?, ?)")?;
    if note.execute(params![queue, message.dedup_id, after(now, DEDUP_WINDOW)])? == 1 {
        db.prepare_cached("INSERT INTO messages (queue, group_id, body) VALUES (?, ?, ?)")?
            .execute([queue, &message.group, &message.body])?;
    }
    Ok(())
}

fn take(
    db: &Connection,
    queue: &str,
    hide: Duration,
    now: Timestamp,
) -> rusqlite::Result<Option<Receipt>> {
    while let Some((id, receives)) = next_visible(db, queue, now)? {
        if queue == MAIN && receives >= MAX_RECEIVES {
            db.execute(
                "INSERT INTO messages (queue, group_id, body)
                 SELECT ?, group_id, body FROM messages WHERE id = ?",
                params![DEAD_LETTERS, id],
            )?;
            db.execute("DELETE FROM messages WHERE id = ?", [id])?;
            continue;
        }
        let receives = receives.saturating_add(1);
        let handle = format!("{id}.{receives}");
        let mut update = db.prepare_cached(
            "UPDATE messages SET hidden_until = ?, receives = ?, handle = ?
             WHERE id = ? RETURNING body",
        )?;
        let body =
            update.query_row(params![after(now, hide), receives, handle, id], |row| row.get(0))?;
        return Ok(Some(Receipt { handle, body, receives }));
    }
    Ok(None)
}

/// The id and receive count of the oldest message that is first in its group and not hidden.
fn next_visible(
    db: &Connection,
    queue: &str,
    now: Timestamp,
) -> rusqlite::Result<Option<(i64, u32)>> {
    // Unindexed, it walks from the oldest and stops at the first, however long the backlog.
    db.prepare_cached(
        "SELECT id, receives FROM messages AS it NOT INDEXED
         WHERE queue = ?1 AND hidden_until <= ?2
           AND id = (SELECT min(id) FROM messages WHERE queue = ?1 AND group_id = it.group_id)
         ORDER BY id LIMIT 1",
    )?
    .query_row(params![queue, now.as_millisecond()], |row| row.try_into())
    .optional()
}
