//! What a program that embeds the agent adds to its config.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use dormouse_config::Config;
use dormouse_core::access::Policy;
use dormouse_core::ports::{Channel, Model, Offer, Tool, ToolSource};

/// Gives a provider's model by its full name.
pub type OpenModel = Arc<dyn Fn(&str) -> Arc<dyn Model> + Send + Sync>;
pub(crate) type WrapTool = Arc<dyn Fn(Arc<dyn Tool>) -> Arc<dyn Tool> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Extensions {
    pub tools: Vec<Arc<dyn Tool>>,
    /// Each with the ids that it hears besides owners.
    pub channels: BTreeMap<String, (Arc<dyn Channel>, Vec<String>)>,
    pub providers: BTreeMap<String, OpenModel>,
    /// For every tool but the core's own.
    pub wrap_tool: Option<WrapTool>,
    /// The program cannot run as a copy of itself, which `exec` needs. The model is told this.
    pub no_shell: Option<&'static str>,
}

impl Extensions {
    /// If `name`, which may be a preset's, is a model of one of the added providers.
    pub fn model(&self, name: &str, config: &Config) -> Option<Arc<dyn Model>> {
        let name = config.presets.get(name).map_or(name, |preset| &preset.model);
        let (provider, _) = name.split_once('/').filter(|(_, model)| !model.is_empty())?;
        Some(self.providers.get(provider)?(name))
    }

    pub(crate) fn channel_names(&self, config: &Config) -> Vec<String> {
        config.channels.keys().chain(self.channels.keys()).cloned().collect()
    }

    pub(crate) fn policy(&self, name: &str, config: &Config) -> Policy {
        let mut policy = config.policy(name);
        policy.allow_from.extend(self.channels.get(name).into_iter().flat_map(|it| it.1.clone()));
        policy
    }
}

pub(crate) struct Wrapped(pub Arc<dyn ToolSource>, pub WrapTool);

#[async_trait]
impl ToolSource for Wrapped {
    fn prefix(&self) -> &str {
        self.0.prefix()
    }

    async fn offer(&self) -> Offer {
        let offer = self.0.offer().await;
        Offer { tools: offer.tools.into_iter().map(&*self.1).collect(), ..offer }
    }
}

pub(crate) struct NoShell(pub &'static str);

#[async_trait]
impl ToolSource for NoShell {
    fn prefix(&self) -> &str {
        "exec"
    }

    async fn offer(&self) -> Offer {
        Offer { tools: Vec::new(), remark: Some(self.0.to_owned()) }
    }
}
