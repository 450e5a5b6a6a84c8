//! The names in each folder that a script has looked into, with its changes applied.

use std::collections::{BTreeMap, BTreeSet};

use dormouse_core::ports::FilePath;
use dormouse_core::workspace::{Entry, Workspace};

use crate::exec::wire::Fault;
use crate::selection::is_clutter;

const MAX_NAMES: usize = 200_000;
/// Scripts take it for granted. Like any other folder, it is part of the workspace.
const TEMPORARY: &str = "tmp";

type Names = BTreeMap<String, Entry>;

pub(super) struct Tree<'a> {
    workspace: &'a Workspace,
    /// `None` is the root.
    folders: BTreeMap<Option<FilePath>, Names>,
    names: usize,
    made: BTreeSet<FilePath>,
    pub passed_over: BTreeSet<FilePath>,
}

pub(super) fn parent(path: &FilePath) -> Option<FilePath> {
    FilePath::new(path.as_str().rsplit_once('/')?.0).ok()
}

fn join(folder: Option<&FilePath>, name: &str) -> Result<FilePath, Fault> {
    Ok(FilePath::new(folder.map_or_else(|| name.to_owned(), |folder| format!("{folder}/{name}")))?)
}

impl<'a> Tree<'a> {
    pub(super) fn new(workspace: &'a Workspace) -> Self {
        let (folders, made, passed_over) = Default::default();
        Self { workspace, folders, names: 0, made, passed_over }
    }

    async fn names(&mut self, folder: Option<&FilePath>) -> Result<&Names, Fault> {
        let key = folder.cloned();
        if !self.folders.contains_key(&key) {
            let Some(names) = self.workspace.children(folder).await? else {
                return Fault::refused("its folder holds 20,000 names or more");
            };
            self.count(names.len())?;
            self.folders.insert(key.clone(), names);
        }
        Ok(self.folders.entry(key).or_default())
    }

    fn count(&mut self, names: usize) -> Result<(), Fault> {
        self.names += names + 1;
        match self.names > MAX_NAMES {
            true => Fault::refused(format!("a script may look at {MAX_NAMES} names")),
            false => Ok(()),
        }
    }

    pub(super) async fn entry(&mut self, path: &FilePath) -> Result<Option<Entry>, Fault> {
        let entry = self.names(parent(path).as_ref()).await?.get(path.name()).copied();
        Ok(entry.or_else(|| (path.as_str() == TEMPORARY).then(Entry::default)))
    }

    pub(super) async fn is_folder(&mut self, path: &FilePath) -> Result<bool, Fault> {
        Ok(self.entry(path).await?.is_some_and(|entry| entry.size.is_none()))
    }

    /// Without the folders that would drown a recursive command.
    pub(super) async fn shown(&mut self, folder: Option<&FilePath>) -> Result<Names, Fault> {
        let mut shown = Names::new();
        for (name, entry) in self.names(folder).await?.clone() {
            let path = join(folder, &name)?;
            if entry.size.is_none() && is_clutter(self.workspace, &path) {
                self.passed_over.insert(path);
            } else {
                shown.insert(name, entry);
            }
        }
        Ok(shown)
    }

    /// `path` and what is below it, outermost first. It stops once it has over `limit`.
    pub(super) async fn below(
        &mut self,
        path: &FilePath,
        limit: usize,
    ) -> Result<Vec<(FilePath, Entry)>, Fault> {
        let mut all = vec![(path.clone(), self.entry(path).await?.ok_or(Fault::Missing)?)];
        let mut next = 0;
        while let Some((path, entry)) = all.get(next).cloned().filter(|_| all.len() <= limit) {
            if entry.size.is_none() {
                for (name, entry) in self.names(Some(&path)).await? {
                    all.push((join(Some(&path), name)?, *entry));
                }
            }
            next += 1;
        }
        Ok(all)
    }

    /// And those above it.
    pub(super) async fn make_folder(&mut self, mut folder: Option<FilePath>) -> Result<(), Fault> {
        let mut missing = Vec::new();
        while let Some(path) = folder
            && self.names(Some(&path)).await?.is_empty()
        {
            folder = parent(&path);
            match self.names(folder.as_ref()).await?.get(path.name()) {
                Some(Entry { size: Some(_), .. }) => return Fault::refused("Not a directory"),
                Some(_) => break,
                None => missing.push(path),
            }
        }
        for path in missing {
            self.set(&path, Some(Entry::default()));
            self.made.insert(path);
        }
        Ok(())
    }

    /// Its folder has been looked into.
    pub(super) fn set(&mut self, path: &FilePath, entry: Option<Entry>) {
        let names = self.folders.entry(parent(path)).or_default();
        match entry {
            Some(entry) => drop(names.insert(path.name().to_owned(), entry)),
            None => {
                names.remove(path.name());
                self.made.remove(path);
            }
        }
    }

    /// The new folders with nothing in them.
    pub(super) fn left_empty(&self) -> impl Iterator<Item = &FilePath> {
        let is_empty =
            |path: &&FilePath| self.folders.get(&Some((*path).clone())).is_none_or(Names::is_empty);
        self.made.iter().filter(is_empty).filter(|path| path.as_str() != TEMPORARY)
    }
}
