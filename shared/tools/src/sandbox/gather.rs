//! The files that go in.

use std::collections::BTreeMap;

use dormouse_core::ports::{File, FilePath, ToolError};
use dormouse_core::workspace::{MAX_FILE_BYTES, Workspace};
use futures::{StreamExt, stream};

use super::{MAX_FILES, MAX_TOTAL_BYTES, not_run};
use crate::arguments::no_such_file;
use crate::selection::Selection;

/// Reads or writes of the workspace.
pub(super) const AT_ONCE: usize = 8;

pub(super) type Given = BTreeMap<FilePath, File>;

/// Each of `paths` is a file or a folder. Nothing is read until all are known to fit.
pub(super) async fn gather(workspace: &Workspace, paths: &[String]) -> Result<Given, ToolError> {
    let too_much = || {
        let most = MAX_TOTAL_BYTES >> 20;
        not_run(format!("`files` may hold {MAX_FILES} files and {most} MiB at most; name fewer"))
    };
    if paths.len() > MAX_FILES {
        return Err(too_much());
    }
    let mut sizes = BTreeMap::new();
    // To the workspace an empty path is all of it, which a model that leaves a blank does not mean.
    for path in paths.iter().filter(|path| !path.is_empty()) {
        let selection = Selection::at(workspace, path).await.map_err(|ToolError(cause)| {
            let cause = cause.trim_end_matches('.');
            ToolError(format!("{cause}. Nothing was run. In `files`, name only what exists."))
        })?;
        let cut_short = selection.note().is_some();
        sizes.extend(selection.files.into_iter().map(|info| (info.path, info.size)));
        if let Some((path, _)) = sizes.iter().find(|(_, size)| **size > MAX_FILE_BYTES) {
            return Err(not_run(format!("`{path}` is over {} MiB", MAX_FILE_BYTES >> 20)));
        }
        if cut_short || sizes.len() > MAX_FILES || sizes.values().sum::<u64>() > MAX_TOTAL_BYTES {
            return Err(too_much());
        }
    }

    let read = |path: FilePath| async move {
        let file = workspace.read(&path, MAX_FILE_BYTES).await;
        (path, file)
    };
    let mut reads = stream::iter(sizes.into_keys()).map(read).buffer_unordered(AT_ONCE);
    let (mut given, mut room) = (Given::new(), MAX_TOTAL_BYTES);
    while let Some((path, file)) = reads.next().await {
        let file = file?.ok_or_else(|| no_such_file(&path))?;
        // It may have grown since it was listed.
        room = room.checked_sub(file.bytes.len() as u64).ok_or_else(too_much)?;
        given.insert(path, file);
    }
    Ok(given)
}
