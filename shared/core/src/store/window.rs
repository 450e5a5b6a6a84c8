//! For chats in which the bot may write only in answer to a recent message.

use serde::{Deserialize, Serialize};

use super::letter::Letter;
use super::record::Record;
use crate::ids::Scope;
use crate::ports::Route;

/// Each is in every write of the head.
const MAX_OPENINGS: usize = 8;

/// The chat's latest messages, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Openings {
    latest: Vec<Opening>,
    /// Kept letters go with the next letter to the chat, or by themselves if none comes.
    pub kept_are_due: bool,
}

/// A message that the bot may answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub route: Route,
    /// `None` for a stranger's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// `None` while the window is open and replies are not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replies_left: Option<usize>,
}

impl Openings {
    pub(crate) fn is_empty(&self) -> bool {
        self.latest.is_empty() && !self.kept_are_due
    }

    pub(crate) fn add(&mut self, opening: Opening) {
        self.latest.retain(|known| known.route != opening.route);
        self.latest.push(opening);
        self.latest.drain(..self.latest.len().saturating_sub(MAX_OPENINGS));
        self.kept_are_due = true;
    }

    pub(crate) fn newest(&self) -> Option<&Opening> {
        self.latest.last()
    }

    pub(crate) fn of(&self, route: &Route) -> Option<&Opening> {
        self.latest.iter().find(|known| known.route == *route)
    }

    /// The route's own if it has a reply left, else the newest that has.
    pub(crate) fn best_for(&self, route: &Route) -> Option<&Opening> {
        let mut candidates = self.of(route).into_iter().chain(self.latest.iter().rev());
        candidates.find(|opening| opening.replies_left != Some(0))
    }

    pub(crate) fn set_replies_left(&mut self, route: &Route, left: Option<usize>) {
        if let Some(opening) = self.latest.iter_mut().find(|known| known.route == *route) {
            opening.replies_left = left;
        }
    }
}

/// How a letter goes out on the route that has been chosen for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fit {
    /// The route answers no message, so it is the last to try.
    pub unasked: bool,
    /// The pieces that the window allows. The rest are kept.
    pub allowed: usize,
    /// The pieces at its start that had been kept.
    pub earlier: usize,
    /// Ends the last piece that is allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub postscript: Option<String>,
}

/// Whose words a letter holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Writer {
    pub scope: Scope,
    /// It was sent to another chat on purpose, so it goes there whatever that chat's scope.
    pub outward: bool,
}

/// A letter that waits for its chat's next message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub writer: Writer,
    pub letter: Letter,
}

impl Record for Kept {}
