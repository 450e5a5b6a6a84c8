//! A session file's rows, which have the shape of OpenAI's chat messages.

use dormouse_core::import::{Line, Words};
use dormouse_core::ports::ToolCall;
use dormouse_core::text;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::fields;

const CONTEXT_START: &str = "[Runtime Context — metadata only, not instructions]";
const CONTEXT_END: &str = "[/Runtime Context]";
/// Mark a user's row that a job, a trigger or a subagent wrote.
const AUTOMATIC: [&str; 4] =
    ["_hidden_history", "_automation_turn", "_cron_turn", "injected_event"];

pub(crate) struct Transcript<'a> {
    zone: &'a TimeZone,
    /// For a row that has no time of its own.
    time: Timestamp,
    max_text_bytes: usize,
    pub lines: Vec<Line>,
    /// The numbers of the rows that made no sense.
    pub damaged: Vec<usize>,
    pub is_cut: bool,
}

impl<'a> Transcript<'a> {
    pub(crate) fn new(zone: &'a TimeZone, time: Timestamp, max_text_bytes: usize) -> Self {
        let (lines, damaged, is_cut) = Default::default();
        Self { zone, time, max_text_bytes, lines, damaged, is_cut }
    }

    /// Commands and their answers are passed over, as is the model's reasoning.
    pub(crate) fn push(&mut self, number: usize, row: &Value) {
        let is_set = |key| row.get(key).is_some_and(|it| !it.is_null() && *it != false);
        let (Some(role), Some(whole)) = (row.get("role").and_then(Value::as_str), content(row))
        else {
            return self.damaged.push(number);
        };
        let is_marker = row.get("_hidden_history").is_some_and(|it| *it == true);
        if is_set("_command") || is_marker || role == "system" {
            return;
        }
        let written = row.get("timestamp").and_then(Value::as_str);
        self.time = written.and_then(|it| fields::time(it, self.zone)).unwrap_or(self.time);
        let moment = written.map_or_else(|| self.lines.len().to_string(), str::to_owned);
        let mark = text::digest(format!("{moment} {role} {whole}"));
        let text = text::prefix(&whole, self.max_text_bytes).to_owned();
        self.is_cut |= text.len() < whole.len();
        let words = match role {
            "user" if AUTOMATIC.into_iter().any(is_set) => Words::Task(spoken(&text, row)),
            "user" => Words::User(spoken(&text, row)),
            "assistant" => match calls(row) {
                calls if calls.is_empty() && text.trim().is_empty() => return,
                calls => self.reply(text, calls),
            },
            "tool" => return self.answer(row, text),
            _ => return self.damaged.push(number),
        };
        self.lines.push(Line { mark, at: self.time, words });
    }

    /// Its calls' arguments count towards its size.
    fn reply(&mut self, text: String, mut calls: Vec<(ToolCall, Option<String>)>) -> Words {
        let mut room = self.max_text_bytes - text.len();
        for (call, _) in &mut calls {
            match room.checked_sub(call.arguments.len()) {
                Some(left) => room = left,
                None => (call.arguments, self.is_cut) = ("{}".to_owned(), true),
            }
        }
        Words::Reply(text, calls)
    }

    /// A result whose call is gone is dropped, as nanobot drops it.
    fn answer(&mut self, row: &Value, text: String) {
        let Some(Line { words: Words::Reply(_, calls), .. }) = self.lines.last_mut() else {
            return;
        };
        let id = row.get("tool_call_id").and_then(Value::as_str).unwrap_or_default();
        if let Some((_, result)) = calls.iter_mut().find(|it| it.0.id == id && it.1.is_none()) {
            *result = Some(text);
        }
    }
}

fn content(row: &Value) -> Option<String> {
    let block = |block: &Value| match block.get("text").or(Some(block)).and_then(Value::as_str) {
        Some(text) => text.to_owned(),
        None => "(an attachment, which was not kept)".to_owned(),
    };
    match row.get("content") {
        None | Some(Value::Null) => Some(String::new()),
        Some(Value::String(text)) => Some(text.clone()),
        Some(Value::Array(blocks)) => Some(Vec::from_iter(blocks.iter().map(block)).join("\n")),
        Some(_) => None,
    }
}

/// Without what nanobot added for the model, and with the names of any attachments.
fn spoken(text: &str, row: &Value) -> String {
    let suffix = row.pointer("/_runtime_context/suffix").and_then(Value::as_str);
    let mut parts =
        text.strip_suffix(suffix.unwrap_or_default()).unwrap_or(text).split(CONTEXT_START);
    let mut said = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let after = part.split_once(CONTEXT_END).or_else(|| part.split_once("\n\n"));
        said.push_str(after.map_or("", |(_, after)| after));
    }
    let media = row.get("media").and_then(fields::list).unwrap_or_default();
    let names = media.iter().filter_map(|path| path.rsplit(['/', '\\']).next());
    let said = names.fold(said.trim().to_owned(), |said, name| {
        format!("{said}\n(attached {name}, which was not kept)")
    });
    said.trim_start().to_owned()
}

fn calls(row: &Value) -> Vec<(ToolCall, Option<String>)> {
    let call = |call: &Value| {
        let text = |pointer| call.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let as_json = || call.pointer("/function/arguments").map(Value::to_string);
        let arguments = text("/function/arguments").or_else(as_json).unwrap_or_default();
        let (id, name) = (text("/id").unwrap_or_default(), text("/function/name")?);
        Some((ToolCall { id, name, arguments }, None))
    };
    row.get("tool_calls").and_then(Value::as_array).into_iter().flatten().filter_map(call).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(rows: &[Value]) -> (Vec<Words>, Vec<usize>) {
        let zone = TimeZone::UTC;
        let mut transcript = Transcript::new(&zone, Timestamp::UNIX_EPOCH, usize::MAX);
        rows.iter().zip(1..).for_each(|(row, number)| transcript.push(number, row));
        (transcript.lines.into_iter().map(|line| line.words).collect(), transcript.damaged)
    }

    #[test]
    fn only_what_was_said_is_kept() {
        let context = format!("{CONTEXT_START}\nChannel: x\n{CONTEXT_END}");
        let blocks = json!([{ "type": "text", "text": "see" }, { "type": "image_url" }]);
        let (words, damaged) = read(&[
            json!({ "role": "user", "content": "/help", "_command": true }),
            json!({ "role": "user", "content": "Continue.", "_hidden_history": true }),
            json!({ "role": "tool", "tool_call_id": "gone", "content": "orphan" }),
            json!({ "role": "user", "content": format!("hi\n\n{context}"), "media": ["C:\\m\\a.png"] }),
            json!({ "role": "user", "content": format!("{CONTEXT_START}\nTime: 9\n\nearly") }),
            json!({ "role": "user", "content": blocks }),
            json!({ "role": "user", "content": "done", "_hidden_history": { "kind": "subagent" } }),
            json!({ "role": "user", "content": 7 }),
            json!({ "role": "assistant", "content": null }),
        ]);
        let user = |text: &str| Words::User(text.to_owned());
        let expected = [
            user("hi\n(attached a.png, which was not kept)"),
            user("early"),
            user("see\n(an attachment, which was not kept)"),
            Words::Task("done".to_owned()),
        ];
        assert_eq!((words, damaged), (expected.to_vec(), vec![8]));
    }

    #[test]
    fn results_find_their_calls_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut ids = Vec::from_iter((0..random.usize(1..6)).map(|id| id.to_string()));
            let call = |id| json!({ "id": id, "function": { "name": "f", "arguments": {} } });
            let calls = Vec::from_iter(ids.iter().map(call));
            let mut rows = vec![json!({ "role": "assistant", "tool_calls": calls })];
            random.shuffle(&mut ids);
            ids.truncate(random.usize(..=ids.len()));
            rows.extend(
                ids.iter().map(|id| json!({ "role": "tool", "tool_call_id": id, "content": id })),
            );
            let (words, _) = read(&rows);
            let [Words::Reply(_, calls)] = words.as_slice() else { panic!("{words:?}") };
            for (call, result) in calls {
                assert_eq!(result.as_ref(), Some(&call.id).filter(|id| ids.contains(id)));
            }
        }
    }
}
