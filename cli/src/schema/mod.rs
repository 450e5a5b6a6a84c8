//! The config's JSON Schema and its reference page, both made from the one description in
//! [`keys`]. cli/tests/cli/schema.rs holds that description to what the config's reader takes.

mod channels;
mod keys;
mod page;

use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

pub(crate) use page::reference;

struct Key {
    name: &'static str,
    kind: Kind,
    /// Whole sentences, with no links.
    about: &'static str,
    unset: Unset,
    /// For a table: the page of docs/ that says more.
    page: Option<&'static str>,
}

enum Kind {
    Text,
    /// A string that may be a `${secret:NAME}`.
    Credential,
    /// A string or a whole number.
    Id,
    Flag,
    Count(RangeInclusive<u32>),
    /// A number that is not negative.
    Amount,
    Choice(&'static [&'static str]),
    List(&'static Kind),
    /// A table whose keys the user chooses.
    Map(&'static Kind),
    Any,
    Table(Vec<Key>),
    /// Tables whose names the user chooses.
    Named(Vec<Key>),
}

/// What it means to leave a key out.
enum Unset {
    Nothing,
    Mistake,
    Value(Value),
    Words(&'static str),
}

fn key(name: &'static str, kind: Kind, about: &'static str) -> Key {
    Key { name, kind, about, unset: Unset::Nothing, page: None }
}

impl Key {
    fn required(self) -> Self {
        Self { unset: Unset::Mistake, ..self }
    }

    fn or(self, default: impl Into<Value>) -> Self {
        Self { unset: Unset::Value(default.into()), ..self }
    }

    fn or_words(self, default: &'static str) -> Self {
        Self { unset: Unset::Words(default), ..self }
    }

    fn see(self, page: &'static str) -> Self {
        Self { page: Some(page), ..self }
    }

    fn schema(&self) -> Value {
        let mut schema = self.kind.schema();
        let mut description = self.about.to_owned();
        match &self.unset {
            Unset::Value(value) => drop(schema.insert("default".into(), value.clone())),
            Unset::Words(words) => description += &format!(" Default: {words}."),
            Unset::Nothing | Unset::Mistake => {}
        }
        schema.insert("description".into(), description.into());
        schema.into()
    }
}

impl Kind {
    fn schema(&self) -> Map<String, Value> {
        members(match self {
            Self::Text | Self::Credential => json!({ "type": "string" }),
            Self::Id => json!({ "type": ["string", "integer"] }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Count(range) => {
                json!({ "type": "integer", "minimum": range.start(), "maximum": range.end() })
            }
            Self::Amount => json!({ "type": "number", "minimum": 0 }),
            Self::Choice(words) => json!({ "type": "string", "enum": words }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
            Self::Map(value) => json!({ "type": "object", "additionalProperties": value.schema() }),
            Self::Any => json!({}),
            Self::Table(keys) => table(keys).into(),
            Self::Named(keys) => json!({ "type": "object", "additionalProperties": table(keys) }),
        })
    }
}

fn table(keys: &[Key]) -> Map<String, Value> {
    let properties = Map::from_iter(keys.iter().map(|key| (key.name.to_owned(), key.schema())));
    let mut table = members(
        json!({ "type": "object", "properties": properties, "additionalProperties": false }),
    );
    let required = keys.iter().filter(|key| matches!(key.unset, Unset::Mistake));
    let required = Vec::from_iter(required.map(|key| key.name));
    table.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    table
}

fn members(object: Value) -> Map<String, Value> {
    if let Value::Object(members) = object { members } else { Map::new() }
}

/// In draft 7, which every editor's TOML support reads.
pub(crate) fn json_schema() -> Value {
    let head = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Dormouse's config.toml",
    });
    let mut schema = Value::Object(members(head).into_iter().chain(table(&keys::all())).collect());
    // The same whether or not some crate has asked serde_json to keep the order of insertion.
    schema.sort_all_objects();
    schema
}
