//! Declaring and reading a tool's arguments.

use dormouse_core::ports::{FilePath, ToolError, ToolSpec};
use dormouse_core::text;
use dormouse_core::workspace::Workspace;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) fn spec(
    name: &str,
    description: &str,
    required: &[&str],
    properties: Value,
) -> ToolSpec {
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: json!({ "type": "object", "properties": properties, "required": required })
            .into(),
    }
}

/// Some providers refuse `additionalProperties`, so it is `T` that turns away unknown arguments.
pub(crate) fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, ToolError> {
    serde_json::from_value(arguments).map_err(|error| {
        ToolError(format!("Bad arguments: {}", text::one_line(&error.to_string(), 400)))
    })
}

/// Some models fill in every parameter, with an empty string for those they do not mean.
pub(crate) fn given(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.trim().is_empty())
}

pub(crate) fn file_path(path: &str) -> Result<FilePath, ToolError> {
    Workspace::resolve(path)?
        .ok_or_else(|| ToolError("That path is the workspace itself. Name a file in it.".into()))
}

pub(crate) fn no_such_file(path: &FilePath) -> ToolError {
    ToolError(format!("The workspace has no file `{path}`. list_dir shows what it has."))
}
