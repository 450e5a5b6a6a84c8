//! Storage for a listener under test.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use dormouse_channels::listen::{Listener, Sink, keep_listening, later};
use dormouse_core::ports::{Inbound, SendError};
use jiff::Timestamp;

const PATIENCE: Duration = Duration::from_secs(120);

/// Like the real one, it keeps a message once however often it is offered.
#[derive(Default)]
pub(crate) struct MemorySink {
    messages: Mutex<Vec<Inbound>>,
    offered: Mutex<Vec<String>>,
    refusals: Mutex<Vec<String>>,
    cursors: Mutex<BTreeMap<String, String>>,
    cursor_writes: Mutex<usize>,
}

impl MemorySink {
    /// The next message with this text cannot be stored.
    pub(crate) fn refuse_once(&self, text: &str) {
        self.refusals.lock().unwrap().push(text.to_owned());
    }

    /// The text of each stored message.
    pub(crate) fn texts(&self) -> Vec<String> {
        self.messages().into_iter().map(|message| message.text).collect()
    }

    pub(crate) fn cursor_writes(&self) -> usize {
        *self.cursor_writes.lock().unwrap()
    }

    pub(crate) fn messages(&self) -> Vec<Inbound> {
        self.messages.lock().unwrap().clone()
    }

    /// The text of each message, repeats and refused ones included.
    pub(crate) fn offered(&self) -> Vec<String> {
        self.offered.lock().unwrap().clone()
    }

    pub(crate) async fn while_listening(
        &self,
        listener: &dyn Listener,
        script: impl Future<Output = ()>,
    ) {
        tokio::select! {
            never = keep_listening("test", listener, self) => match never {},
            done = tokio::time::timeout(PATIENCE, script) => done.unwrap(),
        }
    }
}

#[async_trait]
impl Sink for MemorySink {
    async fn admit(&self, inbound: Inbound) -> Result<(), SendError> {
        self.offered.lock().unwrap().push(inbound.text.clone());
        let mut refusals = self.refusals.lock().unwrap();
        if let Some(at) = refusals.iter().position(|text| *text == inbound.text) {
            refusals.remove(at);
            return Err(later("the disk is full"));
        }
        let mut messages = self.messages.lock().unwrap();
        if messages.iter().all(|stored| stored.id != inbound.id) {
            messages.push(inbound);
        }
        Ok(())
    }

    async fn cursor(&self, name: &str) -> Result<Option<String>, SendError> {
        Ok(self.cursors.lock().unwrap().get(name).cloned())
    }

    async fn set_cursor(&self, name: &str, value: &str) -> Result<(), SendError> {
        *self.cursor_writes.lock().unwrap() += 1;
        self.cursors.lock().unwrap().insert(name.to_owned(), value.to_owned());
        Ok(())
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}
