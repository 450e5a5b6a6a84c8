//! Reading and writing the JSON of services that are loose about it.

use base64::prelude::{BASE64_STANDARD, Engine};
use dormouse_core::text;
use serde_json::{Map, Value};

/// The value at a JSON pointer, if it is a string with something in it. Servers disagree on
/// whether nothing is absent, null or empty.
pub(crate) fn text_at<'a>(json: &'a Value, pointer: &str) -> Option<&'a str> {
    json.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}

pub(crate) fn count_at(json: &Value, pointer: &str) -> u64 {
    json.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

pub(crate) fn list_at<'a>(json: &'a Value, pointer: &str) -> &'a [Value] {
    json.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// JSON that should have come as a string, which some servers send parsed.
pub(crate) fn source_at(json: &Value, pointer: &str) -> String {
    match json.pointer(pointer) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(parsed) => parsed.to_string(),
    }
}

/// An object of the members that are present.
pub(crate) fn object<const N: usize>(members: [(&str, Option<Value>); N]) -> Value {
    let present = members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    present.collect::<Map<_, _>>().into()
}

pub(crate) fn data_url(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// The ending tells OpenAI how to read a file.
pub(crate) fn pdf_name(name: &str) -> String {
    format!("{}.pdf", text::one_line(name, 200).trim_end_matches(".pdf"))
}
