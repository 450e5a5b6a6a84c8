//! `destroy`: removes a stack and all that it would leave behind, once that has been named.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, ensure};
use dormouse_admin::{Account, Contents, Data};
use indicatif::DecimalBytes;
use inquire::Text;

use crate::deploy::{account, is_idle, working};
use crate::output::{counted, say};
use crate::target::Place;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep the table, the bucket and the secrets, for a later `deploy` to adopt
    #[arg(long)]
    keep_data: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<()> {
    let name = place.stack.as_deref().context("name the stack to destroy with --stack NAME")?;
    let (account, id) = account().await?;
    let region = account.region();
    let stack = account.stack(name).await?;
    if let Some(stack) = &stack {
        is_idle(name, stack)?;
    }
    let own = stack.as_ref().and_then(|stack| stack.data());
    let mut data = account.marked_data(name).await?;
    data.extend(own.clone().filter(|own| !data.contains(own)));
    let secrets = account.secret_names(name).await?;
    ensure!(
        stack.is_some() || !(args.keep_data || data.is_empty() && secrets.is_empty()),
        "there is no stack `{name}` to destroy in account {id}, {region}; \
         check the name, AWS_REGION and AWS_PROFILE"
    );

    let stored = describe(&account, &data, &secrets).await?;
    say(format_args!("This deletes for good, in account {id}, {region}:"))?;
    if stack.is_some() {
        say(format_args!(
            "  The stack `{name}`: its functions and their URLs, queues, schedules, alarms and logs"
        ))?;
    }
    if args.keep_data {
        say("It keeps, and AWS goes on billing for their storage:")?;
    }
    for line in stored {
        say(format_args!("  {line}"))?;
    }
    if !args.yes {
        if !args.keep_data && stack.is_some() {
            say(format_args!(
                "To save the data first, run `dormouse --stack {name} export`, or give --keep-data."
            ))?;
        }
        confirm(name)?;
    }

    // Should a later step fail, this is how the next run finds the data.
    if let Some(own) = &own {
        account.mark(name, own).await?;
    }
    let unfinished = "it is partly destroyed; run this again to finish";
    if stack.is_some() {
        working("Deleting the stack", account.delete_stack(name)).await.context(unfinished)?;
    }
    let erased = erase(&account, name, (!args.keep_data).then_some(&data));
    working("Erasing what it left", erased).await.context(unfinished)?;
    Ok(say(match args.keep_data {
        true => format!(
            "The stack is gone. `dormouse --stack {name} deploy` adopts its data, and \
             `dormouse --stack {name} destroy` erases it."
        ),
        false => {
            "It is all gone. Bots that you made in chat apps remain; delete them there.".into()
        }
    })?)
}

async fn describe(
    account: &Account,
    data: &[Data],
    secrets: &[String],
) -> anyhow::Result<Vec<String>> {
    let mut lines = Vec::new();
    for data in data {
        let Contents { conversations, records, files, bytes } = account.contents(data).await?;
        lines.push(format!(
            "The table {}: {}, with jobs, pairings and spending ({})",
            data.table,
            counted(conversations, "conversation", "conversations"),
            counted(records, "record", "records"),
        ));
        lines.push(format!(
            "The bucket {}: the config, memory and files, with their old versions ({}, {})",
            data.bucket,
            counted(files, "file", "files"),
            DecimalBytes(bytes),
        ));
    }
    lines.extend(secrets.iter().map(|name| format!("The secret {name}")));
    Ok(lines)
}

fn confirm(name: &str) -> anyhow::Result<()> {
    ensure!(stdin().is_terminal(), "nothing was deleted; give --yes, or run this in a terminal");
    let typed = Text::new("Type the stack's name to go ahead:").prompt().unwrap_or_default();
    ensure!(typed.trim() == name, "cancelled; nothing was deleted");
    Ok(())
}

/// A mark goes after its data, so that a second run finds what the first did not erase.
async fn erase(account: &Account, name: &str, data: Option<&Vec<Data>>) -> anyhow::Result<()> {
    account.delete_unstarted_stack(name).await?;
    account.erase_logs(name).await?;
    account.erase_code(name).await?;
    let Some(data) = data else { return Ok(()) };
    for data in data {
        account.erase(data).await?;
        account.unmark(name, data).await?;
    }
    Ok(account.erase_secrets(name).await?)
}
