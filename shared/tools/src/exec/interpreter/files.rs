//! bashkit's file system: the parent's draft of the workspace, and three devices.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bashkit::{
    DirEntry, FileSystem, FileSystemExt, FileType, InMemoryFs, Metadata, Result, normalize_path,
};
use serde::de::DeserializeOwned;

use super::garbling::Garbling;
use super::link::Link;
use crate::exec::wire::{Fault, Request, Stat};

const DEVICES: [&str; 3] = ["/dev/null", "/dev/random", "/dev/urandom"];

pub(super) struct Files {
    link: Arc<Link>,
    devices: InMemoryFs,
    garbling: Garbling,
}

impl Files {
    pub(super) fn new(link: Arc<Link>) -> Self {
        Self { link, devices: InMemoryFs::new(), garbling: Garbling::default() }
    }

    fn ask<T: DeserializeOwned>(&self, request: Request, body: &[u8]) -> Result<(T, Vec<u8>)> {
        self.link.ask(request, body)?.map_err(|fault| match fault {
            Fault::Missing => {
                io::Error::new(ErrorKind::NotFound, "No such file or directory").into()
            }
            Fault::Refused(why) | Fault::Transfer(_, why) | Fault::StoreDown(why) => {
                io::Error::other(why).into()
            }
        })
    }

    fn store(&self, request: Request, content: &[u8]) -> Result<()> {
        self.garbling.check_write(content)?;
        self.order(request, content)
    }

    fn order(&self, request: Request, body: &[u8]) -> Result<()> {
        self.ask::<()>(request, body).map(drop)
    }
}

fn name(path: &Path) -> String {
    normalize_path(path).to_string_lossy().into_owned()
}

fn is_device(path: &Path) -> bool {
    DEVICES.contains(&name(path).as_str())
}

/// Modes are not stored, so any file may be run as a script.
fn metadata(Stat { size, modified }: Stat) -> Metadata {
    let time = modified.and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
    let modified = time.unwrap_or_else(SystemTime::now);
    let file_type = if size.is_some() { FileType::File } else { FileType::Directory };
    Metadata { file_type, size: size.unwrap_or(0), mode: 0o755, modified, created: modified }
}

impl FileSystemExt for Files {}

#[async_trait]
impl FileSystem for Files {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        if is_device(path) {
            return self.devices.read_file(path).await;
        }
        let ((), content) = self.ask(Request::Read(name(path)), &[])?;
        self.garbling.note_read(&name(path), &content);
        Ok(content)
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        if is_device(path) { Ok(()) } else { self.store(Request::Write(name(path)), content) }
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        if is_device(path) { Ok(()) } else { self.store(Request::Append(name(path)), content) }
    }

    async fn mkdir(&self, path: &Path, _recursive: bool) -> Result<()> {
        self.order(Request::MakeFolder(name(path)), &[])
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        self.order(Request::Remove { path: name(path), recursive }, &[])
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        if is_device(path) {
            return self.devices.stat(path).await;
        }
        Ok(metadata(self.ask(Request::Stat(name(path)), &[])?.0))
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let (entries, _): (Vec<(String, Stat)>, _) = self.ask(Request::List(name(path)), &[])?;
        let entry = |(name, stat)| DirEntry { name, metadata: metadata(stat) };
        Ok(entries.into_iter().map(entry).collect())
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.stat(path).await.is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.order(Request::Rename { from: name(from), to: name(to) }, &[])
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        self.write_file(to, &self.read_file(from).await?).await
    }

    async fn symlink(&self, _target: &Path, _link: &Path) -> Result<()> {
        Err(io::Error::other("the workspace has no links").into())
    }

    async fn read_link(&self, _path: &Path) -> Result<PathBuf> {
        Err(io::Error::other("not a symlink").into())
    }

    async fn chmod(&self, _path: &Path, _mode: u32) -> Result<()> {
        Ok(())
    }

    async fn set_modified_time(&self, _path: &Path, _time: SystemTime) -> Result<()> {
        Ok(())
    }
}
