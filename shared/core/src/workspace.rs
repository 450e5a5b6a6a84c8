//! The files that a turn sees: built-in, agent-wide and its scope's, the last winning.

mod children;
mod project;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::ids::{Scope, Sender};
use crate::ports::{Expect, File, FileError, FileInfo, FilePath, FileVersion, Files, PAGE_FILES};
use crate::skills::Layer;
use crate::text;

pub use children::Entry;
use project::PROJECT_FOLDER;
pub use project::attach_project;

/// Files embedded in the binary, as path and content.
pub type BuiltinFiles = &'static [(&'static str, &'static str)];

/// The most that is read from, or written to, one file.
pub const MAX_FILE_BYTES: u64 = 20 * 1024 * 1024;

/// For each layer of one listing.
const MAX_PAGES: usize = 50;
pub const AGENT_FOLDER: &str = "agent";
/// Marks the version of a file that the scope sees but does not hold.
const INHERITED: &str = "inherited:";
/// What makes a group's agent who it is. Only owners change these.
const GROUP_PERSONA: [&str; 8] = [
    "agents.md",
    "soul.md",
    "user.md",
    "tools.md",
    "identity.md",
    "heartbeat.md",
    "skills",
    "knowledge",
];

/// Paths are relative to the scope, and writes go only to the scope, or to its mounted project.
#[derive(Clone)]
pub struct Workspace {
    files: Arc<dyn Files>,
    builtin: BuiltinFiles,
    folder: String,
    persona_locked: bool,
    project: Option<project::Project>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Listing {
    /// In path order.
    pub files: Vec<FileInfo>,
    /// There were more than were looked at.
    pub truncated: bool,
}

impl Workspace {
    pub fn new(
        files: Arc<dyn Files>,
        builtin: BuiltinFiles,
        scope: &Scope,
        sender: &Sender,
    ) -> Self {
        let persona_locked = matches!(scope, Scope::Group { .. }) && !sender.owner;
        Self { files, builtin, folder: scope.folder(), persona_locked, project: None }
    }

    /// The agent-wide layer, as if it were a scope.
    pub(crate) fn agent_wide(files: Arc<dyn Files>, builtin: BuiltinFiles) -> Self {
        Self {
            files,
            builtin,
            folder: AGENT_FOLDER.to_owned(),
            persona_locked: false,
            project: None,
        }
    }

    /// Reads a path as a model writes it. `None` is the workspace itself, and so is a leading `/`.
    pub fn resolve(path: &str) -> Result<Option<FilePath>, FileError> {
        let mut parts = Vec::new();
        for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
            if part != ".." {
                parts.push(part);
            } else if parts.pop().is_none() {
                let path = text::one_line(path, 80);
                return Err(FileError::Refused(format!("`{path}` is outside the workspace")));
            }
        }
        (!parts.is_empty()).then(|| FilePath::new(parts.join("/"))).transpose()
    }

    pub async fn read(&self, path: &FilePath, max_bytes: u64) -> Result<Option<File>, FileError> {
        if let Some(project) = self.project_at(path) {
            return project.get(path, max_bytes).await;
        }
        Ok(self.locate(path, max_bytes).await?.map(|(file, _)| file))
    }

    /// A file that is in no project, and the layer that it comes from.
    pub(crate) async fn locate(
        &self,
        path: &FilePath,
        max_bytes: u64,
    ) -> Result<Option<(File, Layer)>, FileError> {
        if let Some(file) = self.files.get(&within(&self.folder, path)?, max_bytes).await? {
            return Ok(Some((file, Layer::Scope)));
        }
        let shared = self.files.get(&within(AGENT_FOLDER, path)?, max_bytes).await?;
        Ok(inherited(shared, self.builtin, path))
    }

    /// `expect` takes a version from [`Workspace::read`]. Replacing a file of a lower layer gives
    /// the scope its own copy. [`Expect::Absent`] speaks only of the scope's layer.
    pub async fn write(
        &self,
        path: &FilePath,
        bytes: Bytes,
        expect: Expect,
    ) -> Result<FileVersion, FileError> {
        self.check_writable(path)?;
        let size = bytes.len() as u64;
        if size > MAX_FILE_BYTES {
            return Err(FileError::TooLarge { size, limit: MAX_FILE_BYTES });
        }
        let expect = match expect {
            Expect::Version(version) if version.0.starts_with(INHERITED) => Expect::Absent,
            other => other,
        };
        let (files, path) = self.own(path)?;
        files.put(&path, bytes, expect).await
    }

    /// Removes the scope's own file, if it has one. One of a lower layer then shows again.
    pub async fn delete(&self, path: &FilePath) -> Result<(), FileError> {
        self.check_writable(path)?;
        let (files, path) = self.own(path)?;
        files.delete(&path).await
    }

    /// Whether this turn may change what is at `path`.
    pub fn check_writable(&self, path: &FilePath) -> Result<(), FileError> {
        let top = folded(path.as_str().split('/').next().unwrap_or_default());
        if self.persona_locked && GROUP_PERSONA.contains(&top.as_str()) {
            return Err(FileError::Refused(format!(
                "in a group, only an owner may change `{path}`"
            )));
        }
        self.project_at(path).map_or(Ok(()), |_| project::check_writable(path))
    }

    /// The store that takes changes to `path`, and the path there.
    fn own(&self, path: &FilePath) -> Result<(&dyn Files, FilePath), FileError> {
        match self.project_at(path) {
            Some(project) => Ok((project, path.clone())),
            None => Ok((&*self.files, within(&self.folder, path)?)),
        }
    }

    /// The files at any depth below `folder`, with paths relative to the workspace. Folders below
    /// it with a name in `passed_over` are left out, and do not count towards the limit.
    pub async fn list(
        &self,
        folder: Option<&FilePath>,
        passed_over: &[&str],
        limit: usize,
    ) -> Result<Listing, FileError> {
        if let Some(folder) = folder
            && let Some(project) = self.project_at(folder)
        {
            return project::list(project, folder, passed_over, limit).await;
        }
        let below = folder.map(|folder| format!("{folder}/")).unwrap_or_default();
        let mut merged = BTreeMap::new();
        for (name, content) in self.builtin.iter().filter(|(name, _)| name.starts_with(&below)) {
            let path = FilePath::new(*name)?;
            merged.insert(path.clone(), FileInfo::unstored(path, content.len() as u64));
        }
        let mut truncated = false;
        for layer in [AGENT_FOLDER, &self.folder] {
            let root =
                folder.map_or_else(|| FilePath::new(layer), |folder| within(layer, folder))?;
            let layer_prefix = format!("{layer}/");
            let listing = list_layer(&*self.files, &root, passed_over, limit).await?;
            truncated |= listing.truncated;
            for info in listing.files {
                if let Some(path) = info.path.as_str().strip_prefix(&layer_prefix) {
                    merged.insert(FilePath::new(path)?, info);
                }
            }
        }
        let mount = FilePath::new(PROJECT_FOLDER)?;
        if let Some(project) = self.project_at(&mount).filter(|_| folder.is_none()) {
            merged.retain(|path, _| self.project_at(path).is_none());
            // However large the project, it crowds out none of the workspace's own files.
            let room = limit.saturating_sub(merged.len());
            let listing = project::list(project, &mount, passed_over, room).await?;
            truncated |= listing.truncated;
            merged.extend(listing.files.into_iter().map(|info| (info.path.clone(), info)));
        }
        truncated |= merged.len() > limit;
        let files = merged.into_iter().take(limit);
        let files = files.map(|(path, info)| FileInfo { path, ..info }).collect();
        Ok(Listing { files, truncated })
    }
}

/// What a scope with no file of its own at `path` sees there. `shared` is the agent-wide one.
pub(crate) fn inherited(
    shared: Option<File>,
    builtin: BuiltinFiles,
    path: &FilePath,
) -> Option<(File, Layer)> {
    let (bytes, layer) = match shared {
        Some(file) => (file.bytes, Layer::Agent),
        None => {
            let (_, content) = builtin.iter().find(|(name, _)| *name == path.as_str())?;
            (Bytes::from_static(content.as_bytes()), Layer::Builtin)
        }
    };
    let version = FileVersion(format!("{INHERITED}{}", text::digest(&bytes)));
    Some((File { version, bytes }, layer))
}

/// With full paths. It may hold more than `limit` files.
async fn list_layer(
    store: &dyn Files,
    root: &FilePath,
    passed_over: &[&str],
    limit: usize,
) -> Result<Listing, FileError> {
    let (mut files, mut after) = (Vec::new(), String::new());
    for _ in 0..MAX_PAGES {
        let page = store.list_after(root, &after, PAGE_FILES).await?;
        let is_last = page.len() < PAGE_FILES;
        for info in page {
            let path = info.path.as_str();
            let mut folders = path.match_indices('/').map(|(end, _)| path.split_at(end).0);
            let passed = folders.find(|folder| {
                let name = folder.rsplit('/').next().unwrap_or_default();
                folder.len() > root.as_str().len() && passed_over.contains(&name)
            });
            // The next page then starts beyond that folder, however much it holds.
            let beyond = passed.map(|folder| format!("{folder}/{}", char::MAX));
            after = beyond.unwrap_or_default().max(path.to_owned());
            if passed.is_none() {
                files.push(info);
            }
        }
        if is_last || files.len() > limit {
            return Ok(Listing { files, truncated: !is_last });
        }
    }
    Ok(Listing { files, truncated: true })
}

/// Some disks ignore case, and trailing dots and spaces.
fn folded(name: &str) -> String {
    name.trim_end_matches(['.', ' ']).to_uppercase().to_lowercase()
}

pub(crate) fn within(folder: &str, path: &FilePath) -> Result<FilePath, FileError> {
    FilePath::new(format!("{folder}/{path}"))
}
