//! A config that follows its file, and things built from it that follow in turn.

use std::sync::Arc;

use dormouse_config::{Config, ConfigError, ConfigStore, Part};
use dormouse_core::ports::{Clock, File, FileVersion};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Mutex;

/// A secret can change while the file does not.
const SECRETS_MAX_AGE: SignedDuration = SignedDuration::from_secs(30);

/// The file is read on every use, so that the agent never lags behind a webhook that has already
/// taken a message for a new channel.
pub struct LiveConfig {
    store: ConfigStore,
    part: Part,
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    good: Option<Arc<Config>>,
    /// The version last resolved, good or not, and when.
    checked: Option<(Option<FileVersion>, Timestamp)>,
    /// The failure last logged.
    failure: Option<String>,
}

impl LiveConfig {
    pub fn new(store: ConfigStore, part: Part, clock: Arc<dyn Clock>) -> Self {
        Self { store, part, clock, state: Mutex::default() }
    }

    /// The last config that loaded: the same `Arc` until it changes. Fails only if none ever has.
    pub async fn current(&self) -> Result<Arc<Config>, ConfigError> {
        let file = self.store.read().await;
        let mut state = self.state.lock().await;
        let error = match async { self.refresh(&mut state, file?).await }.await {
            Ok(config) => return Ok(config),
            Err(error) => error,
        };
        let reason = error.to_string();
        let good = state.good.clone().ok_or(error)?;
        if state.failure.as_ref() != Some(&reason) {
            tracing::error!(reason, "the config does not load, so the last good one stays in use");
            state.failure = Some(reason);
        }
        Ok(good)
    }

    async fn refresh(
        &self,
        state: &mut State,
        file: Option<File>,
    ) -> Result<Arc<Config>, ConfigError> {
        let (version, now) = (file.as_ref().map(|file| file.version.clone()), self.clock.now());
        if let (Some(good), Some((checked, at))) = (&state.good, &state.checked)
            && *checked == version
            && now.duration_since(*at).abs() < SECRETS_MAX_AGE
        {
            return Ok(good.clone());
        }
        let resolved = self.store.resolve(file.as_ref(), self.part).await;
        // A store that failed is asked again at once; a mistake waits for a change.
        if !matches!(resolved, Err(ConfigError::Secrets(_))) {
            state.checked = Some((version, now));
        }
        let config = resolved?;
        state.failure = None;
        if let Some(good) = state.good.as_ref().filter(|good| good.same_as(&config)) {
            return Ok(good.clone());
        }
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }
        tracing::info!(channels = ?config.channels.keys(), "config loaded");
        Ok(state.good.insert(Arc::new(config)).clone())
    }
}

/// Something built from a config, and built again only when the config changes: adapters keep
/// tokens and connections that are worth reusing.
pub struct PerConfig<T>(Mutex<Option<(Arc<Config>, Arc<T>)>>);

impl<T> Default for PerConfig<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> PerConfig<T> {
    /// `build` is awaited only if needed.
    pub async fn get(&self, config: &Arc<Config>, build: impl Future<Output = T>) -> Arc<T> {
        let mut slot = self.0.lock().await;
        match &*slot {
            Some((source, built)) if Arc::ptr_eq(source, config) => built.clone(),
            _ => slot.insert((config.clone(), Arc::new(build.await))).1.clone(),
        }
    }
}
