//! Microsoft Teams, through the Bot Framework's connector.

mod api;
mod auth;
mod consent;
mod content;
mod files;
mod inbound;
mod reply;
mod setup;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Channel, DownloadError, Live, LiveView, Pace, Payload, Piece, Route, SendError,
};
use dormouse_net::json::text_at;
use reqwest::Method;

use crate::markdown::{self, Dialect, Limit, Unit};
use crate::token::TokenCache;
use crate::wire::{self, Http};
pub(crate) use setup::GUIDE;

/// A whole message may be 80 KB as UTF-16, its buttons included.
const LIMITS: [Limit; 2] = [
    Limit { dialect: Dialect::SimpleMarkdown, unit: Unit::JsonBytes, most: 24_000 },
    Limit { dialect: Dialect::Plain, unit: Unit::JsonBytes, most: 24_000 },
];
/// A conversation takes 1,800 calls an hour.
const EDIT_INTERVAL: Duration = Duration::from_millis(2_500);
const TYPING_INTERVAL: Duration = Duration::from_secs(3);

pub(crate) struct Teams {
    name: String,
    settings: config::Teams,
    http: Http,
    token: TokenCache,
    keys: auth::SigningKeys,
}

impl Teams {
    pub(crate) fn new(name: &str, settings: &config::Teams) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            token: TokenCache::default(),
            keys: auth::SigningKeys::default(),
        }
    }
}

#[async_trait]
impl Channel for Teams {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        let conversation = self.conversation(route).await?;
        match piece.payload {
            Payload::Text { markdown, buttons } => {
                self.reply(&conversation, piece.live, markdown, buttons).await
            }
            Payload::File { name, bytes } => self.send_file(&conversation, name, bytes).await,
        }
    }

    /// Teams accepts a larger one, and may show nothing.
    fn picture_side(&self) -> Option<u32> {
        Some(1_024)
    }

    fn pace(&self, _route: &Route) -> Option<Pace> {
        let changes = self.settings.streaming.then_some(EDIT_INTERVAL);
        Some(Pace { changes, keep_alive: Some(TYPING_INTERVAL) })
    }

    async fn show(
        &self,
        route: &Route,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        self.preview(&self.conversation(route).await?, view, live).await
    }

    async fn download(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        self.fetch(attachment, max_bytes).await
    }

    /// Only a team's first channel can be looked up by its own id, which is also the team's.
    async fn group_name(&self, chat: &str) -> Option<String> {
        if !["@thread.tacv2", "@thread.skype"].iter().any(|kind| chat.ends_with(kind)) {
            return None;
        }
        let url = wire::below(&self.settings.api_base, &["v3", "teams", chat]).ok()?;
        let team = self.call(Method::GET, url, None).await.ok()?;
        text_at(&team, "/name").map(str::to_owned)
    }
}
