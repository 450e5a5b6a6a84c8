//! The tools of one turn, and the check of a call against its tool's schema.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::ration;
use super::toolbox::{Entry, Work};
use crate::ids::Scope;
use crate::permission::Permission;
use crate::ports::{Effect, Need, Tool, ToolCall, ToolSpec};
use crate::text;

const MAX_FAULTS_TOLD: usize = 5;

/// It is made anew in each pass, so a permission that the owner withdraws binds an open turn too.
#[derive(Default)]
pub(crate) struct Kit {
    tools: Vec<(Arc<Entry>, Permission)>,
    /// For the model: why tools are missing.
    pub remarks: Vec<String>,
    /// Those of the sources that were asked.
    pub(super) prefixes: Vec<String>,
}

/// Exactly these tools, none of which asks.
impl FromIterator<Arc<dyn Tool>> for Kit {
    fn from_iter<I: IntoIterator<Item = Arc<dyn Tool>>>(tools: I) -> Self {
        let allowed = |tool| (Entry::of(tool), Permission::Allow);
        Self { tools: tools.into_iter().map(allowed).collect(), ..Self::default() }
    }
}

impl Kit {
    /// Providers refuse a name that comes twice, so the first keeps it.
    pub(super) fn add(&mut self, entry: Arc<Entry>, permission: Permission) {
        if self.find(&entry.spec.name).is_none() {
            self.tools.push((entry, permission));
        }
    }

    /// Leaves out tools of sources, until all together take at most `room` bytes.
    pub(crate) fn ration(&mut self, room: usize) {
        if self.prefixes.is_empty() {
            return;
        }
        let excess = ration::excess(&self.specs(), &self.prefixes, room);
        self.tools.retain(|(entry, _)| !excess.contains(&entry.spec.name));
        for prefix in &self.prefixes {
            let count = excess.iter().filter(|name| name.starts_with(prefix)).count();
            if count > 0 {
                tracing::warn!(prefix, count, "tools are left out for lack of room");
                self.remarks.push(format!(
                    "{count} of the tools named {prefix}* are left out for lack of room; \
                     the owner can choose among them with `enabled_tools`"
                ));
            }
        }
    }

    pub(crate) fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|(entry, _)| entry.spec.clone()).collect()
    }

    pub(crate) fn meets(&self, need: Need<'_>, scope: &Scope) -> bool {
        let meets = |work: &Work| matches!(work, Work::Tool(tool) if tool.meets(need, scope));
        self.tools.iter().any(|(entry, _)| meets(&entry.work))
    }

    fn find(&self, name: &str) -> Option<&(Arc<Entry>, Permission)> {
        self.tools.iter().find(|(entry, _)| entry.spec.name == name)
    }

    pub(super) fn asks(&self, call: &ToolCall) -> bool {
        self.find(&call.name).is_some_and(|(_, permission)| *permission == Permission::Ask)
    }

    /// A call to a tool that does not exist only gets an error, so it has no effect.
    pub(super) fn effect(&self, call: &ToolCall) -> Effect {
        match self.find(&call.name).map(|(entry, _)| &entry.work) {
            Some(Work::Tool(tool)) => tool.effect(),
            Some(Work::Session(_)) => Effect::Idempotent,
            None => Effect::ReadOnly,
        }
    }

    /// The tool and its arguments, or what to tell the model.
    pub(super) fn check(
        &self,
        call: &ToolCall,
        offered: &[ToolSpec],
    ) -> Result<(&Work, Value), String> {
        let entry =
            self.find(&call.name).filter(|_| offered.iter().any(|spec| spec.name == call.name));
        let Some((entry, _)) = entry else {
            let names = offered.iter().map(|spec| spec.name.as_str());
            let names: Vec<&str> = names.filter(|name| self.find(name).is_some()).collect();
            return Err(format!(
                "There is no tool `{}`. The tools are: {}.",
                text::one_line(&call.name, 64),
                names.join(", ")
            ));
        };
        let written =
            Some(call.arguments.trim()).filter(|written| !written.is_empty()).unwrap_or("{}");
        let mut arguments: Map<String, Value> = serde_json::from_str(written).map_err(|error| {
            format!(
                "The arguments are not a JSON object ({error}). Nothing was run; call it again."
            )
        })?;
        let validator = entry.validator.get_or_init(|| {
            jsonschema::validator_for(&entry.spec.parameters.to_value()).map_err(|e| e.to_string())
        });
        let validator = validator.as_ref().map_err(|error| {
            format!("This tool cannot be used: its schema is invalid ({error}).")
        })?;
        let as_written = Value::Object(arguments.clone());
        if validator.is_valid(&as_written) {
            return Ok((&entry.work, as_written));
        }
        // Many models write null for an argument that they mean to leave out.
        arguments.retain(|_, value| !value.is_null());
        let arguments = Value::Object(arguments);
        let faults: Vec<String> = (validator.iter_errors(&arguments).take(MAX_FAULTS_TOLD))
            .map(|fault| {
                text::one_line(
                    &format!("arguments{}: {}", fault.instance_path(), fault.masked()),
                    200,
                )
            })
            .collect();
        if faults.is_empty() {
            return Ok((&entry.work, arguments));
        }
        Err(format!("Invalid arguments ({}). Nothing was run; call it again.", faults.join("; ")))
    }
}
