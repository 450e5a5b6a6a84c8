//! Which service a provider's name and settings lead to, and which key it may be sent.

use std::collections::BTreeMap;

use dormouse_config::{Protocol, Provider};
use secrecy::{ExposeSecret, SecretString};

use crate::registry::{Kind, ROWS, Row};
use crate::{Env, SetupError, variable};

pub(crate) struct Service<'a> {
    pub name: &'a str,
    pub settings: Provider,
    pub row: Option<&'static Row>,
}

impl<'a> Service<'a> {
    pub(crate) fn of(name: &'a str, providers: &BTreeMap<String, Provider>) -> Self {
        let settings = providers.get(name).cloned().unwrap_or_default();
        Self { name, row: row(name, &settings), settings }
    }

    /// The row, if calls go to its own address and not to some proxy.
    pub(crate) fn at_home(&self) -> Option<&'static Row> {
        self.row.filter(|row| self.settings.api_base.as_ref().is_none_or(|url| row.is_at(url)))
    }

    pub(crate) fn protocol(&self) -> Option<Protocol> {
        // What stands in for these two most often speaks chat completions.
        let is_stand_in = matches!(self.name, "openai" | "anthropic") && self.at_home().is_none();
        let by_row = self.row.filter(|_| !is_stand_in).map(|row| row.protocol);
        let by_address = self.settings.api_base.as_ref().map(|_| Protocol::OpenAi);
        self.settings.protocol.or(by_row).or(by_address)
    }

    pub(crate) fn key(&self, env: &Env<'_>) -> Result<Option<SecretString>, SetupError> {
        let provider = self.name.to_owned();
        let home = self.at_home().filter(|row| row.kind != Kind::Local && row.login.is_none());
        // A key from the environment is meant for its own service, and yields to a chosen profile.
        let ambient = home.filter(|_| self.settings.profile.is_none());
        let Some(key) = written_key(&self.settings).or_else(|| ambient_key(ambient?, env)) else {
            // Bedrock has AWS credentials to fall back on.
            let needed = home.filter(|row| row.protocol != Protocol::Bedrock);
            return match needed.and_then(|row| row.key_variables.first()) {
                Some(variable) => Err(SetupError::NoKey { provider, variable }),
                None => Ok(None),
            };
        };
        match (home, Row::of_key(&key)) {
            (Some(home), Some(issuer)) if home != issuer => {
                Err(SetupError::ForeignKey { provider, issuer: issuer.name })
            }
            _ if key.chars().all(|c| matches!(c, ' '..='~')) => Ok(Some(key.into())),
            _ => Err(SetupError::BadKey(provider)),
        }
    }

    /// A damaged key counts, so that it is reported and not passed over.
    pub(crate) fn has_key(&self, env: &Env<'_>) -> bool {
        matches!(self.key(env), Ok(Some(_)) | Err(SetupError::BadKey(_)))
    }
}

/// An address says most, then a key, then the name.
fn row(name: &str, settings: &Provider) -> Option<&'static Row> {
    let named = Row::named(name);
    let hosted = |row: &&Row| row.kind != Kind::Local && row.login.is_none();
    let found = match &settings.api_base {
        _ if settings.protocol == Some(Protocol::Azure) => {
            ROWS.iter().find(|row| row.protocol == Protocol::Azure)
        }
        _ if named.is_some_and(|row| row.protocol == Protocol::Bedrock) => None,
        None if settings.protocol == Some(Protocol::Bedrock) => Row::named("bedrock"),
        Some(url) => {
            // A provider of the registry that is pointed at Azure has its paths written out.
            let known = ROWS.iter().filter(|row| named.is_none() || !row.addresses.is_empty());
            named.into_iter().chain(known).filter(hosted).find(|row| row.is_at(url))
        }
        // A key never turns a server on this machine into one elsewhere.
        None if named.is_some_and(|row| !hosted(&row) && !row.addresses.is_empty()) => None,
        None => written_key(settings).and_then(|key| Row::of_key(&key)),
    };
    let is_bedrock = |protocol| protocol == Protocol::Bedrock;
    found.or(named).filter(|row| {
        settings.protocol.is_none_or(|given| is_bedrock(given) == is_bedrock(row.protocol))
    })
}

fn written_key(settings: &Provider) -> Option<String> {
    let key = settings.api_key.as_ref()?.expose_secret().trim();
    (!key.is_empty()).then(|| key.to_owned())
}

fn ambient_key(row: &Row, env: &Env<'_>) -> Option<String> {
    let own = row.key_variables.iter().find_map(|name| variable(env, name));
    // So many tools read `OPENAI_API_KEY` that people keep any service's key in it.
    let others = ROWS.iter().flat_map(|row| row.key_variables);
    let mut keys = others.filter_map(|name| variable(env, name));
    own.or_else(|| keys.find(|key| Row::of_key(key) == Some(row)))
}
