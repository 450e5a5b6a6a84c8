//! Mochat, which has no webhook and is polled. A session is a private chat of two or more; a panel
//! is a channel of the agent's workspace.

mod api;
mod chats;
mod content;
mod message;
mod poll;
mod send;
mod setup;

use std::sync::atomic::AtomicU32;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Channel, DownloadError, Piece, Received, Route, SendError, Webhook, WebhookError,
    WebhookRequest,
};
use tokio::sync::Mutex;

use crate::markdown;
use crate::wire::{self, Http};
pub(crate) use setup::GUIDE;

pub(crate) struct Mochat {
    name: String,
    settings: config::Mochat,
    http: Http,
    /// How many API calls it has made, by which polling is paced.
    calls: AtomicU32,
    panels: Mutex<Option<chats::KnownPanels>>,
}

impl Mochat {
    pub(crate) fn new(name: &str, settings: &config::Mochat) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            calls: AtomicU32::new(0),
            panels: Mutex::default(),
        }
    }
}

#[async_trait]
impl Channel for Mochat {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &send::LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        self.deliver(route, piece.payload).await
    }

    /// Anyone can type a picture's tag, so only Mochat's own uploads are fetched. They need no token.
    async fn download(&self, file: &Attachment, max_bytes: u64) -> Result<Bytes, DownloadError> {
        let base = &self.settings.api_base;
        let address = file.id.replacen("{BACKEND}", base.as_str().trim_end_matches('/'), 1);
        let uploads = wire::endpoint(base, "static/");
        let url =
            wire::is_within(&address, base, &[]).filter(|it| it.as_str().starts_with(&uploads));
        let url = url.ok_or_else(|| DownloadError::Failed("it is not kept on Mochat".into()))?;
        let client =
            self.http.client().map_err(|error| DownloadError::Failed(error.to_string()))?;
        Ok(wire::download(client.get(url), max_bytes).await?.1)
    }

    async fn group_name(&self, chat: &str) -> Option<String> {
        self.panels().await.ok()?.into_iter().find(|panel| panel.id == chat)?.name
    }
}

#[async_trait]
impl Webhook for Mochat {
    async fn receive(&self, _request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        Err(WebhookError::Forged)
    }
}
