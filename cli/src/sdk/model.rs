//! A model call, as providers and hooks see it.

use dormouse_core::ports::{self, Content, ModelReply, ModelRequest, RequestMessage, StopReason};
use serde_json::Value;

use super::ToolSpec;

/// What a model is asked.
#[derive(Clone, Debug)]
pub struct Request {
    model: String,
    /// It keeps what the API does not show: images, documents and reasoning.
    inner: ModelRequest,
}

/// A part of a conversation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Message {
    /// From a person, or from the agent itself.
    #[non_exhaustive]
    User {
        /// A person's starts with a line that gives the sender and the time.
        text: String,
    },
    /// From the model.
    #[non_exhaustive]
    Assistant {
        /// It may be empty if there are calls.
        text: String,
        /// Their results follow, in order.
        calls: Vec<ToolCall>,
    },
    /// The outcome of a call.
    #[non_exhaustive]
    ToolResult {
        /// The [`ToolCall::id`] that it answers.
        call_id: String,
        /// The result, or why there is none.
        text: String,
        /// Whether the call failed.
        failed: bool,
    },
}

/// A model's wish to use a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// If it is empty or repeated, the agent makes one up.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON, as the model wrote it. The model is told if it is broken.
    pub arguments: String,
}

/// What a model answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The answer, or a remark before the calls.
    pub text: String,
    /// With none, the turn ends.
    pub calls: Vec<ToolCall>,
    /// If it is left at zero, the budget is charged a token for each byte.
    pub usage: Usage,
    /// It hit [`Request::max_output_tokens`], so the model will be asked for the rest.
    pub cut_off: bool,
}

/// Counts of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Read, not counting the cache.
    pub input: u64,
    /// Written, with reasoning.
    pub output: u64,
    /// Read from the provider's cache.
    pub cache_read: u64,
    /// Written to the provider's cache.
    pub cache_write: u64,
}

impl Request {
    /// As `provider/model`.
    pub fn model(&self) -> &str {
        &self.model
    }

    /// The system prompt.
    pub fn system(&self) -> &str {
        &self.inner.system
    }

    /// For a hook that changes the system prompt.
    pub fn system_mut(&mut self) -> &mut String {
        &mut self.inner.system
    }

    /// The conversation, oldest first, without images, documents or reasoning.
    pub fn messages(&self) -> Vec<Message> {
        self.inner.messages.iter().flat_map(messages).collect()
    }

    /// For a hook that changes what was said: the text of each message and tool result. The stored
    /// history stays as it was.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> + Send {
        self.inner.messages.iter_mut().flat_map(|message| match message {
            RequestMessage::User(content) => Vec::from_iter(texts_mut(content)),
            RequestMessage::Assistant { text, .. } => Vec::from_iter(text),
            RequestMessage::ToolResults(results) => {
                results.iter_mut().flat_map(|result| texts_mut(&mut result.content)).collect()
            }
        })
    }

    /// Those that the model may call.
    pub fn tools(&self) -> Vec<ToolSpec> {
        let tools = self.inner.tools.iter();
        tools.map(|it| ToolSpec::new(&it.name, &it.description, it.parameters.to_value())).collect()
    }

    /// The most that the model may write. The budget relies on it.
    pub fn max_output_tokens(&self) -> u32 {
        self.inner.max_output_tokens
    }

    pub(super) fn new(model: &str, request: &ModelRequest) -> Self {
        Self { model: model.to_owned(), inner: request.clone() }
    }

    /// Providers refuse blank text, which a hook may have left.
    pub(super) fn mended(&mut self) -> &ModelRequest {
        self.texts_mut().filter(|it| it.trim().is_empty()).for_each(|it| *it = "[removed]".into());
        &self.inner
    }
}

fn texts_mut(content: &mut [Content]) -> impl Iterator<Item = &mut String> {
    content.iter_mut().filter_map(|it| if let Content::Text(text) = it { Some(text) } else { None })
}

fn joined(content: &[Content]) -> String {
    let texts = content.iter().filter_map(|part| match part {
        Content::Text(text) => Some(text.as_str()),
        _ => None,
    });
    Vec::from_iter(texts).join("\n\n")
}

fn messages(message: &RequestMessage) -> Vec<Message> {
    match message {
        RequestMessage::User(content) => vec![Message::User { text: joined(content) }],
        RequestMessage::Assistant { text, calls, .. } => {
            let calls = calls.iter().map(|call| {
                ToolCall::new(&call.id, &call.name, Value::from(call.arguments.clone()).to_string())
            });
            let text = text.clone().unwrap_or_default();
            vec![Message::Assistant { text, calls: calls.collect() }]
        }
        RequestMessage::ToolResults(results) => {
            Vec::from_iter(results.iter().map(|result| Message::ToolResult {
                call_id: result.call_id.clone(),
                text: joined(&result.content),
                failed: result.is_error,
            }))
        }
    }
}

impl ToolCall {
    /// From its fields.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into() }
    }
}

impl Response {
    /// With this text and nothing else.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn of(reply: &ModelReply) -> Self {
        let calls = reply.calls.iter().map(|it| ToolCall::new(&it.id, &it.name, &it.arguments));
        Self {
            text: reply.text.clone(),
            calls: calls.collect(),
            usage: Usage::of(reply.usage),
            cut_off: reply.stop == StopReason::Length,
        }
    }

    pub(super) fn into_reply(self) -> ModelReply {
        let Usage { input, output, cache_read, cache_write } = self.usage;
        let call = |ToolCall { id, name, arguments }| ports::ToolCall { id, name, arguments };
        ModelReply {
            reasoning: Vec::new(),
            text: self.text,
            calls: self.calls.into_iter().map(call).collect(),
            stop: if self.cut_off { StopReason::Length } else { StopReason::Finished },
            usage: ports::Usage { input, output, cache_read, cache_write },
        }
    }
}

impl Usage {
    pub(super) fn of(
        ports::Usage { input, output, cache_read, cache_write }: ports::Usage,
    ) -> Self {
        Self { input, output, cache_read, cache_write }
    }
}
