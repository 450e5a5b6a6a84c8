//! SAVE. Once what it stages is committed, the reply exists and the model is not asked again.

use super::{Closing, Halt, Turn, TurnState};
use crate::Error;
use crate::notice::Notice;
use crate::ports::{Fault, ModelErrorKind, Purpose, Report, Usage};
use crate::runner::Ending;
use crate::store::head::{OpenCalls, OpenTurn};
use crate::store::keys;
use crate::store::letter::Letter;
use crate::store::message::{Message, OUTCOME_UNKNOWN, ToolResult, UserMessage};
use crate::store::work::Cause;

const UNANSWERED: &str = "this turn failed before you answered, and the user was told";
/// Without it the history would end in a request to continue, which anyone's next turn might obey.
const BROKEN_OFF: &str = "this turn failed before you finished your answer, and the user was told";
const CANCELLED: &str = "Cancelled: the turn ended before this call finished.";
const UNAPPROVED: &str = "Not run: no owner approved this call.";
/// They must fit one transaction. What a filter blocks is among the latest.
const MAX_WITHHELD: usize = 20;

impl Turn<'_> {
    pub(super) async fn save(&mut self, closing: Closing) -> Result<TurnState, Halt> {
        self.settle_preview().await?;
        if matches!(closing, Closing::Ran(_)) {
            self.keep_heartbeat().await?;
        }
        let verdict = self.count_run(&closing).await?;
        let broke_off = matches!(closing, Closing::Ran(Ending { reply: None, .. }));
        let (answer, mut notices, failed) = match closing {
            Closing::Commanded(reply) => (String::new(), vec![reply], false),
            Closing::Told(notices) => (String::new(), notices, false),
            Closing::GaveUp(notice) => (String::new(), vec![notice], true),
            Closing::Ran(Ending { reply, answer, notices, window_start }) => {
                if notices.contains(&Notice::HistorySetAside) {
                    self.archive_until(window_start)?;
                }
                if notices.contains(&Notice::Filtered) {
                    self.withhold_messages()?;
                }
                if let Some(reply) = reply {
                    self.session.head.usage = reply.usage;
                    self.session.append(Message::Assistant(reply))?;
                }
                // Only the end is trimmed: leading spaces can be a code block.
                let answer = answer.trim_start_matches('\n').trim_end().to_owned();
                let failed = answer.is_empty();
                (answer, notices, failed)
            }
        };
        let note = failed.then_some(UNANSWERED).or(broke_off.then_some(BROKEN_OFF));
        let open = self.close(note)?.ok_or(Halt::Closed)?;
        let report = open.command.is_none().then(|| self.report_of(&open, &notices, failed));
        if let Cause::Job { run } = &open.cause {
            self.report_run(run, &open, answer, notices, verdict)?;
            self.session.commit().await?;
            return Ok(TurnState::Respond);
        }
        // The goal's own limit is the one that counts: another round follows this one.
        if self.steps_for_goal(&open).is_some() && !failed {
            notices.retain(|notice| !matches!(notice, Notice::StepLimit { .. }));
        }
        notices.extend(self.settle_goal(&open, failed));
        let parts = [answer, self.say(&notices)].into_iter().filter(|part| !part.is_empty());
        let text = parts.collect::<Vec<_>>().join("\n\n");
        let goal_goes_on = self.steps_for_goal(&open).is_some();
        match &open.cause {
            Cause::Subagent { parent, .. } => self.report(parent, &open, &text, failed)?,
            Cause::Goal if goal_goes_on && open.answers.is_empty() => {}
            _ => {
                let purpose = if failed { Purpose::Failure } else { Purpose::Answer };
                let pieces = self.split(&open.route, &text, Vec::new());
                let letter = self.letter(&open.route, purpose, pieces);
                self.enqueue(Letter { answers: open.answers, live: open.live, report, ..letter })?;
                // Nothing stands before its send, so the commit that marks that stores all this.
                if self.session.head.outbox.len() == 1 && self.window_of(&open.route).is_none() {
                    return Ok(TurnState::Respond);
                }
            }
        }
        self.session.commit().await?;
        Ok(TurnState::Respond)
    }

    fn report_of(&self, open: &OpenTurn, notices: &[Notice], failed: bool) -> Report {
        let own = self.session.transcript.iter().filter(|known| known.seq >= open.first_seq);
        let usage = own.fold(Usage::default(), |sum, recorded| match &recorded.message {
            Message::Assistant(reply) => sum + reply.usage,
            _ => sum,
        });
        let fault = failed.then(|| notices.iter().find_map(fault_of).unwrap_or(Fault::Other));
        Report { turn: open.reference(), usage, fault, cut: notices.contains(&Notice::CutShort) }
    }

    fn withhold_messages(&mut self) -> Result<(), Halt> {
        let first = self.open()?.first_seq;
        let newest_first = self.session.transcript.iter().rev().take_while(|it| it.seq >= first);
        let said = newest_first.filter_map(|recorded| match &recorded.message {
            Message::User(user) => {
                Some((recorded.seq, UserMessage { blocked: true, ..user.clone() }))
            }
            _ => None,
        });
        for (seq, user) in Vec::from_iter(said.take(MAX_WITHHELD)) {
            self.session.rewrite(seq, Message::User(user))?;
        }
        Ok(())
    }

    /// Stages the end of the open turn, giving each unfinished call a result. It reads nothing.
    pub(super) fn close(&mut self, note: Option<&str>) -> Result<Option<OpenTurn>, Error> {
        let Some(mut open) = self.session.head.turn.take() else { return Ok(None) };
        self.trace(&open, note == Some(UNANSWERED));
        if let Some(parked) = &open.parked {
            self.session.stage_delete(keys::approval(&parked.code));
        }
        if let Some(OpenCalls { step, unfinished, started, .. }) = open.progress.calls.take() {
            for index in unfinished {
                let text = match &open.parked {
                    _ if started == Some(index) => OUTCOME_UNKNOWN,
                    Some(parked) if parked.index == index => UNAPPROVED,
                    _ => CANCELLED,
                };
                self.session.append(Message::Tool(ToolResult::error(step, index, text)))?;
            }
        }
        if let Some(note) = note.filter(|_| open.command.is_none()) {
            self.session.append(Message::note(note))?;
        }
        if open.cause.is_conversation() {
            self.log_turn(&open)?;
        }
        Ok(Some(open))
    }
}

fn fault_of(notice: &Notice) -> Option<Fault> {
    use ModelErrorKind::*;
    Some(match notice {
        Notice::Budget(_) | Notice::ModelFailed { kind: BudgetSpent, .. } => Fault::Budget,
        Notice::ModelFailed { kind: Throttled | QuotaSpent, .. } => Fault::Throttled,
        Notice::ModelFailed { kind: Overflow, .. } => Fault::Overflow,
        Notice::ModelFailed { .. } | Notice::EmptyReply => Fault::Model,
        Notice::Filtered => Fault::Filtered,
        _ => return None,
    })
}
