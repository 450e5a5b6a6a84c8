//! `--project DIR`.

use std::path::Path;

use anyhow::{Context, ensure};
use dormouse_core::ids::SessionKey;
use dormouse_core::mailbox::Mailbox;

/// The folder's absolute path, if it may be mounted.
pub(super) fn check(folder: &Path, home: &Path, session: &SessionKey) -> anyhow::Result<String> {
    let named = format!("--project {}", folder.display());
    let folder = folder.canonicalize().with_context(|| named.clone())?;
    ensure!(folder.is_dir(), "{named}: it is not a folder");
    folder.read_dir().with_context(|| named.clone())?;
    let home = home.canonicalize().with_context(|| home.display().to_string())?;
    ensure!(
        !home.starts_with(&folder) && !folder.starts_with(&home),
        "{named}: it overlaps {}, which holds credentials and other people's files",
        home.display()
    );
    ensure!(
        session.to_string().starts_with(&format!("{}:", Mailbox::CHANNEL)),
        "{named}: it is for the terminal's own sessions, and {session} is not one"
    );
    folder.to_str().map(str::to_owned).with_context(|| format!("{named}: its path is not UTF-8"))
}
