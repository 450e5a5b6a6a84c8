//! Entries that jump the line. They need only the head, so they work when the history does not.

use super::Turn;
use crate::Error;
use crate::access::pairing;
use crate::command::Command;
use crate::notice::{MemoryNotice, Notice, WorkNotice, Working, literal};
use crate::ports::{Key, Purpose};
use crate::store::inbox::{self, Entry, PAGE, Request, Waiting};
use crate::store::keys::{self, Line};
use crate::store::letter::{Letter, Undelivered};

const MAX_COUNTED: usize = 100;

impl Turn<'_> {
    /// Says whether there was anything to obey. Replies are left in the outbox.
    pub(super) async fn obey(&mut self) -> Result<bool, Error> {
        let waiting = self.front_of(Line::Control).await?;
        for Waiting { key, entry, .. } in &waiting {
            self.open_window(entry);
            // Someone who decides from another chat is not part of this one.
            if !matches!(entry.request, Request::Decision { .. }) {
                self.learn_language(entry);
            }
            match (&entry.request, entry.command()) {
                (Request::Say(_), Some(command @ (Command::Stop | Command::New))) => {
                    self.stop(entry, command).await?
                }
                (Request::Say(_), Some(Command::Pairing { arguments })) => {
                    let (reply, writes) = pairing::run(self.agent, entry, arguments).await?;
                    writes.into_iter().for_each(|write| self.session.stage(write));
                    self.answer(entry, &[reply])?;
                }
                (Request::Say(_), Some(Command::Decide { code, approved })) => {
                    self.decide(entry, code, approved).await?
                }
                (Request::Say(_), Some(Command::Goal { .. })) => {
                    let goal = self.describe_goal().unwrap_or(WorkNotice::GoalUsage);
                    self.answer(entry, &[Notice::Work(goal)])?
                }
                (Request::Say(_), Some(Command::Trigger { arguments })) => {
                    self.trigger(entry, arguments).await?
                }
                (Request::Say(_), Some(Command::Model { .. })) => {
                    self.answer(entry, &[self.list_models(&entry.sender)])?
                }
                (Request::Say(_), Some(Command::Usage { days })) => {
                    let report = self.usage(entry, days).await?;
                    self.answer(entry, &[report])?
                }
                (Request::Say(_), Some(Command::Budget { raise })) => {
                    let reply = self.raise_budget(entry, raise).await?;
                    self.answer(entry, &[reply])?
                }
                (Request::BudgetLow { date, unit }, _) => {
                    if let Some(warning) = self.budget_low(*date, *unit).await? {
                        let text = self.say(&[warning]);
                        self.post(&entry.route, Purpose::Aside, &text, Vec::new(), None)?;
                    }
                }
                (Request::Say(_), _) => {
                    let status = self.status().await?;
                    self.answer(entry, &status)?;
                }
                (Request::Decision { code, approved }, _) => {
                    self.apply_decision(entry, code, *approved)?;
                }
                (Request::Post { about, text, sent }, _) => {
                    self.remember_post(entry, about, text).await?;
                    if !sent {
                        self.post(&entry.route, Purpose::Aside, text, Vec::new(), None)?;
                    }
                }
                (Request::Forward { letter }, _) => self.enqueue((**letter).clone())?,
                (Request::Erase, _) => self.erase_chat(entry).await?,
                (Request::Cancel, _) => self.cancel().await?,
                // They wait their turn, so they are never in this line.
                (Request::Task(_) | Request::Report { .. }, _) => {}
                (Request::Pair { code }, _) => {
                    self.answer(entry, &[Notice::PairingCode { code: code.clone() }])?
                }
                (Request::Forgotten { refused }, _) => {
                    let refused = refused.clone();
                    self.answer(entry, &[Notice::Memory(MemoryNotice::Forgotten { refused })])?
                }
                (Request::Welcome, _) => self.answer(entry, &[Notice::Welcome])?,
                (Request::Redeliver { undelivered }, _) => self.redeliver(undelivered).await?,
            }
            self.session.stage_delete(key.clone());
            self.session.commit().await?;
        }
        Ok(!waiting.is_empty())
    }

    pub(super) fn answer(&mut self, entry: &Entry, notices: &[Notice]) -> Result<(), Error> {
        self.post(&entry.route, Purpose::Answer, &self.say(notices), vec![entry.id.clone()], None)
    }

    /// Ends the open turn, the goal and the subagents, and cancels what the same person sent before
    /// the command: having jumped those messages, it would otherwise be undone by them.
    async fn stop(&mut self, entry: &Entry, command: Command<'_>) -> Result<(), Error> {
        self.settle_preview().await?;
        let (mut notices, mut answers) = (Vec::new(), Vec::new());
        loop {
            let mut earlier = self.front_of(Line::Ordinary).await?;
            earlier.retain(|Waiting { entry: other, .. }| {
                let starts_work = matches!(other.command(), None | Some(Command::Goal { .. }));
                other.arrived <= entry.arrived
                    && other.said().is_some_and(|_| starts_work)
                    && other.is_from(&entry.sender, &entry.route)
            });
            let more = earlier.len() == PAGE;
            let cancelled =
                (!earlier.is_empty()).then_some(Notice::Cancelled { messages: earlier.len() });
            for Waiting { key, entry, .. } in earlier {
                self.session.stage_delete(key);
                answers.push(entry.id);
            }
            notices.extend(cancelled);
            if !more {
                break;
            }
            let told = self.say(&std::mem::take(&mut notices));
            self.post(&entry.route, Purpose::Failure, &told, std::mem::take(&mut answers), None)?;
            self.session.commit().await?;
        }
        let closed =
            self.close(Some("the user stopped this turn; do not resume it unless asked"))?;
        let ended = self.end_background_work()?;
        if closed.is_some() || ended || (command == Command::Stop && !notices.is_empty()) {
            notices.insert(0, Notice::Stopped);
        }
        if command == Command::New {
            self.archive_until(self.session.head.next_seq)?;
            self.session.head.start_epoch();
            notices.push(Notice::NewConversation);
        } else if notices.is_empty() {
            notices.push(Notice::NothingToStop);
        }
        let (mut route, mut live) = (entry.route.clone(), None);
        match closed {
            Some(open) if open.route.same_place(&entry.route) => {
                answers.extend(open.answers);
                // A preview belongs to its turn's message, which may carry a reaction.
                if open.live.is_some() {
                    (route, live) = (open.route, open.live);
                }
            }
            Some(open) => self.post(
                &open.route,
                Purpose::Failure,
                &self.say(&[Notice::Stopped]),
                open.answers,
                open.live,
            )?,
            None => {}
        }
        answers.push(entry.id.clone());
        self.post(&route, Purpose::Answer, &self.say(&notices), answers, live)
    }

    async fn status(&self) -> Result<Vec<Notice>, Error> {
        let (head, services) = (&self.session.head, &self.agent.services);
        let waiting =
            inbox::scan(&*services.table, &self.session.key, Line::Ordinary, MAX_COUNTED).await?;
        let own = self.own_agents().await;
        let agent = own.as_ref().map_or(self.base, |(_, tuned)| tuned);
        let status = Notice::Status {
            model: literal(&agent.model.profile().name),
            working: head.turn.as_ref().map(|open| Working {
                seconds: services.since(open.opened).as_secs(),
                step: open.progress.steps + u32::from(open.progress.calls.is_none()),
                parked: open.parked.is_some(),
            }),
            waiting: waiting.waiting.len(),
            messages: head.next_seq.saturating_sub(head.window_start),
            tokens: head.usage.total(),
            window: agent.window_tokens(),
        };
        let labels: Vec<_> = head.subagents.iter().map(|known| literal(&known.label)).collect();
        let subagents = (!labels.is_empty()).then_some(WorkNotice::Subagents { labels });
        let work = self.describe_goal().into_iter().chain(subagents).map(Notice::Work);
        Ok(std::iter::once(status).chain(work).collect())
    }

    async fn redeliver(&mut self, sort: &str) -> Result<(), Error> {
        let key = Key::new(keys::TROUBLE, sort);
        let Some(row) = self.agent.services.table.get(&key).await? else { return Ok(()) };
        match self.agent.blobs().open::<Undelivered>(&row.body).await? {
            Ok(undelivered) if undelivered.session == self.session.key => {
                self.session.stage_delete(key);
                self.enqueue(Letter { live: None, fit: None, ..undelivered.letter })
            }
            _ => Ok(()),
        }
    }
}
