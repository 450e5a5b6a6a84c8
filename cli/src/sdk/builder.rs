//! From a config and the program's additions to an [`Agent`].

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use dormouse_app::Extensions;
use dormouse_config::{Config, Part, check_channel_name};
use dormouse_core::ports::{File, FileVersion};
use dormouse_core::text::one_line;

use super::hook::{AnyHook, HookedTool, Hooks};
use super::{Agent, Channel, Error, ErrorKind, Hook, Provider, RUNS_AS_COPY, Tool};
use super::{channel, provider, tool};
use crate::home::Home;
use crate::model;

const NO_SHELL: &str = "You have no shell. To give you the `exec` tool, the program that you run \
                        in must call `dormouse::init()` on the first line of its `main`.";

/// Sets up an [`Agent`]. Mistakes are reported by [`Builder::build`].
#[must_use]
pub struct Builder {
    home: PathBuf,
    config: Option<String>,
    added: Extensions,
    hooks: Vec<Box<dyn AnyHook>>,
    mistakes: Vec<String>,
}

impl Builder {
    pub(super) fn new(home: PathBuf) -> Self {
        let (config, added, hooks, mistakes) = Default::default();
        Self { home, config, added, hooks, mistakes }
    }

    /// Uses this TOML in place of the home's `config.toml`. It is not stored.
    pub fn config(mut self, toml: impl Into<String>) -> Self {
        self.config = Some(toml.into());
        self
    }

    /// Adds a tool, whose name no other may have.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.added.tools.push(Arc::new(tool::Own::new(tool)));
        self
    }

    /// Adds a channel. The config's `owners` may list its people, as `NAME:ID`.
    pub fn channel(mut self, name: &str, channel: impl Channel) -> Self {
        let heard = channel.allow_from();
        let entry = (Arc::new(channel::Own(channel)) as _, heard);
        let repeated = self.added.channels.insert(name.to_owned(), entry).is_some();
        self.check_name("channel", name, repeated)
    }

    /// Adds a provider. The config may name its models, as `NAME/MODEL`, wherever it names a chat
    /// model.
    pub fn provider(mut self, name: &str, provider: impl Provider) -> Self {
        let models = provider::models_of(provider);
        let repeated = self.added.providers.insert(name.to_owned(), models).is_some();
        self.check_name("provider", name, repeated)
    }

    /// Adds a hook.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.hooks.push(Box::new(hook));
        self
    }

    /// Opens the home, reads the config once, and sets up its model. Warnings go to `tracing`.
    pub async fn build(mut self) -> Result<Agent, Error> {
        let home = Home::open(self.home.clone()).await;
        let home = home.map_err(|error| Error::new(ErrorKind::Storage, error))?;
        let mut config = self.load(&home).await?;
        self.check_against(&config, &home);
        if !self.mistakes.is_empty() {
            return Err(Error::new(ErrorKind::Config, self.mistakes.join("\n")));
        }
        let Self { mut added, hooks, .. } = self;
        // So that the name is not taken for a vendor's, which a gateway would then be asked for.
        config.providers.extend(added.providers.keys().map(|it| (it.clone(), Default::default())));
        let own = config.agent.model.as_ref().and_then(|name| added.model(name, &config));
        let model = match own {
            Some(model) => model,
            None => model::connect(&config, &home)
                .await
                .map_err(|error| Error::new(ErrorKind::Config, error))?,
        };

        let hooks = Hooks::from(hooks);
        if !hooks.is_empty() {
            let hooks = hooks.clone();
            added.wrap_tool = Some(Arc::new(move |tool| HookedTool::wrap(tool, &hooks)));
        }
        added.no_shell = (!RUNS_AS_COPY.load(Ordering::Relaxed)).then_some(NO_SHELL);
        let agent = home.extended_agent(&config, model, &added);
        // A misspelt `deny` or `ask` would leave its tool allowed.
        let idle = dormouse_app::idle_rules(&config, &agent.tools);
        if !idle.is_empty() {
            let error = dormouse_config::ConfigError::Mistakes(idle);
            return Err(Error::new(ErrorKind::Config, error));
        }
        let has_channel = |owner: &String| {
            owner.split_once(':').is_some_and(|(name, _)| agent.channels.contains_key(name))
        };
        let owners_are_known = config.owners.iter().all(has_channel);
        for warning in
            config.warnings.iter().filter(|it| !(owners_are_known && it.is_about("owners")))
        {
            tracing::warn!("{warning}");
        }
        Ok(Agent::new(agent, hooks, added.channels.into_keys().collect()))
    }

    async fn load(&self, home: &Home) -> Result<Config, Error> {
        let mut store = home.stores.config.clone();
        let loaded = match self.config.clone() {
            Some(text) => {
                "the config text".clone_into(&mut store.label);
                let file = File { bytes: text.into(), version: FileVersion(String::new()) };
                store.resolve(Some(&file), Part::All).await
            }
            None => store.load().await,
        };
        loaded.map_err(|error| Error::new(ErrorKind::Config, error))
    }

    fn check_name(mut self, what: &str, name: &str, repeated: bool) -> Self {
        let fault = check_channel_name(name).err().or(repeated.then_some("it is added twice"));
        if let Some(fault) = fault {
            self.refuse(what, name, fault);
        }
        self
    }

    fn check_against(&mut self, config: &Config, home: &Home) {
        let added = self.added.clone();
        for name in added.channels.keys().filter(|name| config.channel_names.contains(name)) {
            self.refuse("channel", name, "the config has one of that name");
        }
        for name in added.providers.keys().filter(|name| config.providers.contains_key(*name)) {
            self.refuse("provider", name, "the config has one of that name");
        }
        let (built_in, mut names) = (dormouse_app::plain_toolbox(config, &home.stores), Vec::new());
        for spec in added.tools.iter().map(|tool| tool.spec()) {
            let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
            let name = &spec.name;
            if !(1..=64).contains(&name.len()) || !name.chars().all(plain) {
                self.refuse("tool", name, "a name is 1 to 64 ASCII letters, digits, `_` and `-`");
            } else if built_in.knows(name) || names.contains(name) {
                self.refuse("tool", name, "the name is taken");
            } else if spec.parameters.to_value().get("type").is_none_or(|it| it != "object") {
                self.refuse("tool", name, "its parameters need `\"type\": \"object\"`");
            } else if let Err(error) = jsonschema::validator_for(&spec.parameters.to_value()) {
                self.refuse("tool", name, format_args!("its parameters are no schema: {error}"));
            }
            names.push(spec.name);
        }
    }

    fn refuse(&mut self, what: &str, name: &str, fault: impl fmt::Display) {
        self.mistakes.push(format!("the {what} `{}`: {fault}", one_line(name, 80)));
    }
}

/// Without the config, which may hold secrets.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("home", &self.home).finish_non_exhaustive()
    }
}
