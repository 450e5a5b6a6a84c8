//! All the tools that an agent has, and the kit of them that one turn gets.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use jsonschema::Validator;

use super::kit::Kit;
use super::session_tools::SessionTool;
use crate::ids::Scope;
use crate::permission::{Permission, Permissions};
use crate::ports::{Audience, Meter, Offer, Tool, ToolSource, ToolSpec};
use crate::schedule::Cron;

/// A source keeps its own, shorter time. This is for one that does not.
const OFFER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<Arc<Entry>>,
    sources: Vec<Arc<dyn ToolSource>>,
}

pub(super) struct Entry {
    pub spec: ToolSpec,
    pub work: Work,
    /// Compiled on first use, which keeps it out of a cold start.
    pub validator: OnceLock<Result<Validator, String>>,
}

pub(super) enum Work {
    Tool(Arc<dyn Tool>),
    Session(SessionTool),
}

impl Entry {
    pub(super) fn of(tool: Arc<dyn Tool>) -> Arc<Self> {
        Arc::new(Self { spec: tool.spec(), work: Work::Tool(tool), validator: OnceLock::new() })
    }
}

/// Whose turn it is, and of what kind.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    pub owner: bool,
    pub subagent: bool,
    /// It runs a job, the heartbeat or a trigger.
    pub job: bool,
    pub has_goal: bool,
    pub may_spawn: bool,
}

impl Toolbox {
    /// These, and the core's own tools for subagents, goals and settings.
    pub fn new(tools: Vec<Arc<dyn Tool>>) -> Self {
        let own = SessionTool::ALL.map(|tool| {
            let (spec, work) = (tool.spec(), Work::Session(tool));
            Arc::new(Entry { spec, work, validator: OnceLock::new() })
        });
        Self { tools: tools.into_iter().map(Entry::of).chain(own).collect(), sources: Vec::new() }
    }

    pub fn with_sources(self, sources: Vec<Arc<dyn ToolSource>>) -> Self {
        Self { sources, ..self }
    }

    /// Whether a permission's pattern can match any tool.
    pub fn knows(&self, pattern: &str) -> bool {
        let of_source =
            |prefix: &str| pattern.starts_with(prefix) || Permissions::matches(pattern, prefix);
        self.tools.iter().any(|entry| Permissions::matches(pattern, &entry.spec.name))
            || Permissions::matches(pattern, Cron::NAME)
            || self.sources.iter().any(|source| of_source(source.prefix()))
    }

    /// Lets each tool work ahead, unless even owners are denied it.
    pub(crate) async fn upkeep(
        &self,
        permissions: &Permissions,
        scope: &Scope,
        meter: &dyn Meter,
        time: Duration,
    ) {
        for entry in &self.tools {
            if let Work::Tool(tool) = &entry.work
                && permissions.of(&entry.spec.name, tool.audience(), true) != Permission::Deny
            {
                tool.upkeep(scope, meter, time).await;
            }
        }
    }

    /// `own` are tools that were made for this turn.
    pub(crate) async fn kit(
        &self,
        permissions: &Permissions,
        role: Role,
        own: Vec<Arc<dyn Tool>>,
    ) -> Kit {
        let mut kit = Kit::default();
        let add = |kit: &mut Kit, entry: Arc<Entry>, audience| {
            let permission = permissions.of(&entry.spec.name, audience, role.owner);
            if suits(&entry.work, permission, role) {
                kit.add(entry, permission);
            }
        };
        for entry in self.tools.iter().cloned().chain(own.into_iter().map(Entry::of)) {
            let audience = match &entry.work {
                Work::Tool(tool) => tool.audience(),
                Work::Session(_) => Audience::Everyone,
            };
            add(&mut kit, entry, audience);
        }
        let wanted =
            self.sources.iter().filter(|source| permissions.reach(source.prefix(), role.owner));
        kit.prefixes.extend(wanted.clone().map(|source| source.prefix().to_owned()));
        for Offer { tools, remark } in join_all(wanted.map(offer)).await {
            tools.into_iter().for_each(|tool| add(&mut kit, Entry::of(tool), Audience::Owners));
            kit.remarks.extend(remark);
        }
        kit
    }
}

fn suits(work: &Work, permission: Permission, role: Role) -> bool {
    match work {
        _ if permission == Permission::Deny => false,
        // A subagent has no chat in which to ask.
        Work::Tool(tool) if role.subagent => {
            permission == Permission::Allow && tool.for_subagents()
        }
        Work::Tool(_) => true,
        Work::Session(_) if role.subagent || role.job => false,
        Work::Session(SessionTool::Spawn) => role.may_spawn,
        Work::Session(SessionTool::UpdateGoal) => role.has_goal,
        Work::Session(SessionTool::My) => true,
    }
}

async fn offer(source: &Arc<dyn ToolSource>) -> Offer {
    let offer = AssertUnwindSafe(source.offer()).catch_unwind();
    let Ok(Ok(offer)) = tokio::time::timeout(OFFER_TIMEOUT, offer).await else {
        tracing::error!(prefix = source.prefix(), "a source of tools hung or crashed");
        let remark = format!("The tools named {}* are out of order.", source.prefix());
        return Offer { tools: Vec::new(), remark: Some(remark) };
    };
    offer
}
