//! Collects a pass's states and calls in memory, until its last commit stores them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use crate::ports::Clock;
use crate::store::timeline::{Event, EventKind};

/// Clones share their events.
#[derive(Clone)]
pub(crate) struct Timeline {
    clock: Arc<dyn Clock>,
    events: Arc<Mutex<Vec<Event>>>,
}

/// An event's place on its timeline.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark(usize);

impl Timeline {
    pub(crate) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, events: Arc::default() }
    }

    pub(crate) fn begin(&self, kind: EventKind, name: &str) -> Mark {
        let mut events = self.events();
        events.push(Event {
            kind,
            name: name.to_owned(),
            began: self.clock.now(),
            ms: None,
            failed: false,
            usage: None,
            amount: None,
            first_token_ms: None,
            note: None,
        });
        Mark(events.len() - 1)
    }

    pub(crate) fn edit(&self, Mark(index): Mark, change: impl FnOnce(&mut Event)) {
        self.events().get_mut(index).map(change);
    }

    pub(crate) fn first_token(&self, mark: Mark) {
        self.edit(mark, |event| event.first_token_ms = Some(self.age_of(event)));
    }

    pub(crate) fn end(&self, mark: Mark, failed: bool) {
        self.edit(mark, |event| (event.ms, event.failed) = (Some(self.age_of(event)), failed));
    }

    /// A call that is still open was dropped with its state, as by `/stop`.
    pub(crate) fn end_state(&self, state: Mark) {
        self.end(state, false);
        for event in self.events().iter_mut().skip(state.0).filter(|event| event.ms.is_none()) {
            (event.ms, event.failed) = (Some(self.age_of(event)), true);
            event.remark("cut off");
        }
    }

    pub(crate) fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.events())
    }

    fn age_of(&self, event: &Event) -> u64 {
        millis(event.began, self.clock.now())
    }

    fn events(&self) -> MutexGuard<'_, Vec<Event>> {
        self.events.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Event {
    pub(crate) fn remark(&mut self, words: &str) {
        let earlier = self.note.take().map(|note| note + ", ");
        self.note = Some(earlier.unwrap_or_default() + words);
    }
}

/// Zero if `to` comes first.
pub(crate) fn millis(from: Timestamp, to: Timestamp) -> u64 {
    to.duration_since(from).as_millis().try_into().unwrap_or_default()
}
