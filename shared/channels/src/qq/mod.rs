//! QQ's official bots, in direct chats and groups.

mod api;
mod content;
mod files;
mod forms;
mod inbound;
mod reply;
mod setup;
mod signature;

use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Channel, DownloadError, Payload, Piece, Route, SendError, Window,
};

use crate::markdown;
use crate::token::TokenCache;
use crate::wire::Http;
pub(crate) use setup::GUIDE;

/// Starts a group's chat id. QQ's own ids for people and groups look alike, and the two are
/// written to at different addresses.
const GROUP_PREFIX: &str = "group-";

pub(crate) struct Qq {
    name: String,
    settings: config::Qq,
    http: Http,
    token: TokenCache,
    /// Saves asking again, once QQ has said so.
    lacks_markdown: AtomicBool,
}

impl Qq {
    pub(crate) fn new(name: &str, settings: &config::Qq) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            token: TokenCache::default(),
            lacks_markdown: AtomicBool::new(false),
        }
    }
}

#[async_trait]
impl Channel for Qq {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &forms::LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        match piece.payload {
            Payload::Text { markdown, buttons } => {
                self.reply(route, piece.key, markdown, buttons).await
            }
            Payload::File { name, bytes } => self.upload(route, piece.key, name, bytes).await,
        }
    }

    fn window(&self, route: &Route) -> Option<Window> {
        Some(Window { replies: Some(if route.chat.starts_with(GROUP_PREFIX) { 5 } else { 4 }) })
    }

    async fn download(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        self.fetch(attachment, max_bytes).await
    }
}
