//! One API call, the token that it needs, and what its failure means.

use dormouse_core::ports::SendError;
use dormouse_core::text;
use dormouse_net::json::text_at;
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::Weixin;
use crate::failure::Failure;
use crate::token::Token;
use crate::wire::{self, Reply};

pub(super) const NOT_PERMITTED: i64 = 48_001;
const TOKEN_INVALID: [i64; 3] = [40_001, 40_014, 42_001];
const ADDRESS_NOT_LISTED: i64 = 40_164;
const WINDOW_PASSED: i64 = 45_015;
const REPLIES_USED_UP: i64 = 45_047;
const THROTTLED: i64 = 45_011;
const BUSY: i64 = -1;

impl Weixin {
    pub(super) async fn call(&self, path: &str, body: &Value) -> Result<Value, Failure> {
        let send = |request: RequestBuilder| async move {
            checked(wire::call(request.json(body), wire::CALL_TIMEOUT).await?)
        };
        self.authorised(Method::POST, path, send).await
    }

    /// Makes a request, and once more with a new token if the cached one is refused.
    pub(super) async fn authorised<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        method: Method,
        path: &str,
        send: impl Fn(RequestBuilder) -> F,
    ) -> Result<T, Failure> {
        let (client, url) = (self.http.client()?, self.endpoint(path));
        let send = |token: SecretString| {
            let query = [("access_token", token.expose_secret())];
            send(client.request(method.clone(), &url).query(&query))
        };
        let refuses_token = |failure: &Failure| failure.is(&TOKEN_INVALID);
        self.token.authorised(|| self.new_token(), send, refuses_token).await
    }

    /// Every process gets the same stable token. With the ordinary kind, each would void the others'.
    pub(super) async fn new_token(&self) -> Result<Token, SendError> {
        let body = json!({
            "grant_type": "client_credential",
            "appid": self.settings.app_id,
            "secret": self.settings.app_secret.expose_secret(),
        });
        let request = self.http.client()?.post(self.endpoint("stable_token")).json(&body);
        let issued = checked(wire::call(request, wire::CALL_TIMEOUT).await?)?;
        let seconds = issued.get("expires_in").and_then(Value::as_u64).unwrap_or_default();
        Ok(Token::new(wire::required(&issued, "/access_token")?, seconds))
    }

    fn endpoint(&self, path: &str) -> String {
        wire::endpoint(&self.settings.api_base, &format!("cgi-bin/{path}"))
    }
}

/// A failure is a 200 with a code. Some successes have no code at all.
pub(super) fn checked(reply: Reply) -> Result<Value, Failure> {
    let code = match reply.json.get("errcode").and_then(Value::as_i64) {
        None | Some(0) if reply.status.is_success() && reply.json.is_object() => {
            return Ok(reply.json);
        }
        None | Some(0) => {
            return Err(reply.failure(format!("Weixin answered {}", reply.status)).into());
        }
        Some(code) => code,
    };
    let message = text::one_line(text_at(&reply.json, "/errmsg").unwrap_or_default(), 300);
    let reason = format!("Weixin answered {code}: {message}");
    let error = match code {
        WINDOW_PASSED | REPLIES_USED_UP => SendError::Closed(reason),
        THROTTLED => SendError::Later { reason, after: None },
        BUSY => SendError::Unknown(reason),
        ADDRESS_NOT_LISTED => SendError::Refused(format!(
            "{reason}. Add that address to the account's API IP allow-list (API IP白名单), or set \
             `proxy` to one that is on it"
        )),
        NOT_PERMITTED => SendError::Refused(format!(
            "{reason}. Only a verified account (微信认证) may send customer-service messages"
        )),
        _ => reply.failure(reason),
    };
    Err(Failure { code: Some(code), error })
}
