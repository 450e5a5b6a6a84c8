//! A bot may only offer a file. If the person accepts, Teams gives it an address in their OneDrive.
//!
//! That answer comes to the webhook, which can read no workspace. So the file travels in the offer
//! itself, sealed, and the size of a message limits it.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dormouse_core::ports::SendError;
use dormouse_net::json::text_at;
use reqwest::header::CONTENT_RANGE;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::Teams;
use super::api::Conversation;
use crate::wire;

/// In Base64 and then UTF-16 it takes 64 of a message's 80 KB.
pub(super) const MAX_BYTES: usize = 24 << 10;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(6);

impl Teams {
    pub(super) async fn offer(
        &self,
        to: &Conversation,
        name: &str,
        bytes: &[u8],
    ) -> Result<(), SendError> {
        let content = STANDARD.encode(bytes);
        let card = json!({
            "contentType": "application/vnd.microsoft.teams.card.file.consent",
            "name": name,
            "content": {
                "description": name,
                "sizeInBytes": bytes.len(),
                "acceptContext": { "seal": self.seal(to, &content), "content": content },
                "declineContext": {},
            },
        });
        self.post(to, &json!({ "type": "message", "attachments": [card] })).await?;
        Ok(())
    }

    /// The offer stays if the upload fails, so that it can be accepted again.
    pub(super) async fn settle_offer(&self, to: &Conversation, answer: &Value) {
        let settled = async {
            if text_at(answer, "/value/action") == Some("accept") {
                let Some(bytes) = self.unseal(to, answer) else {
                    return Err(SendError::Refused("it is not an offer of ours".into()));
                };
                if let Err(error) = self.upload(to, answer, bytes).await {
                    self.say(to, "The file could not be saved to your OneDrive. Try again.")
                        .await?;
                    return Err(error);
                }
            }
            match text_at(answer, "/replyToId") {
                Some(offer) => Ok(self.delete(to, offer).await?),
                None => Ok(()),
            }
        };
        if let Err(error) = settled.await {
            tracing::warn!(channel = self.name, %error, "the offer of a file was not settled");
        }
    }

    async fn upload(
        &self,
        to: &Conversation,
        answer: &Value,
        bytes: Vec<u8>,
    ) -> Result<(), SendError> {
        let info = |key: &str| text_at(answer, &format!("/value/uploadInfo/{key}"));
        let url = info("uploadUrl").and_then(|address| self.drive(address));
        let url = url.ok_or_else(|| SendError::Refused("its address is not in OneDrive".into()))?;
        let range = format!("bytes 0-{}/{}", bytes.len().saturating_sub(1), bytes.len());
        let request = self.http.client()?.put(url).header(CONTENT_RANGE, range).body(bytes);
        let reply = wire::call(request, UPLOAD_TIMEOUT).await?;
        if !reply.status.is_success() {
            return Err(reply.failure(format!("OneDrive answered {}", reply.status)));
        }
        let card = json!({
            "contentType": "application/vnd.microsoft.teams.card.file.info",
            "contentUrl": info("contentUrl"),
            "name": info("name"),
            "content": { "uniqueId": info("uniqueId"), "fileType": info("fileType") },
        });
        self.post(to, &json!({ "type": "message", "attachments": [card] })).await?;
        Ok(())
    }

    /// The answer passes through the person's client, and no access rule has seen it.
    fn seal(&self, to: &Conversation, content: &str) -> String {
        let secret = self.settings.app_secret.expose_secret().as_bytes();
        let sealed = json!(["file offer", to.id, content]).to_string();
        hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), sealed.as_bytes()))
    }

    fn unseal(&self, to: &Conversation, answer: &Value) -> Option<Vec<u8>> {
        let content = text_at(answer, "/value/context/content")?;
        let seal = text_at(answer, "/value/context/seal")?;
        STANDARD
            .decode(content)
            .ok()
            .filter(|_| wire::is_secret(seal, &self.seal(to, content).into()))
    }
}
