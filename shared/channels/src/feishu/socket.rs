//! The long connection, for a machine with no public address. A frame holds what the webhook would
//! get, in the clear: only the app's secret opens the connection.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dormouse_core::ports::SendError;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::frame::{Frame, Parts};
use super::inbound::{PRESS, event_type};
use super::{Feishu, api};
use crate::listen::{Listener, Sink, later};
use crate::socket::{self, Socket};
use crate::wire;

const HOSTS: [&str; 2] = [".feishu.cn", ".larksuite.com"];
const USUAL_PING_EVERY: Duration = Duration::from_secs(120);

#[async_trait]
impl Listener for Feishu {
    async fn listen(&self, sink: &dyn Sink) -> Result<Duration, SendError> {
        let (mut socket, mut parts) = (self.open().await?, Parts::default());
        tracing::info!(channel = self.name, "the socket is open");
        loop {
            let Some(frame) = Frame::read(socket.next().await?) else {
                tracing::warn!("ignored a Feishu frame that cannot be decoded");
                continue;
            };
            if frame.is_control() {
                let settings = serde_json::from_slice(frame.payload()).unwrap_or_default();
                socket.ping_every = ping_every(&settings).unwrap_or(socket.ping_every);
                continue;
            }
            let started = Instant::now();
            let answer = match parts.add(&frame) {
                Ok(None) => continue,
                Ok(Some(payload)) => self.take_in(&payload, sink).await.unwrap_or_else(|error| {
                    tracing::error!(%error, "an event failed, so Feishu will send it again");
                    json!({ "code": 500 })
                }),
                Err(reason) => {
                    tracing::warn!(reason, "ignored a Feishu event");
                    continue;
                }
            };
            socket.send(frame.answer(answer.to_string(), started.elapsed().as_millis())).await?;
        }
    }
}

impl Feishu {
    async fn open(&self) -> Result<Socket, SendError> {
        let settings = &self.settings;
        let root = settings.api_base.as_str().trim_end_matches('/').trim_end_matches("/open-apis");
        let app =
            json!({ "AppID": settings.app_id, "AppSecret": settings.app_secret.expose_secret() });
        let request = self.http.client()?.post(format!("{root}/callback/ws/endpoint")).json(&app);
        let issued = api::checked(wire::call(request, wire::CALL_TIMEOUT).await?)?;

        let url =
            socket::address(&wire::required(&issued, "/data/URL")?, &settings.api_base, &HOSTS)?;
        let service = url.query_pairs().find(|(name, _)| name == "service_id");
        let service = service.and_then(|(_, id)| id.parse().ok()).unwrap_or_default();
        let every = issued.pointer("/data/ClientConfig").and_then(ping_every);
        Socket::open(&self.http, url, Frame::ping(service), every.unwrap_or(USUAL_PING_EVERY)).await
    }

    /// Gives the answer that acknowledges the event.
    async fn take_in(&self, payload: &[u8], sink: &dyn Sink) -> Result<Value, SendError> {
        let event = serde_json::from_slice(payload).unwrap_or_default();
        if let Some(inbound) = self.read(&event, sink.now()).await.map_err(later)? {
            sink.admit(inbound).await?;
        }
        // As the body of the webhook's answer to a press.
        let data = (event_type(&event) == Some(PRESS)).then(|| STANDARD.encode("{}"));
        Ok(json!({ "code": 200, "data": data }))
    }
}

/// Feishu sets it when it gives the address, and again in each pong.
fn ping_every(settings: &Value) -> Option<Duration> {
    let seconds = settings.get("PingInterval")?.as_u64().filter(|seconds| *seconds > 0)?;
    Some(Duration::from_secs(seconds).min(USUAL_PING_EVERY))
}
