//! Our request as a Responses body. It sets no sampling, which reasoning models refuse.

use dormouse_core::ports::{
    Content, Document, Image, ModelRequest, RequestCall, RequestMessage, RequestResult, ToolSpec,
};
use serde_json::{Value, json};

use super::reply::ITEM;
use crate::json::{data_url, object, pdf_name};
use crate::registry::Quirk;
use crate::target::Target;
use crate::turn::{Part, in_order};

/// These refuse a request that speaks of reasoning.
const WITHOUT_REASONING: &[&str] = &["chatgpt", "gpt-3", "gpt-4"];
/// These may take a remark before a call for their final answer, unless it is labelled.
const WITH_PHASES: &[&str] = &["gpt-5.3-codex", "gpt-5.4", "gpt-5.5", "gpt-5.6", "gpt-6"];

pub(super) fn body(target: &Target, request: &ModelRequest) -> Value {
    let is_any = |families: &[&str]| families.iter().any(|it| target.model.starts_with(it));
    let reasons = !is_any(WITHOUT_REASONING);
    let effort = target.effort().filter(|_| reasons);
    let input = request.messages.iter().flat_map(|message| items(message, is_any(WITH_PHASES)));
    let limit = Some(request.max_output_tokens).filter(|_| !target.has(Quirk::NoOutputLimit));
    // Codex wants the field even when it is empty.
    let instructions = if request.system.trim().is_empty() { "" } else { &request.system };
    target.with_body(object([
        ("model", Some(target.model.as_str().into())),
        ("instructions", Some(instructions.into())),
        ("input", Some(input.collect())),
        ("tools", (!request.tools.is_empty()).then(|| request.tools.iter().map(tool).collect())),
        ("max_output_tokens", limit.map(Value::from)),
        ("reasoning", effort.map(|effort| json!({"effort": effort.as_str()}))),
        ("include", reasons.then(|| json!(["reasoning.encrypted_content"]))),
        ("prompt_cache_key", target.cache_key(request).map(Value::from)),
        ("store", Some(false.into())),
        ("stream", Some(true.into())),
    ]))
}

fn items(message: &RequestMessage, has_phases: bool) -> Vec<Value> {
    match message {
        RequestMessage::User(parts) => {
            let content: Value = parts.iter().map(content).collect();
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
        RequestMessage::ToolResults(results) => results.iter().map(result).collect(),
        RequestMessage::Assistant { reasoning, text, calls } => {
            let phase = if calls.is_empty() { "final_answer" } else { "commentary" };
            let item = |part: Part<'_>| match part {
                Part::Thought(thought) => thought.opaque.get(ITEM).cloned(),
                Part::Text(text) => Some(object([
                    ("type", Some("message".into())),
                    ("role", Some("assistant".into())),
                    ("content", Some(json!([{"type": "output_text", "text": text}]))),
                    ("phase", has_phases.then(|| phase.into())),
                ])),
                Part::Call(given) => Some(call(given)),
            };
            in_order(reasoning, text.as_deref(), calls).into_iter().filter_map(item).collect()
        }
    }
}

/// It has no item id, which would tie it to reasoning that may since have been dropped.
fn call(RequestCall { id, name, arguments }: &RequestCall) -> Value {
    let arguments = json!(arguments).to_string();
    json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
}

/// Text alone goes as one string, which every server takes.
fn result(result: &RequestResult) -> Value {
    let output: Value = match result.content.as_slice() {
        [Content::Text(text)] => text.as_str().into(),
        parts => parts.iter().map(content).collect(),
    };
    json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
}

fn content(part: &Content) -> Value {
    match part {
        Content::Text(text) => json!({"type": "input_text", "text": text}),
        Content::Image(Image { format, bytes }) => {
            let url = data_url(format.media_type(), bytes);
            json!({"type": "input_image", "image_url": url, "detail": "auto"})
        }
        Content::Document(Document { name, bytes, .. }) => {
            let data = data_url("application/pdf", bytes);
            json!({"type": "input_file", "filename": pdf_name(name), "file_data": data})
        }
    }
}

/// Unless told otherwise, the service makes a schema strict, and so every parameter required.
fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({
        "type": "function",
        "name": name,
        "description": description,
        "parameters": parameters,
        "strict": false,
    })
}
