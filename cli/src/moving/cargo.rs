//! What an archive carries: every row and every folder, but for those named here.

use dormouse_core::ports::{FileInfo, FilePath, Files, Key, Row, Table};
use futures::{Stream, TryStreamExt, stream};

/// A file is held in memory whole. The agent itself reads none over half of this.
pub(super) const MAX_FILE_BYTES: u64 = 128 * 1024 * 1024;
/// Says that a restore is unfinished, and which was the last.
pub(super) const RESTORING: &str = "restore";
/// What was last pushed to a stack or pulled from it.
pub(super) const SYNCED: &str = "synced";
/// In a home, where a push or a pull saves what it cannot put in place.
pub(super) const CONFLICTS: &str = "conflicts";
/// A restore that replaces an agent empties these even if the archive has nothing for them.
pub(super) const OWN_FOLDERS: [&str; 5] = ["agent", "blobs", "index", "scopes", "workspace"];

/// Browsers' passes, and the leases and caches that go with logins.
const PARTITIONS_THAT_STAY: [&str; 5] = ["sign-in", "login", "mcp", RESTORING, SYNCED];
const FOLDERS_THAT_STAY: [&str; 6] = [CONFLICTS, "logs", "mail", "models", "sandbox", "transcribe"];
/// A home has files of these names, which a folder must not displace.
const TOP_FILES: [&str; 3] = ["config.", "dormouse.db", "poll.lock"];

const PAGE_ROWS: usize = 100;
const PAGE_FILES: usize = 1000;

/// What its partition has before any `#`.
pub(super) fn kind(key: &Key) -> &str {
    key.partition.split('#').next().unwrap_or_default()
}

pub(super) fn carries_row(key: &Key) -> bool {
    let is_owner_code = kind(key) == "access" && key.sort == "claim";
    !is_owner_code && !PARTITIONS_THAT_STAY.contains(&kind(key))
}

/// A hidden folder is another program's, such as a `.git` with old configs in it.
pub(super) fn carries_folder(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.starts_with('.')
        && !FOLDERS_THAT_STAY.contains(&name.as_str())
        && !TOP_FILES.iter().any(|file| name.starts_with(file))
        && name.chars().all(|c| c != ':')
}

/// `None` for a file at the top.
pub(super) fn folder_of(path: &FilePath) -> Option<&str> {
    Some(path.as_str().split_once('/')?.0)
}

/// The rows that are carried, a page at a time. A page may be empty.
pub(super) fn rows(table: &dyn Table) -> impl Stream<Item = anyhow::Result<Vec<Row>>> {
    stream::try_unfold(Some(None), move |next: Option<Option<Key>>| async move {
        let Some(after) = next else { return Ok(None) };
        let mut page = table.scan(after.as_ref(), PAGE_ROWS).await?;
        let next = page.get(PAGE_ROWS - 1).map(|last| Some(last.key.clone()));
        page.retain(|row| carries_row(&row.key));
        Ok(Some((page, next)))
    })
}

/// Every file below `folder`, which is listed a page at a time.
pub(super) fn files_below(
    files: &dyn Files,
    folder: FilePath,
) -> impl Stream<Item = anyhow::Result<FileInfo>> {
    let pages = stream::try_unfold(Some(String::new()), move |after| {
        let folder = folder.clone();
        async move {
            let Some(after) = after else { return Ok(None) };
            let page = files.list_after(&folder, &after, PAGE_FILES).await?;
            let next = page.get(PAGE_FILES - 1).map(|last| last.path.to_string());
            anyhow::Ok(Some((stream::iter(page.into_iter().map(anyhow::Ok)), next)))
        }
    });
    pages.try_flatten()
}
