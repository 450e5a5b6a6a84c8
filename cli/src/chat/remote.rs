//! A conversation's turns, run by a stack and watched from here.

use std::time::Duration;

use anyhow::ensure;
use dormouse_core::ids::SessionKey;
use dormouse_core::mailbox::Mail;
use dormouse_core::ports::TurnEvent;
use dormouse_core::relay::{Batch, Follower};
use dormouse_core::{Error, Services, Underway};
use tokio::time::Instant;

use super::passes::ClientEvent;

/// Between looks, each of which reads the head, the mail and any stream.
const POLL: Duration = Duration::from_millis(300);
/// Longer than a cold start.
const WARN_AFTER: Duration = Duration::from_secs(15);
/// Longer than a crashed turn takes to be resumed, and than the tick takes to find a message.
const GIVE_UP_AFTER: Duration = Duration::from_secs(120);

pub(super) struct Remote {
    pub stack: String,
    /// Only a person watches a reply being written.
    stream: Option<Stream>,
    next_look: Instant,
    /// The last sign that the agent works on the session.
    heard: Instant,
    warned: bool,
    pub settled: bool,
    pub subagents: usize,
}

struct Stream {
    follower: Follower,
    /// Of turns after the one whose reply is about to be shown.
    held: Vec<Batch>,
    /// The last turn whose reply has come. Turns' names sort by time.
    answered: String,
    /// There is text that a restart would void.
    writing: bool,
}

impl Remote {
    pub(super) fn new(stack: &str) -> Self {
        Self {
            stack: stack.to_owned(),
            stream: None,
            next_look: Instant::now(),
            heard: Instant::now(),
            warned: false,
            settled: false,
            subagents: 0,
        }
    }

    /// Call it before the first look, which must come before the first message.
    pub(super) fn stream(&mut self, services: &Services, session: &SessionKey) {
        let follower = Follower::new(services.clone(), session.clone());
        let (held, answered, writing) = Default::default();
        self.stream = Some(Stream { follower, held, answered, writing });
    }

    /// A message has been stored.
    pub(super) async fn wake(&mut self, services: &Services, session: &SessionKey) {
        if let Err(error) = services.ring(session).await {
            tracing::warn!(%error, "could not ring the queue, so the message waits for the tick");
        }
        (self.settled, self.heard) = (false, Instant::now());
    }

    pub(super) fn is_due(&mut self) -> bool {
        if std::mem::take(&mut self.settled) {
            (self.heard, self.warned) = (Instant::now(), false);
            return true;
        }
        self.next_look <= Instant::now()
    }

    pub(super) fn follow(&mut self, underway: &Underway) {
        self.subagents = underway.subagents.iter().filter(|(_, ours)| *ours).count();
        // A subagent holds its own session, not this one.
        if underway.busy || self.subagents > 0 {
            self.heard = Instant::now();
        }
    }

    /// Those that belong before `mail`.
    pub(super) async fn events(&mut self, mail: &[Mail]) -> Result<Vec<ClientEvent>, Error> {
        let Some(stream) = &mut self.stream else { return Ok(Vec::new()) };
        stream.held.extend(stream.follower.poll().await?);
        stream.held.retain(|batch| batch.turn > stream.answered);
        let ending = mail.iter().filter_map(|mail| Some(&mail.report.as_ref()?.turn)).max();
        let mut events = Vec::new();
        for batch in stream.held.extract_if(.., |it| ending.is_none_or(|turn| it.turn <= *turn)) {
            for (index, event) in batch.events.into_iter().enumerate() {
                // Every pass opens with one, in case the pass before it was cut off.
                if index == 0 && event == TurnEvent::Restart && !stream.writing {
                    continue;
                }
                stream.writing = matches!(event, TurnEvent::Text(_));
                events.push((batch.client.clone(), event));
            }
        }
        if let Some(turn) = ending {
            (stream.answered, stream.writing) = (turn.max(&stream.answered).clone(), false);
        }
        Ok(events)
    }

    /// Ends a look, and gives any warning. Only a look that begins after the last answer can tell
    /// whether that answer's turn left work behind, so one that brought `mail` settles nothing.
    pub(super) fn advance(&mut self, expects: bool, mail: bool) -> anyhow::Result<Option<String>> {
        let now = Instant::now();
        self.settled = !expects && !mail;
        self.next_look = if expects { now + POLL } else { now };
        if mail || !expects {
            self.heard = now;
        }
        let (silence, stack) = (now - self.heard, &self.stack);
        let advice = || format!("`dormouse --stack {stack} status` shows what is waiting");
        self.settled |= silence >= GIVE_UP_AFTER;
        ensure!(
            silence < GIVE_UP_AFTER,
            "stack {stack} has not answered for 2 minutes. The message is stored, and a later chat \
             will show its reply. {}, and the agent function's log says why",
            advice()
        );
        let warns = silence >= WARN_AFTER && !std::mem::replace(&mut self.warned, true);
        Ok(warns.then(|| format!("stack {stack} has not taken the message up yet; {}", advice())))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_silence_is_warned_of_once_and_then_given_up_on() {
        let mut remote = Remote::new("prod");
        advance(GIVE_UP_AFTER).await;
        remote.follow(&Underway { busy: true, ..Underway::default() });
        assert_eq!(remote.advance(true, false).unwrap(), None);

        advance(WARN_AFTER).await;
        assert!(remote.advance(true, false).unwrap().unwrap().contains("--stack prod status"));
        assert_eq!(remote.advance(true, false).unwrap(), None);

        advance(GIVE_UP_AFTER - WARN_AFTER).await;
        assert!(remote.advance(true, false).unwrap_err().to_string().contains("is stored"));
        assert!(remote.settled);
    }
}
