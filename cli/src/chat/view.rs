//! What a turn looks like: events and mail in, rows out.

use std::time::Duration;

use crossterm::style::Stylize;
use dormouse_core::ports::{Purpose, TurnEvent};
use dormouse_core::text::one_line;

use super::editor::PROMPT;
use super::markdown;
use super::printable::printable;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const MAX_SUMMARY_CHARS: usize = 200;

/// A blank row separates paragraphs, but not one tool's line from the next.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Text,
    Tool,
}

#[derive(Default)]
pub(super) struct View {
    pub width: usize,
    /// /stop has been sent.
    pub stopping: bool,
    /// Another process has the session.
    pub elsewhere: bool,
    pub subagents: usize,
    /// Rows that are ready to be printed for good.
    settled: Vec<String>,
    last: Option<Part>,
    /// The streamed text that has become settled rows, and the rest of it.
    shown: String,
    pending: String,
    tools: Vec<String>,
    /// What the model is doing, while it writes nothing.
    silence: &'static str,
}

impl View {
    pub(super) fn event(&mut self, event: TurnEvent) {
        self.silence = match event {
            TurnEvent::Reasoning(_) => "thinking",
            TurnEvent::Restart => "trying again",
            _ => "",
        };
        match event {
            TurnEvent::Text(text) => self.pending.push_str(&text),
            TurnEvent::Reasoning(_) => {}
            TurnEvent::Restart => {
                self.pending.clear();
                if !std::mem::take(&mut self.shown).is_empty() {
                    self.note("The model starts its answer again.");
                }
            }
            TurnEvent::ToolStarted { summary } => {
                self.flush();
                self.tools.push(summary);
            }
            TurnEvent::ToolFinished { summary, failed } => {
                if let Some(index) = self.tools.iter().position(|tool| *tool == summary) {
                    self.tools.remove(index);
                }
                let mark = if failed { "✗".red() } else { "✓".green() };
                self.settle(Part::Tool, vec![format!("{mark} {}", label(&summary).dim())]);
            }
        }
    }

    /// The reply that ends a turn. What has been streamed of it is not printed again.
    pub(super) fn reply(&mut self, text: &str, purpose: Purpose) {
        let streamed = [self.shown.as_str(), &self.pending].concat();
        let stopped = std::mem::take(&mut self.stopping) && !text.contains(streamed.trim());
        if stopped || purpose == Purpose::Failure {
            self.flush();
        }
        self.silence = "";
        self.tools.clear();
        self.pending.clear();
        let rest = match std::mem::take(&mut self.shown).trim() {
            "" => text,
            shown => text.trim_start().strip_prefix(shown).unwrap_or(text),
        };
        self.markdown(rest);
    }

    /// Text that stands on its own, above any reply that is under way.
    pub(super) fn markdown(&mut self, text: &str) {
        self.settle(Part::Text, markdown::rows(text, self.width));
    }

    /// A message that was entered during the turn.
    pub(super) fn said(&mut self, text: &str) {
        let text = printable(text);
        let marks = std::iter::once(PROMPT).chain(std::iter::repeat("  "));
        let rows = marks.zip(text.lines()).map(|(mark, line)| format!("{}{line}", mark.cyan()));
        self.settle(Part::Text, rows.collect());
    }

    pub(super) fn note(&mut self, text: &str) {
        self.settle(Part::Text, vec![label(text).dim().to_string()]);
    }

    /// Keeps whatever has been streamed, and returns the last rows to print.
    pub(super) fn finish(mut self) -> Vec<String> {
        self.flush();
        self.settled.extend(self.last.map(|_| String::new()));
        self.settled
    }

    /// The rows that have settled since the last call.
    pub(super) fn take_settled(&mut self) -> Vec<String> {
        let rest = self.pending.split_off(markdown::settled_bytes(&self.pending));
        let ready = std::mem::replace(&mut self.pending, rest);
        self.markdown(&ready);
        self.shown.push_str(&ready);
        std::mem::take(&mut self.settled)
    }

    /// The rows that may still change. `typed` is the user's next message so far.
    pub(super) fn live(&self, elapsed: Duration, typed: &str) -> Vec<String> {
        let mut rows = markdown::rows(&self.pending, self.width);
        if !rows.is_empty() || self.last != Some(Part::Tool) {
            rows.insert(0, String::new());
        }
        let activity = match self.tools.first() {
            _ if self.stopping => "stopping".to_owned(),
            _ if self.elsewhere => "another process is working on this session".to_owned(),
            Some(tool) => label(tool),
            None if self.silence.is_empty() && self.subagents > 0 => {
                format!("subagents at work: {}", self.subagents)
            }
            None => self.silence.to_owned(),
        };
        let frame = SPINNER.iter().cycle().nth(elapsed.as_millis() as usize / 80 % SPINNER.len());
        rows.extend(frame.map(|frame| format!("{} {}", frame.cyan(), activity.dim())));
        if !typed.is_empty() {
            let line = printable(typed).replace(['\n', '\t'], " ");
            let (bytes, _) = termimad::StrFit::count_fitting(
                &line.chars().rev().collect::<String>(),
                self.width.saturating_sub(3),
            );
            let end = line.get(line.len() - bytes..).unwrap_or_default();
            rows.push(format!("{}{end}{}", PROMPT.cyan(), " ".reverse()));
        }
        rows
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.markdown(&pending);
        self.shown.clear();
    }

    fn settle(&mut self, part: Part, rows: Vec<String>) {
        if rows.is_empty() {
            return;
        }
        if (self.last.replace(part), part) != (Some(Part::Tool), Part::Tool) {
            self.settled.push(String::new());
        }
        self.settled.extend(rows);
    }
}

fn label(text: &str) -> String {
    one_line(&printable(text), MAX_SUMMARY_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKS: [&str; 13] = [
        "A **bold** and `coded` line, long enough to wrap in a narrow window.\n\n",
        "日程表 😀 你的日程表你的日程表你的日程表你的日程表\n",
        "# Title\n",
        "Underlined\n===\n\n",
        "- one\n  - two\n- three\n\n",
        "1. one\n\n1. two\n\n   more\n\n",
        "```rust\nfn main() {\n\n\tgo();\n}\n```\n",
        "\n    indented\n\n",
        "\n| a | 名 |\n|---|--:|\n| some words that wrap in their cell | 2 |\n\n",
        "> quoted\n>\n> twice\n\n",
        "\n---\n",
        "\x1b[2J&#27;[2J\n\n",
        "\n",
    ];

    #[test]
    fn a_streamed_reply_ends_up_as_if_it_had_come_whole() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let text: String = (0..6).map(|_| random.choice(BLOCKS).unwrap()).collect();
            let width = random.usize(1..60);
            let mut whole = View { width, ..View::default() };
            whole.reply(text.trim_end(), Purpose::Answer);

            let mut view = View { width, ..View::default() };
            let mut rows = Vec::new();
            for piece in text.chars().collect::<Vec<_>>().chunks(random.usize(1..12)) {
                view.event(TurnEvent::Text(piece.iter().collect()));
                rows.extend(view.take_settled());
                assert!(!view.live(Duration::ZERO, "日程").concat().contains("\x1b[2J"));
            }
            view.reply(text.trim_end(), Purpose::Answer);
            rows.extend(view.finish());
            assert_eq!(rows, whole.finish(), "at width {width}: {text:?}");
        }
    }
}
