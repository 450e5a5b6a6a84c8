//! `restore`.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Context, bail, ensure};
use dormouse_config::ConfigStore;
use dormouse_core::ports::{Condition, FileInfo, FilePath, Files, Key, Row, Write};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::archive::{self, Part};
use super::cargo::{self, MAX_FILE_BYTES};
use super::landing::{AT_ONCE, Landing, write_rows};
use super::{disk, marks, settings};
use crate::output::{counted, say};
use crate::target::{Place, Target};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An archive that `export` wrote
    file: PathBuf,
    /// Delete the conversations, memory, files and jobs that are here, to make room
    #[arg(long)]
    force: bool,
}

/// What a first reading, which changes nothing, finds in an archive.
#[derive(Default)]
struct Contents {
    config: Option<String>,
    rows: usize,
    files: usize,
    /// Those that it fills, and those that any agent has. Others in a home are not ours to judge.
    folders: BTreeSet<String>,
}

pub(crate) async fn run(Args { file: path, force }: Args, place: &Place) -> anyhow::Result<()> {
    let unusable = || format!("nothing was restored from {}", path.display());
    ensure!(path.metadata().with_context(unusable)?.is_file(), "{} is not a file", path.display());
    let file = File::open(&path).with_context(unusable)?;
    let contents = check(&file).await.with_context(unusable)?;

    let target = place.target().await?;
    disk::check_apart(&path, target.home.as_deref())?;
    let here = match (&target.home, target.stack()) {
        (Some(home), _) => home.display().to_string(),
        (None, stack) => format!("stack {}", stack.unwrap_or_default()),
    };
    if force {
        check_idle(&target, &here).await?;
    } else if let Some(sign) = sign_of_use(&target, &contents, &file).await? {
        bail!(
            "{here} is in use: it has {sign}. --force deletes its conversations, memory, files and \
             jobs to make room; `export` them first if they matter"
        );
    }
    let again = if force { "the same command" } else { "it" };
    let notes = tokio::select! {
        filled = fill(&target, &contents, &file, force) => filled,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("it was interrupted")),
    };
    let notes = notes.with_context(|| format!("the restore is unfinished; run {again} again"))?;

    let (rows, files) =
        (counted(contents.rows, "record", "records"), counted(contents.files, "file", "files"));
    say(format_args!("Restored {rows} and {files} to {here}."))?;
    for line in notes {
        say(line)?;
    }
    let when =
        if target.home.is_some() { "once `dormouse serve` runs" } else { "within two minutes" };
    Ok(say(format_args!(
        "Logins were not carried: use `login`, `mcp login` and `open` again.\n\
         Jobs and unfinished work carry on {when}. Stop the old agent, or both will do them."
    ))?)
}

async fn check(file: &File) -> anyhow::Result<Contents> {
    let mut contents = Contents::default();
    contents.folders.extend(cargo::OWN_FOLDERS.map(str::to_owned));
    let count = async |part| {
        match part {
            Part::Config(text) => contents.config = Some(text),
            Part::Rows(rows) => contents.rows += rows.len(),
            Part::File(file) => {
                contents.files += 1;
                contents.folders.extend(cargo::folder_of(&file.path).map(str::to_owned));
            }
        }
        Ok(true)
    };
    archive::read(file, count).await?;
    contents.config.as_deref().map(ConfigStore::check_syntax).transpose()?;
    Ok(contents)
}

fn marker() -> Key {
    Key::new(cargo::RESTORING, "unfinished")
}

fn stored_files<'a>(
    files: &'a dyn Files,
    contents: &'a Contents,
) -> impl Stream<Item = anyhow::Result<FileInfo>> {
    let folders = contents.folders.iter().filter_map(|name| FilePath::new(name).ok());
    stream::iter(folders).flat_map(move |folder| cargo::files_below(files, folder))
}

/// Names something that a restore would lose. What an unfinished one has written is not that.
async fn sign_of_use(
    target: &Target,
    contents: &Contents,
    file: &File,
) -> anyhow::Result<Option<String>> {
    let (services, files) = (&target.stores.services, &*target.stores.files);
    let hasher = RandomState::new();
    let of_row = |row: &Row| hasher.hash_one((&row.key.partition, &row.key.sort, &row.body));
    let mut archived = HashSet::new();
    if services.table.get(&marker()).await?.is_some() {
        let note = async |part| {
            match part {
                Part::Config(_) => {}
                Part::Rows(rows) => archived.extend(rows.iter().map(of_row)),
                Part::File(file) => archived.extend([hasher.hash_one(&file.bytes[..])]),
            }
            Ok(true)
        };
        archive::read(file, note).await?;
    }

    let now = services.clock.now();
    // The ledger is no sign: `deploy` and `init` pay for a call to try the model.
    let is_sign = |row: &&Row| {
        cargo::kind(&row.key) != "usage"
            && row.expires.is_none_or(|expires| expires > now)
            && !archived.contains(&of_row(row))
    };
    let mut pages = pin!(cargo::rows(&*services.table));
    while let Some(page) = pages.try_next().await? {
        if let Some(row) = page.iter().find(is_sign) {
            return Ok(Some(
                match cargo::kind(&row.key) {
                    "access" => "pairings",
                    "chore" | "trigger" => "jobs or memory",
                    _ => "conversations",
                }
                .to_owned(),
            ));
        }
    }
    let mut listing = pin!(stored_files(files, contents));
    while let Some(FileInfo { path, size, .. }) = listing.try_next().await? {
        let may_be_ours = !archived.is_empty() && size <= MAX_FILE_BYTES;
        let found = if may_be_ours { files.get(&path, MAX_FILE_BYTES).await? } else { None };
        if !found.is_some_and(|found| archived.contains(&hasher.hash_one(&found.bytes[..]))) {
            return Ok(Some(path.to_string()));
        }
    }
    Ok(None)
}

/// A turn that went on would write its conversation over the restored one.
async fn check_idle(target: &Target, here: &str) -> anyhow::Result<()> {
    let (services, files) = (&target.stores.services, target.stores.files.clone());
    let status = services.status(files, &*target.dead_letters).await?;
    if let Some(turn) = status.open_turns.iter().find(|turn| turn.running) {
        bail!("{here} is in the middle of a turn in {}; let it end, or send /stop", turn.session);
    }
    Ok(())
}

/// The agent may be running, so nothing is written before what it relies on.
async fn fill(
    target: &Target,
    contents: &Contents,
    file: &File,
    force: bool,
) -> anyhow::Result<Vec<String>> {
    let (table, files) = (&*target.stores.services.table, &*target.stores.files);
    let put = |row| Write::Put(row, Condition::Any);
    let begun = [marks::note(marker(), r#"{"v":1}"#.into()), marks::void(&target.stores.services)];
    write_rows(table, begun).await?;
    if force {
        clear(target, contents).await?;
    }

    let mut landing = Landing::new(files, target.home.as_deref());
    let land = async |part| match part {
        Part::File(file) => landing.add(file).await.map(|()| true),
        _ => Ok(true),
    };
    archive::read(file, land).await?;
    landing.flush().await?;
    // Before any job, whose maker's rights are in the config.
    let notes = settings::restore(contents.config.as_deref(), target).await?;

    for stage in [Stage::Resting, Stage::Head, Stage::Due] {
        let write = async |part| match part {
            Part::Config(_) => Ok(true),
            Part::Rows(rows) => {
                let rows = rows.into_iter().filter(|row| Stage::of(row) == stage);
                write_rows(table, rows.map(put)).await.map(|()| true)
            }
            Part::File(_) => Ok(false),
        };
        archive::read(file, write).await?;
    }
    write_rows(table, [Write::Delete(marker(), Condition::Any)]).await?;
    Ok(notes)
}

/// A head leads to its session's messages, and a row that is due sets the tick to work on a head.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Resting,
    Head,
    Due,
}

impl Stage {
    fn of(row: &Row) -> Self {
        match row.due {
            _ if cargo::kind(&row.key) == "session" && row.key.sort == "head" => Self::Head,
            Some(_) => Self::Due,
            None => Self::Resting,
        }
    }
}

async fn clear(target: &Target, contents: &Contents) -> anyhow::Result<()> {
    let (table, files) = (&*target.stores.services.table, &*target.stores.files);
    let delete = |key| Write::Delete(key, Condition::Any);
    // First, so that no work starts on what is half gone.
    let due = table.due(jiff::Timestamp::MAX).await?.into_iter().map(|due| due.key);
    write_rows(table, due.filter(cargo::carries_row).map(delete)).await?;
    let mut pages = pin!(cargo::rows(table));
    while let Some(page) = pages.try_next().await? {
        write_rows(table, page.into_iter().map(|row| delete(row.key))).await?;
    }
    let remove = |file: FileInfo| async move {
        // No export could have saved a larger one.
        if file.size <= MAX_FILE_BYTES {
            files.delete(&file.path).await?;
        }
        anyhow::Ok(())
    };
    stored_files(files, contents).try_for_each_concurrent(AT_ONCE, remove).await
}
