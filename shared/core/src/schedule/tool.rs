//! The `cron` tool. One is made for each pass, since it must know whose turn it serves.

use async_trait::async_trait;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::{Value, json};

use super::records::job_key;
use super::timing;
use crate::ids::Sender;
use crate::mailbox::Mailbox;
use crate::ports::{
    Audience, Condition, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, Write,
    WriteError,
};
use crate::store::job::{Job, Origin, Past, Pause, When};
use crate::store::keys;
use crate::{Agent, Error, Permission, text};

/// In one scope, paused ones included.
pub(super) const MAX_JOBS: usize = 50;
pub(super) const MAX_TEXT_CHARS: usize = 4000;
pub(crate) const HEARTBEAT_STAYS: &str =
    "Pause the heartbeat, or take its tasks out of HEARTBEAT.md.";

pub(crate) struct Cron {
    pub agent: Agent,
    pub origin: Origin,
    /// The id of the job that this turn runs.
    pub within: Option<String>,
}

/// Some models fill in every argument, so an empty one counts as left out.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    action: String,
    message: String,
    verbatim: bool,
    at: String,
    every_seconds: Option<i64>,
    cron_expr: String,
    tz: String,
    job_id: String,
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        // The cause may name tables and host paths, which are no business of a chat's.
        tracing::warn!(%error, "storage failed during a tool call");
        Self("Storage failed. If this call changes something, check whether it did.".into())
    }
}

#[async_trait]
impl Tool for Cron {
    fn spec(&self) -> ToolSpec {
        let about = |text| json!({ "type": "string", "description": text });
        let actions = ["add", "list", "pause", "resume", "remove", "timezone"];
        ToolSpec {
            name: Self::NAME.to_owned(),
            description: "Reminders and jobs that answer in this chat. `add` takes message and \
                one of at, every_seconds, cron_expr. `timezone` saves tz as the user's zone."
                .to_owned(),
            parameters: json!({
                "type": "object",
                "properties": {
                    "action": { "type": "string", "enum": actions },
                    "message": about("What to do then. You will not see this conversation."),
                    "verbatim": {
                        "type": "boolean",
                        "description": "A plain reminder: just send message to the user",
                    },
                    "at": about("Local time (2030-01-31T09:00) or delay (20m)"),
                    "every_seconds": { "type": "integer" },
                    "cron_expr": about("Five fields"),
                    "tz": about("IANA name. Never guess it"),
                    "job_id": { "type": "string" },
                },
                "required": ["action"],
            })
            .into(),
        }
    }

    fn effect(&self) -> Effect {
        Effect::Idempotent
    }

    fn for_subagents(&self) -> bool {
        false
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let arguments: Arguments = serde_json::from_value(arguments)
            .map_err(|error| ToolError(format!("Invalid arguments ({error}).")))?;
        let (action, id) = (arguments.action.as_str(), arguments.job_id.trim());
        let ends_itself =
            matches!(action, "pause" | "remove") && self.within.as_deref() == Some(id);
        if self.within.is_some() && action != "list" && !ends_itself {
            return refuse("A job cannot add or change jobs. It may only pause or remove itself.");
        }
        let text = match action {
            "add" => self.add(&arguments, &context.key).await,
            "list" => self.list().await,
            "timezone" => self.set_zone(&arguments.tz).await,
            _ => self.change(action, id).await,
        };
        text.map(ToolOutput::from)
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, ToolError> {
    Err(ToolError(reason.into()))
}

impl Agent {
    /// Whether what they have scheduled may still run.
    pub(crate) fn may_keep_jobs(&self, sender: &Sender) -> bool {
        self.cron_permission(sender) != Permission::Deny
    }

    fn cron_permission(&self, sender: &Sender) -> Permission {
        self.settings.permissions.of(Cron::NAME, Audience::Everyone, sender.owner)
    }

    /// The heartbeat and triggers start with no call to approve, so they need `cron` outright.
    pub(super) fn may_schedule(&self, sender: &Sender) -> bool {
        match self.cron_permission(sender) {
            Permission::Allow => true,
            Permission::Ask => sender.owner,
            Permission::Deny => false,
        }
    }
}

impl Cron {
    pub(crate) const NAME: &str = "cron";

    async fn zone(&self) -> Result<Option<TimeZone>, Error> {
        let own = self.agent.services.zone_of(&self.origin.scope).await?;
        Ok(own.or_else(|| self.agent.settings.schedules.zone.clone()))
    }

    async fn add(&self, arguments: &Arguments, call: &str) -> Result<String, ToolError> {
        let (services, origin) = (&self.agent.services, &self.origin);
        let id = text::prefix(&text::digest(call), 8).to_owned();
        // The marker outlasts a job that has fired by the time that a crashed call is run again.
        let marker = keys::seen(&origin.session, call);
        let added_before = services.table.get(&marker).await.map_err(Error::from)?.is_some();
        let jobs = services.jobs(&origin.scope).await?;
        if added_before {
            let Some(job) = jobs.iter().find(|job| job.id == id) else {
                return Ok(format!("Added the job {id}, which has already run."));
            };
            self.agent.arm(job).await;
            return Ok(self.confirm(job));
        }
        let job = self.plan(id, arguments).await?;
        if let Some(twin) = jobs.iter().find(|known| is_twin(known, &job)) {
            return Ok(format!("That job exists already: {}", self.describe(twin, None)));
        }
        if jobs.iter().filter(|job| job.when != When::Heartbeat).count() >= MAX_JOBS {
            return refuse(format!("There are {MAX_JOBS} jobs, which is the limit. Remove one."));
        }
        let writes = [
            Write::Put(services.marker(marker), Condition::Absent),
            Write::Put(services.job_row(&job)?, Condition::Absent),
        ];
        match services.transact(&writes).await {
            Ok(()) | Err(WriteError::ConditionFailed { index: 0 }) => {}
            Err(error) => return Err(Error::from(error).into()),
        }
        self.agent.arm(&job).await;
        Ok(self.confirm(&job))
    }

    async fn plan(&self, id: String, arguments: &Arguments) -> Result<Job, ToolError> {
        let text = arguments.message.trim();
        if text.is_empty() || text.chars().nth(MAX_TEXT_CHARS).is_some() {
            return refuse(format!("Give a message of 1 to {MAX_TEXT_CHARS} characters."));
        }
        let zone = match arguments.tz.trim() {
            "" => self.zone().await?,
            name => Some(timing::zone(name).map_err(ToolError)?),
        };
        let now = self.agent.services.clock.now();
        let planned =
            match (arguments.at.trim(), arguments.every_seconds, arguments.cron_expr.trim()) {
                ("", Some(seconds), "") => timing::every(seconds, now),
                ("", None, "") => Err("Give one of at, every_seconds and cron_expr.".into()),
                (at, None | Some(0), "") => timing::once(at, now, zone.as_ref()),
                ("", None | Some(0), expression) => timing::cron(expression, now, zone.as_ref()),
                _ => Err("Give only one of at, every_seconds and cron_expr.".into()),
            };
        let (when, next) = planned.map_err(ToolError)?;
        let zone = zone.as_ref().unwrap_or(&self.agent.settings.timezone);
        Ok(Job {
            id,
            origin: self.origin.clone(),
            text: text.to_owned(),
            verbatim: arguments.verbatim,
            when,
            zone: zone.iana_name().map(str::to_owned),
            next: Some(next),
            paused: None,
            past: Past::default(),
        })
    }

    fn confirm(&self, job: &Job) -> String {
        let mut text = format!("Added {}", self.describe(job, None));
        if job.origin.route.channel == Mailbox::CHANNEL && self.agent.alarms.is_none() {
            text.push_str("\nTell the user that it runs only while `dormouse serve` is running.");
        }
        text
    }

    async fn list(&self) -> Result<String, ToolError> {
        let mut jobs = self.agent.services.jobs(&self.origin.scope).await?;
        jobs.retain(Job::is_listed);
        jobs.sort_by_key(|job| (job.paused.is_some(), job.next));
        let zone = self.zone().await?;
        let mut lines = vec![match &zone {
            Some(zone) => {
                format!("It is {}.", timing::local(self.agent.services.clock.now(), zone))
            }
            None => "No time zone is set.".to_owned(),
        }];
        lines.extend(jobs.iter().map(|job| self.describe(job, zone.as_ref())));
        lines.extend(jobs.is_empty().then(|| "There are no jobs.".to_owned()));
        Ok(lines.join("\n"))
    }

    /// `zone` is for a job that has none of its own.
    fn describe(&self, job: &Job, zone: Option<&TimeZone>) -> String {
        let zone = zone.filter(|_| job.zone.is_none()).cloned().unwrap_or_else(|| job.time_zone());
        let when = match &job.when {
            When::Every { seconds } => format!("every {seconds} s"),
            When::Cron { expression } => format!("`{}`", text::one_line(expression, 60)),
            When::Heartbeat => "every 30 min".to_owned(),
            When::Once | When::Called { .. } => "once".to_owned(),
        };
        let state = match (job.paused, job.next) {
            (Some(Pause::Asked), _) => "paused".to_owned(),
            (Some(Pause::Failing), _) => "paused, as it kept failing".to_owned(),
            (Some(Pause::Costly), _) => "paused, as it used a day's tokens".to_owned(),
            (Some(Pause::Revoked), _) => "paused, as its maker lost access".to_owned(),
            (None, Some(next)) => format!("next run {}", timing::local(next, &zone)),
            (None, None) => "idle".to_owned(),
        };
        let kind = if job.verbatim { "reminder" } else { "job" };
        let elsewhere = job.origin.session != self.origin.session;
        let place = if elsewhere { ", in another chat" } else { "" };
        format!("{kind} {} ({when}{place}), {state}: {}", job.id, text::one_line(&job.text, 120))
    }

    async fn change(&self, action: &str, id: &str) -> Result<String, ToolError> {
        let Origin { scope, sender, .. } = &self.origin;
        let key = job_key(scope, text::prefix(id, 32));
        let missing =
            "No job has that job_id; it may have run or been removed. `list` shows the ids.";
        let Some((job, _)) = self.agent.services.job(&key).await? else { return refuse(missing) };
        if !sender.owner && sender.id != job.origin.sender.id {
            return refuse("Only its maker or an owner may change a job.");
        }
        let now = self.agent.services.clock.now();
        let changed = match action {
            "remove" if job.when == When::Heartbeat => return refuse(HEARTBEAT_STAYS),
            "remove" => {
                self.agent.remove_job(&job).await?;
                return Ok(format!("Removed {id}."));
            }
            "pause" => self.agent.update_job(&key, Job::pause).await?,
            _ => self.agent.update_job(&key, |job| job.resume(now)).await?,
        };
        let zone = self.zone().await?;
        changed.map_or_else(|| refuse(missing), |job| Ok(self.describe(&job, zone.as_ref())))
    }

    async fn set_zone(&self, name: &str) -> Result<String, ToolError> {
        let (services, zone) = (&self.agent.services, timing::zone(name).map_err(ToolError)?);
        services.set_zone(&self.origin.scope, zone.iana_name().unwrap_or(name)).await?;
        let now = timing::local(services.clock.now(), &zone);
        Ok(format!("Saved. It is {now}. Jobs that exist keep the zone that they were made in."))
    }
}

impl Job {
    /// A heartbeat with no tasks does nothing.
    pub(crate) fn is_listed(&self) -> bool {
        self.when != When::Heartbeat || !self.text.is_empty() || self.paused.is_some()
    }

    pub(crate) fn pause(&mut self) {
        self.paused = Some(Pause::Asked);
    }

    /// The runs that it missed are not made up, but a one-off is still owed.
    pub(crate) fn resume(&mut self, now: Timestamp) {
        if self.paused.take().is_some() {
            self.next = self.run_after(now).or(self.next);
            (self.past.failures, self.past.tokens) = (0, 0);
        }
    }
}

fn is_twin(known: &Job, new: &Job) -> bool {
    let timing = |job: &Job| job.next.filter(|_| !matches!(job.when, When::Every { .. }));
    (&known.text, &known.when, timing(known)) == (&new.text, &new.when, timing(new))
        && (known.verbatim, known.paused) == (new.verbatim, None)
        && known.origin.session == new.origin.session
}
