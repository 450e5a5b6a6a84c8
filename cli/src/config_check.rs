//! Judges a config as a home or a stack would run it, without calling a model or a platform.

use std::collections::BTreeSet;
use std::fmt;

use dormouse_config::{Config, ConfigError, McpEndpoint, Part, Problem};
use dormouse_mcp::Failure;
use dormouse_providers::DEFAULT_BEDROCK_MODEL;
use serde_json::{Value, json};

use crate::model;
use crate::target::Target;

pub(crate) struct Checked {
    pub exists: bool,
    pub warnings: Vec<Remark>,
    pub outcome: anyhow::Result<InForce>,
}

/// A mistake or a warning.
pub(crate) enum Remark {
    At(Problem),
    Plain(String),
}

pub(crate) struct InForce {
    /// `None` if none is set up.
    model: Option<String>,
    fallback: Vec<String>,
    timezone: Option<String>,
    owners: Vec<String>,
    channels: Vec<String>,
    budget: String,
    /// Recall, voice, images and the sandbox, a line each.
    extras: String,
}

impl Checked {
    pub(crate) async fn stored(target: &Target) -> Self {
        let (store, mut exists) = (&target.stores.config, true);
        let loading = async {
            let file = store.read().await?;
            exists = file.is_some();
            store.resolve(file.as_ref(), Part::All).await
        };
        match loading.await {
            Ok(config) => Self { exists, ..Self::of(&config, target).await },
            Err(error) => Self { exists, warnings: Vec::new(), outcome: Err(error.into()) },
        }
    }

    pub(crate) async fn of(config: &Config, target: &Target) -> Self {
        let mut warnings = Vec::from_iter(config.warnings.iter().cloned().map(Remark::At));
        let outcome = in_force(config, target, &mut warnings).await;
        Self { exists: true, warnings, outcome }
    }

    /// Scripts read this, so fields are only ever added.
    pub(crate) fn json(&self) -> Value {
        let mistakes = self.outcome.as_ref().err().map(|error| match error.downcast_ref() {
            Some(ConfigError::Mistakes(all)) => all.iter().cloned().map(Remark::At).collect(),
            _ => vec![Remark::Plain(format!("{error:#}"))],
        });
        let in_force = self.outcome.as_ref().ok().map(|it| {
            let InForce { model, fallback, timezone, owners, channels, .. } = it;
            json!({
                "model": model,
                "fallback": fallback,
                "timezone": timezone,
                "owners": owners,
                "channels": channels,
            })
        });
        json!({
            "ok": self.outcome.is_ok(),
            "exists": self.exists,
            "mistakes": Vec::from_iter(mistakes.iter().flatten().map(Remark::json)),
            "warnings": Vec::from_iter(self.warnings.iter().map(Remark::json)),
            "in_force": in_force,
        })
    }
}

async fn in_force(
    config: &Config,
    target: &Target,
    warnings: &mut Vec<Remark>,
) -> anyhow::Result<InForce> {
    let model = match target.stack() {
        Some(_) => config.agent.model.clone().or(Some(DEFAULT_BEDROCK_MODEL.into())),
        None => model::chosen(config),
    };
    let idle = dormouse_app::idle_permissions(config, &target.stores);
    if !idle.is_empty() {
        return Err(ConfigError::Mistakes(idle).into());
    }
    let env = target.stores.config.env;
    let checked = async |name: &str| {
        let full_name = dormouse_app::check_model(name, config, env)?;
        // A stack brings its own region and role, which cannot be judged from here.
        if target.stack().is_none() {
            dormouse_app::connect_model(name, config, &target.stores).await?;
        }
        anyhow::Ok(full_name)
    };
    let model = match &model {
        Some(name) => Some(checked(name).await?),
        None => None,
    };
    let mut in_use = BTreeSet::from_iter(model.clone());
    for (_, name) in config.named_models() {
        in_use.insert(checked(name).await?);
    }
    let mut fallback = Vec::new();
    for name in &config.agent.models.fallback {
        fallback.push(checked(name).await?);
    }
    let missing = crate::login::missing(&in_use, config, target).await?;
    warnings.extend(missing.into_iter().map(Remark::Plain));
    let has_offline = cfg!(feature = "offline") && target.stack().is_none();
    let chat_model = model.as_deref().unwrap_or_default();
    let recall = dormouse_app::check_embeddings(config, chat_model, has_offline, env);
    let recall = recall.map_err(ConfigError::from)?;
    let voice = dormouse_app::check_transcription(config, &target.stores, chat_model);
    let voice = voice.map_err(ConfigError::from)?;
    let images = dormouse_app::check_images(config, env).map_err(ConfigError::from)?;
    if target.stack().is_some() {
        warnings.extend(of_no_use_to_a_stack(config));
    }
    let sandbox = crate::sandbox::describe(config, target.home.as_deref()).await;
    Ok(InForce {
        budget: dormouse_app::budget(config).describe(in_use.iter().map(String::as_str)),
        model,
        fallback,
        timezone: target.stores.zone(config).iana_name().map(str::to_owned),
        owners: config.owners.clone(),
        channels: config.channels.keys().cloned().collect(),
        extras: format!(
            "Recall:    {recall}\nVoice:     {voice}\nImages:    {images}\nSandbox:   {sandbox}"
        ),
    })
}

fn of_no_use_to_a_stack(config: &Config) -> impl Iterator<Item = Remark> {
    let programs =
        config.mcp.iter().filter(|(_, it)| matches!(it.endpoint, McpEndpoint::Program(_)));
    let programs = programs
        .map(|(name, _)| Remark::Plain(format!("MCP server `{name}`: {}", Failure::LocalOnly)));
    let host_shell = config.tools.sandbox.host_shell.then(|| {
        Remark::At(config.problem(&["tools", "sandbox", "host_shell"], "has no effect on a stack"))
    });
    programs.chain(host_shell)
}

impl Remark {
    fn json(&self) -> Value {
        match self {
            Self::At(problem) => {
                let key = Some(&problem.key).filter(|key| !key.is_empty());
                json!({ "line": problem.line, "key": key, "message": problem.message })
            }
            Self::Plain(message) => json!({ "line": null, "key": null, "message": message }),
        }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(problem) => problem.fmt(f),
            Self::Plain(message) => f.write_str(message),
        }
    }
}

impl InForce {
    pub(crate) fn has_model(&self) -> bool {
        self.model.is_some()
    }
}

impl fmt::Display for InForce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed =
            |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
        write!(
            f,
            "Model:     {}\nFallback:  {}\nBudget:    {}\nTime zone: {}\nOwners:    {}\n\
             Channels:  {}\n{}",
            listed(self.model.clone().or_else(model::last_resort_name).as_slice()),
            listed(&self.fallback),
            self.budget,
            self.timezone.as_deref().unwrap_or("this machine's"),
            listed(&self.owners),
            listed(&self.channels),
            self.extras,
        )
    }
}
