//! How a turn sets up later work: the `cron` tool, the heartbeat and `/trigger`.

use std::sync::Arc;
use std::time::Duration;

use super::Turn;
use crate::ids::{Scope, Sender};
use crate::mailbox::Mailbox;
use crate::notice::{Notice, ScheduleNotice};
use crate::ports::{Payload, Piece, Purpose, Route, Tool};
use crate::schedule::Cron;
use crate::schedule::trigger::Reply;
use crate::store::head::OpenTurn;
use crate::store::inbox::Entry;
use crate::store::job::{Origin, RunKind};
use crate::store::work::Cause;
use crate::{Error, text};

const SEND_TIMEOUT: Duration = Duration::from_secs(20);

impl Turn<'_> {
    fn origin(&self, scope: &Scope, sender: &Sender, route: &Route) -> Origin {
        let mut route = route.clone();
        if route.channel == Mailbox::CHANNEL {
            // For whichever terminal has the session open by then, and with no project mounted.
            (route.thread, route.extra) = Default::default();
        }
        // Some platforms enter a thread only by answering a message in it.
        route.message.take_if(|_| route.thread.is_none());
        let (session, language) = (self.session.key.clone(), self.session.head.language);
        Origin { session, scope: scope.clone(), route, sender: sender.clone(), language }
    }

    /// What another system sends has no say in schedules.
    pub(super) fn cron_tool(&self, open: &OpenTurn) -> Option<Arc<dyn Tool>> {
        let mut origin = self.origin(&self.session.head.scope, &open.sender, &open.route);
        let within = match &open.cause {
            Cause::Job { run } if run.kind == RunKind::Trigger => return None,
            Cause::Job { run } => {
                origin.session = run.chat.clone();
                Some(run.job.clone())
            }
            _ => None,
        };
        Some(Arc::new(Cron { agent: self.agent.clone(), origin, within }))
    }

    /// After a conversation, sees to it that its scope has a heartbeat.
    pub(super) async fn keep_heartbeat(&mut self) -> Result<(), Error> {
        let (agent, head) = (self.agent, &self.session.head);
        let open = head.turn.as_ref().filter(|open| open.cause.is_conversation());
        let Some(open) = open.filter(|_| !agent.model.profile().tiny) else { return Ok(()) };
        let origin = self.origin(&head.scope, &open.sender, &open.route);
        if let Err(error) = self.hold(agent.keep_heartbeat(origin)).await? {
            tracing::warn!(%error, "could not look after the heartbeat");
        }
        Ok(())
    }

    /// `/trigger`. A new URL is sent at once and not through the outbox, which would store it.
    pub(super) async fn trigger(&mut self, entry: &Entry, arguments: &str) -> Result<(), Error> {
        // Takes the lease, so that no rival makes the same trigger with another secret.
        self.session.commit().await?;
        let (agent, scope) = (self.agent, entry.scope.as_ref().unwrap_or(&self.session.head.scope));
        let origin = self.origin(scope, &entry.sender, &entry.route);
        // The owner finds triggers by their scope, which may have had no turn yet.
        self.list_scope(&origin.scope, None).await?;
        let notice = match self.hold(agent.trigger_command(origin, &entry.id, arguments)).await?? {
            Reply::Plain(notice) => notice,
            Reply::Secret { notice, trigger } => {
                let markdown = self.say(&[Notice::Schedule(notice)]);
                let piece = Piece {
                    key: &text::digest(agent.services.random.id()),
                    payload: &Payload::Text { markdown, buttons: Vec::new() },
                    live: None,
                    purpose: Purpose::Answer,
                    answers: std::slice::from_ref(&entry.id),
                    report: None,
                };
                if let Some(channel) = agent.channels.get(&entry.route.channel) {
                    let send =
                        tokio::time::timeout(SEND_TIMEOUT, channel.send(&entry.route, &piece));
                    if let Ok(Ok(())) = self.hold(send).await? {
                        return Ok(());
                    }
                }
                self.session.stage_delete(trigger);
                ScheduleNotice::TriggerUnsent
            }
        };
        self.answer(entry, &[Notice::Schedule(notice)])
    }
}
