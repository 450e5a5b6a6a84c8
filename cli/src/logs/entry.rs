//! One line of a log.

use std::fmt::Write;

use clap::ValueEnum;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use crate::chat::printable::printable;

/// What Lambda writes around every invocation.
const ROUTINE: [&str; 4] = ["START ", "END ", "REPORT ", "INIT_START "];
const FAILURES: [&str; 5] =
    ["Status: timeout", "Status: error", "timed out", "panicked", "[ERROR]"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Level {
    #[value(alias = "trace")]
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub at: Timestamp,
    pub level: Level,
    /// A function, or `serve`.
    origin: String,
    message: String,
    fields: Map<String, Value>,
}

impl Entry {
    /// `None` if it says nothing. A line that is not ours counts as written when it `arrived`.
    pub(super) fn parse(origin: &str, line: &str, arrived: Timestamp) -> Option<Self> {
        let (origin, line) = (origin.to_owned(), line.trim());
        let Ok(Value::Object(mut fields)) = serde_json::from_str(line) else {
            let has_failed = FAILURES.iter().any(|words| line.contains(words));
            let is_routine = line.is_empty() || ROUTINE.iter().any(|start| line.starts_with(start));
            let (level, message) =
                (if has_failed { Level::Error } else { Level::Info }, line.into());
            let entry = Self { at: arrived, level, origin, message, fields: Map::new() };
            return (has_failed || !is_routine).then_some(entry);
        };
        let mut take = |name| Some(fields.remove(name)?.as_str()?.to_owned());
        let at = take("timestamp").and_then(|at| at.parse().ok()).unwrap_or(arrived);
        let level = take("level").and_then(|it| Level::from_str(&it, true).ok());
        let message = take("message").unwrap_or_default();
        fields.remove("target");
        if let Some(Value::Object(mut span)) = fields.remove("span") {
            span.remove("name");
            span.extend(fields);
            fields = span;
        }
        Some(Self { at, level: level.unwrap_or(Level::Info), origin, message, fields })
    }

    /// Another of the same moment.
    pub(super) fn beside(&self, message: &str, fields: Value) -> Self {
        let fields = if let Value::Object(fields) = fields { fields } else { Map::new() };
        let (origin, message) = (self.origin.clone(), message.to_owned());
        Self { at: self.at, level: Level::Info, origin, message, fields }
    }

    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name)?.as_str()
    }

    fn level_name(&self) -> String {
        format!("{:?}", self.level).to_uppercase()
    }

    pub(super) fn text(&self, zone: &TimeZone) -> String {
        let at = zone.to_datetime(self.at).strftime("%F %T%.3f");
        let mut line = format!("{at} {:<5} {:<8} {}", self.level_name(), self.origin, self.message);
        for (name, value) in &self.fields {
            let word =
                value.as_str().filter(|it| !it.is_empty() && !it.contains(char::is_whitespace));
            let _ = write!(line, " {name}={}", word.map_or_else(|| value.to_string(), Into::into));
        }
        // Errors quote what platforms and providers said.
        printable(&line).replace('\n', " ")
    }

    pub(super) fn json(&self) -> Value {
        let Self { at, origin, message, fields, .. } = self;
        json!({ "at": at, "level": self.level_name(), "origin": origin, "message": message, "fields": fields })
    }
}
