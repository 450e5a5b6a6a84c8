//! The one session with a server: opened when first needed, and checked before it is used again.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dormouse_config::{MIN_SECRET_BYTES, McpEndpoint, McpServer};
use dormouse_core::renewal::Vault;
use dormouse_net::Redactor;
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;

use crate::cache::{Cache, Known};
use crate::failure::within;
use crate::transport::{self, Connection};
use crate::{Catalog, Failure, Host, catalog, oauth};

/// After this, the tools are listed before the next call. That keeps the cache current, and finds
/// a dead session with a request that is safe to lose.
const TRUSTED_FOR: SignedDuration = SignedDuration::from_secs(30);
/// A remote session may hold a stream open, and reopen it without end. A program is kept, since it
/// is slow to start and may hold the user's state.
const IDLE_LIMIT: Duration = Duration::from_secs(15 * 60);
const CHECK_WAIT: Duration = Duration::from_secs(10);
const LONGEST_CONNECT: Duration = Duration::from_secs(60);
/// The other variables of a program are settings, such as folders, that results may name.
const SECRET_NAMES: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "COOKIE"];

pub(crate) struct Link {
    pub name: String,
    pub prefix: String,
    pub config: McpServer,
    pub host: Host,
    pub cache: Cache,
    session: Arc<Slot>,
}

/// With the time when it was last checked.
type Slot = Mutex<Option<(Arc<Session>, Timestamp)>>;

pub(crate) struct Session {
    pub connection: Connection,
    pub redactor: Redactor,
    pub token: Option<SecretString>,
    /// Set when a request fails, so that the session is checked before the next.
    pub doubted: AtomicBool,
}

impl Link {
    pub(crate) fn new(name: &str, config: McpServer, host: Host) -> Self {
        Self {
            name: name.to_owned(),
            prefix: format!("mcp_{name}_"),
            cache: Cache::new(name, &config, host.services.clone()),
            config,
            host,
            session: Arc::default(),
        }
    }

    pub(crate) fn is_out_of_reach(&self) -> bool {
        self.host.deployed && matches!(self.config.endpoint, McpEndpoint::Program(_))
    }

    pub(crate) fn explain(&self, failure: &Failure) -> String {
        let (name, stack) = (&self.name, if self.host.deployed { " --stack NAME" } else { "" });
        let advice = match failure {
            Failure::Unauthorized if self.vault().is_some() => {
                format!("; the owner must run `dormouse{stack} mcp login {name}`, or give it a key")
            }
            Failure::Unauthorized => "; the owner must check its `Authorization` header".into(),
            _ => String::new(),
        };
        format!("MCP server `{name}`: {failure}{advice}")
    }

    pub(crate) fn vault(&self) -> Option<Vault> {
        match &self.config.endpoint {
            McpEndpoint::Remote(remote) if transport::takes_login(remote) => {
                Some(oauth::vault(&self.name, remote.url.as_str(), &self.host))
            }
            _ => None,
        }
    }

    pub(crate) async fn close(&self) {
        self.session.lock().await.take();
    }

    /// It makes no call, so it may be tried again freely. `refused` is a token to be replaced.
    pub(crate) async fn session(
        &self,
        refused: Option<&SecretString>,
    ) -> Result<Arc<Session>, Failure> {
        if self.is_out_of_reach() {
            return Err(Failure::LocalOnly);
        }
        let mut slot = self.session.lock().await;
        let now = || self.host.services.clock.now();
        slot.take_if(|(session, _)| session.connection.is_transport_closed());
        if let Some((session, checked)) = &*slot
            && now().duration_since(*checked).abs() < TRUSTED_FOR
            && !session.doubted.load(Ordering::Relaxed)
        {
            return Ok(session.clone());
        }
        let token = self.token(refused).await?;
        let (session, catalog) = match self.reuse(slot.take(), token.as_ref()).await {
            Some(reused) => reused,
            None => match self.open(token.clone()).await {
                Err(Failure::Unauthorized) if token.is_some() && refused.is_none() => {
                    self.open(self.token(token.as_ref()).await?).await?
                }
                opened => opened?,
            },
        };
        let checked = now();
        *slot = Some((session.clone(), checked));
        if matches!(self.config.endpoint, McpEndpoint::Remote(_)) {
            tokio::spawn(close_if_idle(Arc::downgrade(&self.session), checked));
        }
        self.cache.note_catalog(catalog).await;
        Ok(session)
    }

    async fn token(&self, refused: Option<&SecretString>) -> Result<Option<SecretString>, Failure> {
        let Some(vault) = self.vault() else { return Ok(None) };
        oauth::token(&vault, refused).await
    }

    async fn reuse(
        &self,
        old: Option<(Arc<Session>, Timestamp)>,
        token: Option<&SecretString>,
    ) -> Option<(Arc<Session>, Catalog)> {
        let (session, _) = old?;
        if session.token.as_ref().map(|it| it.expose_secret()) != token.map(|it| it.expose_secret())
        {
            return None;
        }
        let listed = self.survey(&session.connection, &session.redactor);
        let catalog = within(self.config.timeout.min(CHECK_WAIT), listed).await.ok()?;
        session.doubted.store(false, Ordering::Relaxed);
        Some((session, catalog))
    }

    async fn open(&self, token: Option<SecretString>) -> Result<(Arc<Session>, Catalog), Failure> {
        let redactor = self.redactor(token.as_ref())?;
        let known = self.cache.in_memory();
        let handshake = matches!(known.as_deref(), Some(Known::Catalog(it)) if it.handshake);
        let opened = within(self.config.timeout.min(LONGEST_CONNECT), async {
            let endpoint = &self.config.endpoint;
            let connection =
                Box::pin(transport::connect(endpoint, token.as_ref(), handshake)).await?;
            let catalog = self.survey(&connection, &redactor).await?;
            Ok((connection, catalog))
        });
        let (connection, catalog) = opened.await.map_err(|failure| failure.cleaned(&redactor))?;
        Ok((Arc::new(Session { connection, redactor, token, doubted: false.into() }), catalog))
    }

    async fn survey(
        &self,
        connection: &Connection,
        redactor: &Redactor,
    ) -> Result<Catalog, Failure> {
        let enabled = self.config.enabled_tools.as_deref();
        Box::pin(catalog::survey(connection, &self.prefix, enabled, redactor)).await
    }

    pub(crate) fn redactor(&self, token: Option<&SecretString>) -> Result<Redactor, Failure> {
        let mut secrets: Vec<String> = match &self.config.endpoint {
            McpEndpoint::Remote(remote) => {
                // After a scheme such as `Bearer`, the key may come back alone.
                let keys = secret_values(&remote.headers).chain(&remote.client_secret);
                let keys = keys.filter_map(|value| value.expose_secret().split(' ').next_back());
                let query = remote.url.query_pairs().map(|(_, value)| value.into_owned());
                let path = remote.url.path().split('/').map(str::to_owned);
                let in_url = query.chain(path).filter(|part| looks_like_key(part));
                keys.map(str::to_owned).chain(in_url).collect()
            }
            McpEndpoint::Program(program) => {
                secret_values(&program.env).map(|value| value.expose_secret().to_owned()).collect()
            }
        };
        secrets.extend(token.map(|token| token.expose_secret().to_owned()));
        redactor(secrets.iter().map(String::as_str))
    }
}

async fn close_if_idle(slot: Weak<Slot>, since: Timestamp) {
    tokio::time::sleep(IDLE_LIMIT).await;
    if let Some(slot) = slot.upgrade() {
        slot.lock().await.take_if(|(_, checked)| *checked == since);
    }
}

pub(crate) fn redactor<'a>(secrets: impl Iterator<Item = &'a str>) -> Result<Redactor, Failure> {
    Redactor::new(secrets.filter(|secret| secret.len() >= MIN_SECRET_BYTES)).ok_or_else(|| {
        Failure::Unreachable("its keys are too long to be kept out of results".into())
    })
}

/// The rest are settings, such as a version or a tool's name, which results may well hold.
fn secret_values(named: &BTreeMap<String, SecretString>) -> impl Iterator<Item = &SecretString> {
    named.iter().filter_map(|(name, value)| {
        let (name, text) = (name.to_uppercase(), value.expose_secret());
        let is_one_word = !text.contains([' ', '/', ',']);
        let is_secret = SECRET_NAMES.iter().any(|word| name.contains(word));
        (is_secret || is_one_word && looks_like_key(text)).then_some(value)
    })
}

/// As against the words in a URL, which results have every right to use.
fn looks_like_key(part: &str) -> bool {
    part.len() >= 16 && part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}
