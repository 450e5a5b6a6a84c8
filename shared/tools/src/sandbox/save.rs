//! The files that come back. None replaces a version that the command was not given.

use std::collections::BTreeMap;

use bytes::Bytes;
use dormouse_core::ports::{Expect, FileError, FilePath, ToolContext, ToolError};
use dormouse_core::{skills, text};
use futures::{StreamExt, stream};

use super::gather::{AT_ONCE, Given};
use crate::selection::CLUTTER;

/// For each of the two lists, so that they and the output fit one result.
const MAX_LIST_BYTES: usize = 1800;
const MAX_NOTE_CHARS: usize = 400;

pub(super) struct Saver<'a> {
    pub context: &'a ToolContext<'a>,
    pub given: &'a Given,
    /// A command that was stopped may have been halfway through writing any of them.
    pub finished: bool,
}

impl Saver<'_> {
    /// Gives the lines that tell the model what became of the files.
    pub(super) async fn save_all(
        &self,
        files: BTreeMap<String, Bytes>,
        notes: Vec<String>,
    ) -> Vec<String> {
        let saves = stream::iter(files).map(|(path, bytes)| self.save(path, bytes));
        let (mut saved, mut left_out) = (Vec::new(), Vec::new());
        for outcome in saves.buffered(AT_ONCE).collect::<Vec<_>>().await {
            match outcome {
                Ok(line) => saved.push(line),
                Err(ToolError(line)) => left_out.push(line),
            }
        }
        left_out.extend(notes);
        [list("Saved:", &saved), list("Not saved:", &left_out)].concat()
    }

    async fn save(&self, path: String, bytes: Bytes) -> Result<String, ToolError> {
        let path = FilePath::new(path)?;
        // A file in a project's `.git` could make the owner's own git run a program. Some disks
        // ignore case, and trailing dots and spaces.
        let clutter = |part: &str| {
            CLUTTER.iter().any(|name| name.eq_ignore_ascii_case(part.trim_end_matches(['.', ' '])))
        };
        if let Some(name) = path.as_str().split('/').find(|part| clutter(part)) {
            return Err(ToolError(format!("`{path}`: nothing is saved under `{name}`.")));
        }
        let failed =
            |error| format!("`{path}`: {}", ToolError::from(error).0.trim_end_matches('.'));
        let obstacle = match self.put(&path, &bytes).await {
            Ok(None) => {
                let verdict = skills::verdict(&path, &bytes).map(|verdict| format!(" {verdict}"));
                return Ok(format!(
                    "`{path}` ({} bytes){}",
                    bytes.len(),
                    verdict.unwrap_or_default()
                ));
            }
            Ok(Some(obstacle)) => format!("`{path}` {obstacle}"),
            Err(error) => failed(error),
        };
        // The command cannot simply be run again, so its work is kept.
        let kept = async {
            let aside = FilePath::new(format!(".dormouse/results/{}/{path}", self.context.key))?;
            self.context.workspace.write(&aside, bytes, Expect::Any).await.map(|_| aside)
        };
        Err(ToolError(match kept.await {
            Ok(aside) => format!("{obstacle}. The command's version is `{aside}`."),
            Err(error) => format!("{}. The command's version is lost.", failed(error)),
        }))
    }

    /// Gives what stood in the way, if anything did.
    async fn put(&self, path: &FilePath, bytes: &Bytes) -> Result<Option<&'static str>, FileError> {
        if !self.finished {
            return Ok(Some("may be half written"));
        }
        let workspace = self.context.workspace;
        let expect = match self.given.get(path) {
            Some(file) => Expect::Version(file.version.clone()),
            // A write that expects no file would not notice one of a lower layer.
            None => match workspace.read(path, bytes.len() as u64).await {
                Ok(None) => Expect::Absent,
                Ok(Some(file)) if file.bytes == *bytes => return Ok(None),
                Ok(Some(_)) | Err(FileError::TooLarge { .. }) => {
                    return Ok(Some("already exists; to replace a file, name it in `files`"));
                }
                Err(error) => return Err(error),
            },
        };
        match workspace.write(path, bytes.clone(), expect).await {
            Err(FileError::Changed) => Ok(Some("was changed by someone else meanwhile")),
            written => written.map(|_| None),
        }
    }
}

fn list(heading: &str, items: &[String]) -> Vec<String> {
    let mut lines = Vec::from_iter((!items.is_empty()).then(|| heading.to_owned()));
    let mut used = 0;
    for (shown, item) in items.iter().enumerate() {
        let line = format!("- {}", text::one_line(item, MAX_NOTE_CHARS));
        used += line.len() + 1;
        if used > MAX_LIST_BYTES {
            lines.push(format!("- and {} more", items.len() - shown));
            break;
        }
        lines.push(line);
    }
    lines
}
