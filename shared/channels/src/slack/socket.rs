//! Socket Mode, for a machine with no public address. An envelope holds what the webhook would get.

use std::time::Duration;

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use serde_json::{Value, json};
use url::Url;

use super::Slack;
use crate::listen::{Listener, Sink, later};
use crate::socket::{self, Message, Socket};
use crate::wire::{self, CALL_TIMEOUT};

const HOSTS: [&str; 1] = [".slack.com"];
const PING_EVERY: Duration = Duration::from_secs(30);
/// Slack gives about ten seconds' notice before it closes a connection.
const HANDOVER: Duration = Duration::from_secs(15);
/// Slack lets an app open about 50 connections a minute.
const LEAST_LIFE: Duration = Duration::from_secs(2);

#[async_trait]
impl Listener for Slack {
    /// Slack renews a connection every few hours. The old one is served until the new one has
    /// taken over, since a button's press that finds no connection is not sent again.
    async fn listen(&self, sink: &dyn Sink) -> Result<Duration, SendError> {
        let mut leaving = self.serve_until_notice(sink).await?;
        loop {
            let drain = async move { while self.relay(&mut leaving, sink).await.is_ok() {} };
            let (next, ..) = tokio::join!(
                self.serve_until_notice(sink),
                tokio::time::timeout(HANDOVER, drain),
                tokio::time::sleep(LEAST_LIFE),
            );
            leaving = next?;
        }
    }
}

impl Slack {
    /// Good for one connection. Asking for it also tests the app-level token.
    pub(super) async fn socket_address(&self) -> Result<Url, SendError> {
        let missing = || SendError::Refused("Socket Mode needs an `app_token`".into());
        let token = self.settings.app_token.as_ref().ok_or_else(missing)?;
        let reply = self.call_as(token, "apps.connections.open", json!({}), CALL_TIMEOUT).await?;
        socket::address(&wire::required(&reply.json, "/url")?, &self.settings.api_base, &HOSTS)
    }

    async fn serve_until_notice(&self, sink: &dyn Sink) -> Result<Socket, SendError> {
        let (url, ping) = (self.socket_address().await?, Message::Ping(Default::default()));
        let mut socket = Socket::open(&self.http, url, ping, PING_EVERY).await?;
        self.relay(&mut socket, sink).await?;
        Ok(socket)
    }

    /// Takes in envelopes until Slack asks for a new connection.
    async fn relay(&self, socket: &mut Socket, sink: &dyn Sink) -> Result<(), SendError> {
        loop {
            let message = socket.next().await?.into_data();
            let envelope: Value = serde_json::from_slice(&message).unwrap_or_default();
            let field = |name| envelope.get(name).and_then(Value::as_str);
            match (field("type"), field("envelope_id")) {
                (Some("hello"), _) => self.greeted(&envelope),
                (Some("disconnect"), _) if field("reason") == Some("link_disabled") => {
                    return Err(SendError::Refused(
                        "Socket Mode is turned off in the Slack app's settings".into(),
                    ));
                }
                (Some("disconnect"), _) => return Ok(()),
                (_, Some(id)) => match self.take_in(&envelope, sink).await {
                    Ok(()) => {
                        socket
                            .send(Message::text(json!({ "envelope_id": id }).to_string()))
                            .await?;
                    }
                    Err(error) => {
                        tracing::error!(%error, "an event failed, so Slack will send it again");
                    }
                },
                (_, None) => tracing::info!("ignored a Slack frame of an unknown shape"),
            }
        }
    }

    fn greeted(&self, hello: &Value) {
        // Slack shares events out among an app's connections, so another program's takes some.
        let connections = hello.get("num_connections").and_then(Value::as_u64);
        tracing::info!(channel = self.name, connections, "the socket is open");
    }

    async fn take_in(&self, envelope: &Value, sink: &dyn Sink) -> Result<(), SendError> {
        let payload = envelope.get("payload").unwrap_or(&Value::Null);
        match self.read(payload).await.map_err(later)? {
            Some(inbound) => sink.admit(inbound).await,
            None => Ok(()),
        }
    }
}
