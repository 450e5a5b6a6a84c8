//! Pictures and recordings in, and pictures out.

use bytes::Bytes;
use dormouse_core::ports::{DownloadError, ImageFormat, SendError};
use reqwest::header::CONTENT_DISPOSITION;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::json;

use super::Weixin;
use super::api::checked;
use crate::failure::Failure;
use crate::markdown;
use crate::picture;
use crate::wire::{self, Reply};

const MAX_IMAGE_BYTES: usize = 10 << 20;
/// By its type or its size.
const IMAGE_REJECTED: [i64; 5] = [40_005, 40_006, 40_009, 40_113, 45_001];

impl Weixin {
    pub(super) async fn fetch(&self, id: &str, max_bytes: u64) -> Result<Bytes, DownloadError> {
        let get = |request: RequestBuilder| receive(request.query(&[("media_id", id)]), max_bytes);
        let fetched = self.authorised(Method::GET, "media/get", get).await;
        fetched.map_err(|failure| DownloadError::Failed(failure.error.to_string()))?
    }

    pub(super) async fn send_file(
        &self,
        person: &str,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), SendError> {
        if let Some(id) = self.upload(bytes).await.map_err(wire::unsent)? {
            return Ok(self.post(person, "image", json!({ "media_id": id })).await?);
        }
        let line = format!(
            "📎 {name}: an Official Account can send only PNG, JPEG and GIF pictures of up to \
             10 MB. 公众号只能发送 10 MB 以内的 PNG、JPEG 和 GIF 图片。"
        );
        self.reply(person, &markdown::literal(&line), &[]).await
    }

    /// `None` unless it is a picture that WeChat takes.
    async fn upload(&self, bytes: &Bytes) -> Result<Option<String>, SendError> {
        // WeChat goes by the name's ending, which must match the content.
        let name = match picture::format(bytes) {
            _ if bytes.len() > MAX_IMAGE_BYTES => return Ok(None),
            Some(ImageFormat::Png) => "image.png",
            Some(ImageFormat::Jpeg) => "image.jpg",
            Some(ImageFormat::Gif) => "image.gif",
            _ => return Ok(None),
        };
        let send = |request: RequestBuilder| async move {
            let part = Part::stream_with_length(bytes.clone(), bytes.len() as u64).file_name(name);
            let request = request.multipart(Form::new().part("media", part));
            checked(wire::call(request, wire::TRANSFER_TIMEOUT).await?)
        };
        match self.authorised(Method::POST, "media/upload?type=image", send).await {
            Err(failure) if failure.is(&IMAGE_REJECTED) => Ok(None),
            stored => wire::required(&stored?, "/media_id").map(Some),
        }
    }
}

/// The outer error is WeChat's refusal, whose code may call for a new token.
async fn receive(
    request: RequestBuilder,
    max_bytes: u64,
) -> Result<Result<Bytes, DownloadError>, Failure> {
    let (headers, body) = match wire::download(request, max_bytes).await {
        Ok(downloaded) => downloaded,
        Err(error) => return Ok(Err(error)),
    };
    if headers.contains_key(CONTENT_DISPOSITION) || !body.starts_with(b"{") {
        return Ok(Ok(body));
    }
    let json = serde_json::from_slice(&body).unwrap_or_default();
    checked(Reply { status: StatusCode::OK, headers, json })?;
    Ok(Err(DownloadError::Failed("Weixin answered with no file".into())))
}
