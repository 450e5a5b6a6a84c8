//! JSON as nanobot takes it: keys in camelCase or snake_case, and numbers and flags as strings too.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};

/// Without case or underscores.
pub(crate) fn plain(key: &str) -> String {
    key.replace('_', "").to_ascii_lowercase()
}

/// The value at a dotted path, unless it is null.
pub(crate) fn get<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let found = path.split('.').try_fold(value, |value, key| {
        let key = plain(key);
        value.as_object()?.iter().find(|(name, _)| plain(name) == key).map(|(_, value)| value)
    });
    found.filter(|value| !value.is_null())
}

pub(crate) fn text_at(value: &Value, path: &str) -> Option<String> {
    get(value, path).and_then(text)
}

/// `None` if it is blank.
pub(crate) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(_) => number(value).map(|number| number.to_string()),
        _ => None,
    }
}

pub(crate) fn number(value: &Value) -> Option<i64> {
    let float = || value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    value.as_i64().or_else(|| float().filter(|it| it.fract() == 0.0).map(|it| it as i64))
}

pub(crate) fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| match text(value)?.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    })
}

pub(crate) fn list(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().filter(|item| *item != "").map(text).collect()
}

/// One with no offset is in `zone`.
pub(crate) fn time(written: &str, zone: &TimeZone) -> Option<Timestamp> {
    written.parse().ok().or_else(|| zone.to_timestamp(written.parse::<DateTime>().ok()?).ok())
}

/// A table of the config, if there is one. What is read from it is taken out, so that what is
/// left in the end is what nothing has used.
pub(crate) struct Fields<'a>(Option<&'a mut Map<String, Value>>);

impl<'a> Fields<'a> {
    pub(crate) fn of(value: &'a mut Value) -> Self {
        Self(value.as_object_mut())
    }

    pub(crate) fn section(&mut self, key: &str) -> Fields<'_> {
        let mut members = self.0.iter_mut().flat_map(|members| members.iter_mut());
        Fields(
            members.find(|(name, _)| plain(name) == plain(key)).and_then(|it| it.1.as_object_mut()),
        )
    }

    pub(crate) fn sections(&mut self) -> Vec<(String, Fields<'_>)> {
        let members = self.0.iter_mut().flat_map(|members| members.iter_mut());
        let tables = members.filter(|(_, value)| value.is_object());
        tables.map(|(name, value)| (name.clone(), Fields::of(value))).collect()
    }

    /// A value that `read` refuses stays.
    pub(crate) fn take<T>(&mut self, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let members = self.0.as_mut()?;
        let (name, value) = members.iter().find(|(name, _)| plain(name) == plain(key))?;
        let (name, taken) = (name.clone(), read(value)?);
        members.remove(&name);
        Some(taken)
    }

    pub(crate) fn text(&mut self, key: &str) -> Option<String> {
        self.take(key, text)
    }

    pub(crate) fn number(&mut self, key: &str) -> Option<i64> {
        self.take(key, number)
    }

    pub(crate) fn flag(&mut self, key: &str) -> Option<bool> {
        self.take(key, flag)
    }

    pub(crate) fn list(&mut self, key: &str) -> Option<Vec<String>> {
        self.take(key, list)
    }

    /// Of names and texts, less those that are blank. `None` if none is left.
    pub(crate) fn texts(&mut self, key: &str) -> Option<Value> {
        let members = self.take(key, |value| value.as_object().cloned())?.into_iter();
        let members = members.filter_map(|(name, value)| Some((name, text(&value)?.into())));
        Some(Map::from_iter(members)).filter(|members| !members.is_empty()).map(Value::Object)
    }

    pub(crate) fn take_all(&mut self) -> Map<String, Value> {
        self.0.as_deref_mut().map(std::mem::take).unwrap_or_default()
    }
}
