//! RUN: the turn as the runner's host.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Closing, Halt, Turn, TurnState};
use crate::history::{Past, Relief};
use crate::notice::Notice;
use crate::ports::Purpose;
use crate::prompt::Prompt;
use crate::runner::{Host, Kit, Runner, SessionTool, Step};
use crate::store::message::Recorded;

/// An album has no end marker: it is over when this long passes with no new part.
const ALBUM_QUIET: Duration = Duration::from_millis(1500);
/// So that someone who keeps typing still gets an answer.
const MAX_STALE_ANSWERS: u32 = 3;

impl Turn<'_> {
    pub(super) async fn run(&mut self, prompt: &Prompt, kit: &Kit) -> Result<TurnState, Halt> {
        let open = self.open()?.clone();
        let runner = Runner {
            agent: self.agent,
            account: &self.account(),
            prompt,
            kit,
            workspace: &self.workspace(&open),
            scope: &self.session.head.scope.clone(),
            turn_id: &open.id,
            turn_start: open.first_seq,
            sender: &open.sender,
            route: &open.route,
            emit: &self.event_sink(&open),
        };
        let mut ending = runner.run(self, open.progress.clone()).await?;
        let lost_history =
            self.without_history && ending.window_start > self.session.head.window_start;
        if lost_history && !ending.notices.contains(&Notice::HistorySetAside) {
            ending.notices.insert(0, Notice::HistorySetAside);
        }
        Ok(TurnState::save(Closing::Ran(ending)))
    }

    /// A pass always makes a step before it yields, so that yielding cannot starve a turn.
    pub(super) fn check_time(&self) -> Result<(), Halt> {
        if self.shift.shutdown.is_cancelled() {
            Err(Halt::Shutdown)
        } else if self.shift.past_deadline()
            || (self.advanced && self.began.elapsed() >= self.shift.slice)
        {
            Err(Halt::OutOfTime)
        } else {
            Ok(())
        }
    }
}

impl Host for Turn<'_> {
    type Halt = Halt;

    fn transcript(&self) -> &[Recorded] {
        &self.session.transcript
    }

    fn past(&self) -> Past<'_> {
        Past {
            summary: self.summary_in(&self.session.transcript),
            shrunk: self.session.head.shrunk,
        }
    }

    async fn make_room(&mut self, relief: Relief) -> Result<(), Halt> {
        self.relieve(relief).await
    }

    fn next_seq(&self) -> u64 {
        self.session.head.next_seq
    }

    async fn record(&mut self, step: Step) -> Result<(), Halt> {
        let Step { progress, messages, sends } = step;
        if messages.is_empty() {
            // An intent: better to hand over now than to be cut off inside a side effect.
            self.check_time()?;
        }
        let words: Vec<_> = sends.iter().map(|(to, it)| (to.clone(), it.in_words())).collect();
        let mut letters = Vec::new();
        for (route, payload) in sends {
            let pieces = self.pieces(&route, payload).await?;
            letters.push(self.letter(&route, Purpose::Aside, pieces));
        }
        let advanced = !messages.is_empty();
        let open = self.open()?;
        open.progress = progress;
        if advanced {
            open.note_progress();
            self.advanced = true;
        }
        for message in messages {
            self.session.append(message)?;
        }
        for letter in letters {
            self.enqueue(letter)?;
        }
        self.note_sends(&words)?;
        Ok(self.session.commit().await?)
    }

    async fn wait<F: Future>(&mut self, work: F, side_effects: bool) -> Result<F::Output, Halt> {
        self.attend(work, side_effects).await
    }

    async fn before_model(&mut self) -> Result<(), Halt> {
        if self.inbox_known_until.take().is_none_or(|until| until <= Instant::now()) {
            self.take_follow_ups().await?;
        }
        while std::mem::take(&mut self.album_open) {
            self.attend(tokio::time::sleep(ALBUM_QUIET), false).await?;
            self.take_follow_ups().await?;
        }
        self.fetch_media().await?;
        self.deliver_asides().await?;
        self.check_time()
    }

    async fn answer_is_stale(&mut self) -> Result<bool, Halt> {
        let stale = self.stale_answers < MAX_STALE_ANSWERS && self.take_follow_ups().await?;
        self.stale_answers += u32::from(stale);
        Ok(stale)
    }

    fn max_steps(&self) -> u32 {
        if self.run_is_spent() {
            return 0;
        }
        let head = &self.session.head;
        let for_goal = head.turn.as_ref().and_then(|open| self.steps_for_goal(open));
        head.tuning.apply(self.configured).max_iterations.min(for_goal.unwrap_or(u32::MAX))
    }

    fn act(
        &mut self,
        tool: SessionTool,
        arguments: &Value,
    ) -> Result<Result<String, String>, Halt> {
        self.open()?;
        match tool {
            SessionTool::Spawn => self.spawn(arguments),
            SessionTool::My => Ok(self.my(arguments)),
            SessionTool::UpdateGoal => Ok(self.update_goal(arguments)),
        }
    }

    async fn park(&mut self, index: usize, tool: &str, arguments: &Value) -> Result<(), Halt> {
        if self.has_follow_up().await? {
            return Ok(());
        }
        self.ask_approval(index, tool, arguments).await?;
        Err(Halt::Parked)
    }
}
