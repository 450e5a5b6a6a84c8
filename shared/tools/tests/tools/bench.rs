//! Calls tools as a turn does: arguments pass the schema, and what was seen is remembered.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use dormouse_core::ids::{Scope, Sender};
use dormouse_core::ports::{MAX_RESULT_CHARS, Route, SeenFiles, Tool, ToolContext, ToolOutput};
use dormouse_core::workspace::Workspace;
use dormouse_local::Folder;
use dormouse_tools::{BUILTIN_FILES, registry};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Bench {
    pub home: TempDir,
    pub scope: Scope,
    pub sender: Sender,
    pub route: Route,
    /// Tools that need settings.
    pub extra: Vec<Arc<dyn Tool>>,
    seen: SeenFiles,
}

impl Bench {
    /// The owner, in a Slack thread.
    pub(crate) fn new() -> Self {
        Self {
            home: TempDir::new().unwrap(),
            scope: Scope::Owner,
            sender: Sender { id: "slack:U1".into(), name: None, owner: true },
            route: Route {
                channel: "slack".into(),
                chat: "D1".into(),
                thread: Some("1.0".into()),
                ..Route::default()
            },
            extra: Vec::new(),
            seen: SeenFiles::new(),
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(self.scope.folder()).join(name)
    }

    pub(crate) fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn get(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) async fn call(
        &mut self,
        name: &str,
        arguments: Value,
    ) -> Result<ToolOutput, String> {
        let tools = registry(vec!["slack".into(), "telegram".into()]);
        let tool = tools.iter().chain(&self.extra).find(|tool| tool.spec().name == name).unwrap();
        jsonschema::validate(&tool.spec().parameters.to_value(), &arguments).unwrap();
        let files = Arc::new(Folder::new(self.home.path()));
        let context = ToolContext {
            key: "turn.0.0".into(),
            workspace: &Workspace::new(files, BUILTIN_FILES, &self.scope, &self.sender),
            scope: &self.scope,
            seen: &self.seen,
            sender: &self.sender,
            route: &self.route,
            meter: &dormouse_fakes::meter::FakeMeter::default(),
        };
        let output = tool.run(arguments, &context).await.map_err(|error| error.0)?;
        assert!(output.text.chars().count() <= MAX_RESULT_CHARS);
        self.seen.extend(output.seen.clone());
        Ok(output)
    }

    pub(crate) async fn ok(&mut self, name: &str, arguments: Value) -> String {
        self.call(name, arguments).await.unwrap().text
    }

    pub(crate) async fn fails(&mut self, name: &str, arguments: Value, cause: &str) {
        let error = self.call(name, arguments).await.unwrap_err();
        assert!(error.contains(cause), "expected `{cause}` in: {error}");
    }
}
