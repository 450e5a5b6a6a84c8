//! Calls that wait for an owner. A parked turn holds no lease and no doorbell: it is due only
//! when its request expires.

use std::time::Duration;

use serde_json::Value;

use super::{Closing, Halt, Turn, TurnState};
use crate::access::{self, Code};
use crate::command::Command;
use crate::mailbox::Mailbox;
use crate::notice::{Notice, ScheduleNotice, WorkNotice, exact_call, literal};
use crate::ports::{Purpose, Route, Row};
use crate::store::head::OpenTurn;
use crate::store::inbox::{Entry, Request, Waiting};
use crate::store::letter::Letter;
use crate::store::message::{Message, ToolResult};
use crate::store::work::{Approval, Cause, Parked};
use crate::store::{keys, record};
use crate::{Error, text};

/// How long a request may hold up someone else's message in the same chat.
const WHILE_OTHERS_WAIT: Duration = Duration::from_secs(300);
const MAX_OWNERS_ASKED: usize = 5;
const REFUSED: &str = "Not run: the owner refused this call. Do not get its effect another way.";

impl Turn<'_> {
    pub(super) async fn ask_approval(
        &mut self,
        index: usize,
        tool: &str,
        arguments: &Value,
    ) -> Result<(), Halt> {
        let (agent, services) = (self.agent, &self.agent.services);
        let asker = self.open()?.sender.clone();
        let owners = match asker.owner {
            true => Vec::new(),
            false => self.attend(access::owners_chats(agent), false).await??,
        };
        self.settle_preview().await?;
        let patience = agent.settings.permissions.patience;
        let (code, expires) = (Code::draw(services), services.after(patience));
        let pointer = record::encode(&Approval { session: self.session.key.clone() })?;
        let pointer = record::row(keys::approval(&code), pointer);
        self.session.stage_row(Row { expires: Some(expires), ..pointer });

        let open = self.open()?;
        open.parked =
            Some(Parked { code: code.clone(), index, asked: services.clock.now(), expires });
        open.requests = open.requests.saturating_add(1);
        open.note_progress();
        let (route, live) = (open.route.clone(), open.live.take());
        let answers = std::mem::take(&mut open.answers);
        let job = match &open.cause {
            Cause::Job { run } => {
                Some(ScheduleNotice::Asks { run: run.clone(), code: code.clone() })
            }
            _ => None,
        };
        let request = |turn: &Self, route: &Route, asker: Option<String>, buttons: bool| {
            let call = exact_call(tool, arguments);
            let minutes = patience.as_secs() / 60;
            let mut notices = Vec::from_iter(job.clone().map(Notice::Schedule));
            notices.push(Notice::Work(WorkNotice::Approve { call, minutes, asker }));
            let text = turn.say(&notices);
            let labels = vec![format!("/approve {code}"), format!("/deny {code}")];
            let buttons = if buttons { vec![labels] } else { Vec::new() };
            turn.letter(route, Purpose::Request, turn.split(route, &text, buttons))
        };
        let here = request(self, &route, None, asker.owner || !route.direct);
        self.enqueue(Letter { answers, live, ..here })?;
        let who = [Some(&asker.id), asker.name.as_ref()].into_iter().flatten();
        let who = who.map(|part| literal(part)).collect::<Vec<_>>().join(" ");
        for chat in nearest(owners, &route.channel).iter().filter(|_| !asker.owner) {
            let letter = request(self, chat, Some(who.clone()), true);
            self.enqueue(Letter { purpose: Purpose::Aside, ..letter })?;
        }
        tracing::info!(tool = text::one_line(tool, 64), "a turn is parked for approval");
        Ok(self.session.commit().await?)
    }

    /// `/approve` or `/deny`. With no code it means the request that its sender could see here.
    pub(super) async fn decide(
        &mut self,
        entry: &Entry,
        typed: &str,
        approved: bool,
    ) -> Result<(), Error> {
        if !entry.sender.owner {
            return self.answer(entry, &[Notice::OwnersOnly]);
        }
        let code = match self.session.head.parked() {
            Some(parked) if typed.is_empty() && entry.arrived >= parked.asked => {
                Some(parked.code.clone())
            }
            _ => Code::read(typed),
        };
        let decided = Notice::Work(WorkNotice::Decided { approved });
        let unknown = Notice::Work(WorkNotice::NoSuchRequest);
        let Some(code) = code else { return self.answer(entry, &[unknown]) };
        if self.apply_decision(entry, &code, approved)? {
            return if self.answer_with_turn(entry) {
                Ok(())
            } else {
                self.answer(entry, &[decided])
            };
        }
        let row = self.agent.services.table.get(&keys::approval(&code)).await?;
        let row = row.filter(|row| row.expires.is_some_and(|expires| entry.arrived < expires));
        match row.and_then(|row| record::decode(&row.body).ok()) {
            Some(Approval { session }) if session != self.session.key => {
                self.session.stage_delete(keys::approval(&code));
                let decision =
                    Entry { request: Request::Decision { code, approved }, ..entry.clone() };
                self.session.stage_entry(&session, &decision, None)?;
                self.answer(entry, &[decided])
            }
            _ => self.answer(entry, &[unknown]),
        }
    }

    /// Stages the decision, and says whether the turn was waiting for it.
    pub(super) fn apply_decision(
        &mut self,
        entry: &Entry,
        code: &str,
        approved: bool,
    ) -> Result<bool, Error> {
        let Some(open) = &mut self.session.head.turn else { return Ok(false) };
        let meant = |parked: &mut Parked| parked.code == code && entry.arrived < parked.expires;
        let Some(Parked { index, .. }) = open.parked.take_if(meant) else { return Ok(false) };
        tracing::info!(approved, by = entry.sender.id, "a request for approval is decided");
        match &mut open.progress.calls {
            Some(calls) if approved => calls.approved = Some(index),
            Some(calls) => {
                let refusal = ToolResult::error(calls.step, index, REFUSED);
                open.progress.finish_call(index);
                self.session.append(Message::Tool(refusal))?;
            }
            None => {}
        }
        self.session.stage_delete(keys::approval(code));
        Ok(true)
    }

    /// Makes the turn's reply the answer to `entry` too, if its sender will see that reply.
    fn answer_with_turn(&mut self, entry: &Entry) -> bool {
        let head = &mut self.session.head;
        let Some(open) = &mut head.turn else { return false };
        // The terminal that asked may have gone; the one that decided is listening.
        if [&open.route.channel, &entry.route.channel] == [Mailbox::CHANNEL; 2] {
            let goal = head.goal.iter_mut().map(|goal| &mut goal.route);
            let subagents = head.subagents.iter_mut().map(|subagent| &mut subagent.route);
            for route in goal.chain(subagents).filter(|route| route.same_place(&open.route)) {
                route.thread.clone_from(&entry.route.thread);
            }
            open.route.thread.clone_from(&entry.route.thread);
        }
        let seen = open.route.same_place(&entry.route);
        open.answers.extend(seen.then(|| entry.id.clone()));
        seen
    }

    /// Ends a parked turn whose request has expired, or whose sender has gone on to something else.
    pub(super) async fn review_request(
        &mut self,
        mut parked: Parked,
        waiting: Vec<Waiting>,
    ) -> Result<TurnState, Halt> {
        let services = &self.agent.services;
        let open = self.open()?.clone();
        let (asker, expiry) = (open.sender.id, parked.expires);
        let (mut withdrawn, mut answered) = (false, false);
        for Waiting { key, entry, .. } in waiting {
            // The terminal, the web app and the API are all the owner.
            let own =
                entry.sender.id == asker || (entry.route.is_in_house() && open.route.is_in_house());
            match (&entry.request, entry.command()) {
                // A mistyped `/approve` must not withdraw what it meant to approve.
                (_, Some(command @ (Command::Help | Command::Unknown { .. }))) => {
                    self.open_window(&entry);
                    self.answer(&entry, &[super::command::reply_to(Some(command))])?;
                    self.session.stage_delete(key);
                    self.session.commit().await?;
                    answered = true;
                }
                (Request::Say(_), _) if own => withdrawn = true,
                // Nobody is waiting for these.
                (Request::Report { .. } | Request::Task(_), _) if own => {}
                _ => {
                    let latest = entry.arrived.max(parked.asked).checked_add(WHILE_OTHERS_WAIT);
                    parked.expires = parked.expires.min(latest.unwrap_or(expiry));
                }
            }
        }
        if withdrawn || parked.expires <= services.clock.now() {
            let why = if withdrawn { WorkNotice::Withdrawn } else { WorkNotice::Expired };
            // It counts as a failed run, or the job would go on asking for ever.
            if open.cause.is_job() {
                return Ok(TurnState::save(Closing::GaveUp(Notice::Work(why))));
            }
            let open = self.close(Some("this turn ended, since its call was not approved"))?;
            self.tell_unapproved(&open.ok_or(Halt::Closed)?, why)?;
        } else if parked.expires < expiry {
            self.open()?.parked = Some(parked);
        } else if !answered {
            return Ok(TurnState::Respond);
        }
        self.session.commit().await?;
        Ok(TurnState::Respond)
    }

    fn tell_unapproved(&mut self, open: &OpenTurn, why: WorkNotice) -> Result<(), Error> {
        let notices: Vec<_> =
            [Some(Notice::Work(why)), self.settle_goal(open, true)].into_iter().flatten().collect();
        self.post(&open.route, Purpose::Aside, &self.say(&notices), Vec::new(), None)
    }
}

/// The owners on the asker's channel, else those on any, else the terminal.
fn nearest(mut owners: Vec<Route>, channel: &str) -> Vec<Route> {
    if owners.iter().any(|route| route.channel == channel) {
        owners.retain(|route| route.channel == channel);
    }
    owners.truncate(MAX_OWNERS_ASKED);
    if owners.is_empty() { vec![Mailbox::default_route()] } else { owners }
}
