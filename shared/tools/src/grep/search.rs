//! Matches one file after another, and gathers the page of results.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use dormouse_core::ports::{FilePath, ToolError};
use dormouse_core::text;
use dormouse_core::text::plain_newlines;
use dormouse_core::text_file::TextFile;
use regex::{Regex, RegexBuilder};

use super::{Arguments, MAX_BYTES_EACH, Mode};
use crate::page::Page;

const MAX_PATTERN_CHARS: usize = 1_000;
const MAX_COMPILED_BYTES: usize = 4 << 20;
const MAX_TIME: Duration = Duration::from_secs(30);
/// One attempt to match cannot be interrupted, so a longer line is taken in overlapping pieces.
const PIECE_BYTES: usize = 64 << 10;
const SHOWN_CHARS: usize = 300;
const SHOWN_BEFORE_MATCH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Skip {
    Large,
    Binary,
    Unreadable,
    InvalidBytes,
    LongLines,
}

pub(super) struct Search {
    regex: Regex,
    mode: Mode,
    before: usize,
    after: usize,
    page: Page,
    /// For each reason, the first file and how many there were.
    skipped: BTreeMap<Skip, (FilePath, usize)>,
    deadline: Instant,
    late: bool,
}

impl Search {
    pub(super) fn new(arguments: &Arguments) -> Result<Self, ToolError> {
        Ok(Self {
            regex: compile(arguments)?,
            mode: arguments.output_mode,
            before: arguments.context_before,
            after: arguments.context_after,
            page: Page::new(arguments.offset, arguments.head_limit),
            skipped: BTreeMap::new(),
            deadline: Instant::now() + MAX_TIME,
            late: false,
        })
    }

    pub(super) fn is_over(&self) -> bool {
        self.late || self.page.is_full()
    }

    pub(super) fn skip(&mut self, reason: Skip, path: &FilePath) {
        self.skipped.entry(reason).or_insert_with(|| (path.clone(), 0)).1 += 1;
    }

    pub(super) fn scan(&mut self, path: &FilePath, bytes: &[u8]) {
        let Ok(file) = TextFile::new(path, bytes) else { return self.skip(Skip::Binary, path) };
        if file.lossy {
            self.skip(Skip::InvalidBytes, path);
        }
        let text = plain_newlines(&file.text);
        if text.lines().any(|line| line.len() > PIECE_BYTES) {
            self.skip(Skip::LongLines, path);
        }
        let mut matches = 0;
        let mut earlier = VecDeque::new();
        let mut shown_until = 0;
        for (line, number) in text.lines().zip(1_usize..) {
            if self.is_over() {
                break;
            }
            match (self.mode, self.find(line)) {
                (Mode::FilesWithMatches, Some(_)) => return self.page.push(path.to_string()),
                (Mode::Count, Some(_)) => matches += 1,
                (Mode::Content, Some(start)) => {
                    self.page.extend(earlier.drain(..).map(|(n, line)| context(path, n, line)));
                    self.page.push(format!("{path}:{number}: {}", clip(line, start)));
                    shown_until = number + self.after;
                }
                (_, None) if number <= shown_until => self.page.push(context(path, number, line)),
                (_, None) => {
                    earlier.push_back((number, line));
                    if earlier.len() > self.before {
                        earlier.pop_front();
                    }
                }
            }
        }
        if matches > 0 {
            self.page.push(format!("{path}: {matches}"));
        }
    }

    /// Where the first match starts.
    fn find(&mut self, line: &str) -> Option<usize> {
        let mut from = 0;
        loop {
            self.late = Instant::now() > self.deadline;
            if self.late {
                return None;
            }
            let piece = text::prefix(line, from + PIECE_BYTES);
            // A match that ends at a cut may owe a `$` or a `\b` to it.
            let before_cut = |end| end < piece.len();
            if piece.len() == line.len()
                || self.regex.shortest_match_at(piece, from).is_some_and(before_cut)
            {
                return self.regex.find_at(piece, from).map(|found| found.start());
            }
            from = line.floor_char_boundary(from + PIECE_BYTES / 2);
        }
    }

    /// `cut` says which files were left out, if any were.
    pub(super) fn finish(self, cut: Option<String>) -> String {
        let late = format!("Cut short after {} s. Narrow the search.", MAX_TIME.as_secs());
        let skipped = self.skipped.into_iter().map(|(reason, (first, count))| {
            let reason = match reason {
                Skip::Large => {
                    &format!("Over {} MiB, so searched only as `path`", MAX_BYTES_EACH >> 20)
                }
                Skip::Binary => "Binary, so not searched",
                Skip::Unreadable => "Could not be read",
                Skip::InvalidBytes => "Not valid UTF-8, so matches may be missed",
                Skip::LongLines => "Has very long lines, in which a match over 32 kB is missed",
            };
            let more = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!("{reason}: {}{more}.", text::one_line(first.as_str(), 80))
        });
        self.page
            .finish("No matches.", self.late.then_some(late).or(cut).into_iter().chain(skipped))
    }
}

fn compile(arguments: &Arguments) -> Result<Regex, ToolError> {
    let Arguments { pattern, fixed_strings, case_insensitive, .. } = arguments;
    if pattern.chars().count() > MAX_PATTERN_CHARS {
        return Err(ToolError(format!("The pattern is over {MAX_PATTERN_CHARS} characters.")));
    }
    RegexBuilder::new(&if *fixed_strings { regex::escape(pattern) } else { pattern.clone() })
        .case_insensitive(*case_insensitive)
        .size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|error| {
            ToolError(format!("Bad pattern: {error}\nSet fixed_strings to search for plain text."))
        })
}

fn context(path: &FilePath, number: usize, line: &str) -> String {
    format!("{path}-{number}- {}", clip(line, 0))
}

/// A long line is cut down to the part around the byte `focus`, with its column for read_file.
fn clip(line: &str, focus: usize) -> String {
    if line.chars().nth(SHOWN_CHARS).is_none() {
        return line.to_owned();
    }
    let skipped = line.split_at(focus).0.chars().count().saturating_sub(SHOWN_BEFORE_MATCH);
    let part: String = line.chars().skip(skipped).take(SHOWN_CHARS).collect();
    format!("{part} [part of a long line, from column {}]", skipped + 1)
}
