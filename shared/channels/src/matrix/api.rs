//! One call to the homeserver, and what its failure means.

use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use dormouse_net::json::text_at;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::Matrix;
use crate::failure::Failure;
use crate::wire::{self, Reply};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');
/// A webhook makes such calls, and a function has 15 seconds in all.
pub(super) const LOOKUP_TIMEOUT: Duration = Duration::from_secs(6);

impl Matrix {
    /// `api` is a fixed path below `_matrix`. Ids may hold any character, so `path` is escaped.
    pub(super) fn request(
        &self,
        method: Method,
        api: &str,
        path: &[&str],
    ) -> Result<RequestBuilder, SendError> {
        let mut url = wire::endpoint(&self.settings.api_base, &format!("_matrix/{api}"));
        for segment in path {
            if matches!(*segment, "" | "." | "..") {
                return Err(SendError::Refused(format!("`{segment}` is not a Matrix id")));
            }
            url.push('/');
            url.extend(utf8_percent_encode(segment, ESCAPED));
        }
        let token = self.settings.as_token.expose_secret();
        Ok(self.http.client()?.request(method, url).bearer_auth(token))
    }

    pub(super) async fn get(&self, path: &[&str]) -> Result<Value, Failure> {
        exchange(self.request(Method::GET, "client/v3", path)?, LOOKUP_TIMEOUT).await
    }

    /// `None` if there is no such thing.
    pub(super) async fn find(&self, path: &[&str]) -> Result<Option<Value>, Failure> {
        match self.get(path).await {
            Err(failure) if failure.is(&[404]) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) async fn state(&self, room: &str, kind: &str) -> Result<Option<Value>, Failure> {
        self.find(&["rooms", room, "state", kind]).await
    }

    pub(super) async fn put(&self, path: &[&str], body: &Value) -> Result<Value, Failure> {
        exchange(self.request(Method::PUT, "client/v3", path)?.json(body), wire::CALL_TIMEOUT).await
    }

    /// Gives the event's id. The homeserver makes one event of each `transaction`.
    pub(super) async fn send_event(
        &self,
        room: &str,
        transaction: &str,
        content: &Value,
    ) -> Result<String, Failure> {
        let sent =
            self.put(&["rooms", room, "send", "m.room.message", transaction], content).await?;
        Ok(wire::required(&sent, "/event_id")?)
    }

    /// The bot's own user id.
    pub(super) async fn bot(&self) -> Result<&str, Failure> {
        let ask = || async {
            let me = self.get(&["account", "whoami"]).await?;
            wire::required(&me, "/user_id").map_err(Failure::from)
        };
        Ok(self.bot.get_or_try_init(ask).await?)
    }
}

/// A failure's code is its HTTP status.
pub(super) async fn exchange(request: RequestBuilder, timeout: Duration) -> Result<Value, Failure> {
    checked(wire::call(request, timeout).await?)
}

pub(super) fn checked(reply: Reply) -> Result<Value, Failure> {
    if reply.status.is_success() && !reply.json.is_null() {
        return Ok(reply.json);
    }
    let words = ["/errcode", "/error"].map(|at| text_at(&reply.json, at).unwrap_or_default());
    let words = text::one_line(&words.join(" "), 300);
    let mut error = reply.failure(format!("the homeserver answered {}: {words}", reply.status));
    if let SendError::Later { after: after @ None, .. } = &mut error {
        *after =
            reply.json.get("retry_after_ms").and_then(Value::as_u64).map(Duration::from_millis);
    }
    Err(Failure { code: Some(reply.status.as_u16().into()), error })
}
