//! From a model's name, as people write it, to `provider/model`.

use std::collections::BTreeMap;

use dormouse_config::{Protocol, Provider};

use crate::registry::{Kind, Quirk, ROWS, Row};
use crate::service::Service;
use crate::{Env, SetupError};

/// The full name of a chat model. It reads only the settings and the environment, and a full name
/// that it gave comes back unchanged.
pub fn resolve_name(
    model: &str,
    providers: &BTreeMap<String, Provider>,
    env: &Env<'_>,
) -> Result<String, SetupError> {
    let finder = Finder { name: model, providers, env };
    match model.split_once('/') {
        _ if model.is_empty() => Err(SetupError::Name(String::new())),
        Some(("", _) | (_, "")) => Err(SetupError::Name(model.to_owned())),
        Some((first, _)) if providers.contains_key(first) => Ok(model.to_owned()),
        Some((first, rest)) if !first.starts_with("arn:") => match Row::named(first) {
            Some(row) => finder.named(row, rest),
            None => finder.namespaced(first),
        },
        _ => finder.bare(),
    }
}

/// `model` as `row` knows it: some write its vendor before it.
pub(crate) fn as_known_to(row: Option<&Row>, model: &str) -> String {
    let vendor = Row::of_model(model).into_iter().find_map(|vendor| vendor.namespace);
    with_namespace(row, vendor, model)
}

fn with_namespace(row: Option<&Row>, namespace: Option<&str>, model: &str) -> String {
    let wanted = row.is_some_and(|row| row.quirks.contains(&Quirk::Namespaces));
    match namespace.filter(|_| wanted && !model.contains('/')) {
        Some(namespace) => format!("{namespace}/{model}"),
        None => model.to_owned(),
    }
}

struct Finder<'a> {
    name: &'a str,
    providers: &'a BTreeMap<String, Provider>,
    env: &'a Env<'a>,
}

impl<'a> Finder<'a> {
    /// `anthropic/claude-haiku-5-5` is also what gateways call that model, so one stands in for a
    /// vendor that is not set up at all.
    fn named(&self, row: &Row, model: &str) -> Result<String, SetupError> {
        if row.namespace.is_some()
            && !Service::of(row.name, self.providers).has_key(self.env)
            && let Some(gateway) = self.one(|it| is(it, Kind::Gateway))?
        {
            let model = with_namespace(gateway.row, row.namespace, model);
            return Ok(format!("{}/{model}", gateway.name));
        }
        Ok(self.name.to_owned())
    }

    /// Such as `meta-llama/llama-4-scout`. A slip in a provider's name must not send a chat
    /// elsewhere, so it is an error.
    fn namespaced(&self, first: &str) -> Result<String, SetupError> {
        let unknown = || SetupError::UnknownProvider(first.to_owned());
        let mut names = ROWS.iter().map(|row| row.name).chain(self.tables().map(|it| it.name));
        if names.any(|name| strsim::osa_distance(name, &first.to_lowercase()) <= 1) {
            return Err(unknown());
        }
        let is_vendor = ROWS.iter().any(|row| row.namespace == Some(first));
        let mut found = self.sole(self.tables().filter(|it| it.row.is_some() && serves_any(it)))?;
        if found.is_none() && is_vendor {
            found = self.one(|it| is(it, Kind::Gateway))?;
        }
        Ok(format!("{}/{}", found.ok_or_else(unknown)?.name, self.name))
    }

    fn bare(&self) -> Result<String, SetupError> {
        let mut makers = Row::of_model(self.name);
        if makers.iter().any(|row| row.protocol == Protocol::Bedrock) {
            let table = self.tables().filter(|it| it.protocol() == Some(Protocol::Bedrock));
            let table = self.sole(table.filter(|_| !self.providers.contains_key("bedrock")))?;
            return Ok(format!("{}/{}", table.map_or("bedrock", |it| it.name), self.name));
        }
        // A tag, as in `qwen3:8b`, is never a vendor's.
        makers.retain(|_| !self.name.contains(':'));
        let mut found = self.one(|it| it.row.is_some_and(|row| makers.contains(&row)))?;
        if found.is_none() {
            found = self.sole(self.tables().filter(serves_any))?;
        }
        if found.is_none() {
            found = self.one(|it| is(it, Kind::Gateway))?;
        }
        match (found, makers.first()) {
            (Some(it), _) => Ok(format!("{}/{}", it.name, as_known_to(it.row, self.name))),
            // Setting it up says which key is missing.
            (None, Some(maker)) => Ok(format!("{}/{}", maker.name, self.name)),
            (None, None) => Err(SetupError::Name(self.name.to_owned())),
        }
    }

    fn tables(&self) -> impl Iterator<Item = Service<'a>> {
        self.providers.keys().map(|name| Service::of(name, self.providers))
    }

    /// The provider that fits: of those in the config, else of those that have a key in the
    /// environment.
    fn one(&self, fits: impl Fn(&Service<'_>) -> bool) -> Result<Option<Service<'a>>, SetupError> {
        let usable = |it: &Service<'_>| it.has_key(self.env) || it.at_home().is_none();
        let usable = self.tables().filter(|it| fits(it) && usable(it));
        if let Some(table) = self.sole(usable)? {
            return Ok(Some(table));
        }
        let rows = ROWS.iter().map(|row| Service::of(row.name, self.providers));
        let mut keyed: Vec<_> = rows.filter(|it| fits(it) && it.has_key(self.env)).collect();
        // Two doors to one service are no choice.
        keyed.dedup_by_key(|it| it.row.map(|row| row.key_variables));
        self.sole(keyed.into_iter())
    }

    fn sole(
        &self,
        fitting: impl Iterator<Item = Service<'a>>,
    ) -> Result<Option<Service<'a>>, SetupError> {
        let mut fitting: Vec<_> = fitting.collect();
        if fitting.len() > 1 {
            let providers = fitting.iter().map(|it| it.name.to_owned()).collect();
            return Err(SetupError::Ambiguous { model: self.name.to_owned(), providers });
        }
        Ok(fitting.pop())
    }
}

fn is(service: &Service<'_>, kind: Kind) -> bool {
    service.row.is_some_and(|row| row.kind == kind)
}

/// Whether it may have a model of any name.
fn serves_any(service: &Service<'_>) -> bool {
    match service.row {
        Some(row) => row.kind != Kind::Vendor,
        None => {
            service.settings.api_base.is_some() && service.protocol() != Some(Protocol::Bedrock)
        }
    }
}
