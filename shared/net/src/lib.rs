//! The HTTP clients: [`client`] for addresses in the config, and [`GuardedClient`] for any other.
//!
//! The first follows no redirect, so a token goes only to the host that it was meant for. Neither
//! retries: the runner and the outbox do, because only they know what is safe to repeat.

mod addresses;
mod credentials;
mod guard;
mod guarded;
pub mod json;
mod redact;
mod untrusted;

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Client, ClientBuilder, Response};

pub use addresses::is_public;
pub use guarded::{GuardError, GuardedClient, Reply, Request};
pub use redact::Redactor;
pub use untrusted::{fence, visible};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Never holds a URL, since some platforms put the token in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    /// The server cannot have seen the request.
    #[error("could not connect: {0}")]
    NotSent(String),
    /// The server may have acted on the request.
    #[error("the connection failed: {0}")]
    Interrupted(String),
    #[error("the response is larger than {0} bytes")]
    TooLarge(u64),
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        let not_sent = error.is_connect() || error.is_builder();
        let error = error.without_url();
        let root =
            std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        let cause = root.map(ToString::to_string).unwrap_or_default();
        if not_sent { Self::NotSent(cause) } else { Self::Interrupted(cause) }
    }
}

/// The process's client for configured addresses, built on first use because loading TLS roots is
/// slow. Each request sets its own timeout.
pub fn client() -> Result<&'static Client, NetError> {
    static CLIENT: OnceLock<Result<Client, NetError>> = OnceLock::new();
    CLIENT.get_or_init(|| Ok(builder().build()?)).as_ref().map_err(Clone::clone)
}

/// As [`client`], with every request sent through `proxy`. The caller keeps it.
pub fn client_through(proxy: &str) -> Result<Client, NetError> {
    Ok(builder().proxy(reqwest::Proxy::all(proxy)?).build()?)
}

/// For a WebSocket, which only HTTP/1.1 can be upgraded to.
pub fn socket_client(proxy: Option<&str>) -> Result<Client, NetError> {
    let proxy = proxy.map(reqwest::Proxy::all).transpose()?;
    Ok(proxy.into_iter().fold(builder().http1_only(), ClientBuilder::proxy).build()?)
}

fn builder() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("dormouse/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
}

/// Reads a body, stopping as soon as it is known to exceed `max_bytes`.
pub async fn read_body(mut response: Response, max_bytes: u64) -> Result<Bytes, NetError> {
    if response.content_length().is_some_and(|length| length > max_bytes) {
        return Err(NetError::TooLarge(max_bytes));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if (body.len() + chunk.len()) as u64 > max_bytes {
            return Err(NetError::TooLarge(max_bytes));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

/// `Retry-After`, when it is given in seconds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}
