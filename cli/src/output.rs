//! Results go to stdout and everything else to stderr. Unlike `println!`, neither panics when its
//! reader has gone, as after `| head`.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// For a command whose result a script may want. docs/json.md has the shapes, which only ever grow.
#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct Format {
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

pub(crate) fn say_json(object: &serde_json::Value) -> io::Result<()> {
    say(format_args!("{object:#}"))
}

pub(crate) fn say(text: impl Display) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// Puts `label`, such as `warning`, before each line.
pub(crate) fn note(label: &str, text: impl Display) {
    for line in text.to_string().lines() {
        // There is nowhere left to report a failure to.
        let _ = writeln!(io::stderr(), "{label}: {line}");
    }
}

/// `1 reply`, `2 replies`.
pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
