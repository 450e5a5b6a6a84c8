//! `config pull`.

use anyhow::{Context, bail, ensure};
use dormouse_config::{CONFIG_FILE, ConfigError};
use dormouse_core::ports::{Expect, FilePath};
use dormouse_core::text;

use super::listed;
use super::marks::{Mark, Marks};
use crate::home::Home;
use crate::output::{note, say};
use crate::target::Target;

/// Notes that the home's config, as it now is, holds nothing that the stack lacks.
pub(crate) async fn mark_shared(home: &Home, stack: &Target) -> anyhow::Result<()> {
    let file = home.stores.config.read().await?;
    let mark = file.map(|file| Mark::new(text::digest(file.bytes), None));
    Marks::new(home, stack).await?.set(&FilePath::new(CONFIG_FILE)?, mark).await
}

pub(crate) async fn run(home: &Home, stack: &Target, force: bool) -> anyhow::Result<()> {
    let (ours, theirs) = (&home.stores.config, &stack.stores.config);
    let (pull, afresh) = match ours.pull(theirs, false).await {
        Err(ConfigError::Mistakes(_)) if force => (ours.pull(theirs, true).await?, true),
        other => (other?, false),
    };
    let pull = pull.with_context(|| format!("there is no {}, so nothing to pull", theirs.label))?;
    let mark = Marks::new(home, stack).await?.get(&FilePath::new(CONFIG_FILE)?).await?;
    let old = pull.old.as_ref().map(|old| (text::digest(&old.bytes), old.bytes.clone()));
    let is_edited = old.as_ref().map(|old| &old.0) != mark.as_ref().map(|mark| &mark.digest);
    ensure!(
        force || !is_edited || pull.replaced.is_empty(),
        "{} has edits that were never pushed, and a pull would change or remove {}. --force does \
         so and keeps a copy of the file; or pull into another folder with --home",
        ours.label,
        listed(&pull.replaced)
    );
    if !pull.shadowed.is_empty() {
        let hazard = format!(
            "this home stores another secret than the stack's for {}, and `config push` would send it",
            listed(&pull.shadowed)
        );
        if !force {
            bail!("{hazard}. Pull into another folder with --home, or give --force");
        }
        note("warning", hazard);
    }

    let is_lossy = afresh || !pull.replaced.is_empty();
    if let Some((digest, bytes)) = old.filter(|_| is_lossy) {
        let copy = FilePath::new(format!("{CONFIG_FILE}.{}.old", text::prefix(&digest, 8)))?;
        ours.files.put(&copy, bytes, Expect::Any).await?;
        say(format_args!("The file as it was is {}.", home.path().join(copy.as_str()).display()))?;
    }
    if is_lossy || !pull.added.is_empty() || pull.old.is_none() {
        pull.store().await?;
        say(format_args!("Pulled into {}. Secrets stay in the stack.", ours.label))?;
    } else {
        say(format_args!("{} already has the stack's settings.", ours.label))?;
    }
    for (label, keys) in [("Added", &pull.added), ("Changed or removed", &pull.replaced)] {
        if !keys.is_empty() && pull.old.is_some() {
            say(format_args!("{label}: {}.", listed(keys)))?;
        }
    }
    if !pull.blanked.is_empty() {
        let keys = listed(&pull.blanked);
        note(
            "warning",
            format_args!("the stack's file has {keys} in the clear; set each here before you push"),
        );
    }
    mark_shared(home, stack).await
}
