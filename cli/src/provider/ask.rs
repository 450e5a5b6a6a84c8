//! The questions, for a terminal.

use anyhow::bail;
use dormouse_config::Config;
use dormouse_providers::{Offer, offers};
use inquire::error::InquireResult;
use inquire::validator::{MinLengthValidator, Validation};
use inquire::{Confirm, InquireError, Password, PasswordDisplayMode, Select, Text};

use super::{Choice, filled};
use crate::connect::web_address;

pub(crate) fn answered<T>(answer: InquireResult<T>) -> anyhow::Result<T> {
    match answer {
        Err(InquireError::OperationCanceled | InquireError::OperationInterrupted) => {
            bail!("cancelled; nothing was stored")
        }
        answer => Ok(answer?),
    }
}

pub(crate) fn yes(question: &str) -> anyhow::Result<bool> {
    answered(Confirm::new(question).with_default(true).prompt())
}

/// Asks until `parse` takes the answer. Enter gives `usual`.
pub(crate) fn parsed<T: 'static>(
    question: &str,
    usual: Option<&str>,
    parse: fn(&str) -> Result<T, &'static str>,
) -> anyhow::Result<T> {
    let check = move |text: &str| {
        Ok(parse(text.trim())
            .map_or_else(|why| Validation::Invalid(why.into()), |_| Validation::Valid))
    };
    let prompt = Text { default: usual, ..Text::new(question).with_validator(check) };
    parse(answered(prompt.prompt())?.trim()).map_err(anyhow::Error::msg)
}

/// The menu starts at the provider of `at_hand`, the model that there is a key for.
pub(super) fn choice(
    config: &Config,
    at_hand: Option<&str>,
    deployed: bool,
) -> anyhow::Result<Choice> {
    // A stack cannot reach a server on this machine.
    let is_usable =
        |it: &Offer| !(it.takes_login || deployed && it.is_local && it.address.is_some());
    let mut offers = Vec::from_iter(offers().filter(is_usable));
    let found = at_hand.and_then(|model| model.split('/').next());
    offers.sort_by_key(|offer| Some(offer.name) != found);
    let label = |offer: &Offer| match offer.name {
        name if Some(name) == found => format!("{name} (credentials found)"),
        "custom" => "custom (any OpenAI-compatible server)".to_owned(),
        name if offer.is_local => format!("{name} (on this machine)"),
        name => name.to_owned(),
    };
    let menu = Select::new("Provider:", offers.iter().map(label).collect()).with_page_size(9);
    let picked = answered(menu.raw_prompt())?.index;
    let Some(offer) = offers.get(picked) else { bail!("no provider was chosen") };

    let present = config.providers.get(offer.name).and_then(|table| table.api_base.as_ref());
    let usual = present.map(|url| url.as_str()).or(offer.address);
    let needs_address = offer.is_local || (offer.address.is_none() && offer.name != "bedrock");
    let api_base = needs_address.then(|| parsed("Address of its API:", usual, web_address));
    let name =
        |text: &str| filled(Some(text.to_owned())).ok_or("name one of the provider's models");
    let model = format!("{}/{}", offer.name, parsed("Model:", offer.default_model, name)?);
    Ok(Choice { model, provider: offer.name.to_owned(), api_base: api_base.transpose()? })
}

/// `on_enter` says what an empty answer does, if one will do.
pub(super) fn key(provider: &str, on_enter: Option<&str>) -> anyhow::Result<Option<String>> {
    let question = format!("API key for {provider}:");
    let prompt = Password::new(&question).without_confirmation();
    let prompt = match on_enter {
        Some(help) => prompt.with_help_message(help),
        None => prompt.with_validator(MinLengthValidator::new(1).with_message("Paste it here")),
    };
    Ok(filled(Some(answered(prompt.with_display_mode(PasswordDisplayMode::Masked).prompt())?)))
}
