//! The indexes that this process has read lately.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use dormouse_core::Error;
use dormouse_core::ids::Scope;
use dormouse_core::ports::Files;
use tokio::sync::Mutex;

use crate::stored::Index;

/// Beside the one that is asked for.
const MAX_IDLE_BYTES: usize = 64 << 20;
const MAX_IDLE_SCOPES: usize = 64;

/// Locked for a whole search, so that parallel calls read and embed nothing twice.
type Shared = Arc<Mutex<Index>>;

/// Most recently used first.
#[derive(Default)]
pub(crate) struct Cache(std::sync::Mutex<VecDeque<(Scope, Shared)>>);

impl Cache {
    pub(crate) fn of(&self, scope: &Scope, files: &Arc<dyn Files>) -> Result<Shared, Error> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = entries.iter().position(|(known, _)| known == scope);
        let index = match position.and_then(|position| entries.remove(position)) {
            Some((_, index)) => index,
            None => Arc::new(Mutex::new(Index::new(files.clone(), scope)?)),
        };
        let mut bytes = 0;
        entries.truncate(MAX_IDLE_SCOPES);
        entries.retain(|(_, other)| {
            bytes += other.try_lock().map_or(0, |idle| idle.bytes());
            bytes <= MAX_IDLE_BYTES
        });
        entries.push_front((scope.clone(), index.clone()));
        Ok(index)
    }
}
