//! What is known of a server, kept in the table so that a cold process need not ask it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dormouse_config::{McpEndpoint, McpServer};
use dormouse_core::ports::{Condition, Key, Row, Write};
use dormouse_core::{Services, text};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Catalog, FORMAT, Failure, is_newer, row_key};

/// How soon a process without tools sees that another has got them, as after a login.
const REREAD_AFTER: SignedDuration = SignedDuration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Known {
    /// It stays on offer while the server is down, so an outage does not change the prompt.
    Catalog(Catalog),
    /// The server has never been listed.
    Outage { wants_login: bool, tries: u32, retry_at: Timestamp },
}

#[derive(Serialize, Deserialize)]
struct Record {
    v: u32,
    /// A digest of the settings that it holds for.
    settings: String,
    known: Known,
}

pub(crate) struct Cache {
    services: Services,
    key: Key,
    settings: String,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    known: Option<Arc<Known>>,
    read_at: Option<Timestamp>,
}

impl Cache {
    pub(crate) fn new(name: &str, config: &McpServer, services: Services) -> Self {
        let (key, settings) = (row_key(name, "tools"), digest(config));
        Self { services, key, settings, memory: Mutex::default() }
    }

    pub(crate) fn in_memory(&self) -> Option<Arc<Known>> {
        self.memory().known.clone()
    }

    /// Once it has a catalog, it never reads the table again.
    pub(crate) async fn known(&self) -> Option<Arc<Known>> {
        let (now, read_at) = (self.services.clock.now(), self.memory().read_at);
        let recent = read_at.is_some_and(|at| now.duration_since(at).abs() < REREAD_AFTER);
        if !recent && !matches!(self.in_memory().as_deref(), Some(Known::Catalog(_))) {
            let stored = self.row().await.and_then(|row| self.decode(&row));
            self.memory().read_at = Some(now);
            if let Some(stored) = stored {
                self.remember(stored);
            }
        }
        self.in_memory()
    }

    pub(crate) async fn note_catalog(&self, catalog: Catalog) {
        let known = Known::Catalog(catalog);
        if self.in_memory().as_deref() != Some(&known) {
            self.save(known).await;
        }
    }

    /// Each try that fails doubles the pause before the next.
    pub(crate) async fn note_failure(&self, failure: &Failure, earlier_tries: u32) {
        let pause = (FIRST_PAUSE * 2u32.pow(earlier_tries.min(10))).min(LONGEST_PAUSE);
        let retry_at = self.services.clock.now().checked_add(pause).unwrap_or(Timestamp::MAX);
        let wants_login = *failure == Failure::Unauthorized;
        let tries = earlier_tries.saturating_add(1);
        self.save(Known::Outage { wants_login, tries, retry_at }).await;
    }

    pub(crate) async fn forget(&self) {
        *self.memory() = Memory::default();
        self.write(Write::Delete(self.key.clone(), Condition::Any)).await;
    }

    async fn save(&self, known: Known) {
        let old = self.row().await;
        let stored = old.as_ref().and_then(|row| self.decode(row));
        let known = match (&stored, known) {
            (Some(catalog @ Known::Catalog(_)), Known::Outage { .. }) => catalog.clone(),
            (_, known) => known,
        };
        let known = self.remember(known);
        let unchanged = stored.as_ref() == Some(&*known);
        if unchanged || old.as_ref().is_some_and(|row| is_newer(&row.body)) {
            return;
        }
        let record = Record { v: FORMAT, settings: self.settings.clone(), known: (*known).clone() };
        let version = old.map(|row| row.version);
        let (key, body) = (self.key.clone(), json!(record).to_string());
        let row = Row { key, version: version.unwrap_or(0) + 1, body, due: None, expires: None };
        let condition = match record.known {
            Known::Catalog(_) => Condition::Any,
            Known::Outage { .. } => version.map_or(Condition::Absent, Condition::Version),
        };
        self.write(Write::Put(row, condition)).await;
    }

    /// An outage never replaces a catalog.
    fn remember(&self, news: Known) -> Arc<Known> {
        let mut memory = self.memory();
        match (&memory.known, &news) {
            (Some(old), Known::Outage { .. }) if matches!(**old, Known::Catalog(_)) => old.clone(),
            _ => memory.known.insert(Arc::new(news)).clone(),
        }
    }

    fn decode(&self, row: &Row) -> Option<Known> {
        let record: Record = serde_json::from_str(&row.body).ok()?;
        (record.v <= FORMAT && record.settings == self.settings).then_some(record.known)
    }

    // It is only a cache: without the table, the server is asked.

    async fn row(&self) -> Option<Row> {
        let row = self.services.table.get(&self.key).await;
        row.inspect_err(|error| tracing::warn!(%error, "an MCP tool list could not be read"))
            .ok()?
    }

    async fn write(&self, write: Write) {
        if let Err(error) = self.services.table.transact(&[write]).await {
            tracing::warn!(%error, "an MCP tool list could not be saved");
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Covers whatever may change what the server offers, keys included.
fn digest(config: &McpServer) -> String {
    let exposed = |(name, value): (&String, &SecretString)| json!([name, value.expose_secret()]);
    let endpoint = match &config.endpoint {
        McpEndpoint::Remote(it) => {
            json!([it.url, it.sse, Vec::from_iter(it.headers.iter().map(exposed))])
        }
        McpEndpoint::Program(it) => {
            json!([it.command, it.args, it.cwd, Vec::from_iter(it.env.iter().map(exposed))])
        }
    };
    text::digest(json!([endpoint, config.enabled_tools]).to_string())
}
