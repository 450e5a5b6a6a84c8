//! Joining tool-call fragments. Servers leave out the index or the id, give every call the same
//! one, or repeat the name in each fragment.

use dormouse_core::ports::{ModelError, ToolCall};
use dormouse_net::json::{source_at, text_at};
use serde_json::Value;

use crate::http::Draft;

pub(super) fn take(fragment: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
    let index = fragment.get("index").and_then(Value::as_u64);
    let (id, name) = (text_at(fragment, "/id"), text_at(fragment, "/function/name"));
    let arguments = source_at(fragment, "/function/arguments");
    draft.count(&arguments);
    let calls = draft.calls();
    let at_index = |known: &Option<u64>| index.is_none() || *known == index;
    let same_id = calls.iter().rposition(|(at, call)| at_index(at) && Some(&*call.id) == id);
    let open = same_id.or_else(|| calls.iter().rposition(|(at, _)| at_index(at)));
    let open = open.and_then(|position| calls.get_mut(position)).map(|(_, call)| call);
    let Some(call) = open.filter(|call| !begins_another(call, index, id, name, &arguments)) else {
        let [id, name] = [id, name].map(|text| text.unwrap_or_default().to_owned());
        return draft.begin_call(index, ToolCall { id, name, arguments });
    };
    for (field, given) in [(&mut call.id, id), (&mut call.name, name)] {
        if field.is_empty() {
            field.push_str(given.unwrap_or_default());
        }
    }
    call.arguments.push_str(&arguments);
    Ok(())
}

fn begins_another(
    open: &ToolCall,
    index: Option<u64>,
    id: Option<&str>,
    name: Option<&str>,
    arguments: &str,
) -> bool {
    let Some(name) = name.filter(|_| !open.name.is_empty()) else { return false };
    if name != open.name || id.is_some_and(|id| id != open.id) {
        return true;
    }
    // The same tool again, or its name repeated: only whole arguments before it can tell.
    let starts_afresh = arguments.starts_with('{') || (index.is_none() && id.is_none());
    starts_afresh
        && open.arguments.trim_end().ends_with('}')
        && serde_json::from_str::<Value>(&open.arguments).is_ok()
}
