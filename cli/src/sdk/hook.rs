//! The program's say in model calls and tool calls.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ids::Scope;
use dormouse_core::ports::{
    Audience, Effect, Meter, Need, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use futures::future::BoxFuture;
use serde_json::Value;

use super::error::guarded;
use super::{Failure, Request, Response, ToolUse};

/// Watches, changes or refuses calls. Hooks run in the order of their registration, until one
/// fails. A panic counts as a failure.
#[allow(unused_variables)]
pub trait Hook: Send + Sync + 'static {
    /// Before each try of a model call. A failure blocks it, as a provider's content filter would.
    fn before_model(
        &self,
        request: &mut Request,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// After a model has answered, and its text has been streamed. A failure blocks the response.
    /// A change to its usage is ignored.
    fn after_model(
        &self,
        request: &Request,
        response: &mut Response,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// Before a tool runs, and after any approval. On a failure it does not run, and the model is
    /// told why.
    fn before_tool(&self, call: &mut ToolUse) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// After a tool has run, with the text that the model will get. On a failure it gets the
    /// reason instead.
    fn after_tool(
        &self,
        call: &ToolUse,
        result: &mut Result<String, String>,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }
}

pub(super) type Hooks = Arc<[Box<dyn AnyHook>]>;

pub(super) enum Moment<'a> {
    BeforeModel(&'a mut Request),
    AfterModel(&'a Request, &'a mut Response),
    BeforeTool(&'a mut ToolUse),
    AfterTool(&'a ToolUse, &'a mut Result<String, String>),
}

pub(super) trait AnyHook: Send + Sync {
    fn at<'a>(&'a self, moment: Moment<'a>) -> BoxFuture<'a, Result<(), Failure>>;
}

impl<H: Hook> AnyHook for H {
    fn at<'a>(&'a self, moment: Moment<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(guarded(async move {
            match moment {
                Moment::BeforeModel(request) => self.before_model(request).await,
                Moment::AfterModel(request, response) => self.after_model(request, response).await,
                Moment::BeforeTool(call) => self.before_tool(call).await,
                Moment::AfterTool(call, result) => self.after_tool(call, result).await,
            }
        }))
    }
}

pub(super) struct HookedTool {
    tool: Arc<dyn Tool>,
    spec: ToolSpec,
    hooks: Hooks,
}

impl HookedTool {
    pub(super) fn wrap(tool: Arc<dyn Tool>, hooks: &Hooks) -> Arc<dyn Tool> {
        Arc::new(Self { spec: tool.spec(), tool, hooks: hooks.clone() })
    }
}

#[async_trait]
impl Tool for HookedTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn effect(&self) -> Effect {
        self.tool.effect()
    }

    fn audience(&self) -> Audience {
        self.tool.audience()
    }

    fn for_subagents(&self) -> bool {
        self.tool.for_subagents()
    }

    fn meets(&self, need: Need<'_>, scope: &Scope) -> bool {
        self.tool.meets(need, scope)
    }

    async fn upkeep(&self, scope: &Scope, meter: &dyn Meter, time: Duration) {
        self.tool.upkeep(scope, meter, time).await;
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let mut call = ToolUse::new(&self.spec.name, arguments, context);
        for hook in self.hooks.iter() {
            let verdict = hook.at(Moment::BeforeTool(&mut call)).await;
            verdict.map_err(|it| ToolError(format!("Not run: {}", it.reason)))?;
        }
        let (mut output, mut result) = match self.tool.run(call.arguments.clone(), context).await {
            Ok(output) => {
                let text = output.text.clone();
                (output, Ok(text))
            }
            Err(ToolError(text)) => (ToolOutput::default(), Err(text)),
        };
        for hook in self.hooks.iter() {
            let verdict = hook.at(Moment::AfterTool(&call, &mut result)).await;
            let withheld =
                |it: Failure| format!("It ran, but its result is withheld: {}", it.reason);
            verdict.map_err(withheld).map_err(ToolError)?;
        }
        let text = result.map_err(ToolError)?;
        if text != output.text {
            // The model has not seen these files as they are, so it must not replace them.
            output.seen.clear();
        }
        Ok(ToolOutput { text, ..output })
    }
}
