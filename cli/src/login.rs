//! `login` and `logout`, for the providers that take a subscription.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow, bail};
use dormouse_config::Config;
use dormouse_core::ports::ModelError;
use dormouse_providers::login::{self, Account};

use crate::config;
use crate::output::{note, say};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// github_copilot (or copilot), or openai_codex (or codex)
    provider: Option<String>,
}

pub(crate) async fn log_in(args: Args, target: &Target) -> anyhow::Result<()> {
    let account = account(args, target).await?;
    let name = account.provider();
    let failed = |error: ModelError| anyhow!("could not log in to {name}: {}", error.detail);
    let device = account.begin_login().await.map_err(failed)?;
    say(format_args!(
        "Open {} in a browser, and enter this code within 15 minutes:\n{}",
        device.address, device.code
    ))?;
    account.finish_login(&device).await.map_err(failed)?;
    say(format_args!("Logged in to {name}."))?;
    match account.models().await {
        Ok(models) if models.is_empty() => {
            say(format_args!("To use it, set `model` under [agent] to \"{name}/MODEL\"."))?;
        }
        Ok(models) => {
            say(format_args!(
                "To use it, set `model` under [agent] to one of:\n{}",
                models.join("\n")
            ))?;
        }
        Err(error) => note("warning", format_args!("its models are not listed: {}", error.detail)),
    }
    Ok(())
}

pub(crate) async fn log_out(args: Args, target: &Target) -> anyhow::Result<()> {
    let account = account(args, target).await?;
    let name = account.provider();
    let failed = |error: ModelError| anyhow!("could not log out of {name}: {}", error.detail);
    if let Err(error) = account.log_out().await.map_err(failed)? {
        note("warning", format_args!("its token is deleted, but not revoked: {}", error.detail));
    }
    Ok(say(format_args!("Logged out of {name}."))?)
}

/// A warning for each provider of `models` that takes a login and has none.
pub(crate) async fn missing(
    models: &BTreeSet<String>,
    config: &Config,
    target: &Target,
) -> anyhow::Result<Vec<String>> {
    let (store, mut warnings) = (dormouse_app::login_store(&target.stores), Vec::new());
    let is_used = |name: &&str| models.iter().any(|it| it.split('/').next() == Some(name));
    for name in login::providers().filter(is_used) {
        if let Some(account) = Account::of_provider(name, &config.providers, &store)?
            && !account.has_login().await?
        {
            let stack = target.stack().map(|it| format!(" --stack {it}")).unwrap_or_default();
            let advice = format!("run `dormouse{stack} login {name}`");
            warnings.push(format!("there is no login for {name}: {advice}"));
        }
    }
    Ok(warnings)
}

async fn account(args: Args, target: &Target) -> anyhow::Result<Account> {
    let given = args.provider.unwrap_or_default();
    let is_meant = |name: &&str| *name == given || name.ends_with(&format!("_{given}"));
    let Some(name) = login::providers().find(is_meant) else {
        let names = Vec::from_iter(login::providers()).join(" or ");
        bail!("name {names}. Other providers take a key, and MCP servers `dormouse mcp login`.");
    };
    let config = target.stores.config.load().await?;
    config::warn(&config);
    Account::of_provider(name, &config.providers, &dormouse_app::login_store(&target.stores))?
        .with_context(|| {
            format!("[providers.{name}] names a proxy with `type`, so it takes no login")
        })
}
