//! Calls to the REST API. An interaction's token is part of its addresses, so none may reach an
//! error.

use std::time::Duration;

use bytes::Bytes;
use dormouse_core::ports::SendError;
use dormouse_core::text;
use reqwest::header::{AUTHORIZATION, USER_AGENT};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::Discord;
use crate::failure::Failure;
use crate::wire::{self, CALL_TIMEOUT, TRANSFER_TIMEOUT};

pub(super) const UNKNOWN_CHANNEL: i64 = 10_003;
pub(super) const UNKNOWN_MESSAGE: i64 = 10_008;
pub(super) const UNKNOWN_WEBHOOK: i64 = 10_015;
pub(super) const TOO_LARGE: i64 = 40_005;
pub(super) const TOO_MANY_FOLLOW_UPS: i64 = 40_094;
pub(super) const EXPIRED_TOKEN: i64 = 50_027;
pub(super) const INVALID_FORM: i64 = 50_035;

/// Discord may block a client that does not name itself in this form.
const AGENT: &str = concat!("DiscordBot (dormouse, ", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone)]
pub(super) enum Content {
    None,
    Json(Value),
    File { fields: Value, name: String, bytes: Bytes },
}

impl Content {
    pub(super) fn with(&self, key: &str, value: impl Into<Value>) -> Self {
        let mut content = self.clone();
        if let Self::Json(Value::Object(fields))
        | Self::File { fields: Value::Object(fields), .. } = &mut content
        {
            fields.insert(key.to_owned(), value.into());
        }
        content
    }
}

impl Discord {
    /// As the bot.
    pub(super) async fn call(
        &self,
        method: Method,
        path: &[&str],
        content: &Content,
    ) -> Result<Value, Failure> {
        let token = self.settings.token.expose_secret();
        if !token.chars().all(|c| c.is_ascii_graphic()) {
            let reason = "that is not a bot token: Discord's is one word, with no `Bot` before it";
            return Err(SendError::Refused(reason.into()).into());
        }
        let request = self.request(method, path)?.header(AUTHORIZATION, format!("Bot {token}"));
        perform(request, content).await
    }

    /// With no credential but what `path` holds.
    pub(super) fn request(
        &self,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder, SendError> {
        let url = wire::below(&self.settings.api_base, path)?;
        Ok(self.http.client()?.request(method, url).header(USER_AGENT, AGENT))
    }
}

pub(super) async fn perform(request: RequestBuilder, content: &Content) -> Result<Value, Failure> {
    let reply = match content {
        Content::None => wire::call(request, CALL_TIMEOUT).await?,
        Content::Json(fields) => wire::call(request.json(fields), CALL_TIMEOUT).await?,
        Content::File { fields, name, bytes } => {
            let file = Part::stream_with_length(bytes.clone(), bytes.len() as u64);
            let form = Form::new().text("payload_json", fields.to_string());
            let form = form.part("files[0]", file.file_name(name.clone()));
            wire::call(request.multipart(form), TRANSFER_TIMEOUT).await?
        }
    };
    if reply.status == StatusCode::NO_CONTENT || reply.status.is_success() && !reply.json.is_null()
    {
        return Ok(reply.json);
    }
    // An oversized upload may be refused before it reaches the API.
    let code = reply.json.get("code").and_then(Value::as_i64).filter(|code| *code != 0);
    let code = code.or((reply.status == StatusCode::PAYLOAD_TOO_LARGE).then_some(TOO_LARGE));
    let reason = match (code, reply.json.get("message").and_then(Value::as_str)) {
        (None, _) if reply.status == StatusCode::UNAUTHORIZED => {
            "Discord says that the bot's token is not valid".to_owned()
        }
        (Some(code), Some(words)) => {
            format!("Discord said: {} ({code})", text::one_line(words, 200))
        }
        _ => format!("Discord answered {}", reply.status),
    };
    let mut error = reply.failure(reason);
    if let SendError::Later { after, .. } = &mut error {
        // The header is rounded up to whole seconds.
        let seconds = reply.json.get("retry_after").and_then(Value::as_f64);
        *after = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).or(*after);
    }
    Err(Failure { code, error })
}
