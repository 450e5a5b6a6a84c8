//! A conversation's turns, run in this process.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dormouse_core::ids::{Scope, SessionKey};
use dormouse_core::mailbox::Mailbox;
use dormouse_core::ports::{Route, TurnEvent};
use dormouse_core::{Agent, Error, Lane, Outcome, Shift};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::subagents::Subagents;

/// The runner that holds the session may finish long before its lease does.
const MAX_WAIT: Duration = Duration::from_millis(300);
const DREAM_POLL: Duration = Duration::from_secs(60);
const HANDOVER: Duration = Duration::from_secs(2);

/// With the client whose turn it is.
pub(super) type ClientEvent = (Option<String>, TurnEvent);
type Listener = (SessionKey, UnboundedSender<ClientEvent>);

/// The conversations that follow an agent's turns, whichever task runs them.
#[derive(Clone)]
pub(crate) struct Listeners(Arc<Mutex<Vec<Listener>>>);

impl Listeners {
    pub(crate) fn of(agent: &mut Agent) -> Self {
        let listeners = Self(Arc::default());
        let shared = listeners.0.clone();
        let observer = move |route: &Route, event: &TurnEvent| {
            let listeners = shared.lock().unwrap_or_else(PoisonError::into_inner);
            for (_, sender) in listeners.iter().filter(|(key, _)| key.as_str() == route.chat) {
                // Nobody listens once the conversation has closed.
                let _ = sender.send((route.thread.clone(), event.clone()));
            }
        };
        let mailbox = Mailbox::new(agent.services.clone(), agent.files.clone());
        let observed = mailbox.observed(Arc::new(observer));
        agent.channels.insert(Mailbox::CHANNEL.to_owned(), Arc::new(observed));
        listeners
    }

    fn add(&self, session: &SessionKey) -> UnboundedReceiver<ClientEvent> {
        let (sender, events) = unbounded_channel();
        let mut listeners = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        listeners.retain(|(_, sender)| !sender.is_closed());
        listeners.push((session.clone(), sender));
        events
    }
}

enum Runner {
    Idle,
    Due(Instant),
    Running(JoinHandle<Result<Outcome, Error>>),
    Ended(Result<Result<Outcome, Error>, JoinError>),
}

pub(crate) struct Passes {
    pub agent: Agent,
    pub session: SessionKey,
    /// The last pass found the session taken.
    pub taken: bool,
    events: UnboundedReceiver<ClientEvent>,
    runner: Runner,
    /// How many more passes may find nothing to do without that proving it: one may have begun
    /// before the last message came, and one may lose the message to another process.
    doubts: u8,
    has_spoken: bool,
    subagents: Subagents,
    shift: Shift,
}

impl Passes {
    /// The first takes up whatever an earlier run left unfinished.
    pub(crate) fn new(agent: Agent, listeners: &Listeners, session: SessionKey) -> Self {
        Self {
            agent,
            events: listeners.add(&session),
            session,
            taken: false,
            runner: Runner::Due(Instant::now()),
            doubts: 0,
            has_spoken: false,
            subagents: Subagents::default(),
            shift: Shift::local(CancellationToken::new()),
        }
    }

    /// Runs the owner's Dream whenever it is due, since there may be no `serve` to do it. Nothing
    /// waits for it: one that is cut off is taken up by the next.
    pub(crate) fn dream_meanwhile(&self) {
        let (agent, shift) = (self.agent.clone(), self.shift.clone());
        tokio::spawn(async move {
            while !shift.shutdown.is_cancelled() {
                if let Err(error) = agent.dream_if_due(&Scope::Owner, &shift).await {
                    tracing::warn!(%error, "Dream could not run");
                }
                sleep(DREAM_POLL).await;
            }
        });
    }

    /// A message has been stored.
    pub(crate) fn wake(&mut self) {
        (self.has_spoken, self.doubts) = (true, 2);
        if matches!(self.runner, Runner::Idle | Runner::Due(_)) {
            self.runner = Runner::Due(Instant::now());
        }
    }

    pub(crate) fn events(&mut self) -> Vec<ClientEvent> {
        std::iter::from_fn(|| self.events.try_recv().ok()).collect()
    }

    pub(crate) async fn follow(&mut self, subagents: &[(SessionKey, bool)]) -> anyhow::Result<()> {
        self.subagents.follow(subagents, &self.agent, &self.shift).await
    }

    pub(crate) fn subagents_at_work(&self) -> usize {
        self.subagents.running()
    }

    /// Begins a pass if one is due. Says whether an answer that is awaited can still come.
    pub(crate) fn advance(&mut self, awaits: bool, goes_on: bool) -> bool {
        match self.runner {
            // Whatever else the session has to do is someone else's to wait for.
            Runner::Due(_) if self.has_spoken && !awaits && !goes_on => self.runner = Runner::Idle,
            Runner::Due(due) if due <= Instant::now() => self.begin(),
            Runner::Idle if goes_on => self.runner = Runner::Due(Instant::now() + MAX_WAIT),
            Runner::Idle => return false,
            _ => {}
        }
        true
    }

    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.runner, Runner::Idle) && self.subagents.running() == 0
    }

    /// Lets go of a running turn, so that the next runner need not wait out its lease.
    pub(crate) async fn close(self) {
        self.shift.shutdown.cancel();
        let handover = async {
            if let Runner::Running(pass) = self.runner {
                let _ = pass.await;
            }
            self.subagents.close().await;
        };
        // Leaving without it is as safe as a crash.
        let _ = timeout(HANDOVER, handover).await;
    }

    fn begin(&mut self) {
        let (agent, session) = (self.agent.clone(), self.session.clone());
        let shift = self.shift.clone();
        let pass = async move { agent.pass(&session, Lane::Background, &shift).await };
        self.runner = Runner::Running(tokio::spawn(pass));
    }

    /// Waits for `longest`, or until the running pass ends.
    pub(crate) async fn pause(&mut self, longest: Duration) {
        let Runner::Running(pass) = &mut self.runner else { return sleep(longest).await };
        if let Ok(outcome) = timeout(longest, pass).await {
            self.runner = Runner::Ended(outcome);
        }
    }

    /// Takes the outcome of a pass that has ended.
    pub(crate) async fn reap(&mut self) -> anyhow::Result<()> {
        let outcome = match std::mem::replace(&mut self.runner, Runner::Idle) {
            Runner::Ended(outcome) => outcome,
            Runner::Running(pass) if pass.is_finished() => pass.await,
            other => {
                self.runner = other;
                return Ok(());
            }
        };
        self.taken = matches!(outcome, Ok(Ok(Outcome::Taken(_))));
        let wait = match outcome? {
            Ok(Outcome::Idle) if self.doubts == 0 => return Ok(()),
            Ok(Outcome::Idle) => {
                self.doubts -= 1;
                Duration::ZERO
            }
            Ok(Outcome::More(_)) => Duration::ZERO,
            Ok(Outcome::Later(wait) | Outcome::Taken(wait)) => wait.min(MAX_WAIT),
            Err(Error::Fenced) => MAX_WAIT,
            Err(error) => return Err(error.into()),
        };
        self.runner = Runner::Due(Instant::now() + wait);
        Ok(())
    }
}
