//! Reads typed values out of a parsed file, noting every mistake instead of stopping at the first.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use secrecy::{ExposeSecret, SecretString};
use toml_edit::{TableLike, Value};
use url::Url;

use crate::expand::{Env, Reference, expand};
use crate::problem::{Problem, closest};
use crate::source::Source;

/// What an SSM parameter holds.
const MAX_SECRET_BYTES: usize = 4096;

pub(crate) struct Reader<'a> {
    pub source: &'a Source,
    pub env: Env,
    pub secrets: &'a BTreeMap<String, SecretString>,
    pub notes: RefCell<Notes>,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub mistakes: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The names in every `${secret:NAME}` that was read.
    pub referenced: BTreeSet<String>,
    /// By the path of their key.
    pub credentials: BTreeMap<Vec<String>, Credential>,
    /// The keys whose text was read as an ordinary setting.
    pub plain: BTreeSet<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct Credential {
    /// Where it belongs in the secret store.
    pub name: String,
    pub value: SecretString,
}

impl Reader<'_> {
    pub(crate) fn root(&self) -> Section<'_> {
        let table = self.source.document.as_table();
        Section { reader: self, path: Vec::new(), table, known: Vec::new() }
    }
}

/// A table. The keys that are asked for are the keys that it may have.
pub(crate) struct Section<'a> {
    reader: &'a Reader<'a>,
    path: Vec<String>,
    table: &'a dyn TableLike,
    known: Vec<&'static str>,
}

impl<'a> Section<'a> {
    pub(crate) fn optional(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.known.push(key);
        self.field(key)
    }

    pub(crate) fn required(&mut self, key: &'static str, what: &str) -> Option<Field<'a>> {
        let field = self.optional(key);
        if field.is_none() {
            let problem = self.reader.source.problem(&self.below(key), format!("missing: {what}"));
            self.reader.notes.borrow_mut().mistakes.push(problem);
        }
        field
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    /// For a table whose keys are names that the user chose.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> {
        self.table.iter().filter_map(|(key, _)| Some((key, self.field(key)?)))
    }

    /// Reports the keys that nobody asked for.
    pub(crate) fn finish(self) {
        for (key, field) in self.entries().filter(|(key, _)| !self.known.contains(key)) {
            let advice = match closest(key, self.known.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if key == "owners" => "`owners` goes above the first [table]".to_owned(),
                None => format!("the keys here are {}", self.known.join(", ")),
            };
            field.refuse::<()>(format!("unknown key; {advice}"));
        }
    }

    fn field(&self, key: &str) -> Option<Field<'a>> {
        let (written, item) = self.table.get_key_value(key)?;
        let span = written.span().or_else(|| item.span());
        let (value, table) = (item.as_value(), item.as_table_like());
        let (path, kind) = (self.below(key), item.type_name());
        Some(Field { reader: self.reader, path, span, kind, value, table })
    }

    fn below(&self, key: &str) -> Vec<String> {
        self.path.iter().cloned().chain([key.to_owned()]).collect()
    }
}

/// A key's value. Each conversion gives `None` only after noting a mistake.
pub(crate) struct Field<'a> {
    reader: &'a Reader<'a>,
    path: Vec<String>,
    span: Option<Range<usize>>,
    kind: &'static str,
    value: Option<&'a Value>,
    table: Option<&'a dyn TableLike>,
}

impl<'a> Field<'a> {
    pub(crate) fn refuse<T>(&self, message: impl Into<String>) -> Option<T> {
        self.reader.notes.borrow_mut().mistakes.push(self.problem(message));
        None
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.reader.notes.borrow_mut().warnings.push(self.problem(message));
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        let offset = self.span.as_ref().map_or(0, |span| span.start);
        self.reader.source.problem_at(offset, &self.path, message)
    }

    fn expected<T>(&self, what: &str) -> Option<T> {
        let article = if self.kind.starts_with(['a', 'i']) { "an" } else { "a" };
        self.refuse(format!("expected {what}, found {article} {}", self.kind))
    }

    pub(crate) fn section(&self) -> Option<Section<'a>> {
        let table = self.table.or_else(|| self.expected("a table"))?;
        Some(Section { reader: self.reader, path: self.path.clone(), table, known: Vec::new() })
    }

    /// The items that `read` accepts.
    pub(crate) fn list<T>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        let array = self.value.and_then(Value::as_array);
        let items = array.or_else(|| self.expected("a list in [brackets]"))?.iter();
        let fields = items.map(|value| Field {
            reader: self.reader,
            path: self.path.clone(),
            span: value.span(),
            kind: value.type_name(),
            value: Some(value),
            table: value.as_inline_table().map(|table| table as &dyn TableLike),
        });
        Some(fields.filter_map(|field| read(&field)).collect())
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        self.value.and_then(Value::as_bool).or_else(|| self.expected("true or false"))
    }

    pub(crate) fn count(&self, allowed: RangeInclusive<u32>) -> Option<u32> {
        let number = self.value.and_then(Value::as_integer);
        let number = u32::try_from(number.or_else(|| self.expected("a whole number"))?).ok();
        number.filter(|number| allowed.contains(number)).or_else(|| {
            self.refuse(format!("must be from {} to {}", allowed.start(), allowed.end()))
        })
    }

    /// A whole number or a fraction that is not negative. `inf` is one.
    pub(crate) fn amount(&self) -> Option<f64> {
        let number = self.value.and_then(|it| it.as_float().or(it.as_integer().map(|n| n as f64)));
        number.filter(|number| *number >= 0.0).or_else(|| self.expected("a number, 0 or more"))
    }

    pub(crate) fn string(&self) -> Option<String> {
        self.reader.notes.borrow_mut().plain.insert(self.path.clone());
        self.expanded(|_| Err("only a credential may use `${secret:NAME}`".to_owned()))
    }

    /// Any value that JSON can hold.
    pub(crate) fn json(&self) -> Option<serde_json::Value> {
        match (self.value, self.table) {
            (_, Some(_)) => {
                let members = self.section()?.entries().collect::<Vec<_>>().into_iter();
                Some(members.filter_map(|(key, field)| Some((key, field.json()?))).collect())
            }
            (Some(Value::Array(_)), _) => self.list(Self::json).map(Into::into),
            (Some(Value::String(_)), _) => self.string().map(Into::into),
            (Some(Value::Boolean(flag)), _) => Some((*flag.value()).into()),
            (Some(Value::Integer(number)), _) => Some((*number.value()).into()),
            (Some(Value::Float(number)), _) if number.value().is_finite() => {
                Some((*number.value()).into())
            }
            _ => self.expected("a string, a number, true, false, a [list] or a {table}"),
        }
    }

    /// A platform's id, which for some platforms is a number.
    pub(crate) fn id(&self) -> Option<String> {
        self.value.and_then(Value::as_integer).map(|id| id.to_string()).or_else(|| self.string())
    }

    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let word = self.string()?;
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word));
        chosen.map(|(_, choice)| *choice).or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.refuse(format!("must be one of {}", names.join(", ")))
        })
    }

    pub(crate) fn url(&self) -> Option<Url> {
        self.url_in(&self.string()?)
    }

    /// `text` is this field's value, however it was read.
    pub(crate) fn url_in(&self, text: &str) -> Option<Url> {
        match Url::parse(text) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                self.refuse("a URL here may not hold a user name or password")
            }
            Ok(url) if matches!(url.scheme(), "http" | "https") => Some(url),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                self.refuse("not a URL: it must start with https:// or http://")
            }
            Err(error) => self.refuse(format!("not a URL: {error}")),
        }
    }

    /// `folder` is where the secret store keeps this table's credentials.
    pub(crate) fn credential(&self, folder: &str) -> Option<SecretString> {
        let value = self.expanded(|name| {
            self.reader.notes.borrow_mut().referenced.insert(name.to_owned());
            let stored = self.reader.secrets.get(name).map(|secret| secret.expose_secret().into());
            stored.ok_or_else(|| format!("the secret `{name}` is not stored"))
        })?;
        if value.len() > MAX_SECRET_BYTES {
            return self.refuse("is longer than 4,096 bytes");
        }
        let value = SecretString::from(value);
        let name = format!("{folder}/{}", self.path.last()?);
        let credential = Credential { name, value: value.clone() };
        self.reader.notes.borrow_mut().credentials.insert(self.path.clone(), credential);
        Some(value)
    }

    fn expanded(&self, secret: impl Fn(&str) -> Result<String, String>) -> Option<String> {
        let written = self.value.and_then(Value::as_str);
        let written = written.or_else(|| self.expected("a string in quotes"))?;
        let expanded = expand(written, |reference| match reference {
            Reference::Variable(name) => variable(self.reader.env, name),
            Reference::Secret(name) => secret(name),
        });
        // Pasted values and variables read from files often end in a space or a line break.
        match expanded.as_deref().map(str::trim) {
            Ok("") => self.refuse("is empty"),
            Ok(text) if text.contains(char::is_control) => {
                self.refuse("holds a line break or another control character")
            }
            Ok(text) => Some(text.to_owned()),
            Err(reason) => self.refuse(reason),
        }
    }
}

pub(crate) fn variable(env: Env, name: &str) -> Result<String, String> {
    env(name).ok_or_else(|| format!("the environment variable `{name}` is not set"))
}

/// Channel and provider names appear in URLs, session keys, folders and secret names.
pub(crate) fn check_name(name: &str) -> Result<(), &'static str> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
    if name.len() <= 32 && name.starts_with(char::is_alphanumeric) && name.chars().all(plain) {
        Ok(())
    } else {
        Err(
            "a name is 1 to 32 lower-case letters, digits, `-` and `_`, and starts with neither mark",
        )
    }
}
