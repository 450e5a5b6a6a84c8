//! Subagents. Each is a session of one turn. Its task, and later its report, is put in the other
//! session's inbox by a commit of the sender's own, so a crash can neither lose nor double either.

use serde_json::Value;

use super::{Halt, Turn};
use crate::ids::SessionKey;
use crate::store::head::OpenTurn;
use crate::store::inbox::{Entry, Request, Waiting};
use crate::store::keys::Line;
use crate::store::work::{Cause, Subagent, Task};
use crate::{Error, text};

/// No configured channel can have this name.
const CHANNEL: &str = "_subagent";
const MAX_TASK_CHARS: usize = 16_000;
const MAX_REPORT_BYTES: usize = 32 * 1024;
/// A report starts a turn that may spawn again. With nobody speaking, that goes on for only this
/// many times the subagents that may run at once.
const MAX_WAVES: u32 = 4;

impl Turn<'_> {
    pub(super) fn spawn(&mut self, arguments: &Value) -> Result<Result<String, String>, Halt> {
        let given = |key| arguments.get(key).and_then(Value::as_str).unwrap_or_default().trim();
        let task = given("task");
        if let Some(refusal) = self.refusal_to_spawn(task) {
            return Ok(Err(refusal));
        }
        let label = Some(given("label")).filter(|label| !label.is_empty()).unwrap_or(task);
        let label = text::one_line(label, 40);
        let child = SessionKey::new(CHANNEL, &self.agent.services.random.id(), None)
            .map_err(|error| Error::BadInput(error.to_string()))?;
        let open = self.open()?.clone();
        let task = Task {
            cause: Cause::Subagent {
                parent: self.session.key.clone(),
                model: self.chosen_model().map(str::to_owned),
            },
            origin: "the assistant that you work for".to_owned(),
            text: task.to_owned(),
        };
        let scope = Some(self.session.head.scope.clone());
        let entry = Entry { scope, ..self.entry_from(&open, Request::Task(task)) };
        // Siblings take the background lanes in turn, so that they run side by side.
        self.session.stage_entry(&child, &entry, Some(self.session.head.spawned))?;
        let head = &mut self.session.head;
        head.spawned += 1;
        head.subagents.push(Subagent { session: child, label: label.clone(), route: open.route });
        Ok(Ok(format!("Started \"{label}\". Its report will come as a message.")))
    }

    fn refusal_to_spawn(&self, task: &str) -> Option<String> {
        let (head, most) = (&self.session.head, self.agent.settings.max_subagents);
        Some(if task.is_empty() {
            "The task is empty.".to_owned()
        } else if task.chars().nth(MAX_TASK_CHARS).is_some() {
            format!("The task is over {MAX_TASK_CHARS} characters. Put the detail in a file.")
        } else if head.subagents.len() >= most as usize {
            format!("{most} subagents are at work, which is the limit. Wait for a report.")
        } else if head.spawned >= most * MAX_WAVES {
            let started = head.spawned;
            format!("{started} subagents were started since the user last wrote. Do this yourself.")
        } else {
            return None;
        })
    }

    /// An entry for another session, with the turn's own rights and route.
    fn entry_from(&self, open: &OpenTurn, request: Request) -> Entry {
        let entry = self.agent.services.own_entry(open.route.clone(), request);
        Entry { sender: open.sender.clone(), ..entry }
    }

    /// Stages what a subagent has to say, or why it has nothing.
    pub(super) fn report(
        &mut self,
        parent: &SessionKey,
        open: &OpenTurn,
        outcome: &str,
        failed: bool,
    ) -> Result<(), Error> {
        let mut text = text::prefix(outcome, MAX_REPORT_BYTES).to_owned();
        if text.len() < outcome.len() {
            text.push_str("\n(The report was cut here, at 32 KiB.)");
        }
        let request = Request::Report { subagent: self.session.key.clone(), text, failed };
        self.session.stage_entry(parent, &self.entry_from(open, request), None)
    }

    /// A report starts no turn for someone who has lost the rights that they asked with.
    pub(super) async fn admit_report(&mut self, waiting: &Waiting) -> Result<bool, Error> {
        let Entry { request, sender, route, .. } = &waiting.entry;
        let Request::Report { subagent, .. } = request else { return Ok(true) };
        if self.keeps_rights(sender, route).await? {
            return Ok(true);
        }
        self.take_report(subagent, false);
        self.session.stage_delete(waiting.key.clone());
        self.session.commit().await.map(|()| false)
    }

    /// Strikes a subagent that has reported off the list, and names it for the model.
    pub(super) fn take_report(&mut self, subagent: &SessionKey, failed: bool) -> String {
        let subagents = &mut self.session.head.subagents;
        let done = subagents.extract_if(.., |known| known.session == *subagent).last();
        let label = done.map(|done| done.label).unwrap_or_default();
        format!("your subagent '{label}'{}", if failed { ", which failed" } else { "" })
    }

    /// Another terminal may have taken a subagent over, by deciding a request.
    pub(super) fn readdress_reports(&self, waiting: &mut [Waiting]) {
        let subagents = &self.session.head.subagents;
        for Waiting { entry, .. } in waiting {
            if let Request::Report { subagent, .. } = &entry.request
                && let Some(known) = subagents.iter().find(|known| known.session == *subagent)
            {
                entry.route.thread.clone_from(&known.route.thread);
            }
        }
    }

    /// Drops the reports of subagents that were stopped too late to know, and says if there were any.
    pub(super) async fn drop_unwanted_reports(
        &mut self,
        waiting: &[Waiting],
    ) -> Result<bool, Error> {
        let mut dropped = false;
        for Waiting { key, entry, .. } in waiting {
            if let Request::Report { subagent, .. } = &entry.request
                && self.session.head.subagents.iter().all(|known| known.session != *subagent)
            {
                self.session.stage_delete(key.clone());
                dropped = true;
            }
        }
        if dropped {
            self.session.commit().await?;
        }
        Ok(dropped)
    }

    /// Stages the end of the session's goal and subagents, and says if it had either.
    pub(super) fn end_background_work(&mut self) -> Result<bool, Error> {
        let head = &mut self.session.head;
        let (goal, subagents) = (head.goal.take(), std::mem::take(&mut head.subagents));
        for Subagent { session, .. } in &subagents {
            let entry = self.agent.services.own_entry(Default::default(), Request::Cancel);
            self.session.stage_entry(session, &entry, None)?;
        }
        Ok(goal.is_some() || !subagents.is_empty())
    }

    /// In a subagent: stages its end, whether or not it has begun.
    pub(super) async fn cancel(&mut self) -> Result<(), Error> {
        for Waiting { key, .. } in self.front_of(Line::Ordinary).await? {
            self.session.stage_delete(key);
        }
        self.close(Some("the user stopped this turn")).map(drop)
    }
}
