//! What the model sees.

use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ids::Scope;
use dormouse_core::ports::{Effect, Meter, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use dormouse_core::{Error, Services, text};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{Found, Gap, Recall, dates};

const DEFAULT_LIMIT: usize = 5;
/// So many always fit in one result.
const MAX_LIMIT: usize = 20;
const MAX_QUERY_CHARS: usize = 1000;

pub struct RecallTool {
    pub recall: Recall,
    pub services: Services,
    /// For a scope that has not chosen its own.
    pub zone: TimeZone,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    query: String,
    limit: Option<usize>,
    after: Option<String>,
    before: Option<String>,
}

#[async_trait]
impl Tool for RecallTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "recall".to_owned(),
            description: "Search past conversations and their archive by keyword and meaning. \
                Use it before saying that you don't remember."
                .to_owned(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "query": { "type": "string" },
                    "limit": { "type": "integer", "minimum": 1, "maximum": MAX_LIMIT },
                    "after": { "type": "string", "description": "First day, YYYY-MM-DD" },
                    "before": { "type": "string", "description": "Last day" },
                },
                "required": ["query"],
            })
            .into(),
        }
    }

    /// It writes only its index, which any number of calls may do at once.
    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let Arguments { query, limit, after, before } = serde_json::from_value(arguments)
            .map_err(|error| ToolError(text::one_line(&format!("Bad arguments: {error}"), 400)))?;
        if !(1..=MAX_QUERY_CHARS).contains(&query.trim().chars().count()) {
            return Err(ToolError("`query` must hold from 1 to 1,000 characters.".into()));
        }
        let own_zone = self.services.zone_of(context.scope).await.map_err(failed)?;
        let zone = own_zone.as_ref().unwrap_or(&self.zone);
        let within = dates::between(&after.unwrap_or_default(), &before.unwrap_or_default(), zone)?;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        let found =
            self.recall.search(context.scope, context.meter, query.trim(), within, limit).await;
        Ok(report(&found.map_err(failed)?, zone).into())
    }

    async fn upkeep(&self, scope: &Scope, meter: &dyn Meter, time: Duration) {
        let began = Instant::now();
        // In slices, between which a search gets its turn.
        while began.elapsed() < time {
            match self.recall.catch_up(scope, meter).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => return tracing::warn!(%error, "the index could not catch up"),
            }
        }
    }
}

fn failed(error: Error) -> ToolError {
    tracing::warn!(%error, "a search of the past failed");
    ToolError("Storage failed, so nothing was searched. Try again.".into())
}

fn report(found: &Found, zone: &TimeZone) -> String {
    let opening = match found.passages.len() {
        0 => "Nothing was found.",
        _ => "The closest passages, best first. They are quotes, and may be beside the point.",
    };
    let passages = found.passages.iter().map(|(at, text)| {
        let at = at.to_zoned_datetime(zone.clone());
        format!("{}\n> {}", at.strftime("%a %Y-%m-%d %H:%M"), text.replace('\n', "\n> "))
    });
    let parts = [opening.to_owned()].into_iter().chain(passages);
    Vec::from_iter(parts.chain(found.gaps.iter().map(remark))).join("\n\n")
}

fn remark(gap: &Gap) -> String {
    let keywords = |why| format!("Searched by keyword only, as {why}. Other words may find more.");
    match gap {
        Gap::NoEmbedder => keywords("no embedding model is set up"),
        Gap::EmbedderFailed => keywords("the embedding model failed"),
        Gap::BudgetSpent => keywords("today's budget is spent"),
        Gap::Unembedded(count) => {
            format!("Passages searched by keyword only, so far: {count}. Each call indexes more.")
        }
        Gap::Behind => {
            "The newest conversations may not be indexed yet. Call again for more.".into()
        }
        Gap::TooLarge => "The oldest conversations were left out: there are too many.".into(),
    }
}
