//! OpenAI's Responses, used without its stored state: each request holds the whole conversation.

mod reply;
mod request;

use async_trait::async_trait;
use dormouse_core::ports::{Model, ModelError, ModelProfile, ModelReply, ModelRequest, OnDelta};

use crate::http::Endpoint;
use crate::registry::Quirk;
use crate::target::{SetupError, Target};
pub(crate) use reply::Items;

pub(crate) struct Responses {
    endpoint: Endpoint,
    profile: ModelProfile,
}

impl Responses {
    pub(crate) fn new(target: Target) -> Result<Self, SetupError> {
        let endpoint = Endpoint::new(&target, "responses")?;
        Ok(Self { endpoint, profile: target.guessed_profile() })
    }
}

#[async_trait]
impl Model for Responses {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let target = &self.endpoint.target;
        let items = if target.has(Quirk::NoOutputLimit) {
            Items::ending_after(request.max_output_tokens)
        } else {
            Items::default()
        };
        self.endpoint.chat(request::body(target, request), items, on_delta).await
    }
}
