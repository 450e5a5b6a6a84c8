//! Feishu, and Lark, which differs only in its address.

mod api;
mod card;
mod content;
mod envelope;
mod files;
mod frame;
mod history;
mod inbound;
mod preview;
mod reply;
mod setup;
mod socket;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Background, Channel, DownloadError, Live, LiveView, Pace, Payload, Piece, Route,
    SendError, Wanted,
};
use dormouse_net::json::text_at;
use tokio::sync::OnceCell;

use crate::markdown;
use crate::names::Names;
use crate::token::TokenCache;
use crate::wire::Http;
pub(crate) use setup::GUIDE;
pub use setup::{LARK_API_BASE, instructions};

pub struct Feishu {
    name: String,
    settings: config::Feishu,
    http: Http,
    token: TokenCache,
    bot: OnceCell<String>,
    names: Names,
}

impl Feishu {
    pub fn new(name: &str, settings: &config::Feishu) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            token: TokenCache::default(),
            bot: OnceCell::new(),
            names: Names::default(),
        }
    }
}

#[async_trait]
impl Channel for Feishu {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &card::LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        match piece.payload {
            Payload::Text { markdown, buttons } => {
                self.reply(route, piece, markdown, buttons).await
            }
            Payload::File { name, bytes } => self.upload(route, piece.key, name, bytes).await,
        }
    }

    /// A card takes ten updates a second, but each one counts against a free tenant's quota.
    fn pace(&self, _route: &Route) -> Option<Pace> {
        let changes = self.settings.streaming.then_some(Duration::from_secs(1));
        Some(Pace { changes, keep_alive: None })
    }

    async fn show(
        &self,
        route: &Route,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        self.preview(route, view, live).await.map(Some)
    }

    async fn download(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        self.fetch(attachment, max_bytes).await
    }

    async fn background(&self, route: &Route, wanted: &Wanted) -> Background {
        self.look_up(route, wanted).await
    }

    async fn group_name(&self, chat: &str) -> Option<String> {
        let path = format!("im/v1/chats/{}", api::segment(chat).ok()?);
        text_at(&self.try_get(&path, &[]).await?, "/data/name").map(str::to_owned)
    }
}
