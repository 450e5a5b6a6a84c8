//! DingTalk: the robot of an organisation's own app, in HTTP mode.

mod api;
mod content;
mod files;
mod inbound;
mod reply;
mod setup;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{Attachment, Channel, DownloadError, Payload, Piece, Route, SendError};

use crate::markdown;
use crate::token::TokenCache;
use crate::wire::Http;
pub(crate) use setup::GUIDE;

pub(crate) struct DingTalk {
    name: String,
    settings: config::DingTalk,
    http: Http,
    token: TokenCache,
}

impl DingTalk {
    pub(crate) fn new(name: &str, settings: &config::DingTalk) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            token: TokenCache::default(),
        }
    }
}

#[async_trait]
impl Channel for DingTalk {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &reply::LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        match piece.payload {
            Payload::Text { markdown, buttons } => self.reply(route, markdown, buttons).await,
            Payload::File { name, bytes } => self.upload(route, name, bytes).await,
        }
    }

    async fn download(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        self.fetch(attachment, max_bytes).await
    }
}
