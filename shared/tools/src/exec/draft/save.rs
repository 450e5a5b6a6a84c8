//! Stores a script's changes, each only if nobody else has changed that file meanwhile.

use std::collections::BTreeSet;

use bytes::Bytes;
use dormouse_core::ports::{Expect, FileError, FilePath, FileVersion, SeenFiles, ToolError};
use dormouse_core::skills;
use dormouse_core::workspace::{MAX_FILE_BYTES, Workspace};
use futures::{StreamExt, stream};

use super::{Draft, tree};

const AT_ONCE: usize = 8;
const MAX_NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Saved {
    pub seen: SeenFiles,
    /// A sentence for each change that was not made.
    pub failures: Vec<String>,
    pub notes: Vec<String>,
}

impl Draft<'_> {
    /// `key` names the call.
    pub(crate) async fn save(mut self, key: &str) -> Saved {
        let mut saved = Saved { notes: self.notes(), ..Saved::default() };
        let (mut writes, mut removals) = (Vec::new(), Vec::new());
        for (path, change) in std::mem::take(&mut self.changes) {
            let base = self.bases.remove(&path).unwrap_or(Expect::Absent);
            match change {
                Some(bytes) if self.cache.get(&path).is_some_and(|stored| *stored == bytes) => {}
                Some(bytes) => writes.push((path, Bytes::from(bytes), base)),
                None => removals.push((path, base)),
            }
        }
        // Removals come last, so that a failed move loses nothing, unless they are in the way.
        let written: BTreeSet<_> = writes.iter().map(|(path, ..)| path.clone()).collect();
        let folders: BTreeSet<_> = written.iter().flat_map(above).collect();
        let (obstacles, removals): (Vec<_>, Vec<_>) =
            removals.into_iter().partition(|(path, _)| {
                folders.contains(path) || above(path).any(|folder| written.contains(&folder))
            });
        let workspace = self.workspace;
        saved.failures = remove_all(workspace, obstacles).await;

        let mut outcomes = stream::iter(writes)
            .map(|(path, bytes, base)| async move {
                (write(workspace, &path, &bytes, base.clone(), key).await, path, bytes, base)
            })
            .buffered(AT_ONCE);
        while let Some((outcome, path, bytes, base)) = outcomes.next().await {
            match outcome {
                Ok(version) => {
                    let verdict = skills::verdict(&path, &bytes);
                    saved.notes.extend(verdict.filter(|_| saved.notes.len() < 2 * MAX_NAMED));
                    // As with edit_file, a change gives no leave to replace text that went unread.
                    if self.seen.get(&path).cloned().map(Expect::Version) == Some(base) {
                        saved.seen.insert(path, version);
                    }
                }
                Err(failure) => saved.failures.push(failure),
            }
        }

        if saved.failures.is_empty() {
            saved.failures = remove_all(workspace, removals).await;
        } else if !removals.is_empty() {
            saved
                .notes
                .push("[note: the files that it removed or moved were left in place]".into());
        }
        if let Some(more @ 1..) = saved.failures.len().checked_sub(MAX_NAMED) {
            saved.failures.truncate(MAX_NAMED);
            saved.failures.push(format!("{more} more changes failed."));
        }
        saved
    }

    fn notes(&self) -> Vec<String> {
        let passed_over = self.tree.passed_over.iter().filter(|it| it.as_str() != ".dormouse");
        let passed_over = named(passed_over)
            .map(|names| format!("listings and globs left out {names}; name one to look inside"));
        let empty = named(self.tree.left_empty())
            .map(|names| format!("a folder is kept only while it holds a file, so not {names}"));
        let refusal = self.refusal.as_ref().map(|why| format!("a removal was refused: {why}"));
        let notes = [passed_over, empty, refusal].into_iter().flatten();
        notes.map(|note| format!("[note: {note}]")).collect()
    }
}

fn above(path: &FilePath) -> impl Iterator<Item = FilePath> + use<> {
    std::iter::successors(tree::parent(path), tree::parent)
}

fn named<'a>(mut paths: impl Iterator<Item = &'a FilePath>) -> Option<String> {
    let names: Vec<_> = paths.by_ref().take(MAX_NAMED).map(|path| format!("`{path}`")).collect();
    let more = if paths.next().is_some() { " and more" } else { "" };
    (!names.is_empty()).then(|| names.join(", ") + more)
}

async fn write(
    workspace: &Workspace,
    path: &FilePath,
    bytes: &Bytes,
    base: Expect,
    key: &str,
) -> Result<FileVersion, String> {
    let cause = match workspace.write(path, bytes.clone(), base).await {
        Ok(version) => return Ok(version),
        Err(FileError::Changed) => {
            let kept = async {
                let copy = FilePath::new(format!(".dormouse/unsaved/{key}/{path}"))?;
                workspace.write(&copy, bytes.clone(), Expect::Any).await.map(|_| copy)
            };
            let copy = kept.await.map(|copy| format!(" The script's version is in `{copy}`."));
            format!("someone else changed it meanwhile.{}", copy.unwrap_or_default())
        }
        Err(error) => ToolError::from(error).0,
    };
    Err(format!("`{path}` was not saved: {cause}"))
}

async fn remove_all(workspace: &Workspace, removals: Vec<(FilePath, Expect)>) -> Vec<String> {
    let outcomes = stream::iter(removals).map(|(path, base)| async move {
        let error = remove(workspace, &path, base).await.err()?;
        Some(format!("`{path}` was not removed: {}", ToolError::from(error)))
    });
    outcomes.buffered(AT_ONCE).collect::<Vec<_>>().await.into_iter().flatten().collect()
}

/// The store has no conditional delete, so an edit in the moment after this look goes unnoticed.
async fn remove(workspace: &Workspace, path: &FilePath, base: Expect) -> Result<(), FileError> {
    if let Expect::Version(version) = base
        && workspace.read(path, MAX_FILE_BYTES).await?.is_some_and(|now| now.version != version)
    {
        return Err(FileError::Changed);
    }
    workspace.delete(path).await
}
