//! Finding the workspace, and the files in it that are the user's.

use std::path::Path;

use dormouse_core::skills::{self, MANIFEST, MAX_MANIFEST_BYTES, Manifest};
use dormouse_core::text;
use dormouse_core::workspace::MAX_FILE_BYTES;

use crate::folder::{Folder, LINK};
use crate::{CONFIG, Notes, PAIRINGS, history};

const USUAL: &str = "workspace";
const MAX_FILES: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// At the top of a workspace: what is read elsewhere, or is of no use.
const NANOBOTS_OWN: [&str; 4] = ["sessions", "cron", ".nanobot", ".gitignore"];
const REBUILT: [&str; 4] = ["node_modules", "__pycache__", "venv", "site-packages"];
/// Of the persona and memory files that 0.2.1 and 0.3.5 start with, by [`digest_of_words`].
const TEMPLATES: [&str; 9] = [
    "b4a3da4b87092b26c77fed496d84e4b1",
    "be00f51cfda0d027928fa8a8798aad51",
    "1a62ef37795448efdee49c5a21b489d3",
    "cdf46102b0393fa6c83732516e17e2ec",
    "a7a0835e8879a960df05592a6b01f141",
    "094e5c562a57ea4489eb18893aaeb801",
    "c79a1dea89f02ba270f0e795cb40419e",
    "de78991bfa7898f45a870b098d850347",
    "35cb0e42bc779d35275633757fc82372",
];
const TEMPLATE_NAMES: [&str; 5] =
    ["AGENTS.md", "HEARTBEAT.md", "SOUL.md", "USER.md", "memory/MEMORY.md"];

pub struct WorkspaceFile {
    /// Where it goes in the owner's workspace.
    pub path: String,
    /// `None` for the empty file that turns a skill off.
    source: Option<(Folder, String)>,
}

impl WorkspaceFile {
    pub fn read(&self) -> Result<Vec<u8>, String> {
        let Some((folder, name)) = &self.source else { return Ok(Vec::new()) };
        folder.bytes(name, MAX_FILE_BYTES)?.ok_or_else(|| "it is no longer there".to_owned())
    }
}

/// `named` is a path on the machine that nanobot ran on, and `home` may be a copy. So only the end
/// of that path counts, and nothing outside `home` is read.
pub(crate) fn find(home: &Folder, named: Option<&str>, notes: &mut Notes) -> Option<Folder> {
    let named = named.unwrap_or(USUAL);
    let parts = Vec::from_iter(named.split(['/', '\\']).filter(|it| !matches!(*it, "" | ".")));
    if parts.last() == Some(&".nanobot") || Path::new(named) == home.path() {
        return Some(home.clone());
    }
    let mut endings = (0..parts.len()).filter_map(|start| Some(parts.get(start..)?.join("/")));
    let found = endings.find(|ending| home.has(ending));
    let folder = home.folder(found.as_deref().unwrap_or(USUAL), notes);
    if folder.is_none() || found.is_none() {
        let instead = if folder.is_some() { ", so workspace/ is taken instead" } else { "" };
        let why = format!("it is not in this folder{instead}; give its path with --workspace");
        notes.leave(format!("The workspace {named}"), why);
    }
    folder
}

pub(crate) fn files(
    workspace: &Folder,
    home: &Folder,
    skills_off: &[String],
    notes: &mut Notes,
) -> Vec<WorkspaceFile> {
    let mut files = Vec::new();
    // Level by level, so that the limit falls on what lies deepest.
    let mut folders = std::collections::VecDeque::from([(workspace.clone(), String::new())]);
    while let Some((folder, above)) = folders.pop_front() {
        let is_home = folder.path() == home.path();
        for (name, kind) in folder.entries(notes) {
            let path = format!("{above}{name}");
            let is_read_elsewhere = NANOBOTS_OWN.contains(&path.as_str())
                || history::is_source(&path)
                || folder.path().join(&name) == home.path();
            let why = match name.as_str() {
                _ if is_read_elsewhere => continue,
                CONFIG | PAIRINGS if is_home => continue,
                _ if is_home
                    && !name.ends_with(".md")
                    && !["memory", "skills"].contains(&&*name) =>
                {
                    "it lies beside nanobot's config, so it may hold keys"
                }
                ".git" if above.is_empty() => "the log of nanobot's Dreams cannot be undone here",
                "triggers" if above.is_empty() => "make each trigger again with /trigger",
                _ if name.starts_with('.') => "it is hidden, as files that hold keys are",
                _ if kind.is_symlink() => LINK,
                _ if kind.is_dir() && REBUILT.contains(&&*name) => "it can be installed again",
                _ if files.len() >= MAX_FILES || path.split('/').count() > MAX_DEPTH => {
                    let why = format!("the limit is {MAX_FILES} files, {MAX_DEPTH} folders deep");
                    let top = above.split_inclusive('/').next().unwrap_or_default();
                    notes.leave(format!("The rest of {}", workspace.name(top)), why);
                    break;
                }
                _ if kind.is_dir() => {
                    folders.extend(folder.folder(&name, notes).map(|it| (it, format!("{path}/"))));
                    continue;
                }
                _ if is_template(workspace, &path) => "it is nanobot's template, never edited",
                _ => {
                    files.push(WorkspaceFile { path, source: Some((folder.clone(), name)) });
                    continue;
                }
            };
            notes.leave(folder.name(&name), why);
        }
    }
    review_skills(&mut files, skills_off, notes);
    files
}

fn digest_of_words(bytes: &[u8]) -> String {
    text::digest(Vec::from_iter(text::decode(bytes).split_whitespace()).join(" "))
}

fn is_template(workspace: &Folder, path: &str) -> bool {
    let bytes = || workspace.bytes(path, MAX_MANIFEST_BYTES).ok().flatten();
    TEMPLATE_NAMES.contains(&path)
        && bytes().is_some_and(|bytes| TEMPLATES.contains(&&*digest_of_words(&bytes)))
}

/// An empty manifest turns a skill off, so the real one goes beside it.
fn review_skills(files: &mut Vec<WorkspaceFile>, off: &[String], notes: &mut Notes) {
    for file in files.iter_mut() {
        let parts = Vec::from_iter(file.path.split('/'));
        let [skills::FOLDER, name, manifest] = parts[..] else { continue };
        if !skills::is_manifest(manifest) {
            continue;
        }
        let Ok(bytes) = file.read() else { continue };
        if off.iter().any(|it| it == name) {
            file.path.push_str(".off");
        } else if let Err(fault) = skills::check_name(name).and(Manifest::parse(&bytes)) {
            notes.advise(format!(
                "A skill does not load until you mend it: {}",
                fault.at(&file.path)
            ));
        }
    }
    for name in off.iter().filter(|name| skills::check_name(name).is_ok()) {
        let name = if name == "cron" { "schedules" } else { name };
        let path = format!("{}/{name}/{MANIFEST}", skills::FOLDER);
        files.push(WorkspaceFile { path, source: None });
    }
}

/// What else is in nanobot's folder.
pub(crate) fn note_the_rest(home: &Folder, workspace: Option<&Folder>, notes: &mut Notes) {
    if workspace.is_some_and(|it| it.path() == home.path()) {
        return;
    }
    for (name, _) in home.entries(notes) {
        let why = match name.as_str() {
            CONFIG | PAIRINGS | "sessions" | "cron" => continue,
            _ if workspace.is_some_and(|it| it.path().starts_with(home.path().join(&name))) => {
                continue;
            }
            "media" => "attachments are not copied; the chats still name them",
            "webui" => "these only repeat the web chats, for nanobot's page",
            "auth" => "logins are not copied; use `dormouse login` or `dormouse mcp login`",
            _ => "Dormouse does not read it",
        };
        notes.leave(name, why);
    }
}
