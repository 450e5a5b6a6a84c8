//! Putting a reply together from chunks.

use dormouse_core::ports::{ModelError, ModelReply, StopReason, Usage};
use dormouse_net::json::{count_at, list_at, text_at};
use serde_json::{Map, Value};

use super::calls;
use crate::failure::broken;
use crate::http::{Decoder, Draft};

/// The keys of `Reasoning::opaque`, which is stored. A server that sends `reasoning_content`
/// takes it back; others may refuse it.
pub(super) const REPLAY: &str = "reasoning_content";
pub(super) const SIGNATURE: &str = "thought_signature";
pub(super) const COPILOT_SIGNATURE: &str = "reasoning_opaque";
pub(super) const DETAILS: &str = "reasoning_details";

#[derive(Default)]
pub(crate) struct Chunks {
    opaque: Map<String, Value>,
    details: Vec<Value>,
}

impl Decoder for Chunks {
    fn take(&mut self, chunk: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let object = |pointer| chunk.pointer(pointer).filter(|value| value.is_object());
        let counts = ["/usage", "/x_groq/usage", "/choices/0/usage"].into_iter().find_map(object);
        if let Some(counts) = counts {
            draft.usage = usage(counts);
        }
        if let Some(delta) = object("/choices/0/delta") {
            self.take_delta(delta, draft)?;
        } else if let Some(message) = object("/choices/0/message") {
            self.take_delta(message, draft)?;
            draft.stop.get_or_insert_default();
        }
        // Azure's filter may give its verdict either side of the model's own stop.
        let reason = text_at(chunk, "/choices/0/finish_reason");
        if let Some(reason) = reason.filter(|_| draft.stop != Some(StopReason::Filtered)) {
            draft.stop = Some(stop_reason(reason)?);
        }
        Ok(())
    }

    fn finish(mut self, mut draft: Draft<'_>) -> Result<ModelReply, ModelError> {
        // Some servers end a reply without giving a reason.
        if draft.is_over {
            draft.stop.get_or_insert_default();
        }
        if !self.details.is_empty() {
            self.opaque.insert(DETAILS.to_owned(), self.details.into());
        }
        draft.finish(if self.opaque.is_empty() { Value::Null } else { self.opaque.into() })
    }
}

impl Chunks {
    fn take_delta(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        if let Some(thought) = text_at(delta, "/reasoning_content") {
            self.opaque.insert(REPLAY.to_owned(), true.into());
            draft.reason(thought);
        } else if let Some(thought) =
            text_at(delta, "/reasoning").or(text_at(delta, "/reasoning_text"))
        {
            draft.reason(thought);
        }
        if let Some(signature) = text_at(delta, "/reasoning_opaque") {
            self.opaque.entry(COPILOT_SIGNATURE).or_insert(signature.into());
        }
        for fragment in list_at(delta, "/reasoning_details") {
            self.take_detail(fragment);
        }
        let parts = list_at(delta, "/content").iter().filter_map(|part| text_at(part, "/text"));
        let plain = ["/content", "/refusal"].into_iter().filter_map(|key| text_at(delta, key));
        for text in plain.chain(parts) {
            draft.say(text);
        }
        for fragment in list_at(delta, "/tool_calls") {
            if let Some(signature) = text_at(fragment, "/extra_content/google/thought_signature") {
                self.opaque.entry(SIGNATURE).or_insert(signature.into());
            }
            calls::take(fragment, draft)?;
        }
        Ok(())
    }

    /// OpenRouter streams a reasoning block in fragments, and takes it back only whole. A
    /// signature ends a block.
    fn take_detail(&mut self, fragment: &Value) {
        let field = match text_at(fragment, "/type") {
            Some("reasoning.text") => "text",
            Some("reasoning.summary") => "summary",
            _ => return self.details.push(fragment.clone()),
        };
        let open = self.details.last_mut().filter(|last| {
            ["type", "index"].iter().all(|key| last.get(key) == fragment.get(key))
                && text_at(last, "/signature").is_none()
        });
        let Some(Value::Object(open)) = open else { return self.details.push(fragment.clone()) };
        for (key, value) in fragment.as_object().into_iter().flatten() {
            match (open.get_mut(key), value) {
                (Some(Value::String(whole)), Value::String(part)) if key == field => {
                    whole.push_str(part);
                }
                (_, Value::Null) => {}
                _ => drop(open.insert(key.clone(), value.clone())),
            }
        }
    }
}

fn stop_reason(reason: &str) -> Result<StopReason, ModelError> {
    // Gemini adds its own reason after a colon.
    match reason.split(':').next().unwrap_or(reason).to_ascii_lowercase().as_str() {
        "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
            Ok(StopReason::Length)
        }
        "content_filter" | "refusal" | "safety" | "sensitive" => Ok(StopReason::Filtered),
        "abort"
        | "error"
        | "function_call_filter"
        | "insufficient_system_resource"
        | "malformed_function_call"
        | "network_error" => Err(broken(format!("the reply ended with {reason}"))),
        _ => Ok(StopReason::Finished),
    }
}

fn usage(counts: &Value) -> Usage {
    let most = |pointers: &[&str]| {
        pointers.iter().map(|pointer| count_at(counts, pointer)).max().unwrap_or_default()
    };
    let prompt = count_at(counts, "/prompt_tokens");
    let cache_read = most(&[
        "/prompt_tokens_details/cached_tokens",
        "/prompt_cache_hit_tokens",
        "/cached_tokens",
    ]);
    let cache_write = most(&[
        "/prompt_tokens_details/cache_write_tokens",
        "/prompt_tokens_details/cache_creation_input_tokens",
    ]);
    // Gemini counts its reasoning only in the total.
    let beyond_prompt = count_at(counts, "/total_tokens").saturating_sub(prompt);
    Usage {
        input: prompt.saturating_sub(cache_read).saturating_sub(cache_write),
        output: count_at(counts, "/completion_tokens").max(beyond_prompt),
        cache_read,
        cache_write,
    }
}
