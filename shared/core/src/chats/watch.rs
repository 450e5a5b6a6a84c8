//! Following a chat while a reply is under way. A look that finds nothing new is one query.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::feed::{PAGE_STEPS, arrange, cursor, feed_item};
use super::{Chats, Item, Status};
use crate::Error;
use crate::ids::SessionKey;
use crate::ports::Range;
use crate::relay::{Batch, Follower};
use crate::store::chat::{self, Position};
use crate::store::head::OpenTurn;

pub struct Watch {
    chats: Chats,
    session: SessionKey,
    follower: Follower,
    /// A row may be added behind one that was read, so the feed is always read from here.
    from: Position,
    /// The steps before this have been read.
    end: Position,
    given: BTreeSet<String>,
    /// With the version of the head that it was read for.
    status: Option<(Option<u64>, Status)>,
    feed_written: Option<watch::Receiver<()>>,
}

pub struct Seen {
    /// These are older than `items`.
    pub batches: Vec<Batch>,
    /// Those not given before, in order.
    pub items: Vec<Item>,
    pub status: Status,
}

impl Chats {
    /// `from` is a page's, or another watch's.
    pub fn watch(&self, session: &SessionKey, from: &str) -> Result<Watch, Error> {
        Ok(Watch::new(self, session, cursor(from)?))
    }
}

impl Watch {
    pub(super) fn new(chats: &Chats, session: &SessionKey, from: Position) -> Self {
        let follower = Follower::new(chats.services.clone(), session.clone());
        let (chats, session, given) = (chats.clone(), session.clone(), BTreeSet::new());
        let feed_written = chats.services.table.writes_to(&chat::feed(&session, 0).partition);
        Self { chats, session, follower, from, end: from, given, status: None, feed_written }
    }

    /// Waits for `longest`, or until this process has delivered something to the chat.
    pub async fn until_delivery(&mut self, longest: Duration) {
        let Some(written) = &mut self.feed_written else { return sleep(longest).await };
        if timeout(longest, written.changed()).await.is_ok() {
            // The head may not show it yet.
            self.status = None;
        }
    }

    pub async fn look(&mut self) -> Result<Seen, Error> {
        let batches = self.follower.poll().await?;
        let version = self.follower.head.as_ref().map(|(version, _)| *version);
        if let Some((_, status)) = self.status.as_ref().filter(|(read, _)| *read == version) {
            return Ok(Seen { batches, items: Vec::new(), status: status.clone() });
        }
        let (status, end) = self.chats.status(&self.session).await?;
        let feed = chat::feed(&self.session, PAGE_STEPS);
        let feed = Range { first: self.from.order(""), descending: true, ..feed };
        let (shown, steps) =
            futures::join!(self.chats.shown(&feed), self.chats.steps(&self.session, self.end, end));
        let items = shown?.0.into_iter().map(feed_item).chain(steps?.0).collect();
        let mut items = arrange(items, Some(self.from.epoch));
        items.retain(|item| self.given.insert(item.id.clone()));
        (self.end, self.status) = (end, Some((version, status.clone())));
        Ok(Seen { batches, items, status })
    }

    /// Where another watch would carry on.
    pub fn from(&self) -> String {
        self.end.order("")
    }

    /// The turn that, at the last look, was at work on the message with this id.
    pub fn turn_on(&self, message: &str) -> Option<String> {
        let open = self.open().filter(|open| open.answers.iter().any(|id| id == message));
        open.map(OpenTurn::reference)
    }

    pub fn is_open(&self, turn: &str) -> bool {
        self.open().is_some_and(|open| open.reference() == turn)
    }

    /// The model's latest words are then in the transcript, and no longer a draft.
    pub fn is_calling_tools(&self) -> bool {
        self.open().is_some_and(|open| open.progress.calls.is_some())
    }

    fn open(&self) -> Option<&OpenTurn> {
        self.follower.head.as_ref()?.1.turn.as_ref()
    }
}
