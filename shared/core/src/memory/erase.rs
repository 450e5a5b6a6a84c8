//! Erasing all that a scope remembers. Each step finds what is left by looking, so any process can
//! carry on after a crash, and the work is over only when a step finds nothing.

use std::time::Duration;

use super::dream::{journal, lease_left};
use super::{MEMORY, USER};
use crate::chats::Chats;
use crate::ids::Scope;
use crate::ports::{Condition, FileError, FilePath, Key, Range, Row, Write, WriteError};
use crate::store::directory::SCOPES;
use crate::store::dream::{DREAM_CHORE, DREAMT, DreamEntry, DreamState};
use crate::store::letter::Undelivered;
use crate::store::memory::{self, ARCHIVE, CHAT, Chat, ENDED, LOG};
use crate::store::record::{self, Unreadable};
use crate::store::window::Kept;
use crate::store::{dream::Change, keys};
use crate::{Agent, Error};

/// One transaction.
const PAGE: usize = 100;
const MAX_UNDELIVERED: usize = 10_000;
const MAX_KEPT: usize = 10_000;
/// In the scope's workspace: its memory, what was sent to it, and what tools have cached.
const FOLDERS: [&str; 3] = ["memory", "attachments", ".dormouse"];
const DREAM_PAUSE: Duration = Duration::from_secs(1);

pub(crate) enum Erased {
    /// There may be more.
    Some,
    /// This session is still the scope's, and has to leave it first.
    NotYet(Chat),
    /// The file store will not erase something, for this reason.
    Refused(String),
    All,
}

pub(crate) struct Eraser<'a> {
    pub agent: &'a Agent,
    pub scope: &'a Scope,
}

impl Eraser<'_> {
    pub(crate) async fn step(&self) -> Result<Erased, Error> {
        if let Some(erased) = self.stop_dream().await? {
            return Ok(erased);
        }
        if let Some(erased) = self.chat().await? {
            return Ok(erased);
        }
        let kept = self.kept().await?;
        if !kept.is_empty() {
            return self.delete(kept).await;
        }
        let chats = Chats::new(self.agent.services.clone(), self.agent.files.clone());
        if *self.scope == Scope::Owner && chats.erase_next().await? {
            return Ok(Erased::Some);
        }
        if self.agent.discard_recordings(self.scope).await? {
            return Ok(Erased::Some);
        }
        let refused = match self.dreams().await? {
            Some(Erased::Refused(reason)) => Some(Erased::Refused(reason)),
            Some(erased) => return Ok(erased),
            None => None,
        };
        let Key { partition, sort } = keys::chore(self.scope, DREAM_CHORE);
        let ranges = [LOG, ARCHIVE, ENDED].map(|kind| memory::oldest(self.scope, kind, PAGE));
        let name = self.scope.name();
        let nameplate = Range { last: name.clone(), ..Range::prefix(SCOPES, &name, 1) };
        for range in ranges.into_iter().chain([Range::prefix(partition, &sort, PAGE), nameplate]) {
            let rows = self.query(&range).await?;
            if !rows.is_empty() {
                return self.delete(rows).await;
            }
        }
        if let Some(erased) = outcome(self.files().await)? {
            return Ok(erased);
        }
        // A turn that began meanwhile may have read what has only now gone.
        Ok(self.chat().await?.or(refused).unwrap_or(Erased::All))
    }

    /// Some of Dream's log, and of the skills that it wrote, which are memory too. An entry whose
    /// file is refused keeps that path alone, so that the next `/forget` finds it.
    async fn dreams(&self) -> Result<Option<Erased>, Error> {
        let (mut range, mut refused) = (memory::oldest(self.scope, DREAMT, 1), None);
        while let Some(row) = self.query(&range).await?.pop() {
            let Ok(entry) = self.agent.blobs().open::<DreamEntry>(&row.body).await? else {
                return self.delete(vec![row]).await.map(Some);
            };
            let mut changes = Vec::new();
            for Change { path, .. } in entry.changes.into_iter().filter(|it| it.before.is_none()) {
                // Of an undone Dream only old versions are left. A file there now is someone else's.
                if entry.undone && journal::is_own(&self.agent.storage(), self.scope, &path).await?
                {
                    continue;
                }
                match outcome(self.agent.files.erase(&self.scope.file(path.as_str())?).await)? {
                    Some(Erased::Refused(reason)) => refused = Some(Erased::Refused(reason)),
                    Some(erased) => return Ok(Some(erased)),
                    None => continue,
                }
                changes.push(Change { path, before: None, after: String::new() });
            }
            if changes.is_empty() {
                return self.delete(vec![row]).await.map(Some);
            }
            let paths = DreamEntry { changes, ..entry };
            if record::encode(&paths)? != row.body {
                self.agent.services.transact(&[record::put(row.key, &paths)?]).await?;
                return Ok(Some(Erased::Some));
            }
            range.first = format!("{}#", row.key.sort);
        }
        Ok(refused)
    }

    /// Without its row a Dream can commit nothing. One that is writing files is waited for.
    async fn stop_dream(&self) -> Result<Option<Erased>, Error> {
        let services = &self.agent.services;
        let Some(row) = services.table.get(&DreamState::key(self.scope)).await? else {
            return Ok(None);
        };
        let state: DreamState = self.agent.blobs().open(&row.body).await?.unwrap_or_default();
        let mut writes = vec![Write::Delete(row.key, Condition::Version(row.version))];
        if let Some(plan) = &state.plan {
            if lease_left(services, &state).is_some() {
                tokio::time::sleep(DREAM_PAUSE).await;
                return Ok(Some(Erased::Some));
            }
            // The files that it may have made go with those in the log.
            let made = plan.changes.iter().filter(|change| change.before.is_none());
            let changes = made.map(|it| Change { after: String::new(), ..it.clone() }).collect();
            let number = journal::next_number(&self.agent.storage(), self.scope).await?;
            let entry = DreamEntry { number, at: services.clock.now(), changes, undone: false };
            writes.push(record::put(DreamEntry::key(self.scope, number), &entry)?);
        }
        match services.transact(&writes).await {
            Ok(()) | Err(WriteError::ConditionFailed { .. }) => Ok(Some(Erased::Some)),
            Err(error) => Err(error.into()),
        }
    }

    /// Some of the first session that is left. Its row goes last.
    async fn chat(&self) -> Result<Option<Erased>, Error> {
        let listed = self.query(&memory::oldest(self.scope, CHAT, 1)).await?;
        let Some(row) = listed.first() else { return Ok(None) };
        let rows = match record::decode(&row.body) {
            Ok(chat @ Chat { last: None, .. }) => return Ok(Some(Erased::NotYet(chat))),
            Ok(chat) => self.rows_of(&chat).await?,
            Err(Unreadable::Newer(_)) => return Err(Error::Newer(row.key.sort.clone())),
            Err(Unreadable::Damaged(_)) => Vec::new(),
        };
        self.delete(if rows.is_empty() { listed } else { rows }).await.map(Some)
    }

    /// A page of its messages, or of the copies that are kept of replies and damaged records.
    async fn rows_of(&self, Chat { session, first, last }: &Chat) -> Result<Vec<Row>, Error> {
        let Key { partition, sort: start } = keys::message(session, *first, 0);
        let end = keys::message(session, last.unwrap_or(*first), u64::MAX).sort;
        let damaged = [partition.clone(), format!("{}{session}", keys::INBOX)]
            .map(|partition| keys::unreadable(&Key::new(partition, "")).sort)
            .map(|prefix| Range::prefix(keys::TROUBLE, &prefix, PAGE));
        let relayed = Range::prefix(&partition, keys::RELAYED, PAGE);
        let messages = Range { partition, first: start, last: end, descending: false, limit: PAGE };
        let mail = Range::prefix(keys::mail(session.as_str()), "mail#", PAGE);
        for range in [messages, mail, relayed].into_iter().chain(damaged) {
            let rows = self.query(&range).await?;
            if !rows.is_empty() {
                return Ok(rows);
            }
        }
        let mut rows = Vec::new();
        let undelivered = Range::prefix(keys::TROUBLE, keys::UNDELIVERED, MAX_UNDELIVERED);
        for row in self.query(&undelivered).await? {
            let reply = self.agent.blobs().open::<Undelivered>(&row.body).await?;
            let is_ours = |reply: Undelivered| {
                let writer = reply.letter.writer;
                reply.session == *session || writer.is_some_and(|it| it.scope == *self.scope)
            };
            if rows.len() < PAGE && reply.is_ok_and(is_ours) {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    /// A page of the replies written in the scope that wait for any chat's next message.
    async fn kept(&self) -> Result<Vec<Row>, Error> {
        let mut rows = Vec::new();
        for row in self.query(&keys::kept_anywhere(MAX_KEPT)).await? {
            let kept = self.agent.blobs().open::<Kept>(&row.body).await?;
            if rows.len() < PAGE && kept.is_ok_and(|kept| kept.writer.scope == *self.scope) {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    async fn files(&self) -> Result<bool, FileError> {
        let (files, name) = (&self.agent.files, self.scope.name());
        let mut outcomes = Vec::new();
        for file in [USER, MEMORY] {
            outcomes.push(files.erase(&self.scope.file(file)?).await);
        }
        let outside = ["blobs", "index"].map(|top| FilePath::new(format!("{top}/{name}")));
        for folder in FOLDERS.map(|folder| self.scope.file(folder)).into_iter().chain(outside) {
            outcomes.push(files.erase_below(&folder?).await);
        }
        // A refusal ends the work, so it counts only once all the rest has gone.
        if outcomes.iter().any(|outcome| matches!(outcome, Ok(true))) {
            return Ok(true);
        }
        outcomes.into_iter().find(Result::is_err).unwrap_or(Ok(false))
    }

    async fn query(&self, range: &Range) -> Result<Vec<Row>, Error> {
        Ok(self.agent.services.table.query(range).await?)
    }

    async fn delete(&self, rows: Vec<Row>) -> Result<Erased, Error> {
        let deletes = rows.into_iter().map(|row| Write::Delete(row.key, Condition::Any));
        self.agent.services.transact(&deletes.collect::<Vec<_>>()).await?;
        Ok(Erased::Some)
    }
}

/// `None` if there was no file to erase.
fn outcome(found: Result<bool, FileError>) -> Result<Option<Erased>, Error> {
    match found {
        Ok(found) => Ok(found.then_some(Erased::Some)),
        Err(FileError::Refused(reason)) => Ok(Some(Erased::Refused(reason))),
        Err(error) => Err(error.into()),
    }
}
