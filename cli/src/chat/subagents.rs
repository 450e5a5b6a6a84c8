//! Runs a conversation's subagents, since there may be no `serve` to do it.

use std::collections::BTreeMap;
use std::time::Duration;

use dormouse_core::ids::SessionKey;
use dormouse_core::{Agent, Error, Lane, Outcome, Shift};
use tokio::task::JoinHandle;
use tokio::time::sleep;

/// Another process may let go of a subagent long before its lease ends.
const MAX_WAIT: Duration = Duration::from_secs(1);

enum State {
    /// Another client's.
    Watched,
    Running(JoinHandle<Result<(), Error>>),
    Finished,
}

#[derive(Default)]
pub(super) struct Subagents(BTreeMap<SessionKey, State>);

impl Subagents {
    /// Starts those of `listed` that are ours. One that has left the list may have been cancelled,
    /// which takes it a pass to learn, whoever's it was.
    pub(super) async fn follow(
        &mut self,
        listed: &[(SessionKey, bool)],
        agent: &Agent,
        shift: &Shift,
    ) -> anyhow::Result<()> {
        let ours = |key: &SessionKey| listed.iter().find(|(known, _)| known == key).map(|it| it.1);
        for (session, _) in listed {
            self.0.entry(session.clone()).or_insert(State::Watched);
        }
        for (session, state) in &mut self.0 {
            match state {
                State::Watched if ours(session) != Some(false) => {
                    let work = run(agent.clone(), session.clone(), shift.clone());
                    *state = State::Running(tokio::spawn(work));
                }
                State::Running(work) if work.is_finished() => {
                    let outcome = work.await;
                    // After an error it is started again, if the conversation goes on.
                    *state = State::Watched;
                    outcome??;
                    *state = State::Finished;
                }
                _ => {}
            }
        }
        self.0.retain(|key, state| ours(key).is_some() || !matches!(state, State::Finished));
        Ok(())
    }

    pub(super) fn running(&self) -> usize {
        self.0.values().filter(|state| matches!(state, State::Running(_))).count()
    }

    /// Waits for them to let go, once the shift has been told to end.
    pub(super) async fn close(self) {
        for state in self.0.into_values() {
            if let State::Running(work) = state {
                // Whatever went wrong, the next runner takes the turn up.
                let _ = work.await;
            }
        }
    }
}

async fn run(agent: Agent, session: SessionKey, shift: Shift) -> Result<(), Error> {
    while !shift.shutdown.is_cancelled() {
        let wait = match agent.pass(&session, Lane::Background, &shift).await {
            Ok(Outcome::Idle) => break,
            Ok(Outcome::More(_)) => Duration::ZERO,
            Ok(Outcome::Later(wait) | Outcome::Taken(wait)) => wait.min(MAX_WAIT),
            Err(Error::Fenced) => MAX_WAIT,
            Err(error) => return Err(error),
        };
        sleep(wait).await;
    }
    Ok(())
}
