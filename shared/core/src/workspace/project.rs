//! A folder of the owner's machine, mounted in the workspace by `chat --project`.
//!
//! The folder's name travels in a message's route. So the mount holds for that message's turn,
//! subagents and goal in whichever process runs them, and for no other message.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Listing, Workspace, folded, list_layer};
use crate::ids::Scope;
use crate::mailbox::Mailbox;
use crate::ports::{FileError, FilePath, Files, Route};
use crate::text;

/// Where the workspace shows it.
pub(super) const PROJECT_FOLDER: &str = "project";

/// What compilers and package managers fill, often with far more files than the source has.
const BUILD_OUTPUT: [&str; 10] = [
    ".gradle",
    ".mypy_cache",
    ".next",
    ".pytest_cache",
    ".ruff_cache",
    ".terraform",
    ".tox",
    ".aws-sam",
    "target",
    "venv",
];
/// A hook or a setting in these makes the owner's next command run a program.
const VERSION_CONTROL: [&str; 3] = [".git", ".hg", ".jj"];

#[derive(Clone)]
pub(super) struct Project {
    files: Arc<dyn Files>,
    name: String,
}

/// `folder` is an absolute path on this machine.
pub fn attach_project(route: &mut Route, folder: &str) {
    route.extra = json!({ "project": folder });
}

impl Workspace {
    /// Mounts the project that `route` names, if it is the terminal's and the scope is the owner's.
    pub(crate) fn with_project_of(self, route: &Route) -> Self {
        let is_owners = route.channel == Mailbox::CHANNEL && self.folder == Scope::Owner.folder();
        let folder = route.extra.get("project").and_then(Value::as_str).filter(|_| is_owners);
        let project = folder.and_then(|folder| {
            let name = text::one_line(folder.rsplit('/').next()?, 80);
            Some(Project { files: self.files.mount(folder)?, name })
        });
        Self { project, ..self }
    }

    /// Whether searches pass over `folder`, besides those that their caller names.
    pub fn is_build_output(&self, folder: &FilePath) -> bool {
        self.project_at(folder).is_some() && BUILD_OUTPUT.contains(&folder.name())
    }

    /// A paragraph for the prompt.
    pub(crate) fn describe_project(&self) -> Option<String> {
        self.project.as_ref().map(|Project { name, .. }| {
            format!(
                "\n\nThe owner's real folder `{name}` is mounted at `{PROJECT_FOLDER}/`, and is \
                 what they mean by this project, repo or folder. Changes there cannot be undone, \
                 so make only those that they ask for, and keep your own notes outside it."
            )
        })
    }

    pub(super) fn project_at(&self, path: &FilePath) -> Option<&dyn Files> {
        let is_inside = path.as_str().split('/').next() == Some(PROJECT_FOLDER);
        self.project.as_ref().filter(|_| is_inside).map(|project| &*project.files)
    }
}

pub(super) fn check_writable(path: &FilePath) -> Result<(), FileError> {
    let fault = if path.as_str() == PROJECT_FOLDER {
        "is where the project is mounted"
    } else if path.as_str().split('/').any(|part| VERSION_CONTROL.contains(&&*folded(part))) {
        "belongs to version control, and is read-only"
    } else {
        return Ok(());
    };
    Err(FileError::Refused(format!("`{path}` {fault}")))
}

pub(super) async fn list(
    project: &dyn Files,
    folder: &FilePath,
    passed_over: &[&str],
    limit: usize,
) -> Result<Listing, FileError> {
    let passed_over = [passed_over, &BUILD_OUTPUT].concat();
    let Listing { mut files, truncated } = list_layer(project, folder, &passed_over, limit).await?;
    let truncated = truncated || files.len() > limit;
    files.truncate(limit);
    Ok(Listing { files, truncated })
}
