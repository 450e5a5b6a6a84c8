//! What travels on the queue. A doorbell only names a session or a row, so a spare one is harmless.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::{Scope, SessionKey};
use crate::ports::{Key, QueueMessage};
use crate::store::record::{self, Record};
use crate::{Error, Services, checkup, schedule, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Doorbell {
    Session {
        session: SessionKey,
        lane: Lane,
        /// That of the message which rang. It is only a hint at what to read first.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        scope: Option<Scope>,
    },
    Chore {
        partition: String,
        sort: String,
        /// From an alarm, which may ring before this, its time.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at: Option<Timestamp>,
    },
    /// Sent by the schedule in template.yaml.
    Tick,
}

impl Record for Doorbell {}

impl Doorbell {
    fn of(session: &SessionKey, lane: Lane) -> Self {
        Self::Session { session: session.clone(), lane, scope: None }
    }
}

/// The queue runs one message of a group at a time. Each chat is its own group, while background
/// work shares one group fewer than there are slots, so it can never fill them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    Chat,
    Background,
}

impl Services {
    pub async fn ring(&self, session: &SessionKey) -> Result<(), Error> {
        self.ring_from(session, None).await
    }

    /// For a message that was said in `scope`.
    pub(crate) async fn ring_from(
        &self,
        session: &SessionKey,
        scope: Option<Scope>,
    ) -> Result<(), Error> {
        let doorbell = Doorbell::Session { session: session.clone(), lane: Lane::Chat, scope };
        self.send(&doorbell, text::digest(session.as_str()), self.random.id()).await
    }

    /// In a group of its own, since a hidden doorbell that blocks the chat's group may be why the
    /// work is overdue. Rings that share an `id` within five minutes count as one.
    pub(crate) async fn ring_overdue(&self, session: &SessionKey, id: String) -> Result<(), Error> {
        self.send(&Doorbell::of(session, Lane::Chat), format!("overdue-{id}"), id).await
    }

    pub(crate) async fn ring_background(
        &self,
        session: &SessionKey,
        slots: u32,
    ) -> Result<(), Error> {
        // Chosen afresh at each hop, so that two long turns do not share a lane for good.
        self.ring_lane(session, self.random.next_u64() as u32, slots).await
    }

    pub(crate) async fn ring_lane(
        &self,
        session: &SessionKey,
        lane: u32,
        slots: u32,
    ) -> Result<(), Error> {
        let doorbell = Doorbell::of(session, Lane::Background);
        self.send(&doorbell, background_group(lane, slots), self.random.id()).await
    }

    /// Rings that share an `id` within five minutes count as one.
    pub(crate) async fn ring_chore(&self, key: &Key, id: String, slots: u32) -> Result<(), Error> {
        let Key { partition, sort } = key.clone();
        // A job or a probe takes only a moment, and must not wait behind long work.
        let group = match [schedule::JOB, checkup::PROBE].iter().any(|it| key.sort.starts_with(it))
        {
            true => format!("overdue-{id}"),
            false => background_group(self.random.next_u64() as u32, slots),
        };
        self.send(&Doorbell::Chore { partition, sort, at: None }, group, id).await
    }

    async fn send(
        &self,
        doorbell: &Doorbell,
        group: String,
        dedup_id: String,
    ) -> Result<(), Error> {
        let body = record::encode(doorbell)?;
        Ok(self.queue.send(&QueueMessage { group, dedup_id, body }).await?)
    }
}

fn background_group(lane: u32, slots: u32) -> String {
    format!("background-{}", lane % (slots.max(2) - 1))
}
