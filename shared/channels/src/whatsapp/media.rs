//! Files, in and out. Both ways take two calls, joined by a media id.

use bytes::Bytes;
use dormouse_core::ports::{DownloadError, Route, SendError};
use dormouse_net::json::text_at;
use reqwest::Method;
use reqwest::multipart::{Form, Part};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{WhatsApp, api};
use crate::failure::Failure;
use crate::picture;
use crate::wire::{self, TRANSFER_TIMEOUT};

const FILE_HOSTS: &[&str] = &["lookaside.fbsbx.com"];
const UPLOAD_REJECTED: i64 = 131_053;

const MAX_IMAGE_BYTES: usize = 5 << 20;
const MAX_RECORDING_BYTES: usize = 16 << 20;
const MAX_DOCUMENT_BYTES: usize = 100 << 20;

/// How a file is sent: as which type of message, and under which media type.
struct Format {
    kind: &'static str,
    mime: &'static str,
}

impl Format {
    /// Meta may accept any other file and drop it afterwards, so it is refused here, with why.
    fn of(name: &str, bytes: &[u8]) -> Result<Self, String> {
        let extension = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
        let has = |mark: &[u8]| bytes.windows(mark.len()).take(100).any(|it| it == mark);
        let (kind, mime, most) = match &*extension {
            _ if bytes.is_empty() => return Err("it is empty".into()),
            _ if let Some(mime) = picture::still_type(bytes) => ("image", mime, MAX_IMAGE_BYTES),
            "ogg" | "opus" if has(b"OpusHead") => ("audio", "audio/ogg", MAX_RECORDING_BYTES),
            "mp3" => ("audio", "audio/mpeg", MAX_RECORDING_BYTES),
            "m4a" => ("audio", "audio/mp4", MAX_RECORDING_BYTES),
            "aac" => ("audio", "audio/aac", MAX_RECORDING_BYTES),
            "amr" => ("audio", "audio/amr", MAX_RECORDING_BYTES),
            "mp4" => ("video", "video/mp4", MAX_RECORDING_BYTES),
            "pdf" | "doc" | "docx" | "xls" | "xlsx" | "ppt" | "pptx" => {
                let mime = mime_guess::from_ext(&extension).first_raw().unwrap_or_default();
                ("document", mime, MAX_DOCUMENT_BYTES)
            }
            _ if str::from_utf8(bytes).is_ok() => ("document", "text/plain", MAX_DOCUMENT_BYTES),
            _ => return Err("WhatsApp takes no files of that type".into()),
        };
        if bytes.len() > most {
            return Err(format!("WhatsApp takes up to {} MB of that type", most >> 20));
        }
        Ok(Self { kind, mime })
    }
}

impl WhatsApp {
    pub(super) async fn send_file(
        &self,
        route: &Route,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), Failure> {
        let excuse = async |why: &str| {
            self.send_words(route, &format!("📎 I could not send {name}: {why}.")).await
        };
        let Format { kind, mime } = match Format::of(name, bytes) {
            Ok(format) => format,
            Err(why) => return excuse(&why).await,
        };
        let uploaded = match self.upload(name, mime, bytes).await {
            Ok(uploaded) => uploaded,
            Err(failure) if failure.is(&api::INVALID) || failure.is(&[UPLOAD_REJECTED]) => {
                tracing::warn!(error = %failure.error, "an upload was rejected");
                return excuse("WhatsApp rejected it").await;
            }
            Err(failure) => return Err(wire::unsent(failure.error).into()),
        };
        let content = match (kind, uploaded.get("id")) {
            ("document", id) => json!({ "id": id, "filename": name }),
            (_, id) => json!({ "id": id }),
        };
        self.send_message(route, kind, content).await
    }

    async fn upload(
        &self,
        name: &str,
        mime: &'static str,
        bytes: &Bytes,
    ) -> Result<Value, Failure> {
        let file = Part::stream_with_length(bytes.clone(), bytes.len() as u64);
        let file = file.file_name(name.to_owned()).mime_str(mime);
        let file = file.map_err(|error| SendError::Refused(error.to_string()))?;
        let form = Form::new().text("messaging_product", "whatsapp").text("type", mime);
        let request = self.request(Method::POST, &[&self.settings.phone_number_id, "media"])?;
        self.call_within(request.multipart(form.part("file", file)), TRANSFER_TIMEOUT).await
    }

    /// A file's address lasts five minutes, so it is asked for only now. It needs the token too.
    pub(super) async fn fetch(&self, id: &str, max_bytes: u64) -> Result<Bytes, DownloadError> {
        let failed = |error: SendError| DownloadError::Failed(error.to_string());
        let request = self.request(Method::GET, &[id]).map_err(failed)?;
        let media = self.call(request).await.map_err(|failure| failed(failure.error))?;
        if media.get("file_size").and_then(Value::as_u64).is_some_and(|size| size > max_bytes) {
            return Err(DownloadError::TooLarge);
        }
        let address = text_at(&media, "/url").unwrap_or_default();
        let url = wire::is_within(address, &self.settings.api_base, FILE_HOSTS)
            .ok_or_else(|| DownloadError::Failed("its address is not Meta's".into()))?;
        let request = self.http.client().map_err(failed)?.get(url);
        let request = request.bearer_auth(self.settings.access_token.expose_secret());
        Ok(wire::download(request, max_bytes).await?.1)
    }
}
