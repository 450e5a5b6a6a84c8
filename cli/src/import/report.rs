//! What an import did, what it left, and what the user has still to do.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;

use dormouse_core::import::Outcome;
use dormouse_core::text;
use dormouse_nanobot::Notes;

use crate::output::say;
use crate::target::Target;

pub(super) const SETTINGS: &str = "Settings";
pub(super) const FILES: &str = "Files";
pub(super) const HISTORY: &str = "History entries";
pub(super) const CHATS: &str = "Chats";
pub(super) const JOBS: &str = "Jobs";
pub(super) const PAIRINGS: &str = "Pairings";

#[derive(Default)]
pub(super) struct Report {
    /// By kind, how many were added and how many were here already.
    counts: BTreeMap<&'static str, (usize, usize)>,
    settings: Vec<String>,
    kept: Vec<String>,
    commands: Vec<String>,
    notes: Notes,
}

impl Report {
    pub(super) fn new(notes: Notes) -> Self {
        Self { notes, ..Self::default() }
    }

    pub(super) fn add(&mut self, kind: &'static str, added: usize, known: usize) {
        let counts = self.counts.entry(kind).or_default();
        *counts = (counts.0 + added, counts.1 + known);
    }

    pub(super) fn count(&mut self, kind: &'static str, outcome: Outcome, name: impl Display) {
        match outcome {
            Outcome::Added | Outcome::Beside => self.add(kind, 1, 0),
            Outcome::Known => self.add(kind, 0, 1),
            Outcome::Refused(reason) => self.notes.leave(name, reason),
        }
    }

    pub(super) fn keep(&mut self, what: impl Display) {
        self.kept.push(what.to_string());
    }

    pub(super) fn add_setting(&mut self, name: &str, command: Option<&str>) {
        self.add(SETTINGS, 1, 0);
        self.settings.push(name.to_owned());
        let command = command.map(str::to_owned).filter(|it| !self.commands.contains(it));
        self.commands.extend(command);
    }

    /// `reason` starts with a key, which may be this one.
    pub(super) fn refuse_setting(&mut self, name: &str, reason: &str) {
        let reason = reason.strip_prefix(&format!("{name}: ")).unwrap_or(reason);
        self.notes.leave(format_args!("The setting {name}"), reason);
    }

    pub(super) fn print(
        &self,
        target: &Target,
        owners: &[String],
        dry_run: bool,
    ) -> io::Result<()> {
        let place = match (target.stack(), &target.home) {
            (Some(stack), _) => format!("the stack {stack}"),
            (None, home) => home.clone().unwrap_or_default().display().to_string(),
        };
        say(match dry_run {
            true => format!("A dry run, which changed nothing. An import into {place} would add:"),
            false => format!("Added to {place}:"),
        })?;
        for kind in [SETTINGS, FILES, HISTORY, CHATS, JOBS, PAIRINGS] {
            let (added, known) = self.counts.get(kind).copied().unwrap_or_default();
            let known =
                if known > 0 { format!(" ({known} imported before)") } else { String::new() };
            say(format_args!("  {:<17}{added}{known}", format!("{kind}:")))?;
        }
        let owners =
            Vec::from_iter(["the terminal"].into_iter().chain(owners.iter().map(|it| &**it)));
        say(format_args!("The owner, who has the memory and files: {}", owners.join(", ")))?;

        let stack = target.stack().map(|name| format!("--stack {name} ")).unwrap_or_default();
        let commands = self.commands.iter().map(|command| format!("dormouse {stack}{command}"));
        let mut steps = Vec::from_iter(commands);
        if self.commands.iter().any(|command| command.starts_with("connect")) {
            steps.insert(
                0,
                "Stop nanobot. Until a chat app is connected, its jobs wait.".to_owned(),
            );
        }
        let settings =
            Vec::from_iter((!self.settings.is_empty()).then(|| self.settings.join(", ")));
        for (heading, lines) in [
            ("New settings", &settings),
            ("Kept as you have it here", &self.kept),
            ("Not carried over", &self.notes.left_out),
            ("Worth knowing", &self.notes.advice),
            ("Next", &steps),
        ] {
            if !lines.is_empty() {
                say(format_args!("\n{heading}:"))?;
            }
            // A stranger's file name may hold codes for the terminal.
            lines
                .iter()
                .try_for_each(|line| say(format_args!("  {}", text::one_line(line, 4000))))?;
        }
        Ok(())
    }
}
