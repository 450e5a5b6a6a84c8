//! From a model's full name, the settings and the registry to where a call goes and what it bears.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use dormouse_config::{Effort, MIN_SECRET_BYTES, Protocol, Provider};
use dormouse_core::ports::{ModelProfile, ModelRequest};
use dormouse_core::text;
use dormouse_net::NetError;
use reqwest::Client;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use url::Url;

use crate::registry::{Kind, Login, Quirk, Row, slug};
use crate::service::Service;
pub(crate) use crate::setup_error::SetupError;
use crate::{AwsChoice, Env, modalities, naming};

#[derive(Clone)]
pub(crate) struct Target {
    pub provider: String,
    /// As the service knows it.
    pub model: String,
    pub protocol: Protocol,
    pub api_base: Option<Url>,
    pub key: Option<SecretString>,
    /// They go on last, so that they win.
    pub headers: HeaderMap,
    pub body: Map<String, Value>,
    pub quirks: &'static [Quirk],
    pub login: Option<Login>,
    pub settings: Provider,
    name: String,
    /// It is called as its row expects, so it takes all that the row says it does.
    native: bool,
    proxied: Arc<OnceLock<Result<Client, NetError>>>,
}

impl Target {
    /// `name` is `provider/model`.
    pub(crate) fn resolve(
        name: &str,
        providers: &BTreeMap<String, Provider>,
        env: &Env<'_>,
    ) -> Result<Self, SetupError> {
        let (provider, model) = name
            .split_once('/')
            .filter(|(provider, model)| !provider.is_empty() && !model.is_empty())
            .ok_or_else(|| SetupError::Name(name.to_owned()))?;
        let service = Service::of(provider, providers);
        let protocol =
            service.protocol().ok_or_else(|| SetupError::UnknownProvider(provider.to_owned()))?;
        check_detour(&service, model)?;
        check_settings(&service, protocol)?;
        let (key, row) = (service.key(env)?, service.row);
        let own_base = row.and_then(|row| Url::parse(row.addresses.first()?).ok());
        let headers = headers(&service, key.as_ref())?;
        let settings = service.settings;
        // Both together name a proxy that does the logging in.
        let is_bridge = settings.protocol.is_some() && settings.api_base.is_some();
        Ok(Self {
            provider: provider.to_owned(),
            model: naming::as_known_to(row, model),
            protocol,
            api_base: settings.api_base.clone().or(own_base),
            key,
            headers,
            body: settings.body.clone(),
            quirks: row.map_or(&[], |row| row.quirks),
            login: row.and_then(|row| row.login).filter(|_| !is_bridge),
            name: name.to_owned(),
            native: row.is_none_or(|row| row.protocol == protocol),
            proxied: Arc::default(),
            settings,
        })
    }

    pub(crate) fn name(&self) -> String {
        self.name.clone()
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub(crate) fn aws_choice(&self) -> AwsChoice {
        AwsChoice { profile: self.settings.profile.clone(), region: self.settings.region.clone() }
    }

    pub(crate) fn client(&self) -> Result<&Client, NetError> {
        let Some(proxy) = &self.settings.proxy else { return dormouse_net::client() };
        let build = || dormouse_net::client_through(proxy.expose_secret());
        self.proxied.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// A chat call's body, with the user's fields merged over it.
    pub(crate) fn with_body(&self, mut body: Value) -> Value {
        merge(&mut body, &self.body);
        body
    }

    /// Of OpenAI's models, these cannot be told not to reason.
    pub(crate) fn always_reasons(&self) -> bool {
        let model = slug(&self.model);
        model.starts_with("gpt-6") && model.ends_with("astra")
            || model.starts_with("gpt-6.") && model.ends_with("sol")
    }

    /// Chat completions would take tools for it only with reasoning off.
    pub(crate) fn needs_responses(&self) -> bool {
        let is_chosen = self.settings.protocol == Some(Protocol::OpenAi);
        self.always_reasons() && self.has(Quirk::ToolsWithoutReasoning) && !is_chosen
    }

    /// The `reasoning` setting, or the nearest that the model has.
    pub(crate) fn effort(&self) -> Option<Effort> {
        let refused = |effort| effort == Effort::None && self.always_reasons();
        self.settings.reasoning.map(|effort| if refused(effort) { Effort::Low } else { effort })
    }

    pub(crate) fn caches(&self) -> bool {
        self.settings.caching.unwrap_or(true)
    }

    /// The `prompt_cache_key`, where one is taken. Calls that share a system prompt share it.
    pub(crate) fn cache_key(&self, request: &ModelRequest) -> Option<String> {
        // Azure serves other makers' models too, and they refuse it.
        let foreign = self.protocol == Protocol::Azure && !slug(&self.model).starts_with("gpt");
        let known = self.native && !foreign || self.settings.caching == Some(true);
        let taken = self.protocol == Protocol::Responses || known && self.has(Quirk::CacheKey);
        (taken && self.caches()).then(|| text::digest(&request.system))
    }

    /// What an error must not repeat.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let proxy = self.settings.proxy.as_ref().and_then(|it| Url::parse(it.expose_secret()).ok());
        let password = proxy.as_ref().and_then(Url::password);
        let values = self.headers.values().filter(|value| value.is_sensitive());
        // Of `Bearer TOKEN`, a server may repeat the token alone.
        let values = values.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let others = values.chain(password).filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        key.into_iter().chain(others).map(str::to_owned).collect()
    }

    /// What the row and the model's name suggest, unless the settings say otherwise.
    pub(crate) fn guessed_profile(&self) -> ModelProfile {
        let vision = modalities::sees(&self.model).unwrap_or(!self.has(Quirk::TextOnly));
        let carried = match self.protocol {
            Protocol::Responses | Protocol::Anthropic => self.login.is_none(),
            _ => self.native && self.has(Quirk::Documents),
        };
        self.profile_with(vision, carried && modalities::reads_pdfs(&self.model))
    }

    /// The guesses stand unless the settings say otherwise. A PDF's pages are seen as images.
    pub(crate) fn profile_with(&self, vision: bool, documents: bool) -> ModelProfile {
        let vision = self.settings.vision.unwrap_or(vision);
        ModelProfile {
            name: self.name(),
            context_tokens: None,
            vision,
            documents: self.settings.documents.unwrap_or(documents && vision),
            tiny: false,
        }
    }
}

/// One vendor's key under another's name leads to its issuer only for the issuer's own models.
fn check_detour(service: &Service<'_>, model: &str) -> Result<(), SetupError> {
    let named = Row::named(service.name).filter(|row| row.kind != Kind::Local);
    match (named, service.row.filter(|_| service.settings.api_base.is_none())) {
        (Some(named), Some(issuer))
            if named != issuer
                && issuer.kind == Kind::Vendor
                && !Row::of_model(model).contains(&issuer) =>
        {
            Err(SetupError::ForeignKey { provider: service.name.to_owned(), issuer: issuer.name })
        }
        _ => Ok(()),
    }
}

/// A guardrail that did nothing would be worse than an error.
fn check_settings(service: &Service<'_>, protocol: Protocol) -> Result<(), SetupError> {
    let settings = &service.settings;
    let reason = if settings.guardrail.is_some() && protocol != Protocol::Bedrock {
        "`guardrail` works only on Bedrock"
    } else if settings.api_version.is_some() && protocol != Protocol::Azure {
        "`api_version` works only with type = \"azure\""
    } else if settings.api_base.is_none() && protocol == Protocol::Azure {
        "Azure needs an api_base, such as \"https://NAME.openai.azure.com\""
    } else {
        return Ok(());
    };
    Err(SetupError::Unsupported { provider: service.name.to_owned(), reason: reason.to_owned() })
}

fn headers(service: &Service<'_>, key: Option<&SecretString>) -> Result<HeaderMap, SetupError> {
    let session = text::digest(key.map_or("", ExposeSecret::expose_secret));
    let quirks = service.row.iter().flat_map(|row| row.quirks);
    let own = quirks.filter_map(|quirk| match quirk {
        Quirk::SessionHeader(name) => Some((*name, session.as_str())),
        _ => None,
    });
    let given = service.settings.headers.iter();
    let mut headers = HeaderMap::new();
    for (name, value) in own.chain(given.map(|(name, it)| (name.as_str(), it.expose_secret()))) {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let fits = header.filter(|_| value.is_ascii()).is_some_and(|(name, mut value)| {
            value.set_sensitive(true);
            headers.try_insert(name, value).is_ok()
        });
        if !fits {
            let reason = format!("the header {name} may hold only printable ASCII");
            return Err(SetupError::Unsupported { provider: service.name.to_owned(), reason });
        }
    }
    Ok(headers)
}

fn merge(into: &mut Value, fields: &Map<String, Value>) {
    let Some(members) = into.as_object_mut() else { return };
    for (name, field) in fields {
        match (members.entry(name).or_insert(Value::Null), field) {
            (inner @ Value::Object(_), Value::Object(fields)) => merge(inner, fields),
            (slot, _) => *slot = field.clone(),
        }
    }
}

#[cfg(test)]
mod tests;
