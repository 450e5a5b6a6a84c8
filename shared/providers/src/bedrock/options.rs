//! The `reasoning` and `body` settings in Converse's terms.

use dormouse_config::Effort;
use dormouse_core::ports::ModelRequest;
use serde_json::{Map, Value, json};

use super::{family, unsupported};
use crate::target::{SetupError, Target};
use crate::{anthropic, contains_any};

/// Converse passes over a field that it does not know, so a misplaced one would do nothing.
const BODY_TABLES: [&str; 6] = [
    "additionalModelRequestFields",
    "inferenceConfig",
    "outputConfig",
    "performanceConfig",
    "requestMetadata",
    "serviceTier",
];

/// The `additionalModelRequestFields` that ask for an effort. Claude's depend on the request.
#[derive(Clone)]
pub(super) enum Thinking {
    Claude(Effort),
    Fields(Value),
    AsItDoes,
}

impl Thinking {
    pub(super) fn of(target: &Target) -> Result<Self, SetupError> {
        let Some(effort) = target.settings.reasoning else { return Ok(Self::AsItDoes) };
        let is = |names| contains_any(family::id(&target.model), names);
        let at_least_low = if effort == Effort::None { Effort::Low } else { effort }.as_str();
        Ok(match effort {
            _ if is(&["anthropic.claude"]) => Self::Claude(effort),
            _ if is(&["gpt-oss"]) => Self::Fields(json!({"reasoning_effort": at_least_low})),
            _ if is(&["amazon.ergo", "openai.gpt-"]) => {
                Self::Fields(json!({"reasoning": {"effort": at_least_low}}))
            }
            Effort::None => Self::AsItDoes,
            Effort::High if is(&["amazon.nova-2-"]) => {
                let reason = "at high `reasoning` Nova takes no output limit, which the budget \
                              relies on: write \"medium\"";
                return Err(unsupported(target, reason));
            }
            _ if is(&["amazon.nova-2-"]) => Self::Fields(json!({
                "reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort.as_str()},
            })),
            _ => {
                let reason = format!(
                    "`reasoning` is not known to work with {}: leave it out, or put the model's \
                     own field in body.additionalModelRequestFields",
                    target.model
                );
                return Err(unsupported(target, reason));
            }
        })
    }

    pub(super) fn fields(&self, model: &str, request: &ModelRequest) -> Option<Value> {
        match self {
            Self::Claude(effort) => {
                let fields = anthropic::thinking(family::id(model), Some(*effort), request);
                (!fields.is_empty()).then(|| fields.into())
            }
            Self::Fields(fields) => Some(fields.clone()),
            Self::AsItDoes => None,
        }
    }
}

pub(super) fn check_body(target: &Target) -> Result<(), SetupError> {
    for (name, value) in &target.body {
        let Some(table) = value.as_object().filter(|_| BODY_TABLES.contains(&name.as_str())) else {
            let tables = BODY_TABLES.join(", ");
            let reason =
                format!("body.{name} is not among the tables that Bedrock takes: {tables}");
            return Err(unsupported(target, reason));
        };
        if let Some(limit) = output_limit(table) {
            let reason = format!(
                "body.{name} may not set {limit}: the budget relies on the output limit, which is \
                 `agent.max_output_tokens`"
            );
            return Err(unsupported(target, reason));
        }
    }
    Ok(())
}

fn output_limit(table: &Map<String, Value>) -> Option<&str> {
    table.iter().find_map(|(name, value)| {
        let plain = name.to_lowercase();
        let is_limit = plain.starts_with("max") && contains_any(&plain, &["tokens", "gen_len"]);
        if is_limit { Some(name.as_str()) } else { output_limit(value.as_object()?) }
    })
}
