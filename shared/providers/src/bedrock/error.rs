//! The SDK's errors as ours.

use std::error::Error;

use aws_sdk_bedrockruntime::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_bedrockruntime::types::error::ConverseStreamOutputError as StreamError;
use aws_smithy_types::event_stream::RawMessage;
use dormouse_core::causes;
use dormouse_core::ports::{ModelError, ModelErrorKind as Kind};

use crate::contains_any;
use crate::failure::{self, broken};

/// What stands between an account and a model. Each comes under several statuses.
const OBSTACLES: &[(&[&str], Kind)] = &[
    (&["use case details"], Kind::NeedsUseCase),
    (&["marketplace", "payment_instrument"], Kind::NotSubscribed),
    (
        &[
            "not available for this account",
            "not allowed for this account",
            "operation not allowed",
            "currently being verified",
        ],
        Kind::NoQuota,
    ),
    (&["guardrail identifier", "guardrail version", "applyguardrail"], Kind::NoGuardrail),
];

fn refused(status: u16, code: &str, message: &str) -> ModelError {
    let error = failure::refused(status, code, message);
    let words = message.to_lowercase();
    let obstacle = OBSTACLES.iter().find(|(phrases, _)| contains_any(&words, phrases));
    match (obstacle, error.kind) {
        (Some(&(_, kind)), Kind::Invalid | Kind::Forbidden | Kind::UnknownModel) => {
            ModelError { kind, ..error }
        }
        _ => error,
    }
}

pub(super) fn before_stream(
    error: SdkError<impl Error + ProvideErrorMetadata + 'static>,
) -> ModelError {
    if error.raw_response().is_some_and(|response| response.status().is_success()) {
        return broken("the response broke off or cannot be read");
    }
    if let Some(response) = error.raw_response() {
        let (code, message) = (error.code(), error.message());
        let status = response.status().as_u16();
        let mut error = refused(status, code.unwrap_or_default(), message.unwrap_or_default());
        let seconds = response.headers().get("retry-after").and_then(|value| value.parse().ok());
        error.retry_after = seconds.map(std::time::Duration::from_secs);
        return error;
    }
    // The SDK reports all of these as a failure to dispatch.
    let causes = causes(&error);
    let kind = if contains_any(&causes, &["credential", "identity"]) {
        Kind::Unauthorized
    } else if contains_any(&causes, &["(Connect)", "connect timeout", "endpoint"]) {
        Kind::Unreachable
    } else {
        return ModelError::cut_off(causes);
    };
    ModelError::new(kind, causes)
}

pub(super) fn in_stream(error: SdkError<StreamError, RawMessage>) -> ModelError {
    let (status, message) = match error.as_service_error() {
        Some(StreamError::ThrottlingException(error)) => (429, error.message()),
        Some(StreamError::ValidationException(error)) => (400, error.message()),
        _ => return broken(causes(&error)),
    };
    refused(status, "in the stream", message.unwrap_or_default())
}
