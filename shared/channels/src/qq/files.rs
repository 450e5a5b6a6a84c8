//! Files, in both directions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use dormouse_core::ports::{Attachment, DownloadError, Route, SendError};
use dormouse_net::json::text_at;
use serde_json::json;

use super::{Qq, forms};
use crate::failure::in_place_of_file;
use crate::wire;

const MAX_FILE_BYTES: usize = 20 << 20;
const IMAGE_TYPES: [&str; 3] = ["png", "jpg", "jpeg"];
const IMAGE: u8 = 1;
const FILE: u8 = 4;
const FILE_HOSTS: [&str; 4] = [".qq.com", ".qq.com.cn", ".qpic.cn", ".ugcimg.cn"];

impl Qq {
    /// The address carries its own key, so no token goes with it.
    pub(super) async fn fetch(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        let address = text_at(&attachment.extra, "/url").unwrap_or_default();
        // It may say `http`, or have no scheme at all.
        let secure =
            format!("https://{}", address.trim_start_matches("http:").trim_start_matches('/'));
        let within = |address: &str| wire::is_within(address, &self.settings.api_base, &FILE_HOSTS);
        let url = within(address).or_else(|| within(&secure));
        let url =
            url.ok_or_else(|| DownloadError::Failed("the file is not on QQ's storage".into()))?;
        let client =
            self.http.client().map_err(|error| DownloadError::Failed(error.to_string()))?;
        Ok(wire::download(client.get(url), max_bytes).await?.1)
    }

    pub(super) async fn upload(
        &self,
        route: &Route,
        key: &str,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), SendError> {
        let sent = async {
            let file_info = self.stage(route, name, bytes).await.map_err(wire::unsent)?;
            Ok(self.post(route, key, "media", forms::media(&file_info)).await?)
        };
        match sent.await {
            Err(SendError::Refused(reason)) => {
                self.reply(route, key, &in_place_of_file(name, &reason), &[]).await
            }
            result => result,
        }
    }

    async fn stage(&self, route: &Route, name: &str, bytes: &Bytes) -> Result<String, SendError> {
        if bytes.is_empty() || bytes.len() > MAX_FILE_BYTES {
            return Err(SendError::Refused("QQ takes files of 1 byte to 20 MB".into()));
        }
        let ending = name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase();
        if IMAGE_TYPES.contains(&&*ending) {
            match self.store(route, IMAGE, name, bytes).await {
                Err(SendError::Refused(reason)) => tracing::info!("{reason}; sending it as a file"),
                stored => return stored,
            }
        }
        self.store(route, FILE, name, bytes).await
    }

    async fn store(
        &self,
        route: &Route,
        kind: u8,
        name: &str,
        bytes: &Bytes,
    ) -> Result<String, SendError> {
        let body = json!({
            "file_type": kind,
            "file_name": name.replace(|c: char| c.is_control() || "\\/:*?\"<>|".contains(c), "_"),
            "file_data": STANDARD.encode(bytes),
            // Otherwise QQ sends it at once, and counts it as unasked.
            "srv_send_msg": false,
        });
        wire::required(
            &self.call(route, "files", &body, wire::TRANSFER_TIMEOUT).await?,
            "/file_info",
        )
    }
}
