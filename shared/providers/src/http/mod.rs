//! What the HTTP protocols share: posting, reading an event stream, and telling why either failed.

mod address;
mod draft;
mod error;
mod events;
mod think;

use dormouse_config::Protocol;
use dormouse_core::ports::{ModelError, ModelReply, OnDelta};
use futures::TryStreamExt;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use reqwest::{RequestBuilder, Response};
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use crate::failure::{broken, concluded, scrubbed_for, unless_idle};
use crate::target::{SetupError, Target};
pub(crate) use draft::Draft;
pub(crate) use error::{in_response, in_transport};
pub(crate) use events::Decoder;

const ANTHROPIC_VERSION: &str = "2023-06-01";

/// One address of a provider. Its errors are fit for a log.
pub(crate) struct Endpoint {
    pub target: Target,
    url: Url,
}

impl Endpoint {
    pub(crate) fn new(target: &Target, path: &str) -> Result<Self, SetupError> {
        Ok(Self { url: address::of(target, path)?, target: target.clone() })
    }

    /// Posts what `fill` adds, and reads one JSON document.
    pub(crate) async fn json(
        &self,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
        max_bytes: u64,
    ) -> Result<Value, ModelError> {
        let reply = async {
            let body = unless_idle(dormouse_net::read_body(self.post(fill).await?, max_bytes));
            let json = serde_json::from_slice(&body.await?.map_err(in_transport)?)
                .map_err(|_| broken("the response is not JSON: check api_base"))?;
            error::in_event(&json).map_or(Ok(json), Err)
        };
        reply.await.map_err(|error| scrubbed_for(error, &self.target))
    }

    /// Posts a request for a model's reply, and reads the reply as it streams.
    pub(crate) async fn chat(
        &self,
        body: impl Serialize,
        decoder: impl Decoder,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let reply = async {
            let response = self.post(move |post| post.json(&body)).await?;
            events::read(response.bytes_stream().map_err(in_transport), decoder, on_delta).await
        };
        concluded(reply.await, &self.target)
    }

    async fn post(
        &self,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, ModelError> {
        let mut post = fill(self.target.client().map_err(in_transport)?.post(self.url.clone()));
        if self.target.protocol == Protocol::Anthropic {
            post = post.header("anthropic-version", ANTHROPIC_VERSION);
        }
        if let Some((name, value)) = self.key_header() {
            post = post.header(name, value);
        }
        // The user's headers replace ours of the same name.
        let sent = post.headers(self.target.headers.clone()).send();
        let response = unless_idle(sent).await?.map_err(in_transport)?;
        if !response.status().is_success() {
            return Err(in_response(response).await);
        }
        Ok(response)
    }

    fn key_header(&self) -> Option<(HeaderName, HeaderValue)> {
        let key = self.target.key.as_ref()?.expose_secret();
        let (name, value) = match self.target.protocol {
            Protocol::Anthropic => (HeaderName::from_static("x-api-key"), key.to_owned()),
            Protocol::Azure => (HeaderName::from_static("api-key"), key.to_owned()),
            _ => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).ok()?;
        value.set_sensitive(true);
        Some((name, value))
    }
}
