//! Amazon's Titan text embeddings, through InvokeModel.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_bedrockruntime::Client;
use dormouse_core::ports::{Embedder, ModelError};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::embeddings::vector;
use crate::target::{SetupError, Target};

/// Titan takes one text a request.
const PARALLEL_REQUESTS: usize = 8;

pub(crate) struct Titan {
    client: Client,
    name: String,
    target: Target,
}

impl Titan {
    /// Each family of Bedrock's embedding models has a request of its own.
    pub(crate) fn check(target: &Target) -> Result<(), SetupError> {
        if target.model.contains("titan-embed-text") { Ok(()) } else { Err(SetupError::NotTitan) }
    }

    pub(crate) fn new(target: Target, aws: &SdkConfig) -> Result<Self, SetupError> {
        Self::check(&target)?;
        let client = super::client(&target, aws)?;
        Ok(Self { client, name: target.name(), target })
    }

    async fn request(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        vector(
            &super::invoke(&self.client, &self.target, json!({ "inputText": text }), None).await?,
        )
    }
}

#[async_trait]
impl Embedder for Titan {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let requests: Vec<_> = texts.iter().map(|text| self.request(text)).collect();
        stream::iter(requests).buffered(PARALLEL_REQUESTS).try_collect().await
    }
}
