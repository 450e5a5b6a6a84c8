//! Tells a private room from a group, and finds the room in which to write to a person.
//!
//! Matrix has no direct chats, only rooms, and any room can gain members. So that a room is private
//! is never remembered: it is asked again for each message, coming or going.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use dormouse_core::ports::{Route, SendError};
use dormouse_core::text;
use dormouse_net::NetError;
use dormouse_net::json::text_at;
use reqwest::Method;
use serde_json::{Value, json};

use super::Matrix;
use super::api::{LOOKUP_TIMEOUT, checked, exchange};
use crate::failure::Failure;
use crate::wire::{self, Reply};

const MAX_REMEMBERED: usize = 10_000;
/// The state of a room of two is a few kilobytes.
const MAX_STATE_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub(super) struct RoomSet(Mutex<BTreeSet<String>>);

impl RoomSet {
    pub(super) fn has(&self, room: &str) -> bool {
        self.rooms().contains(room)
    }

    pub(super) fn add(&self, room: &str) {
        let mut rooms = self.rooms();
        if rooms.len() >= MAX_REMEMBERED {
            rooms.clear();
        }
        rooms.insert(room.to_owned());
    }

    pub(super) fn remove(&self, room: &str) {
        self.rooms().remove(room);
    }

    fn rooms(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The one person who can read a room besides the bot.
pub(super) struct Partner {
    pub id: String,
    has_left: bool,
}

impl Matrix {
    /// `None` for a group.
    pub(super) async fn partner(&self, room: &str) -> Result<Option<Partner>, Failure> {
        if self.groups.has(room) {
            return Ok(None);
        }
        // This comes first because a public room's whole state can take long to gather.
        let rules = self.state(room, "m.room.join_rules").await?.unwrap_or_default();
        let partner = match text_at(&rules, "/join_rule") {
            None | Some("invite" | "knock") => {
                only_reader(&self.whole_state(room).await?, self.bot().await?)
            }
            Some(_) => None,
        };
        if partner.is_none() {
            self.groups.add(room);
        }
        Ok(partner)
    }

    /// Null if it is too large or too deep to read.
    async fn whole_state(&self, room: &str) -> Result<Value, Failure> {
        let request = self.request(Method::GET, "client/v3", &["rooms", room, "state"])?;
        let sent = request.timeout(LOOKUP_TIMEOUT).send().await;
        let response = sent.map_err(|error| wire::send_error(error.into()))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let json = match dormouse_net::read_body(response, MAX_STATE_BYTES).await {
            Err(NetError::TooLarge(_)) => Value::Null,
            body => serde_json::from_slice(&body.map_err(wire::send_error)?).unwrap_or_default(),
        };
        if status.is_success() { Ok(json) } else { checked(Reply { status, headers, json }) }
    }

    /// What was meant for one person goes only where nobody else can read it.
    pub(super) async fn room_for(&self, route: &Route) -> Result<String, Failure> {
        let person = match (route.chat.chars().next(), text_at(&route.extra, "/person")) {
            (Some('!'), Some(person)) if !self.is_only_for(person, &route.chat).await? => person,
            (Some('!'), _) => return Ok(route.chat.clone()),
            (Some('@'), _) => &route.chat,
            _ => {
                let reason =
                    "a chat on Matrix is a room's id (!id:server) or a user's (@name:server)";
                return Err(SendError::Refused(reason.into()).into());
            }
        };
        let noted =
            self.find(&["user", self.bot().await?, "account_data", &note_on(person)]).await?;
        if let Some(room) = noted.as_ref().and_then(|note| text_at(note, "/room_id"))
            && self.is_only_for(person, room).await?
        {
            return Ok(room.to_owned());
        }
        let wanted =
            json!({ "preset": "trusted_private_chat", "is_direct": true, "invite": [person] });
        let request = self.request(Method::POST, "client/v3", &["createRoom"])?.json(&wanted);
        let room = wire::required(&exchange(request, wire::CALL_TIMEOUT).await?, "/room_id")?;
        self.note_room(person, &room).await?;
        Ok(room)
    }

    /// Leaving is how a person turns the bot away, so they are not invited elsewhere.
    pub(super) async fn is_only_for(&self, person: &str, room: &str) -> Result<bool, Failure> {
        match self.partner(room).await?.filter(|partner| partner.id == person) {
            Some(Partner { has_left: true, .. }) => {
                Err(SendError::Refused("the person has left their room with the bot".into()).into())
            }
            partner => Ok(partner.is_some()),
        }
    }

    /// The homeserver keeps it, among the bot's account data.
    pub(super) async fn note_room(&self, person: &str, room: &str) -> Result<(), Failure> {
        let path = ["user", self.bot().await?, "account_data", &note_on(person)];
        self.put(&path, &json!({ "room_id": room })).await.map(drop)
    }
}

/// One note for each person, since a shared list could lose one of two changes.
fn note_on(person: &str) -> String {
    format!("dormouse.room.{}", text::digest(person))
}

/// Whoever was ever invited counts, even if they have left: a group stays a group.
fn only_reader(state: &Value, bot: &str) -> Option<Partner> {
    let mut others = Vec::new();
    for event in state.as_array()? {
        let at = |pointer| text_at(event, pointer);
        match (at("/type"), at("/state_key")) {
            (Some("m.room.member"), Some(id)) if id != bot => {
                let has_left = !matches!(at("/content/membership"), Some("join" | "invite"));
                others.push(Partner { id: id.to_owned(), has_left });
            }
            (Some("m.room.third_party_invite"), _) => return None,
            (Some("m.room.history_visibility"), _)
                if at("/content/history_visibility") == Some("world_readable") =>
            {
                return None;
            }
            _ => {}
        }
    }
    others.pop().filter(|_| others.is_empty())
}
