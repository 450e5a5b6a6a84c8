//! The OpenAI-compatible API. Its key speaks as the owner.

mod answer;
mod request;
mod typist;

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::header::{AUTHORIZATION, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use dormouse_config::Config;
use dormouse_core::chats::Seat;
use dormouse_core::text;
use futures::future::OptionFuture;
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use self::answer::Answering;
use self::request::Completion;
use crate::Web;
use crate::extract::Body;
use crate::failure::Failure;

/// The agent on whichever model its config, or the session, has chosen.
const OWN_MODEL: &str = "dormouse";
/// A client that tried again would start another turn, and repeat its side effects.
const NO_RETRY: [(&str, &str); 1] = [("x-should-retry", "false")];

/// The config by which the guard let a request in.
type Guarded = Extension<Arc<Config>>;

pub(crate) fn routes(web: &Web) -> Router<Web> {
    Router::new()
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model))
        .route("/v1/chat/completions", post(complete))
        .route_layer(middleware::from_fn_with_state(web.clone(), guard))
}

async fn guard(
    State(web): State<Web>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let refuse = |why| Failure::new(StatusCode::UNAUTHORIZED, "invalid_api_key", why);
    let header = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok());
    let bearer =
        header.and_then(|it| it.split_once(' ')).filter(|it| it.0.eq_ignore_ascii_case("bearer"));
    let (_, given) =
        bearer.ok_or_else(|| refuse("Send the key as `Authorization: Bearer KEY`."))?;
    let config = web.config().await?;
    let key = config
        .api_key
        .as_ref()
        .ok_or_else(|| refuse("The API is off until the config has an `api.key`."))?;
    // As digests, so that not even its length shows.
    let [given, key] = [given.trim(), key.expose_secret()].map(text::digest);
    if !bool::from(given.as_bytes().ct_eq(key.as_bytes())) {
        return Err(refuse("That is not the config's `api.key`."));
    }
    request.extensions_mut().insert(config);
    Ok(next.run(request).await)
}

fn names(config: &Config) -> impl Iterator<Item = &str> {
    [OWN_MODEL].into_iter().chain(config.presets.keys().map(String::as_str))
}

fn describe(name: &str) -> Value {
    json!({ "id": name, "object": "model", "created": 0, "owned_by": OWN_MODEL })
}

/// `None` for the agent's own model.
fn preset(config: &Config, name: &str) -> Result<Option<String>, Failure> {
    if config.presets.contains_key(name) {
        return Ok(Some(name.to_owned()));
    }
    if name == OWN_MODEL || config.agent.model.as_deref() == Some(name) {
        return Ok(None);
    }
    let (name, known) = (text::one_line(name, 80), Vec::from_iter(names(config)).join(", "));
    let why = format!("There is no model `{name}`. Use one of: {known}.");
    Err(Failure::new(StatusCode::NOT_FOUND, "model_not_found", why).at("model"))
}

async fn models(Extension(config): Guarded) -> Json<Value> {
    Json(json!({ "object": "list", "data": Vec::from_iter(names(&config).map(describe)) }))
}

async fn model(
    Extension(config): Guarded,
    Path(name): Path<String>,
) -> Result<Json<Value>, Failure> {
    preset(&config, &name).map(|_| Json(describe(&name)))
}

async fn complete(
    State(web): State<Web>,
    Extension(config): Guarded,
    headers: HeaderMap,
    Body(asked): Body<Completion>,
) -> Result<Response, Failure> {
    let model = asked.model.clone().filter(|name| !name.is_empty()).unwrap_or(OWN_MODEL.to_owned());
    let preset = preset(&config, &model)?;
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    let id = key.map_or_else(|| web.stores.services.random.id(), text::digest);
    let streamed = asked.streaming();
    let (session, message) = asked.into_message(&id, preset)?;
    let chats = web.chats();
    let mut seat = None;
    if let Some(seats) = web.seats {
        let Some(taken) = chats.take_seat(seats).await? else { return Ok(crowded(seats)) };
        seat = Some(taken);
    }
    // In a task of its own, since a client that hangs up takes this future with it.
    let said = tokio::spawn(async move { chats.say(&session, message).await });
    let response = match said.await.map_err(Failure::unavailable)? {
        Ok(watch) => Answering::new(&web, watch, seat, id, model).respond(streamed).await,
        Err(error) => {
            OptionFuture::from(seat.map(Seat::leave)).await;
            Err(error.into())
        }
    };
    Ok((NO_RETRY, response).into_response())
}

fn crowded(seats: u32) -> Response {
    let why = format!("This stack answers {seats} requests at once: see its AgentConcurrency.");
    let failure = Failure::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", why);
    ([(RETRY_AFTER, "10")], failure).into_response()
}
