//! One page of a long result.

use dormouse_core::ports::MAX_RESULT_CHARS;

/// What a result may use, leaving room for the notes under it.
pub(crate) const BODY_CHARS: usize = MAX_RESULT_CHARS - 1_000;
const DEFAULT_LINES: usize = 200;

pub(crate) struct Page {
    offset: usize,
    limit: usize,
    /// Lines skipped or kept so far.
    passed: usize,
    lines: Vec<String>,
    chars: usize,
    full: bool,
}

impl Page {
    pub(crate) fn new(offset: usize, limit: Option<usize>) -> Self {
        let limit = limit.unwrap_or(DEFAULT_LINES);
        Self { offset, limit, passed: 0, lines: Vec::new(), chars: 0, full: false }
    }

    pub(crate) fn push(&mut self, line: String) {
        if self.passed >= self.offset {
            self.chars += line.chars().count() + 1;
            self.full |= self.lines.len() >= self.limit || self.chars > BODY_CHARS;
            if self.full {
                return;
            }
            self.lines.push(line);
        }
        self.passed += 1;
    }

    /// A line has been turned away.
    pub(crate) fn is_full(&self) -> bool {
        self.full
    }

    /// The lines, or `if_empty`; then how to get the next page, and each of `notes`.
    pub(crate) fn finish(
        mut self,
        if_empty: &str,
        notes: impl IntoIterator<Item = String>,
    ) -> String {
        if self.full {
            self.lines.push(format!("[There is more. Continue with offset={}.]", self.passed));
        } else if self.passed == 0 {
            self.lines.push(if_empty.to_owned());
        } else if self.lines.is_empty() {
            self.lines.push(format!("The offset is past the last of {} results.", self.passed));
        }
        self.lines.extend(notes.into_iter().map(|note| format!("[{note}]")));
        self.lines.join("\n")
    }
}

impl Extend<String> for Page {
    fn extend<I: IntoIterator<Item = String>>(&mut self, lines: I) {
        lines.into_iter().for_each(|line| self.push(line));
    }
}
