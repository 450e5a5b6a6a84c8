//! `dormouse chat`. The terminal is a channel like any other: it stores a message in the inbox, and
//! collects the reply from the mailbox, whichever process ran the turn.

mod client;
mod conversation;
mod editor;
mod interactive;
mod markdown;
mod passes;
mod plain;
pub(crate) mod printable;
mod project;
mod remote;
mod screen;
mod subagents;
mod view;

use std::io::{IsTerminal, stdin, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use dormouse_core::ids::{BadSessionKey, SessionKey};
use dormouse_core::mailbox::Mailbox;

use crate::model;
use crate::target::Place;
pub(crate) use client::Client;
pub(crate) use conversation::{Conversation, Update};
pub(crate) use passes::{Listeners, Passes};

/// What a shell reports after SIGINT.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args, Default)]
pub(crate) struct Args {
    /// Send one message and print the reply
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// A session key, or a bare name under `cli:` [default: cli:direct]
    #[arg(short, long, value_parser = session_key)]
    session: Option<SessionKey>,
    /// Let the agent read and change this folder, which it sees as `project/`
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
}

pub(crate) fn session_key(name: &str) -> Result<SessionKey, BadSessionKey> {
    match name.split_once(':') {
        None => SessionKey::new(Mailbox::CHANNEL, name, None),
        Some((Mailbox::CHANNEL, _)) => name.parse(),
        Some((channel, place)) => format!("{channel}:{}", with_chat_escaped(place)).parse(),
    }
}

/// The ids of Matrix's rooms and Teams' chats hold colons, and may be pasted as they are.
fn with_chat_escaped(place: &str) -> String {
    if place.starts_with('!') {
        // A thread is named after an event, whose id starts with `$`.
        place.replace(':', "%3A").replacen("%3A$", ":$", 1)
    } else if place.starts_with("a:1") || place.starts_with("19:") && place.contains('@') {
        place.replacen(':', "%3A", 1)
    } else {
        place.to_owned()
    }
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let blank = args.message.as_ref().is_some_and(|message| message.trim().is_empty());
    ensure!(!blank, "the message is empty: give some text after -m");
    let session = args.session.map_or_else(|| session_key("direct"), Ok)?;
    let mut conversation = match &place.stack {
        Some(stack) => {
            let local_only = "--project does not go with --stack, which cannot reach this machine";
            ensure!(args.project.is_none(), local_only);
            Conversation::on_stack(
                stack,
                place.target().await?.stores,
                session,
                &place.home_path()?,
            )
        }
        None => {
            let home = place.home().await?;
            let project = args.project.map(|it| project::check(&it, home.path(), &session));
            let (project, config) = (project.transpose()?, home.load_config().await?);
            let mut agent = home.agent(&config, model::connect(&config, &home).await?);
            let (client, listeners) =
                (Client::terminal(&agent.services), Listeners::of(&mut agent));
            Conversation::here(Passes::new(agent, &listeners, session), client, project.as_deref())
        }
    };

    let capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let result = match args.message {
        Some(message) => plain::answer_one(&mut conversation, &message).await,
        None if capable && stdin().is_terminal() && stdout().is_terminal() => {
            interactive::run(&mut conversation, &place.home_path()?).await
        }
        None => plain::answer_lines(&mut conversation).await,
    };
    conversation.close().await;
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chats_id_may_be_pasted_with_its_colons() {
        for (typed, key) in [
            ("matrix:!a:example.org:8448", "matrix:!a%3Aexample.org%3A8448"),
            ("matrix:!a:example.org:$t", "matrix:!a%3Aexample.org:$t"),
            ("matrix:!a%3Aexample.org:$t", "matrix:!a%3Aexample.org:$t"),
            ("teams:19:a@thread.tacv2:17", "teams:19%3Aa@thread.tacv2:17"),
            ("teams:a:1Xy", "teams:a%3A1Xy"),
            ("email:ada@example.com", "email:ada@example.com"),
            ("telegram:19:7", "telegram:19:7"),
            ("cli:!a:b", "cli:!a:b"),
        ] {
            assert_eq!(session_key(typed).unwrap().as_str(), key);
        }
    }
}
