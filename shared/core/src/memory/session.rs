//! What a session's commits add to its scope's memory.

use std::time::Duration;

use crate::Error;
use crate::ports::Row;
use crate::session::Session;
use crate::store::memory::{Chat, Span};
use crate::store::record;

const OUTLASTS: Duration = Duration::from_secs(30 * 24 * 3600);

impl Session {
    /// Stages, once, the row by which `/forget` finds this session.
    pub(crate) fn join_scope(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.head.listed, true) {
            return Ok(());
        }
        self.stage_chat(None)
    }

    /// Stages the end of the session's time in its scope. It takes no history along.
    pub(crate) fn leave_scope(&mut self) -> Result<(), Error> {
        if self.head.next_seq > 0 {
            self.stage_chat(Some(self.head.epoch))?;
            self.head.start_epoch();
            (self.head.scope_since, self.head.listed) = (self.head.epoch, false);
        }
        Ok(())
    }

    fn stage_chat(&mut self, last: Option<u32>) -> Result<(), Error> {
        let chat = Chat { session: self.key.clone(), first: self.head.scope_since, last };
        let row = record::row(chat.key(&self.head.scope), record::encode(&chat)?);
        // It has to outlast the messages that it leads to, the last of which may come much later.
        let expires = self.expiry().and_then(|time| time.checked_add(OUTLASTS).ok());
        self.stage_row(Row { expires, ..row });
        Ok(())
    }

    /// The messages `first..end` of this epoch, if there are any.
    pub(crate) fn span(&self, first: u64, end: u64) -> Option<Span> {
        (first < end).then(|| Span {
            session: self.key.clone(),
            epoch: self.head.epoch,
            first,
            end,
        })
    }
}
