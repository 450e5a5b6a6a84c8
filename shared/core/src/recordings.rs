//! Clearing away what a transcription service keeps. A chore is written before each job starts, so
//! a job is found again however its turn ends.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::{Scope, SessionKey};
use crate::ports::{Condition, Key, Range, Row, Write, WriteError};
use crate::session::Session;
use crate::store::keys;
use crate::store::record::{self, Record};
use crate::{Agent, Error, Outcome, Services, Shift};

pub(crate) const VOICE_CHORE: &str = "voice";
/// For one try at a recording. `/forget` waits no longer for a job either.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);
const FIRST_CHECK: Duration = Duration::from_secs(60);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 3600);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(20);
const RUNNING_PAUSE: Duration = Duration::from_secs(2);
const PAGE: usize = 100;

/// A transcription that may have left something at the service.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct VoiceJob {
    pub id: String,
    pub session: SessionKey,
    pub turn: String,
    pub began: Timestamp,
}

impl Record for VoiceJob {}

impl VoiceJob {
    pub(crate) fn key(&self, scope: &Scope) -> Key {
        keys::chore(scope, format!("{VOICE_CHORE}#{}", self.id))
    }

    /// Each wait is as long as all those before it.
    pub(crate) fn row(&self, key: Key, services: &Services) -> Result<Row, Error> {
        let due = services.after(services.since(self.began).max(FIRST_CHECK));
        Ok(Row { due: Some(due), ..record::row(key, record::encode(self)?) })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Discarded {
    All,
    StillRunning,
    Failed,
}

impl Agent {
    /// Deletes the chore too, once nothing is left.
    pub(crate) async fn discard(&self, chore: &Key, job: &VoiceJob) -> Result<Discarded, Error> {
        if let Some(transcriber) = &self.transcriber {
            match tokio::time::timeout(DISCARD_TIMEOUT, transcriber.discard(&job.id)).await {
                Ok(Ok(true)) => {}
                Ok(Ok(false)) => return Ok(Discarded::StillRunning),
                failure => {
                    tracing::warn!(?failure, "a transcription job could not be discarded");
                    return Ok(Discarded::Failed);
                }
            }
        }
        self.services.transact(&[Write::Delete(chore.clone(), Condition::Any)]).await?;
        Ok(Discarded::All)
    }

    pub(crate) async fn voice_chore(&self, key: &Key, shift: &Shift) -> Result<Outcome, Error> {
        let Some(job) = self.read_chore::<VoiceJob>(key).await? else { return Ok(Outcome::Idle) };
        let open = Session::load(self, &job.session, shift).await?.head.turn;
        let awaited = open.is_some_and(|open| open.id == job.turn);
        if !awaited && self.discard(key, &job).await? == Discarded::All {
            return Ok(Outcome::Idle);
        }
        let write = if !awaited && self.services.since(job.began) >= GIVE_UP_AFTER {
            tracing::error!(job = job.id, "gave up on discarding a transcription job");
            Write::Delete(key.clone(), Condition::Any)
        } else {
            // This fails if the turn has just discarded the job itself.
            Write::Put(job.row(key.clone(), &self.services)?, Condition::Version(1))
        };
        match self.services.transact(&[write]).await {
            Ok(()) | Err(WriteError::ConditionFailed { .. }) => Ok(Outcome::Idle),
            Err(error) => Err(error.into()),
        }
    }

    /// For `/forget`: says whether to call again. What will not go in time is left to its chore.
    pub(crate) async fn discard_recordings(&self, scope: &Scope) -> Result<bool, Error> {
        let Key { partition, sort } = keys::chore(scope, format!("{VOICE_CHORE}#"));
        for row in self.services.table.query(&Range::prefix(partition, &sort, PAGE)).await? {
            if let Ok(job) = record::decode::<VoiceJob>(&row.body)
                && self.discard(&row.key, &job).await? == Discarded::StillRunning
                && self.services.since(job.began) < PATIENCE
            {
                tokio::time::sleep(RUNNING_PAUSE).await;
                return Ok(true);
            }
        }
        Ok(false)
    }
}
