mod list;
mod place;

use std::io::{self, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Metadata, OpenOptions};
use dormouse_core::ports::{
    Child, Expect, File, FileError, FileInfo, FilePath, FileVersion, Files, Gathered, Gathering,
};
use dormouse_core::text;

use place::{Access, Place, Root};

/// Where new content waits to be renamed. Writers hold a lock, so one name serves them all, and
/// the next write to a folder clears what a crash left there.
const STAGING_NAME: &str = ".dormouse-staging";

/// Ordinary files below a root folder, which people may also edit by hand.
pub struct Folder {
    root: Root,
}

impl Folder {
    /// The root is made by the first write.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: Root::Home(root.into()) }
    }

    async fn run<T: Send + 'static>(
        &self,
        path: &FilePath,
        work: impl FnOnce(&Root, &FilePath) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, FileError> {
        let (root, path) = (self.root.clone(), path.clone());
        crate::blocking(move || work(&root, &path).map_err(|fault| fault.explain(&path)))
            .await
            .map_err(FileError::Unavailable)?
    }
}

#[async_trait]
impl Files for Folder {
    async fn get(&self, path: &FilePath, max_bytes: u64) -> Result<Option<File>, FileError> {
        self.run(path, move |root, path| get(root, path, max_bytes)).await
    }

    async fn put(
        &self,
        path: &FilePath,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<FileVersion, FileError> {
        self.run(path, move |root, path| {
            let access = match expect {
                Expect::Version(_) => Access::Change,
                Expect::Any | Expect::Absent => Access::Create,
            };
            let place = Place::find(root, path, access)?.ok_or(Fault::Changed)?;
            let current = place.file()?;
            if !holds(&expect, &place, current.as_ref())? {
                return Err(Fault::Changed);
            }
            replace(&place, &bytes, current.as_ref(), root.modes()).inspect_err(|_| {
                place.folder().remove_file(STAGING_NAME).ok();
            })?;
            Ok(version(&bytes))
        })
        .await
    }

    async fn list_after(
        &self,
        folder: &FilePath,
        after: &str,
        limit: usize,
    ) -> Result<Vec<FileInfo>, FileError> {
        let after = after.to_owned();
        self.run(folder, move |root, folder| list::list(root, folder, &after, limit)).await
    }

    /// On one thread, since waking one for each file would take longer than the reading.
    async fn gather(&self, wanted: &Gathering) -> Gathered {
        let Gathering { folder, files, max_bytes, listed, limit } = wanted.clone();
        let gathered = self.run(&folder, move |root, _| {
            let get = |path| get(root, path, max_bytes).map_err(|fault| fault.explain(path));
            let listing = list::list(root, &listed, "", limit).map_err(|it| it.explain(&listed));
            Ok(Gathered { files: files.iter().map(get).collect(), listing })
        });
        gathered.await.unwrap_or_else(|error| Gathered {
            files: vec![Err(error.clone()); wanted.files.len()],
            listing: Err(error),
        })
    }

    async fn children(&self, folder: &FilePath, limit: usize) -> Result<Vec<Child>, FileError> {
        self.run(folder, move |root, folder| list::children(root, folder, limit)).await
    }

    fn mount(&self, folder: &str) -> Option<Arc<dyn Files>> {
        Some(Arc::new(Self { root: Root::Mounted(folder.into()) }))
    }

    async fn top_folders(&self) -> Result<Vec<FilePath>, FileError> {
        let root = self.root.clone();
        let listed = crate::blocking(move || list::top_folders(&root).map_err(|e| e.to_string()));
        listed.await.flatten().map_err(FileError::Unavailable)
    }

    async fn delete(&self, path: &FilePath) -> Result<(), FileError> {
        self.run(path, |root, path| match Place::find(root, path, Access::Change)? {
            Some(place) if place.file()?.is_some() => Ok(place.remove()?),
            _ => Ok(()),
        })
        .await
    }
}

enum Fault {
    Changed,
    TooLarge { size: u64, limit: u64 },
    Unusable(&'static str),
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::PermissionDenied => Self::Unusable("permission is denied"),
            ErrorKind::InvalidFilename => Self::Unusable("this disk does not allow the name"),
            ErrorKind::NotADirectory => Self::Unusable("a file is where a folder would be"),
            ErrorKind::IsADirectory | ErrorKind::DirectoryNotEmpty => {
                Self::Unusable("it is a folder")
            }
            _ => Self::Io(error),
        }
    }
}

impl Fault {
    /// A model may read the result, so it names `path` and never the root.
    fn explain(self, path: &FilePath) -> FileError {
        match self {
            Self::Changed => FileError::Changed,
            Self::TooLarge { size, limit } => FileError::TooLarge { size, limit },
            Self::Unusable(why) => FileError::Refused(format!("cannot use `{path}`: {why}")),
            Self::Io(error) => FileError::Unavailable(format!("`{path}`: {error}")),
        }
    }
}

/// It starts with the length, so that a file of another length is known to differ unread.
fn version(bytes: &[u8]) -> FileVersion {
    FileVersion(format!("{}-{}", bytes.len(), text::digest(bytes)))
}

fn holds(expect: &Expect, place: &Place, current: Option<&Metadata>) -> Result<bool, Fault> {
    Ok(match (expect, current) {
        (Expect::Any, _) | (Expect::Absent, None) => true,
        (Expect::Version(expected), Some(current)) => {
            expected.0.starts_with(&format!("{}-", current.len()))
                && read(place, current.len())?.is_some_and(|file| file.version == *expected)
        }
        _ => false,
    })
}

fn get(root: &Root, path: &FilePath, max_bytes: u64) -> Result<Option<File>, Fault> {
    Place::find(root, path, Access::Read)?.map_or(Ok(None), |place| read(&place, max_bytes))
}

fn read(place: &Place, limit: u64) -> Result<Option<File>, Fault> {
    if place.file()?.is_none() {
        return Ok(None);
    }
    // Since that look, the name may have been given to a link or a pipe.
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    let Some(file) = place::found(place.folder().open_with(place.name(), &options))? else {
        return Ok(None);
    };
    let Some(metadata) = place::regular(file.metadata()?)? else { return Ok(None) };
    let fits = |size| if size > limit { Err(Fault::TooLarge { size, limit }) } else { Ok(()) };
    fits(metadata.len())?;
    let mut bytes = Vec::with_capacity(usize::try_from(metadata.len()).unwrap_or_default());
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    fits(bytes.len() as u64)?;
    Ok(Some(File { version: version(&bytes), bytes: bytes.into() }))
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn replace(place: &Place, bytes: &[u8], current: Option<&Metadata>, modes: u32) -> io::Result<()> {
    let folder = place.folder();
    if current.is_none() {
        // An empty folder is no obstacle: folders exist only through their files.
        place::found(folder.remove_dir(place.name()))?;
    }
    place::found(folder.remove_file(STAGING_NAME))?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, modes & 0o666);
    let mut file = folder.open_with(STAGING_NAME, options.write(true).create_new(true))?;
    file.write_all(bytes)?;
    if let Some(current) = current {
        file.set_permissions(current.permissions())?;
    }
    file.sync_all()?;
    // Windows renames no file that is open.
    drop(file);
    folder.rename(STAGING_NAME, folder, place.name())?;
    place::sync(folder)
}
