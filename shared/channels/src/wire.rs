//! What every platform needs of HTTP: one call, one download, and what their failures mean.

use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use dormouse_core::ports::{DownloadError, SendError};
use dormouse_net::NetError;
use dormouse_net::json::text_at;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use subtle::ConstantTimeEq;
use url::Url;

pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// For a file, in either direction.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_REPLY_BYTES: u64 = 8 << 20;

/// A platform's answer, whatever its status.
pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Null if the body is not JSON, as from a proxy.
    pub json: Value,
}

impl Reply {
    /// What the status alone says about a call that did not succeed.
    pub(crate) fn failure(&self, reason: String) -> SendError {
        if self.status == StatusCode::TOO_MANY_REQUESTS {
            SendError::Later { reason, after: dormouse_net::retry_after(&self.headers) }
        } else if self.status.is_server_error() || (self.status.is_success() && self.json.is_null())
        {
            SendError::Unknown(reason)
        } else {
            SendError::Refused(reason)
        }
    }
}

/// Text that an answer must hold. Without it, what the call did is not known.
pub(crate) fn required(answer: &Value, pointer: &str) -> Result<String, SendError> {
    let missing = || SendError::Unknown(format!("the platform's answer lacks {pointer}"));
    text_at(answer, pointer).map(str::to_owned).ok_or_else(missing)
}

/// A channel's way out, which is through its proxy if it has one.
pub(crate) struct Http {
    proxy: Option<SecretString>,
    proxied: OnceLock<Result<Client, NetError>>,
}

impl Http {
    pub(crate) fn new(proxy: &Option<SecretString>) -> Self {
        Self { proxy: proxy.clone(), proxied: OnceLock::new() }
    }

    pub(crate) fn client(&self) -> Result<&Client, SendError> {
        let Some(proxy) = &self.proxy else { return dormouse_net::client().map_err(send_error) };
        let build = || dormouse_net::client_through(proxy.expose_secret());
        self.proxied.get_or_init(build).as_ref().map_err(|error| send_error(error.clone()))
    }

    /// One for a single WebSocket.
    pub(crate) fn socket_client(&self) -> Result<Client, SendError> {
        let proxy = self.proxy.as_ref().map(ExposeSecret::expose_secret);
        dormouse_net::socket_client(proxy).map_err(send_error)
    }
}

/// An address from a payload, if it is the platform's: at `api_base`, or by HTTPS on the usual
/// port at one of `hosts`. A host that starts with a dot stands for all below it.
pub(crate) fn is_within(address: &str, api_base: &Url, hosts: &[&str]) -> Option<Url> {
    let url = Url::parse(address).ok()?;
    let host = url.host_str()?;
    let is_listed =
        |listed: &&str| host == *listed || listed.starts_with('.') && host.ends_with(listed);
    let is_theirs = url.scheme() == "https" && url.port().is_none() && hosts.iter().any(is_listed);
    let is_bare = url.username().is_empty() && url.password().is_none();
    (is_bare && (is_theirs || url.origin() == api_base.origin())).then_some(url)
}

/// `segments` below `base`, each escaped, so that no id can alter the path.
pub(crate) fn below(base: &Url, segments: &[&str]) -> Result<Url, SendError> {
    let refused = || SendError::Refused("an id cannot be part of an address".to_owned());
    if segments.iter().any(|segment| matches!(*segment, "" | "." | "..")) {
        return Err(refused());
    }
    let mut url = base.clone();
    url.path_segments_mut().map_err(|()| refused())?.pop_if_empty().extend(segments);
    Ok(url)
}

/// `path` below `base`, which may have a path of its own and a trailing slash.
pub(crate) fn endpoint(base: &Url, path: &str) -> String {
    format!("{}/{path}", base.as_str().trim_end_matches('/'))
}

pub(crate) async fn call(request: RequestBuilder, timeout: Duration) -> Result<Reply, SendError> {
    let response =
        request.timeout(timeout).send().await.map_err(|error| send_error(error.into()))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let body = dormouse_net::read_body(response, MAX_REPLY_BYTES).await.map_err(send_error)?;
    Ok(Reply { status, headers, json: serde_json::from_slice(&body).unwrap_or_default() })
}

/// A file and the headers that it came with. A redirect is a failure.
pub(crate) async fn download(
    request: RequestBuilder,
    max_bytes: u64,
) -> Result<(HeaderMap, Bytes), DownloadError> {
    let sent = request.timeout(TRANSFER_TIMEOUT).send().await;
    let response = sent.map_err(|error| download_error(error.into()))?;
    if !response.status().is_success() {
        return Err(DownloadError::Failed(format!("the platform answered {}", response.status())));
    }
    let headers = response.headers().clone();
    Ok((headers, dormouse_net::read_body(response, max_bytes).await.map_err(download_error)?))
}

pub(crate) fn send_error(error: NetError) -> SendError {
    let reason = error.to_string();
    match error {
        NetError::NotSent(_) => SendError::Later { reason, after: None },
        NetError::Interrupted(_) | NetError::TooLarge(_) => SendError::Unknown(reason),
    }
}

pub(crate) fn download_error(error: NetError) -> DownloadError {
    match error {
        NetError::TooLarge(_) => DownloadError::TooLarge,
        _ => DownloadError::Failed(error.to_string()),
    }
}

/// Compares in constant time. An empty secret matches nothing.
pub(crate) fn is_secret(given: &str, secret: &SecretString) -> bool {
    !given.is_empty() && given.as_bytes().ct_eq(secret.expose_secret().as_bytes()).into()
}

/// For a step that shows nobody anything, or that is safe to repeat: its outcome does not matter.
pub(crate) fn unsent(error: SendError) -> SendError {
    match error {
        SendError::Unknown(reason) => SendError::Later { reason, after: None },
        error => error,
    }
}
