//! Telling failures apart. Services use one status for many causes, so their wording counts too.

use std::time::Duration;

use dormouse_config::MIN_SECRET_BYTES;
use dormouse_core::ports::{ModelError, ModelErrorKind as Kind, ModelReply, StopReason};
use dormouse_core::text;
use dormouse_net::Redactor;
use secrecy::{ExposeSecret, SecretString};

use crate::contains_any;
use crate::target::Target;

/// The longest that a server may send nothing. One that runs on a CPU is silent for minutes while
/// it reads a long history, and some hold a tool call back until it is whole.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_DETAIL_CHARS: usize = 400;

const OVERFLOW: &[&str] = &[
    "context length",
    "context limit",
    "context size",
    "context window",
    "context_length_exceeded",
    "exceeded model token limit",
    "exceeds the maximum number of tokens",
    "input is too long",
    "input tokens exceeded",
    "maximum model length",
    "maximum prompt length",
    "model_max_prompt_tokens_exceeded",
    "prompt exceeds max length",
    "prompt is too long",
    "range of input length",
    "too many input tokens",
    "too many total text bytes",
];
const SPENT: &[&str] = &[
    "api usage limits",
    "arrearage",
    "credit balance",
    "exceeded_current_quota",
    "insufficient balance",
    "insufficient_quota",
    "per day",
    "per-day",
    "perday",
    "usage_limit_reached",
    "余额不足",
];
const BAD_KEY: &[&str] = &[
    "api key not valid",
    "authentication failed",
    "expiredtoken",
    "incompletesignature",
    "incorrect api key",
    "invalid api key",
    "invalidsignature",
    "missingauthenticationtoken",
    "token has expired",
    "unrecognizedclient",
    "valid api key",
];
const UNKNOWN_MODEL: &[&str] = &[
    "invalid model",
    "model identifier is invalid",
    "model is not supported",
    "model not exist",
    "model_decommissioned",
    "model_not_found",
    "model_not_supported",
    "not a valid model",
];
/// A reasoning block that the service no longer takes. Without it the request is good.
const STALE_REASONING: &[&str] = &["invalid_encrypted_content", "items are not persisted"];
const FILTERED: &[&str] = &[
    "bio_policy",
    "content filtering policy",
    "content_filter",
    "content_policy_violation",
    "cyber_policy",
    "data_inspection_failed",
    "misalignment_policy_violation",
    "violating our usage policy",
];
const NO_IMAGES: &[&str] = &["image input"];
const MALFORMED_OUTPUT: &[&str] = &["tool_use_failed"];

/// What a service said, before or after its 200.
pub(crate) fn refused(status: u16, code: &str, message: &str) -> ModelError {
    let words = format!("{code} {message}").to_lowercase();
    let says = |phrases| contains_any(&words, phrases);
    let kind = match status {
        401 => Kind::Unauthorized,
        402 => Kind::QuotaSpent,
        _ if says(&["usage_not_included"]) => Kind::Forbidden,
        // Before any other wording: a rate limit may speak of too many tokens.
        429 if says(SPENT) => Kind::QuotaSpent,
        // One request over a whole minute's allowance, which no wait will help.
        429 if says(&["tokens must be reduced"]) => Kind::Overflow,
        429 => Kind::Throttled,
        400 | 403 if says(BAD_KEY) => Kind::Unauthorized,
        400 | 403 if says(SPENT) => Kind::QuotaSpent,
        403 => Kind::Forbidden,
        413 => Kind::Overflow,
        _ if says(OVERFLOW) => Kind::Overflow,
        _ if says(NO_IMAGES) || says(STALE_REASONING) => Kind::Invalid,
        _ if says(MALFORMED_OUTPUT) => Kind::Unavailable,
        400 if says(&["on-demand throughput"]) => Kind::NeedsProfile,
        400 if says(&["servicequotaexceeded"]) => Kind::Throttled,
        400 if says(UNKNOWN_MODEL) => Kind::UnknownModel,
        404 => Kind::UnknownModel,
        // The address is wrong, and redirects are never followed.
        300..400 | 405 => Kind::Unreachable,
        408 | 409 | 424 | 425 => Kind::Unavailable,
        400..500 => Kind::Invalid,
        _ => Kind::Unavailable,
    };
    // These messages quote part of the key, or the signed request with its session token.
    let message = if kind == Kind::Unauthorized { "the credentials were refused" } else { message };
    ModelError::new(kind, format!("HTTP {status} {code}: {message}"))
}

/// Some content filters give their verdict as a 400.
pub(crate) fn is_filtered(error: &ModelError) -> bool {
    error.kind == Kind::Invalid && contains_any(&error.detail.to_lowercase(), FILTERED)
}

/// A call's outcome, with its error fit for a log.
pub(crate) fn concluded(
    outcome: Result<ModelReply, ModelError>,
    target: &Target,
) -> Result<ModelReply, ModelError> {
    outcome.or_else(|error| {
        if is_filtered(&error) {
            return Ok(ModelReply { stop: StopReason::Filtered, ..ModelReply::default() });
        }
        Err(scrubbed_for(error, target))
    })
}

pub(crate) fn broken(detail: impl Into<String>) -> ModelError {
    ModelError::cut_off(detail)
}

pub(crate) async fn unless_idle<T>(progress: impl Future<Output = T>) -> Result<T, ModelError> {
    let stalled = |_| broken(format!("the server sent nothing for {IDLE_TIMEOUT:?}"));
    tokio::time::timeout(IDLE_TIMEOUT, progress).await.map_err(stalled)
}

/// Makes the detail fit for a log. The key goes first, since a cut could leave half of it.
pub(crate) fn scrubbed(mut error: ModelError, key: Option<&SecretString>) -> ModelError {
    if let Some(key) = key {
        error.detail = error.detail.replace(key.expose_secret(), "[redacted]");
    }
    ModelError { detail: text::one_line(&error.detail, MAX_DETAIL_CHARS), ..error }
}

/// As [`scrubbed`], for all of a target's secrets.
pub(crate) fn scrubbed_for(mut error: ModelError, target: &Target) -> ModelError {
    let secrets = target.secrets();
    // The escaped forms of a short one would be found everywhere.
    let long = secrets.iter().map(String::as_str).filter(|it| it.len() >= MIN_SECRET_BYTES);
    let redactor = Redactor::new(long);
    error.detail = redactor.map(|it| it.text(&error.detail)).unwrap_or_default();
    scrubbed(error, target.key.as_ref())
}
