//! OpenAI's chat completions, on Azure too, and the many servers that imitate it more or less
//! closely.

mod calls;
mod embeddings;
mod reply;
mod request;

use async_trait::async_trait;
use dormouse_core::ports::{Model, ModelError, ModelProfile, ModelReply, ModelRequest, OnDelta};

use crate::http::Endpoint;
use crate::target::{SetupError, Target};
pub(crate) use embeddings::Embeddings;
pub(crate) use reply::Chunks;

pub(crate) struct OpenAi {
    endpoint: Endpoint,
    profile: ModelProfile,
}

impl OpenAi {
    pub(crate) fn new(target: Target) -> Result<Self, SetupError> {
        let endpoint = Endpoint::new(&target, "chat/completions")?;
        Ok(Self { endpoint, profile: target.guessed_profile() })
    }
}

#[async_trait]
impl Model for OpenAi {
    fn profile(&self) -> &ModelProfile {
        &self.profile
    }

    async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError> {
        let body = request::body(&self.endpoint.target, request);
        self.endpoint.chat(body, Chunks::default(), on_delta).await
    }
}
