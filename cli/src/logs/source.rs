//! Where lines are read from: a stack's log groups, or the files that `serve` writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::Context;
use dormouse_admin::{Account, LogEvent};
use dormouse_host::LogFolder;
use jiff::{SignedDuration, Timestamp};

use super::entry::Entry;
use crate::target::Target;

/// How late a line may reach CloudWatch and still be followed.
const LAG: SignedDuration = SignedDuration::from_mins(2);

pub(super) enum Source {
    Stack(Box<Groups>),
    Home(Files),
}

pub(super) struct Groups {
    account: Account,
    stack: String,
    functions: Vec<String>,
    phrase: Option<String>,
    since: Timestamp,
    /// Those from `since` on that have been given out.
    seen: BTreeSet<LogEvent>,
}

pub(super) struct Files {
    folder: LogFolder,
    since: Timestamp,
    read: BTreeMap<PathBuf, u64>,
}

impl Source {
    /// It may leave out lines that lack the `phrase`.
    pub(super) async fn open(
        target: &Target,
        since: Timestamp,
        phrase: Option<String>,
    ) -> anyhow::Result<Self> {
        if let Some(home) = &target.home {
            return Ok(Self::Home(Files {
                folder: LogFolder::of(home),
                since,
                read: BTreeMap::new(),
            }));
        }
        let (account, stack) =
            (Account::at_hand().await?, target.stack().unwrap_or_default().to_owned());
        let (functions, seen) = (account.logging_functions(&stack).await?, BTreeSet::new());
        Ok(Self::Stack(Box::new(Groups { account, stack, functions, phrase, since, seen })))
    }

    /// What is new since the last call, oldest first.
    pub(super) async fn more(&mut self) -> anyhow::Result<Vec<Entry>> {
        let mut entries = match self {
            Self::Stack(groups) => groups.more().await?,
            Self::Home(files) => files.more().context("cannot read the home's logs")?,
        };
        entries.sort_by_key(|entry| entry.at);
        Ok(entries)
    }
}

impl Groups {
    async fn more(&mut self) -> anyhow::Result<Vec<Entry>> {
        let (began, mut entries) = (Timestamp::now(), Vec::new());
        for function in &self.functions {
            let events =
                self.account.log_events(&self.stack, function, self.since, self.phrase.as_deref());
            for event in events.await? {
                if !self.seen.contains(&event) {
                    entries.extend(Entry::parse(&event.function, &event.line, event.at));
                    self.seen.insert(event);
                }
            }
        }
        self.since = self.since.max(began - LAG);
        // CloudWatch counts in milliseconds.
        self.seen.retain(|event| event.at.as_millisecond() >= self.since.as_millisecond());
        Ok(entries)
    }
}

impl Files {
    fn more(&mut self) -> io::Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        for path in self.folder.files_since(self.since)? {
            let mut file = match File::open(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                file => file?,
            };
            let (read, mut bytes) = (self.read.entry(path).or_default(), Vec::new());
            file.seek(SeekFrom::Start(*read))?;
            file.read_to_end(&mut bytes)?;
            // The last line may be half written.
            for line in
                bytes.split_inclusive(|byte| *byte == b'\n').filter(|it| it.ends_with(b"\n"))
            {
                *read += line.len() as u64;
                let near = entries.last().map_or(self.since, |entry| entry.at);
                entries.extend(Entry::parse("serve", &String::from_utf8_lossy(line), near));
            }
        }
        Ok(entries)
    }
}
