//! Discord, through interactions: slash commands, a message's menu and buttons.
//!
//! The webhook's response completes each interaction, and replies are further messages. A deferred
//! response would show "thinking" for ever whenever a message gets no reply of its own, as when it
//! joins a running turn or is cancelled by `/stop`.

mod api;
mod commands;
mod components;
mod inbound;
mod interaction;
mod preview;
mod send;
mod setup;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Channel, DownloadError, Live, LiveView, Pace, Payload, Piece, Route, SendError,
};
use reqwest::Method;
use serde_json::Value;

use crate::markdown::{self, Dialect, Limit, Unit};
use crate::wire::{self, Http};
use api::Content;
pub(crate) use setup::GUIDE;

const LIMITS: &[Limit] = &[Limit { dialect: Dialect::Discord, unit: Unit::Utf16, most: 2000 }];
const FILE_HOSTS: &[&str] = &["cdn.discordapp.com", "media.discordapp.net"];

pub(crate) struct Discord {
    name: String,
    settings: config::Discord,
    http: Http,
}

impl Discord {
    pub(crate) fn new(name: &str, settings: &config::Discord) -> Self {
        Self { name: name.to_owned(), settings: settings.clone(), http: Http::new(&settings.proxy) }
    }
}

#[async_trait]
impl Channel for Discord {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        let chat = self.chat(route);
        let sent = match piece.payload {
            Payload::Text { markdown, buttons } => {
                chat.finish(piece.key, &send::text(markdown, buttons), piece.live.into()).await
            }
            Payload::File { name, bytes } => chat.upload(piece.key, name, bytes).await,
        };
        Ok(sent?)
    }

    fn pace(&self, _route: &Route) -> Option<Pace> {
        Some(preview::pace(self.settings.streaming))
    }

    async fn show(
        &self,
        route: &Route,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        Ok(self.chat(route).preview(view, live.into()).await?.into())
    }

    /// The address is signed, so no token goes with the request.
    async fn download(&self, file: &Attachment, max_bytes: u64) -> Result<Bytes, DownloadError> {
        if file.size.is_some_and(|size| size > max_bytes) {
            return Err(DownloadError::TooLarge);
        }
        let address = file.extra.get("url").and_then(Value::as_str).unwrap_or_default();
        let url = wire::is_within(address, &self.settings.api_base, FILE_HOSTS)
            .ok_or_else(|| DownloadError::Failed("its address is not Discord's".into()))?;
        let client =
            self.http.client().map_err(|error| DownloadError::Failed(error.to_string()))?;
        Ok(wire::download(client.get(url), max_bytes).await?.1)
    }

    async fn group_name(&self, chat: &str) -> Option<String> {
        let channel = self.call(Method::GET, &["channels", chat], &Content::None).await;
        let channel = channel.inspect_err(|failure| tracing::info!("{}", failure.error)).ok()?;
        channel.get("name")?.as_str().map(str::to_owned)
    }
}
