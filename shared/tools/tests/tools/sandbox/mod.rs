//! The `sandbox` tool, with real programs.

mod files;
#[cfg(target_os = "linux")]
mod jail;
#[cfg(target_os = "linux")]
mod limits;
mod replies;

use std::sync::Arc;

use dormouse_core::ports::{MAX_RESULT_CHARS, Sandbox, SeenFiles, Tool, ToolContext};
use dormouse_core::workspace::Workspace;
use dormouse_local::{Folder, LocalSandbox};
use dormouse_tools::{BUILTIN_FILES, SandboxTool};
use serde_json::{Value, json};

use crate::bench::Bench;

/// Where what could not be saved in its place is kept.
const ASIDE: &str = ".dormouse/results/turn-0-0";

/// The jail, where the system can have one.
fn local() -> LocalSandbox {
    let sandbox = match cfg!(target_os = "linux") {
        true => LocalSandbox::bubblewrap(&[]),
        false => LocalSandbox::host_shell(),
    };
    sandbox.unwrap()
}

async fn call(
    bench: &Bench,
    sandbox: impl Sandbox + 'static,
    arguments: Value,
) -> Result<String, String> {
    let tool = SandboxTool(Arc::new(sandbox));
    jsonschema::validate(&tool.spec().parameters.to_value(), &arguments).unwrap();
    let files = Arc::new(Folder::new(bench.home.path()));
    let context = ToolContext {
        key: "turn-0-0".into(),
        workspace: &Workspace::new(files, BUILTIN_FILES, &bench.scope, &bench.sender),
        scope: &bench.scope,
        seen: &SeenFiles::new(),
        sender: &bench.sender,
        route: &bench.route,
        meter: &dormouse_fakes::meter::FakeMeter::default(),
    };
    let result = tool.run(arguments, &context).await.map(|it| it.text).map_err(|error| error.0);
    let (Ok(text) | Err(text)) = &result;
    assert!(text.chars().count() <= MAX_RESULT_CHARS);
    result
}

async fn run(bench: &Bench, command: &str, files: &[&str]) -> Result<String, String> {
    call(bench, local(), json!({ "command": command, "files": files })).await
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected `{part}` in:\n{text}");
    }
}
