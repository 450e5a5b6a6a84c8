//! `init`: a model, a time zone and a budget for a home. Nothing is stored until all are known.

use std::io::{self, IsTerminal};

use dormouse_config::{Config, Setting};
use jiff::tz::TimeZone;

use crate::config;
use crate::home::Home;
use crate::output::say;
use crate::provider::{self, ask, at};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    provider: provider::Args,
    /// An IANA name, such as Europe/Berlin [default: the config's, else this machine's]
    #[arg(long, value_name = "ZONE", value_parser = zone)]
    timezone: Option<String>,
    /// The most that models may cost in a day [default: the config's, else 5]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    daily_usd: Option<f64>,
    /// Ask nothing, as when there is no terminal
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn zone(name: &str) -> Result<String, &'static str> {
    let zone = TimeZone::get(name).ok();
    let name = zone.as_ref().and_then(TimeZone::iana_name).map(str::to_owned);
    name.ok_or("expected an IANA name, such as Europe/Berlin")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok().filter(|amount: &f64| *amount >= 0.0);
    amount.ok_or("expected a number of dollars such as 2.50, or inf for no limit")
}

pub(crate) async fn run(args: Args, home: Home) -> anyhow::Result<()> {
    let asks = !args.yes && io::stdin().is_terminal() && io::stderr().is_terminal();
    let store = &home.stores.config;
    let before = store.salvage().await?;
    let mut settings = provider::propose(&args.provider, &home.stores, asks).await?;

    let written = before.agent.timezone.as_ref().and_then(TimeZone::iana_name);
    let present = home.stores.zone(&before).iana_name().and_then(|name| zone(name).ok());
    let timezone = match args.timezone {
        None if asks => Some(ask::parsed("Time zone:", present.as_deref(), zone)?),
        given => given.or(present),
    };
    if let Some(name) = timezone.filter(|name| Some(name.as_str()) != written) {
        settings.push(at(&["agent", "timezone"], Setting::Text(name)));
    }

    let present = daily_usd(&before);
    let limit = match args.daily_usd {
        None if asks => {
            ask::parsed("Daily budget in US dollars:", Some(&present.to_string()), dollars)?
        }
        given => given.unwrap_or(present),
    };
    if limit != present {
        settings.push(at(&["budget", "daily_usd"], Setting::Number(limit)));
    }

    let edit = store.edit(&settings).await?;
    config::warn(&edit.config);
    let summary = summary(&edit.config, &home);
    let has_key = settings.iter().any(|(_, setting)| matches!(setting, Setting::Secret(_)));
    if settings.is_empty() {
        return Ok(say(format_args!("{} is unchanged.\n{summary}", store.label))?);
    }
    edit.store().await?;
    let key = if has_key { " The key is in the home's secret store, not in the file." } else { "" };
    Ok(say(format_args!("Saved {}.{key}\n{summary}", store.label))?)
}

fn daily_usd(config: &Config) -> f64 {
    match config.budget.daily.microdollars {
        u64::MAX => f64::INFINITY,
        microdollars => microdollars as f64 / 1e6,
    }
}

fn summary(config: &Config, home: &Home) -> String {
    let name = config.agent.model.as_deref().unwrap_or_default();
    let model = dormouse_app::check_model(name, config, home.stores.config.env);
    let model = model.unwrap_or_else(|_| name.to_owned());
    format!(
        "Model:     {model}\nBudget:    {}\nTime zone: {}\n\nNext:\n  \
         dormouse                    chat in this terminal\n  \
         dormouse connect telegram   add a chat app (--help lists them)\n  \
         dormouse serve              run chat apps, schedules and the web app\n  \
         dormouse doctor             check that it all works",
        dormouse_app::budget(config).describe([model.as_str()].into_iter()),
        home.stores.zone(config).iana_name().unwrap_or("this machine's"),
    )
}
