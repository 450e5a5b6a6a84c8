//! How turns began, for `--text`. It comes from their timelines, so `/forget` reaches it.

use std::collections::BTreeSet;

use dormouse_core::overview::Overview;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::entry::Entry;
use crate::target::Target;

/// A timeline is stored when its pass ends, and no pass lasts longer.
const LONGEST_PASS: SignedDuration = SignedDuration::from_mins(15);

pub(super) struct Openings {
    overview: Overview,
    met: BTreeSet<String>,
    /// The first lines of the turns that had no timeline yet.
    running: Vec<Entry>,
}

impl Openings {
    pub(super) fn new(target: &Target) -> Self {
        let (services, files) = (target.stores.services.clone(), target.stores.files.clone());
        let overview = Overview::new(services, files, dormouse_app::BUILTIN_FILES, Vec::new());
        Self { overview, met: BTreeSet::new(), running: Vec::new() }
    }

    /// Each goes after its turn's first line, or if that has been printed, before all the rest.
    pub(super) async fn add_to(&mut self, entries: Vec<Entry>) -> anyhow::Result<Vec<Entry>> {
        let mut all = Vec::new();
        for first in std::mem::take(&mut self.running) {
            all.extend(self.look_up(first).await?);
        }
        for entry in entries {
            all.push(entry.clone());
            if entry.field("turn").is_some_and(|turn| self.met.insert(turn.to_owned())) {
                all.extend(self.look_up(entry).await?);
            }
        }
        Ok(all)
    }

    async fn look_up(&mut self, first: Entry) -> anyhow::Result<Option<Entry>> {
        let (turn, session) = (first.field("turn").unwrap_or_default(), first.field("session"));
        // A timeline's id is the time of its opening and then the turn's id.
        let before = format!("{:020}", first.at.as_nanosecond());
        let turns = self.overview.turns(Some(&before)).await?.turns;
        let Some(found) = turns.into_iter().find(|it| it.id.ends_with(turn)) else {
            if Timestamp::now().duration_since(first.at) < LONGEST_PASS {
                self.running.push(first);
            }
            return Ok(None);
        };
        let fields = |text| json!({ "session": session, "turn": turn, "text": text });
        Ok(found.opening.map(|text| first.beside("the turn began with", fields(text))))
    }
}
