use std::cmp::Reverse;

use async_trait::async_trait;
use dormouse_core::ports::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments;
use crate::page::Page;
use crate::selection::Selection;

pub(crate) struct FindFiles;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    path: String,
    query: String,
    glob: String,
    sort: Sort,
    head_limit: Option<usize>,
    offset: usize,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Sort {
    #[default]
    Path,
    Modified,
}

#[async_trait]
impl Tool for FindFiles {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "find_files",
            "Find files by name, at any depth.",
            &[],
            json!({
                "query": { "type": "string", "description": "Words in the path" },
                "glob": { "type": "string", "description": "Such as *.md" },
                "path": { "type": "string" },
                "sort": { "type": "string", "enum": ["path", "modified"] },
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
        let Arguments { path, query, glob, sort, head_limit, offset } =
            arguments::parse(arguments)?;
        let mut selection = Selection::at(context.workspace, &path).await?.narrow(&glob)?;
        let query = query.to_lowercase();
        selection.files.retain(|file| {
            let path = file.path.as_str().to_lowercase();
            query.split_whitespace().all(|word| path.contains(word))
        });
        if sort == Sort::Modified {
            selection.files.sort_by_key(|file| Reverse(file.modified));
        }

        let mut page = Page::new(offset, head_limit);
        page.extend(selection.files.iter().map(|file| file.path.to_string()));
        Ok(page.finish("No files match.", selection.note()).into())
    }
}
