//! Files, in both directions.

use bytes::Bytes;
use dormouse_core::ports::{Attachment, DownloadError, Route, SendError};
use reqwest::header::{CONTENT_DISPOSITION, CONTENT_TYPE, HeaderMap};
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use super::Slack;
use crate::wire;

const FILE_HOSTS: [&str; 2] = ["files.slack.com", "files-origin.slack.com"];

impl Slack {
    pub(super) async fn fetch(
        &self,
        attachment: &Attachment,
        max_bytes: u64,
    ) -> Result<Bytes, DownloadError> {
        if attachment.size.is_some_and(|size| size > max_bytes) {
            return Err(DownloadError::TooLarge);
        }
        let failed = |error: SendError| DownloadError::Failed(error.to_string());
        let url = self.address(attachment).await.map_err(failed)?;
        let request = self.http.client().map_err(failed)?.get(url);
        let request = request.bearer_auth(self.settings.bot_token.expose_secret());
        let (headers, bytes) = wire::download(request, max_bytes).await?;
        if is_page(&headers) && attachment.size != Some(bytes.len() as u64) {
            let reason = "Slack sent a sign-in page instead; the app needs the files:read scope";
            return Err(DownloadError::Failed(reason.into()));
        }
        Ok(bytes)
    }

    async fn address(&self, attachment: &Attachment) -> Result<Url, SendError> {
        let url = match wire::required(&attachment.extra, "/url") {
            Ok(url) => url,
            // In a channel shared with another workspace, the event gives only the file's id.
            Err(_) => {
                let info = self.call("files.info", json!({ "file": attachment.id })).await?;
                if info.pointer("/file/is_external") == Some(&json!(true)) {
                    return Err(outside_slack());
                }
                wire::required(&info, "/file/url_private")?
            }
        };
        file_url(&url, &self.settings.api_base)
    }

    pub(super) async fn upload(
        &self,
        route: &Route,
        name: &str,
        bytes: &Bytes,
    ) -> Result<(), SendError> {
        let id = self.stage(name, bytes).await.map_err(wire::unsent)?;
        let arguments =
            json!({ "files": [{ "id": id }], "channel_id": route.chat, "thread_ts": route.thread });
        self.call("files.completeUploadExternal", arguments).await?;
        Ok(())
    }

    async fn stage(&self, name: &str, bytes: &Bytes) -> Result<String, SendError> {
        if bytes.is_empty() {
            return Err(SendError::Refused("Slack takes no empty file".into()));
        }
        // The name is also the file's title, where a mention would be markup.
        let name = name.replace(['<', '>'], "_");
        let arguments = json!({ "filename": name, "length": bytes.len() });
        let slot = self.call("files.getUploadURLExternal", arguments).await?;
        let url = file_url(&wire::required(&slot, "/upload_url")?, &self.settings.api_base)?;
        let request = self.http.client()?.post(url).body(bytes.clone());
        let reply = wire::call(request, wire::TRANSFER_TIMEOUT).await?;
        if !reply.status.is_success() {
            return Err(reply.failure(format!("Slack answered the upload with {}", reply.status)));
        }
        wire::required(&slot, "/file_id")
    }
}

/// A file linked from another service has that service's address, which must not see the token.
/// Nor may the API itself be called as a file. Only a stand-in for Slack serves both on one host.
fn file_url(url: &str, api_base: &Url) -> Result<Url, SendError> {
    let is_slacks = |url: &Url| {
        let secure = url.scheme() == "https" && url.port().is_none();
        let stand_in = !api_base.domain().is_some_and(|host| host.contains("slack"));
        (stand_in && url.origin() == api_base.origin())
            || (secure && url.domain().is_some_and(|host| FILE_HOSTS.contains(&host)))
    };
    let url = Url::parse(url).ok().filter(is_slacks);
    url.ok_or_else(outside_slack)
}

fn outside_slack() -> SendError {
    SendError::Refused("the file is kept outside Slack".into())
}

/// HTML meant for a browser, as opposed to an HTML file being downloaded.
fn is_page(headers: &HeaderMap) -> bool {
    let starts = |name, prefix| {
        let value = headers.get(name).and_then(|value| value.to_str().ok());
        value.is_some_and(|value| value.to_ascii_lowercase().starts_with(prefix))
    };
    starts(CONTENT_TYPE, "text/html") && !starts(CONTENT_DISPOSITION, "attachment")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slacks_file_hosts_are_trusted() {
        let api_base = Url::parse("https://slack.com/api").unwrap();
        assert!(file_url("https://files.slack.com/files-pri/T-F/a.png", &api_base).is_ok());
        for url in [
            "http://files.slack.com/a",
            "https://files.slack.com:8443/a",
            "https://files.slack.com.example.com/a",
            "https://files.slack.com@example.com/a",
            "https://example.com/files.slack.com",
            "https://myfiles.slack.com/a",
            "https://slack.com/api/conversations.history?channel=D1",
            "file:///a",
            "",
        ] {
            assert!(file_url(url, &api_base).is_err(), "{url}");
        }
    }
}
