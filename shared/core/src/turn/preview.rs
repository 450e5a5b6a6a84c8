//! What the chat sees while a turn works. It is best effort: nothing here can fail a turn.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, Shared};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Turn;
use crate::ports::{Channel, Live, LiveView, Pace, SendError, TurnEvent};
use crate::relay::Batch;
use crate::store::head::OpenTurn;
use crate::{Error, text};

const SHOW_TIMEOUT: Duration = Duration::from_secs(10);
/// How often to look for a change, when the platform would take one at once.
const GLANCE: Duration = Duration::from_millis(100);
const DEFAULT_PAUSE: Duration = Duration::from_secs(3);

type Shown = Result<Option<Live>, SendError>;

#[derive(Default)]
pub(super) struct Preview {
    /// `None` when there is nothing to show, or showing has failed for good.
    pace: Option<Pace>,
    draft: Arc<Mutex<Draft>>,
    /// Rung by the first change since the last write, if the events are relayed.
    stirred: Arc<Notify>,
    last_call: Option<Instant>,
    paused_until: Option<Instant>,
    /// `Shared` only so that a turn is `Sync`.
    in_flight: Option<Shared<BoxFuture<'static, Shown>>>,
}

#[derive(Default)]
struct Draft {
    text: String,
    activity: Option<String>,
    changed: bool,
    /// Those still to be written, if they are relayed and not shown.
    events: Option<Vec<TurnEvent>>,
}

impl Draft {
    fn apply(&mut self, event: &TurnEvent) {
        if let Some(events) = &mut self.events {
            match (events.last_mut(), event) {
                (Some(TurnEvent::Text(text)), TurnEvent::Text(more))
                | (Some(TurnEvent::Reasoning(text)), TurnEvent::Reasoning(more)) => {
                    text.push_str(more)
                }
                _ => events.push(event.clone()),
            }
            self.changed = true;
            return;
        }
        match event {
            TurnEvent::Text(more) => {
                // What came before a tool call stays in view until there are new words.
                if self.activity.take().is_some() {
                    self.text.clear();
                }
                self.text.push_str(more);
            }
            TurnEvent::Restart => self.text.clear(),
            TurnEvent::ToolStarted { summary } => self.activity = Some(summary.clone()),
            TurnEvent::Reasoning(_) | TurnEvent::ToolFinished { .. } => return,
        }
        self.changed = true;
    }
}

fn lock(draft: &Mutex<Draft>) -> MutexGuard<'_, Draft> {
    draft.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Preview {
    /// Resolves when the call under way does, or else with `None` when there is news to relay.
    pub(super) async fn shown(&mut self) -> Option<Shown> {
        let Some(call) = &mut self.in_flight else {
            self.stirred.notified().await;
            return None;
        };
        let shown = call.await;
        self.in_flight = None;
        Some(shown)
    }

    /// Drives the call under way, and leaves its outcome to [`Preview::shown`].
    pub(super) fn carry_on(&self) -> impl Future<Output = Infallible> + use<> {
        OptionFuture::from(self.in_flight.clone()).then(|_| std::future::pending())
    }

    fn next_call(&self, pace: Pace, now: Instant) -> Option<Instant> {
        let draft = lock(&self.draft);
        let Some(last) = self.last_call else {
            return (draft.changed || draft.events.is_none()).then_some(now);
        };
        let change = pace.changes.filter(|_| draft.changed);
        let due = last + change.into_iter().chain(pace.keep_alive).min()?;
        Some(self.paused_until.map_or(due, |until| until.max(due)))
    }
}

impl Turn<'_> {
    pub(super) fn start_preview(&mut self, open: &OpenTurn) {
        let Some(channel) = self.audience(open) else { return };
        self.preview.pace = if channel.relays(&open.route) {
            // What an earlier pass of this turn left unfinished is void.
            lock(&self.preview.draft).events = Some(vec![TurnEvent::Restart]);
            Some(Pace { changes: Some(self.shift.relay), keep_alive: None })
        } else {
            channel.pace(&open.route)
        };
    }

    fn audience(&self, open: &OpenTurn) -> Option<&Arc<dyn Channel>> {
        self.agent.channels.get(&open.route.channel).filter(|_| !open.cause.is_background())
    }

    /// Where the runner reports what it is doing.
    pub(super) fn event_sink(&self, open: &OpenTurn) -> impl Fn(TurnEvent) + Sync + use<> {
        let channel = self.audience(open).cloned();
        let (route, draft) = (open.route.clone(), self.preview.draft.clone());
        let stirred = self.preview.stirred.clone();
        move |event| {
            let mut draft = lock(&draft);
            if draft.events.is_some() && !draft.changed {
                stirred.notify_one();
            }
            draft.apply(&event);
            drop(draft);
            if let Some(channel) = &channel {
                channel.observe(&route, &event);
            }
        }
    }

    /// Starts a call to the platform if one is due, and says when to look again.
    pub(super) fn update_preview(&mut self) -> Option<Instant> {
        let (preview, now) = (&mut self.preview, Instant::now());
        let pace = preview.pace.filter(|_| preview.in_flight.is_none())?;
        let next_call = preview.next_call(pace, now);
        if next_call.is_none_or(|at| at > now) {
            return next_call.into_iter().chain(pace.changes.map(|_| now + GLANCE)).min();
        }
        let open = self.session.head.turn.as_ref()?;
        let channel = self.agent.channels.get(&open.route.channel)?.clone();
        let mut draft = lock(&preview.draft);
        draft.changed = false;
        let call = if let Some(events) = draft.events.as_mut().map(std::mem::take) {
            let (services, session) = (self.agent.services.clone(), self.session.key.clone());
            // A gap would garble the rest, so one failure ends the relay.
            let failed = |error: Error| SendError::Unknown(error.to_string());
            Batch::of(open, events)
                .write(services, session)
                .map(move |it| it.map(|()| None).map_err(failed))
                .boxed()
        } else {
            // A request for approval uses a preview up, and platforms know a message by this key.
            let key = text::digest(format!("{} {}", open.id, open.requests));
            let mut view = LiveView { key, ..LiveView::default() };
            if pace.changes.is_some() {
                (view.text, view.activity) = (draft.text.clone(), draft.activity.clone());
            }
            let (route, live) = (open.route.clone(), open.live.clone());
            async move { channel.show(&route, &view, live.as_ref()).await }.boxed()
        };
        drop(draft);
        let silence = |_| Err(SendError::Unknown("the platform did not answer".to_owned()));
        let call =
            tokio::time::timeout(SHOW_TIMEOUT, call).map(move |it| it.unwrap_or_else(silence));
        (preview.last_call, preview.in_flight) = (Some(now), Some(call.boxed().shared()));
        None
    }

    /// Says whether the head has changed. Until that is committed, a crash orphans a new preview.
    pub(super) fn take_shown(&mut self, shown: Shown) -> bool {
        match (shown, &mut self.session.head.turn) {
            (Ok(live), Some(open)) if open.live != live => {
                open.live = live;
                return true;
            }
            (Ok(_), _) => {}
            (Err(SendError::Later { after, .. }), _) => {
                let pause = after.unwrap_or(DEFAULT_PAUSE).min(Duration::from_secs(3600));
                self.preview.paused_until = Some(Instant::now() + pause);
                lock(&self.preview.draft).changed = true;
            }
            (Err(error), _) => {
                tracing::info!(%error, "the preview failed; the reply will be sent whole");
                self.preview.pace = None;
            }
        }
        false
    }

    /// Waits for the call under way, so that the reply knows of every preview it must replace.
    pub(super) async fn settle_preview(&mut self) -> Result<(), Error> {
        if let Some(call) = self.preview.in_flight.take() {
            let shown = self.hold(call).await?;
            self.take_shown(shown);
        }
        // A reply holds only the words, so a relay's other last events are written too.
        let has_more = |draft: &Draft| {
            let is_told = |event: &TurnEvent| matches!(event, TurnEvent::Text(_));
            // A first write opens with a restart, which alone is no news.
            let events = draft.events.iter().flatten();
            let mut news = events.skip(usize::from(self.preview.last_call.is_none()));
            draft.changed && !news.all(is_told)
        };
        if has_more(&lock(&self.preview.draft)) {
            self.preview.last_call = None;
            self.update_preview();
        }
        self.preview.pace = None;
        if let Some(call) = self.preview.in_flight.take() {
            self.hold(call).await?.ok();
        }
        Ok(())
    }
}
