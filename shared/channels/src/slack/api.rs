//! One Web API call, and what its failure means.

use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use dormouse_net::json::text_at;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::Slack;
use crate::wire::{self, Reply};

/// Slack waits three seconds for a webhook's answer.
const IDENTITY_TIMEOUT: Duration = Duration::from_millis(2_500);

#[derive(Debug)]
pub struct Failure {
    /// Slack's `error`, or nothing if it gave none.
    pub code: String,
    pub error: SendError,
}

impl Failure {
    pub fn is_refusal(&self) -> bool {
        matches!(self.error, SendError::Refused(_))
    }

    pub fn may_have_happened(&self) -> bool {
        matches!(self.error, SendError::Unknown(_))
    }

    pub fn is_about_markup(&self) -> bool {
        let codes = ["invalid_arguments", "msg_too_long", "only_one_table_allowed"];
        codes.contains(&self.code.as_str()) || self.code.contains("blocks")
    }
}

impl From<SendError> for Failure {
    fn from(error: SendError) -> Self {
        Self { code: String::new(), error }
    }
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Slack {
    pub(super) async fn call(&self, method: &str, arguments: Value) -> Result<Value, Failure> {
        Ok(self.call_within(method, arguments, wire::CALL_TIMEOUT).await?.json)
    }

    /// For a call that the reply does not depend on.
    pub(super) async fn try_call(&self, method: &str, arguments: Value) -> Option<Value> {
        let result = self.call(method, arguments).await;
        result.inspect_err(|failure| tracing::info!("{}", failure.error)).ok()
    }

    pub(super) async fn call_within(
        &self,
        method: &str,
        arguments: Value,
        timeout: Duration,
    ) -> Result<Reply, Failure> {
        self.call_as(&self.settings.bot_token, method, arguments, timeout).await
    }

    /// Arguments go as a form, which every method takes; null ones are left out.
    pub(super) async fn call_as(
        &self,
        token: &SecretString,
        method: &str,
        arguments: Value,
        timeout: Duration,
    ) -> Result<Reply, Failure> {
        let form: Vec<_> = (arguments.as_object().into_iter().flatten())
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| {
                (name, value.as_str().map_or_else(|| value.to_string(), Into::into))
            })
            .collect();
        let request = self
            .http
            .client()?
            .post(wire::endpoint(&self.settings.api_base, method))
            .bearer_auth(token.expose_secret())
            .form(&form);
        let reply = wire::call(request, timeout).await?;
        if reply.json.get("ok") == Some(&Value::Bool(true)) {
            Ok(reply)
        } else {
            Err(failure(method, &reply))
        }
    }

    /// The bot's own user id.
    pub(super) async fn bot(&self) -> Result<&str, Failure> {
        let ask = || async {
            let reply = self.call_within("auth.test", json!({}), IDENTITY_TIMEOUT).await?;
            wire::required(&reply.json, "/user_id").map_err(Failure::from)
        };
        Ok(self.bot.get_or_try_init(ask).await?)
    }
}

fn failure(method: &str, reply: &Reply) -> Failure {
    let code = text::one_line(text_at(&reply.json, "/error").unwrap_or_default(), 80);
    let cause = match (code.as_str(), text_at(&reply.json, "/needed")) {
        ("", _) => reply.status.to_string(),
        (_, Some(scope)) => format!("{code} (the app needs {})", text::one_line(scope, 80)),
        _ => code.clone(),
    };
    let reason = format!("Slack answered {method} with {cause}");
    let error = match code.as_str() {
        "ratelimited"
        | "rate_limited"
        | "service_unavailable"
        | "request_timeout"
        | "team_added_to_org"
        | "org_login_required" => {
            SendError::Later { reason, after: dormouse_net::retry_after(&reply.headers) }
        }
        // Slack documents that part of the call may have succeeded.
        "fatal_error" | "internal_error" => SendError::Unknown(reason),
        _ => reply.failure(reason),
    };
    Failure { code, error }
}
