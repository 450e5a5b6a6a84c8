//! Our request as a chat completions body. It sets no sampling, which many models refuse.

mod switch;

use dormouse_core::ports::{
    Content, Document, Image, ModelRequest, Reasoning, RequestCall, RequestMessage, RequestResult,
    ToolSpec,
};
use dormouse_core::text;
use serde::Serialize;
use serde_json::{Value, json};

use super::reply::{COPILOT_SIGNATURE, DETAILS, REPLAY, SIGNATURE};
use crate::caching;
use crate::json::{data_url, object, pdf_name};
use crate::registry::{Quirk, slug, starts_with_any};
use crate::target::Target;

const MAX_CALL_ID_BYTES: usize = 40;
/// What Gemini takes for calls whose signature is gone, or that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// OpenAI's models that refuse `max_tokens`, whoever serves them.
const REASONERS: &[&str] = &["gpt-5", "gpt-6", "o1", "o3", "o4"];

/// The tools are most of a short request, so they are written from their text and not made a tree.
#[derive(Serialize)]
pub(super) struct Body<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a ToolSpec,
}

pub(super) fn body<'a>(target: &Target, request: &'a ModelRequest) -> Body<'a> {
    let renamed = target.has(Quirk::CompletionTokens) || starts_with_any(&target.model, REASONERS);
    let limit = if renamed { "max_completion_tokens" } else { "max_tokens" };
    let has_tools = !request.tools.is_empty();
    let asks_for_usage = !target.has(Quirk::NoStreamOptions);
    let mut body = object([
        ("model", Some(json!(target.model))),
        ("messages", Some(Dialect(target).messages(request).into())),
        (limit, Some(request.max_output_tokens.into())),
        ("prompt_cache_key", target.cache_key(request).map(Value::from)),
        ("stream", Some(true.into())),
        ("stream_options", asks_for_usage.then(|| json!({"include_usage": true}))),
    ]);
    if let Some(fields) = body.as_object_mut() {
        fields.extend(switch::fields(target, has_tools).map(|(key, value)| (key.into(), value)));
    }
    let tools = request.tools.iter().filter(|_| !target.body.contains_key("tools"));
    Body {
        fields: target.with_body(body),
        tools: tools.map(|function| Tool { function }).collect(),
    }
}

struct Dialect<'a>(&'a Target);

impl Dialect<'_> {
    fn has(&self, quirk: Quirk) -> bool {
        self.0.has(quirk)
    }

    /// Whether the model caches only up to a mark.
    fn takes_marks(&self) -> bool {
        let model = slug(&self.0.model);
        let is_for_model = |quirk: &Quirk| matches!(quirk, Quirk::CacheMarks(starts) if starts_with_any(&model, starts));
        let asked = self.0.settings.caching == Some(true) && model.contains("claude");
        self.0.caches() && (asked || self.0.quirks.iter().any(is_for_model))
    }

    fn messages(&self, request: &ModelRequest) -> Vec<Value> {
        let marks = self.takes_marks();
        let marked = if marks { caching::marked(&request.messages) } else { Vec::new() };
        let mut messages = Vec::new();
        if !request.system.trim().is_empty() {
            messages.push(json!({"role": "system", "content": request.system}));
            mark_last(&mut messages, marks);
        }
        for (index, message) in request.messages.iter().enumerate() {
            match message {
                RequestMessage::User(parts) => messages.push(user(parts)),
                RequestMessage::Assistant { reasoning, text, calls } => {
                    messages.push(self.assistant(reasoning, text.as_deref(), calls));
                }
                RequestMessage::ToolResults(results) => messages.extend(self.results(results)),
            }
            mark_last(&mut messages, marked.contains(&index));
        }
        messages
    }

    fn assistant(
        &self,
        thoughts: &[Reasoning],
        text: Option<&str>,
        calls: &[RequestCall],
    ) -> Value {
        let replayed = thoughts.iter().find(|thought| thought.opaque.get(REPLAY).is_some());
        let replayed = replayed.map(|thought| thought.text.as_str());
        let replayed = replayed.or(self.0.quirks.iter().find_map(|quirk| match quirk {
            Quirk::ReasoningContent(filler) => Some(*filler),
            _ => None,
        }));
        let signature = thoughts.iter().find_map(|thought| thought.opaque.get(SIGNATURE)?.as_str());
        // Only the first call of a round is signed.
        let mut signature =
            signature.or(self.has(Quirk::ThoughtSignatures).then_some(NO_SIGNATURE));
        let calls: Vec<_> = calls.iter().map(|call| self.call(call, signature.take())).collect();
        let kept =
            |key| thoughts.iter().find_map(|it| Some((it.opaque.get(key)?.clone(), &it.text)));
        let (copilots, its_text) = kept(COPILOT_SIGNATURE).unzip();
        object([
            ("role", Some("assistant".into())),
            ("content", Some(text.into())),
            ("reasoning_content", replayed.map(Value::from)),
            (DETAILS, kept(DETAILS).map(|(details, _)| details)),
            (COPILOT_SIGNATURE, copilots),
            ("reasoning_text", its_text.map(|text| text.as_str().into())),
            ("tool_calls", (!calls.is_empty()).then(|| calls.into())),
        ])
    }

    fn call(&self, call: &RequestCall, signature: Option<&str>) -> Value {
        let arguments = json!(call.arguments).to_string();
        object([
            ("id", Some(self.call_id(&call.id).into())),
            ("type", Some("function".into())),
            ("function", Some(json!({"name": call.name, "arguments": arguments}))),
            ("extra_content", signature.map(|it| json!({"google": {"thought_signature": it}}))),
        ])
    }

    fn call_id(&self, id: &str) -> String {
        if self.has(Quirk::ShortCallIds) {
            text::prefix(&text::digest(id), 9).to_owned()
        } else if id.len() > MAX_CALL_ID_BYTES {
            text::digest(id)
        } else {
            id.to_owned()
        }
    }

    /// A tool message holds only text, so images follow in a user message.
    fn results(&self, results: &[RequestResult]) -> Vec<Value> {
        let mut messages = Vec::new();
        let mut images = Vec::new();
        for result in results {
            let mut lines = Vec::new();
            for part in &result.content {
                match part {
                    Content::Text(text) => lines.push(text.clone()),
                    Content::Image(_) | Content::Document(_) => {
                        images.push(part.clone());
                        lines.push(format!("[Tool image {}, shown below.]", images.len()));
                    }
                }
            }
            let (id, content) = (self.call_id(&result.call_id), lines.join("\n"));
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": content}));
        }
        if !images.is_empty() {
            if self.has(Quirk::NoUserAfterTool) {
                messages
                    .push(json!({"role": "assistant", "content": "I will look at the images."}));
            }
            images.insert(0, Content::Text("[The tool images, in order.]".to_owned()));
            messages.push(user(&images));
        }
        messages
    }
}

/// Only a part can bear a mark, so a string becomes one.
fn mark_last(messages: &mut [Value], is_marked: bool) {
    let content = messages.last_mut().and_then(|message| message.get_mut("content"));
    let Some(content) = content.filter(|_| is_marked) else { return };
    let parts = match content.take() {
        Value::Array(parts) => parts,
        text => vec![json!({"type": "text", "text": text})],
    };
    *content = caching::with_mark(parts, true);
}

/// Text alone goes as one string, which every server takes.
fn user(parts: &[Content]) -> Value {
    let texts = parts.iter().map(|part| match part {
        Content::Text(text) => Some(text.as_str()),
        Content::Image(_) | Content::Document(_) => None,
    });
    let content: Value = match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.join("\n\n").into(),
        None => parts.iter().map(part).collect(),
    };
    object([("role", Some("user".into())), ("content", Some(content))])
}

fn part(part: &Content) -> Value {
    match part {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Document(Document { name, bytes, .. }) => {
            let data = data_url("application/pdf", bytes);
            json!({"type": "file", "file": {"filename": pdf_name(name), "file_data": data}})
        }
        Content::Image(Image { format, bytes }) => {
            json!({"type": "image_url", "image_url": {"url": data_url(format.media_type(), bytes)}})
        }
    }
}
