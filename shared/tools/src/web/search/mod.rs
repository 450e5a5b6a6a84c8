//! `web_search`. A service's address comes from the config, so it is trusted and not guarded.

mod brave;
mod duckduckgo;
mod searxng;
mod tavily;

use std::time::Duration;

use async_trait::async_trait;
use dormouse_config::{SearchConfig, SearchProvider};
use dormouse_core::ports::{Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use dormouse_core::text::{self, one_line};
use dormouse_net::NetError;
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::fence;
use crate::arguments;
use crate::blocking::off_thread;

/// What Brave takes, which is the least of the four.
const MAX_QUERY_CHARS: usize = 400;
const MAX_QUERY_WORDS: usize = 50;
const MAX_RESULTS: usize = 10;
/// With it, that many results fit in a tool's result.
const MAX_URL_BYTES: usize = 800;
const MAX_ANSWER_BYTES: u64 = 2 << 20;
const TIMEOUT: Duration = Duration::from_secs(20);
/// Brave's smallest plan takes one search a second.
const USUAL_WAIT: Duration = Duration::from_millis(1_100);
const MAX_WAIT: Duration = Duration::from_secs(5);

/// One search service.
struct Service {
    name: &'static str,
    api_base: &'static str,
    path: &'static str,
    request: fn(&Client, url: &str, key: &str, &Query) -> RequestBuilder,
    read: fn(StatusCode, body: &str) -> Result<Vec<Hit>, Fault>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Query {
    #[serde(rename = "query")]
    words: String,
    #[serde(default = "usual_count")]
    count: usize,
    #[serde(alias = "time_range")]
    time_range: Option<String>,
}

fn usual_count() -> usize {
    5
}

impl Query {
    /// `d`, `w`, `m` or `y`.
    fn time_letter(&self) -> Option<char> {
        self.time_range.as_ref()?.chars().next()
    }
}

struct Hit {
    title: String,
    url: String,
    snippet: String,
    date: String,
}

impl Hit {
    /// Given a service's names for the last two fields. What is missing or not text is empty.
    fn all(results: &[Value], snippet: &str, date: &str) -> Vec<Self> {
        let hit = |result: &Value| {
            let [title, url, snippet, date] = ["title", "url", snippet, date]
                .map(|name| result.get(name).and_then(Value::as_str).unwrap_or_default().into());
            Self { title, url, snippet, date }
        };
        results.iter().map(hit).collect()
    }
}

enum Fault {
    Key,
    Quota,
    Busy,
    /// What is wrong, and what to do about it.
    Known(&'static str),
    /// With the service's own words.
    Other(String),
    Unreadable,
}

impl Fault {
    /// For a status that has no meaning of the service's own.
    fn of(status: StatusCode, body: &str) -> Self {
        match status.as_u16() {
            429 | 502..=504 => Self::Busy,
            300..=399 | 404 | 405 => Self::Unreadable,
            _ => Self::Other(format!("{status}: {body}")),
        }
    }

    fn explain(self, service: &str) -> ToolError {
        let words = match self {
            Self::Key => {
                "refused the key. The owner must correct `api_key` under [tools.web_search]."
            }
            Self::Quota => {
                "says that the plan's searches are used up. The owner can raise its limit, or set another `provider` under [tools.web_search]."
            }
            Self::Busy => "is busy, or limits how often it is asked. Try again in a minute.",
            Self::Unreadable => {
                "did not answer with search results. The owner should check `provider` and `api_base` under [tools.web_search]."
            }
            Self::Known(words) => words,
            Self::Other(said) => &format!("failed.\n{}", fence(&one_line(&said, 400))),
        };
        ToolError(format!("{service} {words}"))
    }
}

fn from_json<T: DeserializeOwned>(body: &str) -> Result<T, Fault> {
    serde_json::from_str(body).map_err(|_| Fault::Unreadable)
}

pub(super) struct WebSearch {
    config: SearchConfig,
    /// Every service limits bursts, and a model often asks several things at once.
    turn: Mutex<()>,
}

impl WebSearch {
    pub(super) fn new(config: SearchConfig) -> Self {
        Self { config, turn: Mutex::new(()) }
    }

    /// Asks once more if the service says that it was asked too soon.
    async fn ask(
        &self,
        service: &Service,
        query: &Query,
    ) -> Result<(StatusCode, String), NetError> {
        let base = self.config.api_base.as_ref().map_or(service.api_base, |base| base.as_str());
        let base = base.trim_end_matches('/').trim_end_matches(service.path.trim_end_matches('/'));
        let url = format!("{base}{}", service.path);
        let key = self.config.api_key.as_ref().map_or("", |key| key.expose_secret());
        let client = dormouse_net::client()?;
        let send = || (service.request)(client, &url, key, query).timeout(TIMEOUT).send();

        let _turn = self.turn.lock().await;
        let mut response = send().await?;
        let wait = dormouse_net::retry_after(response.headers()).unwrap_or(USUAL_WAIT);
        if response.status() == StatusCode::TOO_MANY_REQUESTS && wait <= MAX_WAIT {
            tokio::time::sleep(wait).await;
            response = send().await?;
        }
        let status = response.status();
        let body = text::decode(&dormouse_net::read_body(response, MAX_ANSWER_BYTES).await?);
        Ok((status, if key.is_empty() { body } else { body.replace(key, "[redacted]") }))
    }
}

#[async_trait]
impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "web_search",
            "Search the web. Gives titles, URLs and snippets.",
            &["query"],
            json!({
                "query": { "type": "string" },
                "count": { "type": "integer", "minimum": 1, "maximum": MAX_RESULTS },
                "timeRange": { "type": "string", "enum": ["day", "week", "month", "year"] },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    async fn run(&self, arguments: Value, _: &ToolContext<'_>) -> Result<ToolOutput, ToolError> {
        let mut query: Query = arguments::parse(arguments)?;
        query.words = one_line(&query.words, MAX_QUERY_CHARS);
        if !(1..=MAX_QUERY_WORDS).contains(&query.words.split_whitespace().count())
            || query.words.chars().count() > MAX_QUERY_CHARS
        {
            return Err(ToolError(format!(
                "A query has 1 to {MAX_QUERY_WORDS} words, and at most {MAX_QUERY_CHARS} characters."
            )));
        }
        let service = match self.config.provider {
            SearchProvider::DuckDuckGo => &duckduckgo::SERVICE,
            SearchProvider::Brave => &brave::SERVICE,
            SearchProvider::Tavily => &tavily::SERVICE,
            SearchProvider::Searxng => &searxng::SERVICE,
        };
        let (status, body) = self.ask(service, &query).await.map_err(|error| {
            ToolError(format!(
                "{} gave no answer: {error}. Try again; if it lasts, the owner should check \
                 [tools.web_search].",
                service.name
            ))
        })?;
        let read = service.read;
        let hits = off_thread(move || read(status, &body)).await?;
        Ok(list(hits.map_err(|fault| fault.explain(service.name))?, query.count).into())
    }
}

fn list(hits: Vec<Hit>, count: usize) -> String {
    // An address that was cut would lead nowhere.
    let hits = hits.iter().filter(|hit| (1..=MAX_URL_BYTES).contains(&hit.url.len()));
    let entries = hits.map(|Hit { title, url, snippet, date }| {
        let lines = [(title, 150), (url, MAX_URL_BYTES), (date, 30), (snippet, 500)];
        let lines = lines.map(|(text, max_chars)| one_line(text, max_chars));
        lines.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n   ")
    });
    let entries: Vec<_> =
        (1..=count).zip(entries).map(|(number, entry)| format!("{number}. {entry}")).collect();
    if entries.is_empty() {
        return "No results. Try other or fewer words.".into();
    }
    fence(&entries.join("\n"))
}
