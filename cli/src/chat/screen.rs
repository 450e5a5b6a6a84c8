//! The terminal during a turn: rows that are printed once, above a live area that is redrawn.
//!
//! The live area is kept smaller than the window, so none of it ever scrolls out of reach. The
//! cursor rests at its top, so a resize or a log line cannot make us lose our place.

use std::io::{self, Write, stdout};

use crossterm::cursor::{Hide, MoveUp, Show};
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate,
};
use crossterm::{execute, queue};

/// Holds the terminal in raw mode until it is dropped.
pub(super) struct Screen {
    live: Vec<String>,
}

impl Screen {
    pub(super) fn open() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self { live: Vec::new() };
        execute!(stdout(), Hide, EnableBracketedPaste)?;
        Ok(screen)
    }

    /// The columns to lay text out in. The last stays free: terminals disagree about filling it.
    pub(super) fn width() -> usize {
        usize::from(size().0) - 1
    }

    /// Prints `settled` for good, and under it as much of the end of `live` as fits.
    pub(super) fn draw(&mut self, settled: &[String], mut live: Vec<String>) -> io::Result<()> {
        live.drain(..live.len().saturating_sub(usize::from(size().1) - 2));
        if settled.is_empty() && live == self.live {
            return Ok(());
        }

        let mut frame = Vec::new();
        queue!(frame, BeginSynchronizedUpdate)?;
        write!(frame, "\r")?;
        if !settled.is_empty() {
            queue!(frame, Clear(ClearType::FromCursorDown))?;
            settled.iter().try_for_each(|row| write!(frame, "{row}\r\n"))?;
        }
        // Each live row must take one line, whatever the terminal thinks an emoji measures.
        queue!(frame, DisableLineWrap)?;
        for row in &live {
            write!(frame, "{row}")?;
            queue!(frame, Clear(ClearType::UntilNewLine))?;
            write!(frame, "\r\n")?;
        }
        queue!(frame, EnableLineWrap, Clear(ClearType::FromCursorDown))?;
        if let Ok(rows @ 1..) = u16::try_from(live.len()) {
            queue!(frame, MoveUp(rows))?;
        }
        queue!(frame, EndSynchronizedUpdate)?;

        self.live = live;
        stdout().write_all(&frame)?;
        stdout().flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if the terminal has gone.
        let _ = execute!(stdout(), Clear(ClearType::FromCursorDown), DisableBracketedPaste, Show);
        let _ = terminal::disable_raw_mode();
    }
}

fn size() -> (u16, u16) {
    terminal::size().ok().filter(|&(columns, rows)| columns > 1 && rows > 2).unwrap_or((80, 24))
}
