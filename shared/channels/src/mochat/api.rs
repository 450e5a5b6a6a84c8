//! One API call, and what its failure means.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use dormouse_net::json::text_at;
use reqwest::StatusCode;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::Mochat;
use crate::wire;

/// Short enough that one slow chat leaves a scheduled round time for the others.
const TIMEOUT: Duration = Duration::from_secs(10);

impl Mochat {
    /// Gives the answer's `data`. Fields that are null are left out.
    pub(super) async fn call(&self, path: &str, mut fields: Value) -> Result<Value, SendError> {
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        self.calls.fetch_add(1, Relaxed);
        let token = self.settings.claw_token.expose_secret();
        let url = wire::endpoint(&self.settings.api_base, &format!("api/claw/{path}"));
        let request = self.http.client()?.post(url).header("X-Claw-Token", token).json(&fields);
        let mut reply = wire::call(request, TIMEOUT).await?;

        // A failure may come inside a 200, with its status as `code`.
        let code = reply.json.get("code").and_then(Value::as_u64);
        if reply.status.is_success() {
            match code {
                Some(200) => {
                    return Ok(reply.json.get_mut("data").map(Value::take).unwrap_or_default());
                }
                None if reply.json.is_object() && reply.json.get("error").is_none() => {
                    return Ok(reply.json);
                }
                _ => {}
            }
            let status = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            reply.status = status.unwrap_or(reply.status);
        }
        let words = text_at(&reply.json, "/message").or(text_at(&reply.json, "/error/message"));
        let words =
            words.map(|words| format!(": {}", text::one_line(&words.replace(token, "…"), 200)));
        let (status, words) = (reply.status, words.unwrap_or_default());
        Err(reply.failure(format!("Mochat answered {path} with {status}{words}")))
    }
}

/// The users in a list, each of which is an id or an object that has one.
pub(super) fn user_ids(users: &[Value]) -> impl Iterator<Item = &str> {
    users.iter().filter_map(|user| {
        ["", "/userId", "/id", "/_id"].into_iter().find_map(|pointer| text_at(user, pointer))
    })
}
