//! Reads a skill out of a folder that a stranger may have made. No link in it is followed.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use dormouse_core::ports::FilePath;
use dormouse_core::skills::{MANIFEST, is_manifest};
use dormouse_core::text;
use dormouse_core::workspace::MAX_FILE_BYTES;

use crate::output::note;

const MAX_FILES: usize = 500;
/// That are looked at, in the search for a skill.
const MAX_ENTRIES: usize = 50_000;
const MAX_NAMED: usize = 30;
const CLUTTER: [&str; 2] = ["node_modules", "__pycache__"];

pub(super) struct Package {
    /// Its folder's.
    pub name: String,
    /// Names the manifest in messages.
    pub label: String,
    pub manifest: Vec<u8>,
    /// By their path in its folder.
    pub others: Vec<(String, Vec<u8>)>,
}

/// `source` is the user's own choice, so it may be a link. It may also name the manifest.
pub(super) fn read(source: &Path, inside: Option<&str>) -> anyhow::Result<Package> {
    let names_manifest = source.file_name().is_some_and(|it| is_manifest(&it.to_string_lossy()));
    let source = if names_manifest { source.with_file_name(".") } else { source.to_owned() };
    let root = fs::canonicalize(&source).ok().filter(|root| root.is_dir());
    let root =
        root.with_context(|| format!("{} is neither a folder nor a git URL", source.display()))?;
    let manifest = find_manifest(&root, &descend(&root, inside.unwrap_or_default())?)?;
    let folder = manifest.parent().unwrap_or(&root);

    let (mut others, mut room) = (Vec::new(), MAX_FILE_BYTES);
    let mut load = |path: &Path| {
        room = (room.checked_sub(fs::metadata(path)?.len()))
            .with_context(|| format!("the skill is over {} MiB", MAX_FILE_BYTES >> 20))?;
        fs::read(path).with_context(|| format!("{} cannot be read", shown(path, &root)))
    };
    let mut folders = vec![folder.to_owned()];
    while let Some(current) = folders.pop() {
        for (path, kind) in entries(&current)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // Hidden files are where keys are kept.
            if name.starts_with('.') || !(kind.is_dir() || kind.is_file()) {
                let cause = if name.starts_with('.') { "hidden" } else { "not a plain file" };
                note("warning", format_args!("left out {}, as it is {cause}", shown(&path, &root)));
            } else if kind.is_dir() {
                folders.push(path);
            } else if path != manifest {
                ensure!(others.len() + 1 < MAX_FILES, "the skill has over {MAX_FILES} files");
                let relative = FilePath::new(path.strip_prefix(folder)?.to_string_lossy())?;
                others.push((relative.to_string(), load(&path)?));
            }
        }
    }
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Package { name, label: shown(&manifest, &root), manifest: load(&manifest)?, others })
}

fn descend(root: &Path, inside: &str) -> anyhow::Result<PathBuf> {
    let mut folder = root.to_owned();
    for part in Path::new(inside).components().filter(|part| *part != Component::CurDir) {
        folder.push(part);
        let is_folder = || fs::symlink_metadata(&folder).is_ok_and(|found| found.is_dir());
        ensure!(
            matches!(part, Component::Normal(_)) && is_folder(),
            "`{inside}` is not a folder inside the source; links are not followed"
        );
    }
    Ok(folder)
}

/// The manifest in `top`, or else the only one below it.
fn find_manifest(root: &Path, top: &Path) -> anyhow::Result<PathBuf> {
    let (mut folders, mut found, mut seen) = (vec![top.to_owned()], Vec::new(), 0);
    while let Some(folder) = folders.pop() {
        let entries = entries(&folder)?;
        seen += entries.len();
        ensure!(seen <= MAX_ENTRIES, "the source is too large to search; give --path");
        let manifest = entries.iter().find(|(path, kind)| {
            kind.is_file() && path.file_name().is_some_and(|it| is_manifest(&it.to_string_lossy()))
        });
        match manifest {
            Some((path, _)) => found.push(path.clone()),
            None => folders.extend(entries.into_iter().filter(|it| it.1.is_dir()).map(|it| it.0)),
        }
    }
    found.sort();
    match found.as_slice() {
        [] => bail!("the source has no {MANIFEST}; links are not followed"),
        [only] => Ok(only.clone()),
        several => {
            let folders = several.iter().filter_map(|path| path.parent()).take(MAX_NAMED);
            let folders: Vec<String> = folders.map(|folder| shown(folder, root)).collect();
            let (count, folders) = (several.len(), folders.join(", "));
            bail!("the source has {count} skills; choose one with --path: {folders}")
        }
    }
}

/// In name order. The kind of a link is "link", whatever it leads to.
fn entries(folder: &Path) -> anyhow::Result<Vec<(PathBuf, fs::FileType)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        let name = entry.file_name();
        if name != ".git" && !CLUTTER.iter().any(|clutter| name == *clutter) {
            entries.push((entry.path(), entry.file_type()?));
        }
    }
    entries.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

/// A stranger's file name may hold codes for the terminal.
fn shown(path: &Path, root: &Path) -> String {
    text::one_line(&path.strip_prefix(root).unwrap_or(path).to_string_lossy(), 200)
}
