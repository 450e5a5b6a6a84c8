//! `usage`.

use dormouse_core::Language;
use dormouse_core::budget::Report;
use dormouse_core::ids::Scope;

use crate::output::{Format, say, say_json};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many days to cover, up to today
    #[arg(
        long,
        default_value_t = Report::DEFAULT_DAYS,
        value_parser = clap::value_parser!(u16).range(1..=i64::from(Report::MAX_DAYS)),
    )]
    days: u16,
    #[command(flatten)]
    format: Format,
}

pub(crate) async fn show(args: Args, target: &Target) -> anyhow::Result<()> {
    let config = target.stores.config.load().await?;
    let (budget, zone) = (dormouse_app::budget(&config), target.stores.zone(&config));
    let report = Report::read(&target.stores.services, &budget, &zone, &Scope::Owner, args.days);
    let report = report.await?;
    Ok(if args.format.json {
        say_json(&report.json())
    } else {
        say(report.text(Language::English))
    }?)
}
