use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use dormouse_core::ports::{
    Condition, Due, Key, Range, Row, ServiceError, Table, Write, WriteError, check_transaction,
};
use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, params};
use tokio::sync::watch;

use crate::database::{Database, Durability, Unwritten};

const SELECT: &str = "SELECT pk, sk, version, due, expires, body FROM items";
/// In place, since a replaced row would also rewrite a page of the key's index.
const PUT: &str = "INSERT INTO items VALUES (?1, ?2, ?3, ?4, ?5, ?6)
    ON CONFLICT DO UPDATE SET version = ?3, due = ?4, expires = ?5, body = ?6";
const SWEEP_EVERY_SECONDS: i64 = 3600;

pub(crate) struct SqliteTable {
    database: Database,
    /// In Unix seconds.
    next_sweep: AtomicI64,
    /// By partition.
    readers: Mutex<BTreeMap<String, watch::Sender<()>>>,
}

impl SqliteTable {
    pub(crate) fn new(database: Database) -> Self {
        Self { database, next_sweep: AtomicI64::default(), readers: Mutex::default() }
    }

    fn readers(&self) -> MutexGuard<'_, BTreeMap<String, watch::Sender<()>>> {
        self.readers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn sweep(&self) {
        let now = self.database.clock.now().as_second();
        if now < self.next_sweep.load(Ordering::Relaxed) {
            return;
        }
        self.next_sweep.store(now + SWEEP_EVERY_SECONDS, Ordering::Relaxed);
        let sql = "DELETE FROM items WHERE expires < ?";
        let swept = self.database.write(Durability::Lazy, move |db, _| db.execute(sql, [now]));
        if let Err(error) = swept.await {
            tracing::warn!(%error, "could not delete expired rows");
        }
    }
}

#[async_trait]
impl Table for SqliteTable {
    async fn get(&self, key: &Key) -> Result<Option<Row>, ServiceError> {
        let Key { partition, sort } = key;
        let sql = format!("{SELECT} WHERE pk = ? AND sk = ?");
        self.database
            .read(move |db, _| {
                db.prepare_cached(&sql)?.query_row([partition, sort], decode).optional()
            })
            .await
    }

    async fn query(&self, range: &Range) -> Result<Vec<Row>, ServiceError> {
        let Range { partition, first, last, descending, limit } = range;
        let order = if *descending { "DESC" } else { "ASC" };
        let sql = format!("{SELECT} WHERE pk = ? AND sk BETWEEN ? AND ? ORDER BY sk {order}");
        self.database
            .read(move |db, _| {
                let mut statement = db.prepare_cached(&sql)?;
                statement.query_map([partition, first, last], decode)?.take(*limit).collect()
            })
            .await
    }

    async fn due(&self, until: Timestamp) -> Result<Vec<Due>, ServiceError> {
        let decode = |row: &rusqlite::Row| {
            let at = time(Timestamp::from_millisecond(row.get(2)?))?;
            Ok(Due { key: Key { partition: row.get(0)?, sort: row.get(1)? }, at })
        };
        self.database
            .read(move |db, _| {
                db.prepare_cached("SELECT pk, sk, due FROM items WHERE due <= ? ORDER BY due")?
                    .query_map([until.as_millisecond()], decode)?
                    .collect()
            })
            .await
    }

    async fn scan(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, ServiceError> {
        let Key { partition, sort } = after.cloned().unwrap_or_else(|| Key::new("", ""));
        let sql = format!("{SELECT} WHERE (pk, sk) > (?, ?) ORDER BY pk, sk");
        self.database
            .read(move |db, _| {
                db.prepare_cached(&sql)?.query_map([partition, sort], decode)?.take(limit).collect()
            })
            .await
    }

    async fn transact(&self, writes: &[Write]) -> Result<(), WriteError> {
        check_transaction(writes)?;
        self.sweep().await;
        let owned = writes.to_vec();
        self.database.transact(Durability::Synced, move |db, _| apply_all(db, &owned)).await?;
        let readers = self.readers();
        let written = writes.iter().filter_map(|write| readers.get(&write.key().partition));
        written.for_each(|readers| readers.send_replace(()));
        Ok(())
    }

    fn writes_to(&self, partition: &str) -> Option<watch::Receiver<()>> {
        let mut readers = self.readers();
        readers.retain(|_, readers| !readers.is_closed());
        Some(readers.entry(partition.to_owned()).or_default().subscribe())
    }
}

fn apply_all(db: &Connection, writes: &[Write]) -> Result<(), Unwritten> {
    for (index, write) in writes.iter().enumerate() {
        if !holds(db, write)? {
            return Err(Unwritten(WriteError::ConditionFailed { index }));
        }
        apply(db, write)?;
    }
    Ok(())
}

fn holds(db: &Connection, write: &Write) -> rusqlite::Result<bool> {
    let expected = match write.condition() {
        Condition::Any => return Ok(true),
        Condition::Absent => None,
        Condition::Version(version) => Some(version.cast_signed()),
    };
    let Key { partition, sort } = write.key();
    let found = db
        .prepare_cached("SELECT version FROM items WHERE pk = ? AND sk = ?")?
        .query_row([partition, sort], |row| row.get(0))
        .optional()?;
    Ok(found == expected)
}

fn apply(db: &Connection, write: &Write) -> rusqlite::Result<usize> {
    let Key { partition, sort } = write.key();
    match write {
        Write::Put(row, _) => db.prepare_cached(PUT)?.execute(params![
            partition,
            sort,
            row.version.cast_signed(),
            row.due.map(Timestamp::as_millisecond),
            row.expires.map(Timestamp::as_second),
            row.body,
        ]),
        Write::Delete(..) => db
            .prepare_cached("DELETE FROM items WHERE pk = ? AND sk = ?")?
            .execute([partition, sort]),
    }
}

fn decode(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    let (partition, sort, version, due, expires, body): (_, _, i64, Option<_>, Option<_>, _) =
        row.try_into()?;
    Ok(Row {
        key: Key { partition, sort },
        version: version.cast_unsigned(),
        body,
        due: time(due.map(Timestamp::from_millisecond).transpose())?,
        expires: time(expires.map(Timestamp::from_second).transpose())?,
    })
}

fn time<T>(decoded: Result<T, jiff::Error>) -> rusqlite::Result<T> {
    decoded.map_err(|e| rusqlite::Error::FromSqlConversionFailure(0, Type::Integer, e.into()))
}
