//! `export`.

use std::fs::File;
use std::io::{BufWriter, Seek};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use dormouse_config::{ConfigError, Redacted};
use dormouse_core::ports::{FileError, FileInfo, Table};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::archive::{self, StoredFile, Writer};
use super::cargo::{self, MAX_FILE_BYTES};
use super::landing::{AT_ONCE, SMALL_FILE_BYTES};
use super::{disk, listed};
use crate::output::{counted, note, say};
use crate::target::{Place, Target};

/// Even if each is of the largest size and all of its text is escaped, they fit an entry.
const ROWS_PER_ENTRY: usize = 50;
const TRIES: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The archive to write, such as agent.tar.gz
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Do not wait for a quiet moment; a turn that is under way may be caught in part
    #[arg(long)]
    live: bool,
}

#[derive(Default)]
struct Tally {
    rows: usize,
    files: usize,
    left_out: usize,
    blanked: Vec<String>,
}

impl Tally {
    fn leave_out(&mut self, what: impl std::fmt::Display) {
        self.left_out += 1;
        note("warning", format_args!("left out {what}"));
    }
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<()> {
    let (path, shown) = (&args.file, args.file.display());
    if place.stack.is_none() {
        let home = place.home_path()?;
        ensure!(home.is_dir(), "there is no home at {}, so nothing to export", home.display());
    }
    if let Ok(existing) = path.symlink_metadata() {
        ensure!(existing.is_file(), "{shown} is not a plain file; name one, such as agent.tar.gz");
        ensure!(args.force, "{shown} exists already; --force replaces it");
    }
    // It is for this user alone, and takes its name only once it is whole.
    let folder = std::path::absolute(path)?.with_file_name(".");
    let draft =
        tempfile::Builder::new().prefix(".dormouse-").suffix(".partial").tempfile_in(folder);
    let draft = draft.map_err(|error| anyhow::anyhow!("cannot write {shown}: {}", error.kind()))?;
    let target = place.target().await?;
    disk::check_apart(path, target.home.as_deref())?;

    let tally = tokio::select! {
        written = write(draft.as_file(), &target, args.live) => written,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("it was interrupted")),
    };
    let tally = tally.with_context(|| format!("{shown} was not written"))?;
    draft.as_file().sync_all()?;
    let file = if args.force { draft.persist(path) } else { draft.persist_noclobber(path) };
    let size = file.with_context(|| format!("cannot write {shown}"))?.metadata()?.len();
    report(&tally, path, size)
}

async fn write(mut out: &File, target: &Target, live: bool) -> anyhow::Result<Tally> {
    let (table, mut tally) = (&*target.stores.services.table, Tally::default());
    let config = match target.stores.config.redacted().await {
        Err(mistake @ ConfigError::Mistakes(_)) => {
            tally.leave_out(format_args!("the config, whose secrets cannot be found: {mistake}"));
            None
        }
        other => other?,
    };
    // A scan is no snapshot, and could miss a message that moves from an inbox to its session.
    // Two in a row that agree are one.
    for attempt in 1..=TRIES {
        out.set_len(0)?;
        out.rewind()?;
        let now = target.stores.services.clock.now();
        let mut writer = Writer::new(BufWriter::new(out), now)?;
        if let Some(Redacted { text, blanked }) = &config {
            writer.config(text)?;
            tally.blanked.clone_from(blanked);
        }
        let seen = scan(table, now, |lines| writer.rows(lines)).await?;
        if live || seen == scan(table, now, |_| Ok(())).await? {
            tally.rows = seen.0;
            // A blob is written before the row that names it, so each row's is there by now.
            write_files(&mut writer, target, &mut tally).await?;
            writer.finish()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
            return Ok(tally);
        }
        if attempt < TRIES {
            note("note", "the agent is at work; waiting for a quiet moment");
            tokio::time::sleep(BETWEEN_TRIES).await;
        }
    }
    bail!("the agent's records kept changing; try again when it is idle, or give --live")
}

/// Gives the number of rows and their digest.
async fn scan(
    table: &dyn Table,
    now: Timestamp,
    mut take: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> anyhow::Result<(usize, Vec<u8>)> {
    let (mut count, mut digest) = (0, Sha256::new());
    let mut pages = pin!(cargo::rows(table));
    while let Some(mut page) = pages.try_next().await? {
        page.retain(|row| row.expires.is_none_or(|expires| expires > now));
        count += page.len();
        for rows in page.chunks(ROWS_PER_ENTRY) {
            let lines = archive::encode_rows(rows)?;
            digest.update(&lines);
            take(&lines)?;
        }
    }
    Ok((count, digest.finalize().to_vec()))
}

async fn write_files(
    writer: &mut Writer<BufWriter<&File>>,
    target: &Target,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let (files, home) = (&*target.stores.files, target.home.as_deref());
    for folder in files.top_folders().await? {
        if !cargo::carries_folder(folder.as_str()) {
            continue;
        }
        for what in home.map(|home| disk::unlisted(home, &folder)).unwrap_or_default() {
            tally.leave_out(what);
        }
        let mut batches = pin!(cargo::files_below(files, folder).try_chunks(AT_ONCE));
        while let Some(batch) = batches.try_next().await.map_err(|failed| failed.1)? {
            let are_small = batch.iter().all(|info| info.size <= SMALL_FILE_BYTES);
            let reads = stream::iter(batch).map(|info| async move {
                let file = files.get(&info.path, MAX_FILE_BYTES).await;
                (info, file)
            });
            let mut reads = pin!(reads.buffered(if are_small { AT_ONCE } else { 1 }));
            while let Some((FileInfo { path, modified, .. }, file)) = reads.next().await {
                match file {
                    Ok(Some(file)) => {
                        let is_executable = home.is_some_and(|it| disk::is_executable(it, &path));
                        let bytes = file.bytes;
                        writer.file(&StoredFile { path, bytes, modified, is_executable })?;
                        tally.files += 1;
                    }
                    Ok(None) => {}
                    Err(error @ FileError::Unavailable(_)) => return Err(error.into()),
                    Err(error) => tally.leave_out(format_args!("{path}: {error}")),
                }
            }
        }
    }
    Ok(())
}

fn report(tally: &Tally, path: &Path, size: u64) -> anyhow::Result<()> {
    say(format_args!(
        "Exported {} and {} to {} ({} KiB).",
        counted(tally.rows, "record", "records"),
        counted(tally.files, "file", "files"),
        path.display(),
        size.div_ceil(1024)
    ))?;
    if tally.left_out > 0 {
        say(format_args!("Left out: {}, named above.", counted(tally.left_out, "item", "items")))?;
    }
    if !tally.blanked.is_empty() {
        say(format_args!("Kept out of its config, as secret: {}.", listed(&tally.blanked)))?;
    }
    Ok(say("It holds no key, token or login, but it holds every conversation: keep it private.")?)
}
