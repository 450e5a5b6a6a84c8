//! Lets one process at a time change a login. The secret store has no conditional write, so the
//! lease is a row of the table.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::VaultError;
use crate::Services;
use crate::ports::{Condition, Key, Row, ServiceError, Write, WriteError};
use crate::store::record::{self, Record, Unreadable};

/// Twice what the refresh itself may take.
const TERM: Duration = Duration::from_secs(40);
const PAUSE: Duration = Duration::from_millis(250);
/// Enough to outlast a holder that has died.
const TRIES: u32 = 180;

#[derive(Default, Serialize, Deserialize)]
struct Holding {
    holder: String,
    until: Timestamp,
    spent: Option<String>,
}

impl Record for Holding {}

pub(super) struct Lease {
    services: Services,
    key: Key,
    version: u64,
    /// A digest of the refresh token that was last exchanged for another.
    pub spent: Option<String>,
}

impl Lease {
    pub(super) async fn take(key: &Key, services: &Services) -> Result<Self, VaultError> {
        let us = services.random.id();
        for _ in 0..TRIES {
            let row = services.table.get(key).await?;
            let version = row.as_ref().map_or(0, |row| row.version);
            let Holding { holder, until, spent } = match row.map(|row| record::decode(&row.body)) {
                Some(Ok(holding)) => holding,
                Some(Err(Unreadable::Newer(_))) => return Err(VaultError::Newer),
                Some(Err(Unreadable::Damaged(_))) | None => Holding::default(),
            };
            let mut lease = Self { services: services.clone(), key: key.clone(), version, spent };
            let now = services.clock.now();
            // It is ours if a write whose outcome was unknown went through.
            if until <= now || holder == us {
                match lease.write(&us, now.checked_add(TERM).unwrap_or(now)).await {
                    Ok(()) => return Ok(lease),
                    Err(WriteError::Refused(cause)) => return Err(ServiceError(cause).into()),
                    Err(_) => {}
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
        Err(VaultError::Busy)
    }

    pub(super) async fn release(mut self) {
        if let Err(error) = self.write("", Timestamp::UNIX_EPOCH).await {
            tracing::warn!(%error, "the lease on a login is left to expire");
        }
    }

    async fn write(&mut self, holder: &str, until: Timestamp) -> Result<(), WriteError> {
        let holding = Holding { holder: holder.into(), until, spent: self.spent.clone() };
        let body = record::encode(&holding).map_err(|it| WriteError::Refused(it.to_string()))?;
        let condition = match self.version {
            0 => Condition::Absent,
            version => Condition::Version(version),
        };
        self.version += 1;
        let row = Row { version: self.version, ..record::row(self.key.clone(), body) };
        self.services.table.transact(&[Write::Put(row, condition)]).await
    }
}
