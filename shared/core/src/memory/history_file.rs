//! The archive, shown to tools as a file that cannot be changed.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;

use super::summary::Part;
use crate::ids::Scope;
use crate::ports::{Child, Expect, File, FileError, FileInfo, FilePath, FileVersion, Files, Write};
use crate::storage::Storage;
use crate::store::memory::{self, ARCHIVE, ArchiveEntry, ENDED, Ended, LOG, Source};
use crate::store::record;
use crate::workspace::MAX_FILE_BYTES;
use crate::{Error, text};

pub(crate) const HISTORY: &str = "memory/HISTORY.md";
const PAGE: usize = 100;
const MAX_BYTES: usize = 1024 * 1024;
/// Parts of conversations that wait for their summary. Each costs a query.
const MAX_ENDED_PARTS: usize = 20;
const MORE: &str = "(Older or longer conversations are left out here; `recall` searches them.)\n\n";

impl ArchiveEntry {
    /// The entry, and its row in the log. `name` tells apart the entries of one moment.
    pub(crate) fn writes(
        &self,
        scope: &Scope,
        name: &str,
        now: Timestamp,
    ) -> Result<[Write; 2], Error> {
        let key = memory::timed(scope, ARCHIVE, self.at, name);
        let source = Source::Archive { sort: key.sort.clone() };
        let logged = memory::timed(scope, LOG, now, &format!("{name}#archive"));
        Ok([record::put(key, self)?, record::put(logged, &source)?])
    }
}

/// The file store, with one scope's archive in it.
pub(crate) struct WithHistory {
    storage: Storage,
    scope: Scope,
    path: String,
    /// Of each part of a conversation that waits for its summary.
    part_bytes: usize,
}

impl WithHistory {
    pub(crate) fn new(storage: Storage, scope: &Scope, part_bytes: usize) -> Self {
        let path = format!("{}/{HISTORY}", scope.folder());
        Self { storage, scope: scope.clone(), path, part_bytes }
    }

    /// The newest entries, oldest first, and whether there are more.
    async fn entries(&self) -> Result<(Vec<ArchiveEntry>, bool), Error> {
        let table = &self.storage.services.table;
        let (mut entries, mut more) = (Vec::new(), false);
        for row in table.query(&memory::newest(&self.scope, ENDED, MAX_ENDED_PARTS + 1)).await? {
            let Ok(Ended { at, mut span }) = record::decode(&row.body) else { continue };
            while span.first < span.end && entries.len() < MAX_ENDED_PARTS {
                let part = Part::within(&self.storage, &span, self.part_bytes).await?;
                span.first = part.span.end;
                entries.extend((!part.is_empty()).then(|| part.raw(at)));
            }
            more |= span.first < span.end;
        }
        let (mut archived, mut size) = (Vec::<ArchiveEntry>::new(), 0);
        let mut range = memory::newest(&self.scope, ARCHIVE, PAGE);
        loop {
            let mut rows = table.query(&range).await?;
            // A full page's last row is the first of the next.
            let next = if rows.len() == PAGE { rows.pop() } else { None };
            size += rows.iter().map(|row| row.body.len()).sum::<usize>();
            archived.extend(rows.iter().filter_map(|row| record::decode(&row.body).ok()));
            match next {
                Some(next) if size < MAX_BYTES => range.last = next.key.sort,
                next => {
                    entries.splice(..0, archived.into_iter().rev());
                    entries.sort_by_key(|entry| entry.at);
                    return Ok((entries, more || next.is_some()));
                }
            }
        }
    }

    /// A stored file of the same name, as one brought from elsewhere, comes first.
    async fn render(&self, path: &FilePath) -> Result<Option<(File, Timestamp)>, FileError> {
        let entries = self.entries().await;
        let (entries, more) = entries.map_err(|error| FileError::Unavailable(error.to_string()))?;
        let Some(modified) = entries.last().map(|entry| entry.at) else { return Ok(None) };
        let stored = self.storage.files.get(path, MAX_FILE_BYTES / 2).await?;
        let mut content = stored.map(|file| text::decode(&file.bytes) + "\n\n").unwrap_or_default();
        content.push_str(if more { MORE } else { "" });
        for ArchiveEntry { title, text, raw, .. } in entries {
            let kind = if raw { " (not summarised)" } else { "" };
            content.push_str(&format!("## {title}{kind}\n\n{text}\n\n"));
        }
        let version = FileVersion(text::digest(&content));
        Ok(Some((File { bytes: content.into(), version }, modified)))
    }

    async fn info(&self) -> Result<Option<FileInfo>, FileError> {
        let path = FilePath::new(&*self.path)?;
        let Some((file, modified)) = self.render(&path).await? else { return Ok(None) };
        Ok(Some(FileInfo { path, size: file.bytes.len() as u64, modified, stamp: file.version.0 }))
    }

    fn check_change(&self, path: &FilePath) -> Result<(), FileError> {
        match path.as_str() == self.path {
            true => Err(FileError::Refused(format!(
                "`{HISTORY}` is the archive, which is read-only; keep notes in memory/MEMORY.md"
            ))),
            false => Ok(()),
        }
    }
}

#[async_trait]
impl Files for WithHistory {
    async fn get(&self, path: &FilePath, max_bytes: u64) -> Result<Option<File>, FileError> {
        if path.as_str() == self.path
            && let Some((file, _)) = self.render(path).await?
        {
            return match file.bytes.len() as u64 {
                size if size > max_bytes => Err(FileError::TooLarge { size, limit: max_bytes }),
                _ => Ok(Some(file)),
            };
        }
        self.storage.files.get(path, max_bytes).await
    }

    async fn put(
        &self,
        path: &FilePath,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<FileVersion, FileError> {
        self.check_change(path)?;
        self.storage.files.put(path, bytes, expect).await
    }

    async fn list_after(
        &self,
        folder: &FilePath,
        after: &str,
        limit: usize,
    ) -> Result<Vec<FileInfo>, FileError> {
        let mut files = self.storage.files.list_after(folder, after, limit).await?;
        let path = FilePath::new(&*self.path)?;
        let place = files.partition_point(|info| info.path < path);
        let covered = self.path.starts_with(&format!("{folder}/")) && self.path.as_str() > after;
        if covered
            && place < limit
            && let Some(info) = self.info().await?
        {
            files.retain(|info| info.path != path);
            files.insert(place, info);
            files.truncate(limit);
        }
        Ok(files)
    }

    async fn children(&self, folder: &FilePath, limit: usize) -> Result<Vec<Child>, FileError> {
        let mut children = self.storage.files.children(folder, limit).await?;
        let parent = self.scope.file("memory")?;
        let hidden = folder.as_str() == self.scope.folder()
            && children.iter().all(|child| *child.path() != parent);
        if (hidden || *folder == parent)
            && let Some(info) = self.info().await?
        {
            children.retain(|child| *child.path() != info.path);
            children.push(if hidden { Child::Folder(parent) } else { Child::File(info) });
            children.sort_by_cached_key(|child| match child {
                Child::File(file) => file.path.to_string(),
                Child::Folder(path) => format!("{path}/"),
            });
            children.truncate(limit);
        }
        Ok(children)
    }

    fn mount(&self, folder: &str) -> Option<Arc<dyn Files>> {
        self.storage.files.mount(folder)
    }

    async fn delete(&self, path: &FilePath) -> Result<(), FileError> {
        self.check_change(path)?;
        self.storage.files.delete(path).await
    }
}
