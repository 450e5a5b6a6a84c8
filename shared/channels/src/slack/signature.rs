//! Slack signs each request's time and raw body with the app's signing secret.

use dormouse_core::ports::WebhookRequest;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

const MAX_SKEW_SECONDS: u64 = 300;

pub(super) fn is_authentic(request: &WebhookRequest<'_>, secret: &SecretString) -> bool {
    verify(request, secret.expose_secret()).is_some()
}

fn verify(request: &WebhookRequest<'_>, secret: &str) -> Option<()> {
    let timestamp = request.header("x-slack-request-timestamp")?;
    let signature = hex::decode(request.header("x-slack-signature")?.strip_prefix("v0=")?).ok()?;
    let skew = request.now.as_second().abs_diff(timestamp.parse().ok()?);
    if secret.is_empty() || skew > MAX_SKEW_SECONDS {
        return None;
    }
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
    mac.update(format!("v0:{timestamp}:").as_bytes());
    mac.update(request.body);
    mac.verify_slice(&signature).ok()
}
