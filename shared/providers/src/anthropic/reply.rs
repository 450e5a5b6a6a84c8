//! Putting a reply together from content blocks.

use dormouse_core::ports::{ModelError, ModelErrorKind, ModelReply, StopReason, ToolCall, Usage};
use dormouse_net::json::{count_at, list_at, source_at, text_at};
use serde_json::Value;

use crate::failure::broken;
use crate::http::{Decoder, Draft};
use crate::turn;

/// The keys of `Reasoning::opaque`, which is stored.
pub(super) const SIGNATURE: &str = "thinking_signature";
pub(super) const REDACTED: &str = "redacted_thinking";

#[derive(Default)]
pub(crate) struct Blocks {
    /// Of the thinking block that is open. Some imitations leave it empty.
    signature: Option<String>,
    /// The input that the latest call began with, which stands only if none is streamed.
    first_input: Option<String>,
    /// So far. It is reported only once the output has been counted.
    usage: Usage,
}

impl Decoder for Blocks {
    fn take(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let index = event.get("index").and_then(Value::as_u64);
        let member = |name| event.get(name).unwrap_or(&Value::Null);
        match text_at(event, "/type").unwrap_or_default() {
            "message_start" => self.count(member("message")),
            "content_block_start" => self.begin(index, member("content_block"), draft)?,
            "content_block_delta" => self.add(index, member("delta"), draft),
            "content_block_stop" => self.end(draft)?,
            "message_delta" => self.stop(event, text_at(event, "/delta/stop_reason"), draft)?,
            "message_stop" => {
                draft.stop.get_or_insert_default();
                draft.is_over = true;
            }
            "message" => {
                for block in list_at(event, "/content") {
                    self.begin(None, block, draft)?;
                }
                self.stop(event, text_at(event, "/stop_reason").or(Some("end_turn")), draft)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(mut self, mut draft: Draft<'_>) -> Result<ModelReply, ModelError> {
        self.end(&mut draft)?;
        draft.finish(Value::Null)
    }
}

impl Blocks {
    fn begin(
        &mut self,
        index: Option<u64>,
        block: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        self.end(draft)?;
        let field = |pointer| text_at(block, pointer).unwrap_or_default();
        match field("/type") {
            "text" => draft.say(field("/text")),
            "thinking" => {
                // What stood in `<think>` tags is no part of what is signed.
                draft.end_thought(Value::Null)?;
                draft.reason(field("/thinking"));
                self.signature = Some(field("/signature").to_owned());
            }
            "redacted_thinking" => keep(REDACTED, field("/data"), draft)?,
            "tool_use" => {
                let [id, name] = ["/id", "/name"].map(|pointer| field(pointer).to_owned());
                draft.begin_call(index, ToolCall { id, name, arguments: String::new() })?;
                self.first_input = Some(source_at(block, "/input")).filter(|input| input != "{}");
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft<'_>) {
        let field = |pointer| text_at(delta, pointer).unwrap_or_default();
        match field("/type") {
            "text_delta" => draft.say(field("/text")),
            "thinking_delta" => draft.reason(field("/thinking")),
            "signature_delta" => {
                self.signature.get_or_insert_default().push_str(field("/signature"));
            }
            "input_json_delta" => {
                let part = field("/partial_json");
                draft.count(part);
                if let Some((_, call)) = draft.calls().iter_mut().rfind(|(at, _)| *at == index) {
                    call.arguments.push_str(part);
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        if let (Some(input), Some((_, call))) = (self.first_input.take(), draft.calls().last_mut())
            && call.arguments.is_empty()
        {
            call.arguments = input;
        }
        self.signature.take().map_or(Ok(()), |signature| keep(SIGNATURE, &signature, draft))
    }

    fn stop(
        &mut self,
        event: &Value,
        reason: Option<&str>,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        self.count(event);
        if count_at(event, "/usage/output_tokens") > 0 || reason == Some("refusal") {
            draft.usage = self.usage;
        }
        let Some(reason) = reason else { return Ok(()) };
        draft.stop = Some(match reason {
            // With no text there is nothing to continue from.
            "model_context_window_exceeded" if draft.text().trim().is_empty() => {
                return Err(ModelError::new(ModelErrorKind::Overflow, reason));
            }
            "max_tokens" | "model_context_window_exceeded" | "pause_turn" => StopReason::Length,
            "refusal" => StopReason::Filtered,
            "schema_enforcement_failed" => {
                return Err(broken(format!("the reply ended with {reason}")));
            }
            _ => StopReason::Finished,
        });
        Ok(())
    }

    /// Counts are running totals, and a later event may leave any of them out.
    fn count(&mut self, holder: &Value) {
        let Usage { input, output, cache_read, cache_write } = &mut self.usage;
        for (total, pointer) in [
            (input, "/usage/input_tokens"),
            (output, "/usage/output_tokens"),
            (cache_read, "/usage/cache_read_input_tokens"),
            (cache_write, "/usage/cache_creation_input_tokens"),
        ] {
            *total = Some(count_at(holder, pointer)).filter(|count| *count > 0).unwrap_or(*total);
        }
    }
}

fn keep(key: &str, value: &str, draft: &mut Draft<'_>) -> Result<(), ModelError> {
    let place = turn::place(draft.text().len(), draft.calls().len());
    draft.end_thought(Value::from_iter([(key.to_owned(), value.into()), place]))
}
