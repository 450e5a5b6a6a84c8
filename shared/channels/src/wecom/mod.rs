//! WeCom's smart robot in callback mode. It has no API of its own: each message brings an address
//! that takes one reply.

mod content;
mod files;
mod inbound;
mod reply;
mod setup;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config as config;
use dormouse_core::ports::{Attachment, Channel, DownloadError, Piece, Route, SendError, Window};

use crate::markdown;
use crate::tencent::Envelope;
use crate::wire::Http;
pub(crate) use setup::GUIDE;

pub(crate) struct WeCom {
    name: String,
    settings: config::WeCom,
    http: Http,
}

impl WeCom {
    pub(crate) fn new(name: &str, settings: &config::WeCom) -> Self {
        Self { name: name.to_owned(), settings: settings.clone(), http: Http::new(&settings.proxy) }
    }

    fn envelope(&self) -> Envelope<'_> {
        let config::WeCom { token, encoding_aes_key, .. } = &self.settings;
        Envelope { token, encoding_aes_key, receiver: "" }
    }
}

#[async_trait]
impl Channel for WeCom {
    fn split(&self, markdown: &str) -> Vec<String> {
        markdown::split(markdown, &reply::LIMITS)
    }

    async fn send(&self, route: &Route, piece: &Piece<'_>) -> Result<(), SendError> {
        self.reply(route, piece.payload).await
    }

    fn window(&self, _route: &Route) -> Option<Window> {
        Some(Window { replies: Some(1) })
    }

    async fn download(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        self.fetch(attachment, max_bytes).await
    }

    async fn file_name(&self, attachment: &Attachment) -> Option<String> {
        self.name_in_headers(attachment).await
    }
}
