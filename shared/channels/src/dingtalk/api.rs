//! Calls to DingTalk's two APIs, and what their failures mean. The newer answers with a status
//! and a word; the older always with 200, and a number.

use std::time::Duration;

use dormouse_core::ports::SendError;
use dormouse_core::text;
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::DingTalk;
use crate::failure::Failure;
use crate::token::Token;
use crate::wire::{self, Reply};

const TOKEN_INVALID: [i64; 2] = [40_014, 42_001];
const TOKEN_INVALID_WORDS: [&str; 3] =
    ["InvalidAuthentication", "invalidParameter.token.invalid", "token.notExisted"];
/// The system is busy, the app calls too often, or the robot writes too often.
const THROTTLED: [i64; 5] = [-1, 90_002, 90_018, 130_101, 410_100];
const THROTTLED_WORDS: [&str; 6] = [
    "Forbidden.AccessDenied.QpsLimitForApi",
    "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi",
    "send.byToken.tooFast",
    "send.too.fast",
    "too.many.group",
    "too.many.people",
];
const OUTCOME_UNKNOWN: &str = "unknown.send.result";

impl DingTalk {
    /// One of the newer API's methods for robots.
    pub(super) async fn call(&self, method: &str, mut body: Value) -> Result<Value, SendError> {
        let url = wire::endpoint(&self.settings.api_base, &format!("v1.0/robot/{method}"));
        if let Some(fields) = body.as_object_mut() {
            fields.insert("robotCode".into(), self.settings.app_id.as_str().into());
        }
        let request = |client: &Client, token: &str| {
            client.post(&url).header("x-acs-dingtalk-access-token", token).json(&body)
        };
        self.authorised(wire::CALL_TIMEOUT, request).await
    }

    pub(super) async fn authorised(
        &self,
        timeout: Duration,
        request: impl Fn(&Client, &str) -> RequestBuilder,
    ) -> Result<Value, SendError> {
        let client = self.http.client()?;
        let send = |token: SecretString| exchange(request(client, token.expose_secret()), timeout);
        let refuses_token = |failure: &Failure| failure.is(&TOKEN_INVALID);
        Ok(self.token.authorised(|| self.new_token(), send, refuses_token).await?)
    }

    pub(super) async fn new_token(&self) -> Result<Token, SendError> {
        let settings = &self.settings;
        let url = wire::endpoint(&settings.api_base, "v1.0/oauth2/accessToken");
        let body =
            json!({ "appKey": settings.app_id, "appSecret": settings.app_secret.expose_secret() });
        let issued =
            exchange(self.http.client()?.post(url).json(&body), wire::CALL_TIMEOUT).await?;
        let seconds = issued.get("expireIn").and_then(Value::as_u64).unwrap_or_default();
        Ok(Token::new(wire::required(&issued, "/accessToken")?, seconds))
    }
}

pub(super) async fn exchange(request: RequestBuilder, timeout: Duration) -> Result<Value, Failure> {
    checked(wire::call(request, timeout).await?)
}

fn checked(reply: Reply) -> Result<Value, Failure> {
    let number = reply.json.get("errcode").and_then(Value::as_i64).filter(|code| *code != 0);
    if reply.status.is_success() && reply.json.is_object() && number.is_none() {
        return Ok(reply.json);
    }
    let field = |key| reply.json.get(key).and_then(Value::as_str).unwrap_or_default();
    let word = field("code");
    let said = match number {
        Some(number) => format!("{number}: {}", field("errmsg")),
        None if word.is_empty() => reply.status.to_string(),
        None => format!("{word}: {}", field("message")),
    };
    let reason = format!("DingTalk answered {}", text::one_line(&said, 300));
    let is_throttled =
        THROTTLED_WORDS.contains(&word) || number.is_some_and(|code| THROTTLED.contains(&code));
    let error = match word {
        _ if is_throttled => SendError::Later { reason, after: None },
        OUTCOME_UNKNOWN => SendError::Unknown(reason),
        _ => reply.failure(reason),
    };
    let refuses_token =
        reply.status == StatusCode::UNAUTHORIZED || TOKEN_INVALID_WORDS.contains(&word);
    Err(Failure { code: number.or(refuses_token.then_some(TOKEN_INVALID[0])), error })
}
