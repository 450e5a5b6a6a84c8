//! One API call, the token that it needs, and what its failure means.

use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use dormouse_net::json::text_at;
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::Feishu;
pub(super) use crate::failure::Failure;
use crate::token::Token;
use crate::wire::{self, Reply};

const TOKEN_INVALID: [i64; 2] = [99_991_663, 99_991_665];
/// For the app, for one chat, and for one `uuid` whose message is still on its way.
const THROTTLED: [i64; 3] = [99_991_400, 230_020, 230_049];
const MONTHLY_QUOTA_SPENT: i64 = 99_991_403;

impl Feishu {
    pub(super) async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value, Failure> {
        self.exchange(Method::GET, path, wire::CALL_TIMEOUT, |request| request.query(query)).await
    }

    pub(super) async fn call(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.exchange(method, path, wire::CALL_TIMEOUT, |request| request.json(body)).await
    }

    pub(super) async fn delete(&self, path: &str) -> Result<Value, Failure> {
        self.exchange(Method::DELETE, path, wire::CALL_TIMEOUT, |request| request).await
    }

    pub(super) async fn exchange(
        &self,
        method: Method,
        path: &str,
        timeout: Duration,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        let send = |request| {
            let request = fill(request);
            async move { checked(wire::call(request, timeout).await?) }
        };
        self.authorised(method, path, send).await
    }

    /// Makes a request, and once more with a new token if the cached one has expired.
    pub(super) async fn authorised<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        method: Method,
        path: &str,
        send: impl Fn(RequestBuilder) -> F,
    ) -> Result<T, Failure> {
        let (client, url) = (self.http.client()?, wire::endpoint(&self.settings.api_base, path));
        let send = |token: SecretString| {
            send(client.request(method.clone(), &url).bearer_auth(token.expose_secret()))
        };
        self.token.authorised(|| self.new_token(), send, |failure| failure.is(&TOKEN_INVALID)).await
    }

    pub(super) async fn new_token(&self) -> Result<Token, SendError> {
        let settings = &self.settings;
        let url = wire::endpoint(&settings.api_base, "auth/v3/tenant_access_token/internal");
        let body =
            json!({ "app_id": settings.app_id, "app_secret": settings.app_secret.expose_secret() });
        let issued = checked(
            wire::call(self.http.client()?.post(url).json(&body), wire::CALL_TIMEOUT).await?,
        )?;
        let seconds = issued.get("expire").and_then(Value::as_u64).unwrap_or_default();
        Ok(Token::new(wire::required(&issued, "/tenant_access_token")?, seconds))
    }
}

/// Any code but zero is a failure, whatever the status.
pub(super) fn checked(reply: Reply) -> Result<Value, Failure> {
    let code = reply.json.get("code").and_then(Value::as_i64);
    let message = text::one_line(text_at(&reply.json, "/msg").unwrap_or_default(), 300);
    let reason = match code {
        Some(0) => return Ok(reply.json),
        Some(code) => format!("Feishu answered {code}: {message}"),
        None => format!("Feishu answered {}", reply.status),
    };
    let error = match code {
        // This too comes as a 429, but waiting will not help.
        Some(MONTHLY_QUOTA_SPENT) => SendError::Refused(reason),
        Some(code) if THROTTLED.contains(&code) => {
            let reset = reply.headers.get("x-ogw-ratelimit-reset");
            let seconds = reset.and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            SendError::Later { reason, after: seconds.map(Duration::from_secs) }
        }
        _ => reply.failure(reason),
    };
    Err(Failure { code, error })
}

/// An id as one segment of a path, which it then cannot leave.
pub(super) fn segment(id: &str) -> Result<&str, SendError> {
    if id.is_empty()
        || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-=".contains(&byte))
    {
        return Err(SendError::Refused(format!("`{}` is not a Feishu id", text::one_line(id, 60))));
    }
    Ok(id)
}
