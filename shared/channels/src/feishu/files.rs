//! Files, in both directions.

use bytes::Bytes;
use dormouse_core::ports::{Attachment, AttachmentKind, DownloadError, Route, SendError};
use dormouse_net::NetError;
use reqwest::header::CONTENT_DISPOSITION;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::Feishu;
use super::api::{Failure, checked, segment};
use super::content::field;
use crate::wire::{self, Reply};

const MAX_IMAGE_BYTES: usize = 10 << 20;
const MAX_FILE_BYTES: usize = 30 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;
const IMAGE_TYPES: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "bmp"];

impl Feishu {
    pub(super) async fn fetch(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        let fetched = async {
            let (message, key) = (field(&attachment.extra, "message"), &attachment.id);
            let kind = if attachment.kind == AttachmentKind::Image { "image" } else { "file" };
            let path = format!(
                "im/v1/messages/{}/resources/{}?type={kind}",
                segment(message)?,
                segment(key)?
            );
            self.authorised(Method::GET, &path, |request| receive(request, max_bytes)).await
        };
        let body =
            fetched.await.map_err(|failure| DownloadError::Failed(failure.error.to_string()))?;
        body.map_err(wire::download_error)
    }

    pub(super) async fn upload(
        &self,
        route: &Route,
        uuid: &str,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), SendError> {
        let staged = self.stage(name, bytes).await;
        let (message_type, content) = staged.map_err(|failure| wire::unsent(failure.error))?;
        self.post(route, uuid, message_type, &content).await?;
        Ok(())
    }

    /// Gives the type and content of the message that will carry the file.
    async fn stage(&self, name: &str, bytes: &Bytes) -> Result<(&'static str, Value), Failure> {
        if bytes.is_empty() || bytes.len() > MAX_FILE_BYTES {
            return Err(SendError::Refused("Feishu takes files of 1 byte to 30 MB".into()).into());
        }
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
        if bytes.len() <= MAX_IMAGE_BYTES && IMAGE_TYPES.contains(&&*extension.unwrap_or_default())
        {
            match self.store("image", &[("image_type", "message")], bytes).await {
                Err(failure) if failure.is_refusal() => {
                    tracing::info!("{}; sending it as a file", failure.error);
                }
                stored => return stored,
            }
        }
        self.store("file", &[("file_type", "stream"), ("file_name", name)], bytes).await
    }

    async fn store(
        &self,
        kind: &'static str,
        fields: &[(&'static str, &str)],
        bytes: &Bytes,
    ) -> Result<(&'static str, Value), Failure> {
        let fill = |request: RequestBuilder| {
            let form = fields
                .iter()
                .fold(Form::new(), |form, (name, text)| form.text(*name, text.to_string()));
            let part = Part::stream_with_length(bytes.clone(), bytes.len() as u64).file_name(kind);
            request.multipart(form.part(kind, part))
        };
        let path = format!("im/v1/{kind}s");
        let stored = self.exchange(Method::POST, &path, wire::TRANSFER_TIMEOUT, fill).await?;
        let key = wire::required(&stored, &format!("/data/{kind}_key"))?;
        Ok((kind, json!({ format!("{kind}_key"): key })))
    }
}

/// The outer error is Feishu's refusal, whose code may call for a new token.
async fn receive(
    request: RequestBuilder,
    max_bytes: u64,
) -> Result<Result<Bytes, NetError>, Failure> {
    let sent = request.timeout(wire::TRANSFER_TIMEOUT).send().await;
    let response = sent.map_err(|error| wire::send_error(error.into()))?;
    let (status, headers) = (response.status(), response.headers().clone());
    let most = if status.is_success() { max_bytes } else { MAX_ERROR_BYTES };
    let body = match dormouse_net::read_body(response, most).await {
        Ok(body) => body,
        Err(error) if status.is_success() => return Ok(Err(error)),
        Err(_) => Bytes::new(),
    };
    // A person's file may be JSON too.
    let may_be_error =
        !headers.contains_key(CONTENT_DISPOSITION) && body.len() as u64 <= MAX_ERROR_BYTES;
    let json: Value =
        if may_be_error { serde_json::from_slice(&body).unwrap_or_default() } else { Value::Null };
    let is_error =
        json.get("msg").is_some() && json.get("code").is_some_and(|code| code.as_i64() > Some(0));
    if is_error || !status.is_success() {
        checked(Reply { status, headers, json })?;
        return Err(SendError::Refused(format!("Feishu answered {status}")).into());
    }
    Ok(Ok(body))
}
