//! Files and skills, as a turn in their scope sees them.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;

use super::{Holder, Obstacle, Overview};
use crate::ids::Sender;
use crate::memory::{HISTORY, WithHistory};
use crate::ports::{Expect, FilePath, FileVersion};
use crate::skills::{self, Layer, Library};
use crate::text::plain_newlines;
use crate::text_file::TextFile;
use crate::workspace::{Entry, MAX_FILE_BYTES, Workspace};
use crate::{Error, text};

const MAX_TEXT_BYTES: u64 = 1024 * 1024;
const MAX_LISTED: usize = 2000;
/// Of a conversation that waits for its summary, in each entry of the archive.
const HISTORY_PART_BYTES: usize = 32 * 1024;

/// The layer that a file comes from. The agent-wide layer's files are its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Own,
    Agent,
    Builtin,
}

#[derive(Debug, Serialize)]
pub struct Folder {
    /// Folders first.
    pub entries: Vec<FolderEntry>,
    pub truncated: bool,
}

#[derive(Debug, Serialize)]
pub struct FolderEntry {
    pub name: String,
    pub path: String,
    pub folder: bool,
    pub size: u64,
    pub modified: Option<Timestamp>,
    pub layer: Option<Source>,
}

/// A text file, which need not exist yet.
#[derive(Debug, Serialize)]
pub struct Document {
    /// With no byte order mark, and a line feed at the end of each line.
    pub text: String,
    pub version: Option<FileVersion>,
    pub layer: Option<Source>,
    pub editable: bool,
}

#[derive(Debug, Serialize)]
pub struct SkillEntry {
    pub name: String,
    pub description: String,
    pub path: FilePath,
    pub layer: Source,
    pub problem: Option<String>,
}

impl Holder {
    fn source(&self, layer: Layer) -> Source {
        match layer {
            Layer::Builtin => Source::Builtin,
            Layer::Agent if *self != Self::Agent => Source::Agent,
            Layer::Agent | Layer::Scope => Source::Own,
        }
    }
}

impl Overview {
    /// An empty `path` is the root.
    pub async fn folder(&self, holder: &Holder, path: &str) -> Result<Folder, Obstacle> {
        let folder = Workspace::resolve(path)?;
        let children = self.workspace(holder).children(folder.as_ref()).await?;
        let truncated = children.as_ref().is_none_or(|children| children.len() > MAX_LISTED);
        let entry = |(name, Entry { size, modified, inherited }): (String, Entry)| {
            let layer = match (inherited, modified) {
                (false, _) => Layer::Scope,
                (true, Some(_)) => Layer::Agent,
                (true, None) => Layer::Builtin,
            };
            FolderEntry {
                path: folder.as_ref().map_or(name.clone(), |folder| format!("{folder}/{name}")),
                name,
                folder: size.is_none(),
                size: size.unwrap_or_default(),
                modified,
                layer: size.map(|_| holder.source(layer)),
            }
        };
        let mut entries = Vec::from_iter(children.into_iter().flatten().map(entry));
        entries.sort_by_key(|entry| !entry.folder);
        entries.truncate(MAX_LISTED);
        Ok(Folder { entries, truncated })
    }

    pub async fn document(&self, holder: &Holder, path: &str) -> Result<Document, Obstacle> {
        let path = file_path(path)?;
        let editable = path.as_str() != HISTORY;
        // The archive keeps itself to about the limit for text, which it may pass.
        let max_bytes = if editable { MAX_TEXT_BYTES } else { MAX_FILE_BYTES };
        let Some((file, layer)) = self.workspace(holder).locate(&path, max_bytes).await? else {
            return Ok(Document { text: String::new(), version: None, layer: None, editable });
        };
        let TextFile { text, lossy, .. } = as_text(&path, &file.bytes)?;
        Ok(Document {
            text: plain_newlines(&text),
            version: Some(file.version),
            layer: Some(holder.source(layer)),
            editable: editable && !lossy,
        })
    }

    /// Replaces the file that was shown as `seen`, keeping its encoding and line endings. One of a
    /// lower layer stays as it is, and the holder gets a copy.
    pub async fn save(
        &self,
        holder: &Holder,
        path: &str,
        text: &str,
        seen: Option<&FileVersion>,
    ) -> Result<FileVersion, Obstacle> {
        let (path, workspace) = (file_path(path)?, self.workspace(holder));
        if path.as_str() == HISTORY {
            return Err(Obstacle::bad_input(format!("`{HISTORY}` is the archive, and read-only.")));
        }
        let current = workspace.read(&path, MAX_TEXT_BYTES).await?;
        let old = as_text(&path, current.as_ref().map_or(&[], |file| &*file.bytes))?;
        let text = plain_newlines(text);
        let expect = match current {
            // This is also what a request finds that is sent again.
            Some(file) if plain_newlines(&old.text) == text => return Ok(file.version),
            Some(file) if Some(&file.version) == seen => Expect::Version(file.version),
            None if seen.is_none() => Expect::Absent,
            _ => return Err(changed(&path)),
        };
        if old.lossy {
            return Err(Obstacle::bad_input(format!(
                "`{path}` is not valid UTF-8, so saving would damage it."
            )));
        }
        let ending = ["\r\n", "\n", "\r"].into_iter().find(|ending| old.text.contains(ending));
        let bytes = old.encode(&text.replace('\n', ending.unwrap_or("\n")));
        if bytes.len() as u64 > MAX_TEXT_BYTES {
            return Err(Error::TooLarge("The text is over the limit of 1 MiB.".to_owned()).into());
        }
        as_text(&path, &bytes)?;
        skills::check(&path, &bytes).map_err(|fault| Obstacle::bad_input(fault.at(&path)))?;
        Ok(workspace.write(&path, bytes, expect).await?)
    }

    /// Removes the holder's own copy: whatever it holds, or only if it is still as `seen`.
    pub async fn delete(
        &self,
        holder: &Holder,
        path: &str,
        seen: Option<&FileVersion>,
    ) -> Result<(), Obstacle> {
        let (path, workspace) = (file_path(path)?, self.workspace(holder));
        match workspace.locate(&path, MAX_FILE_BYTES).await? {
            Some((file, Layer::Scope)) if seen.is_none_or(|seen| *seen == file.version) => {
                Ok(workspace.delete(&path).await?)
            }
            Some((_, Layer::Scope)) => Err(changed(&path)),
            _ => Err(Obstacle::Missing(format!("This scope has no `{path}` of its own."))),
        }
    }

    /// Its name and content.
    pub async fn download(&self, holder: &Holder, path: &str) -> Result<(String, Bytes), Obstacle> {
        let path = file_path(path)?;
        match self.workspace(holder).read(&path, MAX_FILE_BYTES).await? {
            Some(file) => Ok((path.name().to_owned(), file.bytes)),
            None => Err(Obstacle::Missing(format!("There is no file `{path}`."))),
        }
    }

    pub async fn skills(&self, holder: &Holder) -> Result<Vec<SkillEntry>, Obstacle> {
        let (library, storage) = (Library::default(), &self.storage);
        let catalog = library.catalog(&*storage.files, storage.builtin, holder.scope()).await?;
        let entries = catalog.skills.into_iter().map(|skill| SkillEntry {
            problem: skill.fault(),
            description: skill.manifest.map(|it| it.description.clone()).unwrap_or_default(),
            layer: holder.source(skill.layer),
            name: skill.name,
            path: skill.path,
        });
        Ok(entries.collect())
    }

    fn workspace(&self, holder: &Holder) -> Workspace {
        let storage = &self.storage;
        let Some(scope) = holder.scope() else {
            return Workspace::agent_wide(storage.files.clone(), storage.builtin);
        };
        let files = WithHistory::new(storage.clone(), scope, HISTORY_PART_BYTES);
        let owner = Sender { id: "web:owner".to_owned(), name: None, owner: true };
        Workspace::new(Arc::new(files), storage.builtin, scope, &owner)
    }
}

fn file_path(path: &str) -> Result<FilePath, Obstacle> {
    Workspace::resolve(path)?.ok_or_else(|| {
        Obstacle::bad_input(format!("`{}` is not the path of a file.", text::one_line(path, 80)))
    })
}

fn as_text(path: &FilePath, bytes: &[u8]) -> Result<TextFile, Obstacle> {
    TextFile::new(path, bytes).map_err(|_| Obstacle::bad_input(format!("`{path}` is not text.")))
}

fn changed(path: &FilePath) -> Obstacle {
    Obstacle::Conflict(format!("`{path}` has changed since you opened it."))
}
