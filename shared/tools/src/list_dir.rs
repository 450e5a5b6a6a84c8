use async_trait::async_trait;
use dormouse_core::ports::{Effect, FilePath, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use dormouse_core::workspace::Workspace;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments;
use crate::page::Page;
use crate::selection::{Selection, is_clutter};

pub(crate) struct ListDir;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    path: String,
    recursive: bool,
    max_entries: Option<usize>,
    offset: usize,
}

#[async_trait]
impl Tool for ListDir {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "list_dir",
            "List a folder. The workspace itself is \".\".",
            &["path"],
            json!({
                "path": { "type": "string" },
                "recursive": { "type": "boolean" },
                "max_entries": { "type": "integer", "minimum": 1 },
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
        let Arguments { path, recursive, max_entries, offset } = arguments::parse(arguments)?;
        let mut page = Page::new(offset, max_entries);
        if !recursive && let Some(entries) = one_level(context.workspace, &path).await? {
            page.extend(entries);
            return Ok(page.finish("There are no files.", None).into());
        }
        let selection = Selection::at(context.workspace, &path).await?;
        let mut entries: Vec<_> = (selection.files.iter())
            .map(|file| {
                let name = selection.relative(&file.path);
                match name.split_once('/') {
                    Some((folder, _)) if !recursive && !selection.single => format!("{folder}/"),
                    _ => format!("{name} ({} bytes)", file.size),
                }
            })
            .collect();
        entries.dedup();
        page.extend(entries);
        Ok(page.finish("There are no files.", selection.note()).into())
    }
}

/// However much lies deeper. `None` if `path` is no folder, or has too many names.
async fn one_level(workspace: &Workspace, path: &str) -> Result<Option<Vec<String>>, ToolError> {
    let folder = Workspace::resolve(path)?;
    let children = workspace.children(folder.as_ref()).await?.unwrap_or_default();
    let prefix = folder.map(|folder| format!("{folder}/")).unwrap_or_default();
    let mut entries = Vec::new();
    for (name, entry) in children {
        match entry.size {
            Some(size) => entries.push(format!("{name} ({size} bytes)")),
            None if is_clutter(workspace, &FilePath::new(format!("{prefix}{name}"))?) => {}
            None => entries.push(format!("{name}/")),
        }
    }
    Ok(Some(entries).filter(|entries| !entries.is_empty()))
}
