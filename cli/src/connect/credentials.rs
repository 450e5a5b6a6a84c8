//! Credentials come from the environment or from a prompt, never from a flag, which `ps` and the
//! shell's history would show.

use std::io::{self, IsTerminal};

use dormouse_channels::setup::{Credential, Reach, Source};
use dormouse_config::{PlatformKind, Setting, process_env};
use dormouse_core::ports::Random;
use inquire::validator::MinLengthValidator;
use inquire::{Password, PasswordDisplayMode};

use crate::provider::ask::answered;

pub(super) struct Gathered {
    pub settings: Vec<(&'static str, Setting)>,
    /// The variables of those that are neither stored nor given.
    pub missing: Vec<String>,
}

fn variable(kind: PlatformKind, key: &str) -> String {
    format!("DORMOUSE_{}_{key}", kind.name()).to_uppercase()
}

fn from_env(kind: PlatformKind, key: &str) -> Option<String> {
    process_env(&variable(kind, key)).filter(|value| !value.trim().is_empty())
}

pub(super) fn help() -> String {
    let of = |kind| {
        let reaches = [Reach::Webhook(String::new()), Reach::Laptop, Reach::Stack];
        let all = reaches.iter().flat_map(dormouse_channels::guide(kind).credentials);
        let asked = all.filter(|credential| credential.source != Source::Generated);
        asked.map(|it| variable(kind, it.key)).collect::<std::collections::BTreeSet<_>>()
    };
    let variables: Vec<_> = PlatformKind::ALL.into_iter().flat_map(of).collect();
    format!(
        "It asks for each credential unless its variable is set:\n  {}\n\n\
         DORMOUSE_APP_PROXY, such as DORMOUSE_QQ_PROXY, gives the channel an outbound proxy, for an \
         app that takes calls only from a fixed address.",
        variables.join("\n  ")
    )
}

/// A credential that `is_stored` under its key, and is not given, stays as it is.
pub(super) fn gather(
    kind: PlatformKind,
    wanted: &[Credential],
    is_stored: impl Fn(&str) -> bool,
    random: &(dyn Random + 'static),
) -> anyhow::Result<Gathered> {
    let (mut settings, mut missing) = (Vec::new(), Vec::new());
    for credential in wanted {
        let is_known = is_stored(credential.key);
        let given = match from_env(kind, credential.key) {
            Some(value) => value,
            None if credential.source == Source::Generated && is_known => continue,
            None if credential.source == Source::Generated => (0..4).map(|_| random.id()).collect(),
            None if io::stdin().is_terminal() => ask(credential, is_known)?,
            None => String::new(),
        };
        match given.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') {
            "" if is_known => {}
            "" => missing.push(variable(kind, credential.key)),
            value if credential.source != Source::Plain => {
                settings.push((credential.key, Setting::Secret(value.into())));
            }
            value => settings.push((credential.key, Setting::Text(value.into()))),
        }
    }
    // Its address may hold a password.
    settings.extend(from_env(kind, "proxy").map(|it| ("proxy", Setting::Secret(it.trim().into()))));
    Ok(Gathered { settings, missing })
}

fn ask(credential: &Credential, is_known: bool) -> anyhow::Result<String> {
    let question = format!("{}:", credential.label);
    let prompt = Password::new(&question).without_confirmation();
    let prompt = match credential.source != Source::Plain {
        true => prompt.with_display_mode(PasswordDisplayMode::Masked),
        false => prompt.with_display_mode(PasswordDisplayMode::Full).with_formatter(&str::to_owned),
    };
    let prompt = match is_known {
        true => prompt.with_help_message("Enter keeps the stored one"),
        false => prompt.with_validator(MinLengthValidator::new(1).with_message("Paste it here")),
    };
    answered(prompt.prompt())
}
