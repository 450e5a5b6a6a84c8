//! `logs`: what a stack's functions, or `serve`, have logged.

mod entry;
mod openings;
mod source;

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use dormouse_core::ids::BadSessionKey;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::output::note;
use crate::target::Target;
use entry::{Entry, Level};
use openings::Openings;
use source::Source;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep printing new lines, until Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// How far back to start, such as 10m, 2h or 7d
    #[arg(long, value_name = "AGE", default_value = "1h", value_parser = ago)]
    since: Timestamp,
    /// Only this session's lines, such as telegram:12345
    #[arg(short, long, value_parser = session_key)]
    session: Option<String>,
    /// Only this turn's lines
    #[arg(short, long, value_name = "ID", value_parser = turn_id)]
    turn: Option<String>,
    /// Only lines that are at least this serious
    #[arg(long, ignore_case = true, default_value = "debug")]
    level: Level,
    /// Add how each of the owner's turns began. It is read from the conversation: no log has it
    #[arg(long)]
    text: bool,
    /// Print a JSON object a line
    #[arg(long)]
    json: bool,
}

fn ago(age: &str) -> Result<Timestamp, &'static str> {
    let age = age.parse::<Span>().ok().filter(|age| !age.is_negative());
    let then =
        age.and_then(|age| Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(age).ok());
    then.map(|then| then.timestamp()).ok_or("expected an age such as 10m, 2h or 7d")
}

/// As the log writes it.
fn session_key(typed: &str) -> Result<String, BadSessionKey> {
    crate::chat::session_key(typed).map(|key| key.to_string())
}

/// The web app and the API put a time before it.
fn turn_id(id: &str) -> Result<String, &'static str> {
    let id = id.rsplit('-').next().filter(|id| !id.is_empty());
    id.map(str::to_owned).ok_or("expected what follows `turn=` in a line")
}

impl Args {
    fn wants(&self, entry: &Entry) -> bool {
        let has = |field, wanted: &Option<String>| {
            wanted.is_none() || entry.field(field) == wanted.as_deref()
        };
        entry.at >= self.since
            && entry.level >= self.level
            && has("session", &self.session)
            && has("turn", &self.turn)
    }
}

pub(crate) async fn run(args: Args, target: &Target) -> anyhow::Result<()> {
    let phrase = args.turn.clone().or(args.session.clone());
    let mut source = Source::open(target, args.since, phrase).await?;
    let pause = Duration::from_millis(if target.stack().is_some() { 2000 } else { 300 });
    let (zone, mut openings) = (TimeZone::system(), Openings::new(target));
    loop {
        let mut entries = source.more().await?;
        entries.retain(|entry| args.wants(entry));
        if entries.is_empty() && !args.follow {
            let whose =
                if target.stack().is_some() { "" } else { "; here, only `serve` keeps a log" };
            note("note", format_args!("no such lines in that time, which --since widens{whose}"));
        }
        if args.text {
            entries = openings.add_to(entries).await?;
        }
        for entry in entries {
            let line = if args.json { entry.json().to_string() } else { entry.text(&zone) };
            match writeln!(io::stdout(), "{line}") {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
                other => other?,
            }
        }
        if !args.follow {
            return Ok(());
        }
        tokio::time::sleep(pause).await;
    }
}
