//! `deploy`: from AWS credentials to an agent that answers, and later to a newer version of it.

mod adoption;
pub(crate) mod channels;
mod checks;
mod model;
mod progress;
mod sam;

use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use dormouse_admin::{Account, Stack};
use dormouse_config::Setting;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::output::{note, say};
use crate::target::{Place, Target};
use crate::{connect, open, provider};
use adoption::Adoption;
pub(crate) use checks::{account, is_idle};
pub(crate) use progress::{step, working};
use sam::Sam;

const DEFAULT_STACK: &str = "dormouse";
const CONCURRENCY: &str = "AgentConcurrency";

#[derive(clap::Args)]
#[command(after_help = "The stack is `dormouse` unless --stack names another. The region and the \
    credentials come from the usual AWS variables and profiles. On an upgrade, what is not given \
    stays as it is.")]
pub(crate) struct Args {
    /// The checkout or unpacked archive [default: this program's folder, else the current one]
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    #[command(flatten)]
    model: provider::Args,
    /// The agent's time zone, such as Europe/Paris [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = crate::init::zone)]
    timezone: Option<String>,
    /// Who is told of dead letters, a stuck queue and errors; "" for nobody
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    alarm_email: Option<String>,
    /// How many turns may run at once [default: by the account's Lambda quota]
    #[arg(long, value_name = "TURNS", value_parser = clap::value_parser!(u32).range(2..=1000))]
    concurrency: Option<u32>,
    /// How long one invocation of the agent may last [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(10..=900))]
    timeout: Option<u32>,
    /// All the chat apps to have besides Telegram, Slack and Feishu, such as discord,email; "" for
    /// none. `connect` adds one by itself
    #[arg(long, value_name = "APPS", value_parser = channels::list)]
    channels: Option<String>,
    #[command(flatten)]
    adoption: adoption::Args,
    /// Try a region that is known to lack something, in case it has gained it
    #[arg(long)]
    any_region: bool,
    /// Ask nothing, and open no browser
    #[arg(short, long)]
    yes: bool,
    /// Show all that SAM prints
    #[arg(short, long)]
    verbose: bool,
}

fn address(text: &str) -> Result<String, &'static str> {
    // Others would need quoting on their way through SAM.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
    let is_address = text.split_once('@').is_some_and(|(name, host)| {
        let has_parts = !name.is_empty() && host.trim_matches('.').contains('.');
        has_parts && name.chars().chain(host.chars()).all(is_plain)
    });
    let accepted = (text.is_empty() || is_address).then(|| text.to_owned());
    accepted.ok_or("expected an address such as me@example.com")
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<()> {
    let name = place.stack.as_deref().unwrap_or(DEFAULT_STACK);
    let place = place.with_stack(name);
    let asks = !args.yes && stdin().is_terminal() && stderr().is_terminal();

    ensure!(!args.model.has_stray_address(), "--api-base needs --model, which names its provider");
    let sam = Sam::find(args.from.as_deref(), args.verbose)?;
    step("Tools", sam.check_tools().await?);
    let (account, id) = account().await?;
    let region = account.region();
    step("Account", format_args!("{id}, in {region}"));
    checks::region(region, args.any_region)?;
    let found = account.stack(name).await?;
    if let Some(stack) = &found {
        checks::is_idle(name, stack)?;
        checks::can_be_updated(name, stack)?;
    }
    let live = found.as_ref().filter(|stack| !stack.never_worked());
    let parameters = parameters(&args, &account, live).await;
    let adoption = Adoption::plan(&args.adoption, &account, name, live).await?;
    let existing = match live {
        Some(stack) if stack.parameters.contains_key(CONCURRENCY) => Some(place.target().await?),
        _ => None,
    };
    // An adopted config, which may hold the key, can be read only once the stack is there.
    let mut chosen = match adoption.is_some() {
        true => Vec::new(),
        false => model::check(&args.model, existing.as_ref(), asks).await?,
    };

    let verb = if live.is_some() { "Upgrade" } else { "Create" };
    let question = format!("{verb} the stack `{name}` in account {id}, {region}?");
    ensure!(
        !asks || provider::ask::yes(&question).unwrap_or(false),
        "cancelled; nothing was changed"
    );

    let template = sam.build().await?;
    if found.as_ref().is_some_and(Stack::never_worked) {
        working("Clearing a first attempt that failed", account.delete_stack(name)).await?;
    }
    if let Some(adoption) = &adoption {
        adoption.carry_out(&account, name, &sam.template).await?;
    }
    let unmarked = adoption::make_way_for_the_mark(&account, name).await?;
    let began = Timestamp::now();
    if let Err(error) = sam.deploy(&template, name, region, &parameters).await {
        if let Some(data) = &unmarked
            && let Err(error) = account.mark(name, data).await
        {
            note("warning", format_args!("only the stack now leads to its data: {error}"));
        }
        let reasons = account.failures(name, began).await.unwrap_or_default();
        let cause = if reasons.is_empty() { error.to_string() } else { reasons.join("\n") };
        return Err(anyhow!("{cause}\nthe deployment failed and no data was lost; run this again"));
    }
    step(
        "Stack",
        format_args!("`{name}` is {}", if live.is_some() { "up to date" } else { "created" }),
    );
    if let Some(address) = args.alarm_email.as_ref().filter(|it| !it.is_empty()) {
        step("Alarms", format_args!("go to {address}, once the link that AWS mails is followed"));
    }

    let target = place.target().await?;
    let unfinished = "the stack is deployed, but its settings are not finished";
    set_zone(args.timezone, &target).await.context(unfinished)?;
    if adoption.is_some() {
        chosen = model::check(&args.model, Some(&target), asks).await.context(unfinished)?;
    }
    let inherits = existing.is_none() && args.channels.is_none();
    channels::settle(name, &target, inherits).await.context(unfinished)?;
    let answers = model::settle(&args.model, chosen, &target, asks).await;
    next_steps(name, &target, existing.is_none(), asks).await?;
    say("\nThe web app:")?;
    open::link(&target, asks).await?;
    answers
}

/// Those that are left out keep their values, or else take the template's.
async fn parameters(args: &Args, account: &Account, live: Option<&Stack>) -> Vec<String> {
    let current = live.and_then(|stack| stack.parameters.get(CONCURRENCY)?.parse().ok());
    let turns = checks::concurrency(account, args.concurrency.or(current)).await;
    let given = [
        turns.map(|turns| format!("{CONCURRENCY}={turns}")),
        args.timeout.map(|seconds| format!("AgentTimeout={seconds}")),
        args.alarm_email.as_ref().map(|address| format!("AlarmEmail=\"{address}\"")),
        args.channels.as_ref().map(|list| format!("{}=\"{list}\"", channels::PARAMETER)),
    ];
    given.into_iter().flatten().collect()
}

/// Unless one is `given`, a stack keeps its zone, wherever the laptop has travelled to.
async fn set_zone(given: Option<String>, target: &Target) -> anyhow::Result<()> {
    let store = &target.stores.config;
    let name_of = |zone: TimeZone| zone.iana_name().map(str::to_owned);
    let current = store.load().await?.agent.timezone.and_then(name_of);
    let Some(zone) = given.or(current.clone()).or_else(|| name_of(TimeZone::system())) else {
        note("warning", "this machine's time zone has no name, so UTC applies; give --timezone");
        return Ok(());
    };
    if current.as_ref() != Some(&zone) {
        let setting = provider::at(&["agent", "timezone"], Setting::Text(zone.clone()));
        store.edit_for_deploy(&[setting]).await?.store().await?;
    }
    step("Time zone", zone);
    Ok(())
}

async fn next_steps(name: &str, target: &Target, is_new: bool, asks: bool) -> anyhow::Result<()> {
    let channels = target.stores.config.load().await?.channels;
    let connect = format!("dormouse --stack {name} connect");
    if channels.is_empty() {
        let connected = match asks {
            true => connect::offer(target).await,
            false => Ok(false),
        };
        if !connected
            .inspect_err(|error| note("warning", format_args!("{error:#}")))
            .unwrap_or(false)
        {
            say(format_args!(
                "\nTo add a chat app (`dormouse connect --help` lists them):\n  {connect} telegram"
            ))?;
        }
    } else if is_new {
        say("\nThe webhooks have new addresses. These set them, with the stored credentials:")?;
        for (channel, settings) in channels {
            let kind = settings.platform.kind().name();
            let named = if channel == kind { String::new() } else { format!(" --name {channel}") };
            say(format_args!("  {connect} {kind}{named}"))?;
        }
    }
    Ok(())
}
