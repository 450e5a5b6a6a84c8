//! ChatGPT's device login, as the Codex CLI does it. It is not RFC 8628's: the poll gives a code
//! and its PKCE verifier, which are then exchanged for tokens.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use dormouse_core::ports::{ModelError, ModelErrorKind as Kind};
use dormouse_core::renewal::Grant;
use dormouse_net::json::text_at;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::device::{self, Device, Poll};
use super::issuer::{self, Issuer, required};
use crate::http::in_response;

pub(super) const AUTH_BASE: &str = "https://auth.openai.com";
const CLIENT_ID: &str = "app_EMoamEEZ73f0CkXaXp7hrann";
const ACCOUNT_CLAIM: &str = "/https:~1~1api.openai.com~1auth/chatgpt_account_id";

pub(super) async fn begin(issuer: &Issuer) -> Result<Device, ModelError> {
    let request = issuer.post("api/accounts/deviceauth/usercode")?;
    let answer = match issuer.ask(request.json(&json!({ "client_id": CLIENT_ID })), None).await {
        Err(ModelError { kind: Kind::UnknownModel, .. }) => {
            let detail = "the server offers no device code login: check auth_base";
            return Err(ModelError::new(Kind::Forbidden, detail));
        }
        answer => answer?,
    };
    Ok(Device {
        address: format!("{}/codex/device", issuer.base),
        code: required(&answer, "usercode").or_else(|_| required(&answer, "user_code"))?.into(),
        id: required(&answer, "device_auth_id")?.into(),
        interval: device::interval(&answer),
    })
}

pub(super) async fn finish(issuer: &Issuer, device: &Device) -> Result<Grant, ModelError> {
    let granted = device.wait(|| poll(issuer, device)).await;
    let granted = granted.map_err(|error| issuer.scrubbed(error, Some(&device.id)))?;
    let code = required(&granted, "authorization_code")?;
    let request = issuer.post("oauth/token")?.form(&[
        ("grant_type", "authorization_code"),
        ("client_id", CLIENT_ID),
        ("code", code),
        ("code_verifier", required(&granted, "code_verifier")?),
        ("redirect_uri", &format!("{}/deviceauth/callback", issuer.base)),
    ]);
    let answer = issuer.ask(request, Some(&code.into())).await?;
    required(&answer, "access_token").and(required(&answer, "refresh_token"))?;
    Ok(Grant::from_oauth(&answer))
}

async fn poll(issuer: &Issuer, device: &Device) -> Result<Poll, ModelError> {
    let body = json!({ "device_auth_id": device.id.expose_secret(), "user_code": device.code });
    let response = issuer::send(issuer.post("api/accounts/deviceauth/token")?.json(&body)).await?;
    match response.status() {
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => Ok(Poll::Pending),
        _ => issuer::read(response).await.map(Poll::Granted),
    }
}

/// Spends `token`.
pub(super) async fn refresh(issuer: &Issuer, token: &SecretString) -> Result<Grant, ModelError> {
    let body = json!({
        "grant_type": "refresh_token",
        "client_id": CLIENT_ID,
        "refresh_token": token.expose_secret(),
    });
    let answer = issuer.ask(issuer.post("oauth/token")?.json(&body), Some(token)).await?;
    // A new refresh token is kept even if the rest is missing, since the old one is gone.
    required(&answer, "refresh_token").or_else(|_| required(&answer, "access_token"))?;
    Ok(Grant::from_oauth(&answer))
}

pub(super) async fn revoke(issuer: &Issuer, token: &SecretString) -> Result<(), ModelError> {
    let body = json!({
        "client_id": CLIENT_ID,
        "token": token.expose_secret(),
        "token_type_hint": "refresh_token",
    });
    let response = issuer::send(issuer.post("oauth/revoke")?.json(&body)).await?;
    if response.status().is_success() {
        return Ok(());
    }
    Err(issuer.scrubbed(in_response(response).await, Some(token)))
}

pub(super) fn headers(access_token: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("originator", HeaderValue::from_static("dormouse"));
    if let Some(account) = account(access_token) {
        headers.insert("chatgpt-account-id", account);
    }
    headers
}

/// The workspace that the token is for. The token is a JWT, which only its server need verify.
fn account(token: &str) -> Option<HeaderValue> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    text_at(&claims, ACCOUNT_CLAIM)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_token_gives_no_account_or_a_printable_one() {
        let claims = json!({ "https://api.openai.com/auth": { "chatgpt_account_id": "acct-1" } });
        let token = |claims: &[u8]| format!("h.{}.s", BASE64_URL_SAFE_NO_PAD.encode(claims));
        let claims = claims.to_string().into_bytes();
        assert_eq!(account(&token(&claims)).unwrap(), "acct-1");
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let mut damaged = claims.clone();
            damaged[random.usize(..claims.len())] = random.u8(..);
            let whole = token(&damaged);
            let cut = dormouse_core::text::prefix(&whole, random.usize(..whole.len() * 2));
            assert!(account(cut).is_none_or(|it| it.len() == 6 && !it.as_bytes().contains(&b'\n')));
        }
    }
}
