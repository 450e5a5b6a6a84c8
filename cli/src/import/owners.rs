//! nanobot has no roles, so the user says which of the people in it they are.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::bail;
use dormouse_core::import::Importer;
use dormouse_core::text;
use dormouse_nanobot::Nanobot;
use inquire::{InquireError, MultiSelect};

use crate::target::Target;

const TERMINAL: &str = "terminal";

pub(super) fn parse(written: &str) -> Result<String, &'static str> {
    let is_word = |part: &str| !part.is_empty() && !part.contains(char::is_whitespace);
    match written.split_once(':') {
        None if written == TERMINAL => Ok(written.to_owned()),
        Some((channel, id)) if is_word(channel) && is_word(id) && id != "*" => {
            Ok(format!("{}:{id}", channel.to_lowercase()))
        }
        _ => Err("write it as channel:id, such as telegram:5100000001, or as `terminal`"),
    }
}

/// Gives the owners their chats and jobs, and says who they are. Those who are owners here stay so.
pub(super) async fn settle(
    mut named: Vec<String>,
    nanobot: &mut Nanobot,
    target: &Target,
    importer: &Importer,
) -> anyhow::Result<Vec<String>> {
    let mut present = target.stores.config.salvage().await?.owners;
    for person in &nanobot.people {
        if let Some((channel, id)) = person.split_once(':')
            && importer.is_owner(channel, id).await?
        {
            present.push(person.clone());
        }
    }
    let can_ask = stdin().is_terminal() && stderr().is_terminal();
    if named.is_empty() && present.is_empty() && !nanobot.people.is_empty() {
        let people = Vec::from_iter(nanobot.people.iter().map(|it| text::one_line(it, 250)));
        if can_ask {
            named = ask(people)?;
        } else {
            nanobot.notes.advise(format!(
                "If one of these is you, import again with --owner before you write there, so that \
                 the chat has your memory: {}",
                people.join(", ")
            ));
        }
    }
    named.retain(|owner| owner != TERMINAL);
    for stranger in named.iter().filter(|owner| !nanobot.people.contains(*owner)) {
        nanobot
            .notes
            .advise(format!("Check the owner {stranger}, whom nanobot's files do not name."));
    }
    let mut owners = [named, present.clone()].concat();
    owners.sort();
    owners.dedup();
    nanobot.give_to(&owners, &present);
    Ok(owners)
}

fn ask(people: Vec<String>) -> anyhow::Result<Vec<String>> {
    let question = "Which of these are you? They get nanobot's memory, and an owner's rights.";
    let help = "Space marks one, and Enter goes on. With none, the terminal alone is the owner";
    match MultiSelect::new(question, people).with_help_message(help).prompt() {
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => {
            bail!("cancelled; nothing was imported")
        }
        answer => Ok(answer?),
    }
}
