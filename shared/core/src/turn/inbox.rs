//! Taking messages from the inbox into the turn.

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Halt, Turn};
use crate::ids::Scope;
use crate::notice::Language;
use crate::ports::{Quote, Wanted};
use crate::schedule::trigger::redact;
use crate::store::head::OpenTurn;
use crate::store::inbox::{self, Entry, PAGE, Request, Said, Waiting};
use crate::store::keys::Line;
use crate::store::message::{Message, Unfetched, UserMessage, written_time};
use crate::store::work::{Cause, Task};
use crate::{Error, text};

/// Messages that one turn answers; more wait for the next.
const MAX_JOINED: usize = 100;
const MAX_QUOTE_BYTES: usize = 4000;

impl Turn<'_> {
    /// Obeys every control command, and returns the front of the ordinary line.
    ///
    /// That line is read first. So a message sent after `/stop` is never returned until the
    /// `/stop` has been obeyed, and cannot join the turn that is about to be stopped.
    pub(super) async fn read_inbox(&mut self) -> Result<Vec<Waiting>, Error> {
        loop {
            self.next_poll = Instant::now() + self.shift.poll;
            let (mut waiting, obeyed) =
                match inbox::glance(&*self.agent.services.table, &self.session.key).await? {
                    Some(waiting) => (waiting, false),
                    None => (self.front_of(Line::Ordinary).await?, self.obey().await?),
                };
            if !obeyed && !self.drop_unwanted_reports(&waiting).await? {
                self.readdress_reports(&mut waiting);
                // People go before a trigger's calls.
                waiting.sort_by_key(|next| next.entry.is_run());
                return Ok(waiting);
            }
        }
    }

    /// Moves damaged entries aside, where they are kept, until it finds sound ones or none.
    pub(super) async fn front_of(&mut self, line: Line) -> Result<Vec<Waiting>, Error> {
        loop {
            let scan =
                inbox::scan(&*self.agent.services.table, &self.session.key, line, PAGE).await?;
            if scan.damaged.is_empty() {
                return Ok(scan.waiting);
            }
            for (row, fault) in scan.damaged {
                self.session.report_unreadable(&row.key, row.body, &fault);
                self.session.stage_delete(row.key);
                self.session.commit().await?;
            }
        }
    }

    /// Takes in the follow-ups that have arrived, and says whether there were any.
    pub(super) async fn take_follow_ups(&mut self) -> Result<bool, Halt> {
        let waiting = self.read_inbox().await?;
        let joined = self.join(waiting)?;
        if joined {
            self.session.commit().await?;
        }
        Ok(joined)
    }

    /// Whether the turn's next model call will bring a new message from its sender.
    pub(super) async fn has_follow_up(&mut self) -> Result<bool, Halt> {
        let waiting = self.read_inbox().await?;
        let open = self.open()?;
        let mut joining = waiting.iter().take_while(|next| may_join(open, &next.entry));
        Ok(joining.any(|next| next.entry.said().is_some()))
    }

    /// Stages the move into the transcript of the turn's own sender's messages and reports. It
    /// stops at anyone else's, which gets a turn with its own rights.
    pub(super) fn join(&mut self, waiting: Vec<Waiting>) -> Result<bool, Halt> {
        self.open()?;
        let mut joined = false;
        for waiting in waiting {
            if !may_join(self.open()?, &waiting.entry) {
                break;
            }
            self.take(waiting)?;
            joined = true;
        }
        Ok(joined)
    }

    /// Stages the move of one entry into the transcript.
    pub(super) fn take(&mut self, waiting: Waiting) -> Result<(), Halt> {
        let entry = &waiting.entry;
        match &entry.request {
            Request::Say(said) => {
                self.open()?.answers.push(entry.id.clone());
                (self.album_open, self.session.head.spawned) = (said.album, 0);
                self.learn_language(entry);
                self.open_window(entry);
                self.session.append(Message::User(self.user_message(entry, said)))?;
            }
            Request::Task(task) => self.take_task(task.clone(), entry.arrived)?,
            Request::Report { subagent, text, failed } => {
                let origin = self.take_report(subagent, *failed);
                let task = Task { cause: Cause::Report, origin, text: text.clone() };
                self.take_task(task, entry.arrived)?;
            }
            // The rest jump the line.
            _ => {}
        }
        self.session.stage(waiting.removal());
        Ok(())
    }

    pub(super) fn take_task(&mut self, task: Task, at: Timestamp) -> Result<(), Halt> {
        let plain = UserMessage::plain(self.local_time(at), self.open()?.sender.clone(), task.text);
        self.session.append(Message::User(UserMessage { origin: Some(task.origin), ..plain }))?;
        Ok(())
    }

    fn user_message(&self, entry: &Entry, said: &Said) -> UserMessage {
        let wanted = Wanted {
            thread: said.wanted.thread && self.session.head.next_seq == 0,
            ..said.wanted.clone()
        };
        let unfetched = (!said.attachments.is_empty() || wanted != Wanted::default()).then(|| {
            Box::new(Unfetched {
                route: entry.route.clone(),
                attachments: said.attachments.clone(),
                wanted,
            })
        });
        let at = self.local_time(entry.arrived);
        let plain = UserMessage::plain(at, entry.sender.clone(), said.text.clone());
        UserMessage { quoted: said.quoted.clone().map(bounded), unfetched, ..plain }
    }

    /// Of `scope`, or else of the session's.
    pub(super) async fn learn_zone(&mut self, scope: Option<Scope>) -> Result<(), Error> {
        let scope = scope.unwrap_or_else(|| self.session.head.scope.clone());
        if self.zone.as_ref().is_none_or(|(known, _)| *known != scope) {
            let zone = self.agent.services.zone_of(&scope).await?;
            self.zone = Some((scope, zone));
        }
        Ok(())
    }

    pub(super) fn local_time(&self, time: Timestamp) -> String {
        let own = self.zone.as_ref().and_then(|(_, zone)| zone.as_ref());
        written_time(time, own.unwrap_or(&self.agent.settings.timezone))
    }

    /// What someone writes counts for more than the language that their app is set to.
    pub(super) fn learn_language(&mut self, entry: &Entry) {
        let written = entry
            .said()
            .filter(|_| entry.command().is_none())
            .and_then(|said| Language::of_text(&said.text));
        let head = &mut self.session.head;
        head.language =
            written.or(head.language).or(entry.locale.as_deref().map(Language::of_locale));
    }
}

fn may_join(open: &OpenTurn, entry: &Entry) -> bool {
    open.cause.is_conversation()
        && open.answers.len() < MAX_JOINED
        && entry.command().is_none()
        && entry.said().is_none_or(|said| said.brief.is_none())
        && !matches!(entry.request, Request::Task(_))
        && entry.is_from(&open.sender, &open.route)
}

pub(super) fn bounded(quote: Quote) -> Quote {
    Quote { text: text::prefix(&redact(&quote.text), MAX_QUOTE_BYTES).to_owned(), ..quote }
}
