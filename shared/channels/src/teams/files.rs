//! Files, in both directions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use dormouse_core::ports::{Attachment, DownloadError, SendError};
use dormouse_net::json::text_at;
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use super::api::Conversation;
use super::{Teams, consent};
use crate::picture;

const MAX_PICTURE_BYTES: usize = 1_000_000;
use crate::{buttons, wire};

impl Teams {
    /// An address in someone's OneDrive. It carries its own authority, and gets no token.
    pub(super) fn drive(&self, address: &str) -> Option<Url> {
        wire::is_within(address, &self.settings.api_base, &[".sharepoint.com"])
    }

    pub(super) async fn fetch(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        let failed = |error: SendError| DownloadError::Failed(error.to_string());
        let client = self.http.client().map_err(failed)?;
        let at = |pointer| text_at(&attachment.extra, pointer);
        // The token could do more at the connector than read an attachment.
        let is_attachment = |url: &Url| url.path().contains("/v3/attachments/");
        let inline = at("/connector").and_then(|it| self.service(it)).filter(is_attachment);
        let request = if let Some(url) = inline {
            let token = self.token.get(self.new_token()).await.map_err(failed)?;
            client.get(url).bearer_auth(token.expose_secret())
        } else if let Some(url) = at("/drive").and_then(|address| self.drive(address)) {
            client.get(url)
        } else {
            return Err(DownloadError::Failed("it is not kept in Teams or OneDrive".into()));
        };
        Ok(wire::download(request, max_bytes).await?.1)
    }

    pub(super) async fn send_file(
        &self,
        to: &Conversation,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), SendError> {
        // OneDrive's upload needs a range of at least one byte.
        if bytes.is_empty() {
            let line = format!("I could not send {}: it is empty.", buttons::label(name));
            return self.say(to, &line).await;
        }
        let media_type = picture::still_type(bytes);
        if let Some(media_type) = media_type.filter(|_| bytes.len() <= MAX_PICTURE_BYTES) {
            let data = format!("data:{media_type};base64,{}", STANDARD.encode(bytes));
            let image = json!({ "contentType": media_type, "contentUrl": data, "name": name });
            match self.post(to, &json!({ "type": "message", "attachments": [image] })).await {
                Err(failure) if failure.is(&[400, 413]) => tracing::info!("{}", failure.error),
                sent => return Ok(sent.map(drop)?),
            }
        }
        if to.is_personal && bytes.len() <= consent::MAX_BYTES {
            return self.offer(to, name, bytes).await;
        }
        let (name, most) = (buttons::label(name), consent::MAX_BYTES >> 10);
        let line = format!(
            "I could not send {name}. In Teams I can send pictures, and in a personal chat other \
             files of up to {most} KB."
        );
        self.say(to, &line).await
    }
}
