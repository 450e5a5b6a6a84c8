//! The models that a config names, each set up when it is first used.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use dormouse_config::{Config, Env};
use dormouse_core::budget::Budget;
use dormouse_core::ports::{Model, ModelChoice, ModelSource};
use dormouse_core::{Agent, Models};
use dormouse_host::Stores;
use tokio::sync::Mutex;

use crate::{Extensions, Unusable, check_model, connect_model};

pub(crate) struct Catalog {
    config: Config,
    stores: Stores,
    extensions: Extensions,
    connected: Mutex<BTreeMap<String, Arc<dyn Model>>>,
}

impl Catalog {
    pub(crate) fn new(config: &Config, stores: &Stores, extensions: &Extensions) -> Self {
        let (config, stores, extensions) = (config.clone(), stores.clone(), extensions.clone());
        Self { config, stores, extensions, connected: Mutex::default() }
    }
}

#[async_trait]
impl ModelSource for Catalog {
    fn check(&self, name: &str) -> Result<(), String> {
        if self.extensions.model(name, &self.config).is_some() {
            return Ok(());
        }
        check_model(name, &self.config, self.stores.config.env)
            .map(drop)
            .map_err(|it| it.to_string())
    }

    async fn open(&self, name: &str) -> ModelChoice {
        let added = || self.extensions.model(name, &self.config);
        let mut connected = self.connected.lock().await;
        let model = match connected.get(name).cloned().or_else(added) {
            Some(model) => model,
            None => match connect_model(name, &self.config, &self.stores).await {
                Ok(model) => connected.entry(name.to_owned()).or_insert(model).clone(),
                Err(unusable) => Unusable::stand_in(unusable),
            },
        };
        let (context_tokens, max_output_tokens) = window(Some(name), &self.config);
        ModelChoice { model, context_tokens, max_output_tokens }
    }
}

/// `context_tokens` and `max_output_tokens`: the preset's, if `name` is one.
pub(crate) fn window(name: Option<&str>, config: &Config) -> (u32, u32) {
    match name.and_then(|name| config.presets.get(name)) {
        Some(preset) => (preset.context_tokens, preset.max_output_tokens),
        None => (config.agent.context_tokens, config.agent.max_output_tokens),
    }
}

/// The config's models, by their full names. One that has none fails when it is used.
pub(crate) fn settings(config: &Config, env: Env) -> Models {
    let full = |model: &String| {
        dormouse_providers::resolve_name(model, &config.providers, &env)
            .unwrap_or_else(|_| model.clone())
    };
    let named =
        |name: &String| if config.presets.contains_key(name) { name.clone() } else { full(name) };
    let Models { fallback, fallback_after, summary, dream, heartbeat, .. } = &config.agent.models;
    Models {
        presets: config.presets.iter().map(|(name, it)| (name.clone(), full(&it.model))).collect(),
        fallback: fallback.iter().map(named).collect(),
        fallback_after: *fallback_after,
        summary: summary.as_ref().map(named),
        dream: dream.as_ref().map(named),
        heartbeat: heartbeat.as_ref().map(named),
    }
}

pub fn budget(config: &Config) -> Budget {
    let listed_as = dormouse_providers::listed_names(&config.providers);
    Budget { list_price: dormouse_providers::price, listed_as, ..config.budget.clone() }
}

/// For a config with mistakes, whose addresses and limits may not be what its owner wrote: no
/// provider is called, whatever a chat has chosen.
pub fn with_no_providers(agent: Agent) -> Agent {
    let Agent { model, settings, .. } = &agent;
    let only = ModelChoice {
        model: model.clone(),
        context_tokens: settings.context_tokens,
        max_output_tokens: settings.max_output_tokens,
    };
    Agent { models: Arc::new(Only(only)), transcriber: None, ..agent }
}

struct Only(ModelChoice);

#[async_trait]
impl ModelSource for Only {
    fn check(&self, _: &str) -> Result<(), String> {
        Err("the config has a mistake, which `dormouse config check` shows".to_owned())
    }

    async fn open(&self, _: &str) -> ModelChoice {
        self.0.clone()
    }
}
