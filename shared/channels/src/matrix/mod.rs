//! Matrix, as an application service with one user.

mod api;
mod content;
mod files;
mod history;
mod inbound;
mod invites;
mod reply;
mod rooms;
mod setup;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Background, Channel, DownloadError, Live, LiveView, Pace, Piece, Route, SendError,
    Wanted,
};
use dormouse_net::json::text_at;
use tokio::sync::OnceCell;

use crate::markdown::{self, Dialect, Limit, Unit};
use crate::names::Names;
use crate::wire::Http;
pub(crate) use setup::GUIDE;

/// An event may be 65,536 bytes, and an edit holds both forms twice.
const LIMITS: [Limit; 2] = [
    Limit { dialect: Dialect::Html, unit: Unit::JsonBytes, most: 12_000 },
    Limit { dialect: Dialect::Plain, unit: Unit::JsonBytes, most: 12_000 },
];
/// Each edit is an event that the room keeps.
const EDIT_INTERVAL: Duration = Duration::from_secs(2);
const TYPING_INTERVAL: Duration = Duration::from_secs(20);

pub(crate) struct Matrix {
    name: String,
    settings: config::Matrix,
    http: Http,
    bot: OnceCell<String>,
    names: Names,
    groups: rooms::RoomSet,
    /// The encrypted rooms that have had their notice.
    told: rooms::RoomSet,
}

impl Matrix {
    pub(crate) fn new(name: &str, settings: &config::Matrix) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            bot: OnceCell::new(),
            names: Names::default(),
            groups: rooms::RoomSet::default(),
            told: rooms::RoomSet::default(),
        }
    }
}

#[async_trait]
impl Channel for Matrix {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        self.deliver(route, piece).await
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
        let name = self.state(chat, "m.room.name").await.ok()??;
        text_at(&name, "/name").map(str::to_owned)
    }
}
