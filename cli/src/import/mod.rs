//! `import nanobot`: another agent's folder, added to a home or a stack.

mod owners;
mod report;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use dormouse_config::process_env;
use dormouse_core::ids::Scope;
use dormouse_core::import::{Importer, Outcome, beside};
use dormouse_nanobot::{Nanobot, Options, job_name};
use jiff::tz::TimeZone;

use self::report::Report;
use crate::target::{Place, Target};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Bring over nanobot's config, memory, skills, chats, jobs and pairings
    #[command(after_help = "It never changes DIR or replaces what is here, and can be run again.")]
    Nanobot(Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// nanobot's folder, usually ~/.nanobot, or a copy of it
    dir: PathBuf,
    /// Your account in a chat app, such as telegram:5100000001, or `terminal` for none. It can be
    /// repeated [default: ask, or with no terminal to ask in, none]
    #[arg(long, value_name = "CHANNEL:ID", value_parser = owners::parse)]
    owner: Vec<String>,
    /// nanobot's workspace, if it is not in DIR
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(Command::Nanobot(args): Command, place: &Place) -> anyhow::Result<()> {
    let Args { dir, owner, workspace, dry_run } = args;
    let (for_stack, clock_zone) = (place.stack.is_some(), TimeZone::system());
    let options = Options { workspace, for_stack, env: process_env, clock_zone };
    let mut nanobot = Nanobot::read(&dir, &options).map_err(|reason| anyhow!(reason))?;
    if !for_stack {
        keep_apart(&place.home_path()?, &nanobot.sources)?;
    }
    let scratch = tempfile::tempdir()?;
    let target = match dry_run {
        true => place.target_to_read(scratch.path()).await?,
        false => place.target().await?,
    };
    let stores = &target.stores;
    let mut importer =
        Importer::open(stores.services.clone(), stores.files.clone(), dry_run).await?;
    let owners = owners::settle(owner, &mut nanobot, &target, &importer).await?;

    let mut report = Report::new(std::mem::take(&mut nanobot.notes));
    let brought = bring(&nanobot, &target, &mut importer, &mut report, dry_run).await;
    brought.context("the import stopped; run it again to bring the rest")?;
    Ok(report.print(&target, &owners, dry_run)?)
}

/// Or the import would write into its own source.
fn keep_apart(home: &Path, sources: &[PathBuf]) -> anyhow::Result<()> {
    let home = std::path::absolute(home)?;
    let existing = home.ancestors().find_map(|above| Some((above, above.canonicalize().ok()?)));
    let Some((above, real)) = existing else { return Ok(()) };
    let home = real.join(home.strip_prefix(above)?);
    let overlaps = |source: &PathBuf| {
        home.starts_with(source) || source.starts_with(home.join(Scope::Owner.folder()))
    };
    ensure!(
        !sources.iter().any(overlaps),
        "the home {} overlaps nanobot's files; give another with --home",
        home.display()
    );
    Ok(())
}

async fn bring(
    nanobot: &Nanobot,
    target: &Target,
    importer: &mut Importer,
    report: &mut Report,
    dry_run: bool,
) -> anyhow::Result<()> {
    let unlisted = settings::add(&nanobot.settings, target, importer, report, dry_run).await?;
    for file in &nanobot.files {
        let outcome = match file.read() {
            Ok(bytes) => importer.file(&nanobot.id, &Scope::Owner, &file.path, bytes).await?,
            Err(reason) => Outcome::Refused(reason),
        };
        if outcome == Outcome::Beside {
            report.keep(format!("{}; nanobot's is {}", file.path, beside(&file.path)));
        }
        report.count(report::FILES, outcome, &file.path);
    }
    let added = importer.archive(&Scope::Owner, &nanobot.history).await?;
    report.add(report::HISTORY, added, nanobot.history.len() - added);
    for conversation in &nanobot.conversations {
        let (outcome, name) = (importer.conversation(conversation).await?, &conversation.session);
        if outcome == Outcome::Beside {
            report.keep(format!("The chat {name}; `recall` finds what nanobot had of it"));
        }
        report.count(report::CHATS, outcome, format_args!("The chat {name}"));
    }
    for job in &nanobot.jobs {
        report.count(report::JOBS, importer.job(job).await?, job_name(&job.id, &job.text));
    }
    for whom in nanobot.grants.iter().chain(unlisted) {
        report.count(report::PAIRINGS, importer.grant(whom).await?, whom.name());
    }
    Ok(())
}
