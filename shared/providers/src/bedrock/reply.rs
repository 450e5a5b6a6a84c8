//! Putting a reply together from stream events.

use aws_sdk_bedrockruntime::types::{
    ContentBlockDelta, ContentBlockStart, ConverseStreamOutput as Event,
    ReasoningContentBlockDelta as ThoughtDelta, StopReason as Reason, TokenUsage,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use dormouse_core::ports::{
    ModelError, ModelErrorKind, ModelReply, OnDelta, StopReason, ToolCall, Usage,
};
use serde_json::Value;

use super::guardrail;
use crate::failure::broken;
use crate::http::Draft;
use crate::turn;

/// The keys of `Reasoning::opaque`, which is stored. Most models leave the signature empty.
pub(super) const SIGNATURE: &str = "signature";
pub(super) const REDACTED: &str = "redacted";

pub(super) struct Assembly<'a> {
    draft: Draft<'a>,
    /// The reasoning block that is open. Its text is in the draft.
    thought: Option<Thought>,
    reason: Option<Reason>,
    only_masked: bool,
}

#[derive(Default)]
struct Thought {
    index: i32,
    signature: String,
    redacted: Vec<u8>,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(on_delta: &'a OnDelta<'a>) -> Self {
        Self { draft: Draft::new(on_delta), thought: None, reason: None, only_masked: false }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.reason.is_some()
    }

    pub(super) fn take(&mut self, event: Event) -> Result<(), ModelError> {
        self.draft.begin();
        match event {
            Event::ContentBlockStart(event) => {
                if let Some(ContentBlockStart::ToolUse(start)) = event.start {
                    self.end_thought()?;
                    let (id, name) = (start.tool_use_id, start.name);
                    let call = ToolCall { id, name, arguments: String::new() };
                    self.draft.begin_call(event.content_block_index.try_into().ok(), call)?;
                }
            }
            Event::ContentBlockDelta(event) => match event.delta {
                // Some models open with empty text, even within their reasoning.
                Some(ContentBlockDelta::Text(text)) if !text.is_empty() => {
                    self.end_thought()?;
                    self.draft.say(&text);
                }
                Some(ContentBlockDelta::ToolUse(part)) => {
                    let index = event.content_block_index.try_into().ok();
                    let call = self.draft.calls().iter_mut().rfind(|(at, _)| *at == index);
                    let (_, call) =
                        call.ok_or_else(|| broken("tool input came before its call"))?;
                    call.arguments.push_str(&part.input);
                }
                Some(ContentBlockDelta::ReasoningContent(part)) => {
                    self.think(event.content_block_index, part)?;
                }
                _ => {}
            },
            Event::MessageStop(event) => self.reason = Some(event.stop_reason),
            Event::Metadata(event) => {
                self.draft.usage = event.usage.map(usage).unwrap_or_default();
                let trace = event.trace.and_then(|trace| trace.guardrail);
                self.only_masked = trace.as_ref().is_some_and(guardrail::only_masked);
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<ModelReply, ModelError> {
        self.end_thought()?;
        let reason = self.reason.ok_or_else(|| broken("the stream ended before messageStop"))?;
        self.draft.stop = Some(match reason {
            Reason::MalformedModelOutput | Reason::MalformedToolUse => {
                return Err(broken(reason.as_str()));
            }
            // With no text there is nothing to continue from.
            Reason::ModelContextWindowExceeded if self.draft.text().trim().is_empty() => {
                return Err(ModelError::new(ModelErrorKind::Overflow, reason.as_str()));
            }
            Reason::MaxTokens | Reason::ModelContextWindowExceeded => StopReason::Length,
            Reason::GuardrailIntervened if self.only_masked => StopReason::Finished,
            Reason::ContentFiltered | Reason::GuardrailIntervened => StopReason::Filtered,
            _ => StopReason::Finished,
        });
        self.draft.finish(Value::Null)
    }

    fn think(&mut self, index: i32, part: ThoughtDelta) -> Result<(), ModelError> {
        if self.thought.as_ref().is_none_or(|open| open.index != index) {
            self.end_thought()?;
            // What stood in `<think>` tags is no part of what is signed.
            self.draft.end_thought(Value::Null)?;
        }
        let thought = self.thought.get_or_insert(Thought { index, ..Thought::default() });
        match part {
            ThoughtDelta::Text(text) => self.draft.reason(&text),
            ThoughtDelta::Signature(signature) => thought.signature.push_str(&signature),
            ThoughtDelta::RedactedContent(bytes) => thought.redacted.extend(bytes.into_inner()),
            _ => {}
        }
        Ok(())
    }

    fn end_thought(&mut self) -> Result<(), ModelError> {
        let Some(Thought { signature, redacted, .. }) = self.thought.take() else { return Ok(()) };
        let (key, value) = if redacted.is_empty() {
            (SIGNATURE, signature)
        } else {
            (REDACTED, BASE64_STANDARD.encode(redacted))
        };
        let place = turn::place(self.draft.text().len(), self.draft.calls().len());
        self.draft.end_thought(Value::from_iter([(key.to_owned(), value.into()), place]))
    }
}

fn usage(usage: TokenUsage) -> Usage {
    let count = |tokens: i32| u64::try_from(tokens).unwrap_or_default();
    Usage {
        input: count(usage.input_tokens),
        output: count(usage.output_tokens),
        cache_read: usage.cache_read_input_tokens.map_or(0, count),
        cache_write: usage.cache_write_input_tokens.map_or(0, count),
    }
}
