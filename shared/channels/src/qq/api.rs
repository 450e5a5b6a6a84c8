//! One API call, the token that it needs, and what its failure means.

use std::time::Duration;

use dormouse_core::ports::{Route, SendError};
use dormouse_core::text;
use dormouse_net::json::text_at;
use reqwest::header::AUTHORIZATION;
use reqwest::{Client, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::{GROUP_PREFIX, Qq};
use crate::failure::Failure;
use crate::token::Token;
use crate::wire::{self, Reply};

const TOKEN_INVALID: &[i64] = &[11_243, 11_244];
/// Throttled, or a step before the delivery failed.
const TRY_AGAIN: &[i64] =
    &[11_242, 22_009, 100_001, 100_017, 304_082, 304_083, 40_034_004, 40_054_006];
/// The message is too old or has had its replies; or, with none to answer, the bot may not write.
const CLOSED: &[i64] =
    &[304_027, 304_103, 40_034_005, 40_034_024, 40_034_128, 40_034_100, 40_034_105, 40_054_013];
/// QQ has had this `msg_seq` already, or has taken the message for review.
pub(super) const TAKEN: &[i64] = &[40_054_005, 304_023, 304_024];
pub(super) const LINK_REFUSED: &[i64] = &[304_003, 40_034_028, 40_054_010];
pub(super) const MARKDOWN_FORBIDDEN: &[i64] = &[50_056, 304_036, 40_034_012, 40_034_127];
pub(super) const ADDRESS_UNLISTED: &[i64] = &[11_298];
const KNOWN: [&[i64]; 7] =
    [TOKEN_INVALID, TRY_AGAIN, CLOSED, TAKEN, LINK_REFUSED, MARKDOWN_FORBIDDEN, ADDRESS_UNLISTED];

impl Qq {
    /// Posts to a chat's `messages` or `files`.
    pub(super) async fn call(
        &self,
        route: &Route,
        resource: &str,
        body: &Value,
        timeout: Duration,
    ) -> Result<Value, Failure> {
        let group = route.chat.strip_prefix(GROUP_PREFIX);
        let (kind, id) = group.map_or(("users", &*route.chat), |id| ("groups", id));
        let url = wire::below(&self.settings.api_base, &["v2", kind, id, resource])?;
        self.authorised(timeout, |client| client.post(url.clone()).json(body)).await
    }

    pub(super) async fn authorised(
        &self,
        timeout: Duration,
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> Result<Value, Failure> {
        let client = self.http.client()?;
        let send = |token: SecretString| {
            let credential = format!("QQBot {}", token.expose_secret());
            exchange(request(client).header(AUTHORIZATION, credential), timeout)
        };
        self.token.authorised(|| self.new_token(), send, |failure| failure.is(TOKEN_INVALID)).await
    }

    async fn new_token(&self) -> Result<Token, SendError> {
        let (id, secret) = (&self.settings.app_id, self.settings.app_secret.expose_secret());
        let url = wire::endpoint(&self.settings.api_base, "app/getAppAccessToken");
        let body = json!({ "appId": id, "clientSecret": secret });
        let issued =
            exchange(self.http.client()?.post(url).json(&body), wire::CALL_TIMEOUT).await?;
        let seconds = number(&issued, "/expires_in").unwrap_or_default().max(0).unsigned_abs();
        Ok(Token::new(wire::required(&issued, "/access_token")?, seconds))
    }
}

async fn exchange(request: RequestBuilder, timeout: Duration) -> Result<Value, Failure> {
    checked(wire::call(request, timeout).await?)
}

/// A failure may come with any status, and with two codes of which either may be the telling one.
fn checked(reply: Reply) -> Result<Value, Failure> {
    let codes = ["/err_code", "/code"].map(|at| number(&reply.json, at).filter(|code| *code != 0));
    let mut codes = codes.into_iter().flatten();
    let known = codes.clone().find(|code| KNOWN.iter().any(|list| list.contains(code)));
    let message = text::one_line(text_at(&reply.json, "/message").unwrap_or_default(), 300);
    let reason = match known.or(codes.next()) {
        Some(code) => format!("QQ answered {code}: {message}"),
        None if reply.status.is_success() && reply.json.is_object() => return Ok(reply.json),
        None => format!("QQ answered {}", reply.status),
    };
    let error = match known {
        Some(code) if TRY_AGAIN.contains(&code) => SendError::Later { reason, after: None },
        Some(code) if CLOSED.contains(&code) => SendError::Closed(reason),
        Some(code) if ADDRESS_UNLISTED.contains(&code) => SendError::Refused(format!(
            "QQ refuses calls from this IP address ({code}): add it to the bot's IP allow-list, \
             or set the channel's `proxy` to one that is listed"
        )),
        Some(_) => SendError::Refused(reason),
        None => reply.failure(reason),
    };
    let unauthorised = TOKEN_INVALID.first().filter(|_| reply.status == StatusCode::UNAUTHORIZED);
    Err(Failure { code: known.or(unauthorised.copied()), error })
}

/// QQ writes some numbers as strings.
fn number(json: &Value, pointer: &str) -> Option<i64> {
    json.pointer(pointer)?.as_i64().or_else(|| text_at(json, pointer)?.parse().ok())
}
