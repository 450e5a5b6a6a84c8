//! What storage alone shows: replies that did not arrive, and jobs that do not run.

use dormouse_core::overview::{JobEntry, Pause};
use dormouse_core::text::one_line;
use jiff::SignedDuration;

use super::Patient;
use super::agent::START_SERVE;
use super::finding::{Finding, Subject};
use crate::output::counted;

/// As for a run that says it is late.
const LATE: SignedDuration = SignedDuration::from_mins(5);
const RESUME: &str = "resume it in the web app, or ask the agent to";

impl Patient {
    pub(super) async fn replies(&self, subject: Subject<'_>) -> anyhow::Result<Vec<Finding>> {
        let stores = &self.target.stores;
        let status =
            stores.services.status(stores.files.clone(), &*self.target.dead_letters).await?;
        let (redrive, mut findings) = (self.command("redrive"), Vec::new());
        if let Some(last) = status.undelivered.last() {
            let count =
                counted(status.undelivered.len(), "undelivered reply", "undelivered replies");
            let detail =
                format!("{count}, the last to {}: {}", last.session, one_line(&last.reason, 200));
            findings.push(subject.fail(detail, format!("Remove the cause, then run {redrive}.")));
        }
        if status.dead_letters > 0 {
            let count = counted(status.dead_letters as usize, "dead letter", "dead letters");
            let logs = self.command("logs --level warn");
            let remedy =
                format!("Find why the agent failed ten times, with {logs}. Then run {redrive}.");
            findings.push(subject.fail(count, remedy));
        }
        if !status.unreadable.is_empty() {
            let count = counted(status.unreadable.len(), "unreadable record", "unreadable records");
            let remedy = format!(
                "{} names each. For those of a newer format, upgrade.",
                self.command("status")
            );
            findings.push(subject.warn(count, remedy));
        }
        if findings.is_empty() {
            findings.push(subject.ok("none is undelivered, and there are no dead letters"));
        }
        if !status.kept.is_empty() {
            let replies = counted(status.kept.values().sum(), "reply", "replies");
            let chats = counted(status.kept.len(), "chat", "chats");
            findings
                .push(subject.ok(format_args!("{replies} kept for the next message in {chats}")));
        }
        Ok(findings)
    }

    pub(super) async fn schedules(&self, subject: Subject<'_>) -> anyhow::Result<Vec<Finding>> {
        let jobs = self.overview().jobs().await?;
        let mut findings = Vec::from_iter(jobs.iter().filter_map(|job| self.job(job, subject)));
        if findings.is_empty() {
            let paused = jobs.iter().filter(|job| job.paused.is_some()).count();
            let paused =
                if paused > 0 { format!(", {paused} paused on request") } else { String::new() };
            let count = counted(jobs.len(), "job", "jobs");
            findings.push(subject.ok(format_args!("{count}{paused}, none overdue")));
        }
        Ok(findings)
    }

    /// A job's text is its scope's own, so it goes by its id.
    fn job(&self, job: &JobEntry, subject: Subject<'_>) -> Option<Finding> {
        let name = format!("job {} in {}", job.id, job.chat);
        Some(match job.paused {
            Some(Pause::Asked) => return None,
            Some(Pause::Failing) => subject.fail(
                format!("{name} is paused, as it kept failing"),
                format!("Remove the cause, which its chat was told, then {RESUME}."),
            ),
            Some(Pause::Costly) => subject.fail(
                format!("{name} is paused, as it used too many tokens"),
                format!(
                    "Raise `daily_tokens` under [schedules] or run it less often, then {RESUME}."
                ),
            ),
            Some(Pause::Revoked) => subject.warn(
                format!("{name} is paused, as its maker has lost the right to it"),
                "Remove it in the web app, or let its maker back in and resume it.",
            ),
            None => {
                let now = self.target.stores.services.clock.now();
                let due = job.next.filter(|due| now.duration_since(*due) > LATE)?;
                // A home that is used only from the terminal has a heartbeat too.
                if job.kind == "heartbeat" && !self.has_worker() {
                    return None;
                }
                subject.fail(format!("{name} is overdue since {due:.0}"), self.remedy_for_late(job))
            }
        })
    }

    fn remedy_for_late(&self, job: &JobEntry) -> String {
        let channel = job.chat.as_str().split(':').next().unwrap_or_default();
        let is_off = |config: &dormouse_config::Config| !config.channels.contains_key(channel);
        if dormouse_config::check_channel_name(channel).is_ok()
            && self.salvaged.as_ref().is_some_and(is_off)
        {
            format!("Its channel, {channel}, is off: connect it, or remove the job in the web app.")
        } else if self.has_worker() {
            "Mend the queue or the tick. If both work, read the agent's log.".to_owned()
        } else {
            START_SERVE.to_owned()
        }
    }
}
