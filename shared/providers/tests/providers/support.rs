use std::io::Cursor;
use std::sync::Arc;

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_bedrockruntime::config::retry::RetryConfig;
use aws_sdk_bedrockruntime::config::{Credentials, SharedCredentialsProvider};
use dormouse_config::{Protocol, Provider};
use dormouse_core::ports::*;
use dormouse_fakes::model::{FakeModel, KEY, Reply, Request, Script};
use dormouse_providers::{SetupError, connect};
use serde_json::json;

/// A provider, connected to its fake.
pub(crate) struct Rig {
    pub fake: FakeModel,
    pub model: Arc<dyn Model>,
}

impl Rig {
    pub(crate) async fn bedrock(id: &str) -> Self {
        let fake = FakeModel::bedrock(Script::default()).await;
        let model = open(&format!("bedrock/{id}"), pointing_at(&fake), aws()).await.unwrap();
        Self { fake, model }
    }

    pub(crate) async fn openai(name: &str) -> Self {
        Self::with(FakeModel::openai(Script::default()).await, name, Provider::default()).await
    }

    pub(crate) async fn anthropic(name: &str) -> Self {
        Self::with(FakeModel::anthropic(Script::default()).await, name, Provider::default()).await
    }

    pub(crate) async fn responses(name: &str) -> Self {
        Self::with(FakeModel::responses(Script::default()).await, name, Provider::default()).await
    }

    pub(crate) async fn azure(name: &str) -> Self {
        Self::with(FakeModel::azure(Script::default()).await, name, Provider::default()).await
    }

    /// The type, address and key are the fake's, where `settings` has none.
    pub(crate) async fn with(fake: FakeModel, name: &str, mut settings: Provider) -> Self {
        settings.protocol.get_or_insert(match fake.protocol() {
            "anthropic" => Protocol::Anthropic,
            "azure" => Protocol::Azure,
            "bedrock" => Protocol::Bedrock,
            "responses" => Protocol::Responses,
            _ => Protocol::OpenAi,
        });
        settings.api_base.get_or_insert(fake.api_base().parse().unwrap());
        settings.api_key.get_or_insert(KEY.into());
        Self { model: open(name, settings, aws()).await.unwrap(), fake }
    }

    pub(crate) async fn call(
        &self,
        request: &ModelRequest,
        reply: Reply,
    ) -> Result<ModelReply, ModelError> {
        self.fake.push(reply);
        let outcome = self.model.call(request, &|_| {}).await;
        assert_eq!(self.fake.rejections(), Vec::<String>::new());
        outcome
    }

    pub(crate) async fn reply(&self, reply: Reply) -> ModelReply {
        self.call(&asking("Hi"), reply).await.unwrap()
    }

    pub(crate) async fn failure(&self, reply: Reply) -> ModelError {
        self.call(&asking("Hi"), reply).await.unwrap_err()
    }

    /// What the fake saw of `request`.
    pub(crate) async fn sent(&self, request: &ModelRequest) -> Request {
        self.call(request, Reply::text("Fine.")).await.unwrap();
        self.fake.requests().pop().unwrap()
    }

    /// Has the model answer with `reply`, and returns the request that answers its calls.
    pub(crate) async fn round(&self, reply: Reply, content: Vec<Content>) -> ModelRequest {
        let mut request = asking("Look");
        self.step(&mut request, reply, content).await;
        request
    }

    /// Adds the model's answer to `request`, and `content` as the result of each of its calls.
    pub(crate) async fn step(
        &self,
        request: &mut ModelRequest,
        reply: Reply,
        content: Vec<Content>,
    ) -> Usage {
        let ModelReply { reasoning, text, calls, usage, .. } =
            self.call(request, reply).await.unwrap();
        let result = |call: &ToolCall| RequestResult {
            call_id: call.id.clone(),
            content: content.clone(),
            is_error: true,
        };
        let results: Vec<_> = calls.iter().map(result).collect();
        let calls = calls.into_iter().map(|ToolCall { id, name, arguments }| RequestCall {
            id,
            name,
            arguments: serde_json::from_str(&arguments).unwrap(),
        });
        let text = Some(text).filter(|text| !text.is_empty());
        request.messages.push(RequestMessage::Assistant {
            reasoning,
            text,
            calls: calls.collect(),
        });
        if !results.is_empty() {
            request.messages.push(RequestMessage::ToolResults(results));
        }
        usage
    }
}

pub(crate) fn pointing_at(fake: &FakeModel) -> Provider {
    Provider { api_base: Some(fake.api_base().parse().unwrap()), ..Provider::default() }
}

/// Connects in an environment where every key variable is set.
pub(crate) async fn open(
    model: &str,
    settings: Provider,
    aws: SdkConfig,
) -> Result<Arc<dyn Model>, SetupError> {
    let providers = [(model.split('/').next().unwrap().to_owned(), settings)].into();
    connect(model, &providers, &|_| Some(KEY.to_owned()), |_| async { aws }).await
}

/// With the retries that a loaded configuration has.
pub(crate) fn aws() -> SdkConfig {
    let credentials = Credentials::new("AKID", "secret", None, None, "test");
    SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .retry_config(RetryConfig::standard())
        .credentials_provider(SharedCredentialsProvider::new(credentials))
        .build()
}

pub(crate) fn asking(question: &str) -> ModelRequest {
    let property = json!({"type": "string"});
    let properties = json!({"a": property, "b": property, "c": property, "d": property});
    ModelRequest {
        system: "Be brief.".to_owned(),
        messages: vec![RequestMessage::User(vec![text(question)])],
        tools: vec![ToolSpec {
            name: "grep".to_owned(),
            description: "Searches files.".to_owned(),
            parameters: json!({"type": "object", "properties": properties}).into(),
        }],
        max_output_tokens: 321,
    }
}

pub(crate) fn text(text: &str) -> Content {
    Content::Text(text.to_owned())
}

pub(crate) fn picture(format: ImageFormat) -> Image {
    let mut bytes = Cursor::new(Vec::new());
    let encoding = image::ImageFormat::from_mime_type(format.media_type()).unwrap();
    image::RgbImage::new(3, 2).write_to(&mut bytes, encoding).unwrap();
    Image { format, bytes: bytes.into_inner().into() }
}

pub(crate) fn grep() -> Reply {
    Reply::text("Searching.").and_call("grep", json!({"a": "x"}))
}

/// As the runner does between turns.
pub(crate) fn forget_reasoning(request: &mut ModelRequest) {
    for message in &mut request.messages {
        if let RequestMessage::Assistant { reasoning, .. } = message {
            reasoning.clear();
        }
    }
}
