//! Making Dream's changes, listing them, and undoing them.

use crate::ids::{Scope, Sender};
use crate::memory::replay::{replay, whole_lines};
use crate::ports::{Expect, FileError, FilePath, Range};
use crate::storage::Storage;
use crate::store::dream::{Change, DREAMT, DreamEntry};
use crate::store::memory;
use crate::workspace::Workspace;
use crate::{Error, text};

const MAX_FILE_BYTES: u64 = 1024 * 1024;
/// Each is lost only to a write that comes between a read and its own.
const TRIES: u32 = 3;

pub(super) struct Current {
    /// With each line ended by a line feed. `None` if there is no such file.
    pub text: Option<String>,
    expect: Expect,
    crlf: bool,
}

/// With no owner's rights: in a group, anyone's words reach Dream.
pub(super) fn workspace(storage: &Storage, scope: &Scope) -> Workspace {
    let dreamer = Sender { id: "dream".to_owned(), name: None, owner: false };
    Workspace::new(storage.files.clone(), storage.builtin, scope, &dreamer)
}

/// `None` if the file is too large, not to be opened, or would be damaged by writing it back.
pub(super) async fn read(workspace: &Workspace, path: &FilePath) -> Result<Option<Current>, Error> {
    Ok(match workspace.read(path, MAX_FILE_BYTES).await {
        Ok(None) => Some(Current { text: None, expect: Expect::Absent, crlf: false }),
        Ok(Some(file)) => {
            let text = text::decode(&file.bytes);
            if text.contains(char::REPLACEMENT_CHARACTER)
                && std::str::from_utf8(&file.bytes).is_err()
            {
                tracing::warn!(%path, "Dream leaves a file alone, since it is not valid UTF-8");
                return Ok(None);
            }
            let (expect, crlf) = (Expect::Version(file.version), text.contains("\r\n"));
            Some(Current { text: Some(whole_lines(&text)), expect, crlf })
        }
        Err(error @ FileError::Unavailable(_)) => return Err(error.into()),
        Err(_) => None,
    })
}

/// Whether the scope has such a file itself, and not from a shared layer.
pub(crate) async fn is_own(
    storage: &Storage,
    scope: &Scope,
    path: &FilePath,
) -> Result<bool, Error> {
    match storage.files.get(&scope.file(path.as_str())?, 0).await {
        Ok(file) => Ok(file.is_some()),
        Err(error @ FileError::Unavailable(_)) => Err(error.into()),
        Err(_) => Ok(true),
    }
}

/// Says whether the file now holds the change. Doing it twice is doing it once.
pub(super) async fn make(storage: &Storage, scope: &Scope, change: &Change) -> Result<bool, Error> {
    let before = change.before.as_deref().unwrap_or_default();
    rewrite(&workspace(storage, scope), &change.path, before, &change.after).await
}

async fn rewrite(
    workspace: &Workspace,
    path: &FilePath,
    from: &str,
    to: &str,
) -> Result<bool, Error> {
    for _ in 0..TRIES {
        let Some(Current { text, expect, crlf }) = read(workspace, path).await? else { break };
        let current = text.unwrap_or_default();
        let Some(next) = replay(from, to, &current) else { break };
        if next == current {
            return Ok(true);
        }
        let next = if crlf { next.replace('\n', "\r\n") } else { next };
        match workspace.write(path, next.into(), expect).await {
            Ok(_) => return Ok(true),
            Err(FileError::Changed) => {}
            Err(error @ FileError::Unavailable(_)) => return Err(error.into()),
            Err(_) => break,
        }
    }
    Ok(false)
}

/// Takes an entry's changes out again, or names a file whose later edits are in the way.
pub(crate) async fn undo(
    storage: &Storage,
    scope: &Scope,
    entry: &DreamEntry,
) -> Result<Result<(), FilePath>, Error> {
    let workspace = workspace(storage, scope);
    for Change { path, before, after } in &entry.changes {
        let current = read(&workspace, path).await?.map(|file| file.text.unwrap_or_default());
        let before = before.as_deref().unwrap_or_default();
        if current.and_then(|current| replay(after, before, &current)).is_none() {
            return Ok(Err(path.clone()));
        }
    }
    for Change { path, before, after } in &entry.changes {
        if !rewrite(&workspace, path, after, before.as_deref().unwrap_or_default()).await? {
            return Ok(Err(path.clone()));
        }
        let left = read(&workspace, path).await?.and_then(|file| file.text);
        if before.is_none() && left.is_some_and(|text| text.is_empty()) {
            storage.files.delete(&scope.file(path.as_str())?).await?;
        }
    }
    Ok(Ok(()))
}

pub(crate) async fn next_number(storage: &Storage, scope: &Scope) -> Result<u32, Error> {
    let last = storage.services.table.query(&memory::newest(scope, DREAMT, 1)).await?.pop();
    let last = last.and_then(|row| row.key.sort.strip_prefix(DREAMT)?.parse::<u32>().ok());
    Ok(last.unwrap_or(0).saturating_add(1))
}

pub(crate) async fn entry(
    storage: &Storage,
    scope: &Scope,
    number: u32,
) -> Result<Option<DreamEntry>, Error> {
    let row = storage.services.table.get(&DreamEntry::key(scope, number)).await?;
    let Some(row) = row else { return Ok(None) };
    Ok(storage.blobs().open(&row.body).await?.ok())
}

/// Newest first.
pub(crate) async fn latest(
    storage: &Storage,
    scope: &Scope,
    limit: usize,
) -> Result<Vec<DreamEntry>, Error> {
    up_to(storage, scope, u32::MAX, limit).await
}

/// Newest first, starting with the number `last`.
pub(crate) async fn up_to(
    storage: &Storage,
    scope: &Scope,
    last: u32,
    limit: usize,
) -> Result<Vec<DreamEntry>, Error> {
    let (last, mut entries) = (DreamEntry::key(scope, last).sort, Vec::new());
    let range = Range { last, ..memory::newest(scope, DREAMT, limit) };
    for row in storage.services.table.query(&range).await? {
        entries.extend(storage.blobs().open(&row.body).await?.ok());
    }
    Ok(entries)
}

impl DreamEntry {
    /// As a unified diff.
    pub(crate) fn diff(&self) -> String {
        self.changes.iter().map(Change::diff).collect()
    }
}

impl Change {
    /// Unified, under two lines that name the file.
    pub(crate) fn diff(&self) -> String {
        let Self { path, before, after } = self;
        let original = before.as_ref().map_or("/dev/null".to_owned(), |_| path.to_string());
        let mut options = diffy::DiffOptions::new();
        options.set_context_len(1).set_original_filename(original);
        options.set_modified_filename(path.to_string());
        options.create_patch(before.as_deref().unwrap_or_default(), after).to_string()
    }
}
