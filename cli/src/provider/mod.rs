//! Choosing a model, taking its key and trying it.

pub(crate) mod ask;

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, bail};
use dormouse_app::{Extensions, Unusable};
use dormouse_config::{Config, Provider, Setting, process_env};
use dormouse_core::checkup::Trial;
use dormouse_host::Stores;
use dormouse_providers::{Offer, default_model, offers, resolve_name};
use url::Url;

use crate::connect::web_address;
use crate::output::note;

/// A key never comes from a flag, which `ps` and the shell's history would show.
const KEY_VARIABLE: &str = "DORMOUSE_PROVIDER_KEY";

/// Each with the path of its key.
pub(crate) type Settings = Vec<(Vec<String>, Setting)>;

#[derive(clap::Args, Default)]
#[group(id = "provider")]
pub(crate) struct Args {
    /// The model, or a provider's name for its usual one. The key is read from
    /// DORMOUSE_PROVIDER_KEY or the provider's usual variable, or asked for
    #[arg(long, value_name = "PROVIDER[/MODEL]")]
    model: Option<String>,
    /// The address of the provider's API, if it is not the usual one
    #[arg(long, value_name = "URL", value_parser = web_address)]
    api_base: Option<Url>,
    /// Do not try the model
    #[arg(long)]
    pub no_model_call: bool,
    /// The model in force has failed, and DORMOUSE_PROVIDER_KEY was meant for it.
    #[arg(skip)]
    is_second_choice: bool,
}

impl Args {
    /// The same without the call, if they name a model.
    pub(crate) fn untried(&self) -> Option<Self> {
        let (model, api_base) = (Some(self.model.clone()?), self.api_base.clone());
        Some(Self { model, api_base, no_model_call: true, ..Self::default() })
    }

    pub(crate) fn second_choice() -> Self {
        Self { is_second_choice: true, ..Self::default() }
    }

    pub(crate) fn has_stray_address(&self) -> bool {
        self.api_base.is_some() && self.model.is_none()
    }
}

struct Choice {
    /// As `agent.model` is to have it.
    model: String,
    provider: String,
    api_base: Option<Url>,
}

/// The settings for a model that has answered. If it `asks`, a failure leads back to the menu.
pub(crate) async fn propose(args: &Args, stores: &Stores, asks: bool) -> anyhow::Result<Settings> {
    // A mistake may be in the very key that is about to be replaced.
    let config = stores.config.salvage().await?;
    let at_hand = || default_model(&config.providers, &process_env);
    let mut named = args.model.clone().or_else(|| config.agent.model.clone());
    if asks && args.model.is_none() {
        named = match named.filter(|_| !args.is_second_choice) {
            Some(name) if ask::yes(&format!("Keep the model {name}?"))? => Some(name),
            _ => None,
        };
    }
    if asks && named.is_none() && args.api_base.is_some() {
        bail!("--api-base needs --model, to say whose address it is");
    }
    let mut given_key = filled(process_env(KEY_VARIABLE)).filter(|_| !args.is_second_choice);
    let mut is_kept = named.is_some() && args.model.is_none();
    loop {
        let choice = match named.take() {
            Some(name) => Choice::named(name.trim(), args.api_base.clone(), &config)?,
            None if asks => ask::choice(&config, at_hand().as_deref(), stores.deployed)?,
            None => {
                let advice = "no model is set up and no key is at hand: give --model PROVIDER/MODEL, \
                              or run this in a terminal to be asked";
                Choice::named(&at_hand().context(advice)?, args.api_base.clone(), &config)?
            }
        };
        let key = match given_key.take() {
            None => choice.key(&config, asks && !std::mem::take(&mut is_kept))?,
            given => given,
        };
        choice.guard_credentials(key.is_some(), &config)?;
        let settings = choice.settings(key, &config);
        let edited = stores.config.edit(&settings).await?.config;
        match try_out(&choice.model, &edited, stores, !args.no_model_call).await {
            Ok(()) => return Ok(settings),
            Err(error) if !asks => bail!("{error:#}\nnothing was stored"),
            Err(error) => note("warning", format_args!("{error:#}")),
        }
    }
}

/// One small call from this machine, which the budget pays for.
pub(crate) async fn call(name: &str, config: &Config, stores: &Stores) -> Trial {
    let model = dormouse_app::connect_model(name, config, stores).await;
    let (model, zone) = (model.unwrap_or_else(Unusable::stand_in), stores.zone(config));
    let (no_sandbox, plain) = (Err(String::new()), Extensions::default());
    dormouse_app::agent(config, stores, model, zone, no_sandbox, None, &plain).try_model().await
}

pub(crate) async fn try_out(
    name: &str,
    config: &Config,
    stores: &Stores,
    calls: bool,
) -> anyhow::Result<()> {
    let full_name = dormouse_app::check_model(name, config, stores.config.env)?;
    if !calls {
        return Ok(());
    }
    note("note", format_args!("trying {full_name}"));
    match call(name, config, stores).await {
        Trial::Answered { .. } => Ok(()),
        Trial::Failed { cause, remedy } => Err(anyhow!("{cause}\n{remedy}")),
    }
}

impl Choice {
    fn named(name: &str, api_base: Option<Url>, config: &Config) -> anyhow::Result<Self> {
        let model = match offer(name).filter(|_| !config.presets.contains_key(name)) {
            Some(Offer { default_model: Some(usual), .. }) => format!("{name}/{usual}"),
            Some(_) => bail!("{name} has no usual model: write it as {name}/MODEL"),
            None => name.to_owned(),
        };
        let meant = config.presets.get(&model).map_or(&model, |preset| &preset.model);
        let mut providers: BTreeMap<String, Provider> = config.providers.clone();
        // An address makes any name a provider's.
        if let Some((provider, _)) = meant.split_once('/').filter(|_| api_base.is_some()) {
            providers.entry(provider.to_owned()).or_default();
        }
        let full_name = resolve_name(meant, &providers, &process_env)?;
        let provider = full_name.split('/').next().unwrap_or_default().to_owned();
        Ok(Self { model, provider, api_base })
    }

    /// `None` leaves the config's key as it is.
    fn key(&self, config: &Config, asks: bool) -> anyhow::Result<Option<String>> {
        let (known, table) = (offer(&self.provider), config.providers.get(&self.provider));
        if known.is_some_and(|offer| offer.takes_login) {
            return Ok(None);
        }
        let has_key = table.is_some_and(|it| it.api_key.is_some() || it.profile.is_some());
        // A key in the usual variable is meant for the usual address.
        let is_elsewhere = self.api_base.is_some() || table.is_some_and(|it| it.api_base.is_some());
        let variables = known.filter(|_| !has_key && !is_elsewhere).map(|it| it.key_variables);
        let at_hand = (variables.unwrap_or_default().iter())
            .find_map(|name| Some((*name, filled(process_env(name))?)));
        let on_enter = match &at_hand {
            _ if has_key && self.leaves(config).is_some() => None,
            _ if has_key => Some("Enter keeps the present one".to_owned()),
            Some((variable, _)) => Some(format!("Enter takes the one in {variable}")),
            None if self.provider == "bedrock" => Some("Enter uses your AWS sign-in".to_owned()),
            None if is_elsewhere || known.is_none_or(|it| it.is_local) => {
                Some("Enter if it needs none".to_owned())
            }
            None => None,
        };
        let typed = if asks { ask::key(&self.provider, on_enter.as_deref())? } else { None };
        Ok(typed.or(at_hand.map(|(_, key)| key)))
    }

    /// The provider's table, if this choice takes it to another server.
    fn leaves<'a>(&self, config: &'a Config) -> Option<&'a Provider> {
        let table = config.providers.get(&self.provider)?;
        let usual = || Url::parse(offer(&self.provider)?.address?).ok();
        let old = table.api_base.clone().or_else(usual).map(|url| url.origin());
        (old != Some(self.api_base.as_ref()?.origin())).then_some(table)
    }

    /// What was stored for one server is not sent to another.
    fn guard_credentials(&self, has_new_key: bool, config: &Config) -> anyhow::Result<()> {
        let (name, Some(table)) = (&self.provider, self.leaves(config)) else { return Ok(()) };
        if !table.headers.is_empty() {
            bail!(
                "[providers.{name}] has headers for another address: change its api_base in the \
                 file, or give the new server another name"
            );
        }
        if table.api_key.is_some() && !has_new_key {
            bail!(
                "[providers.{name}] has a key for another address: set {KEY_VARIABLE} to the new \
                 one's, or give the new server another name"
            );
        }
        Ok(())
    }

    fn settings(&self, key: Option<String>, config: &Config) -> Settings {
        let of_provider = |key, setting| at(&["providers", &self.provider, key], setting);
        // What is in force may be written as a `${VARIABLE}`, which then stays.
        let is_new = config.agent.model.as_ref() != Some(&self.model);
        let settings = [
            is_new.then(|| at(&["agent", "model"], Setting::Text(self.model.clone()))),
            self.api_base
                .as_ref()
                .map(|url| of_provider("api_base", Setting::Text(url.to_string()))),
            key.map(|key| of_provider("api_key", Setting::Secret(key.into()))),
        ];
        settings.into_iter().flatten().collect()
    }
}

pub(crate) fn at(path: &[&str], setting: Setting) -> (Vec<String>, Setting) {
    (path.iter().map(ToString::to_string).collect(), setting)
}

fn offer(name: &str) -> Option<Offer> {
    offers().find(|offer| offer.name == name)
}

fn filled(text: Option<String>) -> Option<String> {
    let text = text?.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned();
    (!text.is_empty()).then_some(text)
}
