//! The workspace as a running script sees it. A file is fetched when it is first read, and changes
//! wait here until the script ends, so a loop that appends 1,000 lines costs one write.

mod save;
mod tree;

use std::collections::BTreeMap;

use bytes::Bytes;
use dormouse_core::ports::{Expect, FilePath, SeenFiles};
use dormouse_core::workspace::{Entry, MAX_FILE_BYTES, Workspace};

use super::wire::{Fault, Stat, TOO_LARGE};
use tree::Tree;

pub(super) use save::Saved;

const MAX_CHANGED_FILES: usize = 5_000;
const MAX_CHANGED_BYTES: usize = 64 << 20;
const MAX_CACHED_BYTES: usize = 32 << 20;

pub(super) struct Draft<'a> {
    workspace: &'a Workspace,
    seen: &'a SeenFiles,
    tree: Tree<'a>,
    /// What each file was when the script first came to it. [`Expect::Any`] if it went unread.
    bases: BTreeMap<FilePath, Expect>,
    cache: BTreeMap<FilePath, Bytes>,
    cached_bytes: usize,
    /// `None` removes the file.
    changes: BTreeMap<FilePath, Option<Vec<u8>>>,
    changed_bytes: usize,
    /// The first reason why something was not removed, which `rm -f` keeps to itself.
    refusal: Option<String>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(workspace: &'a Workspace, seen: &'a SeenFiles) -> Self {
        Self {
            workspace,
            seen,
            tree: Tree::new(workspace),
            bases: BTreeMap::new(),
            cache: BTreeMap::new(),
            cached_bytes: 0,
            changes: BTreeMap::new(),
            changed_bytes: 0,
            refusal: None,
        }
    }

    pub(super) async fn stat(&mut self, path: Option<FilePath>) -> Result<Stat, Fault> {
        let Some(path) = path else { return Ok(Entry::default().into()) };
        self.tree.entry(&path).await?.map(Stat::from).ok_or(Fault::Missing)
    }

    pub(super) async fn list(
        &mut self,
        folder: Option<FilePath>,
    ) -> Result<Vec<(String, Stat)>, Fault> {
        let entries = self.tree.shown(folder.as_ref()).await?;
        if entries.is_empty() && self.stat(folder).await?.size.is_some() {
            return Fault::refused("Not a directory");
        }
        Ok(entries.into_iter().map(|(name, entry)| (name, entry.into())).collect())
    }

    pub(super) async fn make_folder(&mut self, folder: Option<FilePath>) -> Result<(), Fault> {
        folder.iter().try_for_each(|folder| self.workspace.check_writable(folder))?;
        self.tree.make_folder(folder).await
    }

    pub(super) async fn read(&mut self, path: &FilePath) -> Result<Bytes, Fault> {
        let bytes = match self.changes.get(path) {
            Some(changed) => changed.clone().map(Bytes::from),
            None => self.stored(path).await?,
        };
        match bytes {
            Some(bytes) => Ok(bytes),
            None if self.tree.is_folder(path).await? => Fault::refused("Is a directory"),
            None => Err(Fault::Missing),
        }
    }

    async fn stored(&mut self, path: &FilePath) -> Result<Option<Bytes>, Fault> {
        if let Some(bytes) = self.cache.get(path) {
            return Ok(Some(bytes.clone()));
        }
        let Some(file) = self.workspace.read(path, MAX_FILE_BYTES).await? else { return Ok(None) };
        self.bases.entry(path.clone()).or_insert(Expect::Version(file.version));
        if self.cached_bytes + file.bytes.len() > MAX_CACHED_BYTES {
            (self.cache, self.cached_bytes) = Default::default();
        }
        self.cached_bytes += file.bytes.len();
        self.cache.insert(path.clone(), file.bytes.clone());
        Ok(Some(file.bytes))
    }

    pub(super) async fn write(&mut self, path: &FilePath, bytes: Vec<u8>) -> Result<(), Fault> {
        let is_unread = !self.bases.contains_key(path);
        self.prepare(path).await?;
        // Text made from what the model saw earlier would undo the edit that came since.
        if let (Some(Expect::Version(now)), Some(seen)) =
            (self.bases.get(path), self.seen.get(path))
            && is_unread
            && now != seen
        {
            self.bases.remove(path);
            self.cache.remove(path);
            return Fault::refused("it has changed since you saw it; read it again first");
        }
        self.check_room(path, bytes.len())?;
        self.stage(path, Some(bytes));
        Ok(())
    }

    pub(super) async fn append(&mut self, path: &FilePath, more: Vec<u8>) -> Result<(), Fault> {
        self.prepare(path).await?;
        let stored = match self.changes.contains_key(path)
            || self.bases.get(path) == Some(&Expect::Absent)
        {
            true => Bytes::new(),
            false => self.stored(path).await?.unwrap_or_default(),
        };
        self.check_room(path, stored.len() + self.staged_size(path) + more.len())?;
        let mut bytes = self.unstage(path).unwrap_or_else(|| stored.into());
        bytes.extend(more);
        self.stage(path, Some(bytes));
        Ok(())
    }

    /// Makes the folders above a file that is about to change, and notes what it is now. They are
    /// made unasked because an empty one from an earlier script's `mkdir` was not kept.
    async fn prepare(&mut self, path: &FilePath) -> Result<(), Fault> {
        self.workspace.check_writable(path)?;
        self.tree.make_folder(tree::parent(path)).await?;
        match self.tree.entry(path).await? {
            Some(Entry { size: None, .. }) => return Fault::refused("Is a directory"),
            Some(_) if !self.bases.contains_key(path) => drop(self.stored(path).await?),
            _ => {}
        }
        self.bases.entry(path.clone()).or_insert(Expect::Absent);
        Ok(())
    }

    pub(super) async fn remove(
        &mut self,
        path: Option<FilePath>,
        recursive: bool,
    ) -> Result<(), Fault> {
        let doomed = match path {
            Some(path) => self.removable(&path).await,
            None => Fault::refused("the workspace itself cannot be removed"),
        };
        if let Err(Fault::Refused(why)) = &doomed {
            self.refusal.get_or_insert_with(|| why.clone());
        }
        let doomed = doomed?;
        if doomed.len() > 1 && !recursive {
            return Fault::refused("Directory not empty");
        }
        doomed.iter().for_each(|(path, entry)| self.discard(path, entry));
        Ok(())
    }

    pub(super) async fn rename(&mut self, from: &FilePath, to: &FilePath) -> Result<(), Fault> {
        if format!("{to}/").starts_with(&format!("{from}/")) {
            return Fault::refused("it cannot be moved into itself");
        }
        let moving = self.removable(from).await?;
        if self.tree.is_folder(to).await? && self.tree.below(to, 1).await?.len() > 1 {
            return Fault::refused("Directory not empty");
        }
        for (path, entry) in &moving {
            let target = FilePath::new(path.as_str().replacen(from.as_str(), to.as_str(), 1))?;
            if entry.size.is_some() {
                let bytes = self.read(path).await?;
                self.write(&target, bytes.into()).await?;
            } else {
                self.make_folder(Some(target)).await?;
            }
        }
        // Only now, so that a move that fails halfway has lost nothing.
        moving.iter().for_each(|(path, entry)| self.discard(path, entry));
        Ok(())
    }

    /// `path` and all below it, if every part may go.
    async fn removable(&mut self, path: &FilePath) -> Result<Vec<(FilePath, Entry)>, Fault> {
        self.workspace.check_writable(path)?;
        let all = self.tree.below(path, MAX_CHANGED_FILES).await?;
        for (path, entry) in &all {
            self.workspace.check_writable(path)?;
            if entry.inherited {
                return Fault::refused(format!(
                    "`{path}` is built in or agent-wide, so it can be overwritten but not removed"
                ));
            }
        }
        let added = all.iter().filter(|(path, _)| !self.changes.contains_key(path)).count();
        self.check_count(added).map(|()| all)
    }

    fn discard(&mut self, path: &FilePath, entry: &Entry) {
        if entry.size.is_some() {
            match self.bases.entry(path.clone()).or_insert(Expect::Any) {
                Expect::Absent => drop(self.unstage(path)),
                _ => self.stage(path, None),
            }
        }
        self.tree.set(path, None);
    }

    fn check_count(&self, added: usize) -> Result<(), Fault> {
        if self.changes.len() + added > MAX_CHANGED_FILES {
            return Fault::refused(format!("a script may change {MAX_CHANGED_FILES} files"));
        }
        Ok(())
    }

    fn check_room(&self, path: &FilePath, size: usize) -> Result<(), Fault> {
        if size as u64 > MAX_FILE_BYTES {
            return Fault::refused(TOO_LARGE);
        }
        if self.changed_bytes - self.staged_size(path) + size > MAX_CHANGED_BYTES {
            return Fault::refused(format!("a script may write {} MiB", MAX_CHANGED_BYTES >> 20));
        }
        self.check_count(usize::from(!self.changes.contains_key(path)))
    }

    fn staged_size(&self, path: &FilePath) -> usize {
        self.changes.get(path).and_then(Option::as_ref).map_or(0, Vec::len)
    }

    fn stage(&mut self, path: &FilePath, bytes: Option<Vec<u8>>) {
        self.unstage(path);
        if let Some(bytes) = &bytes {
            self.changed_bytes += bytes.len();
            self.tree.set(path, Some(Entry { size: Some(bytes.len() as u64), ..Entry::default() }));
        }
        self.changes.insert(path.clone(), bytes);
    }

    fn unstage(&mut self, path: &FilePath) -> Option<Vec<u8>> {
        self.changed_bytes -= self.staged_size(path);
        self.changes.remove(path).flatten()
    }
}

impl From<Entry> for Stat {
    fn from(Entry { size, modified, .. }: Entry) -> Self {
        Self { size, modified: modified.map(|time| time.as_second().try_into().unwrap_or(0)) }
    }
}
