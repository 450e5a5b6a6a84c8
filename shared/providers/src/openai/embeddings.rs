//! OpenAI's embeddings, and the servers that imitate them.

use async_trait::async_trait;
use dormouse_core::ports::{Embedder, ModelError};
use dormouse_net::json::list_at;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::embeddings::vector;
use crate::failure::broken;
use crate::http::Endpoint;
use crate::target::{SetupError, Target};

/// OpenAI takes 2,048, but some of its look-alikes only 10.
const TEXTS_PER_REQUEST: usize = 8;
const MAX_REPLY_BYTES: u64 = 8 << 20;

pub(crate) struct Embeddings {
    endpoint: Endpoint,
    name: String,
}

impl Embeddings {
    pub(crate) fn new(target: Target) -> Result<Self, SetupError> {
        Ok(Self { endpoint: Endpoint::new(&target, "embeddings")?, name: target.name() })
    }

    async fn request(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let model = &self.endpoint.target.model;
        let body = json!({ "model": model, "input": texts, "encoding_format": "float" });
        let reply = self.endpoint.json(|post| post.json(&body), MAX_REPLY_BYTES).await?;
        let mut items = Vec::from_iter(list_at(&reply, "/data"));
        if items.len() != texts.len() {
            return Err(broken(format!("{} embeddings for {} texts", items.len(), texts.len())));
        }
        // An index that is left out is zero, and sorts first.
        items.sort_by_key(|item| item.get("index").and_then(Value::as_u64));
        items.into_iter().map(vector).collect()
    }
}

#[async_trait]
impl Embedder for Embeddings {
    fn name(&self) -> &str {
        &self.name
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let requests = texts.chunks(TEXTS_PER_REQUEST).map(|texts| self.request(texts));
        Ok(try_join_all(requests).await?.concat())
    }
}
