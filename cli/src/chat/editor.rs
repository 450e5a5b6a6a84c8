//! The prompt, with line editing and history.

use std::borrow::Cow;
use std::io::stdout;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Context;
use crossterm::cursor::MoveToColumn;
use crossterm::terminal::{Clear, ClearType};
use reedline::{
    EditCommand, FileBackedHistory, Prompt, PromptEditMode, PromptHistorySearch, Reedline, Signal,
    SimpleMatchHighlighter,
};

pub(super) const PROMPT: &str = "› ";
const HISTORY_FILE: &str = "chat_history";
const HISTORY_ENTRIES: usize = 1_000;

pub(super) struct Editor(Reedline);

pub(super) enum Read {
    Message(String),
    /// What was typed so far is kept for the next read.
    Interrupted,
    /// Ctrl-D.
    End,
}

impl Editor {
    /// Setting `interrupt` ends a read.
    pub(super) fn new(home: &Path, interrupt: Arc<AtomicBool>) -> Self {
        let editor = Reedline::create()
            .with_break_signal(interrupt)
            .use_bracketed_paste(true)
            .with_highlighter(Box::new(SimpleMatchHighlighter::default()));
        Self(match history(&home.join(HISTORY_FILE)) {
            Ok(history) => editor.with_history(Box::new(history)),
            Err(error) => {
                tracing::warn!("input history will not be kept: {error:#}");
                editor
            }
        })
    }

    /// Blocks until a message is entered, starting from `typed`.
    pub(super) fn read(&mut self, typed: String) -> anyhow::Result<Read> {
        self.0.run_edit_commands(&[EditCommand::InsertString(typed)]);
        loop {
            match self.0.read_line(&ChatPrompt).context("cannot read from the terminal")? {
                Signal::Success(line) if !line.trim().is_empty() => {
                    if let Err(error) = self.0.sync_history() {
                        tracing::warn!("cannot save the input history: {error}");
                    }
                    return Ok(Read::Message(line));
                }
                Signal::ExternalBreak(_) => {
                    crossterm::execute!(
                        stdout(),
                        MoveToColumn(0),
                        Clear(ClearType::FromCursorDown)
                    )?;
                    return Ok(Read::Interrupted);
                }
                Signal::CtrlD => return Ok(Read::End),
                _ => {}
            }
        }
    }
}

fn history(path: &Path) -> anyhow::Result<FileBackedHistory> {
    let place = || path.display().to_string();
    // It holds private messages, and reedline would create it readable by all.
    dormouse_local::private_file().create(true).append(true).open(path).with_context(place)?;
    FileBackedHistory::with_file(HISTORY_ENTRIES, path.to_owned()).with_context(place)
}

struct ChatPrompt;

impl Prompt for ChatPrompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        PROMPT.into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("(search: {}) ", search.term).into()
    }
}
