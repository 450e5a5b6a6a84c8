//! Deleting a chat of the web app's. Its entry stays until all is gone, so a crash only repeats it.

use super::Turn;
use crate::chats::Chats;
use crate::ids::{Scope, SessionKey};
use crate::ports::{Condition, MAX_TRANSACTION_WRITES, Range, Write};
use crate::store::inbox::Entry;
use crate::store::inbox::PAGE;
use crate::store::keys::{self, Line};
use crate::store::memory::{self, ARCHIVE, ENDED, Span};
use crate::{Error, Services};

impl Turn<'_> {
    pub(super) async fn erase_chat(&mut self, entry: &Entry) -> Result<(), Error> {
        self.settle_preview().await?;
        self.close(None)?;
        self.end_background_work()?;
        let (services, session) = (&self.agent.services, self.session.key.clone());
        let head = &mut self.session.head;
        head.start_epoch();
        (head.prompt, head.model) = (None, None);
        head.outbox.clear();
        self.session.stage_delete(keys::prompt(&session));
        self.session.commit().await?;
        loop {
            let mut earlier = self.front_of(Line::Ordinary).await?;
            earlier.retain(|waiting| waiting.entry.arrived <= entry.arrived);
            let more = earlier.len() == PAGE;
            earlier.into_iter().for_each(|waiting| self.session.stage_delete(waiting.key));
            self.session.commit().await?;
            if !more {
                break;
            }
        }
        let chats = Chats::new(services.clone(), self.agent.files.clone());
        let erase = async {
            for kind in [keys::MESSAGE, keys::LETTER, keys::RELAYED] {
                let partition = keys::head(&session).partition;
                services
                    .delete_all(&Range::prefix(partition, kind, MAX_TRANSACTION_WRITES))
                    .await?;
            }
            erase_archive(services, &session).await?;
            chats.erase(&session).await
        };
        self.hold(erase).await?
    }
}

/// The summaries of its conversations, and those that are still to be written.
async fn erase_archive(services: &Services, session: &SessionKey) -> Result<(), Error> {
    let mark = format!("#{}#", Span::mark_of(session));
    for kind in [ENDED, ARCHIVE] {
        let mut range = memory::oldest(&Scope::Owner, kind, MAX_TRANSACTION_WRITES);
        loop {
            let rows = services.table.query(&range).await?;
            let Some(last) = rows.last() else { break };
            range.first = format!("{} ", last.key.sort);
            let own = rows.into_iter().filter(|row| row.key.sort.contains(&mark));
            let deletes = Vec::from_iter(own.map(|row| Write::Delete(row.key, Condition::Any)));
            if !deletes.is_empty() {
                services.transact(&deletes).await?;
            }
        }
    }
    Ok(())
}
