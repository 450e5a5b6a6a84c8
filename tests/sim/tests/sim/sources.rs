//! Tools that are found at run time, as an MCP server's are.

use std::sync::Arc;

use async_trait::async_trait;
use dormouse_core::Toolbox;
use dormouse_core::ports::{
    Effect, Offer, Tool, ToolContext, ToolError, ToolOutput, ToolSource, ToolSpec,
};
use dormouse_sim::{Hosting, simulate};
use serde_json::{Value, json};

use crate::bench::Bench;

/// A prefix, a number of tools, and the length of each one's description.
struct Source(&'static str, usize, usize);

struct Idle(ToolSpec);

#[async_trait]
impl ToolSource for Source {
    fn prefix(&self) -> &str {
        self.0
    }

    async fn offer(&self) -> Offer {
        let tool = |number| -> Arc<dyn Tool> {
            let (name, description) = (format!("{}{number}", self.0), "x".repeat(self.2));
            Arc::new(Idle(ToolSpec {
                name,
                description,
                parameters: json!({ "type": "object" }).into(),
            }))
        };
        Offer { tools: (0..self.1).map(tool).collect(), remark: None }
    }
}

#[async_trait]
impl Tool for Idle {
    fn spec(&self) -> ToolSpec {
        self.0.clone()
    }

    fn effect(&self) -> Effect {
        Effect::Once
    }

    async fn run(&self, _: Value, _: &ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::default())
    }
}

#[test]
fn a_source_with_too_many_tools_loses_some_and_the_others_lose_none() {
    for (description, expected) in [(1, 128..=128), (4000, 20..=35)] {
        simulate(async {
            let bench = Bench::with(Hosting::Local, |world| {
                let sources = [Source("big_", 500, description), Source("small_", 3, 1)];
                let sources = sources.map(|source| Arc::new(source) as _).into();
                let tools = Toolbox::new(world.workshop.tools()).with_sources(sources);
                world.agent.tools = Arc::new(tools);
            });
            bench.ask("hello").await;

            let (offered, system) = (bench.offered(), bench.last_request().system);
            assert!(expected.contains(&offered.len()), "{offered:?}");
            assert!(["pay", "big_0", "small_2"].iter().all(|it| offered.contains(&it.to_string())));
            assert!(system.contains("named big_* are left out") && !system.contains("small_"));
        });
    }
}
