//! Our request as a Messages body. It sets no sampling, which newer models refuse.

use base64::prelude::{BASE64_STANDARD, Engine};
use dormouse_core::ports::{
    Content, Document, Image, ModelRequest, Reasoning, RequestCall, RequestMessage, RequestResult,
    ToolSpec,
};
use dormouse_core::text;
use serde_json::{Value, json};

use super::reply::{REDACTED, SIGNATURE};
use super::thinking;
use crate::caching::{self, with_mark};
use crate::json::object;
use crate::target::Target;
use crate::turn::{Part, in_order};

const MAX_TITLE_CHARS: usize = 200;

pub(super) fn body(target: &Target, request: &ModelRequest) -> Value {
    let marked = if target.caches() { caching::marked(&request.messages) } else { Vec::new() };
    let messages = request.messages.iter().enumerate().map(|(index, message)| {
        let (role, blocks) = blocks(message);
        json!({"role": role, "content": with_mark(blocks, marked.contains(&index))})
    });
    // The tools come before it in the prompt, so its mark covers them too.
    let system = Some(&request.system).filter(|system| !system.trim().is_empty());
    let system = system.map(|system| with_mark(vec![words(system)], target.caches()));
    let mut body = object([
        ("model", Some(target.model.as_str().into())),
        ("max_tokens", Some(request.max_output_tokens.into())),
        ("system", system),
        ("messages", Some(messages.collect())),
        ("tools", (!request.tools.is_empty()).then(|| request.tools.iter().map(tool).collect())),
        ("stream", Some(true.into())),
    ]);
    if let Value::Object(body) = &mut body {
        body.extend(thinking(&target.model, target.settings.reasoning, request));
    }
    target.with_body(body)
}

fn blocks(message: &RequestMessage) -> (&'static str, Vec<Value>) {
    match message {
        RequestMessage::User(parts) => ("user", parts.iter().map(content).collect()),
        RequestMessage::ToolResults(results) => ("user", results.iter().map(result).collect()),
        RequestMessage::Assistant { reasoning, text, calls } => {
            let block = |part: Part<'_>| match part {
                Part::Thought(reasoning) => thought(reasoning),
                Part::Text(text) => Some(words(text)),
                Part::Call(RequestCall { id, name, arguments }) => {
                    Some(json!({"type": "tool_use", "id": id, "name": name, "input": arguments}))
                }
            };
            let parts = in_order(reasoning, text.as_deref(), calls);
            ("assistant", parts.into_iter().filter_map(block).collect())
        }
    }
}

/// Only what came as a thinking block goes back as one.
fn thought(Reasoning { text, opaque }: &Reasoning) -> Option<Value> {
    if let Some(data) = opaque.get(REDACTED) {
        return Some(json!({"type": "redacted_thinking", "data": data}));
    }
    let signature = opaque.get(SIGNATURE)?;
    Some(json!({"type": "thinking", "thinking": text, "signature": signature}))
}

fn result(result: &RequestResult) -> Value {
    // A result that is called an error may hold only text.
    let is_text = result.content.iter().all(|part| matches!(part, Content::Text(_)));
    object([
        ("type", Some("tool_result".into())),
        ("tool_use_id", Some(result.call_id.as_str().into())),
        ("content", Some(result.content.iter().map(content).collect())),
        ("is_error", (result.is_error && is_text).then_some(true.into())),
    ])
}

fn content(part: &Content) -> Value {
    let source = |media_type: &str, bytes: &[u8]| {
        let data = BASE64_STANDARD.encode(bytes);
        json!({"type": "base64", "media_type": media_type, "data": data})
    };
    match part {
        Content::Text(text) => words(text),
        Content::Image(Image { format, bytes }) => {
            json!({"type": "image", "source": source(format.media_type(), bytes)})
        }
        Content::Document(Document { name, bytes, .. }) => {
            let title = Some(text::one_line(name, MAX_TITLE_CHARS)).filter(|it| !it.is_empty());
            object([
                ("type", Some("document".into())),
                ("source", Some(source("application/pdf", bytes))),
                ("title", title.map(Value::from)),
            ])
        }
    }
}

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"name": name, "description": description, "input_schema": parameters})
}
