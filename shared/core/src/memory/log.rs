//! Reading a scope's log, and the messages that it points to.

use jiff::{SignedDuration, Timestamp};

use crate::ids::Scope;
use crate::ports::Range;
use crate::storage::Storage;
use crate::store::memory::{self, Cursor, LOG, Source, Span};
use crate::store::message::Recorded;
use crate::store::{keys, record};
use crate::{Error, Services};

/// No invocation lasts longer, and AWS takes no request from a clock that is further out.
const LATEST_COMMIT: SignedDuration = SignedDuration::from_mins(15);
const MAX_RECENT: usize = 500;

pub(crate) struct Logged {
    pub sort: String,
    pub at: Timestamp,
    /// `None` if the row cannot be decoded.
    pub source: Option<Source>,
}

impl Cursor {
    /// Up to `limit` rows that have not been passed, oldest first, in one query.
    pub(crate) async fn unread(
        &self,
        services: &Services,
        scope: &Scope,
        limit: usize,
    ) -> Result<Vec<Logged>, Error> {
        let all = memory::oldest(scope, LOG, limit + self.recent.len());
        let first = all.first.clone().max(format!("{} ", self.settled));
        let rows = services.table.query(&Range { first, ..all }).await?;
        let unread = rows.into_iter().filter(|row| !self.recent.contains(&row.key.sort));
        let logged = unread.map(|row| Logged {
            at: memory::time_of(&row.key.sort).unwrap_or_default(),
            source: record::decode(&row.body).ok(),
            sort: row.key.sort,
        });
        Ok(logged.take(limit).collect())
    }

    /// Marks a row as read. Pass them in the order that [`Cursor::unread`] gave.
    pub(crate) fn pass(&mut self, row: &Logged, now: Timestamp) {
        self.recent.insert(row.sort.clone());
        // A row from a clock that ran ahead must not take the cursor past rows yet to come.
        let horizon = row.at.min(now).checked_sub(LATEST_COMMIT).unwrap_or(Timestamp::MIN);
        while let Some(oldest) = self.recent.first().filter(|oldest| **oldest < row.sort)
            && (self.recent.len() > MAX_RECENT || memory::time_of(oldest) < Some(horizon))
        {
            self.settled = self.recent.pop_first().unwrap_or_default();
        }
    }
}

/// The readable messages of `range`, in its order.
pub(crate) async fn messages(storage: &Storage, range: &Range) -> Result<Vec<Recorded>, Error> {
    let (blobs, mut messages) = (storage.blobs(), Vec::new());
    for row in storage.services.table.query(range).await? {
        if let (Some((_, seq)), Ok(message)) =
            (keys::position(&row.key), blobs.open(&row.body).await?)
        {
            messages.push(Recorded { seq, message });
        }
    }
    Ok(messages)
}

impl Span {
    /// Its first `limit` messages, less any that cannot be read.
    pub(crate) async fn messages(
        &self,
        storage: &Storage,
        limit: usize,
    ) -> Result<Vec<Recorded>, Error> {
        messages(storage, &self.range(limit)).await
    }
}
