//! The files that a listing or a search covers.

use dormouse_core::ports::{FileError, FileInfo, FilePath, ToolError};
use dormouse_core::workspace::Workspace;
use globset::{GlobBuilder, GlobSet};

/// Ten requests to S3 for each layer.
const MAX_LISTED_FILES: usize = 9_999;
const MAX_GLOB_CHARS: usize = 256;
/// Listed and searched only when the path leads into them. The first holds oversized tool results.
pub(crate) const CLUTTER: [&str; 5] = [".dormouse", ".git", ".venv", "__pycache__", "node_modules"];

/// Whether listings of the folder above pass over `folder`.
pub(crate) fn is_clutter(workspace: &Workspace, folder: &FilePath) -> bool {
    CLUTTER.contains(&folder.name()) || workspace.is_build_output(folder)
}

pub(crate) struct Selection {
    /// In path order.
    pub files: Vec<FileInfo>,
    /// The path named a file, not a folder.
    pub single: bool,
    /// The folder with its trailing slash, or nothing for the workspace.
    prefix: String,
    truncated: bool,
}

impl Selection {
    /// The file at `path`, or those at any depth below it.
    pub(crate) async fn at(workspace: &Workspace, path: &str) -> Result<Self, ToolError> {
        let path = Workspace::resolve(path)?;
        if let Some(path) = &path
            && let Some(size) = size_of_file(workspace, path).await?
        {
            let files = vec![FileInfo::unstored(path.clone(), size)];
            return Ok(Self { files, single: true, prefix: String::new(), truncated: false });
        }
        let listing = workspace.list(path.as_ref(), &CLUTTER, MAX_LISTED_FILES).await?;
        if let Some(path) = path.as_ref().filter(|_| listing.files.is_empty()) {
            return Err(ToolError(format!("The workspace has no files at `{path}`.")));
        }
        let prefix = path.map(|folder| format!("{folder}/")).unwrap_or_default();
        Ok(Self { files: listing.files, single: false, prefix, truncated: listing.truncated })
    }

    /// The part of `path` below the selected folder.
    pub(crate) fn relative<'a>(&self, path: &'a FilePath) -> &'a str {
        path.as_str().strip_prefix(&self.prefix).unwrap_or(path.as_str())
    }

    /// Drops the files that `glob` does not match by name or by path, if it is given.
    pub(crate) fn narrow(mut self, glob: &str) -> Result<Self, ToolError> {
        if glob.is_empty() {
            return Ok(self);
        }
        let glob = compile(glob)?;
        let mut files = std::mem::take(&mut self.files);
        files.retain(|FileInfo { path, .. }| {
            [path.name(), self.relative(path), path.as_str()].iter().any(|name| glob.is_match(name))
        });
        Ok(Self { files, ..self })
    }

    pub(crate) fn note(&self) -> Option<String> {
        self.truncated.then(|| {
            format!(
                "Cut short: only the first {MAX_LISTED_FILES} files at most were looked at. \
                 Give a narrower path."
            )
        })
    }
}

async fn size_of_file(workspace: &Workspace, path: &FilePath) -> Result<Option<u64>, FileError> {
    match workspace.read(path, 0).await {
        Err(FileError::TooLarge { size, .. }) => Ok(Some(size)),
        other => Ok(other?.map(|file| file.bytes.len() as u64)),
    }
}

fn compile(glob: &str) -> Result<GlobSet, ToolError> {
    if glob.chars().count() > MAX_GLOB_CHARS {
        return Err(ToolError(format!("The glob is longer than {MAX_GLOB_CHARS} characters.")));
    }
    GlobBuilder::new(glob.trim_start_matches("./").trim_start_matches('/'))
        .case_insensitive(true)
        .literal_separator(true)
        .build()
        .and_then(|glob| GlobSet::builder().add(glob).build())
        .map_err(|error| ToolError(format!("Bad glob: {}.", error.kind())))
}
