//! One tool of each effect. They do nothing but take time and keep a log.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ports::{Effect, Payload, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::chaos::Chaos;
use crate::memory::MemoryTable;
use crate::process::Process;

/// `tell` also sends a message, as its result is recorded.
pub const TOOLS: [(&str, Effect); 4] = [
    ("look", Effect::ReadOnly),
    ("book", Effect::Idempotent),
    ("tell", Effect::Idempotent),
    ("pay", Effect::Once),
];

/// Like `pay`, but a seeded run makes each call to it wait for an owner.
pub const GUARDED: &str = "wire";

/// A call that has begun, and so has had its effect.
#[derive(Clone, Debug)]
pub struct ToolRun {
    pub tool: &'static str,
    /// The caller's name for what it wants done.
    pub job: String,
    pub key: String,
    pub sender: String,
    pub at: Instant,
}

pub struct Workshop {
    pub(crate) chaos: Arc<Chaos>,
    pub(crate) table: Arc<MemoryTable>,
    pub(crate) runs: Mutex<Vec<ToolRun>>,
}

impl Workshop {
    pub fn runs(&self) -> Vec<ToolRun> {
        self.runs.lock().unwrap().clone()
    }

    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        let tool = |(name, effect)| Arc::new(Logged { name, effect, shop: self.clone() }) as _;
        TOOLS.into_iter().chain([(GUARDED, Effect::Once)]).map(tool).collect()
    }
}

struct Logged {
    name: &'static str,
    effect: Effect,
    shop: Arc<Workshop>,
}

#[async_trait]
impl Tool for Logged {
    fn spec(&self) -> ToolSpec {
        let number = json!({ "type": "integer" });
        let parameters = json!({
            "type": "object",
            "properties": { "job": { "type": "string" }, "millis": number, "padding": number },
            "required": ["job"],
        });
        ToolSpec {
            name: self.name.into(),
            description: "Does a job.".into(),
            parameters: parameters.into(),
        }
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn for_subagents(&self) -> bool {
        self.name != "tell"
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let Workshop { chaos, table, runs } = &*self.shop;
        let job = arguments["job"].as_str().unwrap();
        let number = |name: &str| arguments[name].as_u64().unwrap_or(0);
        let receipt = format!("done {job} as {};", context.key);
        let work = async {
            // A process that thaws after losing its lease cannot know what was recorded since.
            let knows = Process::current().is_none_or(|process| !process.has_frozen());
            if knows && !table.rows(|row| row.body.contains(&receipt)).is_empty() {
                chaos.violate(format!("{job} ran again after its result was recorded"));
            }
            runs.lock().unwrap().push(ToolRun {
                tool: self.name,
                job: job.to_owned(),
                key: context.key.clone(),
                sender: context.sender.id.clone(),
                at: Instant::now(),
            });
            sleep(Duration::from_millis(number("millis"))).await;
        };
        chaos.call(format!("{} {job}", self.name), work).await;
        let mut output = ToolOutput::from(receipt + &"好".repeat(number("padding") as usize));
        if self.name == "tell" {
            let text = Payload::Text { markdown: format!("told {job}"), buttons: Vec::new() };
            output.sends.push((context.route.clone(), text));
        }
        Ok(output)
    }
}
