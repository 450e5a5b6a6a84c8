//! Putting a reply together from output items.
//!
//! Deltas give the text and the reasoning as they are written. Everything else is taken from each
//! finished item, since servers disagree on how a delta names its item, and Codex leaves the items
//! out of its last event.

use dormouse_core::ports::{ModelError, ModelReply, StopReason, ToolCall, Usage};
use dormouse_net::json::{count_at, list_at, source_at, text_at};
use serde_json::{Value, json};

use crate::failure::broken;
use crate::http::{Decoder, Draft};
use crate::json::object;
use crate::turn;

/// A key of `Reasoning::opaque`, which is stored.
pub(super) const ITEM: &str = "reasoning_item";
const MAX_ID_BYTES: usize = 64;
const BYTES_PER_TOKEN: usize = 4;
const PARAGRAPH: &str = "\n\n";

#[derive(Default)]
pub(crate) struct Items {
    max_bytes: Option<usize>,
    has_items: bool,
    /// Whether the text of the message that is open has come in deltas.
    is_streaming: bool,
    /// How much of the text is in finished messages.
    said: usize,
}

impl Items {
    /// For a service that takes no output limit: reading ends at about that many tokens.
    pub(crate) fn ending_after(tokens: u32) -> Self {
        let max_bytes = (tokens as usize).saturating_mul(BYTES_PER_TOKEN);
        Self { max_bytes: Some(max_bytes), ..Self::default() }
    }

    fn say(&mut self, text: &str, draft: &mut Draft<'_>) {
        if !self.is_streaming && !draft.text().is_empty() {
            draft.say(PARAGRAPH);
        }
        self.is_streaming = true;
        draft.say(text);
    }

    fn take_item(&mut self, item: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        self.has_items = true;
        match text_at(item, "/type").unwrap_or_default() {
            "message" => {
                let text = texts(item, "/content").concat();
                if !self.is_streaming && !text.is_empty() {
                    self.say(&text, draft);
                }
                (self.is_streaming, self.said) = (false, draft.text().len());
            }
            "function_call" => {
                let field = |pointer| text_at(item, pointer).unwrap_or_default().to_owned();
                let arguments = source_at(item, "/arguments");
                let call = ToolCall { id: field("/call_id"), name: field("/name"), arguments };
                draft.begin_call(None, call)?;
            }
            "reasoning" => {
                if draft.thought().is_empty() {
                    let parts = [texts(item, "/summary"), texts(item, "/content")].concat();
                    draft.reason(&parts.join(PARAGRAPH));
                }
                let place = turn::place(self.said, draft.calls().len());
                let opaque =
                    replay(item).map(|it| Value::from_iter([(ITEM.to_owned(), it), place]));
                draft.end_thought(opaque.unwrap_or_default())?;
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, response: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        if !self.has_items {
            for item in list_at(response, "/output") {
                self.take_item(item, draft)?;
            }
        }
        let reason = text_at(response, "/incomplete_details/reason");
        draft.stop = Some(match (text_at(response, "/status"), reason) {
            (_, Some("content_filter")) => StopReason::Filtered,
            (Some("incomplete"), _) | (_, Some(_)) => StopReason::Length,
            (Some(status @ ("failed" | "cancelled" | "queued" | "in_progress")), _) => {
                return Err(broken(format!("the response ended as {status}")));
            }
            _ => StopReason::Finished,
        });
        draft.usage = usage(response);
        draft.is_over = true;
        Ok(())
    }
}

impl Decoder for Items {
    fn take(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let member = |name| event.get(name).unwrap_or(&Value::Null);
        let kind = text_at(event, "/type").unwrap_or_default().trim_start_matches("response.");
        match (kind, text_at(event, "/delta")) {
            ("output_text.delta" | "refusal.delta", Some(text)) => self.say(text, draft),
            ("reasoning_summary_text.delta" | "reasoning_text.delta", Some(thought)) => {
                draft.reason(thought);
            }
            ("reasoning_summary_part.added", _) if !draft.thought().is_empty() => {
                draft.reason(PARAGRAPH);
            }
            ("function_call_arguments.delta", Some(part)) => draft.count(part),
            ("output_item.done", _) => self.take_item(member("item"), draft)?,
            ("completed" | "incomplete", _) => self.end(member("response"), draft)?,
            ("failed", _) => return Err(broken("the response failed, and gave no reason")),
            _ if member("object") == "response" => self.end(event, draft)?,
            _ => {}
        }
        if !draft.is_over && self.max_bytes.is_some_and(|max| draft.written() > max) {
            (draft.stop, draft.is_over) = (Some(StopReason::Length), true);
        }
        Ok(())
    }

    fn finish(self, draft: Draft<'_>) -> Result<ModelReply, ModelError> {
        draft.finish(Value::Null)
    }
}

fn texts<'a>(item: &'a Value, list: &str) -> Vec<&'a str> {
    let parts = list_at(item, list).iter();
    parts.filter_map(|part| text_at(part, "/text").or(text_at(part, "/refusal"))).collect()
}

/// What goes back of a reasoning item. Nothing is stored at the service, so an item that holds no
/// reasoning of its own, encrypted or plain, would be refused.
fn replay(item: &Value) -> Option<Value> {
    let encrypted = text_at(item, "/encrypted_content");
    let plain = Some(list_at(item, "/content")).filter(|parts| !parts.is_empty());
    let id = text_at(item, "/id").filter(|id| id.len() <= MAX_ID_BYTES);
    (encrypted.is_some() || plain.is_some()).then(|| {
        object([
            ("type", Some("reasoning".into())),
            ("id", id.map(Value::from)),
            ("summary", Some(json!(list_at(item, "/summary")))),
            ("content", plain.map(|parts| json!(parts))),
            ("encrypted_content", encrypted.map(Value::from)),
        ])
    })
}

fn usage(response: &Value) -> Usage {
    let cache_read = count_at(response, "/usage/input_tokens_details/cached_tokens");
    let cache_write = count_at(response, "/usage/input_tokens_details/cache_write_tokens");
    let input = count_at(response, "/usage/input_tokens");
    Usage {
        input: input.saturating_sub(cache_read).saturating_sub(cache_write),
        output: count_at(response, "/usage/output_tokens"),
        cache_read,
        cache_write,
    }
}
