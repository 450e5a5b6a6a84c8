//! Tools that change the session itself. The host stages the change and commits it with the
//! call's result, so it happens exactly once and needs no intent record.

use serde_json::json;

use crate::ports::ToolSpec;
use crate::tuning::KNOBS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SessionTool {
    Spawn,
    My,
    UpdateGoal,
}

impl SessionTool {
    pub(crate) const ALL: [Self; 3] = [Self::Spawn, Self::My, Self::UpdateGoal];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Spawn => "spawn",
            Self::My => "my",
            Self::UpdateGoal => "update_goal",
        }
    }

    pub(super) fn spec(self) -> ToolSpec {
        let (description, properties, required) = match self {
            Self::Spawn => (
                "Give a long, separable job to a background subagent. It shares your files but \
                 sees only `task`. Its report comes later as a message: do not wait for it.",
                json!({ "task": { "type": "string" }, "label": { "type": "string" } }),
                "task",
            ),
            Self::My => (
                "Check your model, limits, token usage and subagents, or set a limit for this \
                 chat (no value resets it).",
                json!({
                    "action": { "type": "string", "enum": ["check", "set"] },
                    "key": { "type": "string", "enum": KNOBS.map(|knob| knob.name) },
                    "value": { "type": "integer" },
                }),
                "action",
            ),
            Self::UpdateGoal => (
                "Mark the goal complete, blocked until the user helps, cancelled at their wish, \
                 or resumed. Then tell the user where it stands.",
                json!({ "action": {
                    "type": "string",
                    "enum": ["complete", "block", "cancel", "resume"],
                } }),
                "action",
            ),
        };
        ToolSpec {
            name: self.name().to_owned(),
            description: description.to_owned(),
            parameters:
                json!({ "type": "object", "properties": properties, "required": [required] }).into(),
        }
    }
}
