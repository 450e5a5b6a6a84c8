//! Every refusal, in the shape of OpenAI's errors.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dormouse_core::Error;
use dormouse_core::ports::FileError;
use serde_json::{Value, json};

#[derive(Debug)]
pub(crate) struct Failure {
    status: StatusCode,
    code: &'static str,
    message: String,
    param: Option<String>,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), param: None }
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "conflict", message)
    }

    pub(crate) fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    /// The cause names tables and buckets, and the caller may be anyone, so it is only logged.
    pub(crate) fn unavailable(cause: impl Display) -> Self {
        tracing::error!(%cause, "a web request failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", "Storage failed. Try again.")
    }

    pub(crate) fn misconfigured(cause: impl Display) -> Self {
        let message = "The config does not load. `dormouse config check` says why.".to_owned();
        Self { message, ..Self::unavailable(cause) }
    }

    /// Names the part of the request that is at fault.
    pub(crate) fn at(self, param: impl Into<String>) -> Self {
        Self { param: Some(param.into()), ..self }
    }

    pub(crate) fn body(&self) -> Value {
        let kind = match self.status {
            StatusCode::TOO_MANY_REQUESTS => self.code,
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        let Self { code, message, param, .. } = self;
        json!({ "error": { "message": message, "type": kind, "param": param, "code": code } })
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(self.body())).into_response()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::BadInput(reason) => Self::bad_request(reason),
            Error::TooLarge(reason) => Self::too_large(reason),
            Error::Newer(_) => Self::conflict(error.to_string()),
            Error::Storage(_) | Error::Fenced => Self::unavailable(error),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Changed => Self::conflict(error.to_string()),
            FileError::TooLarge { .. } => Self::too_large(error.to_string()),
            FileError::Refused(reason) => Self::bad_request(reason),
            FileError::Unavailable(_) => Self::unavailable(error),
        }
    }
}
