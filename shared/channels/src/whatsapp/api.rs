//! Calls to the Graph API, which tells a throttle from a refusal by its own code, not the status.

use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use reqwest::{Method, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::WhatsApp;
use crate::failure::Failure;
use crate::wire::{self, CALL_TIMEOUT};

/// A bad parameter, in general and of a message.
pub(super) const INVALID: [i64; 2] = [100, 131_009];
pub(super) const BAD_TOKEN: i64 = 190;
const WINDOW_CLOSED: i64 = 131_047;
/// Too many messages to one person. It allows one more every six seconds.
const PAIR_THROTTLED: i64 = 131_056;
/// The app's, the account's and the number's rate limits, and maintenance.
const PASSING: [i64; 4] = [4, 80_007, 130_429, 131_057];

impl WhatsApp {
    pub(super) fn request(
        &self,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder, SendError> {
        self.request_with(self.settings.access_token.expose_secret(), method, path)
    }

    pub(super) fn request_with(
        &self,
        token: &str,
        method: Method,
        path: &[&str],
    ) -> Result<RequestBuilder, SendError> {
        let url = wire::below(&self.settings.api_base, path)?;
        Ok(self.http.client()?.request(method, url).bearer_auth(token))
    }

    pub(super) async fn call(&self, request: RequestBuilder) -> Result<Value, Failure> {
        self.call_within(request, CALL_TIMEOUT).await
    }

    pub(super) async fn call_within(
        &self,
        request: RequestBuilder,
        timeout: Duration,
    ) -> Result<Value, Failure> {
        let reply = wire::call(request, timeout).await?;
        if reply.status.is_success() && reply.json.is_object() && reply.json.get("error").is_none()
        {
            return Ok(reply.json);
        }
        let code = reply.json.pointer("/error/code").and_then(Value::as_i64);
        let words = ["/error/message", "/error/error_data/details"]
            .map(|pointer| reply.json.pointer(pointer).and_then(Value::as_str));
        let reason = match words.into_iter().flatten().collect::<Vec<_>>().join(": ") {
            words if words.is_empty() => format!("Meta answered {}", reply.status),
            words => format!("Meta said: {}", text::one_line(&self.without_secrets(words), 250)),
        };
        let error = match code {
            Some(WINDOW_CLOSED) => SendError::Closed(reason),
            Some(PAIR_THROTTLED) => {
                SendError::Later { reason, after: Some(Duration::from_secs(6)) }
            }
            Some(code) if PASSING.contains(&code) => SendError::Later { reason, after: None },
            _ => reply.failure(reason),
        };
        Err(Failure { code, error })
    }

    /// Meta quotes a malformed token.
    fn without_secrets(&self, words: String) -> String {
        let settings = &self.settings;
        let secrets = [&settings.access_token, &settings.app_secret, &settings.verify_token];
        secrets.iter().fold(words, |words, secret| words.replace(secret.expose_secret(), "…"))
    }
}
