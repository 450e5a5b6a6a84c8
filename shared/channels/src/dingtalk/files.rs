//! Files, in both directions.

use bytes::Bytes;
use dormouse_core::ports::{Attachment, DownloadError, Route, SendError};
use reqwest::Client;
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::DingTalk;
use crate::failure::in_place_of_file;
use crate::wire;

const MAX_FILE_BYTES: usize = 20 << 20;
const IMAGE_TYPES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "bmp"];
/// DingTalk keeps files in Alibaba Cloud's storage, in buckets that vary by region.
const FILE_HOSTS: [&str; 2] = [".aliyuncs.com", ".dingtalk.com"];

impl DingTalk {
    pub(super) async fn fetch(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        let request = async {
            let body = json!({ "downloadCode": attachment.id });
            let address =
                wire::required(&self.call("messageFiles/download", body).await?, "/downloadUrl")?;
            // It often says `http`, though the same address works with TLS.
            let within =
                |address: &str| wire::is_within(address, &self.settings.api_base, &FILE_HOSTS);
            let url = within(&address).or_else(|| within(&address.replacen("http:", "https:", 1)));
            let foreign = || SendError::Refused("the file is not on DingTalk's storage".into());
            Ok::<_, SendError>(self.http.client()?.get(url.ok_or_else(foreign)?))
        };
        let request = request.await.map_err(|error| DownloadError::Failed(error.to_string()))?;
        Ok(wire::download(request, max_bytes).await?.1)
    }

    pub(super) async fn upload(
        &self,
        route: &Route,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), SendError> {
        let sent = async {
            let (template, content) = self.stage(name, bytes).await.map_err(wire::unsent)?;
            self.post(route, template, &content).await
        };
        match sent.await {
            Err(SendError::Refused(reason)) => {
                self.reply(route, &in_place_of_file(name, &reason), &[]).await
            }
            result => result,
        }
    }

    /// Gives the template and content of the message that will carry the file.
    async fn stage(&self, name: &str, bytes: &Bytes) -> Result<(&'static str, Value), SendError> {
        if bytes.is_empty() || bytes.len() > MAX_FILE_BYTES {
            return Err(SendError::Refused("DingTalk takes files of 1 byte to 20 MB".into()));
        }
        let ending = name.rsplit_once('.').map_or("bin", |(_, ending)| ending).to_ascii_lowercase();
        if IMAGE_TYPES.contains(&&*ending) {
            match self.store("image", &ending, bytes).await {
                Err(SendError::Refused(reason)) => tracing::info!("{reason}; sending it as a file"),
                stored => return Ok(("sampleImageMsg", json!({ "photoURL": stored? }))),
            }
        }
        let id = self.store("file", &ending, bytes).await?;
        Ok(("sampleFile", json!({ "mediaId": id, "fileName": name, "fileType": ending })))
    }

    async fn store(
        &self,
        kind: &'static str,
        ending: &str,
        bytes: &Bytes,
    ) -> Result<String, SendError> {
        let url = wire::endpoint(&self.settings.oapi_base, "media/upload");
        let request = |client: &Client, token: &str| {
            let part = Part::stream_with_length(bytes.clone(), bytes.len() as u64);
            let part = part.file_name(format!("{kind}.{ending}"));
            let form = Form::new().text("type", kind).part("media", part);
            client.post(&url).query(&[("access_token", token), ("type", kind)]).multipart(form)
        };
        wire::required(&self.authorised(wire::TRANSFER_TIMEOUT, request).await?, "/media_id")
    }
}
