//! Files, in both directions.

use bytes::Bytes;
use dormouse_core::ports::{Attachment, DownloadError, SendError};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::Matrix;
use super::api::exchange;
use crate::{buttons, wire};

/// Clients show no other kind, such as SVG, in the room.
const PICTURES: [&str; 4] = ["png", "jpeg", "gif", "webp"];

impl Matrix {
    /// The homeserver fetches what another server holds, so no address in an event is ever dialled.
    pub(super) async fn fetch(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        let parts = attachment.id.strip_prefix("mxc://").and_then(|rest| rest.split_once('/'));
        let is_id = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let Some((server, id)) = parts.filter(|(_, id)| is_id(id)) else {
            return Err(DownloadError::Failed("it is encrypted, or not kept in Matrix".into()));
        };
        let request = self.request(Method::GET, "client/v1/media/download", &[server, id]);
        let request = request.map_err(|error| DownloadError::Failed(error.to_string()))?;
        Ok(wire::download(request, max_bytes).await?.1)
    }

    /// The content of a message that carries the file, or says why it does not.
    pub(super) async fn upload(&self, name: &str, bytes: &Bytes) -> Result<Value, SendError> {
        let media_type = mime_guess::from_path(name).first_or_octet_stream();
        let request = self.request(Method::POST, "media/v3", &["upload"])?;
        let request =
            request.query(&[("filename", name)]).header(CONTENT_TYPE, media_type.as_ref());
        let stored = exchange(request.body(bytes.clone()), wire::TRANSFER_TIMEOUT).await;
        let name = buttons::label(name);
        let url = match stored.and_then(|stored| Ok(wire::required(&stored, "/content_uri")?)) {
            Err(failure) if failure.is(&[403, 413]) => {
                let line = format!("I could not send {name}: it is over the homeserver's limit.");
                return Ok(json!({ "msgtype": "m.text", "body": line, "m.mentions": {} }));
            }
            url => url.map_err(|failure| wire::unsent(failure.error))?,
        };
        let message_type = match media_type.type_().as_str() {
            "image" if PICTURES.contains(&media_type.subtype().as_str()) => "m.image",
            "audio" => "m.audio",
            "video" => "m.video",
            _ => "m.file",
        };
        Ok(json!({
            "msgtype": message_type,
            "body": name,
            "url": url,
            "info": { "mimetype": media_type.as_ref(), "size": bytes.len() },
            "m.mentions": {},
        }))
    }
}
