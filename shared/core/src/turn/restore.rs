//! RESTORE. Its first commit counts the attempt, before anything that could kill the process.

use std::time::Duration;

use jiff::Timestamp;

use super::{Closing, Halt, Turn, TurnState};
use crate::command::Command;
use crate::ids::Sender;
use crate::notice::Notice;
use crate::ports::{Purpose, Route};
use crate::store::head::{OpenTurn, Progress};
use crate::store::inbox::{Request, Waiting};
use crate::store::message::Message;
use crate::store::work::Cause;
use crate::{Error, Lane, access, text};

/// A turn that has been resumed this often with no progress is closed.
const MAX_STALLS: u32 = 3;
/// With the doubling pauses between them, an outage of three to four minutes.
const MAX_FAILURES: u32 = 8;
const LATE: Duration = Duration::from_secs(3600);

impl Turn<'_> {
    pub(super) async fn restore(
        &mut self,
        messages: Option<Vec<Waiting>>,
    ) -> Result<TurnState, Halt> {
        let head = &self.session.head;
        // A wait for an owner is no delay of ours.
        let last_worked = head.parked().map_or(head.written, |_| self.agent.services.clock.now());
        let is_at_rest = head.turn.is_none() && head.rings.is_empty();
        if !head.rings.is_empty() {
            self.session.commit().await?;
        }
        let waiting = match messages.filter(|_| is_at_rest) {
            Some(messages) => {
                self.inbox_known_until = Some(self.next_poll);
                messages
            }
            None => self.read_inbox().await?,
        };
        let (head, in_chat_lane) = (&self.session.head, self.lane == Lane::Chat);
        if let Some(parked) = head.parked() {
            return self.review_request(parked.clone(), waiting).await;
        }
        match &head.turn {
            Some(open) if open.needs_background_lane() && in_chat_lane => Ok(TurnState::Respond),
            Some(_) => self.resume(last_worked).await,
            None if !head.outbox.is_empty() => Ok(TurnState::Respond),
            None if !waiting.is_empty() => self.open_turn(waiting).await,
            None if head.goal_needs_round() && !in_chat_lane => self.open_round().await,
            None => Ok(TurnState::Respond),
        }
    }

    async fn resume(&mut self, last_worked: Timestamp) -> Result<TurnState, Halt> {
        self.learn_zone(None).await?;
        let open = self.open()?;
        if open.stalls >= MAX_STALLS || open.failures > MAX_FAILURES {
            return Ok(TurnState::save(Closing::GaveUp(Notice::Stalled)));
        }
        open.stalls += 1;
        open.yielded = false;
        let OpenTurn { stalls, failures, hops, .. } = *open;
        tracing::info!(stalls, failures, hops, "resuming a turn");
        self.without_history = stalls == MAX_STALLS || failures == MAX_FAILURES;
        self.excuse_if_late(last_worked)?;
        self.session.commit().await?;
        Ok(TurnState::Compact)
    }

    async fn open_turn(&mut self, waiting: Vec<Waiting>) -> Result<TurnState, Halt> {
        let mut waiting = waiting.into_iter();
        let mut first = waiting.next().ok_or(Halt::Closed)?;
        self.learn_zone(first.entry.scope.clone()).await?;
        if !self.admit_run(&mut first).await? || !self.admit_report(&first).await? {
            return Err(Halt::Closed);
        }
        let (entry, arrived) = (&first.entry, first.entry.arrived);
        let heirloom = self.heirloom(entry).await?;
        // Someone who has become an owner, or ceased to be one, takes no history or work along.
        if let Some(scope) = entry.scope.as_ref().filter(|scope| **scope != self.session.head.scope)
        {
            self.end_background_work()?;
            if !self.claim_history(entry, scope)? {
                self.session.leave_scope()?;
            }
            (self.session.head.scope, self.session.head.model) = (scope.clone(), None);
        }
        self.inherit(heirloom)?;
        let cause = match &entry.request {
            Request::Task(task) => task.cause.clone(),
            Request::Report { .. } => Cause::Report,
            _ => Cause::Chat,
        };
        let must_move = cause.is_background() && self.lane == Lane::Chat;
        self.begin(entry.sender.clone(), entry.route.clone(), cause);
        let mut command = entry.command();
        if let Some(Command::Goal { text }) = command
            && self.refusal_of_goal(text, &entry.sender).is_none()
        {
            self.set_goal(entry, text);
            command = None;
        }
        if let Some(said) = command.and(entry.said()) {
            self.learn_language(entry);
            self.open_window(entry);
            self.session.stage(first.removal());
            let open = self.open()?;
            open.command = Some(text::prefix(&said.text, 1024).to_owned());
            open.answers.push(entry.id.clone());
        } else {
            if let Some(brief) = entry.said().and_then(|said| said.brief.clone()) {
                let head = &mut self.session.head;
                head.next_seq = head.next_seq.saturating_add(brief.earlier);
                let (first_seq, open) = (head.next_seq, self.open()?);
                (open.first_seq, open.brief) = (first_seq, Some(brief));
            }
            self.take(first)?;
            // Reports in it may be unwanted by now, so those wait for the next look.
            self.join(waiting.take_while(|next| next.entry.said().is_some()).collect())?;
        }
        self.excuse_if_late(arrived)?;
        self.session.commit().await?;
        Ok(if must_move { TurnState::Respond } else { TurnState::Compact })
    }

    /// Whether someone who asked for work a while ago would be heard now, with the same rights.
    pub(super) async fn keeps_rights(&self, sender: &Sender, route: &Route) -> Result<bool, Error> {
        let now = access::standing(self.agent, sender, route, &self.session.head.scope).await?;
        Ok(now.is_some_and(|(now, _)| now.owner || !sender.owner))
    }

    /// Stages a turn with nothing in it yet.
    pub(super) fn begin(&mut self, sender: Sender, route: Route, cause: Cause) {
        self.session.head.turn = Some(OpenTurn {
            id: self.agent.services.random.id(),
            opened: self.agent.services.clock.now(),
            sender,
            route,
            cause,
            answers: Vec::new(),
            first_seq: self.session.head.next_seq,
            command: None,
            brief: None,
            frozen: false,
            stalls: 0,
            failures: 0,
            hops: 0,
            yielded: false,
            live: None,
            parked: None,
            requests: 0,
            progress: Progress::default(),
        });
    }

    pub(super) fn lateness(&self, since: Timestamp) -> Option<Notice> {
        let late = self.agent.services.since(since);
        (late >= LATE).then_some(Notice::Late { hours: late.as_secs() / 3600 })
    }

    /// Tells the chat, and the model too, since what was asked may no longer be wanted.
    fn excuse_if_late(&mut self, since: Timestamp) -> Result<(), Halt> {
        let Some(notice) = self.lateness(since) else { return Ok(()) };
        let open = self.open()?;
        let (route, for_model) = (open.route.clone(), open.command.is_none());
        if !open.cause.is_background() {
            self.post(&route, Purpose::Aside, &self.say(&[notice]), Vec::new(), None)?;
        }
        if for_model {
            let now = self.local_time(self.agent.services.clock.now());
            self.session.append(Message::note(format!(
                "you were interrupted for hours; it is now {now}"
            )))?;
        }
        Ok(())
    }
}
