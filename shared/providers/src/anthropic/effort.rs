//! The `reasoning` setting in each Claude's words. Thinking always counts toward `max_tokens`.

use dormouse_config::Effort;
use dormouse_core::ports::{ModelRequest, RequestMessage};
use serde_json::{Map, Value, json};

use crate::contains_any;

/// The Claudes that take a budget of tokens. Later ones take an effort, and most refuse a budget.
const BUDGETED: &[&str] = &["claude-3", "-4-0", "-4-1", "-4-2025", "-4-5"];
const MIN_BUDGET: u32 = 1024;

/// The request's `thinking` and `output_config`. With no effort the model's default stands.
pub(crate) fn thinking(
    model: &str,
    effort: Option<Effort>,
    request: &ModelRequest,
) -> Map<String, Value> {
    // Gateways write versions with dots.
    let model = model.to_lowercase().replace('.', "-");
    // Imitations copied the older form.
    let is_budgeted = !model.contains("claude") || contains_any(&model, BUDGETED);
    let can_stop = is_budgeted
        || contains_any(&model, &["-4-", "haiku-5-5"])
        || ["opus-5", "sonnet-5"].iter().any(|name| model.ends_with(name));
    let (thinking, effort) = match effort {
        None => (None, None),
        Some(Effort::None) if can_stop => (Some(json!({"type": "disabled"})), None),
        Some(Effort::None) if model.contains("sonnet-5-5") => {
            (Some(json!({"type": "between_tools"})), None)
        }
        Some(Effort::None) => (None, Some(Effort::Low)),
        Some(effort) if is_budgeted => {
            let enabled = |tokens| json!({"type": "enabled", "budget_tokens": tokens});
            (budget(effort, request).map(enabled), None)
        }
        Some(effort) => (Some(json!({"type": "adaptive", "display": "summarized"})), Some(effort)),
    };
    let config = effort.map(|effort| json!({"effort": effort.as_str()}));
    let fields = [("thinking", thinking), ("output_config", config)];
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// Leaves a quarter of the output for the answer.
fn budget(effort: Effort, request: &ModelRequest) -> Option<u32> {
    let wanted = match effort {
        Effort::None | Effort::Low => MIN_BUDGET,
        Effort::Medium => 4096,
        Effort::High => 16_384,
    };
    let budget = wanted.min(request.max_output_tokens / 4 * 3);
    (budget >= MIN_BUDGET && !began_without_thinking(&request.messages)).then_some(budget)
}

/// These models cannot begin to think partway through a round of tools, as they would after a
/// fallback or once a signature has been refused.
fn began_without_thinking(messages: &[RequestMessage]) -> bool {
    let turn = messages.iter().rev().take_while(|it| !matches!(it, RequestMessage::User(_)));
    matches!(turn.last(), Some(RequestMessage::Assistant { reasoning, .. }) if reasoning.is_empty())
}
