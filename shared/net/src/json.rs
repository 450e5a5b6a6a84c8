//! Reading the JSON of services that are loose about it, by JSON pointer.

use serde_json::Value;

/// A string with something in it. Servers disagree on whether nothing is absent, null or empty.
pub fn text_at<'a>(json: &'a Value, pointer: &str) -> Option<&'a str> {
    json.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

pub fn count_at(json: &Value, pointer: &str) -> u64 {
    json.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

pub fn list_at<'a>(json: &'a Value, pointer: &str) -> &'a [Value] {
    json.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// JSON that should have come as a string, which some servers send parsed.
pub fn source_at(json: &Value, pointer: &str) -> String {
    match json.pointer(pointer) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(parsed) => parsed.to_string(),
    }
}
