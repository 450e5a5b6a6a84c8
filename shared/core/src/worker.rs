//! From a received doorbell to its acknowledgement, which comes last.

use std::borrow::Borrow;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::checkup::PROBE;
use crate::doorbell::Doorbell;
use crate::ids::SessionKey;
use crate::ports::{Key, MAX_RECEIVES, Receipt};
use crate::store::record;
use crate::turn::{self, FirstLook};
use crate::{Agent, Error, Lane, Outcome, Services, Shift};

const MAX_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Disposal {
    /// The caller deletes the doorbell.
    Ack,
    /// The caller leaves it on the queue, from which it returns by itself.
    Keep,
}

impl Services {
    /// Does what one doorbell asks, keeping it hidden meanwhile. Failures are logged.
    ///
    /// `agent` is not awaited for a tick, so idling loads no config and reads no secret.
    pub async fn work(
        &self,
        receipt: &Receipt,
        shift: &Shift,
        agent: impl Future<Output = Result<impl Borrow<Agent>, impl Display>>,
    ) -> Disposal {
        let finished = CancellationToken::new();
        let heartbeat = async {
            // At once: until this call, a crash would hide the doorbell for the queue's own time.
            if !shift.hides_on_receipt {
                self.hide(receipt, shift.visibility()).await;
            }
            while finished
                .run_until_cancelled(tokio::time::sleep(shift.visibility() / 3))
                .await
                .is_some()
            {
                self.hide(receipt, shift.visibility()).await;
            }
        };
        let answer = async {
            let _guard = finished.drop_guard_ref();
            AssertUnwindSafe(self.answer(receipt, shift, agent)).catch_unwind().await
        };
        let backoff = Duration::from_secs(1 << receipt.receives.min(6)).min(MAX_BACKOFF);
        let wait = match futures::join!(heartbeat, answer).1 {
            Ok(Ok(None)) => return Disposal::Ack,
            Ok(Ok(Some(wait))) => wait,
            Ok(Err(error)) => {
                tracing::warn!(%error, receives = receipt.receives, "a pass failed and will be retried");
                backoff
            }
            Err(_) => {
                tracing::error!(receives = receipt.receives, "a pass panicked and will be retried");
                backoff
            }
        };
        self.hide(receipt, wait).await;
        Disposal::Keep
    }

    /// How long the doorbell should wait before it returns, if it should.
    async fn answer(
        &self,
        receipt: &Receipt,
        shift: &Shift,
        agent: impl Future<Output = Result<impl Borrow<Agent>, impl Display>>,
    ) -> Result<Option<Duration>, Error> {
        let agent = async {
            let unusable = |error| Error::Storage(format!("the config does not load: {error}"));
            agent.await.map_err(unusable)
        };
        match record::decode(&receipt.body) {
            Ok(Doorbell::Tick) => {
                // The next tick is the retry, and must not wait behind this one.
                if let Err(error) = self.tick(shift).await {
                    tracing::error!(%error, "could not ring for overdue work");
                }
                Ok(None)
            }
            Ok(Doorbell::Session { session, lane, scope }) => {
                let (agent, look) = futures::join!(agent, FirstLook::at(self, &session, scope));
                let agent = agent?;
                let outcome = turn::pass(agent.borrow(), &session, lane, shift, look?).await;
                self.follow_up(outcome, &session, lane, receipt, shift).await
            }
            Ok(Doorbell::Chore { partition, sort, .. }) if sort.starts_with(PROBE) => {
                self.answer_probe(&Key { partition, sort }, agent).await.map(|()| None)
            }
            Ok(Doorbell::Chore { partition, sort, at }) => {
                if let Some(early) = at.map(|at| self.until(at)).filter(|left| !left.is_zero()) {
                    return Ok(Some(early));
                }
                let agent = agent.await?;
                agent.borrow().attend_to(&Key { partition, sort }, shift).await
            }
            // It ends among the dead letters, where it is kept and counted.
            Err(fault) => Err(Error::BadInput(format!("a doorbell is unreadable: {fault}"))),
        }
    }

    /// Sees to it that a doorbell comes for whatever a pass has left.
    async fn follow_up(
        &self,
        outcome: Result<Outcome, Error>,
        session: &SessionKey,
        lane: Lane,
        receipt: &Receipt,
        shift: &Shift,
    ) -> Result<Option<Duration>, Error> {
        match outcome {
            Ok(Outcome::Idle) => {}
            // Its holder reads the inbox after letting go, and should it die it has a doorbell, or
            // else the tick. One that comes back may be that very doorbell, so it waits.
            Ok(Outcome::Taken(_)) if receipt.receives == 1 => {}
            Ok(Outcome::Taken(wait)) => return Ok(Some(wait)),
            // A platform's pause must neither end in a dead letter nor block a shared lane.
            Ok(Outcome::Later(wait))
                if lane == Lane::Chat && receipt.receives < MAX_RECEIVES / 2 =>
            {
                return Ok(Some(wait));
            }
            Ok(Outcome::Later(_) | Outcome::More(Lane::Chat)) | Err(Error::Fenced) => {
                self.ring(session).await?;
            }
            Ok(Outcome::More(Lane::Background)) => {
                self.ring_background(session, shift.slots()).await?
            }
            // Its work stays due, so `status` shows it and the tick rings for it after an upgrade.
            Err(error @ Error::Newer(_)) => tracing::error!(%session, "{error}"),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Hides a doorbell for `time`, rounded up to whole seconds. A failure is logged.
    async fn hide(&self, receipt: &Receipt, time: Duration) {
        let whole_seconds =
            Duration::from_secs(time.as_secs() + u64::from(time.subsec_nanos() > 0));
        if let Err(error) = self.queue.hide(&receipt.handle, whole_seconds).await {
            // The doorbell may now reach a second runner, which the lease turns away.
            tracing::warn!(%error, "could not hide a doorbell");
        }
    }
}

impl Agent {
    async fn attend_to(&self, chore: &Key, shift: &Shift) -> Result<Option<Duration>, Error> {
        match self.chore(chore, shift).await {
            Ok(Outcome::Idle | Outcome::Taken(_)) | Err(Error::Fenced) => {}
            Ok(Outcome::Later(wait)) => return Ok(Some(wait)),
            Ok(Outcome::More(_)) => {
                let services = &self.services;
                services.ring_chore(chore, services.random.id(), shift.slots()).await?
            }
            // It stays due, so the tick rings for it after an upgrade.
            Err(error @ Error::Newer(_)) => tracing::error!(chore.partition, "{error}"),
            Err(error) => return Err(error),
        }
        Ok(None)
    }
}
