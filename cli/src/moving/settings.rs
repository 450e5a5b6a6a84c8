//! Restores an archive's config, and says what is still needed.

use dormouse_config::{Adopted, CONFIG_FILE, Config, ConfigError};
use dormouse_core::ports::{Expect, FilePath};

use super::listed;
use crate::target::Target;

/// Gives the lines to show.
pub(super) async fn restore(text: Option<&str>, target: &Target) -> anyhow::Result<Vec<String>> {
    let Some(text) = text else { return Ok(Vec::new()) };
    let store = &target.stores.config;
    let own = store.read().await?;
    // A stack's file cannot be edited in place, so it gets only what loads.
    if target.home.is_some() && own.as_ref().is_none_or(|own| own.bytes == text) {
        if own.is_none() {
            let path = FilePath::new(CONFIG_FILE)?;
            store.files.put(&path, text.to_owned().into(), Expect::Absent).await?;
        }
        return Ok(vec![match store.load().await {
            Ok(_) => format!("Its config is now {}.", store.label),
            Err(ConfigError::Mistakes(needs)) => format!(
                "Secrets were not carried. Before the agent can start, write each value below into \
                 the config, or a ${{VARIABLE}} for it; `connect` does so for a channel. Remove a table that you do not need.{}",
                String::from_iter(needs.iter().map(|need| format!("\n  {need}")))
            ),
            Err(error) => return Err(error.into()),
        }]);
    }

    let judge = |config: &Config| {
        let checked = config.named_models().into_iter();
        let checked =
            checked.map(|(_, name)| (name, dormouse_app::check_model(name, config, store.env)));
        let unusable = checked.filter(|(_, checked)| checked.is_err());
        unusable.map(|(name, _)| format!("the provider of {name} is not set up here")).collect()
    };
    let lines = match store.adopt(text, target.home.is_none(), &judge).await {
        Ok(adopted) => describe(&adopted, target),
        Err(mistake @ ConfigError::Mistakes(_)) => {
            vec![format!("None of the archive's settings were added: {mistake}")]
        }
        Err(error) => return Err(error.into()),
    };
    Ok(lines)
}

fn describe(
    Adopted { added, unconnected, kept, held_back }: &Adopted,
    target: &Target,
) -> Vec<String> {
    let mut lines = Vec::new();
    if !added.is_empty() {
        lines.push(format!("Added to {}: {}.", target.stores.config.label, listed(added)));
    }
    if !kept.is_empty() {
        lines.push(format!("Kept as they are set here, not as in the archive: {}.", listed(kept)));
    }
    for name in unconnected {
        lines.push(format!("Channel {name} is off, and its jobs wait, until you `connect` it."));
    }
    if !held_back.is_empty() {
        let how =
            if target.home.is_some() { "by hand" } else { "with `config pull` and `config push`" };
        lines.push(format!(
            "These settings do not work here yet. `tar -xOzf FILE config.toml` shows them; add them {how}."
        ));
        lines.extend(held_back.iter().map(|(key, reason)| format!("  {key} ({reason})")));
    }
    lines
}
