//! Adding settings to the config. One that is there stays, and one that would not work stays out.

use dormouse_config::Config;
use dormouse_core::ids::Scope;
use dormouse_core::import::{Importer, Outcome};
use dormouse_host::Stores;
use dormouse_nanobot::Setting;

use super::report::{Report, SETTINGS};
use crate::target::Target;

/// Gives the people who were listed in a table that is not added, since there is one already.
pub(super) async fn add<'a>(
    settings: &'a [Setting],
    target: &Target,
    importer: &mut Importer,
    report: &mut Report,
    dry_run: bool,
) -> anyhow::Result<Vec<&'a Scope>> {
    let judge = |config: &Config| mistakes(config, &target.stores);
    let mut draft = target.stores.config.draft(&judge).await?;
    let (mut added, mut unlisted) = (Vec::new(), Vec::new());
    for setting in settings {
        let Setting { name, path, value, appends, extras, listed, command } = setting;
        if !appends && importer.knows_setting(name) {
            report.count(SETTINGS, Outcome::Known, name);
        } else if !appends && draft.has(path) {
            report.keep(name);
            unlisted.extend(listed);
            continue;
        } else if let Err(reason) = draft.add(path, value).await? {
            report.refuse_setting(name, &reason);
        } else {
            report.add_setting(name, command.as_deref());
            added.push(name);
        }
        if !draft.has(path) {
            continue;
        }
        for extra in extras.iter().filter(|extra| !importer.knows_setting(&extra.name)) {
            if draft.has(&extra.path) {
                report.keep(&extra.name);
            } else if let Err(reason) = draft.add(&extra.path, &extra.value).await? {
                report.refuse_setting(&extra.name, &reason);
            } else {
                if importer.knows_setting(name) {
                    report.add_setting(&extra.name, None);
                }
                added.push(&extra.name);
            }
        }
    }
    if !dry_run {
        draft.store().await?;
    }
    for name in added {
        importer.note_setting(name).await?;
    }
    Ok(unlisted)
}

/// What `config check` finds besides the file's own mistakes.
fn mistakes(config: &Config, stores: &Stores) -> Vec<String> {
    let env = stores.config.env;
    let models = config.named_models().into_iter().filter_map(|(key, name)| {
        let error = dormouse_providers::check(name, &config.providers, &env).err()?;
        Some(config.problem(&key, error.to_string()))
    });
    let problems = models
        .chain(dormouse_app::check_images(config, env).err())
        .chain(dormouse_app::check_transcription(config, stores, "").err());
    problems.map(|problem| problem.without_place()).collect()
}
