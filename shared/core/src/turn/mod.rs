//! One pass over a session, as a state machine. Each state has a file of its own; the other
//! files serve several.

mod approval;
mod attend;
mod brief;
mod budget;
mod build;
mod bundle;
mod command;
mod compact;
mod control;
mod erase;
mod first_look;
mod forget;
mod goal;
mod inbox;
mod inherit;
mod job;
mod kept;
mod media;
mod model;
mod my;
mod outbox;
mod pack;
mod preview;
mod remember;
mod respond;
mod restore;
mod run;
mod save;
mod scheduling;
mod skills;
mod subagent;
mod trace;
mod voice;
mod window;

use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;
use tokio::time::Instant;
use tracing::Instrument;

pub(crate) use self::first_look::FirstLook;
use crate::budget::Refusal;
use crate::ids::{Scope, SessionKey};
use crate::memory::WithHistory;
use crate::memory::summary::Part;
use crate::notice::Notice;
use crate::prompt::{Prompt, Sources};
use crate::runner::{Ending, Kit};
use crate::session::Session;
use crate::store::head::OpenTurn;
use crate::store::inbox::{Waiting, has_any};
use crate::store::timeline::EventKind;
use crate::timeline::Timeline;
use crate::workspace::Workspace;
use crate::{Agent, Error, Lane, Outcome, Settings, Shift};

/// How often one turn may give up its slot: over three hours of work. Lambda's own loop
/// detection, which would end it after 16, is off for the agent function.
const MAX_HOPS: u32 = 100;

enum TurnState {
    /// Takes the session, obeys control commands, and resumes its open turn or opens the next.
    Restore(Option<Vec<Waiting>>),
    /// Loads the window. It is moved, and what leaves it summarised, when the runner needs room.
    Compact,
    /// Answers a command that waited its turn.
    Command,
    /// Builds the prompt and freezes it.
    Build,
    /// Calls the model and its tools.
    Run(Prompt, Kit),
    /// Closes the turn and puts its reply in the outbox, atomically.
    Save(Box<Closing>),
    /// Empties the outbox.
    Respond,
    /// Releases the session and says what is left.
    Done,
}

enum Closing {
    Ran(Ending),
    Commanded(Notice),
    Told(Vec<Notice>),
    GaveUp(Notice),
}

/// Why a state ended early.
enum Halt {
    /// `/stop` or `/new` has closed the turn.
    Closed,
    /// The turn waits for an owner's approval.
    Parked,
    OverBudget(Refusal),
    /// The turn stays open, for another invocation to carry on.
    OutOfTime,
    Shutdown,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl TurnState {
    fn name(&self) -> &'static str {
        match self {
            Self::Restore(_) => "RESTORE",
            Self::Compact => "COMPACT",
            Self::Command => "COMMAND",
            Self::Build => "BUILD",
            Self::Run(..) => "RUN",
            Self::Save(_) => "SAVE",
            Self::Respond => "RESPOND",
            Self::Done => "DONE",
        }
    }

    fn save(closing: Closing) -> Self {
        Self::Save(Box::new(closing))
    }
}

struct Turn<'a> {
    /// As the config has it.
    base: &'a Agent,
    /// On the session's own model and with its own tuning, once RESTORE is over.
    agent: &'a Agent,
    /// Those of `agent`, before the tuning.
    configured: &'a Settings,
    shift: &'a Shift,
    lane: Lane,
    session: Session,
    preview: preview::Preview,
    began: Instant,
    next_poll: Instant,
    /// This pass has recorded a reply or a result.
    advanced: bool,
    /// The history may be what kept killing this turn, so it runs without.
    without_history: bool,
    /// The last message taken was part of an album, and more parts may follow.
    album_open: bool,
    stale_answers: u32,
    /// A scope, and the zone that it has set.
    zone: Option<(Scope, Option<TimeZone>)>,
    /// Until then, the turn's first model call trusts the look at the inbox that opened it.
    inbox_known_until: Option<Instant>,
    /// Read beside the window, for BUILD.
    sources: Option<Sources>,
    timeline: Timeline,
    traced: Vec<trace::Traced>,
}

enum Next {
    State(TurnState),
    End(Outcome),
}

pub(crate) async fn pass(
    agent: &Agent,
    key: &SessionKey,
    lane: Lane,
    shift: &Shift,
    FirstLook { head, messages, zone }: FirstLook,
) -> Result<Outcome, Error> {
    let session = Session::of(head, agent, key, shift).await?;
    if let Some(left) = session.taken_for() {
        return Ok(Outcome::Taken(left));
    }
    let own = OnceLock::new();
    let mut turn = Turn { zone, ..Turn::new(agent, shift, lane, session) };
    let mut state = TurnState::Restore(messages);
    loop {
        // Only now is it known what kind of turn this is.
        if matches!(state, TurnState::Compact)
            && let Some(agents) = turn.own_agents().await
        {
            let (configured, tuned) = own.get_or_init(|| agents);
            (turn.configured, turn.agent) = (&configured.settings, tuned);
        }
        let id = turn.session.head.turn.as_ref().map(|open| open.id.as_str());
        let span = tracing::info_span!("turn", state = state.name(), session = %key, turn = id);
        let (entered, mark) = (Instant::now(), turn.timeline.begin(EventKind::State, state.name()));
        let next = turn.step(state).instrument(span.clone()).await;
        turn.timeline.end_state(mark);
        tracing::info!(parent: &span, ms = entered.elapsed().as_millis() as u64, "state finished");
        // The worker logs it too, but knows neither the session nor the turn.
        if let Some(error) = next.as_ref().err().filter(|it| !matches!(it, Error::Fenced)) {
            tracing::warn!(parent: &span, %error, "a state failed");
        }
        match next {
            Ok(Next::State(next)) => state = next,
            Ok(Next::End(outcome)) => return Ok(outcome),
            Err(error @ Error::Storage(_)) => {
                // Should this fail too, the lease runs out.
                turn.session.abandon(agent).await.ok();
                return Err(error);
            }
            Err(error) => return Err(error),
        }
    }
}

impl<'a> Turn<'a> {
    fn new(agent: &'a Agent, shift: &'a Shift, lane: Lane, session: Session) -> Self {
        let began = Instant::now();
        Self {
            base: agent,
            agent,
            configured: &agent.settings,
            shift,
            lane,
            session,
            preview: preview::Preview::default(),
            began,
            next_poll: began + shift.poll,
            advanced: false,
            without_history: false,
            album_open: false,
            stale_answers: 0,
            zone: None,
            inbox_known_until: None,
            sources: None,
            timeline: Timeline::new(agent.services.clock.clone()),
            traced: Vec::new(),
        }
    }

    async fn step(&mut self, state: TurnState) -> Result<Next, Error> {
        if let (TurnState::Compact, Some(open)) = (&state, &self.session.head.turn) {
            self.trace(&open.clone(), false);
        }
        let next = match state {
            TurnState::Restore(messages) => self.restore(messages).await,
            TurnState::Compact => self.compact().await,
            TurnState::Command => self.command().await,
            TurnState::Build => self.build().await,
            TurnState::Run(prompt, kit) => self.run(&prompt, &kit).await,
            TurnState::Save(closing) => self.save(*closing).await,
            TurnState::Respond => self.respond().await,
            TurnState::Done => return self.done().await.map(Next::End),
        };
        Ok(Next::State(match next {
            Ok(next) => next,
            Err(Halt::Closed | Halt::Parked) => TurnState::Respond,
            Err(Halt::OverBudget(refusal)) => {
                TurnState::save(Closing::GaveUp(self.agent.tell_of(refusal)))
            }
            Err(Halt::OutOfTime) => self.hand_over(true).await?,
            Err(Halt::Shutdown) => self.hand_over(false).await?,
            Err(Halt::Failed(error)) => return Err(error),
        }))
    }

    /// Leaves the turn open. DONE commits this, with the release of the lease.
    async fn hand_over(&mut self, out_of_time: bool) -> Result<TurnState, Error> {
        self.settle_preview().await?;
        match &mut self.session.head.turn {
            Some(open) if out_of_time && open.hops >= MAX_HOPS => {
                return Ok(TurnState::save(Closing::GaveUp(Notice::TooLong)));
            }
            Some(open) if out_of_time => (open.hops, open.yielded) = (open.hops + 1, true),
            // A shutdown is not the turn's fault, so it does not use up an attempt.
            Some(open) => open.stalls = open.stalls.saturating_sub(1),
            None => {}
        }
        Ok(TurnState::Done)
    }

    async fn done(&mut self) -> Result<Outcome, Error> {
        let worked = self.session.renew_at.is_some();
        self.stage_traces().await?;
        self.session.release().await?;
        let (head, services) = (&self.session.head, &self.agent.services);
        if let Some(open) = head.runnable() {
            let lane = if open.needs_background_lane() { Lane::Background } else { Lane::Chat };
            return Ok(Outcome::More(lane));
        }
        if !head.outbox.is_empty() {
            let wait = services.until(head.busy_until());
            return Ok(if wait.is_zero() {
                Outcome::More(Lane::Chat)
            } else {
                Outcome::Later(wait)
            });
        }
        // This pass may have used up the doorbell of a message that it did not get to.
        if worked && has_any(&*services.table, &self.session.key).await? {
            return Ok(Outcome::More(Lane::Chat));
        }
        Ok(if head.goal_needs_round() { Outcome::More(Lane::Background) } else { Outcome::Idle })
    }

    fn open(&mut self) -> Result<&mut OpenTurn, Halt> {
        self.session.head.turn.as_mut().ok_or(Halt::Closed)
    }

    fn workspace(&self, open: &OpenTurn) -> Workspace {
        let (agent, scope) = (self.agent, &self.session.head.scope);
        let files = WithHistory::new(agent.storage(), scope, Part::max_bytes(agent));
        Workspace::new(Arc::new(files), agent.builtin, scope, &open.sender)
            .with_project_of(&open.route)
    }

    /// Notices in the session's language, a paragraph each.
    fn say(&self, notices: &[Notice]) -> String {
        let language =
            self.agent.settings.language.or(self.session.head.language).unwrap_or_default();
        notices.iter().map(|notice| notice.text(language)).collect::<Vec<_>>().join("\n\n")
    }
}
