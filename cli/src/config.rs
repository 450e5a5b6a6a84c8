//! The `config` commands.

use anyhow::bail;
use dormouse_config::{Config, ConfigStore, Pushed};

use crate::config_check::{Checked, InForce};
use crate::moving::config_pull;
use crate::output::{Format, note, say, say_json};
use crate::target::{Place, Target};
use crate::{model, schema};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Report every mistake in the config, without calling a model or a platform
    Check(Format),
    /// Print the config's JSON Schema, for an editor
    Schema {
        /// Print the reference page instead
        #[arg(long)]
        markdown: bool,
    },
    /// Send this home's config to the stack named by --stack, with its secrets going to SSM
    Push,
    /// Bring the settings of the stack named by --stack into this home's config, without secrets
    Pull {
        /// Go on even if that undoes an edit here; the file as it was is kept beside it
        #[arg(long)]
        force: bool,
    },
}

pub(crate) async fn run(command: Command, place: &Place) -> anyhow::Result<()> {
    match command {
        Command::Check(format) => check(format, &place.target().await?).await,
        Command::Schema { markdown: true } => Ok(say(schema::reference())?),
        Command::Schema { markdown: false } => Ok(say_json(&schema::json_schema())?),
        Command::Push => {
            let (home, stack) = place.home_and_stack().await?;
            push(&home.stores.config, &stack).await?;
            config_pull::mark_shared(&home, &stack).await
        }
        Command::Pull { force } => {
            let (home, stack) = place.home_and_stack().await?;
            config_pull::run(&home, &stack, force).await
        }
    }
}

pub(crate) fn warn(config: &Config) {
    for warning in &config.warnings {
        note("warning", warning);
    }
}

async fn check(format: Format, target: &Target) -> anyhow::Result<()> {
    let checked = Checked::stored(target).await;
    if format.json {
        say_json(&checked.json())?;
        return checked.outcome.map(drop);
    }
    let verdict = if checked.exists { "is valid" } else { "does not exist, so the defaults apply" };
    let summary = with_warnings(checked, target)?;
    Ok(say(format_args!("{} {verdict}.\n{summary}", target.stores.config.label))?)
}

fn with_warnings(checked: Checked, target: &Target) -> anyhow::Result<InForce> {
    for warning in &checked.warnings {
        note("warning", warning);
    }
    let in_force = checked.outcome?;
    if !in_force.has_model() {
        let advice = model::how_to_get_one(&target.stores.config.label);
        note("warning", format_args!("no model is set up: {advice}"));
    }
    Ok(in_force)
}

async fn push(home: &ConfigStore, target: &Target) -> anyhow::Result<()> {
    let stack = &target.stores.config;
    if home.read().await?.is_none() {
        bail!("{} does not exist, so there is nothing to push", home.label);
    }
    let config = home.load_for(stack).await?;
    let mut summary = with_warnings(Checked::of(&config, target).await, target)?.to_string();
    let Pushed { kept, replaced, removed, deployed, unreadable } =
        home.push(&config, stack).await?;
    if !deployed.is_empty() {
        let in_force = Checked::of(&stack.load().await?, target).await.outcome?;
        summary = format!("{in_force}\nKept {}, which `deploy` set.", deployed.join(", "));
    }

    say(format_args!("Pushed to {}; it takes effect within a minute.\n{summary}", stack.label))?;
    for name in kept {
        say(format_args!(
            "Kept channel {name}, which was connected on the stack. \
             To turn it off, push an empty [channels.{name}] table."
        ))?;
    }
    for name in replaced {
        note(
            "warning",
            format_args!("channel {name}, connected on the stack, now has this file's settings"),
        );
    }
    for name in removed {
        note(
            "warning",
            format_args!("channel {name} is now off, as this file has no settings for it"),
        );
    }
    if unreadable {
        note("warning", "the stack's last config was not valid TOML, so none of it was kept");
    }
    Ok(())
}
