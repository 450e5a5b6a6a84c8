//! Parsed Markdown as one string with annotations, so that any stretch of it can be written out
//! in time proportional to the stretch.

use std::ops::Range;
use std::rc::Rc;

use pulldown_cmark::Alignment;

#[derive(Default)]
pub(super) struct Document {
    /// What a reader sees. A line break follows each block.
    pub text: String,
    pub runs: Vec<Run>,
    pub blocks: Vec<Block>,
}

/// A stretch of text in one style.
pub(super) struct Run {
    pub range: Range<usize>,
    /// Outermost first, each kind at most once.
    pub marks: Vec<Mark>,
    pub code: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Mark {
    Bold,
    Italic,
    Strike,
    Link(Rc<str>),
}

pub(super) struct Block {
    /// Never blank.
    pub range: Range<usize>,
    pub kind: Kind,
    /// Outermost first.
    pub containers: Vec<Container>,
}

pub(super) enum Kind {
    Text,
    Heading(usize),
    Rule,
    Code { language: String },
    Table(Table),
}

pub(super) struct Table {
    pub alignments: Vec<Alignment>,
    /// The header, then the body.
    pub rows: Vec<Row>,
}

pub(super) struct Row {
    pub range: Range<usize>,
    pub cells: Vec<Range<usize>>,
}

/// `start` is where the container's first block starts.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Container {
    Quote { start: usize },
    Item { start: usize, number: Option<u64> },
}

impl Document {
    pub(super) fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    pub(super) fn blocks_in(&self, range: &Range<usize>) -> &[Block] {
        overlapping(&self.blocks, range, |block| &block.range)
    }

    pub(super) fn runs_in(&self, range: &Range<usize>) -> &[Run] {
        overlapping(&self.runs, range, |run| &run.range)
    }
}

impl Table {
    pub(super) fn body_in(&self, range: &Range<usize>) -> &[Row] {
        overlapping(self.rows.get(1..).unwrap_or_default(), range, |row| &row.range)
    }
}

impl Block {
    /// Whether it opens a list item straight after part of a list, with no blank line between.
    pub(super) fn continues_list(&self, previous: &Self) -> bool {
        let opens_item = |container: &Container| matches!(container, Container::Item { start, .. } if *start == self.range.start);
        let Some(depth) = self.containers.iter().position(opens_item) else { return false };
        match (previous.containers.get(depth), self.containers.get(depth)) {
            (Some(Container::Item { number: a, .. }), Some(Container::Item { number: b, .. })) => {
                a.is_some() == b.is_some()
            }
            // Only these may interrupt the paragraph of the item above.
            (None, Some(Container::Item { number: None | Some(1), .. })) => {
                matches!(previous.containers.last(), Some(Container::Item { .. }))
            }
            _ => false,
        }
    }
}

/// The part of `range` inside `bounds`, empty if there is none.
pub(super) fn clip(range: &Range<usize>, bounds: &Range<usize>) -> Range<usize> {
    let start = range.start.max(bounds.start);
    start..range.end.min(bounds.end).max(start)
}

fn overlapping<'a, T>(
    items: &'a [T],
    range: &Range<usize>,
    range_of: impl Fn(&T) -> &Range<usize>,
) -> &'a [T] {
    let first = items.partition_point(|item| range_of(item).end <= range.start);
    let last = items.partition_point(|item| range_of(item).start < range.end);
    items.get(first..last).unwrap_or_default()
}
