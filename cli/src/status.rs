//! `status` and `redrive`.

use std::collections::BTreeMap;

use dormouse_core::ids::SessionKey;
use dormouse_core::status::{Redriven, Status, TurnStatus, UndeliveredReply};
use dormouse_core::text::one_line;
use dormouse_host::Stores;
use serde_json::{Value, json};

use crate::output::{Format, counted, say, say_json};
use crate::target::Target;

pub(crate) async fn show(format: Format, target: &Target) -> anyhow::Result<()> {
    let Stores { services, files, .. } = &target.stores;
    let status = services.status(files.clone(), &*target.dead_letters).await?;
    if format.json {
        return Ok(say_json(&json(&status))?);
    }
    say(report(&status))?;
    if !status.undelivered.is_empty() || status.dead_letters > 0 {
        say("\nOnce the cause is fixed, `redrive` tries these again.")?;
    }
    Ok(())
}

fn json(status: &Status) -> Value {
    let turn = |turn: &TurnStatus| {
        let state = match turn.request {
            Some(_) => "approval",
            None if turn.running => "running",
            None => "resuming",
        };
        json!({ "session": turn.session, "opened": turn.opened, "steps": turn.steps, "state": state })
    };
    let counts = |counts: &BTreeMap<SessionKey, usize>| {
        Vec::from_iter(counts.iter().map(|(key, count)| json!({ "session": key, "count": count })))
    };
    let reply =
        |it: &UndeliveredReply| json!({ "session": it.session, "at": it.at, "reason": it.reason });
    json!({
        "open_turns": Vec::from_iter(status.open_turns.iter().map(turn)),
        "waiting": counts(&status.waiting),
        "sending": counts(&status.sending),
        "kept": counts(&status.kept),
        "undelivered": Vec::from_iter(status.undelivered.iter().map(reply)),
        "unreadable": status.unreadable,
        "dead_letters": status.dead_letters,
    })
}

fn report(status: &Status) -> String {
    let turns = status.open_turns.iter().map(|turn| {
        let state = match &turn.request {
            Some(code) => format!("waiting for /approve {code}"),
            None if turn.running => "running".to_owned(),
            None => "waiting to resume".to_owned(),
        };
        format!("{}  opened {:.0}, step {}, {state}", turn.session, turn.opened, turn.steps)
    });
    let undelivered = status.undelivered.iter().map(|reply| {
        format!("{}  {:.0}  {}", reply.session, reply.at, one_line(&reply.reason, 200))
    });
    let unreadable = status.unreadable.iter().map(|record| one_line(record, 400));
    [
        section("Open turns", status.open_turns.len(), turns),
        by_session("Waiting messages", &status.waiting),
        by_session("Replies being sent", &status.sending),
        by_session("Kept replies", &status.kept),
        section("Undelivered replies", status.undelivered.len(), undelivered),
        section("Unreadable records", status.unreadable.len(), unreadable),
        format!("Dead letters: {}", status.dead_letters),
    ]
    .join("\n")
}

fn by_session(title: &str, counts: &BTreeMap<SessionKey, usize>) -> String {
    let lines = counts.iter().map(|(session, count)| format!("{session}  {count}"));
    section(title, counts.values().sum(), lines)
}

fn section(title: &str, count: usize, lines: impl Iterator<Item = String>) -> String {
    lines.fold(format!("{title}: {count}"), |text, line| text + "\n  " + &line)
}

pub(crate) async fn redrive(target: &Target) -> anyhow::Result<()> {
    let Stores { services, files, .. } = &target.stores;
    let Redriven { sessions, replies, dead_letters } =
        services.redrive(files.clone(), &*target.dead_letters).await?;
    if sessions + dead_letters == 0 {
        return Ok(say("There is nothing to try again.")?);
    }
    say(format_args!(
        "Queued {}, woke {} and cleared {}.",
        counted(replies, "reply", "replies"),
        counted(sessions, "session", "sessions"),
        counted(dead_letters, "dead letter", "dead letters"),
    ))?;
    if sessions > 0 && target.stack().is_none() {
        say("The work is done by `dormouse serve`: start it if it is not running.")?;
    }
    Ok(())
}
