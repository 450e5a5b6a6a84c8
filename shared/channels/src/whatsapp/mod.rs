//! WhatsApp, through Meta's Cloud API.

mod api;
mod choices;
mod content;
mod inbound;
mod media;
mod send;
mod setup;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Channel, DownloadError, Live, LiveView, Pace, Payload, Piece, Route, SendError,
    Window,
};

use crate::markdown::{self, Dialect, Limit, Unit};
use crate::wire::Http;
pub(crate) use setup::GUIDE;

const MAX_TEXT: usize = 4096;
const LIMITS: &[Limit] = &[Limit { dialect: Dialect::WhatsApp, unit: Unit::Utf16, most: MAX_TEXT }];
/// "Typing" fades after 25 seconds.
const TYPING_INTERVAL: Duration = Duration::from_secs(22);

pub(crate) struct WhatsApp {
    name: String,
    settings: config::WhatsApp,
    http: Http,
}

impl WhatsApp {
    pub(crate) fn new(name: &str, settings: &config::WhatsApp) -> Self {
        Self { name: name.to_owned(), settings: settings.clone(), http: Http::new(&settings.proxy) }
    }
}

#[async_trait]
impl Channel for WhatsApp {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        send::check_window(route)?;
        let sent = match piece.payload {
            Payload::Text { markdown, buttons } => self.send_text(route, markdown, buttons).await,
            Payload::File { name, bytes } => self.send_file(route, name, bytes).await,
        };
        Ok(sent?)
    }

    fn window(&self, _route: &Route) -> Option<Window> {
        Some(Window { replies: None })
    }

    /// A message cannot be edited, so nothing streams.
    fn pace(&self, route: &Route) -> Option<Pace> {
        route.message.as_ref().map(|_| Pace { changes: None, keep_alive: Some(TYPING_INTERVAL) })
    }

    async fn show(
        &self,
        route: &Route,
        _view: &LiveView,
        _live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        self.mark_read_and_type(route).await?;
        Ok(None)
    }

    async fn download(&self, file: &Attachment, max_bytes: u64) -> Result<Bytes, DownloadError> {
        self.fetch(&file.id, max_bytes).await
    }
}
