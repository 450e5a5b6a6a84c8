//! Short JSON exchanges with the service that issues tokens.

use std::time::Duration;

use dormouse_core::ports::{ModelError, ModelErrorKind as Kind};
use dormouse_net::json::text_at;
use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{RequestBuilder, Response};
use secrecy::SecretString;
use serde_json::Value;

use crate::failure::{broken, scrubbed_for};
use crate::http::{in_response, in_transport};
use crate::target::Target;

const MAX_ANSWER_BYTES: u64 = 4 << 20;
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Issuer {
    /// With no trailing slash.
    pub base: String,
    pub target: Target,
}

impl Issuer {
    pub(super) fn post(&self, path: &str) -> Result<RequestBuilder, ModelError> {
        Ok(self.target.client().map_err(in_transport)?.post(format!("{}/{path}", self.base)))
    }

    /// `secret` is the one that the request bears, which an error may repeat.
    pub(super) async fn ask(
        &self,
        request: RequestBuilder,
        secret: Option<&SecretString>,
    ) -> Result<Value, ModelError> {
        json(request).await.map_err(|error| self.scrubbed(error, secret))
    }

    pub(super) fn scrubbed(&self, error: ModelError, secret: Option<&SecretString>) -> ModelError {
        let mut target = self.target.clone();
        target.key = secret.cloned();
        scrubbed_for(error, &target)
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response, ModelError> {
    request.header(ACCEPT, "application/json").timeout(MAX_WAIT).send().await.map_err(in_transport)
}

pub(super) async fn read(response: Response) -> Result<Value, ModelError> {
    if !response.status().is_success() {
        return Err(in_response(response).await);
    }
    let body = dormouse_net::read_body(response, MAX_ANSWER_BYTES).await.map_err(in_transport)?;
    serde_json::from_slice(&body)
        .map_err(|_| broken("the answer is not JSON: check auth_base and api_base"))
}

pub(super) async fn json(request: RequestBuilder) -> Result<Value, ModelError> {
    read(send(request).await?).await
}

/// A member that goes into a header or onto the terminal. The error does not quote the answer,
/// which may hold tokens.
pub(super) fn required<'a>(answer: &'a Value, name: &str) -> Result<&'a str, ModelError> {
    text_at(answer, &format!("/{name}"))
        .filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()))
        .ok_or_else(|| broken(format!("the answer has no usable `{name}`")))
}

pub(super) fn secret_header(value: &str) -> Result<HeaderValue, ModelError> {
    let damaged = |_| ModelError::new(Kind::LoggedOut, "the stored token is damaged");
    let mut value = HeaderValue::try_from(value).map_err(damaged)?;
    value.set_sensitive(true);
    Ok(value)
}

/// A model's call must not take the issuer's refusal for a fault of its history or its name.
pub(super) fn as_failed_renewal(error: ModelError) -> ModelError {
    let says = |phrases| crate::contains_any(&error.detail, phrases);
    let kind = match error.kind {
        Kind::Unauthorized => Kind::LoggedOut,
        Kind::Invalid if says(&["invalid_grant", "refresh_token_"]) => Kind::LoggedOut,
        // GitHub's status for it is 403.
        Kind::Forbidden if says(&["rate limit"]) => Kind::Throttled,
        kept @ (Kind::LoggedOut | Kind::Forbidden | Kind::Throttled | Kind::Unreachable) => kept,
        _ => Kind::Unavailable,
    };
    let detail = format!("renewing the login: {}", error.detail);
    ModelError { kind, detail, may_be_billed: false, ..error }
}
