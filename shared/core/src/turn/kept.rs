//! Letters that wait for their chat's next message.

use std::time::Duration;

use super::Turn;
use crate::Error;
use crate::ids::Scope;
use crate::ports::{Key, Purpose, Row};
use crate::store::keys;
use crate::store::letter::{Letter, StoredPiece};
use crate::store::record::{self, Unreadable};
use crate::store::window::{Kept, Writer};

/// For one chat. Each may cost three of a transaction's hundred writes.
const MAX_LETTERS: usize = 25;
const MAX_TEXT_BYTES: usize = 256 * 1024;
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const IS_KEPT: &str = "this chat takes no more messages until it writes again, so the end of what \
    you last sent is kept; it goes out by itself ahead of your next reply, so do not repeat it";

/// What a chat has kept, as it was just read.
#[derive(Default)]
pub(super) struct Shelf {
    /// Oldest first.
    letters: Vec<(Key, Kept)>,
    next_number: u64,
}

impl Shelf {
    pub(super) fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }
}

impl Turn<'_> {
    /// Stages the removal of what has expired or is damaged.
    pub(super) async fn shelf(&mut self) -> Result<Shelf, Error> {
        let (services, mut shelf) = (&self.agent.services, Shelf::default());
        for row in services.table.query(&keys::all_kept(&self.session.key, MAX_LETTERS)).await? {
            let number = keys::kept_position(&row.key).map_or(0, |(_, number)| number);
            shelf.next_number = number.saturating_add(1);
            if row.expires.is_some_and(|expires| expires <= services.clock.now()) {
                self.session.stage_delete(row.key);
                continue;
            }
            match self.agent.blobs().open(&row.body).await? {
                Ok(kept) => shelf.letters.push((row.key, kept)),
                Err(Unreadable::Newer(_)) => {
                    return Err(Error::Newer(format!("a kept reply in {}", self.session.key)));
                }
                Err(fault) => {
                    // With no copy, which `/forget` could not find.
                    self.session.report_unreadable(&row.key, String::new(), &fault);
                    self.session.stage_delete(row.key);
                }
            }
        }
        Ok(shelf)
    }

    /// Stages the removal of the letters that may go to whoever wrote in `scope`, and returns them.
    /// Those written in another scope are dropped, unless it is a stranger who wrote.
    pub(super) fn take_kept(&mut self, shelf: Shelf, scope: Option<&Scope>) -> Vec<Letter> {
        let mut letters = Vec::new();
        for (key, Kept { writer, letter }) in shelf.letters {
            let may_go = writer.outward || Some(&writer.scope) == scope;
            if may_go || scope.is_some() {
                self.session.stage_delete(key);
            }
            letters.extend(may_go.then_some(letter));
        }
        letters
    }

    /// Stages the letter's place at the end of the shelf. The oldest make room for it.
    pub(super) fn keep(&mut self, letter: Letter, shelf: Shelf) -> Result<(), Error> {
        if letter.pieces.is_empty() {
            return Ok(());
        }
        let mut bytes = text_bytes(&letter);
        for (newer, (key, kept)) in shelf.letters.into_iter().rev().enumerate() {
            bytes += text_bytes(&kept.letter);
            if newer + 1 >= MAX_LETTERS || bytes > MAX_TEXT_BYTES {
                self.session.stage_delete(key);
                self.give_up(kept.letter, "too many replies were kept for this chat")?;
            }
        }
        let writer = letter.writer.clone().unwrap_or_else(|| self.writer_on(&letter));
        let kept = Kept { writer, letter: Letter { live: None, fit: None, ..letter } };
        let key = keys::kept(&self.session.key, shelf.next_number);
        let expires = Some(self.agent.services.after(KEPT_FOR));
        self.session.stage_row(Row { expires, ..record::row(key, record::encode(&kept)?) });
        Ok(())
    }

    /// For a letter that cannot go out until the chat writes.
    pub(super) fn keep_and_tell(&mut self, letter: Letter, shelf: Shelf) -> Result<(), Error> {
        if letter.pieces.is_empty() {
            return Ok(());
        }
        tracing::info!(session = %self.session.key, "a reply is kept for the chat's next message");
        let is_the_models = letter.report.is_some() || letter.purpose == Purpose::Aside;
        if is_the_models && letter.writer.is_none() && self.session.head.listed {
            self.note_once(IS_KEPT)?;
        }
        self.keep(letter, shelf)
    }

    /// A command is answered in its sender's scope, which the session may not be in yet.
    fn writer_on(&self, letter: &Letter) -> Writer {
        let head = &self.session.head;
        let opening = head.openings.of(&letter.route).or(head.openings.newest());
        let scope = opening.filter(|_| !letter.answers.is_empty() && letter.report.is_none());
        let scope = scope.and_then(|opening| opening.scope.as_ref()).unwrap_or(&head.scope);
        Writer { scope: scope.clone(), outward: false }
    }
}

fn text_bytes(letter: &Letter) -> usize {
    let bytes = |piece: &StoredPiece| match piece {
        StoredPiece::Text { markdown, .. } => markdown.len(),
        StoredPiece::File { name, .. } => name.len(),
    };
    letter.pieces.iter().map(bytes).sum()
}
