//! Pieces of JSON that several protocols write alike.

use base64::prelude::{BASE64_STANDARD, Engine};
use dormouse_core::text;
use serde_json::{Map, Value};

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
