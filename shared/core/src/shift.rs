use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A long turn gives up its slot at the first step after this much of it.
const SLICE: Duration = Duration::from_secs(120);

/// The terms on which this process works: how long it may, and how soon its death is noticed.
#[derive(Clone, Debug)]
pub struct Shift {
    pub(crate) lease: Duration,
    /// Outlasts the lease, so that a doorbell back from a crash finds the session free.
    visibility: Duration,
    /// Whoever receives a doorbell hides it for that long, so a pass need not begin by doing so.
    pub(crate) hides_on_receipt: bool,
    /// How often a waiting turn reads its control commands.
    pub(crate) poll: Duration,
    /// The least time between two writes of a turn's events.
    pub(crate) relay: Duration,
    pub(crate) slice: Duration,
    /// How long work must have been due before the tick rings for it.
    pub(crate) overdue: Duration,
    slots: u32,
    pub(crate) deadline: Option<Instant>,
    pub shutdown: CancellationToken,
}

impl Shift {
    /// How often a local process should call [`crate::Services::tick`].
    pub const LOCAL_TICK: Duration = Duration::from_secs(2);

    /// For a process with no deadline. Once `shutdown` is cancelled, turns hand over and return.
    pub fn local(shutdown: CancellationToken) -> Self {
        Self {
            lease: Duration::from_secs(6),
            visibility: Duration::from_secs(7),
            hides_on_receipt: true,
            poll: Duration::from_millis(250),
            relay: Duration::from_millis(25),
            slice: SLICE,
            overdue: Duration::from_secs(1),
            slots: 8,
            deadline: None,
            shutdown,
        }
    }

    /// For one invocation, begun just now, that will be killed after `remaining`.
    pub fn lambda(remaining: Duration, slots: u32) -> Self {
        let lease = remaining.clamp(Duration::from_secs(4), Duration::from_secs(60));
        let margin = (remaining / 4).min(Duration::from_secs(15));
        Self {
            lease,
            visibility: lease * 3 / 2,
            hides_on_receipt: false,
            poll: Duration::from_secs(1),
            relay: Duration::from_millis(100),
            slice: SLICE.min(remaining / 3),
            overdue: Duration::from_secs(30),
            slots,
            deadline: Some(Instant::now() + (remaining - margin)),
            shutdown: CancellationToken::new(),
        }
    }

    /// The fewest doorbells that are worked on at once. Background work gets all but one.
    pub fn slots(&self) -> u32 {
        self.slots
    }

    /// How long to hide a doorbell on receiving it.
    pub fn visibility(&self) -> Duration {
        self.visibility
    }

    /// `None` if the deadline or a shutdown came first.
    pub(crate) async fn within<F: Future>(&self, work: F) -> Option<F::Output> {
        let work = self.shutdown.run_until_cancelled(work);
        match self.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, work).await.ok().flatten(),
            None => work.await,
        }
    }

    pub(crate) fn past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
