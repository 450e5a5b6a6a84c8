//! `workspace push` and `workspace pull`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use dormouse_core::ports::{Expect, File, FileError, FilePath, Files};
use dormouse_core::text;
use dormouse_core::workspace::MAX_FILE_BYTES;

use super::cargo::CONFLICTS;
use super::marks::{Mark, Marks};
use super::{disk, landing, listed};
use crate::home::Home;
use crate::output::{counted, note, say};
use crate::skill::{Holder, holder};
use crate::target::Place;

/// The agent's scratch, and what other programs leave. A `.git` may hold a token.
const CLUTTER: [&str; 3] = [".dormouse", ".git", ".DS_Store"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    way: Way,
    /// Whose files: owner, agent (everyone's), person:CHANNEL:ID or group:CHANNEL:ID
    #[arg(long, global = true, default_value = "owner", value_parser = holder)]
    scope: Holder,
    /// Also delete the files that were deleted on the sending side
    #[arg(long, global = true)]
    delete: bool,
    /// Settle a conflict: send this file anyway, and save the one that it replaces
    #[arg(long, global = true, value_name = "PATH")]
    overwrite: Vec<String>,
    /// Only say what would happen
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, clap::Subcommand)]
enum Way {
    /// Send this home's new and edited files to the stack
    Push,
    /// Fetch the stack's new and edited files into this home
    Pull,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Same,
    Copy,
    Delete,
    /// The sender has deleted it, and deleting was not asked for.
    Spare,
    /// Only the receiver has changed it.
    Newer,
    Conflict,
    Unusable,
}

/// From the digests of what the sender has, what the receiver has and what both last had.
fn judge(sent: Option<&str>, held: Option<&str>, last: Option<&str>, deletes: bool) -> Verdict {
    match sent {
        _ if sent == held => Verdict::Same,
        _ if sent == last => Verdict::Newer,
        None if !deletes => Verdict::Spare,
        _ if held != last => Verdict::Conflict,
        None => Verdict::Delete,
        Some(_) => Verdict::Copy,
    }
}

/// What the listings say of a path.
#[derive(Default)]
struct Listed {
    is_here: bool,
    stack_stamp: Option<String>,
}

struct Transfer<'a> {
    args: &'a Args,
    home: &'a Home,
    stack: &'a dyn Files,
    marks: Marks<'a>,
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<()> {
    let (home, stack) = place.home_and_stack().await?;
    let folder = FilePath::new(args.scope.folder())?;
    let mut paths = BTreeMap::<FilePath, Listed>::new();
    for file in home.stores.files.list(&folder, usize::MAX).await? {
        paths.entry(file.path).or_default().is_here = true;
    }
    for file in stack.stores.files.list(&folder, usize::MAX).await? {
        paths.entry(file.path).or_default().stack_stamp = Some(file.stamp);
    }
    paths.retain(|path, _| !path.as_str().split('/').any(|part| CLUTTER.contains(&part)));
    let named = Vec::from_iter(args.overwrite.iter().map(|path| format!("{folder}/{path}")));
    if let Some(stray) = named.iter().find(|it| !paths.keys().any(|path| path.as_str() == *it)) {
        bail!("neither side has {stray}; --overwrite takes a path as a conflict lists it");
    }
    for what in disk::unlisted(home.path(), &folder).iter().filter(|_| args.way == Way::Push) {
        note("warning", format_args!("left out {what}"));
    }

    let marks = Marks::new(&home, &stack).await?;
    if !args.dry_run {
        marks.prune(&folder, |path| paths.contains_key(path)).await?;
    }
    let transfer = Transfer { args: &args, home: &home, stack: &*stack.stores.files, marks };
    let mut verdicts = BTreeMap::<Verdict, Vec<String>>::new();
    for (path, listing) in &paths {
        let is_named = named.iter().any(|named| named == path.as_str());
        let (verdict, detail) = match transfer.settle(path, listing, is_named).await {
            Ok((verdict, saved)) => {
                (verdict, saved.map(|copy| format!("saved: {}", copy.display())))
            }
            Err(error) => match error.downcast::<FileError>()? {
                FileError::Changed => {
                    (Verdict::Conflict, Some("it changed just now, or its name collides".into()))
                }
                error @ FileError::Unavailable(_) => return Err(error.into()),
                error => (Verdict::Unusable, Some(error.to_string())),
            },
        };
        let name = path.as_str().get(folder.as_str().len() + 1..).unwrap_or_default();
        let detail = detail.map(|detail| format!(" ({detail})")).unwrap_or_default();
        let label = match verdict {
            Verdict::Copy => Some("copy"),
            Verdict::Delete => Some("delete"),
            Verdict::Conflict => Some("CONFLICT"),
            Verdict::Unusable => Some("SKIPPED"),
            Verdict::Same | Verdict::Spare | Verdict::Newer => None,
        };
        label.map(|label| say(format_args!("{label:9} {name}{detail}"))).transpose()?;
        verdicts.entry(verdict).or_default().push(name.to_owned());
    }
    report(&verdicts, &args, &home.path().join(folder.as_str()))
}

impl Transfer<'_> {
    /// Gives where a version was saved, if one was.
    async fn settle(
        &self,
        path: &FilePath,
        listing: &Listed,
        overwrites: bool,
    ) -> anyhow::Result<(Verdict, Option<PathBuf>)> {
        let local = &*self.home.stores.files;
        if cfg!(windows) && !landing::suits_windows(path) {
            bail!(FileError::Refused("Windows does not allow the name".into()));
        }
        // Not by asking the disk, which may answer for a name in another case.
        let here = if listing.is_here { local.get(path, MAX_FILE_BYTES).await? } else { None };
        let digest = |file: &Option<File>| file.as_ref().map(|file| text::digest(&file.bytes));
        let mark = self.marks.get(path).await?;
        let as_listed = digest(&here).map(|digest| Mark::new(digest, listing.stack_stamp.clone()));
        if listing.stack_stamp.is_some() && mark.is_some() && mark == as_listed {
            return Ok((Verdict::Same, None));
        }
        let there = self.stack.get(path, MAX_FILE_BYTES).await?;

        let is_push = self.args.way == Way::Push;
        let (sent, held, receiver) =
            if is_push { (&here, &there, self.stack) } else { (&there, &here, local) };
        let (new, old) = (digest(sent), digest(held));
        let last = if overwrites { old.clone() } else { mark.map(|mark| mark.digest) };
        let deletes = self.args.delete || overwrites;
        let verdict = judge(new.as_deref(), old.as_deref(), last.as_deref(), deletes);
        if self.args.dry_run {
            return Ok((verdict, None));
        }
        let to_save = match verdict {
            Verdict::Conflict => there.as_ref(),
            Verdict::Copy if overwrites => held.as_ref(),
            // No store deletes on a condition, and a disk keeps no old versions.
            Verdict::Delete if overwrites || !is_push => held.as_ref(),
            _ => None,
        };
        let saved = match to_save {
            Some(file) => Some(self.save(path, file).await?),
            None => None,
        };
        let stamp = match (verdict, sent) {
            (Verdict::Copy, Some(file)) => {
                let expect =
                    held.as_ref().map_or(Expect::Absent, |it| Expect::Version(it.version.clone()));
                receiver.put(path, file.bytes.clone(), expect).await?;
                listing.stack_stamp.clone().filter(|_| !is_push)
            }
            (Verdict::Delete, _) => receiver.delete(path).await.map(|()| None)?,
            (Verdict::Same, _) => listing.stack_stamp.clone(),
            _ => return Ok((verdict, saved)),
        };
        self.marks.set(path, new.map(|digest| Mark::new(digest, stamp))).await?;
        Ok((verdict, saved))
    }

    /// Under its digest, so that no version replaces another.
    async fn save(&self, path: &FilePath, file: &File) -> anyhow::Result<PathBuf> {
        let digest = text::digest(&file.bytes);
        let copy = FilePath::new(format!("{CONFLICTS}/{}/{path}", text::prefix(&digest, 8)))?;
        self.home.stores.files.put(&copy, file.bytes.clone(), Expect::Any).await?;
        Ok(self.home.path().join(copy.as_str()))
    }
}

fn report(
    verdicts: &BTreeMap<Verdict, Vec<String>>,
    args: &Args,
    folder: &std::path::Path,
) -> anyhow::Result<()> {
    let count = |verdict| verdicts.get(&verdict).map_or(0, Vec::len);
    let (done, way, sender, receiver, back) = match args.way {
        Way::Push => ("Pushed", "from", "here", "on the stack", "pull"),
        Way::Pull => ("Pulled", "to", "on the stack", "here", "push"),
    };
    say(format_args!(
        "{} {} {way} {}; {} deleted, {} unchanged.",
        if args.dry_run { "Would copy" } else { done },
        counted(count(Verdict::Copy), "file", "files"),
        folder.display(),
        count(Verdict::Delete),
        count(Verdict::Same),
    ))?;
    if let Some(names) = verdicts.get(&Verdict::Newer) {
        say(format_args!(
            "Added, edited or deleted only {receiver}, so left for a {back}: {}.",
            listed(names)
        ))?;
    }
    if let Some(names) = verdicts.get(&Verdict::Spare) {
        say(format_args!(
            "Deleted {sender}, and kept {receiver} without --delete: {}.",
            listed(names)
        ))?;
    }
    ensure!(
        count(Verdict::Conflict) == 0,
        "{} changed on both sides, and neither side's was touched. Merge the stack's saved version \
         into yours and push with --overwrite PATH, or take the stack's: pull with --overwrite PATH",
        counted(count(Verdict::Conflict), "file was", "files were")
    );
    let skipped = count(Verdict::Unusable);
    ensure!(skipped == 0, "{} skipped", counted(skipped, "file was", "files were"));
    Ok(())
}
