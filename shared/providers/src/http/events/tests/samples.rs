//! Random replies, written as each protocol's servers write them.

use dormouse_core::ports::{ToolCall, Usage};
use fastrand::Rng;
use serde_json::{Value, json};

const WORDS: &[&str] = &["a", " ", "\n", "你", "😀", "<", "</thin", "<think>", "\"", "}", "data: "];

#[derive(Clone, Copy, Debug)]
pub(super) enum Wire {
    Chat,
    Messages,
    Responses,
}

pub(super) const WIRES: [Wire; 3] = [Wire::Chat, Wire::Messages, Wire::Responses];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Sample {
    pub thought: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
}

impl Sample {
    pub(super) fn saying(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    pub(super) fn random(rng: &mut Rng) -> Self {
        let ids = rng.choice([["", "", ""], ["a", "a", "a"], ["a", "b", "c"]]).unwrap();
        let count = rng.usize(..4);
        let call = |id: &&str| ToolCall {
            id: (*id).to_owned(),
            name: rng.choice(["grep", "read_file"]).unwrap().to_owned(),
            arguments: json!({"a": {"b": prose(rng)}, "c": {}}).to_string(),
        };
        let calls = ids.iter().take(count).map(call).collect();
        let usage = Usage { input: 7, output: 5, cache_read: 30, cache_write: 11 };
        let usage = if rng.bool() { usage } else { Usage::default() };
        Self { thought: prose(rng), text: prose(rng), calls, usage }
    }

    /// The event that holds the stop is the last but for `Chat`'s usage.
    pub(super) fn events(&self, wire: Wire, rng: &mut Rng) -> Vec<Value> {
        let (thought, text) = if self.thought.is_empty() || rng.bool() {
            (self.thought.clone(), self.text.clone())
        } else {
            (String::new(), format!("\n<think>{}</think>\n\n{}", self.thought, self.text))
        };
        match wire {
            Wire::Chat => self.chat(&thought, &text, rng),
            Wire::Messages => self.messages(&thought, &text, rng),
            Wire::Responses => self.responses(&thought, &text, rng),
        }
    }

    fn counted(&self, counts: Value) -> Value {
        if self.usage == Usage::default() { Value::Null } else { counts }
    }

    fn chat(&self, thought: &str, text: &str, rng: &mut Rng) -> Vec<Value> {
        let key = rng.choice(["reasoning_content", "reasoning", "reasoning_text"]).unwrap();
        let mut deltas: Vec<_> = pieces(thought, rng).map(|part| json!({key: part})).collect();
        deltas.extend(pieces(text, rng).map(|part| json!({"content": part})));
        let (step, repeats) = (rng.choice([None, Some(0), Some(1)]).unwrap(), rng.bool());
        for (number, call) in self.calls.iter().enumerate() {
            for (nth, part) in pieces(&call.arguments, rng).enumerate() {
                let named = nth == 0 || repeats;
                deltas.push(json!({"content": null, "tool_calls": [{
                    "index": step.map(|step| step * number),
                    "id": named.then_some(&call.id),
                    "function": {"name": named.then_some(&call.name), "arguments": part},
                }]}));
            }
        }
        let details = json!({"cached_tokens": 30, "cache_write_tokens": 11});
        let usage =
            json!({"prompt_tokens": 48, "completion_tokens": 5, "prompt_tokens_details": details});
        let mut events = chunks(deltas);
        events.push(json!({"choices": [], "usage": self.counted(usage)}));
        events
    }

    fn messages(&self, thought: &str, text: &str, rng: &mut Rng) -> Vec<Value> {
        let mut blocks = Vec::new();
        if !thought.is_empty() {
            blocks.push((json!({"type": "thinking"}), "thinking_delta", "thinking", thought));
        }
        blocks.push((json!({"type": "text", "text": ""}), "text_delta", "text", text));
        for ToolCall { id, name, arguments } in &self.calls {
            let mut block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            let is_whole = rng.bool();
            if is_whole {
                block["input"] = serde_json::from_str(arguments).unwrap();
            }
            let streamed = if is_whole { "" } else { arguments.as_str() };
            blocks.push((block, "input_json_delta", "partial_json", streamed));
        }
        let usage = self.counted(json!({
            "input_tokens": 7,
            "output_tokens": 1,
            "cache_read_input_tokens": 30,
            "cache_creation_input_tokens": 11,
        }));
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        let step = rng.usize(..2);
        for (number, (block, kind, key, whole)) in blocks.into_iter().enumerate() {
            let index = number * step;
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.extend(pieces(whole, rng).map(|part| {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: part}})
            }));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let (delta, usage) = (json!({"stop_reason": "end_turn"}), json!({"output_tokens": 5}));
        events.push(json!({"type": "message_delta", "delta": delta, "usage": self.counted(usage)}));
        events
    }

    fn responses(&self, thought: &str, text: &str, rng: &mut Rng) -> Vec<Value> {
        let mut items = Vec::new();
        if !thought.is_empty() {
            let kinds = [("summary", "reasoning_summary_text"), ("content", "reasoning_text")];
            let (key, kind) = rng.choice(kinds).unwrap();
            items.push((json!({"type": "reasoning", key: [{"text": thought}]}), kind, thought));
        }
        items.push((json!({"type": "message", "content": [{"text": text}]}), "output_text", text));
        for ToolCall { id, name, arguments } in &self.calls {
            let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
            items.push((item, "function_call_arguments", arguments));
        }
        let has_deltas = rng.bool();
        let (has_done, has_output) =
            rng.choice([(true, true), (true, false), (false, true)]).unwrap();
        let mut events = vec![json!({"type": "response.created", "response": {"error": null}})];
        for (item, kind, whole) in &items {
            let kind = format!("response.{kind}.delta");
            let deltas = pieces(whole, rng).map(|part| json!({"type": kind, "delta": part}));
            events.extend(deltas.filter(|_| has_deltas));
            events.extend(
                has_done.then(|| json!({"type": "response.output_item.done", "item": item})),
            );
        }
        let output: Value =
            items.into_iter().map(|(item, ..)| item).filter(|_| has_output).collect();
        let details = json!({"cached_tokens": 30, "cache_write_tokens": 11});
        let usage =
            json!({"input_tokens": 48, "output_tokens": 5, "input_tokens_details": details});
        let response =
            json!({"status": "completed", "output": output, "usage": self.counted(usage)});
        events.push(json!({"type": "response.completed", "response": response}));
        events
    }
}

/// Chat completions' deltas, and then its stop.
pub(super) fn chunks(deltas: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})]).collect()
}

pub(super) const KEEP_ALIVES: [&str; 4] = [
    ": keep-alive\n\n",
    "event: ping\ndata: {\"type\": \"ping\"}\n\n",
    "event: ping\ndata: 1798522233\n\n",
    "data: {\"type\":\"keepalive\"}\n\n",
];

pub(super) fn plainly(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// The events as a stream, in one of the ways that servers write one.
pub(super) fn framed(events: &[Value], rng: &mut Rng) -> String {
    let mut body = rng.choice(["", "\n", "\u{feff}"]).unwrap().to_owned();
    let (is_named, space) = (rng.bool(), rng.choice(["", " "]).unwrap());
    for event in events {
        body.extend(KEEP_ALIVES.get(rng.usize(..12)).copied());
        let name = event["type"].as_str().filter(|_| is_named);
        body.extend(name.map(|name| format!("event:{space}{name}\n")));
        body += &format!("data:{space}{event}\n\n");
    }
    body += rng.choice(["", "data: [DONE]", "data:[DONE]\n\n"]).unwrap();
    body.replace('\n', rng.choice(["\n", "\r\n", "\r"]).unwrap())
}

fn prose(rng: &mut Rng) -> String {
    let words: String = (0..rng.usize(..12)).map(|_| *rng.choice(WORDS).unwrap()).collect();
    format!("x{words}")
}

pub(super) fn cut<T: Clone>(mut items: &[T], longest: usize, rng: &mut Rng) -> Vec<Vec<T>> {
    let mut pieces = Vec::new();
    while !items.is_empty() {
        let (piece, rest) = items.split_at(rng.usize(1..=longest).min(items.len()));
        pieces.push(piece.to_vec());
        items = rest;
    }
    pieces
}

fn pieces(text: &str, rng: &mut Rng) -> impl Iterator<Item = String> + use<> {
    let chars: Vec<char> = text.chars().collect();
    cut(&chars, 6, rng).into_iter().map(String::from_iter)
}
