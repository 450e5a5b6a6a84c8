//! GitHub's device flow, whose lasting token is exchanged for Copilot's short-lived ones.

use dormouse_config::Protocol;
use dormouse_core::ports::{Content, ModelError, ModelErrorKind as Kind};
use dormouse_core::ports::{ModelRequest, RequestMessage};
use dormouse_core::renewal::{Access, Grant};
use dormouse_net::json::{count_at, list_at, text_at};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::device::{self, Device, Poll};
use super::issuer::{self, Issuer, required};
use crate::failure::{broken, scrubbed_for};
use crate::http::in_transport;
use crate::target::Target;

pub(super) const AUTH_BASE: &str = "https://github.com";
const CLIENT_ID: &str = "Iv1.b507a08c87ecfe98";
/// Copilot refuses a request that names no editor.
const EDITOR: [(&str, &str); 3] = [
    ("editor-version", "vscode/1.107.0"),
    ("editor-plugin-version", "copilot-chat/0.35.0"),
    ("copilot-integration-id", "vscode-chat"),
];
/// The better first. A model that lists neither speaks chat completions.
const PROTOCOLS: [(&str, Protocol); 2] =
    [("/responses", Protocol::Responses), ("/v1/messages", Protocol::Anthropic)];

pub(super) async fn begin(issuer: &Issuer) -> Result<Device, ModelError> {
    let form = [("client_id", CLIENT_ID), ("scope", "read:user")];
    let answer = issuer.ask(issuer.post("login/device/code")?.form(&form), None).await?;
    if let Some(error) = text_at(&answer, "/error") {
        return Err(issuer.scrubbed(not_granted(error), None));
    }
    Ok(Device {
        address: required(&answer, "verification_uri")?.into(),
        code: required(&answer, "user_code")?.into(),
        id: required(&answer, "device_code")?.into(),
        interval: device::interval(&answer),
    })
}

pub(super) async fn finish(issuer: &Issuer, device: &Device) -> Result<Grant, ModelError> {
    let granted = device.wait(|| poll(issuer, device)).await;
    let granted = granted.map_err(|error| issuer.scrubbed(error, Some(&device.id)))?;
    let token = required(&granted, "access_token")?.into();
    Ok(Grant { refresh: Some(SecretString::clone(&token)), ..exchange(issuer, &token).await? })
}

async fn poll(issuer: &Issuer, device: &Device) -> Result<Poll, ModelError> {
    let request = issuer.post("login/oauth/access_token")?.form(&[
        ("client_id", CLIENT_ID),
        ("device_code", device.id.expose_secret()),
        ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
    ]);
    // GitHub sends these errors with a 200.
    let answer = issuer::json(request).await?;
    match text_at(&answer, "/error") {
        None => Ok(Poll::Granted(answer)),
        Some("authorization_pending") => Ok(Poll::Pending),
        Some("slow_down") => Ok(Poll::SlowDown),
        Some("expired_token") => Err(device::expired()),
        Some(error) => Err(not_granted(error)),
    }
}

fn not_granted(error: &str) -> ModelError {
    ModelError::new(Kind::Forbidden, format!("GitHub did not grant it: {error}"))
}

pub(super) async fn exchange(issuer: &Issuer, token: &SecretString) -> Result<Grant, ModelError> {
    let url = format!("{}/copilot_internal/v2/token", rest_api(&issuer.base));
    let authorization = issuer::secret_header(&format!("token {}", token.expose_secret()))?;
    let request = issuer.target.client().map_err(in_transport)?.get(url);
    let request = request.headers(editor_headers()).header(AUTHORIZATION, authorization);
    let answer = issuer.ask(request, Some(token)).await.map_err(|error| match error.kind {
        Kind::Forbidden | Kind::UnknownModel => {
            let detail = format!("GitHub gives this account no Copilot token: {}", error.detail);
            ModelError { kind: Kind::Forbidden, detail, ..error }
        }
        _ => error,
    })?;
    let is_safe = |url: &&str| url.starts_with("https://") || issuer.base.starts_with("http://");
    let address = text_at(&answer, "/endpoints/api").filter(is_safe).map(str::to_owned);
    Ok(Grant {
        access: Access { token: required(&answer, "token")?.into(), address },
        // Unlike `expires_at`, it does not depend on our clock being right.
        life_seconds: answer.get("refresh_in").and_then(Value::as_u64),
        refresh: None,
    })
}

fn rest_api(base: &str) -> String {
    match base.strip_prefix("https://") {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
            format!("https://api.{host}")
        }
        _ => format!("{base}/api/v3"),
    }
}

pub(super) fn editor_headers() -> HeaderMap {
    EDITOR.into_iter().map(header).collect()
}

/// Who began the call, which Copilot bills by, and whether it holds a picture.
pub(super) fn call_headers(request: &ModelRequest) -> HeaderMap {
    let is_followup = matches!(request.messages.last(), Some(RequestMessage::ToolResults(_)));
    let shows = |parts: &[Content]| parts.iter().any(|part| matches!(part, Content::Image(_)));
    let has_image = request.messages.iter().any(|message| match message {
        RequestMessage::User(parts) => shows(parts),
        RequestMessage::ToolResults(results) => results.iter().any(|it| shows(&it.content)),
        RequestMessage::Assistant { .. } => false,
    });
    let initiator = ("x-initiator", if is_followup { "agent" } else { "user" });
    let vision = has_image.then_some(("copilot-vision-request", "true"));
    vision.into_iter().chain([initiator]).map(header).collect()
}

fn header((name, value): (&'static str, &'static str)) -> (HeaderName, HeaderValue) {
    (HeaderName::from_static(name), HeaderValue::from_static(value))
}

pub(super) struct Listed {
    pub id: String,
    pub protocol: Protocol,
    pub max_output_tokens: Option<u32>,
    /// It is a chat model that the plan lets its user pick.
    pub is_offered: bool,
}

/// `target` bears the token.
pub(super) async fn models(target: &Target) -> Result<Vec<Listed>, ModelError> {
    let base = target.api_base.as_ref().ok_or_else(|| broken("Copilot has no address"))?;
    let url = format!("{}/models", base.as_str().trim_end_matches('/'));
    let request = target.client().map_err(in_transport)?.get(url).headers(target.headers.clone());
    let answer = issuer::json(request).await.map_err(|error| scrubbed_for(error, target))?;
    Ok(list_at(&answer, "/data").iter().filter_map(listed).collect())
}

fn listed(model: &Value) -> Option<Listed> {
    let endpoints = list_at(model, "/supported_endpoints");
    let spoken = PROTOCOLS.iter().find(|(path, _)| endpoints.iter().any(|it| it == path));
    let limit = count_at(model, "/capabilities/limits/max_output_tokens");
    Some(Listed {
        id: required(model, "id").ok()?.to_owned(),
        protocol: spoken.map_or(Protocol::OpenAi, |(_, protocol)| *protocol),
        max_output_tokens: u32::try_from(limit).ok().filter(|limit| *limit > 0),
        is_offered: model.get("model_picker_enabled") == Some(&Value::Bool(true))
            && text_at(model, "/capabilities/type") == Some("chat")
            && text_at(model, "/policy/state") != Some("disabled"),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_of_github_has_its_api() {
        let bases = ["https://github.com", "https://acme.ghe.com", "https://git.acme.example"];
        assert_eq!(
            bases.map(super::rest_api),
            [
                "https://api.github.com",
                "https://api.acme.ghe.com",
                "https://git.acme.example/api/v3"
            ]
        );
    }
}
