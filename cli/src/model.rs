//! Which model a home uses: the config's, else one that there is a key for, else the
//! offline one if it is built in.

use std::sync::Arc;

use dormouse_app::Unusable;
use dormouse_config::{Config, process_env};
use dormouse_core::ports::{Model, ModelErrorKind};

use crate::home::Home;

pub(crate) fn chosen(config: &Config) -> Option<String> {
    let at_hand = || dormouse_providers::default_model(&config.providers, &process_env);
    config.agent.model.clone().or_else(at_hand)
}

pub(crate) async fn connect(config: &Config, home: &Home) -> Result<Arc<dyn Model>, Unusable> {
    crate::embedder::download(config, home).await;
    match chosen(config) {
        Some(name) => dormouse_app::connect_model(&name, config, &home.stores).await,
        None => last_resort(home).await,
    }
}

pub(crate) fn how_to_get_one(config_file: &str) -> String {
    format!(
        "run `dormouse init`, set a key such as OPENAI_API_KEY, ANTHROPIC_API_KEY or \
         OPENROUTER_API_KEY, sign in to AWS for Bedrock, or set `model` under [agent] in {config_file}"
    )
}

#[cfg(feature = "offline")]
pub(crate) fn last_resort_name() -> Option<String> {
    Some(dormouse_offline::Offline::name())
}

#[cfg(feature = "offline")]
async fn last_resort(home: &Home) -> Result<Arc<dyn Model>, Unusable> {
    use dormouse_offline::Offline;

    use crate::output::note;

    let advice = how_to_get_one(&home.stores.config.label);
    let tiny = "a tiny offline one answers. It has no tools and is often wrong";
    note("note", format_args!("no model is set up, so {tiny}.\nfor a real one, {advice}."));
    let cache = home.models();
    let megabytes = Offline::missing_bytes(&cache).div_ceil(1_000_000);
    if megabytes > 0 {
        note("note", format_args!("downloading {megabytes} MB, once, into {}.", cache.display()));
    }
    match Offline::load(&cache, process_env("HF_ENDPOINT")).await {
        Ok(model) => Ok(Arc::new(model)),
        Err(error) => Err(Unusable::new(&Offline::name(), ModelErrorKind::UnknownModel, error)),
    }
}

#[cfg(not(feature = "offline"))]
pub(crate) fn last_resort_name() -> Option<String> {
    None
}

#[cfg(not(feature = "offline"))]
async fn last_resort(home: &Home) -> Result<Arc<dyn Model>, Unusable> {
    let reason = format!("no model is set up: {}", how_to_get_one(&home.stores.config.label));
    Err(Unusable::new("(none)", ModelErrorKind::Misconfigured, reason))
}
