//! The one reply that a message allows.

use dormouse_core::ports::{Payload, Route, SendError};
use dormouse_core::text;
use serde_json::{Value, json};

use super::WeCom;
use crate::markdown::{self, Dialect, Limit, Unit};
use crate::{buttons, wire};

const MAX_BYTES: usize = 20_480;
/// It leaves room for buttons' labels.
pub(super) const LIMITS: [Limit; 1] =
    [Limit { dialect: Dialect::Markdown, unit: Unit::Bytes, most: MAX_BYTES - 1024 }];
const USED_OR_EXPIRED: i64 = 60_140;
/// Too often, or too many at once.
const THROTTLED: [i64; 2] = [45_009, 45_033];
const BUSY: i64 = -1;

impl WeCom {
    pub(super) async fn reply(&self, route: &Route, payload: &Payload) -> Result<(), SendError> {
        // Where there is only one reply, the outbox names a file in its text.
        let Payload::Text { markdown, buttons } = payload else {
            return Err(SendError::Refused("a WeCom robot cannot send files".into()));
        };
        let Some(address) = route.extra.get("response_url").and_then(Value::as_str) else {
            return Err(SendError::Closed("a WeCom robot can only answer a message".into()));
        };
        let url = wire::is_within(address, &self.settings.api_base, &[]).ok_or_else(|| {
            SendError::Refused("the message's reply address is not at api_base".into())
        })?;
        let content = content(markdown, buttons);
        let body = json!({ "msgtype": "markdown", "markdown": { "content": content } });
        let request = self.http.client()?.post(url).json(&body);
        let reply = wire::call(request, wire::CALL_TIMEOUT).await?;

        let Some(code) = reply.json.get("errcode").and_then(Value::as_i64) else {
            return Err(reply.failure(format!("WeCom answered {}", reply.status)));
        };
        let message = reply.json.get("errmsg").and_then(Value::as_str).unwrap_or_default();
        let reason = format!("WeCom answered {code}: {}", text::one_line(message, 300));
        Err(match code {
            0 => return Ok(()),
            USED_OR_EXPIRED => SendError::Closed(reason),
            BUSY => SendError::Unknown(reason),
            code if THROTTLED.contains(&code) => SendError::Later { reason, after: None },
            _ => reply.failure(reason),
        })
    }
}

/// A card with buttons holds only a few lines and works in no group, so buttons are spelled out.
fn content(markdown: &str, buttons: &[Vec<String>]) -> String {
    let labels = markdown::literal(buttons::spelled_out("", buttons).trim());
    let parts = [markdown, &labels].map(|part| Dialect::Markdown.render(part));
    text::prefix(parts.join("\n\n").trim(), MAX_BYTES).to_owned()
}
