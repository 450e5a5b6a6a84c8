//! Changing a day's row.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use jiff::civil::Date;
use tokio::sync::Mutex;

use crate::ids::Scope;
use crate::ports::{Condition, Key, Row, Write, WriteError};
use crate::store::keys;
use crate::store::record::{self, Unreadable};
use crate::store::usage::Day;
use crate::{Error, Services};

const KEPT_FOR: Duration = Duration::from_secs(400 * 24 * 3600);
/// Longer than a function may run. A slower call on a laptop only counts for too much.
pub(super) const LONGEST_CALL: Duration = Duration::from_secs(20 * 60);
/// A try fails only because a rival's has succeeded.
const MAX_TRIES: u32 = 30;

/// This process's way to the day's row. Its turns are not each other's rivals: they write one
/// after another, and the changes that come during one write share the next.
#[derive(Clone, Default)]
pub struct Ledger {
    /// The row as it was last written, which saves reading it. Whoever holds it may write.
    last: Arc<Mutex<Option<Page>>>,
    next: Arc<std::sync::Mutex<Option<Draft>>>,
}

#[derive(Clone)]
struct Page {
    key: Key,
    /// `None` if there is no row yet.
    version: Option<u64>,
    day: Day,
}

/// The page of the latest write, which may yet fail, with the changes made since.
struct Draft {
    page: Page,
    is_stored: Arc<AtomicBool>,
}

impl Ledger {
    /// Stores what `change` does to a day, together with `beside`. If it does nothing, neither is
    /// written. It may be called again, even on a day that already has its change.
    pub(crate) async fn update<T>(
        &self,
        services: &Services,
        date: Date,
        beside: &[Write],
        mut change: impl FnMut(&mut Day) -> T,
    ) -> Result<T, Error> {
        let key = keys::usage(date);
        let drafted = if beside.is_empty() { self.add_to_draft(&key, &mut change) } else { None };
        let mut last = self.last.lock().await;
        if let Some((outcome, is_stored)) = drafted
            && (is_stored.load(Relaxed)
                || self.store_draft(services, &mut last, &is_stored).await?)
        {
            return Ok(outcome);
        }
        for attempt in 0..MAX_TRIES {
            // It would not have this change, nor what a rival has written.
            *self.draft() = None;
            let (mut page, is_fresh) = match last.take().filter(|page| page.key == key) {
                Some(page) => (page, false),
                None => (Page::read(services, &key).await?, true),
            };
            let before = page.day.clone();
            let outcome = change(&mut page.day);
            if page.day == before && is_fresh {
                *last = Some(page);
                return Ok(outcome);
            }
            if page.day == before {
                continue;
            }
            *last = self.store(services, page, beside).await?;
            if last.is_some() {
                return Ok(outcome);
            }
            if is_fresh {
                tokio::time::sleep(services.backoff(Duration::from_millis(5), attempt.min(5))).await
            }
        }
        Err(Error::Storage("the ledger is too busy".to_owned()))
    }

    fn draft(&self) -> std::sync::MutexGuard<'_, Option<Draft>> {
        self.next.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if nothing changes, since only the stored row can show that nothing needs to.
    fn add_to_draft<T>(
        &self,
        key: &Key,
        change: impl FnOnce(&mut Day) -> T,
    ) -> Option<(T, Arc<AtomicBool>)> {
        let mut draft = self.draft();
        let Draft { page, is_stored } = draft.as_mut().filter(|it| it.page.key == *key)?;
        let before = page.day.clone();
        let outcome = change(&mut page.day);
        (page.day != before).then(|| (outcome, is_stored.clone()))
    }

    /// Stores the draft that has this flag, unless the write that it rests on has failed.
    async fn store_draft(
        &self,
        services: &Services,
        last: &mut Option<Page>,
        is_stored: &Arc<AtomicBool>,
    ) -> Result<bool, Error> {
        let is_sound = |it: &mut Draft| last.is_some() && Arc::ptr_eq(&it.is_stored, is_stored);
        let Some(Draft { page, .. }) = self.draft().take_if(is_sound) else { return Ok(false) };
        // Should this be cut off, nobody knows what the row holds.
        *last = None;
        *last = self.store(services, page, &[]).await?;
        is_stored.store(last.is_some(), Relaxed);
        Ok(last.is_some())
    }

    /// `None` if a rival has written since `page` was read.
    async fn store(
        &self,
        services: &Services,
        mut page: Page,
        beside: &[Write],
    ) -> Result<Option<Page>, Error> {
        let writes = [&[page.next(services)?], beside].concat();
        *self.draft() = Some(Draft { page: page.clone(), is_stored: Arc::default() });
        match services.transact(&writes).await {
            Ok(()) => Ok(Some(page)),
            Err(WriteError::ConditionFailed { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

impl Page {
    async fn read(services: &Services, key: &Key) -> Result<Self, Error> {
        let mut page = Self { key: key.clone(), version: None, day: Day::default() };
        let Some(row) = services.table.get(key).await? else { return Ok(page) };
        page.version = Some(row.version);
        match record::decode(&row.body) {
            Ok(day) => page.day = day,
            Err(Unreadable::Newer(_)) => return Err(Error::Newer("today's ledger".to_owned())),
            // Better that a day starts again than that every chat fails until midnight.
            Err(fault) => {
                tracing::error!(day = key.sort, "the ledger is kept and started afresh: {fault}");
                let kept = record::row(keys::unreadable(key), row.body);
                services.transact(&[Write::Put(kept, Condition::Any)]).await?;
            }
        }
        Ok(page)
    }

    /// Becomes the next version, and gives the write for it.
    fn next(&mut self, services: &Services) -> Result<Write, Error> {
        self.day.give_up_before(services.ago(LONGEST_CALL));
        let unchanged = self.version.map_or(Condition::Absent, Condition::Version);
        let version = *self.version.insert(self.version.map_or(1, |version| version + 1));
        let row = record::row(self.key.clone(), record::encode(&self.day)?);
        Ok(Write::Put(Row { version, expires: Some(services.after(KEPT_FOR)), ..row }, unchanged))
    }
}

pub(super) fn label(scope: &Scope) -> String {
    match scope {
        Scope::Owner => "owner".to_owned(),
        Scope::Person { channel, id } => format!("person {channel}:{id}"),
        Scope::Group { channel, id } => format!("group {channel}:{id}"),
    }
}

impl Scope {
    /// The scope that the ledger knows by this label.
    pub(crate) fn labelled(label: &str) -> Option<Self> {
        let Some((kind, rest)) = label.split_once(' ') else { return Self::named(label) };
        let (channel, id) = rest.split_once(':').map(|(a, b)| (a.to_owned(), b.to_owned()))?;
        Some(if kind == "group" {
            Self::Group { channel, id }
        } else {
            Self::Person { channel, id }
        })
    }
}
