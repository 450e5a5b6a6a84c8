//! Anthropic's Messages, and the services that imitate it.

mod effort;
mod reply;
mod request;

use async_trait::async_trait;
use dormouse_core::ports::{Model, ModelError, ModelProfile, ModelReply, ModelRequest, OnDelta};

use crate::http::Endpoint;
use crate::target::{SetupError, Target};
pub(crate) use effort::thinking;
pub(crate) use reply::Blocks;

pub(crate) struct Anthropic {
    endpoint: Endpoint,
    profile: ModelProfile,
}

impl Anthropic {
    pub(crate) fn new(target: Target) -> Result<Self, SetupError> {
        Ok(Self {
            endpoint: Endpoint::new(&target, "messages")?,
            profile: target.guessed_profile(),
        })
    }
}

#[async_trait]
impl Model for Anthropic {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let body = request::body(&self.endpoint.target, request);
        self.endpoint.chat(body, Blocks::default(), on_delta).await
    }
}
