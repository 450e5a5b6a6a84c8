//! Decides which faults strike, and keeps the record of a run.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::dice::Dice;
use crate::process::Process;

/// Each costs an invocation. A run has at most a dozen messages.
const MAX_IDLE_RINGS: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The process dies just before or just after a port call.
    Crash,
    /// The process stands still, often past its lease, and then carries on.
    Freeze,
    /// A local process is asked to stop, and a new one starts.
    Shutdown,
    /// A storage or queue call is throttled or refused, with no effect.
    Refusal,
    /// A transaction meets another.
    Conflict,
    /// A write lands, but its caller is told that it failed.
    Unconfirmed,
    /// A write is reported as failed, and lands seconds later.
    LateWrite,
    DuplicateDoorbell,
    LateDoorbell,
    LostDoorbell,
    /// A second runner goes for a session without a doorbell, as `dormouse chat` does.
    Rival,
    /// A platform sends a message again although it was acknowledged.
    Redelivery,
    StreamDies,
    /// The provider throttles, or finds the request too large.
    ModelRefuses,
    /// The model's reply is empty, cut short, or has careless call ids.
    OddReply,
    SendThrottled,
    SendRefused,
    /// A send times out, delivered or not.
    SendUnknown,
    PreviewFails,
}

/// What faults may lead to, and what excuses the core for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    /// A pass did not finish, while storage was failing.
    FailedPass,
    /// A doorbell could not be kept hidden, so its runner may have lost it.
    FailedHide,
}

pub struct Chaos {
    pub dice: Arc<Dice>,
    pub began: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rates: BTreeMap<Fault, f64>,
    struck: BTreeMap<Fault, u64>,
    latency: Duration,
    /// Each port call has two: one before it and one after.
    crash_points: u64,
    crash_at: Option<u64>,
    unrecovered_crash: Option<Instant>,
    longest_recovery: Duration,
    rings_without_progress: u32,
    mishaps: BTreeMap<Mishap, u64>,
    trace: Option<Vec<String>>,
    violation: Option<String>,
}

impl Chaos {
    pub fn new(seed: u64) -> Self {
        Self { dice: Arc::new(Dice::new(seed)), began: Instant::now(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// From now on only these faults strike, each with its chance at every opportunity.
    pub fn set_rates(&self, rates: impl IntoIterator<Item = (Fault, f64)>) {
        self.state().rates = rates.into_iter().collect();
    }

    /// From now on each port call takes this much longer.
    pub fn set_latency(&self, latency: Duration) {
        self.state().latency = latency;
    }

    /// Kills whichever process reaches the crash point with this number.
    pub fn crash_at(&self, point: Option<u64>) {
        self.state().crash_at = point;
    }

    pub fn crash_points(&self) -> u64 {
        self.state().crash_points
    }

    /// A session's head has been written, so whatever had crashed has been taken up again.
    pub fn note_progress(&self) {
        let mut state = self.state();
        state.rings_without_progress = 0;
        let recovery = state.unrecovered_crash.take().map(|crash| crash.elapsed());
        state.longest_recovery = state.longest_recovery.max(recovery.unwrap_or_default());
    }

    pub fn note_ring(&self) {
        self.state().rings_without_progress += 1;
        if self.state().rings_without_progress == MAX_IDLE_RINGS {
            self.violate("doorbells are ringing in a loop".into());
        }
    }

    pub fn note(&self, mishap: Mishap) {
        *self.state().mishaps.entry(mishap).or_default() += 1;
    }

    pub fn mishaps(&self, mishap: Mishap) -> u64 {
        self.state().mishaps.get(&mishap).copied().unwrap_or(0)
    }

    pub fn longest_recovery(&self) -> Duration {
        self.state().longest_recovery
    }

    pub fn struck(&self) -> BTreeMap<Fault, u64> {
        self.state().struck.clone()
    }

    pub fn count(&self, faults: &[Fault]) -> u64 {
        let state = self.state();
        faults.iter().filter_map(|fault| state.struck.get(fault)).sum()
    }

    pub fn strikes(&self, fault: Fault) -> bool {
        let rate = self.state().rates.get(&fault).copied();
        let strikes = rate.is_some_and(|rate| self.dice.chance(rate));
        if strikes {
            self.record(fault);
        }
        strikes
    }

    fn record(&self, fault: Fault) {
        *self.state().struck.entry(fault).or_default() += 1;
        self.trace(format_args!("FAULT {fault:?}"));
    }

    pub fn kill(&self, process: &Process) {
        self.record(Fault::Crash);
        self.state().unrecovered_crash.get_or_insert_with(Instant::now);
        process.kill();
    }

    /// Wraps a port call in the time that it takes, with a chance to crash or freeze on each side.
    pub async fn call<T>(&self, what: impl Display, call: impl Future<Output = T>) -> T {
        self.crash_point().await;
        let latency = self.state().latency;
        sleep(latency + self.dice.millis(1..=6)).await;
        self.trace(what);
        let output = call.await;
        sleep(self.dice.millis(1..=6)).await;
        self.crash_point().await;
        output
    }

    async fn crash_point(&self) {
        let Some(process) = Process::current() else { return };
        process.survive().await;
        let chosen = {
            let mut state = self.state();
            state.crash_points += 1;
            let rate = state.rates.get(&Fault::Crash);
            state.crash_at == Some(state.crash_points)
                || rate.is_some_and(|rate| self.dice.chance(*rate))
        };
        if chosen {
            self.kill(&process);
        } else if self.strikes(Fault::Freeze) {
            process.freeze(Duration::from_secs(self.dice.pick(&[2, 9, 15, 70, 100, 130]))).await;
        }
        process.survive().await;
    }

    pub fn start_trace(&self) {
        self.state().trace = Some(Vec::new());
    }

    pub fn trace(&self, event: impl Display) {
        if let Some(trace) = &mut self.state().trace {
            let process = Process::current().map(|process| process.name.clone());
            let (seconds, process) =
                (self.began.elapsed().as_secs_f64(), process.unwrap_or_default());
            trace.push(format!("{seconds:9.3} {process:12} {event}"));
        }
    }

    pub fn take_trace(&self) -> Vec<String> {
        self.state().trace.take().unwrap_or_default()
    }

    /// Fails the run. A panic would not do: the core catches those.
    pub fn violate(&self, promise: String) {
        self.trace(format_args!("VIOLATION {promise}"));
        self.state().violation.get_or_insert(promise);
    }

    /// The first broken promise.
    pub fn violation(&self) -> Option<String> {
        self.state().violation.clone()
    }
}
