//! A turn that is a job's run. A job runs in a session of its own, and what it has to say is
//! posted to its chat. A trigger runs in the chat itself.

use super::{Closing, Turn};
use crate::notice::{BudgetNotice, Notice, ScheduleNotice};
use crate::ports::{Purpose, Route, Usage};
use crate::store::head::OpenTurn;
use crate::store::inbox::{Entry, Request, Waiting};
use crate::store::job::{Job, LastRun, Pause, Run, RunKind};
use crate::store::message::{Message, UserMessage};
use crate::store::work::{Cause, Task};
use crate::{Error, access, schedule, text};

/// In a row, before a job is paused.
const MAX_FAILURES: u32 = 3;
/// However it is escaped, it fits an inbox entry. The longest reply by default is shorter.
const MAX_POST_BYTES: usize = 140 * 1024;
const MAX_REMEMBERED_BYTES: usize = 1000;

/// What counting a run against its job has shown.
#[derive(Default)]
pub(super) struct Verdict {
    paused: Option<Notice>,
    /// The chat has been told today that the budget keeps this job from running.
    old_news: bool,
}

impl Turn<'_> {
    /// If `waiting` is a run, gives it its maker's present rights and a clean slate, or drops it
    /// if it is no longer wanted. Says whether a turn should open.
    pub(super) async fn admit_run(&mut self, waiting: &mut Waiting) -> Result<bool, Error> {
        let (agent, entry) = (self.agent, &mut waiting.entry);
        let (Request::Task(Task { cause: Cause::Job { run }, .. }), Some(scope)) =
            (&entry.request, &entry.scope)
        else {
            return Ok(true);
        };
        let key = schedule::key_of_run(scope, run);
        let wanted = run.kind == RunKind::Once
            || agent.services.job(&key).await?.is_some_and(|(job, _)| job.paused.is_none());
        match access::standing(agent, &entry.sender, &entry.route, scope).await? {
            _ if !wanted => {}
            Some((mut sender, present)) if present == *scope && agent.may_keep_jobs(&sender) => {
                // Every member of a group has seen the URL.
                sender.owner &= run.kind != RunKind::Trigger || entry.route.direct;
                entry.sender = sender;
                if run.chat != self.session.key {
                    self.session.head.start_epoch();
                    self.session.head.language = run.language;
                }
                return Ok(true);
            }
            _ => agent.stop_for_its_maker(&key).await?,
        }
        self.session.stage_delete(waiting.key.clone());
        self.session.commit().await?;
        Ok(false)
    }

    fn tokens_used(&self, open: &OpenTurn) -> u64 {
        let own = self.session.transcript.iter().filter(|known| known.seq >= open.first_seq);
        own.fold(0, |sum: u64, recorded| match &recorded.message {
            Message::Assistant(reply) => sum.saturating_add(fresh_tokens(reply.usage)),
            _ => sum,
        })
    }

    /// A run that uses a whole day's tokens by itself has to wrap up.
    pub(super) fn run_is_spent(&self) -> bool {
        let limit = u64::from(self.agent.settings.schedules.daily_tokens);
        let open = self.session.head.turn.as_ref();
        open.is_some_and(|open| open.cause.is_job() && self.tokens_used(open) >= limit)
    }

    /// Counts a run against its job, before SAVE stages anything.
    pub(super) async fn count_run(&mut self, closing: &Closing) -> Result<Verdict, Error> {
        let (agent, scope) = (self.agent, self.session.head.scope.clone());
        let Some(open) = self.session.head.turn.clone() else { return Ok(Verdict::default()) };
        let ending = match closing {
            Closing::Ran(ending) => Some(ending),
            _ => None,
        };
        let Cause::Job { run } = &open.cause else {
            return Ok(Verdict::default());
        };
        let notices = match closing {
            Closing::Ran(ending) => ending.notices.as_slice(),
            Closing::GaveUp(notice) => std::slice::from_ref(notice),
            _ => &[],
        };
        let refused_until = notices.iter().find_map(|notice| match notice {
            Notice::Budget(BudgetNotice::Spent { refusal, .. }) => Some(refusal.resets),
            _ => None,
        });
        let answer = ending.map(|ending| ending.answer.trim()).unwrap_or_default();
        let last = ending.and_then(|ending| ending.reply.as_ref()).map(|reply| reply.usage);
        let tokens = self.tokens_used(&open).saturating_add(last.map_or(0, fresh_tokens));
        let today = agent.services.clock.now().as_second() / (24 * 3600);
        let limit = agent.settings.schedules.daily_tokens;
        let count = |job: &mut Job| {
            let past = &mut job.past;
            if past.turn == open.id {
                return;
            }
            past.turn.clone_from(&open.id);
            past.last = Some(LastRun { at: open.opened, failed: answer.is_empty() });
            past.failures = match answer {
                "" if refused_until.is_some() => past.failures,
                "" => past.failures.saturating_add(1),
                _ => 0,
            };
            past.told = refused_until.is_some() && past.refused_until == refused_until;
            past.refused_until = refused_until;
            past.tokens = tokens.saturating_add(if past.day == today { past.tokens } else { 0 });
            past.day = today;
            // A trigger sees its chat's history.
            if !answer.is_empty() && !schedule::is_silence(answer) && run.kind != RunKind::Trigger {
                past.said = text::prefix(answer, MAX_REMEMBERED_BYTES).to_owned();
            }
            let failing = (past.failures >= MAX_FAILURES).then_some(Pause::Failing);
            let costly = (past.tokens >= u64::from(limit)).then_some(Pause::Costly);
            job.paused = job.paused.or(failing).or(costly);
        };
        let key = schedule::key_of_run(&scope, run);
        let job = self.hold(agent.update_job(&key, count)).await??;
        let run = run.clone();
        let paused = match job.as_ref().and_then(|job| job.paused) {
            Some(Pause::Failing) => Some(ScheduleNotice::Failing { run, times: MAX_FAILURES }),
            Some(Pause::Costly) => Some(ScheduleNotice::Costly { run, limit }),
            _ => None,
        };
        let old_news = job.is_some_and(|job| job.past.told);
        Ok(Verdict { paused: paused.map(Notice::Schedule), old_news })
    }

    /// Stages what a run has to say, if anything.
    pub(super) fn report_run(
        &mut self,
        run: &Run,
        open: &OpenTurn,
        answer: String,
        mut notices: Vec<Notice>,
        Verdict { paused, old_news }: Verdict,
    ) -> Result<(), Error> {
        let (failed, silent) = (answer.is_empty(), schedule::is_silence(&answer));
        // The heartbeat tries again soon, so a failure is no news until it is paused.
        if paused.is_none() && (silent || failed && (old_news || run.kind == RunKind::Heartbeat)) {
            return Ok(());
        }
        if failed {
            notices.insert(0, Notice::Schedule(ScheduleNotice::Failed { run: run.clone() }));
        }
        notices.extend(paused);
        let parts = [if silent { String::new() } else { answer }, self.say(&notices)];
        let text =
            parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        if run.chat == self.session.key {
            return self.post(&open.route, Purpose::Aside, &text, Vec::new(), None);
        }
        self.post_to_chat(run, open, &text, false)
    }

    /// Stages, for the chat's history, what a job is sending there with `message`.
    pub(super) fn note_sends(&mut self, sends: &[(Route, String)]) -> Result<(), Error> {
        let Some(open) = self.session.head.turn.clone() else { return Ok(()) };
        let here = sends.iter().filter(|(route, _)| route.same_place(&open.route));
        let text = here.map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n\n");
        match &open.cause {
            Cause::Job { run } if run.chat != self.session.key && !text.is_empty() => {
                self.post_to_chat(run, &open, &text, true)
            }
            _ => Ok(()),
        }
    }

    fn post_to_chat(
        &mut self,
        run: &Run,
        open: &OpenTurn,
        text: &str,
        sent: bool,
    ) -> Result<(), Error> {
        let about = format!("{} ({})", run.name(), run.label);
        let post =
            Request::Post { about, text: text::prefix(text, MAX_POST_BYTES).to_owned(), sent };
        let entry = Entry {
            sender: open.sender.clone(),
            scope: Some(self.session.head.scope.clone()),
            ..self.agent.services.own_entry(open.route.clone(), post)
        };
        self.session.stage_entry(&run.chat, &entry, None)
    }

    /// Keeps a job's words in the history, for whoever replies.
    pub(super) async fn remember_post(
        &mut self,
        entry: &Entry,
        about: &str,
        text: &str,
    ) -> Result<(), Error> {
        self.learn_zone(None).await?;
        if entry.scope.as_ref() != Some(&self.session.head.scope) {
            return Ok(());
        }
        let text = format!("This was sent to the chat in your name, for {about}:\n\n{text}");
        let plain = UserMessage::plain(self.local_time(entry.arrived), entry.sender.clone(), text);
        let origin = Some("Dormouse".to_owned());
        self.session.append(Message::User(UserMessage { origin, ..plain })).map(drop)
    }
}

/// Cache reads are left out, since they cost little.
fn fresh_tokens(usage: Usage) -> u64 {
    usage.input.saturating_add(usage.cache_write).saturating_add(usage.output)
}
