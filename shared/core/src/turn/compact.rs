//! COMPACT. Only the window is read, so a long session costs no more than a short one. The runner
//! knows how much room there is, so it says when the window must move: before any model call.

use futures::future::{OptionFuture, join};

use super::{Halt, Turn, TurnState};
use crate::budget::{Account, Cause};
use crate::history::Relief;
use crate::memory::Failure;
use crate::memory::log;
use crate::memory::summary::{self, Part};
use crate::ports::{Key, Range};
use crate::prompt::Sources;
use crate::store::keys;
use crate::store::memory::ArchiveEntry;
use crate::store::message::{Message, Recorded};
use crate::store::record::Unreadable;
use crate::{Agent, Error};

const MAX_WINDOW_MESSAGES: usize = 2000;
/// In one pass; each report is a write in the next transaction.
const MAX_REPORTED: usize = 8;
/// Someone is waiting, so at one time only this many parts get a summary. The rest go raw.
const MAX_SUMMARIES: usize = 16;

impl Turn<'_> {
    pub(super) async fn compact(&mut self) -> Result<TurnState, Halt> {
        let open = self.open()?.clone();
        if open.command.is_some() {
            return Ok(TurnState::Command);
        }
        self.start_preview(&open);
        let head = &self.session.head;
        let first = if self.without_history { open.first_seq } else { head.window_start };
        let span = self.session.span(first, head.next_seq);
        // What is appended during the wait lies after the range.
        self.session.transcript.clear();
        let Some(span) = span else { return Ok(TurnState::Command) };
        let range = Range { descending: true, ..span.range(MAX_WINDOW_MESSAGES) };
        let scope = self.session.head.scope.clone();
        let sources = OptionFuture::from((!open.frozen).then(|| Sources::read(self.agent, &scope)));
        let (window, sources) = self.attend(join(load(self.agent, range), sources), false).await?;
        let (transcript, unreadable) = window?;
        self.sources = sources.transpose()?;
        for (key, fault) in unreadable.iter().take(MAX_REPORTED) {
            self.session.report_unreadable(key, String::new(), fault);
        }
        self.session.transcript.splice(..0, transcript);
        self.unpack_brief(&open).await?;
        Ok(TurnState::Command)
    }

    /// The summary that goes before the window, which lies among the window's own messages.
    pub(super) fn summary_in<'m>(&self, messages: &'m [Recorded]) -> Option<&'m str> {
        let seq = self.session.head.summary.filter(|_| !self.without_history)?;
        match &messages.iter().rfind(|recorded| recorded.seq == seq)?.message {
            Message::Summary { text } => Some(text),
            _ => None,
        }
    }

    pub(super) async fn relieve(&mut self, relief: Relief) -> Result<(), Halt> {
        self.session.head.shrunk = relief.shrunk;
        match relief.window_start.filter(|_| !self.without_history) {
            Some(start) => self.summarise_until(start).await.map(drop),
            None => Ok(()),
        }
    }

    /// Moves the window's start to `end`, with a commit for each part that goes into the archive.
    /// Says how many parts there were, and whether any had to go raw.
    pub(super) async fn summarise_until(&mut self, end: u64) -> Result<(usize, bool), Halt> {
        let (own, named) = (self.agent, self.agent.settings.models.summary.as_deref());
        match self.summarise_on(&*own.helped_by(named).await, end).await {
            // The chat's model may count against the other limit, or cost nothing.
            Err(Halt::OverBudget(_)) if named.is_some() => self.summarise_on(own, end).await,
            outcome => outcome,
        }
    }

    async fn summarise_on(&mut self, agent: &Agent, end: u64) -> Result<(usize, bool), Halt> {
        let account = Account { agent, cause: Cause::Summary, ..self.account() };
        let (mut parts, mut raw) = (0, agent.model.profile().tiny);
        let mut text = self.stored_summary().await?;
        while let Some(span) = self.session.span(self.session.head.window_start, end) {
            let mut part = self.attend(Part::read(agent, &span), false).await??;
            if !part.is_empty() {
                let entry =
                    self.entry_for(&account, &mut part, raw || parts >= MAX_SUMMARIES).await?;
                text = self.attend(summary::extend(&account, &text, &entry), false).await?;
                (parts, raw) = (parts + 1, entry.raw);
                let now = agent.services.clock.now();
                for write in entry.writes(&self.session.head.scope, &span.name(), now)? {
                    self.session.stage(write);
                }
            }
            // Stored afresh even if it is the same, since the window may be about to leave it.
            let summary = (!text.is_empty()).then(|| Message::Summary { text: text.clone() });
            self.session.head.summary = summary.map(|it| self.session.append(it)).transpose()?;
            self.session.head.window_start = part.span.end;
            self.session.transcript.retain(|recorded| recorded.seq >= part.span.end);
            self.open()?.note_progress();
            self.session.commit().await?;
        }
        Ok((parts, raw))
    }

    /// A spent budget is no reason to go raw: the summary can be written tomorrow.
    async fn entry_for(
        &mut self,
        account: &Account<'_>,
        part: &mut Part,
        raw: bool,
    ) -> Result<ArchiveEntry, Halt> {
        let now = self.agent.services.clock.now();
        if raw {
            return Ok(part.raw(now));
        }
        match self.attend(part.summarise(account, now), false).await?? {
            Ok(entry) => Ok(entry),
            Err(Failure::Budget(refusal)) => Err(Halt::OverBudget(refusal)),
            Err(_) => Ok(part.raw(now)),
        }
    }

    /// From the table, since a command loads no window.
    async fn stored_summary(&mut self) -> Result<String, Halt> {
        let span = self.session.head.summary.and_then(|seq| self.session.span(seq, seq + 1));
        let Some(span) = span else { return Ok(String::new()) };
        let messages =
            self.attend(log::messages(&self.agent.storage(), &span.range(1)), false).await??;
        Ok(self.summary_in(&messages).unwrap_or_default().to_owned())
    }
}

async fn load(
    agent: &Agent,
    range: Range,
) -> Result<(Vec<Recorded>, Vec<(Key, Unreadable)>), Error> {
    let blobs = agent.blobs();
    let (mut transcript, mut unreadable) = (Vec::new(), Vec::new());
    for row in agent.services.table.query(&range).await?.into_iter().rev() {
        match (keys::position(&row.key), blobs.open(&row.body).await?) {
            (Some((_, seq)), Ok(message)) => transcript.push(Recorded { seq, message }),
            (None, _) => {
                unreadable.push((row.key, Unreadable::Damaged("its key is malformed".to_owned())))
            }
            (_, Err(fault)) => unreadable.push((row.key, fault)),
        }
    }
    Ok((transcript, unreadable))
}
