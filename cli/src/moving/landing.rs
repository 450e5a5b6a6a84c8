//! Puts an archive's rows and files into a home or a stack.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use dormouse_core::ports::{
    Expect, FileError, FilePath, Files, MAX_TRANSACTION_BYTES, MAX_TRANSACTION_WRITES, Table,
    Write, WriteError,
};
use dormouse_core::text;
use futures::future::try_join_all;

use super::archive::StoredFile;
use super::disk;
use crate::output::note;

/// Small files go to S3, and come from it, this many at a time.
pub(super) const AT_ONCE: usize = 16;
pub(super) const SMALL_FILE_BYTES: u64 = 256 * 1024;
/// With the waits between them, about half a minute of being throttled.
const WRITE_TRIES: u32 = 9;
const MAX_PLAIN_NAME_CHARS: usize = 40;

/// The writes must be unconditional, so that one can be tried again.
pub(super) async fn write_rows(
    table: &dyn Table,
    writes: impl IntoIterator<Item = Write>,
) -> anyhow::Result<()> {
    let size = |write: &Write| if let Write::Put(row, _) = write { row.body.len() } else { 0 };
    let distinct = BTreeMap::from_iter(writes.into_iter().map(|it| (it.key().clone(), it)));
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for write in distinct.into_values() {
        if batch.len() == MAX_TRANSACTION_WRITES || bytes + size(&write) > MAX_TRANSACTION_BYTES {
            commit(table, &std::mem::take(&mut batch)).await?;
            bytes = 0;
        }
        bytes += size(&write);
        batch.push(write);
    }
    if batch.is_empty() { Ok(()) } else { Ok(commit(table, &batch).await?) }
}

async fn commit(table: &dyn Table, writes: &[Write]) -> Result<(), WriteError> {
    let passes = |error: &_| matches!(error, WriteError::Conflict(_) | WriteError::Unknown(_));
    persist(|| table.transact(writes), passes).await
}

/// Tries again, ever more slowly, after each failure that `passes`.
async fn persist<T, E, F: Future<Output = Result<T, E>>>(
    call: impl Fn() -> F,
    passes: impl Fn(&E) -> bool,
) -> Result<T, E> {
    for attempt in 1..WRITE_TRIES {
        match call().await {
            Err(error) if passes(&error) => {
                tokio::time::sleep(Duration::from_millis(60 << attempt)).await;
            }
            settled => return settled,
        }
    }
    call().await
}

/// Adds files, and replaces none.
pub(super) struct Landing<'a> {
    files: &'a dyn Files,
    home: Option<&'a Path>,
    waiting: Vec<StoredFile>,
}

impl<'a> Landing<'a> {
    pub(super) fn new(files: &'a dyn Files, home: Option<&'a Path>) -> Self {
        Self { files, home, waiting: Vec::new() }
    }

    pub(super) async fn add(&mut self, file: StoredFile) -> anyhow::Result<()> {
        // On a disk, the order decides which of two names that collide is kept.
        let goes_now = self.home.is_some() || file.bytes.len() as u64 > SMALL_FILE_BYTES;
        self.waiting.push(file);
        if goes_now || self.waiting.len() == AT_ONCE { self.flush().await } else { Ok(()) }
    }

    pub(super) async fn flush(&mut self) -> anyhow::Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        try_join_all(waiting.iter().map(|file| self.land(file))).await.map(drop)
    }

    async fn land(&self, file: &StoredFile) -> anyhow::Result<()> {
        let Some(obstacle) = self.put(&file.path, file).await? else { return Ok(()) };
        let other = other_name(&file.path)?;
        if let Some(again) = self.put(&other, file).await? {
            bail!("cannot write {}: {again}", file.path);
        }
        note("warning", format_args!("{} is now {other}: {obstacle}", file.path));
        Ok(())
    }

    /// Gives the reason, if that path will not do.
    async fn put(&self, path: &FilePath, file: &StoredFile) -> anyhow::Result<Option<String>> {
        if cfg!(windows) && self.home.is_some() && !suits_windows(path) {
            return Ok(Some("Windows does not allow the name".to_owned()));
        }
        // A try that had landed after all is found below to be the same file.
        let passes = |error: &_| self.home.is_none() && matches!(error, FileError::Unavailable(_));
        match persist(|| self.files.put(path, file.bytes.clone(), Expect::Absent), passes).await {
            Ok(_) => {}
            Err(FileError::Changed) => match self.files.get(path, file.bytes.len() as u64).await {
                Ok(Some(there)) if there.bytes == file.bytes => {}
                Err(error @ FileError::Unavailable(_)) => return Err(error.into()),
                _ => return Ok(Some("another file has that name here".to_owned())),
            },
            Err(FileError::Refused(reason)) => return Ok(Some(reason)),
            Err(error) => bail!("cannot write {path}: {error}"),
        }
        let finished = self.home.map_or(Ok(()), |home| disk::finish(home, path, file));
        finished.map(|()| None).with_context(|| format!("cannot set the time of {path}"))
    }
}

pub(super) fn suits_windows(path: &FilePath) -> bool {
    path.as_str().split('/').all(|name| {
        let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
        let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
        let is_device =
            matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
                || port.is_some_and(|rest| {
                    rest.chars().count() == 1 && rest.chars().all(char::is_numeric)
                });
        !is_device
            && !name.ends_with(['.', ' '])
            && !name.contains(['<', '>', ':', '"', '|', '?', '*'])
    })
}

/// One that any disk takes, in the same scope's folder.
pub(super) fn other_name(path: &FilePath) -> Result<FilePath, FileError> {
    let parts = Vec::from_iter(path.as_str().split('/'));
    let layer = match parts[..] {
        [top @ ("scopes" | "blobs" | "index"), scope, _, ..] => format!("{top}/{scope}"),
        _ => parts.first().copied().unwrap_or_default().to_owned(),
    };
    let plain = |c: char| if c.is_alphanumeric() || c == '.' || c == '-' { c } else { '_' };
    let name = path.name().trim_end_matches('.');
    let surplus = name.chars().count().saturating_sub(MAX_PLAIN_NAME_CHARS);
    let name = String::from_iter(name.chars().skip(surplus).map(plain));
    let digest = text::digest(path.as_str());
    FilePath::new(format!("{layer}/renamed/{}-{name}", text::prefix(&digest, 12)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_has_another_that_suits_windows_and_stays_in_its_scope() {
        for name in ["a:b", "CON", "nul.txt", "com1/x", "LPT²", "dot.", "space ", "why?"] {
            assert!(!suits_windows(&FilePath::new(format!("workspace/{name}")).unwrap()), "{name}");
        }
        assert!(suits_windows(&FilePath::new("workspace/console/com10/.a b.txt").unwrap()));

        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = BTreeMap::new();
        for _ in 0..2_000 {
            let pieces = ["a", "A", ".", " ", ":", "CON", "你", "*", "/"];
            let name =
                String::from_iter((0..random.usize(1..70)).map(|_| random.choice(pieces).unwrap()));
            let Ok(path) = FilePath::new(format!("scopes/group.x.1/{name}")) else { continue };
            let other = other_name(&path).unwrap();
            assert!(suits_windows(&other), "{other}");
            assert!(other.as_str().starts_with("scopes/group.x.1/renamed/"));
            assert_eq!(*taken.entry(other.as_str().to_lowercase()).or_insert(path.clone()), path);
        }
    }
}
