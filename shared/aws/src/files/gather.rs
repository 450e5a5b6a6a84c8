//! A turn's files for the price of a listing, which shows by their ETags that they are unchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dormouse_core::ports::{
    Child, File, FileError, FileInfo, FilePath, Files, Gathered, Gathering,
};
use futures::future::join_all;

use super::Bucket;

/// Beyond this, one listing takes longer than three small requests side by side.
const SMALL_FOLDER_FILES: usize = 250;
const MAX_KEPT_BYTES: usize = 8 << 20;
/// Of files, and of folders.
const MAX_KEPT: usize = 2000;

#[derive(Default)]
pub(super) struct Memory(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    files: BTreeMap<FilePath, File>,
    large_folders: BTreeSet<FilePath>,
}

impl Memory {
    fn lock(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep(&self, path: &FilePath, file: &File) {
        let files = &mut self.lock().files;
        let bytes: usize = files.values().chain([file]).map(|file| file.bytes.len()).sum();
        if bytes > MAX_KEPT_BYTES || files.len() >= MAX_KEPT {
            files.clear();
        }
        files.insert(path.clone(), file.clone());
    }

    fn note_large(&self, folder: &FilePath) {
        let folders = &mut self.lock().large_folders;
        if folders.len() >= MAX_KEPT {
            folders.clear();
        }
        folders.insert(folder.clone());
    }
}

impl Bucket {
    /// A listing that covers all that is wanted, if a short one does.
    pub(super) async fn list_whole(&self, wanted: &Gathering) -> Option<Vec<FileInfo>> {
        if self.memory.lock().large_folders.contains(&wanted.folder) {
            return None;
        }
        let paths = || wanted.files.iter().chain([&wanted.listed]).map(FilePath::as_str);
        let mut start = paths().min()?.to_owned();
        start.pop();
        let end = paths().map(|path| format!("{path}/{}", char::MAX)).max()?;
        // After a failure, the separate requests say what is wrong.
        let all = self.list_after(&wanted.folder, &start, SMALL_FOLDER_FILES).await.ok()?;
        if all.get(SMALL_FOLDER_FILES - 1).is_some_and(|last| *last.path.as_str() < *end) {
            self.memory.note_large(&wanted.folder);
            return None;
        }
        Some(all)
    }

    pub(super) async fn gather_from(&self, all: &[FileInfo], wanted: &Gathering) -> Gathered {
        let files = wanted.files.iter().map(|path| {
            self.get_listed(path, all.iter().find(|it| it.path == *path), wanted.max_bytes)
        });
        let prefix = format!("{}/", wanted.listed);
        let listed = all.iter().filter(|file| file.path.as_str().starts_with(&prefix));
        let listing = Ok(listed.take(wanted.limit).cloned().collect());
        Gathered { files: join_all(files).await, listing }
    }

    /// One listing of the folder's top level, one of what is to be listed, and a read of each file
    /// that lies deeper.
    pub(super) async fn gather_apart(&self, wanted: &Gathering) -> Gathered {
        let top = self.children(&wanted.folder, SMALL_FOLDER_FILES);
        let top = futures::FutureExt::shared(top);
        let files = join_all(wanted.files.iter().map(|path| {
            let top = top.clone();
            async move {
                if *path.as_str() != format!("{}/{}", wanted.folder, path.name()) {
                    return self.get(path, wanted.max_bytes).await;
                }
                let top = top.await?;
                let listed = top.iter().find_map(|child| match child {
                    Child::File(file) if file.path == *path => Some(file),
                    _ => None,
                });
                let stops_short = |last: &Child| last.path() < path;
                if listed.is_none() && top.get(SMALL_FOLDER_FILES - 1).is_some_and(stops_short) {
                    return self.get(path, wanted.max_bytes).await;
                }
                self.get_listed(path, listed, wanted.max_bytes).await
            }
        }));
        let (files, listing) = futures::join!(files, self.list(&wanted.listed, wanted.limit));
        Gathered { files, listing }
    }

    /// `listed` is what a listing that has just been made shows at `path`.
    async fn get_listed(
        &self,
        path: &FilePath,
        listed: Option<&FileInfo>,
        max_bytes: u64,
    ) -> Result<Option<File>, FileError> {
        // What has been changed or erased is not kept.
        let kept = self.memory.lock().files.remove(path);
        let Some(listed) = listed else { return Ok(None) };
        if listed.size > max_bytes {
            return Err(FileError::TooLarge { size: listed.size, limit: max_bytes });
        }
        let file = match kept.filter(|file| file.version.0 == listed.stamp) {
            Some(file) => Some(file),
            None => self.get(path, max_bytes).await?,
        };
        Ok(file.inspect(|file| self.memory.keep(path, file)))
    }
}
