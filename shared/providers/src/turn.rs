//! The order of a model's turn. We store its reasoning, text and calls apart, but a model may
//! reason between them, and signed reasoning must go back where it stood.

use dormouse_core::ports::{Reasoning, RequestCall};
use serde_json::{Value, json};

/// A key of `Reasoning::opaque`, which is stored.
const PLACE: &str = "after";

pub(crate) enum Part<'a> {
    Thought(&'a Reasoning),
    Text(&'a str),
    Call(&'a RequestCall),
}

/// The member of `Reasoning::opaque` that says how much of the reply came before it.
pub(crate) fn place(text_bytes: usize, calls: usize) -> (String, Value) {
    (PLACE.to_owned(), json!([text_bytes, calls]))
}

/// Between two thoughts, text comes before calls. No text is blank.
pub(crate) fn in_order<'a>(
    reasoning: &'a [Reasoning],
    text: Option<&'a str>,
    calls: &'a [RequestCall],
) -> Vec<Part<'a>> {
    let text = text.unwrap_or_default();
    let mut parts = Vec::new();
    let (mut said, mut called) = (0, 0);
    for thought in reasoning.iter().map(Some).chain([None]) {
        let [text_end, calls_end] = thought.map_or([usize::MAX; 2], place_of);
        let text_end = text.floor_char_boundary(text_end).max(said);
        let calls_end = calls_end.min(calls.len()).max(called);
        let words = text.get(said..text_end).filter(|words| !words.trim().is_empty());
        parts.extend(words.map(Part::Text));
        parts.extend(calls.iter().take(calls_end).skip(called).map(Part::Call));
        parts.extend(thought.map(Part::Thought));
        (said, called) = (text_end, calls_end);
    }
    parts
}

fn place_of(thought: &Reasoning) -> [usize; 2] {
    let place = thought.opaque.get(PLACE).cloned().unwrap_or_default();
    serde_json::from_value(place).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_given_once_wherever_the_thoughts_claim_to_stand() {
        let call = |id: &str| RequestCall {
            id: id.to_owned(),
            name: "f".to_owned(),
            arguments: Default::default(),
        };
        let (text, calls) = ("é你😀a", [call("1"), call("2")]);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let reasoning = ["x", "y", "z"].map(|text| Reasoning {
                text: text.to_owned(),
                opaque: Value::from_iter([place(rng.usize(..14), rng.usize(..4))]),
            });
            let mut seen = [String::new(), String::new(), String::new()];
            for part in in_order(&reasoning, Some(text), &calls) {
                match part {
                    Part::Thought(thought) => seen[0] += &thought.text,
                    Part::Text(text) => seen[1] += text,
                    Part::Call(call) => seen[2] += &call.id,
                }
            }
            assert_eq!(seen, ["xyz", text, "12"]);
        }
    }
}
