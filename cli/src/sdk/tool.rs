//! The program's own tools.

use async_trait::async_trait;
use dormouse_core::ids::SessionKey;
use dormouse_core::mailbox::Mailbox;
use dormouse_core::ports::{self, Audience, Effect, ToolContext, ToolError, ToolOutput};
use serde_json::Value;

use super::Failure;

/// Something that the model can call. Only owners get it, unless `[permissions.others]` allows it.
pub trait Tool: Send + Sync + 'static {
    /// What the model is told about it. It is asked once.
    fn spec(&self) -> ToolSpec;

    /// Does one call. The model is shown the text or the failure, and the turn goes on. After 5
    /// minutes or `/stop`, the future is dropped.
    fn run(&self, call: &ToolUse) -> impl Future<Output = Result<String, Failure>> + Send;

    /// Whether calls may run side by side, and again after a crash. Otherwise each runs alone and
    /// at most once.
    fn read_only(&self) -> bool {
        false
    }
}

/// A tool, as a model sees it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// 1 to 64 ASCII letters, digits, `_` and `-`.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// A JSON Schema with `"type": "object"`. The model's arguments are checked against it.
    pub parameters: Value,
}

impl ToolSpec {
    /// From its fields.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

/// A call of a tool, and on whose behalf it is made.
#[derive(Clone, Debug)]
pub struct ToolUse {
    name: String,
    pub(super) arguments: Value,
    session: String,
    sender: String,
    owner: bool,
}

impl ToolUse {
    pub(super) fn new(name: &str, arguments: Value, context: &ToolContext<'_>) -> Self {
        let route = context.route;
        let key = SessionKey::new(&route.channel, &route.chat, route.thread.as_deref());
        let key = key.ok().filter(|_| route.channel != Mailbox::CHANNEL);
        let session = key.map_or_else(|| route.chat.clone(), |key| key.to_string());
        let (sender, owner) = (context.sender.id.clone(), context.sender.owner);
        Self { name: name.to_owned(), arguments, session, sender, owner }
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A JSON object.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// For a hook. What it changes is not checked against the tool's schema again.
    pub fn arguments_mut(&mut self) -> &mut Value {
        &mut self.arguments
    }

    /// The key of the session that the work is for, such as `cli:direct`.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// Who asked, as `channel:id`. For [`Agent::run`](crate::Agent::run) it is `cli:owner`.
    pub fn sender(&self) -> &str {
        &self.sender
    }

    /// Whether the sender is an owner.
    pub fn is_owner(&self) -> bool {
        self.owner
    }
}

pub(super) struct Own<T>(T, ports::ToolSpec);

impl<T: Tool> Own<T> {
    pub(super) fn new(tool: T) -> Self {
        let ToolSpec { name, description, parameters } = tool.spec();
        Self(tool, ports::ToolSpec { name, description, parameters: parameters.into() })
    }
}

#[async_trait]
impl<T: Tool> ports::Tool for Own<T> {
    fn spec(&self) -> ports::ToolSpec {
        self.1.clone()
    }

    fn effect(&self) -> Effect {
        if self.0.read_only() { Effect::ReadOnly } else { Effect::Once }
    }

    fn audience(&self) -> Audience {
        Audience::Owners
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let text = self.0.run(&ToolUse::new(&self.1.name, arguments, context)).await;
        text.map(ToolOutput::from).map_err(|failure| ToolError(failure.reason))
    }
}
