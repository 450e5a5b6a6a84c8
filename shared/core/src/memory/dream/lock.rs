//! One Dream's hold on a scope: a lease, and a commit that fences every change to its state.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::ids::Scope;
use crate::ports::{Condition, Row, Write, WriteError};
use crate::session::LONGEST_LEASE;
use crate::store::dream::DreamState;
use crate::store::record::{self, Unreadable};
use crate::{Agent, Error, Services, Shift};

pub(super) struct Lock<'a> {
    pub state: DreamState,
    agent: &'a Agent,
    scope: &'a Scope,
    lease: Duration,
    renew_at: Instant,
    version: Option<u64>,
}

pub(crate) fn lease_left(services: &Services, state: &DreamState) -> Option<Duration> {
    Some(services.until(state.lease?)).filter(|left| !left.is_zero() && *left <= LONGEST_LEASE)
}

impl<'a> Lock<'a> {
    pub(super) async fn load(
        agent: &'a Agent,
        scope: &'a Scope,
        shift: &Shift,
    ) -> Result<Self, Error> {
        let row = agent.services.table.get(&DreamState::key(scope)).await?;
        let mut state = DreamState::default();
        if let Some(row) = &row {
            match agent.blobs().open(&row.body).await? {
                Ok(stored) => state = stored,
                Err(Unreadable::Newer(_)) => return Err(Error::Newer("Dream's state".to_owned())),
                Err(fault) => tracing::error!("Dream's state is lost, so it starts over: {fault}"),
            }
        }
        let version = row.map(|row| row.version);
        Ok(Self { state, agent, scope, lease: shift.lease, renew_at: Instant::now(), version })
    }

    /// Commits, taking or renewing the lease.
    pub(super) async fn hold(&mut self, writes: Vec<Write>) -> Result<(), Error> {
        self.renew_at = Instant::now() + self.lease / 3;
        self.state.lease = Some(self.agent.services.after(self.lease));
        self.commit(writes).await
    }

    pub(super) async fn release(&mut self, writes: Vec<Write>) -> Result<(), Error> {
        self.state.lease = None;
        self.commit(writes).await
    }

    /// Keeps the lease while `work` runs.
    pub(super) async fn during<T>(
        &mut self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                () = sleep_until(self.renew_at) => self.hold(Vec::new()).await?,
                output = &mut work => return output,
            }
        }
    }

    async fn commit(&mut self, mut writes: Vec<Write>) -> Result<(), Error> {
        let (services, key) = (&self.agent.services, DreamState::key(self.scope));
        let body = self.agent.blobs().spill(self.scope, record::encode(&self.state)?).await?;
        // Random, since `/forget` deletes the row, and a count would then come round again.
        let version = services.random.next_u64() >> 1;
        let fence = self.version.map_or(Condition::Absent, Condition::Version);
        writes.insert(0, Write::Put(Row { version, ..record::row(key.clone(), body) }, fence));
        match services.transact(&writes).await {
            Ok(()) => {}
            // It may have landed unconfirmed, and then failed its own retry.
            Err(WriteError::ConditionFailed { .. }) => {
                let stored = services.table.get(&key).await?;
                stored.filter(|row| row.version == version).ok_or(Error::Fenced)?;
            }
            Err(error) => return Err(error.into()),
        }
        self.version = Some(version);
        Ok(())
    }
}
