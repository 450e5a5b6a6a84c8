//! `doctor`: tries every part of an installation at once, and says how to mend what fails.

mod agent;
mod channels;
mod finding;
mod records;
mod settings;

use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;
use dormouse_config::Config;
use dormouse_core::overview::Overview;
use futures::StreamExt;
use futures::stream::FuturesOrdered;
use serde_json::json;
use tokio::time::timeout;
use url::Url;

use self::finding::{Finding, Subject, Verdict};
use crate::connect::web_address;
use crate::open::running_address;
use crate::output::{Format, counted, say, say_json};
use crate::target::{Place, Target};

/// For a check whose own limits do not hold, as when storage hangs.
const LAST_RESORT: Duration = Duration::from_secs(150);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only these checks
    #[arg(long, value_name = "CHECK", value_delimiter = ',')]
    only: Vec<Check>,
    /// Leave these out, such as `model`, which costs a call, or `tick`, which can take a minute
    #[arg(long, value_name = "CHECK", value_delimiter = ',', hide_possible_values = true)]
    skip: Vec<Check>,
    /// The public address that was given to `connect`, if any
    #[arg(long, value_parser = web_address)]
    url: Option<Url>,
    #[command(flatten)]
    format: Format,
}

/// In the order in which they are shown, the slow ones last.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Check {
    Config,
    Replies,
    Schedules,
    Channels,
    Mcp,
    Queue,
    Model,
    Tick,
}

/// What the checks share.
struct Patient {
    target: Target,
    /// What loads in spite of mistakes, if the file can be read at all.
    salvaged: Option<Config>,
    /// `None` if it has a mistake, since its addresses may then not be what its owner wrote.
    config: Option<Config>,
    /// Where `serve` listens, if this is a home and it is running.
    serve: Option<String>,
    public_url: Option<Url>,
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let Args { only, skip, url, format } = args;
    let mut findings = Vec::new();
    let mut show = |found: Vec<Finding>| -> std::io::Result<()> {
        found.iter().filter(|_| !format.json).try_for_each(say)?;
        findings.extend(found);
        Ok(())
    };
    let admitted = timeout(LAST_RESORT, Patient::admit(place, url)).await;
    match admitted.unwrap_or_else(|_| Err(anyhow::anyhow!("it does not answer"))) {
        Ok(patient) => {
            let is_wanted =
                |it: &&Check| (only.is_empty() || only.contains(it)) && !skip.contains(it);
            let checks = Check::value_variants().iter().filter(is_wanted);
            let mut running = FuturesOrdered::from_iter(checks.map(|check| patient.check(*check)));
            while let Some(found) = running.next().await {
                show(found)?;
            }
        }
        Err(error) => {
            let remedy = storage_remedy(place.stack.is_some());
            show(vec![Subject("storage").fail(format_args!("{error:#}"), remedy)])?;
        }
    }

    let count = |verdict| findings.iter().filter(|it| it.verdict == verdict).count();
    let (failures, warnings) = (count(Verdict::Fail), count(Verdict::Warn));
    if format.json {
        let checks = Vec::from_iter(findings.iter().map(Finding::json));
        say_json(&json!({ "ok": failures == 0, "checks": checks }))?;
    } else if failures + warnings == 0 {
        say("\nNothing is wrong.")?;
    } else {
        let failures = counted(failures, "failure", "failures");
        say(format_args!("\n{failures}, {}.", counted(warnings, "warning", "warnings")))?;
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Patient {
    async fn admit(place: &Place, public_url: Option<Url>) -> anyhow::Result<Self> {
        let target = place.target().await?;
        let store = &target.stores.config;
        let (config, salvaged) = tokio::join!(store.load(), store.salvage());
        let serve = if target.home.is_some() { running_address(&target).await? } else { None };
        Ok(Self { salvaged: salvaged.ok(), config: config.ok(), serve, public_url, target })
    }

    async fn check(&self, check: Check) -> Vec<Finding> {
        let name = check.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default();
        let subject = Subject(&name);
        let examining = async {
            match check {
                Check::Config => Ok(self.config_file(subject).await),
                Check::Replies => self.replies(subject).await,
                Check::Schedules => self.schedules(subject).await,
                Check::Channels => self.channels(subject).await,
                Check::Mcp => Ok(self.mcp(subject).await),
                Check::Queue => Ok(vec![self.queue(subject).await?]),
                Check::Model => Ok(vec![self.model(subject).await?]),
                Check::Tick => Ok(vec![self.tick(subject).await?]),
            }
        };
        let remedy = storage_remedy(self.target.stack().is_some());
        match timeout(LAST_RESORT, examining).await {
            Ok(Ok(findings)) => findings,
            Ok(Err(error)) => vec![subject.fail(format_args!("{error:#}"), remedy)],
            Err(_) => vec![subject.fail("the check did not end in time", remedy)],
        }
    }

    /// Whether something should be taking doorbells.
    fn has_worker(&self) -> bool {
        self.target.stack().is_some() || self.serve.is_some()
    }

    /// A command line for this installation, in backticks.
    fn command(&self, arguments: &str) -> String {
        format!("{}{arguments}`", self.program())
    }

    /// How such a line starts.
    fn program(&self) -> String {
        let stack = self.target.stack().map(|name| format!("--stack {name} "));
        format!("`dormouse {}", stack.unwrap_or_default())
    }

    fn overview(&self) -> Overview {
        let stores = self.target.stores.clone();
        let channels = self.salvaged.iter().flat_map(|config| config.channels.keys().cloned());
        Overview::new(
            stores.services,
            stores.files,
            dormouse_app::BUILTIN_FILES,
            channels.collect(),
        )
    }
}

fn storage_remedy(is_stack: bool) -> &'static str {
    match is_stack {
        true => "Check the network, and that your AWS credentials are valid and may use the stack.",
        false => "Check that the home can be read and written, and that its disk has room.",
    }
}
