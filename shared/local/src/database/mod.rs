mod writer;

use std::error::Error;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dormouse_core::ports::{Clock, Queue, Secrets, ServiceError, Table, WriteError};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Notify;

use self::writer::Writer;
pub(crate) use self::writer::{Durability, Unwritten};
use crate::queue::SqliteQueue;
use crate::secrets::SqliteSecrets;
use crate::system::{create_private_folder, lock_folder, private_file};
use crate::table::SqliteTable;

const SCHEMA_VERSION: i64 = 1;
const SCHEMA: &str = include_str!("schema.sql");
/// How long a write waits for another process's to end.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// The pages that turns are working on. The system's own cache has the rest.
const CACHE_KIB: i64 = 512;

/// One SQLite file that holds the table, both queues and the secrets. Clones share its connections.
#[derive(Clone)]
pub struct Database {
    reader: Arc<Mutex<Connection>>,
    writer: Arc<Writer>,
    pub(crate) clock: Arc<dyn Clock>,
    /// Signalled when this process may have made a message available.
    pub(crate) queue_changed: Arc<Notify>,
}

impl Database {
    /// Creates the file and its folder if need be, for this user alone.
    pub async fn open(path: &Path, clock: Arc<dyn Clock>) -> Result<Self, ServiceError> {
        let owned = path.to_owned();
        let [reader, writer] = crate::blocking(move || connect(&owned).map_err(|e| e.to_string()))
            .await
            .flatten()
            .map_err(|cause| ServiceError(format!("cannot open {}: {cause}", path.display())))?;
        let (reader, writer) = (Arc::new(Mutex::new(reader)), Writer::new(writer, clock.clone()));
        Ok(Self { reader, writer, clock, queue_changed: Arc::default() })
    }

    pub fn table(&self) -> Arc<dyn Table> {
        Arc::new(SqliteTable::new(self.clone()))
    }

    pub fn queue(&self) -> Arc<dyn Queue> {
        Arc::new(SqliteQueue::main(self.clone()))
    }

    pub fn dead_letters(&self) -> Arc<dyn Queue> {
        Arc::new(SqliteQueue::dead_letters(self.clone()))
    }

    pub fn secrets(&self) -> Arc<dyn Secrets> {
        Arc::new(SqliteSecrets(self.clone()))
    }

    /// Gives `work` a connection and the time. A reader of a write-ahead log waits for no writer,
    /// and is done sooner than another thread could be woken, so it runs right here.
    pub(crate) async fn read<T>(
        &self,
        work: impl FnOnce(&Connection, Timestamp) -> rusqlite::Result<T>,
    ) -> Result<T, ServiceError> {
        tokio::task::coop::consume_budget().await;
        // Every write empties the reader's cache of pages, and leaves the writer's own full.
        let read = |connection: &Connection| work(connection, self.clock.now()).map_err(failed);
        match self.writer.connection_if_idle() {
            Some(idle) => read(&idle.0),
            None => read(&self.reader.lock().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    /// Applies all of `work` or none. It is done even if the caller stops waiting.
    pub(crate) async fn transact<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection, Timestamp) -> Result<T, Unwritten> + Send + 'static,
    ) -> Result<T, WriteError> {
        self.writer.write(durability, work).await
    }

    /// As [`Self::transact`], for a caller to whom all failures are alike.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection, Timestamp) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, ServiceError> {
        self.transact(durability, |db, now| Ok(work(db, now)?)).await.map_err(failed)
    }
}

fn failed(cause: impl Error) -> ServiceError {
    ServiceError(format!("the database failed: {cause}"))
}

/// One to read with, and one to write with.
fn connect(path: &Path) -> Result<[Connection; 2], Box<dyn Error>> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or("it is not a file")?;
    create_private_folder(folder)?;
    // The switch to WAL ignores the busy timeout, so processes take turns to open.
    let _turn = lock_folder(|| File::open(folder))?;
    // SQLite gives its side files this mode too.
    match private_file().create_new(true).open(&path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
        _ => {}
    }

    let mut connection = open(&path)?;
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > SCHEMA_VERSION {
        return Err(format!(
            "a newer Dormouse wrote it (format {version}, and this one knows {SCHEMA_VERSION}); \
             upgrade to use it"
        )
        .into());
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    // Or what `/forget` deletes would stay in the file's free pages.
    connection.pragma_update(None, "secure_delete", true)?;
    connection.set_transaction_behavior(rusqlite::TransactionBehavior::Immediate);
    if version == 0 {
        let transaction = connection.transaction()?;
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
        transaction.commit()?;
    }
    Ok([open(&path)?, connection])
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    // On macOS a plain fsync stops at the drive's cache.
    connection.pragma_update(None, "fullfsync", true)?;
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use dormouse_core::ports::{Condition, Key, Row, Write};

    use super::*;

    struct Epoch;

    impl Clock for Epoch {
        fn now(&self) -> Timestamp {
            Timestamp::UNIX_EPOCH
        }
    }

    fn put(sort: &str, bytes: usize) -> Write {
        let (key, body) = (Key::new("p", sort), "x".repeat(bytes));
        Write::Put(Row { key, version: 1, body, due: None, expires: None }, Condition::Any)
    }

    async fn database_with(pragma: &'static str) -> (tempfile::TempDir, Database) {
        let home = tempfile::tempdir().unwrap();
        let database = Database::open(&home.path().join("db"), Arc::new(Epoch)).await.unwrap();
        database.write(Durability::Synced, |db, _| db.execute_batch(pragma)).await.unwrap();
        (home, database)
    }

    #[tokio::test]
    async fn a_full_disk_refuses_the_whole_transaction() {
        let (_home, database) = database_with("PRAGMA max_page_count = 30").await;
        let table = database.table();

        let error = table.transact(&[put("small", 1), put("large", 300_000)]).await.unwrap_err();

        assert_eq!(error, WriteError::Refused("database or disk is full".into()));
        assert_eq!(table.get(&Key::new("p", "small")).await.unwrap(), None);
        table.transact(&[put("small", 1)]).await.unwrap();
    }

    #[tokio::test]
    async fn a_lock_that_outlasts_the_wait_is_a_conflict() {
        let (home, database) = database_with("PRAGMA busy_timeout = 1").await;
        let other = Connection::open(home.path().join("db")).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").unwrap();

        let result = database.table().transact(&[put("a", 1)]).await;

        assert!(matches!(result, Err(WriteError::Conflict(_))), "{result:?}");
    }

    #[tokio::test]
    async fn commits_are_synced_to_a_write_ahead_log_unless_they_may_be_lost() {
        let (_home, database) = database_with("").await;
        let sql = "SELECT * FROM pragma_journal_mode, pragma_synchronous";
        for (durability, full) in
            [(Durability::Synced, 2), (Durability::Lazy, 1), (Durability::Synced, 2)]
        {
            let modes =
                database.write(durability, |db, _| db.query_row(sql, [], |it| it.try_into()));
            assert_eq!(modes.await.ok(), Some(("wal".to_owned(), full)));
        }
    }

    /// The outcome of each transaction, when all of them share one commit.
    async fn together(database: &Database, all: &[&[Write]]) -> Vec<Result<(), WriteError>> {
        let table = database.table();
        // A table's first write comes after a sweep.
        table.transact(&[Write::Delete(Key::new("p", "z"), Condition::Any)]).await.unwrap();
        let ((entered, has_entered), (release, released)) =
            (tokio::sync::oneshot::channel(), std::sync::mpsc::channel());
        let blocker = database.write(Durability::Synced, move |_, _| {
            entered.send(()).unwrap();
            released.recv().unwrap();
            Ok(())
        });
        let queued = async {
            has_entered.await.unwrap();
            let queued = futures::future::join_all(all.iter().map(|it| table.transact(it)));
            futures::join!(queued, async { release.send(()).unwrap() }).0
        };
        futures::join!(blocker, queued).1
    }

    async fn stored(database: &Database) -> Vec<String> {
        let rows = database.table().scan(None, 10).await.unwrap();
        rows.into_iter().map(|row| row.key.sort).collect()
    }

    #[tokio::test]
    async fn a_failed_condition_undoes_its_own_transaction_and_no_other_of_the_commit() {
        let (_home, database) = database_with("").await;
        let taken = Write::Delete(Key::new("p", "a"), Condition::Absent);

        let outcomes =
            together(&database, &[&[put("a", 1)], &[put("b", 1), taken], &[put("c", 1)]]).await;

        assert_eq!(outcomes, [Ok(()), Err(WriteError::ConditionFailed { index: 1 }), Ok(())]);
        assert_eq!(stored(&database).await, ["a", "c"]);
    }

    #[tokio::test]
    async fn when_the_disk_fills_in_a_shared_commit_each_is_told_the_truth() {
        let (_home, database) = database_with("PRAGMA max_page_count = 30").await;

        let outcomes =
            together(&database, &[&[put("a", 1)], &[put("b", 300_000)], &[put("c", 1)]]).await;

        let told = ["a", "b", "c"].into_iter().zip(&outcomes).filter(|(_, it)| it.is_ok());
        assert_eq!(stored(&database).await, Vec::from_iter(told.map(|(name, _)| name)));
        assert!(matches!(outcomes[0], Ok(()) | Err(WriteError::Conflict(_))), "{outcomes:?}");
        assert!(matches!(outcomes[1..], [Err(WriteError::Refused(_)), Ok(())]), "{outcomes:?}");
    }

    #[tokio::test]
    async fn a_panic_in_one_write_does_not_stop_the_next() {
        let (_home, database) = database_with("").await;

        let panicked =
            database.transact::<()>(Durability::Synced, |_, _| panic!("on purpose")).await;

        assert!(matches!(panicked, Err(WriteError::Unknown(_))), "{panicked:?}");
        database.table().transact(&[put("a", 1)]).await.unwrap();
    }
}
