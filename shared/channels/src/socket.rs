//! A WebSocket to a platform. Its address holds a ticket, so no error here repeats it.

use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use futures::{SinkExt, StreamExt};
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION};
use reqwest::{StatusCode, Upgraded, header};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
pub(crate) use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use url::Url;

use crate::listen::later;
use crate::wire::{self, CALL_TIMEOUT, Http};

/// As for a webhook's body.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1024 * 1024;
/// How long a write, or the answer to a ping, may take before the connection counts as dead.
const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Socket {
    stream: WebSocketStream<Upgraded>,
    ping: Message,
    pub ping_every: Duration,
    pinged: Option<Instant>,
    /// Whether anything has arrived since that ping.
    heard: bool,
}

/// Where to ask for the upgrade, if `address` is the platform's: by TLS at one of `hosts`, or on
/// the host of `api_base` and no less protected than it.
pub(crate) fn address(address: &str, api_base: &Url, hosts: &[&str]) -> Result<Url, SendError> {
    let within = || {
        let rest = address.strip_prefix("ws")?;
        let url = Url::parse(&format!("http{rest}")).ok()?;
        let mut base = api_base.clone();
        base.set_port(url.port()).ok()?;
        wire::is_within(url.as_str(), &base, hosts)
    };
    within().ok_or_else(|| SendError::Refused("the socket's address is not the platform's".into()))
}

impl Socket {
    /// `ping` is sent at once, and then every so often.
    pub(crate) async fn open(
        http: &Http,
        url: Url,
        ping: Message,
        ping_every: Duration,
    ) -> Result<Self, SendError> {
        let upgraded = timeout(CALL_TIMEOUT, upgrade(http, url)).await;
        let upgraded = upgraded.map_err(|_| later("the socket was slow to open"))??;
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let stream = WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(limits)).await;
        Ok(Self { stream, ping, ping_every, pinged: None, heard: true })
    }

    /// The next text or binary message. It fails once the connection is closed or dead.
    pub(crate) async fn next(&mut self) -> Result<Message, SendError> {
        loop {
            let wait = if self.heard { self.ping_every } else { PATIENCE };
            let due = self.pinged.map_or_else(Instant::now, |pinged| pinged + wait);
            if self.heard && due <= Instant::now() {
                self.send(self.ping.clone()).await?;
                (self.pinged, self.heard) = (Some(Instant::now()), false);
                continue;
            }
            // What has arrived is read first, so that our own slowness is not taken for silence.
            let arrived = tokio::select! {
                biased;
                arrived = self.stream.next() => arrived,
                () = sleep_until(due) => match self.heard {
                    true => continue,
                    false => return Err(later("the socket has stopped answering")),
                },
            };
            self.heard = true;
            match arrived.transpose().map_err(broken)? {
                None | Some(Message::Close(_)) => return Err(later("the socket was closed")),
                Some(message @ (Message::Text(_) | Message::Binary(_))) => return Ok(message),
                // The library answers pings.
                Some(_) => {}
            }
        }
    }

    pub(crate) async fn send(&mut self, message: Message) -> Result<(), SendError> {
        let sent = timeout(PATIENCE, self.stream.send(message)).await;
        sent.map_err(|_| later("the socket has stopped reading"))?.map_err(broken)
    }
}

/// Through the HTTP client, which brings the proxy and TLS, and follows no redirect.
async fn upgrade(http: &Http, url: Url) -> Result<Upgraded, SendError> {
    let key = generate_key();
    let request = (http.socket_client()?.get(url))
        .header(CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    let response = request.send().await.map_err(|error| wire::send_error(error.into()))?;
    let (status, headers) = (response.status(), response.headers());
    let accept = headers.get(SEC_WEBSOCKET_ACCEPT);
    if status != StatusCode::SWITCHING_PROTOCOLS
        || accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes()))
    {
        // Feishu gives its reason in a header.
        let cause = headers.get("handshake-msg").and_then(|cause| cause.to_str().ok());
        let cause = cause.map(|cause| format!(": {}", text::one_line(cause, 100)));
        let reason = format!("the socket was refused with {status}{}", cause.unwrap_or_default());
        return Err(SendError::Later { reason, after: dormouse_net::retry_after(headers) });
    }
    response.upgrade().await.map_err(|error| wire::send_error(error.into()))
}

fn broken(error: tokio_tungstenite::tungstenite::Error) -> SendError {
    match error {
        // Its own words could quote a message.
        tokio_tungstenite::tungstenite::Error::Utf8(_) => later("the socket sent damaged text"),
        error => later(format_args!("the socket failed: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_platforms_own_address_is_used() {
        let base = Url::parse("https://slack.com/api").expect("an address");
        let read = |given| address(given, &base, &[".slack.com"]).map(String::from).ok();
        assert_eq!(
            read("wss://wss-primary.slack.com/link/?ticket=1").as_deref(),
            Some("https://wss-primary.slack.com/link/?ticket=1")
        );
        for foreign in [
            "ws://wss-primary.slack.com/link",
            "ws://slack.com/link",
            "wss://wss.slack.com:8443/link",
            "wss://notslack.com/link",
            "wss://slack.com.example.com/link",
            "wss://wss.slack.com@example.com/link",
            "https://wss.slack.com/link",
            "",
        ] {
            assert_eq!(read(foreign), None, "{foreign}");
        }
    }
}
