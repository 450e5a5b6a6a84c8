//! The `reasoning` setting, in each service's own fields.

use dormouse_config::Effort;
use serde_json::{Value, json};

use crate::registry::{Quirk, Switch, slug, starts_with_any};
use crate::target::Target;

const REASON_BY_DEFAULT: &[&str] = &["gpt-5.6", "gpt-6"];
const PLAIN: Switch = Switch::Efforts(["none", "low", "medium", "high"]);

pub(super) fn fields(
    target: &Target,
    has_tools: bool,
) -> impl Iterator<Item = (&'static str, Value)> {
    let model = slug(&target.model);
    let must_not_reason = has_tools
        && target.has(Quirk::ToolsWithoutReasoning)
        && starts_with_any(&model, REASON_BY_DEFAULT);
    let effort = if must_not_reason { Some(Effort::None) } else { target.effort() };
    let switch = target.quirks.iter().find_map(|quirk| match quirk {
        Quirk::Reasoning(start, switch) if model.starts_with(start) => Some(*switch),
        _ => None,
    });
    effort.into_iter().flat_map(move |effort| set(switch.unwrap_or(PLAIN), effort))
}

fn set(switch: Switch, effort: Effort) -> Vec<(&'static str, Value)> {
    let on = effort != Effort::None;
    let thinking = ("thinking", json!({"type": if on { "enabled" } else { "disabled" }}));
    let level = |[none, low, medium, high]: [&str; 4]| {
        let word = match effort {
            Effort::None => none,
            Effort::Low => low,
            Effort::Medium => medium,
            Effort::High => high,
        };
        ("reasoning_effort", json!(word))
    };
    match switch {
        Switch::Efforts(words) => vec![level(words)],
        Switch::ThinkingAndEffort if on => vec![thinking, level(["low", "low", "high", "high"])],
        Switch::Thinking | Switch::ThinkingAndEffort => vec![thinking],
        Switch::EnableThinking => vec![("enable_thinking", on.into())],
        Switch::Nested => vec![("reasoning", json!({"effort": effort.as_str()}))],
        Switch::Fixed => Vec::new(),
    }
}
