//! The shapes that errors come in.

use std::time::Duration;

use dormouse_core::ports::{ModelError, ModelErrorKind as Kind};
use dormouse_core::text;
use dormouse_net::NetError;
use dormouse_net::json::text_at;
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::contains_any;
use crate::failure::{refused, unless_idle};

const MAX_ERROR_BYTES: u64 = 256 << 10;

/// The status that goes with an error's type or code, when it comes after a 200.
const IMPLIED_STATUS: &[(&[&str], u16)] = &[
    (&["rate_limit", "insufficient_quota", "too_many_requests", "usage_limit_reached"], 429),
    (&["invalid_api_key", "authentication"], 401),
    (&["billing_error"], 402),
    (&["permission"], 403),
    (&["request_too_large"], 413),
    (&["not_found_error", "model_not_found"], 404),
    (&["invalid_", "image_", "_policy", "content_filter", "usage_not_included"], 400),
];

pub(crate) fn in_transport(error: impl Into<NetError>) -> ModelError {
    match error.into() {
        error @ NetError::NotSent(_) => ModelError::new(Kind::Unreachable, error.to_string()),
        error => ModelError::cut_off(error.to_string()),
    }
}

/// The status alone decides when the body cannot be read.
pub(crate) async fn in_response(response: Response) -> ModelError {
    let status = response.status().as_u16();
    let retry_after = retry_after(response.headers());
    let body = unless_idle(dormouse_net::read_body(response, MAX_ERROR_BYTES)).await;
    let body = text::decode(&body.ok().and_then(Result::ok).unwrap_or_default());
    let error = match serde_json::from_str::<Value>(&body) {
        // Gemini wraps its error in a list.
        Ok(json) => describe(Some(status), json.get(0).unwrap_or(&json)),
        Err(_) if body.trim_start().starts_with('<') => refused(status, "", "a web page"),
        // Copilot's whole answer. In a longer one the words may be about a minute's quota.
        Err(_) if status == 429 && body.trim() == "quota exceeded" => {
            refused(status, "insufficient_quota", &body)
        }
        Err(_) => refused(status, "", &body),
    };
    ModelError { retry_after: retry_after.or(error.retry_after), ..error }
}

/// OpenAI and Azure also give it in milliseconds.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let exact = headers.get("retry-after-ms").and_then(|it| it.to_str().ok()?.parse().ok());
    exact.map(Duration::from_millis).or_else(|| dormouse_net::retry_after(headers))
}

/// The error that an event of a 200 response holds, if any.
pub(super) fn in_event(event: &Value) -> Option<ModelError> {
    let is_error = |json: &&Value| {
        json.get("error").is_some_and(|error| !error.is_null())
            || ["/object", "/type"].iter().any(|kind| text_at(json, kind) == Some("error"))
    };
    let mut holders =
        ["", "/choices/0", "/response"].into_iter().filter_map(|it| event.pointer(it));
    Some(describe(None, holders.find(is_error)?))
}

fn describe(status: Option<u16>, json: &Value) -> ModelError {
    let error = json.get("error").filter(|error| !error.is_null()).unwrap_or(json);
    let names = ["/type", "/code"].into_iter().filter_map(|pointer| text_at(error, pointer));
    let code = names.collect::<Vec<_>>().join(" ");
    let said = error.as_str().or(text_at(error, "/message")).or(text_at(error, "/detail"));
    let mut message = said.map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter keeps the words of the service behind it here.
    if let Some(upstream) = text_at(error, "/metadata/raw") {
        message = format!("{message}: {upstream}");
    }
    // Azure's is a number in a string.
    let stated = error.get("code").and_then(|code| code.to_string().trim_matches('"').parse().ok());
    let stated = stated.filter(|code| (400..600).contains(code));
    let implied = IMPLIED_STATUS.iter().find(|(names, _)| contains_any(&code, names));
    let status = status.or(stated).or(implied.map(|(_, status)| *status)).unwrap_or(500);
    let retry_after = error.get("resets_in_seconds").and_then(Value::as_u64);
    ModelError {
        retry_after: retry_after.map(Duration::from_secs),
        ..refused(status, &code, &message)
    }
}
