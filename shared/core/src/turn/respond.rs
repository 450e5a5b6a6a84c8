//! RESPOND. A piece is marked, sent, and recorded; a mark with no record is an unknown outcome.

use std::time::Duration;

use super::{Halt, Turn, TurnState, bundle};
use crate::ports::{Payload, Piece, Purpose, SendError};
use crate::store::head::Posting;
use crate::store::keys;
use crate::store::letter::{Letter, StoredPiece};
use crate::store::record::{self, Unreadable};
use crate::{Agent, Error, text};

/// The send and one more: a rare duplicate is better than silence.
const MAX_MARKS: u32 = 2;
/// With the doubling waits between them, about a quarter of an hour.
const MAX_FAILURES: u32 = 11;
/// A message to another chat holds up its sender's own, so it gets a few seconds.
const MAX_FAILURES_ELSEWHERE: u32 = 4;
const LONGEST_WAIT_ELSEWHERE: Duration = Duration::from_secs(10);
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(900);
const SEND_TIMEOUT: Duration = Duration::from_secs(120);

impl Turn<'_> {
    pub(super) async fn respond(&mut self) -> Result<TurnState, Halt> {
        self.deliver().await?;
        Ok(TurnState::Done)
    }

    /// Sends what a running turn has put in the outbox.
    pub(super) async fn deliver_asides(&mut self) -> Result<(), Error> {
        let all_wait = self.session.head.outbox.iter().all(|posting| posting.held);
        if !all_wait && self.deliver().await? {
            self.session.commit().await?;
        }
        Ok(())
    }

    /// Sends until the outbox is empty or must wait, and says whether it did anything. The last
    /// record is left staged, to share a commit with whatever comes next.
    async fn deliver(&mut self) -> Result<bool, Error> {
        let mut loaded: Option<(String, Letter)> = None;
        let mut worked = self.call_for_kept()?;
        if worked {
            self.session.commit().await?;
        }
        while let Some(posting) = self.next_posting() {
            worked = true;
            let letter = match loaded.take().filter(|(id, _)| *id == posting.letter) {
                Some((_, letter)) => Some(letter),
                None => self.load_letter(&posting).await?,
            };
            if let Some(letter) = letter
                && !self.merge_letters(&letter).await?
            {
                self.advance(&letter, posting.clone()).await?;
                loaded = Some((posting.letter, letter));
            }
            if self.call_for_kept()? {
                self.session.commit().await?;
            }
        }
        Ok(worked)
    }

    fn next_posting(&self) -> Option<Posting> {
        let posting = self.session.head.outbox.front()?;
        let due = posting.not_before.is_none_or(|time| time <= self.agent.services.clock.now());
        // A send cut off by the end of the process would cost one of its two marks.
        (due && !self.shift.past_deadline() && !self.shift.shutdown.is_cancelled())
            .then(|| posting.clone())
    }

    /// An unreadable letter is reported and dropped from the outbox, unless it is from a newer
    /// version, which will send it.
    async fn load_letter(&mut self, posting: &Posting) -> Result<Option<Letter>, Error> {
        let key = keys::letter(&self.session.key, &posting.letter);
        if let Some(Ok(letter)) = self.session.staged_body(&key).map(record::decode) {
            return Ok(Some(letter));
        }
        let opened = match self.agent.services.table.get(&key).await? {
            Some(row) => self.agent.blobs().open(&row.body).await?,
            None => Err(Unreadable::Damaged("it is missing".to_owned())),
        };
        match opened {
            Ok(letter) => return Ok(Some(letter)),
            Err(Unreadable::Newer(_)) => {
                return Err(Error::Newer(format!("a reply in {}", self.session.key)));
            }
            Err(fault) => self.session.report_unreadable(&key, String::new(), &fault),
        }
        self.session.head.outbox.pop_front();
        self.session.commit().await?;
        Ok(None)
    }

    /// Moves the first posting on by one step.
    async fn advance(&mut self, letter: &Letter, mut posting: Posting) -> Result<(), Error> {
        let untouched = posting.piece == 0 && !posting.excused && letter.purpose != Purpose::Aside;
        if let Some(notice) = self.lateness(letter.written).filter(|_| untouched) {
            return self.excuse(letter, posting, &self.say(&[notice])).await;
        }
        let (piece, count) = (posting.piece, letter.pieces.len());
        match &letter.fit {
            None if posting.piece == 0 && self.window_of(&letter.route).is_some() => {
                self.fit_to_window(letter.clone()).await?;
                return self.session.commit().await;
            }
            Some(fit) if piece >= fit.allowed => {
                self.keep_rest(part_of(letter, piece, count)).await?;
                return self.session.commit().await;
            }
            _ => {}
        }
        let payloads = bundle::payloads(self.agent, letter, piece).await?;
        let together = payloads.len().max(1);
        if posting.marks >= MAX_MARKS {
            self.give_up(
                part_of(letter, piece, together),
                "it was sent twice with no confirmation, and may or may not have arrived",
            )?;
            self.skip_to(piece + together, count, posting);
            return self.session.commit().await;
        }
        posting.marks += 1;
        self.update(&posting);
        self.session.commit().await?;
        let sent = self.hold(send(self.agent, letter, &posting, &payloads)).await?;
        let wait = match sent {
            Ok(()) => {
                self.skip_to(piece + together, count, posting);
                return Ok(());
            }
            Err(SendError::Unknown(reason)) => {
                tracing::warn!(reason, marks = posting.marks, "a send has an unknown outcome");
                FIRST_WAIT
            }
            Err(SendError::Later { reason, after }) if self.may_retry(letter, &posting, after) => {
                tracing::warn!(reason, failures = posting.failures, "a send will be tried again");
                let backoff = self.agent.services.backoff(FIRST_WAIT, posting.failures);
                (posting.marks, posting.failures) = (posting.marks - 1, posting.failures + 1);
                after.unwrap_or(backoff).clamp(FIRST_WAIT / 2, LONGEST_WAIT)
            }
            Err(SendError::Closed(reason)) if letter.fit.is_some() => {
                tracing::info!(reason, "a reply window has closed");
                let live = letter.live.clone().filter(|_| piece == 0);
                self.window_closed(Letter { live, ..part_of(letter, piece, count) }).await?;
                return self.session.commit().await;
            }
            // What was kept must not take the new answer down with it.
            Err(SendError::Refused(reason))
                if letter.fit.as_ref().is_some_and(|fit| piece < fit.earlier) =>
            {
                self.give_up(part_of(letter, piece, 1), &reason)?;
                self.skip_to(piece + 1, count, posting);
                return self.session.commit().await;
            }
            Err(
                SendError::Later { reason, .. }
                | SendError::Refused(reason)
                | SendError::Closed(reason),
            ) => {
                self.give_up(part_of(letter, piece, count), &reason)?;
                self.skip_to(count, count, posting);
                return self.session.commit().await;
            }
        };
        posting.not_before = Some(self.agent.services.after(wait));
        self.update(&posting);
        Ok(())
    }

    fn may_retry(&self, letter: &Letter, posting: &Posting, after: Option<Duration>) -> bool {
        let (route, failures) = (&letter.route, posting.failures + 1);
        if route.is_in_house() || route.session().as_ref() == Ok(&self.session.key) {
            return failures < MAX_FAILURES;
        }
        failures < MAX_FAILURES_ELSEWHERE && after.is_none_or(|wait| wait <= LONGEST_WAIT_ELSEWHERE)
    }

    /// Puts an apology in front of a reply that is hours late.
    async fn excuse(
        &mut self,
        letter: &Letter,
        posting: Posting,
        apology: &str,
    ) -> Result<(), Error> {
        self.update(&Posting { excused: true, ..posting });
        let queued = self.session.head.outbox.len();
        self.post(&letter.route, Purpose::Aside, apology, Vec::new(), None)?;
        let outbox = &mut self.session.head.outbox;
        outbox.rotate_right(outbox.len() - queued);
        self.session.commit().await
    }

    fn update(&mut self, posting: &Posting) {
        if let Some(first) = self.session.head.outbox.front_mut() {
            first.clone_from(posting);
        }
    }

    fn skip_to(&mut self, piece: usize, count: usize, posting: Posting) {
        if piece < count {
            self.update(&Posting { letter: posting.letter, piece, ..Posting::default() });
        } else {
            self.session.head.outbox.pop_front();
            self.session.stage_delete(keys::letter(&self.session.key, &posting.letter));
        }
    }
}

fn part_of(letter: &Letter, first: usize, count: usize) -> Letter {
    Letter {
        pieces: letter.pieces.iter().skip(first).take(count).cloned().collect(),
        ..letter.clone()
    }
}

pub(super) async fn payload(
    agent: &Agent,
    letter: &Letter,
    piece: usize,
) -> Result<Option<Payload>, Error> {
    Ok(match letter.pieces.get(piece).cloned() {
        Some(StoredPiece::Text { mut markdown, buttons }) => {
            let ending = letter.fit.as_ref().filter(|fit| piece + 1 == fit.allowed);
            if let Some(postscript) = ending.and_then(|fit| fit.postscript.as_ref()) {
                markdown = format!("{markdown}\n\n{postscript}");
            }
            Some(Payload::Text { markdown, buttons })
        }
        Some(StoredPiece::File { name, blob }) => {
            agent.blobs().get(&blob).await?.map(|bytes| Payload::File { name, bytes })
        }
        None => None,
    })
}

/// What to send in its place, if it is a picture that must change to fit `side`.
async fn as_picture(agent: &Agent, payload: &Payload, side: Option<u32>) -> Option<Payload> {
    let Payload::File { name, bytes } = payload else { return None };
    let fitted = agent.images.fit_within(bytes.clone(), side?).await.ok()?;
    let stem = name.rsplit_once('.').map_or(&**name, |(stem, _)| stem);
    (fitted.bytes != bytes)
        .then(|| Payload::File { name: format!("{stem}.jpg"), bytes: fitted.bytes })
}

async fn send(
    agent: &Agent,
    letter: &Letter,
    posting: &Posting,
    payloads: &[Payload],
) -> Result<(), SendError> {
    let missing = || SendError::Refused("its content is missing from storage".to_owned());
    let payload = payloads.first().ok_or_else(missing)?;
    let name = &letter.route.channel;
    let channel = agent
        .channels
        .get(name)
        .ok_or_else(|| SendError::Refused(format!("the channel `{name}` is not configured")))?;
    let picture = as_picture(agent, payload, channel.picture_side()).await;
    let piece = Piece {
        key: &text::digest(format!("{} {}", posting.letter, posting.piece)),
        payload: picture.as_ref().unwrap_or(payload),
        live: letter.live.as_ref().filter(|_| posting.piece == 0),
        purpose: letter.purpose,
        answers: if posting.piece + 1 == letter.pieces.len() { &letter.answers } else { &[] },
        report: letter.report.as_ref(),
    };
    let sending = match payloads {
        [_] => channel.send(&letter.route, &piece),
        several => channel.send_bundle(&letter.route, piece.key, several),
    };
    let sent = tokio::time::timeout(SEND_TIMEOUT, sending).await;
    sent.unwrap_or_else(|_| Err(SendError::Unknown("the platform did not answer".to_owned())))
}
