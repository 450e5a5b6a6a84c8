use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[async_trait]
pub trait Model: Send + Sync {
    fn profile(&self) -> &ModelProfile;

    /// Makes one streamed call, with no retry: the runner retries. Dropping the future cancels
    /// it. A stream that stalls, or ends before its stop event, is an error.
    async fn call(
        &self,
        request: &ModelRequest,
        on_delta: &OnDelta<'_>,
    ) -> Result<ModelReply, ModelError>;
}

/// The models besides the agent's own, each named by a preset or as `provider/model`.
#[async_trait]
pub trait ModelSource: Send + Sync {
    /// Why the model could not be called, in words for an owner. It reaches no network.
    fn check(&self, name: &str) -> Result<(), String>;

    /// A model that cannot be set up fails each call.
    async fn open(&self, name: &str) -> ModelChoice;
}

#[derive(Clone)]
pub struct ModelChoice {
    pub model: Arc<dyn Model>,
    pub context_tokens: u32,
    pub max_output_tokens: u32,
}

pub type OnDelta<'a> = dyn Fn(Delta<'_>) + Send + Sync + 'a;

#[derive(Clone, Copy, Debug)]
pub enum Delta<'a> {
    /// The provider has sent the first event of its reply, so it is at work and will charge.
    /// Headers, keep-alive comments and errors are no such event.
    Began,
    Text(&'a str),
    Reasoning(&'a str),
}

#[derive(Clone, Debug)]
pub struct ModelProfile {
    /// `provider/model`.
    pub name: String,
    /// The most that it takes, input and output together, where that is known.
    pub context_tokens: Option<u32>,
    pub vision: bool,
    /// It reads PDFs.
    pub documents: bool,
    /// Too small to follow a long prompt or to use tools, so it gets neither.
    pub tiny: bool,
}

/// A request that is already valid for the strictest provider:
/// - it starts with `User`, `Assistant` alternates with the other two kinds, and is never last;
/// - no text is blank and no message is empty;
/// - `ToolResults` answers exactly the calls before it, in order, and has no text beside it;
/// - call ids are unique, and ids and names match `[a-zA-Z0-9_-]{1,64}`;
/// - with no `tools` there are no calls or results;
/// - reasoning comes only from this model and the running turn;
/// - there are at most 20 images, and none unless the profile has `vision`;
/// - there are at most 5 documents, each in a `User` message with text beside it, and none unless
///   the profile has `documents`.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelRequest {
    pub system: String,
    pub messages: Vec<RequestMessage>,
    pub tools: Vec<ToolSpec>,
    pub max_output_tokens: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RequestMessage {
    User(Vec<Content>),
    Assistant { reasoning: Vec<Reasoning>, text: Option<String>, calls: Vec<RequestCall> },
    ToolResults(Vec<RequestResult>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    Image(Image),
    Document(Document),
}

/// A PDF of at most 4.5 MB.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// Its sender chose it.
    pub name: String,
    pub pages: u32,
    pub bytes: Bytes,
}

/// At most 3.75 MB and 8,000 pixels a side.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    pub format: ImageFormat,
    pub bytes: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageFormat {
    Png,
    Jpeg,
    Gif,
    Webp,
}

impl ImageFormat {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Png => "image/png",
            Self::Jpeg => "image/jpeg",
            Self::Gif => "image/gif",
            Self::Webp => "image/webp",
        }
    }
}

/// Providers scale down anything larger.
const MODEL_IMAGE_SIDE: u32 = 1_568;

/// Turns a picture as it was sent into a small PNG or JPEG.
#[async_trait]
pub trait ImageFitter: Send + Sync {
    /// At most `side` pixels wide and high. The error says why not, in words for the sender.
    async fn fit_within(&self, bytes: Bytes, side: u32) -> Result<Image, String>;

    /// For a model.
    async fn fit(&self, bytes: Bytes) -> Result<Image, String> {
        self.fit_within(bytes, MODEL_IMAGE_SIDE).await
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestCall {
    pub id: String,
    pub name: String,
    pub arguments: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestResult {
    pub call_id: String,
    pub content: Vec<Content>,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// Its top level is `type: object`.
    pub parameters: super::Schema,
}

/// What the model sent, flaws included: text may be blank, ids missing, arguments broken.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ModelReply {
    pub reasoning: Vec<Reasoning>,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: StopReason,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reasoning {
    pub text: String,
    /// Signatures and the like, which only the provider that wrote them reads.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub opaque: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON as the model wrote it. Empty means no arguments.
    pub arguments: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StopReason {
    /// It finished its answer or its calls. Reasons that we do not know count as this.
    #[default]
    Finished,
    Length,
    /// A guardrail or content filter stepped in.
    Filtered,
}

/// All zero if the provider reported none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Not counting the cached tokens.
    pub input: u64,
    /// With reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

impl Usage {
    /// The whole request, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind:?}: {detail}")]
pub struct ModelError {
    /// Decides what happens next, and what the user is told.
    pub kind: ModelErrorKind,
    /// For the log only.
    pub detail: String,
    pub retry_after: Option<Duration>,
    /// The provider did not refuse the request, so it may charge for it.
    pub may_be_billed: bool,
}

impl ModelError {
    pub fn new(kind: ModelErrorKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), retry_after: None, may_be_billed: false }
    }

    /// For a request that was sent, and whose answer never came or cannot be read.
    pub fn cut_off(detail: impl Into<String>) -> Self {
        Self { may_be_billed: true, ..Self::new(ModelErrorKind::Unavailable, detail) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// Retried: too many requests or tokens just now.
    Throttled,
    /// Retried: a server error, a broken or stalled stream, or malformed model output.
    Unavailable,
    /// Retried: no connection could be made.
    Unreachable,
    /// Retried with less history: the request is larger than the model's window.
    Overflow,
    /// Retried with plainer history: the provider calls the request invalid.
    Invalid,
    /// The key or the AWS credentials are missing, wrong or expired.
    Unauthorized,
    /// The credentials are good but may not use this model.
    Forbidden,
    UnknownModel,
    /// Bedrock serves this model only through an inference profile.
    NeedsProfile,
    /// Credit or a daily quota is used up.
    QuotaSpent,
    /// The provider has not opened this model to the account.
    NoQuota,
    /// The model is sold through a marketplace, where the account has no subscription.
    NotSubscribed,
    /// Its maker first wants a form about its use.
    NeedsUseCase,
    /// The configured guardrail does not exist, or may not be applied.
    NoGuardrail,
    /// The provider takes a login, and there is none that works.
    LoggedOut,
    /// Our own daily budget does not allow the call, which was not made.
    BudgetSpent,
    /// The config has a mistake, so no model could be set up.
    Misconfigured,
}
