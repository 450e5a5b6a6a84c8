//! The stack's model: checked before deploying, called once after, and replaced if it refuses.
//!
//! The call is made from here, which subscribes to a Marketplace model as the agent's role may not.

use anyhow::{anyhow, bail};
use dormouse_providers::DEFAULT_BEDROCK_MODEL;

use super::step;
use crate::home::Home;
use crate::output::note;
use crate::provider::{self, Args, Settings, ask};
use crate::target::Target;

/// Finds what would stop `--model` from working, before minutes are spent on deploying.
pub(super) async fn check(
    args: &Args,
    stack: Option<&Target>,
    asks: bool,
) -> anyhow::Result<Settings> {
    let Some(untried) = args.untried() else { return Ok(Settings::new()) };
    if let Some(stack) = stack {
        return provider::propose(&untried, &stack.stores, asks).await;
    }
    let scratch = tempfile::tempdir()?;
    let mut empty = Home::open(scratch.path().into()).await?.stores;
    empty.deployed = true;
    empty.config.env = |_| None;
    empty.config.label = "the stack's config".into();
    provider::propose(&untried, &empty, asks).await
}

/// `settings` are stored only if their model answers.
pub(super) async fn settle(
    args: &Args,
    mut settings: Settings,
    target: &Target,
    asks: bool,
) -> anyhow::Result<()> {
    let (stores, calls) = (&target.stores, !args.no_model_call);
    let name_in = |config: &dormouse_config::Config| {
        config.agent.model.clone().unwrap_or_else(|| DEFAULT_BEDROCK_MODEL.into())
    };
    let config = stores.config.edit(&settings).await?.config;
    if let Err(refusal) = provider::try_out(&name_in(&config), &config, stores, calls).await {
        let advice = format!(
            "the stack is deployed, but its model does not answer; to use another, run \
             `dormouse --stack {} deploy --model PROVIDER/MODEL`",
            target.stack().unwrap_or_default()
        );
        if !asks {
            bail!("{refusal:#}\n{advice}");
        }
        note("warning", format_args!("{refusal:#}"));
        if !ask::yes("Choose another model?").unwrap_or(false) {
            bail!(advice);
        }
        let another = provider::propose(&Args::second_choice(), stores, true).await;
        settings = another.map_err(|error| anyhow!("{error:#}\n{advice}"))?;
    }
    let edit = stores.config.edit_for_deploy(&settings).await?;
    let name = name_in(&edit.config);
    if !settings.is_empty() {
        edit.store().await?;
    }
    step("Model", format_args!("{name}{}", if calls { " answers" } else { ", not tried" }));
    Ok(())
}
