//! The routes that a homeserver calls, and the events in its transactions.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use dormouse_core::ports::{
    Body, Inbound, Received, Route, SendError, Wanted, Webhook, WebhookError, WebhookRequest,
};
use dormouse_net::json::text_at;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Matrix, content};
use crate::failure::Failure;
use crate::wire;

/// A transaction holds up to 100 events of 64 KiB, and one that is refused holds up all the rest.
const MAX_TRANSACTION_BYTES: usize = 7 << 20;
/// A replay is recognised as a duplicate for eight days.
const MAX_AGE_SECONDS: i64 = 7 * 24 * 3600;
/// For how long a room that the homeserver cannot describe may hold up the others.
const PATIENCE_SECONDS: i64 = 15 * 60;
/// For all of a transaction's invitations. One that outlasted the function would come back for ever.
const JOIN_TIME: Duration = Duration::from_secs(7);

/// Each is parsed by itself, so that one that is nested too deeply costs no other.
#[derive(Deserialize)]
struct Transaction<'a> {
    #[serde(borrow)]
    events: Vec<&'a RawValue>,
}

#[async_trait]
impl Webhook for Matrix {
    async fn receive(&self, request: &WebhookRequest<'_>) -> Result<Received, WebhookError> {
        self.check_token(request)?;
        let path = request.path.strip_prefix("_matrix/app/v1/").unwrap_or(request.path);
        let messages = match (request.method, path.split_once('/').unwrap_or((path, ""))) {
            ("PUT", ("transactions", _)) => self.transaction(request).await?,
            ("POST", ("ping", "")) => Vec::new(),
            ("GET", ("users" | "rooms", _)) => {
                return Err(refusal(404, "M_NOT_FOUND", "This service makes no users or rooms"));
            }
            (_, ("transactions" | "ping" | "users" | "rooms", _)) => {
                return Err(refusal(405, "M_UNRECOGNIZED", "Wrong method"));
            }
            _ => return Err(refusal(404, "M_UNRECOGNIZED", "No such route")),
        };
        Ok(Received { messages, ..Received::only(Body::Json(json!({}))) })
    }

    /// Even an unknown route has a prescribed answer.
    fn also_takes(&self, _method: &str, path: &str) -> bool {
        !path.is_empty()
    }

    fn max_body_bytes(&self) -> usize {
        MAX_TRANSACTION_BYTES
    }
}

fn refusal(status: u16, code: &str, words: &str) -> WebhookError {
    WebhookError::Refused { status, body: json!({ "errcode": code, "error": words }) }
}

impl Matrix {
    /// Older homeservers put it in the query. If it is in both places, both must be right.
    fn check_token(&self, request: &WebhookRequest<'_>) -> Result<(), WebhookError> {
        let header = request.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
        let given = Vec::from_iter(header.into_iter().chain(request.parameter("access_token")));
        if given.is_empty() {
            Err(refusal(401, "M_UNAUTHORIZED", "No token"))
        } else if given.iter().all(|token| wire::is_secret(token, &self.settings.hs_token)) {
            Ok(())
        } else {
            Err(refusal(403, "M_FORBIDDEN", "Wrong token"))
        }
    }

    /// Doing it all again is harmless, so the transaction's id is not needed.
    async fn transaction(
        &self,
        request: &WebhookRequest<'_>,
    ) -> Result<Vec<Inbound>, WebhookError> {
        let transaction: Transaction<'_> = serde_json::from_slice(request.body)
            .map_err(|_| refusal(400, "M_BAD_JSON", "Expected a list of events"))?;
        let (mut messages, join_by) = (Vec::new(), Instant::now() + JOIN_TIME);
        for event in transaction.events {
            let event: Value = serde_json::from_str(event.get()).unwrap_or_default();
            let age = age_in_seconds(&event, request.now);
            if age > MAX_AGE_SECONDS {
                tracing::warn!("ignored a Matrix event that has no time, or is over a week old");
                continue;
            }
            match self.event(&event, join_by).await {
                Ok(found) => messages.extend(found),
                // A wrong as_token can be put right, and the messages have then waited for it.
                Err(failure)
                    if failure.is(&[401])
                        || matches!(failure.error, SendError::Later { .. })
                        || !failure.is_refusal() && age.abs() < PATIENCE_SECONDS =>
                {
                    return Err(WebhookError::Unavailable(failure.error.to_string()));
                }
                Err(Failure { error, .. }) => {
                    let room = text_at(&event, "/room_id");
                    tracing::error!(room, %error, "dropped a Matrix event");
                }
            }
        }
        Ok(messages)
    }

    async fn event(&self, event: &Value, join_by: Instant) -> Result<Vec<Inbound>, Failure> {
        let at = |pointer| text_at(event, pointer);
        let Some(room) = at("/room_id") else { return Ok(Vec::new()) };
        match at("/type") {
            Some("m.room.message") => return Ok(Vec::from_iter(self.message(room, event).await?)),
            Some("m.room.member")
                if at("/content/membership") == Some("invite")
                    && at("/state_key") == Some(self.bot().await?) =>
            {
                return self.accept(room, event, join_by).await;
            }
            Some("m.room.encryption" | "m.room.encrypted") => self.tell_of_encryption(room).await,
            Some("m.room.join_rules" | "m.room.history_visibility") => self.groups.remove(room),
            _ => {}
        }
        Ok(Vec::new())
    }

    pub(super) async fn message(
        &self,
        room: &str,
        event: &Value,
    ) -> Result<Option<Inbound>, Failure> {
        let at = |pointer| text_at(event, pointer);
        let (Some(id), Some(sender)) = (at("/event_id"), at("/sender")) else { return Ok(None) };
        let relation = at("/content/m.relates_to/rel_type");
        // Bots speak in notices so as not to answer each other.
        if relation == Some("m.replace") || at("/content/msgtype") == Some("m.notice") {
            return Ok(None);
        }
        let bot = self.bot().await?;
        let content = event.get("content").filter(|_| sender != bot);
        let Some(content) = content.and_then(|it| content::read(it, bot)) else { return Ok(None) };
        let direct = self.partner(room).await?.is_some_and(|partner| partner.id == sender);
        let thread = at("/content/m.relates_to/event_id").filter(|_| relation == Some("m.thread"));
        // For clients that lack threads, each message in one poses as a reply to the one before.
        let is_pose = thread.is_some()
            && event.pointer("/content/m.relates_to/is_falling_back") == Some(&json!(true));
        let quoted = at("/content/m.relates_to/m.in_reply_to/event_id").filter(|_| !is_pose);
        Ok(Some(Inbound {
            id: id.to_owned(),
            route: Route {
                channel: self.name.clone(),
                chat: room.to_owned(),
                thread: thread.map(str::to_owned),
                message: Some(id.to_owned()),
                direct,
                extra: if direct { json!({ "person": sender }) } else { Value::Null },
            },
            sender: sender.to_owned(),
            text: content.text,
            addressed: direct || content.mentions_bot,
            attachments: content.attachment.into_iter().collect(),
            wanted: Wanted {
                name_of: Some(sender.to_owned()),
                quoted: quoted.map(str::to_owned),
                thread: thread.is_some(),
            },
            ..Inbound::default()
        }))
    }
}

fn age_in_seconds(event: &Value, now: Timestamp) -> i64 {
    let sent = event.get("origin_server_ts").and_then(Value::as_i64).unwrap_or_default();
    now.as_second() - sent / 1_000
}
