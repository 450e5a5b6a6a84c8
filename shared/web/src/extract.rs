//! Reading a request, with refusals that name the cause.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use dormouse_core::text;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::failure::Failure;

/// In base64, as Lambda may pass it on, this still fits its 6 MiB.
pub(crate) const MAX_BODY_BYTES: usize = 4 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct RawBody(pub Bytes);
/// Read as JSON whatever its content type.
pub(crate) struct Body<T>(pub T);
pub(crate) struct Query<T>(pub T);

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        match tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state)).await {
            Ok(Ok(bytes)) => Ok(Self(bytes)),
            Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(Failure::too_large("The body is over the limit of 4 MiB."))
            }
            _ => Err(Failure::new(
                StatusCode::REQUEST_TIMEOUT,
                "timeout",
                "The body did not arrive.",
            )),
        }
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let RawBody(bytes) = RawBody::from_request(request, state).await?;
        let json = text::decode(&bytes);
        // Never as a tree of values, which can take a hundred times the body's size.
        serde_json::from_str::<IgnoredAny>(&json)
            .map_err(|error| Failure::bad_request(format!("The body is not JSON: {error}.")))?;
        let mut reader = serde_json::Deserializer::from_str(&json);
        serde_path_to_error::deserialize(&mut reader).map(Self).map_err(|error| {
            let failure = Failure::bad_request(text::one_line(&error.to_string(), 300));
            match error.path().iter().next() {
                Some(_) => failure.at(error.path().to_string()),
                None => failure,
            }
        })
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        let query =
            query.map_err(|it| Failure::bad_request(text::one_line(&it.body_text(), 300)))?;
        Ok(Self(query.0))
    }
}
