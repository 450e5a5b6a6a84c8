//! Joining a room, and saying so if it is one that the bot cannot read.

use std::time::{Duration, Instant};

use dormouse_core::ports::{Inbound, SendError};
use dormouse_core::text;
use dormouse_net::json::text_at;
use reqwest::Method;
use serde_json::{Value, json};

use super::Matrix;
use super::api::{LOOKUP_TIMEOUT, exchange};
use crate::failure::Failure;

const ENCRYPTED: &str = "This room is encrypted, and I cannot read encrypted messages. To talk to \
    me, create a room with end-to-end encryption turned off and invite me to it.";
/// In the bot's account data for a room.
const TOLD: &str = "dormouse.encryption_notice";
const MAX_CAUGHT_UP: usize = 20;
const LEAST_JOIN_TIME: Duration = Duration::from_secs(1);

impl Matrix {
    /// Gives what was said between the invitation and the joining, which no transaction brings.
    pub(super) async fn accept(
        &self,
        room: &str,
        invite: &Value,
        join_by: Instant,
    ) -> Result<Vec<Inbound>, Failure> {
        self.join(room, join_by).await?;
        if self.state(room, "m.room.encryption").await?.is_some() {
            self.tell_of_encryption(room).await;
            return Ok(Vec::new());
        }
        // Nobody else chooses the room in which a person is written to.
        if let Some(partner) = self.partner(room).await?
            && text_at(invite, "/sender") == Some(&partner.id)
        {
            self.note_room(&partner.id, room).await?;
        }
        let request = self.request(Method::GET, "client/v3", &["rooms", room, "messages"])?;
        let request = request.query(&[("dir", "b"), ("limit", &MAX_CAUGHT_UP.to_string())]);
        let page = exchange(request, LOOKUP_TIMEOUT).await?;
        let latest = page.get("chunk").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let is_invite = |event: &Value| event.get("event_id") == invite.get("event_id");
        let since = latest.iter().position(is_invite).unwrap_or_default();
        let mut messages = Vec::new();
        for event in latest.iter().take(since).rev() {
            if text_at(event, "/type") == Some("m.room.message") {
                messages.extend(self.message(room, event).await?);
            }
        }
        Ok(messages)
    }

    /// Anyone on any server can send an invitation, and the homeserver passes on that server's
    /// delays and errors. So a failure is final, unless the homeserver was never reached.
    async fn join(&self, room: &str, by: Instant) -> Result<(), SendError> {
        let time_left = by.saturating_duration_since(Instant::now());
        if time_left < LEAST_JOIN_TIME {
            return Err(SendError::Refused("no time was left to join it".into()));
        }
        let request = self.request(Method::POST, "client/v3", &["rooms", room, "join"])?;
        match exchange(request.json(&json!({})), time_left).await {
            Ok(_) => Ok(()),
            Err(Failure { code: None, error: unsent @ SendError::Later { .. } }) => Err(unsent),
            Err(Failure { error, .. }) => {
                Err(SendError::Refused(format!("it may not be joined: {error}")))
            }
        }
    }

    /// Once for each room. If it fails, the room's next message tries again.
    pub(super) async fn tell_of_encryption(&self, room: &str) {
        if self.told.has(room) {
            return;
        }
        let tell = async {
            let mark = ["user", self.bot().await?, "rooms", room, "account_data", TOLD];
            if self.find(&mark).await?.is_none() {
                let notice = json!({ "msgtype": "m.notice", "body": ENCRYPTED, "m.mentions": {} });
                self.send_event(room, &text::digest(format!("{TOLD} {room}")), &notice).await?;
                self.put(&mark, &json!({ "sent": true })).await?;
            }
            Ok::<(), Failure>(())
        };
        match tell.await {
            Ok(()) => self.told.add(room),
            Err(Failure { error, .. }) => {
                tracing::warn!(room, %error, "could not say that a room is encrypted");
            }
        }
    }
}
