//! Slack, through its Events API, by webhook or socket, and its Web API.

mod api;
mod files;
mod history;
mod inbound;
mod message;
mod preview;
mod reply;
mod setup;
mod signature;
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
use serde_json::json;
use tokio::sync::OnceCell;

use crate::markdown::{self, Dialect, Limit, Unit};
use crate::names::Names;
use crate::wire::Http;
pub(crate) use setup::GUIDE;
pub use setup::instructions;

const MAX_MARKDOWN: usize = 12_000;
const LIMITS: [Limit; 5] = [
    Limit { dialect: Dialect::Slack, unit: Unit::Utf16, most: MAX_MARKDOWN },
    Limit { dialect: Dialect::Slack, unit: Unit::Tables, most: 1 },
    Limit { dialect: Dialect::Slack, unit: Unit::TableRows, most: 100 },
    // Each becomes one of a message's 50 blocks, as does each row of buttons.
    Limit { dialect: Dialect::Slack, unit: Unit::Sections, most: 40 },
    // Should it be resent plain: Slack cuts `text` at 40,000, and escapes need room.
    Limit { dialect: Dialect::Plain, unit: Unit::Utf16, most: 20_000 },
];

pub struct Slack {
    name: String,
    settings: config::Slack,
    http: Http,
    bot: OnceCell<String>,
    names: Names,
}

impl Slack {
    pub fn new(name: &str, settings: &config::Slack) -> Self {
        let (name, settings) = (name.to_owned(), settings.clone());
        let http = Http::new(&settings.proxy);
        Self { name, settings, http, bot: OnceCell::new(), names: Names::default() }
    }
}

#[async_trait]
impl Channel for Slack {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        match piece.payload {
            Payload::Text { markdown, buttons } => {
                self.reply(route, markdown, buttons, piece.live).await
            }
            Payload::File { name, bytes } => self.upload(route, name, bytes).await,
        }
    }

    /// A workspace may edit 50 times a minute. The keep-alive renews a status, which lasts two
    /// minutes, and ends an old stream in time.
    fn pace(&self, _route: &Route) -> Option<Pace> {
        let streaming = self.settings.streaming;
        Some(Pace {
            changes: streaming.then_some(Duration::from_millis(1_500)),
            keep_alive: streaming.then_some(Duration::from_secs(45)),
        })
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
        let reply = self.try_call("conversations.info", json!({ "channel": chat })).await?;
        text_at(&reply, "/channel/name").map(str::to_owned)
    }
}
