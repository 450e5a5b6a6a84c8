//! Bringing an index up to date. Each kind of work takes at least one step, stops at the deadline
//! and keeps what it has done, so any backlog is worked off in the end.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use dormouse_core::Error;
use dormouse_core::past::{Event, Past};
use dormouse_index::{Pointer, Segment, newest_sources, passages};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::meaning::Meaning;
use crate::stored::Index;

/// An event is dated before its commit, so the log is read again from this many events back.
const OVERLAP: usize = 128;
const EVENTS_AT_ONCE: usize = 512;
const TEXTS_AT_ONCE: usize = 16;
const PARALLEL_READS: usize = 16;

pub(crate) struct CatchUp<'a> {
    pub index: &'a mut Index,
    pub past: &'a Past,
    pub deadline: Instant,
}

impl CatchUp<'_> {
    /// Makes new events searchable by keyword, oldest first, and says whether that was all.
    pub(crate) async fn take_in(&mut self) -> Result<bool, Error> {
        loop {
            let known = newest_sources(&self.index.segments(), OVERLAP);
            let from = known.first().filter(|_| known.len() == OVERLAP).map(String::as_str);
            let mut events = self.past.events(from, OVERLAP + EVENTS_AT_ONCE).await?;
            events.retain(|event| known.binary_search(&event.name).is_err());
            if events.is_empty() {
                return Ok(true);
            }
            let (at, mut tail) = self.index.tail();
            self.fill(&mut tail, events).await?;
            self.index.save(at, tail, self.past).await?;
            if self.is_late() {
                return Ok(false);
            }
        }
    }

    async fn fill(&self, tail: &mut Segment, events: Vec<Event>) -> Result<(), Error> {
        let read = |event| async move { (self.past.said(&event).await, event) };
        let mut reads = pin!(stream::iter(events).map(read).buffered(PARALLEL_READS));
        while let Some((said, event)) = reads.next().await {
            tail.add(&event.name, event.at.as_second(), &passages(&said?));
            if tail.is_full() || self.is_late() {
                break;
            }
        }
        Ok(())
    }

    /// Gives passages their vectors, newest segment first, and says whether all have one.
    pub(crate) async fn embed(&mut self, meaning: &Meaning<'_>) -> Result<bool, Error> {
        loop {
            let mut segments = self.index.segments().into_iter().enumerate();
            let waiting = segments.rfind(|(_, segment)| segment.unembedded(&meaning.space) > 0);
            let Some((at, mut segment)) = waiting.map(|(at, it)| (at, it.clone())) else {
                return Ok(true);
            };
            let before = segment.unembedded(&meaning.space);
            let outcome = self.embed_in(&mut segment, meaning).await;
            if segment.unembedded(&meaning.space) < before {
                self.index.save(at, segment, self.past).await?;
            }
            outcome?;
            if self.is_late() {
                return Ok(false);
            }
        }
    }

    async fn embed_in(&self, segment: &mut Segment, meaning: &Meaning<'_>) -> Result<(), Error> {
        loop {
            let pointers = segment.next_to_embed(&meaning.space, TEXTS_AT_ONCE);
            let found = read_back(self.past, &pointers).await?;
            let texts = Vec::from_iter(found.iter().flatten().map(|(_, text)| text.clone()));
            let vectors = meaning.vectors(&texts).await;
            let failed = |error| Error::Storage(format!("the embedding model failed: {error}"));
            let mut vectors = vectors.map_err(failed)?.into_iter();
            for passage in &found {
                let vector = passage.as_ref().and_then(|_| vectors.next());
                segment.embed(&meaning.space, &vector.unwrap_or_default());
            }
            if pointers.len() < TEXTS_AT_ONCE || self.is_late() {
                return Ok(());
            }
        }
    }

    fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

/// For each pointer, its passage and when that was said, if the scope still has it.
pub(crate) async fn read_back(
    past: &Past,
    pointers: &[Pointer],
) -> Result<Vec<Option<(Timestamp, String)>>, Error> {
    let names = BTreeSet::from_iter(pointers.iter().map(|pointer| pointer.source.clone()));
    let read = |name: String| async move {
        let Some(event) = past.event(&name).await? else { return Ok::<_, Error>((name, None)) };
        Ok((name, Some((event.at, passages(&past.said(&event).await?)))))
    };
    let events: BTreeMap<_, _> =
        stream::iter(names).map(read).buffered(PARALLEL_READS).try_collect().await?;
    let find = |pointer: &Pointer| {
        let (at, passages) = events.get(&pointer.source)?.as_ref()?;
        Some((*at, pointer.find(passages)?.clone()))
    };
    Ok(pointers.iter().map(find).collect())
}
