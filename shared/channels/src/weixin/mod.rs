//! A WeChat Official Account. Messages come in safe mode, and replies go out as customer-service
//! messages, since an answer in the webhook's own response would have to be ready in five seconds.

mod api;
mod files;
mod inbound;
mod reply;
mod setup;
mod xml;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{
    Attachment, Channel, DownloadError, Live, LiveView, Pace, Payload, Piece, Route, SendError,
    Window,
};

use crate::tencent::Envelope;
use crate::token::TokenCache;
use crate::wire::Http;
pub(crate) use setup::GUIDE;

pub(crate) struct Weixin {
    name: String,
    settings: config::Weixin,
    http: Http,
    token: TokenCache,
}

impl Weixin {
    pub(crate) fn new(name: &str, settings: &config::Weixin) -> Self {
        Self {
            name: name.to_owned(),
            settings: settings.clone(),
            http: Http::new(&settings.proxy),
            token: TokenCache::default(),
        }
    }

    fn envelope(&self) -> Envelope<'_> {
        let config::Weixin { token, encoding_aes_key, app_id, .. } = &self.settings;
        Envelope { token, encoding_aes_key, receiver: app_id }
    }
}

#[async_trait]
impl Channel for Weixin {
    fn split(&self, markdown: &str) -> Vec<String> {
        reply::split(markdown)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        match piece.payload {
            Payload::Text { markdown, buttons } => self.reply(&route.chat, markdown, buttons).await,
            Payload::File { name, bytes } => self.send_file(&route.chat, name, bytes).await,
        }
    }

    fn window(&self, _route: &Route) -> Option<Window> {
        Some(Window { replies: Some(5) })
    }

    /// "Typing" is shown once: WeChat allows it only just after the person has written.
    fn pace(&self, _route: &Route) -> Option<Pace> {
        Some(Pace { changes: None, keep_alive: None })
    }

    async fn show(
        &self,
        route: &Route,
        _view: &LiveView,
        _live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        if let Err(failure) = self.typing(&route.chat, "Typing").await {
            tracing::debug!("no typing is shown: {}", failure.error);
        }
        Ok(None)
    }

    async fn download(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        self.fetch(&attachment.id, max_bytes).await
    }
}
