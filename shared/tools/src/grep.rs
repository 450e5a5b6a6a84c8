mod search;

use async_trait::async_trait;
use dormouse_core::ports::{
    Effect, FileError, FileInfo, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use dormouse_core::workspace::MAX_FILE_BYTES;
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments;
use crate::blocking::off_thread;
use crate::selection::Selection;
use search::{Search, Skip};

const MAX_FILES: usize = 1_000;
const MAX_TOTAL_BYTES: u64 = 32 << 20;
/// A file that is named by `path` may be as large as any.
const MAX_BYTES_EACH: u64 = 2 << 20;
const READS_AT_ONCE: usize = 8;

pub(crate) struct Grep;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    pattern: String,
    path: String,
    glob: String,
    case_insensitive: bool,
    fixed_strings: bool,
    output_mode: Mode,
    context_before: usize,
    context_after: usize,
    head_limit: Option<usize>,
    offset: usize,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Content,
    FilesWithMatches,
    Count,
}

#[async_trait]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "grep",
            "Search text files for lines that match a regular expression.",
            &["pattern"],
            json!({
                "pattern": { "type": "string" },
                "path": { "type": "string" },
                "glob": { "type": "string" },
                "case_insensitive": { "type": "boolean" },
                "fixed_strings": { "type": "boolean" },
                "output_mode": { "type": "string", "enum": ["content", "files_with_matches", "count"] },
                "context_before": { "type": "integer", "minimum": 0, "maximum": 20 },
                "context_after": { "type": "integer", "minimum": 0, "maximum": 20 },
                "head_limit": { "type": "integer", "minimum": 1 },
                "offset": { "type": "integer", "minimum": 0 },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let arguments: Arguments = arguments::parse(arguments)?;
        let mut search = Search::new(&arguments)?;
        let selection = Selection::at(context.workspace, &arguments.path).await?;
        let mut selection = selection.narrow(&arguments.glob)?;
        let max_bytes = if selection.single { MAX_FILE_BYTES } else { MAX_BYTES_EACH };

        let (mut files, large): (Vec<_>, Vec<_>) =
            selection.files.drain(..).partition(|file| file.size <= max_bytes);
        large.iter().for_each(|file| search.skip(Skip::Large, &file.path));
        let cut = keep_within_bounds(&mut files);

        let mut reads = stream::iter(files)
            .map(|FileInfo { path, .. }| async move {
                let read = context.workspace.read(&path, max_bytes).await;
                (path, read)
            })
            .buffered(READS_AT_ONCE);
        while let Some((path, read)) = reads.next().await {
            match read {
                Ok(Some(file)) => {
                    let scan = move || {
                        search.scan(&path, &file.bytes);
                        search
                    };
                    search = off_thread(scan).await?;
                }
                Ok(None) => {}
                Err(FileError::TooLarge { .. }) => search.skip(Skip::Large, &path),
                Err(FileError::Refused(_)) => search.skip(Skip::Unreadable, &path),
                Err(error) => return Err(error.into()),
            }
            if search.is_over() {
                break;
            }
        }
        Ok(search.finish(cut.or(selection.note())).into())
    }
}

/// Returns a note if any file had to go.
fn keep_within_bounds(files: &mut Vec<FileInfo>) -> Option<String> {
    let mut bytes = 0;
    let fits = |file: &&FileInfo| {
        bytes += file.size;
        bytes <= MAX_TOTAL_BYTES
    };
    let (kept, all) = (files.iter().take(MAX_FILES).take_while(fits).count(), files.len());
    files.truncate(kept);
    (kept < all).then(|| {
        format!(
            "Cut short: a search covers {MAX_FILES} files or {} MiB, here the first {kept} files \
             of {all}. Give a narrower path or a glob.",
            MAX_TOTAL_BYTES >> 20
        )
    })
}
