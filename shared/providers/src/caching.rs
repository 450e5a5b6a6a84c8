//! Where to mark a request for a service that caches only what is marked.

use dormouse_core::ports::RequestMessage;
use serde_json::{Value, json};

/// The messages to put a mark after, in order: at most three, which leaves one of the four marks
/// for the system prompt. None is the model's own, so no mark falls on reasoning.
///
/// A service looks only some 20 blocks back from a mark for an earlier entry, so the ends of
/// earlier requests are marked again. One is the previous request's. The other is that of the
/// previous turn's first request, which is all that still matches once the turn's reasoning has
/// been dropped.
pub(crate) fn marked(messages: &[RequestMessage]) -> Vec<usize> {
    let newest_first = || messages.iter().enumerate().rev();
    let ends = newest_first().filter(|(_, it)| !matches!(it, RequestMessage::Assistant { .. }));
    let opening = newest_first().skip(1).find(|(_, it)| matches!(it, RequestMessage::User(_)));
    let mut marked: Vec<_> = ends.take(2).chain(opening).map(|(index, _)| index).collect();
    marked.dedup();
    marked.reverse();
    marked
}

/// Anthropic's mark, which gateways take too.
pub(crate) fn with_mark(mut blocks: Vec<Value>, is_marked: bool) -> Value {
    if let Some(Value::Object(last)) = blocks.last_mut().filter(|_| is_marked) {
        last.insert("cache_control".to_owned(), json!({"type": "ephemeral"}));
    }
    blocks.into()
}
