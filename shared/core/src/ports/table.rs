use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::watch;

use super::ServiceError;

/// Rows sorted within partitions. Reads are strongly consistent, except [`Table::due`].
#[async_trait]
pub trait Table: Send + Sync {
    /// An expired row may still be returned: callers compare `expires` themselves.
    async fn get(&self, key: &Key) -> Result<Option<Row>, ServiceError>;

    /// Up to `range.limit` rows; fewer only if there are no more. The adapter does the paging.
    async fn query(&self, range: &Range) -> Result<Vec<Row>, ServiceError>;

    /// Every row, in any partition, that is due at or before `until`, earliest first.
    /// It may lag a moment behind writes.
    async fn due(&self, until: Timestamp) -> Result<Vec<Due>, ServiceError>;

    /// Up to `limit` rows of any partition, in an order of the adapter's own, from the one that
    /// follows `after`; fewer only if there are no more. No function's role may do this.
    async fn scan(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, ServiceError>;

    /// Applies all of the writes, durably, or none. See [`check_transaction`] for the limits.
    async fn transact(&self, writes: &[Write]) -> Result<(), WriteError>;

    /// Changes once this process has written to the partition, for a reader that would otherwise
    /// ask often. `None` from a table whose writers are all elsewhere.
    fn writes_to(&self, _partition: &str) -> Option<watch::Receiver<()>> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self { partition: partition.into(), sort: sort.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub key: Key,
    /// Chosen by the writer, for [`Condition::Version`]. Below 2^63.
    pub version: u64,
    pub body: String,
    /// When this row, as unfinished work, should next be looked at. Kept to the millisecond.
    pub due: Option<Timestamp>,
    /// When the adapter may delete it. Kept to the second.
    pub expires: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due {
    pub key: Key,
    pub at: Timestamp,
}

/// The rows of one partition whose sort key lies in `first..=last`, compared as bytes.
/// Neither bound is empty; if `first > last` there are no rows.
#[derive(Clone, Debug)]
pub struct Range {
    pub partition: String,
    pub first: String,
    pub last: String,
    pub descending: bool,
    pub limit: usize,
}

impl Range {
    /// In ascending order, the rows whose sort key starts with `prefix`.
    pub fn prefix(partition: impl Into<String>, prefix: &str, limit: usize) -> Self {
        Self {
            partition: partition.into(),
            first: prefix.to_owned(),
            last: format!("{prefix}{}", char::MAX),
            descending: false,
            limit,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Any,
    /// No row has this key, not even an expired one.
    Absent,
    /// The row exists and has this version.
    Version(u64),
}

#[derive(Clone, Debug)]
pub enum Write {
    Put(Row, Condition),
    Delete(Key, Condition),
}

impl Write {
    pub fn key(&self) -> &Key {
        match self {
            Self::Put(row, _) => &row.key,
            Self::Delete(key, _) => key,
        }
    }

    pub fn condition(&self) -> Condition {
        let (Self::Put(_, condition) | Self::Delete(_, condition)) = self;
        *condition
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    /// Nothing was written. `index` is the first write whose condition did not hold.
    #[error("the condition on write {index} did not hold")]
    ConditionFailed { index: usize },
    /// Nothing was written: another transaction was in the way, or we were throttled.
    #[error("the table is busy: {0}")]
    Conflict(String),
    /// Nothing was written, and trying again at once will not help: a full disk, no permission.
    #[error("the table refused a write: {0}")]
    Refused(String),
    /// The writes may have been applied.
    #[error("the table did not confirm a write: {0}")]
    Unknown(String),
}

pub const MAX_ROW_BYTES: usize = 380 * 1024;
pub const MAX_KEY_BYTES: usize = 1024;
pub const MAX_TRANSACTION_WRITES: usize = 100;
pub const MAX_TRANSACTION_BYTES: usize = 3800 * 1024;

/// DynamoDB's limits, less room for keys. Every adapter applies them, so that what works on a
/// laptop works deployed.
pub fn check_transaction(writes: &[Write]) -> Result<(), WriteError> {
    let sizes = || {
        writes.iter().map(|write| match write {
            Write::Put(row, _) => row.body.len(),
            Write::Delete(..) => 0,
        })
    };
    let keys: std::collections::BTreeSet<&Key> = writes.iter().map(Write::key).collect();
    let fits = |part: &str| (1..=MAX_KEY_BYTES).contains(&part.len());
    let fault = if !(1..=MAX_TRANSACTION_WRITES).contains(&writes.len()) {
        "a transaction holds 1 to 100 writes"
    } else if keys.len() != writes.len() {
        "a transaction names a row twice"
    } else if !keys.iter().all(|key| fits(&key.partition) && fits(&key.sort)) {
        "each part of a key holds 1 to 1,024 bytes"
    } else if sizes().any(|size| size > MAX_ROW_BYTES) {
        "a row is larger than 380 KiB"
    } else if sizes().sum::<usize>() > MAX_TRANSACTION_BYTES {
        "a transaction is larger than 3,800 KiB"
    } else {
        return Ok(());
    };
    Err(WriteError::Refused(fault.to_owned()))
}
