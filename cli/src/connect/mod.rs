//! `connect`: from a platform's credentials to a working channel with an owner.

mod credentials;
mod receipt;
mod stack;

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use dormouse_channels::feishu::LARK_API_BASE;
use dormouse_channels::setup::{Connected, Reach, Setup, Way};
use dormouse_config::{MailAccount, Platform, PlatformKind, Setting, check_channel_name};
use dormouse_core::ports::SendError;
use dormouse_core::text;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::deploy;
use crate::output::say;
use crate::target::Target;
use credentials::Gathered;

const PICKED_UP_WITHIN: Duration = Duration::from_secs(90);
const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = credentials::help())]
pub(crate) struct Args {
    #[arg(ignore_case = true, value_parser = apps())]
    app: String,
    /// The channel's name in the config, for a second bot [default: the app's]
    #[arg(long, value_parser = channel_name)]
    name: Option<String>,
    /// The public address of `serve`, or of a proxy in front of the stack. Local Telegram, Slack
    /// and Feishu can do without one
    #[arg(long, value_parser = web_address)]
    url: Option<Url>,
    /// The address of the app's API, if it is not the usual one
    #[arg(long, value_name = "URL", value_parser = web_address)]
    api_base: Option<Url>,
}

/// Feishu at another address.
const LARK: &str = "lark";

fn apps() -> Vec<&'static str> {
    [&PlatformKind::NAMES[..], &[LARK]].concat()
}

fn channel_name(name: &str) -> Result<String, &'static str> {
    check_channel_name(name).map(|()| name.to_owned())
}

pub(crate) fn web_address(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.filter(is_plain)
        .ok_or("expected an address such as https://bot.example.com, with no ? or #")
}

pub(crate) async fn run(args: Args, target: &Target) -> anyhow::Result<()> {
    let app = args.app.to_lowercase();
    let kind = PlatformKind::named(&app).unwrap_or(PlatformKind::Feishu);
    let (guide, store) = (dormouse_channels::guide(kind), &target.stores.config);
    let name = args.name.as_deref().unwrap_or(kind.name());
    if !guide.limits.is_empty() {
        say(guide.limits)?;
    }
    let reach = reach(&args, kind, name, target).await?;
    let polls = reach == Reach::Laptop;

    let known = store.salvage().await?.channels.remove(name).map(|channel| channel.platform);
    let stored = store.usable_keys(name, known.is_some()).await?;
    let is_stored = |key: &str| stored.iter().any(|it| it == key);
    let lark = (app == LARK).then(|| LARK_API_BASE.to_owned());
    let api_base = args.api_base.map(String::from).or(lark);
    let mut wanted = (guide.credentials)(&reach);
    wanted.retain(|credential| credential.key != "api_base" || api_base.is_none());
    if known.is_none() || !wanted.iter().all(|credential| is_stored(credential.key)) {
        say((guide.instructions)(&reach))?;
    }
    let Gathered { mut settings, missing } =
        credentials::gather(kind, &wanted, is_stored, &*target.stores.services.random)?;
    settings.extend(api_base.map(|url| ("api_base", Setting::Text(url))));
    if let Way::WebhookOr(flag) = guide.way {
        settings.push((flag, if polls { Setting::Flag(true) } else { Setting::Unset }));
    }
    if kind == PlatformKind::Telegram {
        settings.extend(telegram_settings(polls, is_stored("webhook_secret"), target));
    }
    if kind == PlatformKind::Email && reach == Reach::Stack {
        // A config restored from one machine still names its mailbox.
        settings.extend(MailAccount::KEYS.map(|key| (key, Setting::Unset)));
    }

    let edit = store.edit_channel(name, kind, &settings).await;
    // A channel that was written by hand may do without some.
    ensure!(
        missing.is_empty() || (known.is_some() && edit.is_ok()),
        "set {}, or run this in a terminal to be asked",
        missing.join(" and ")
    );
    let edit = edit?;
    let setup = target.stores.setup(name, &edit.channel.platform);
    // Storing comes after the check, so that a mistake leaves a working channel as it is.
    let connected = setup.connect(&reach).await;
    let mut connected = connected.map_err(|error| anyhow!("{error}\nnothing was stored"))?;
    if let (Platform::Email(email), Reach::Stack) = (&edit.channel.platform, &reach) {
        let steps = receipt::steps(name, &email.address, target).await?;
        connected.notes = format!("{}\n{steps}", connected.notes).trim_start().to_owned();
    }
    edit.store().await.context("the settings could not be stored, so run this again")?;

    let registered = register(&*setup, &reach, target).await;
    connected.notes += registered.as_deref().unwrap_or_default();
    let code = target.stores.services.owner_code(name).await?;
    say(summary(name, &connected, &code, target))?;
    registered.map(drop).map_err(|error| {
        let remedy = match (&error, target.stack()) {
            (SendError::Later { .. }, None) => "start `dormouse serve`, then run this again",
            _ => "run this again once that is mended",
        };
        anyhow!("{error}\nthe settings are stored, but no message will arrive yet; {remedy}")
    })
}

/// A stack's function may take a minute to see the settings that the platform's test needs.
async fn register(setup: &dyn Setup, reach: &Reach, target: &Target) -> Result<String, SendError> {
    let is_early = |outcome: &Result<_, _>| matches!(outcome, Err(SendError::Later { .. }));
    let mut outcome = setup.register(reach).await;
    if target.stack().is_some() && is_early(&outcome) {
        let retrying = async {
            let deadline = Instant::now() + PICKED_UP_WITHIN;
            while is_early(&outcome) && Instant::now() < deadline {
                sleep(RETRY_AFTER).await;
                outcome = setup.register(reach).await;
            }
        };
        deploy::working("Waiting for the webhook to pass the app's test", retrying).await;
    }
    outcome
}

/// Asks which app to connect, if any, and says whether one was.
pub(crate) async fn offer(target: &Target) -> anyhow::Result<bool> {
    let titles = PlatformKind::ALL.map(|kind| dormouse_channels::guide(kind).title);
    let choices = [&titles[..], &["Lark", "Not now"]].concat();
    let question = inquire::Select::new("Connect a chat app?", choices);
    let picked = question.with_page_size(titles.len() + 2).raw_prompt().ok();
    let Some(app) = picked.and_then(|it| apps().get(it.index).copied()) else { return Ok(false) };
    run(Args { app: app.into(), name: None, url: None, api_base: None }, target).await?;
    Ok(true)
}

async fn reach(
    args: &Args,
    kind: PlatformKind,
    name: &str,
    target: &Target,
) -> anyhow::Result<Reach> {
    let (app, way) = (kind.name(), dormouse_channels::guide(kind).way);
    ensure!(way != Way::Fetched || args.url.is_none(), "{app} has no webhook, so leave out --url");
    let inlet = match target.stack() {
        Some(stack) => Some(stack::inlet(stack, kind, target).await?),
        None => None,
    };
    Ok(match (&args.url, inlet) {
        (Some(url), _) => Reach::Webhook(webhook_below(url.as_str(), name)),
        (None, Some(inlet)) => inlet.webhook_url(name).map_or(Reach::Stack, Reach::Webhook),
        (None, None) if way != Way::Webhook => Reach::Laptop,
        (None, None) => bail!(
            "{app} needs a public address: give --url with the HTTPS address of a tunnel or proxy \
             that leads to `dormouse serve`, or use --stack"
        ),
    })
}

/// `base` may be the webhook's own address already.
pub(crate) fn webhook_below(base: &str, channel: &str) -> String {
    let (base, path) = (base.trim_end_matches('/'), format!("/webhooks/{channel}"));
    format!("{}{path}", base.strip_suffix(&path).unwrap_or(base))
}

/// A secret that is in use is kept, since running processes take a while to see a new one.
fn telegram_settings(
    polls: bool,
    has_secret: bool,
    target: &Target,
) -> Vec<(&'static str, Setting)> {
    let mut settings = Vec::new();
    if !polls && !has_secret {
        let secret: String = (0..4).map(|_| target.stores.services.random.id()).collect();
        settings.push(("webhook_secret", Setting::Secret(secret.into())));
    } else if !has_secret {
        // A config restored from a stack refers to one that did not come with it.
        settings.push(("webhook_secret", Setting::Unset));
    }
    settings
}

fn summary(name: &str, connected: &Connected, code: &str, target: &Target) -> String {
    let Connected { bot, notes, start_link } = connected;
    let (bot, file) = (text::one_line(bot, 80), &target.stores.config.label);
    let when = match target.stack() {
        Some(_) => "The stack picks it up within a minute.",
        None => "It answers while `dormouse serve` is running.",
    };
    let gap = if notes.is_empty() { "" } else { "\n" };
    let link = start_link.as_ref().map(|link| format!("\n\nOr open {link}{code} and press Start."));
    format!(
        "Connected {bot} as [channels.{name}] in {file}.\n{when}\n\n{notes}{gap}\
         To become an owner, send the bot this code in a direct message. It works once, within 24 \
         hours.\n\n    {code}{}",
        link.unwrap_or_default()
    )
}
