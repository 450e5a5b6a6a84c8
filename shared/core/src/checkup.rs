//! What `dormouse doctor` asks of the agent: to take a doorbell, and to try its model.
//!
//! A probe is a chore's row. Its asker writes it, watches it and deletes it, and every write of the
//! agent's is conditional on it, so one that is answered late leaves nothing behind.

use std::borrow::Borrow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::budget::{CallError, Cause};
use crate::ids::Scope;
use crate::notice::Notice;
use crate::ports::{
    Condition, Content, Key, ModelError, ModelErrorKind, ModelRequest, RequestMessage, Row,
    ToolSpec, Write, WriteError,
};
use crate::store::keys;
use crate::store::record::{self, Record};
use crate::{Agent, Error, Language, Services, text};

/// How the sort key of each probe starts.
pub(crate) const PROBE: &str = "probe#";
/// For the row of an asker that was killed.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Longer than the tick lets work be overdue.
const LONG_OVERDUE: Duration = Duration::from_secs(60);
const MODEL_PATIENCE: Duration = Duration::from_secs(45);
const MAX_OUTPUT_TOKENS: u32 = 256;
/// The versions of a probe's row.
const ASKED: u64 = 1;
const TAKEN: u64 = 2;
const ANSWERED: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    Queue,
    /// It has no doorbell, so only the tick can find it.
    Tick,
    /// The agent calls its model, with its own rights and variables.
    Model,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Echo {
    /// Nothing took the probe in time.
    Silence,
    Taken,
    Tried(Trial),
}

/// How one small call to a model went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Trial {
    Answered { model: String },
    Failed { cause: String, remedy: String },
}

#[derive(Serialize, Deserialize)]
struct Stored {
    probe: Probe,
    trial: Option<Trial>,
}

impl Record for Stored {}

impl Services {
    /// Waits up to `patience` for the agent.
    pub async fn probe(&self, probe: Probe, patience: Duration) -> Result<Echo, Error> {
        let id = self.random.id();
        let key = keys::chore(&Scope::Owner, format!("{PROBE}{id}"));
        let row = Row {
            version: ASKED,
            due: (probe == Probe::Tick).then(|| self.ago(LONG_OVERDUE)),
            expires: Some(self.after(KEPT_FOR)),
            ..record::row(key.clone(), record::encode(&Stored { probe, trial: None })?)
        };
        self.transact(&[Write::Put(row, Condition::Any)]).await?;
        let mut echo = Echo::Silence;
        let asking = async {
            if probe != Probe::Tick {
                self.ring_chore(&key, id, 1).await?;
            }
            self.watch_probe(&key, probe, &mut echo).await
        };
        let asked = timeout(patience, asking).await.unwrap_or(Ok(()));
        self.transact(&[Write::Delete(key, Condition::Any)]).await?;
        asked.map(|()| echo)
    }

    async fn watch_probe(&self, key: &Key, probe: Probe, echo: &mut Echo) -> Result<(), Error> {
        loop {
            if let Some(row) = self.table.get(key).await?.filter(|row| row.version != ASKED) {
                let trial = record::decode::<Stored>(&row.body).ok().and_then(|it| it.trial);
                *echo = trial.map_or(Echo::Taken, Echo::Tried);
                if probe != Probe::Model || row.version == ANSWERED {
                    return Ok(());
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// A config that does not load is the answer, and no reason to keep the doorbell.
    pub(crate) async fn answer_probe(
        &self,
        key: &Key,
        agent: impl Future<Output = Result<impl Borrow<Agent>, Error>>,
    ) -> Result<(), Error> {
        let Some(row) = self.table.get(key).await? else { return Ok(()) };
        let is_wanted = row.expires > Some(self.clock.now());
        let probe = record::decode::<Stored>(&row.body).ok().map(|it| it.probe);
        // Taken first, so that a doorbell that rings twice pays for one call.
        let taken = Row { version: TAKEN, due: None, ..row };
        if !self.advance(taken.clone(), ASKED).await? || !is_wanted || probe != Some(Probe::Model) {
            return Ok(());
        }
        let trial = Some(match agent.await {
            Ok(agent) => agent.borrow().try_model().await,
            Err(error) => Trial::failed("", ModelErrorKind::Misconfigured, &error.to_string()),
        });
        let body = record::encode(&Stored { probe: Probe::Model, trial })?;
        self.advance(Row { version: ANSWERED, body, ..taken }, TAKEN).await.map(drop)
    }

    async fn advance(&self, row: Row, from: u64) -> Result<bool, Error> {
        match self.transact(&[Write::Put(row, Condition::Version(from))]).await {
            Err(WriteError::ConditionFailed { .. }) => Ok(false),
            written => Ok(written.map(|()| true)?),
        }
    }
}

impl Agent {
    /// One call, with no retry or fallback, that the owner's scope pays for.
    pub async fn try_model(&self) -> Trial {
        // Some servers refuse only a request that has tools, as every turn's has.
        let tool = ToolSpec {
            name: "unused".into(),
            description: "Do not call this.".into(),
            parameters: json!({ "type": "object", "properties": { "note": { "type": "string" } } })
                .into(),
        };
        let request = ModelRequest {
            system: "This is a test of the connection.".into(),
            messages: vec![RequestMessage::User(vec![Content::Text("Say OK.".into())])],
            tools: vec![tool],
            max_output_tokens: MAX_OUTPUT_TOKENS.min(self.output_tokens()),
        };
        let (model, account) =
            (&self.model.profile().name, self.account(&Scope::Owner, Cause::Chat));
        let call = timeout(MODEL_PATIENCE, account.call(&*self.model, &request, &|_| {}, None));
        let error = match call.await {
            Ok(Ok(_)) => return Trial::Answered { model: model.clone() },
            Ok(Err(CallError::Model(error))) => error,
            Ok(Err(CallError::Refused(_))) => ModelError::new(
                ModelErrorKind::BudgetSpent,
                "today's budget has no room for a call",
            ),
            Ok(Err(CallError::Ledger(error))) => {
                let remedy = "Check that the table can be written, and try again.".into();
                return Trial::Failed { cause: format!("the ledger failed: {error}"), remedy };
            }
            Err(_) => ModelError::cut_off(format!("no answer in {} s", MODEL_PATIENCE.as_secs())),
        };
        Trial::failed(model, error.kind, &error.detail)
    }
}

impl Trial {
    fn failed(model: &str, kind: ModelErrorKind, detail: &str) -> Self {
        // The other notices are worded for the owner already.
        let remedy = match kind {
            ModelErrorKind::Unreachable => {
                "Check the network and the provider's `api_base`.".into()
            }
            ModelErrorKind::Unauthorized => {
                "Set the provider's `api_key`, or for Bedrock renew the AWS sign-in.".into()
            }
            ModelErrorKind::Invalid => "Check that the model supports tools.".into(),
            ModelErrorKind::LoggedOut => "Log in again, with `dormouse login`.".into(),
            ModelErrorKind::Misconfigured => "Fix what `dormouse config check` lists.".into(),
            ModelErrorKind::BudgetSpent => {
                "Raise the limit under [budget] or wait for midnight; see `dormouse usage`.".into()
            }
            kind => Notice::ModelFailed { kind, model: model.to_owned() }.text(Language::English),
        };
        let detail = text::one_line(detail, 600);
        Self::Failed {
            cause: if model.is_empty() { detail } else { format!("{model}: {detail}") },
            remedy,
        }
    }
}
