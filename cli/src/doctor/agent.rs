//! What only the running agent can show: the queue, the tick, and its own way to the model.

use std::time::Duration;

use dormouse_core::checkup::{Echo, Probe, Trial};
use tokio::time::Instant;

use super::Patient;
use super::finding::{Finding, Subject};
use super::settings::UNTIL_FIXED;
use crate::{model, provider};

/// Enough for a cold start, or for a busy slot's next step.
const DOORBELL: Duration = Duration::from_secs(30);
/// The core gives a model 45 seconds.
const MODEL_CALL: Duration = Duration::from_secs(50);
const STACK_TICK: Duration = Duration::from_secs(120);
pub(super) const START_SERVE: &str = "Start `dormouse serve`.";
const NO_SERVE: &str = "`serve` is not running";

impl Patient {
    pub(super) async fn queue(&self, subject: Subject<'_>) -> anyhow::Result<Finding> {
        if !self.has_worker() {
            return Ok(match self.salvaged.as_ref().is_some_and(|it| !it.channels.is_empty()) {
                true => {
                    subject.fail(format!("{NO_SERVE}, so no chat app is answered"), START_SERVE)
                }
                false => {
                    subject.skip(format!("{NO_SERVE}, which chat in a terminal does not need"))
                }
            });
        }
        let (services, start) = (&self.target.stores.services, Instant::now());
        if services.probe(Probe::Queue, DOORBELL).await? != Echo::Silence {
            let seconds = start.elapsed().as_secs_f64();
            return Ok(subject.ok(format_args!("the agent answered in {seconds:.1} s")));
        }
        let status = self.command("status");
        let remedy = match self.target.stack() {
            Some(_) => format!(
                "See whether {status} shows turns in every slot. If not, read the agent function's \
                 log, check that it is not throttled and that its SQS trigger is on, and deploy again."
            ),
            None => format!(
                "See whether {status} shows 8 open turns. If not, restart `dormouse serve`."
            ),
        };
        let detail = format!("the agent did not take a doorbell within {} s", DOORBELL.as_secs());
        Ok(subject.fail(detail, remedy))
    }

    pub(super) async fn tick(&self, subject: Subject<'_>) -> anyhow::Result<Finding> {
        let (patience, remedy) = match self.target.stack() {
            None if self.serve.is_none() => return Ok(subject.skip(NO_SERVE)),
            None => (DOORBELL, "Restart `dormouse serve`."),
            Some(_) => (
                STACK_TICK,
                "If the queue works, enable the stack's Tick schedule in EventBridge Scheduler.",
            ),
        };
        Ok(match self.target.stores.services.probe(Probe::Tick, patience).await? {
            Echo::Silence => {
                let seconds = patience.as_secs();
                let detail = format!(
                    "overdue work was not found within {seconds} s, so Dream and the heartbeat do not run"
                );
                subject.fail(detail, remedy)
            }
            _ => subject.ok("it finds overdue work"),
        })
    }

    pub(super) async fn model(&self, subject: Subject<'_>) -> anyhow::Result<Finding> {
        let Some(config) = &self.config else { return Ok(subject.skip(UNTIL_FIXED)) };
        let (stores, chosen) = (&self.target.stores, model::chosen(config));
        let trial = match &chosen {
            None if !stores.deployed => {
                let remedy = "Run `dormouse init`.";
                return Ok(match model::last_resort_name() {
                    Some(_) => {
                        subject.warn("none is set up, so a tiny offline one answers", remedy)
                    }
                    None => subject.fail("none is set up", remedy),
                });
            }
            Some(name) if !self.has_worker() => provider::call(name, config, stores).await,
            // Its role and variables may not be this shell's.
            _ => match stores.services.probe(Probe::Model, DOORBELL + MODEL_CALL).await? {
                Echo::Tried(trial) => trial,
                Echo::Silence | Echo::Taken => {
                    let remedy = "Mend the queue first. If it works, read the agent's log.";
                    return Ok(subject.fail("the agent did not report on a call", remedy));
                }
            },
        };
        Ok(match trial {
            Trial::Answered { model } => subject.ok(format_args!("{model} answers")),
            Trial::Failed { cause, remedy } => {
                subject.fail(cause, remedy.replace("`dormouse ", &self.program()))
            }
        })
    }
}
