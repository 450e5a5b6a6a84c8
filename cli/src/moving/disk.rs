//! What a home's disk knows of a file, and its file store does not.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::ensure;
use dormouse_core::ports::FilePath;
use dormouse_core::text;

use super::archive::StoredFile;
use super::cargo;

/// An archive among the agent's files would be exported into itself, or deleted by a restore.
pub(super) fn check_apart(archive: &Path, home: Option<&Path>) -> anyhow::Result<()> {
    let Some(home) = home else { return Ok(()) };
    let folder = std::path::absolute(archive)?.with_file_name(".").canonicalize()?;
    for entry in fs::read_dir(home)? {
        let entry = entry?;
        let holds_it = entry.path().canonicalize().is_ok_and(|top| folder.starts_with(top));
        ensure!(
            !(holds_it && cargo::carries_folder(&entry.file_name().to_string_lossy())),
            "{} is among the agent's own files; choose a place outside {}",
            archive.display(),
            entry.path().display()
        );
    }
    Ok(())
}

/// What is below `folder` and is in no listing of the store's, each with the reason.
pub(super) fn unlisted(home: &Path, folder: &FilePath) -> Vec<String> {
    let (mut found, mut folders) = (Vec::new(), vec![folder.clone()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(home.join(folder.as_str()));
        let entries = match entries {
            Ok(entries) => entries.flatten(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => {
                found.push(format!("{folder}: {error}"));
                continue;
            }
        };
        for entry in entries {
            let name = entry.file_name();
            let full = format!("{folder}/{}", name.to_string_lossy());
            let path = FilePath::new(&full).ok().filter(|_| name.to_str().is_some());
            let reason = match (path, entry.file_type()) {
                (None, _) => "its name is too long, or is not plain text",
                (Some(path), Ok(kind)) if kind.is_dir() => {
                    folders.push(path);
                    continue;
                }
                (_, Ok(kind)) if kind.is_file() => continue,
                (_, Ok(kind)) if kind.is_symlink() => {
                    "it is a link, which the agent does not follow"
                }
                _ => "it is not a plain file",
            };
            found.push(format!("{}: {reason}", text::one_line(&full, 200)));
        }
    }
    found
}

#[cfg(unix)]
pub(super) fn is_executable(home: &Path, path: &FilePath) -> bool {
    use std::os::unix::fs::PermissionsExt;
    fs::metadata(home.join(path.as_str())).is_ok_and(|it| it.permissions().mode() & 0o100 != 0)
}

#[cfg(not(unix))]
pub(super) fn is_executable(_: &Path, _: &FilePath) -> bool {
    false
}

/// Gives the file that the store has just written at `path` its time, and its right to run.
pub(super) fn finish(home: &Path, path: &FilePath, stored: &StoredFile) -> io::Result<()> {
    let file = File::options().write(true).open(home.join(path.as_str()))?;
    #[cfg(unix)]
    if stored.is_executable {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    }
    let since = Duration::from_secs(stored.modified.as_second().unsigned_abs());
    file.set_modified(UNIX_EPOCH + since)
}
