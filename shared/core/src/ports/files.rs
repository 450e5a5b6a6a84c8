use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text;

/// The files that one request to S3 lists.
pub const PAGE_FILES: usize = 1000;
/// The most files or versions that one call erases.
pub const ERASED_AT_ONCE: usize = 200;

/// Whole files under relative paths. Folders exist only as the prefixes of files.
/// No link is followed below a path's first part.
#[async_trait]
pub trait Files: Send + Sync {
    /// `None` if no file is there, as when the path names a folder.
    /// A file over `max_bytes` is refused without being read.
    async fn get(&self, path: &FilePath, max_bytes: u64) -> Result<Option<File>, FileError>;

    /// Replaces the file atomically and durably.
    async fn put(
        &self,
        path: &FilePath,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<FileVersion, FileError>;

    /// The first `limit` files at any depth below `folder`, by full path in byte order.
    async fn list(&self, folder: &FilePath, limit: usize) -> Result<Vec<FileInfo>, FileError> {
        self.list_after(folder, "", limit).await
    }

    /// As [`Files::list`], leaving out every file whose full path does not sort after `after`.
    async fn list_after(
        &self,
        folder: &FilePath,
        after: &str,
        limit: usize,
    ) -> Result<Vec<FileInfo>, FileError>;

    /// What a [`Files::get`] of each file and a [`Files::list`] would give now. Every turn asks this,
    /// so a store answers it in as few requests as it can.
    async fn gather(&self, wanted: &Gathering) -> Gathered {
        let files = join_all(wanted.files.iter().map(|path| self.get(path, wanted.max_bytes)));
        let (files, listing) = futures::join!(files, self.list(&wanted.listed, wanted.limit));
        Gathered { files, listing }
    }

    /// The first `limit` files and folders directly in `folder`, in the order of [`Files::list`].
    async fn children(&self, folder: &FilePath, limit: usize) -> Result<Vec<Child>, FileError> {
        let (mut children, mut after) = (Vec::new(), String::new());
        while children.len() < limit
            && let Some(file) = self.list_after(folder, &after, 1).await?.pop()
        {
            let below = file.path.as_str().get(folder.as_str().len() + 1..).unwrap_or_default();
            if let Some((name, _)) = below.split_once('/') {
                after = format!("{folder}/{name}/{}", char::MAX).max(file.path.to_string());
                children.push(Child::Folder(FilePath::new(format!("{folder}/{name}"))?));
            } else {
                after = file.path.to_string();
                children.push(Child::File(file));
            }
        }
        Ok(children)
    }

    /// The folders at the top, in order; some may hold nothing. No function's role may do this.
    async fn top_folders(&self) -> Result<Vec<FilePath>, FileError> {
        Err(FileError::Refused("this store does not list its top".into()))
    }

    /// Succeeds if there was no such file.
    async fn delete(&self, path: &FilePath) -> Result<(), FileError>;

    /// Deletes a file together with any old versions that the store keeps, and says whether it
    /// found something. If so there may be more: call it until it finds nothing.
    async fn erase(&self, path: &FilePath) -> Result<bool, FileError> {
        match self.get(path, 0).await {
            Ok(None) => Ok(false),
            Ok(Some(_)) | Err(FileError::TooLarge { .. }) => self.delete(path).await.map(|()| true),
            Err(error) => Err(error),
        }
    }

    /// As [`Files::erase`], for the files at any depth below `folder`.
    async fn erase_below(&self, folder: &FilePath) -> Result<bool, FileError> {
        let files = self.list(folder, ERASED_AT_ONCE).await?;
        for file in &files {
            self.delete(&file.path).await?;
        }
        Ok(!files.is_empty())
    }

    /// Any folder of this machine as a store, in whose paths the first part stands for that folder.
    /// `None` from a store that is not on the owner's machine.
    fn mount(&self, _folder: &str) -> Option<Arc<dyn Files>> {
        None
    }
}

/// Some small files, and a folder to list, all of them below `folder`.
#[derive(Clone, Debug)]
pub struct Gathering {
    pub folder: FilePath,
    pub files: Vec<FilePath>,
    pub max_bytes: u64,
    pub listed: FilePath,
    pub limit: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Gathered {
    /// In the order asked.
    pub files: Vec<Result<Option<File>, FileError>>,
    pub listing: Result<Vec<FileInfo>, FileError>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Child {
    File(FileInfo),
    Folder(FilePath),
}

impl Child {
    pub fn path(&self) -> &FilePath {
        match self {
            Self::File(FileInfo { path, .. }) | Self::Folder(path) => path,
        }
    }
}

/// A relative path that cannot climb: `/`-separated, with no empty, `.` or `..` part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePath(String);

impl FilePath {
    pub fn new(path: impl Into<String>) -> Result<Self, FileError> {
        let path = path.into();
        let fault = if path.len() > 1024 || path.split('/').any(|part| part.len() > 255) {
            "it is too long (255 bytes a name, 1,024 in all)"
        } else if path.chars().any(|c| c.is_control() || c == '\\') {
            "it holds a backslash or a control character"
        } else if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            "it must be relative, with no empty, `.` or `..` part"
        } else {
            return Ok(Self(path));
        };
        Err(FileError::Refused(format!(
            "`{}` is not a usable path: {fault}",
            text::one_line(&path, 80)
        )))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last part.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

impl TryFrom<String> for FilePath {
    type Error = FileError;

    fn try_from(path: String) -> Result<Self, FileError> {
        Self::new(path)
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Opaque. It changes whenever the content does, whoever changed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileVersion(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub bytes: Bytes,
    pub version: FileVersion,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileInfo {
    pub path: FilePath,
    pub size: u64,
    pub modified: Timestamp,
    /// Opaque, for caches: it changes whenever the content does. Unlike a [`FileVersion`] it is
    /// known without reading the file. Empty for a file that is in no store.
    pub stamp: String,
}

impl FileInfo {
    /// For a file that no store has listed, such as a built-in one.
    pub fn unstored(path: FilePath, size: u64) -> Self {
        Self { path, size, modified: Timestamp::UNIX_EPOCH, stamp: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    Any,
    Absent,
    Version(FileVersion),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    /// The expectation did not hold, or another writer got there first.
    #[error("the file was changed by someone else")]
    Changed,
    #[error("the file is {size} bytes, over the limit of {limit}")]
    TooLarge { size: u64, limit: u64 },
    /// This path will not work: it is a link, say. The text may be shown to the model.
    #[error("{0}")]
    Refused(String),
    /// The store failed. A write may have been applied.
    #[error("the file store failed: {0}")]
    Unavailable(String),
}
