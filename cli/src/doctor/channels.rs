//! Each channel's credentials, the way by which its messages come, and whether it has an owner.

use dormouse_aws::Inlet;
use dormouse_channels::checkup::{self, Account, Registration};
use dormouse_channels::setup::Way;
use dormouse_config::{Config, Platform, PlatformKind};
use dormouse_core::overview::Roster;
use dormouse_core::ports::SendError;
use dormouse_core::text::one_line;
use futures::future::join_all;
use url::Url;

use super::Patient;
use super::finding::{Finding, Subject};
use super::settings::UNTIL_FIXED;
use crate::connect::webhook_below;
use crate::output::counted;

/// Telegram drops a message after a day, so an older failure has no more effect.
const RECENT_SECONDS: i64 = 24 * 3600;

struct Channel<'a> {
    patient: &'a Patient,
    name: &'a str,
    kind: PlatformKind,
    /// Whether its messages are fetched, and so need no webhook.
    listens: bool,
    subject: Subject<'a>,
}

impl Patient {
    pub(super) async fn channels(&self, subject: Subject<'_>) -> anyhow::Result<Vec<Finding>> {
        let Some(config) = &self.salvaged else { return Ok(vec![subject.skip(UNTIL_FIXED)]) };
        if config.channel_names.is_empty() {
            return Ok(vec![subject.skip("no chat app is connected")]);
        }
        let roster = self.overview().pairing().await?;
        let checks = config.channel_names.iter().map(|name| self.channel(name, config, &roster));
        Ok(join_all(checks).await)
    }

    async fn channel(&self, name: &str, config: &Config, roster: &Roster) -> Finding {
        let table = format!("channels.{name}");
        let subject = Subject(&table);
        let Some(platform) = config.channels.get(name).map(|channel| &channel.platform) else {
            return subject.skip(if self.config.is_some() { "it is off" } else { UNTIL_FIXED });
        };
        let kind = platform.kind();
        let listens =
            self.target.stack().is_none() && dormouse_channels::listener(name, platform).is_some();
        let channel = Channel { patient: self, name, kind, listens, subject };
        let policy = config.policy(name);
        let hears_someone = !(policy.owners.is_empty() && policy.allow_from.is_empty())
            || roster.grants.iter().any(|grant| grant.party.channel == name);
        match channel.examine(platform).await {
            Err(finding) => finding,
            Ok(state) if hears_someone => subject.ok(state),
            Ok(state) => subject.warn(
                format!("{state}, but nobody may talk to it"),
                format!("Send it the code that {} prints.", channel.connect()),
            ),
        }
    }
}

impl Channel<'_> {
    /// Its state in words, or the first thing that is wrong.
    async fn examine(&self, platform: &Platform) -> Result<String, Finding> {
        let inlet = self.inlet().await?;
        let Account { bot, webhook } =
            self.patient.target.stores.setup(self.name, platform).account().await.map_err(
                |error| match error {
                    SendError::Refused(_) => self
                        .subject
                        .fail(error, format!("Give {} working credentials.", self.connect())),
                    _ => {
                        self.subject.fail(error, "Check the network and the channel's `api_base`.")
                    }
                },
            )?;
        let bot = one_line(&bot, 80);
        if matches!(platform, Platform::Telegram(settings) if settings.poll) {
            return match webhook.filter(|it| !it.url.is_empty()) {
                Some(it) => {
                    Err(self.reconnect(format!("a webhook at {} blocks polling", host(&it.url))))
                }
                None => Ok(format!("{bot} is set up for polling")),
            };
        }
        if self.listens || dormouse_channels::guide(self.kind).way == Way::Fetched {
            return Ok(format!("{bot} is signed in, and needs no webhook"));
        }
        let given = self.patient.public_url.as_ref();
        let given = given.map(|url| webhook_below(url.as_str(), self.name));
        let public = given.or_else(|| inlet?.webhook_url(self.name));
        let address = match &webhook {
            Some(registration) => {
                self.compare(registration, public.as_deref())?;
                Some(registration.url.clone())
            }
            None => public.or_else(|| Some(webhook_below(self.patient.serve.as_ref()?, self.name))),
        };
        // The queue's check has told of a `serve` that is not running.
        let Some(address) = address.filter(|_| self.patient.has_worker()) else {
            return Ok(format!("{bot} is signed in"));
        };
        self.knock(&address).await?;
        webhook.iter().try_for_each(|registration| self.deliveries(registration))?;
        Ok(format!("{bot} is signed in, and its webhook answers at {}", host(&address)))
    }

    /// `None` for a home.
    async fn inlet(&self) -> Result<Option<Inlet>, Finding> {
        let target = &self.patient.target;
        match target.inlet(self.kind).await {
            Ok(None) if target.stack().is_some() => {
                Err(self.reconnect("the stack has no function for it, so no message arrives"))
            }
            found => found.map_err(|error| self.subject.fail(error, super::storage_remedy(true))),
        }
    }

    fn compare(&self, registration: &Registration, ours: Option<&str>) -> Result<(), Finding> {
        let url = registration.url.as_str();
        let is_ours = ours.map_or_else(|| url == webhook_below(url, self.name), |ours| url == ours);
        if url.is_empty() {
            Err(self.reconnect("no webhook is set, so no message arrives"))
        } else if !is_ours {
            Err(self.subject.fail(
                format!("its messages go to another address, at {}", host(url)),
                format!("Run {}. If that is your own proxy, give it as --url.", self.connect()),
            ))
        } else if !registration.withheld.is_empty() {
            Err(self.reconnect(format!(
                "its webhook is sent no {}",
                registration.withheld.join(" or ")
            )))
        } else {
            Ok(())
        }
    }

    async fn knock(&self, address: &str) -> Result<(), Finding> {
        let way = match self.patient.target.stack() {
            Some(_) => "Read the webhook function's log, check any proxy, and deploy again.",
            None => "Check that your tunnel or proxy leads to `dormouse serve`.",
        };
        let (answer, remedy) = match checkup::knock(address).await {
            Ok(401) => return Ok(()),
            Ok(503) => {
                ("it answers 503".to_owned(), "Fix the config, or read the log for the cause.")
            }
            Ok(status) => (format!("it answers {status} where Dormouse would answer 401"), way),
            Err(error) => (error.to_string(), way),
        };
        Err(self.subject.fail(format!("the webhook at {}: {answer}", host(address)), remedy))
    }

    fn deliveries(&self, registration: &Registration) -> Result<(), Finding> {
        let now = self.patient.target.stores.services.clock.now().as_second();
        let failure =
            registration.failure.as_ref().filter(|it| now.saturating_sub(it.0) < RECENT_SECONDS);
        // With nothing waiting, whatever failed has since been delivered.
        let Some((_, words)) = failure.filter(|_| registration.waiting > 0) else { return Ok(()) };
        let waiting = counted(registration.waiting as usize, "message waits", "messages wait");
        let remedy = format!("Run {}, which also sets the webhook's secret.", self.connect());
        Err(self.subject.fail(format!("{waiting}, and the last delivery failed: {words}"), remedy))
    }

    fn reconnect(&self, detail: impl std::fmt::Display) -> Finding {
        self.subject.fail(detail, format!("Run {}.", self.connect()))
    }

    fn connect(&self) -> String {
        let kind = self.kind.name();
        let name = if self.name == kind { String::new() } else { format!(" --name {}", self.name) };
        let has_webhook = !self.listens && dormouse_channels::guide(self.kind).way != Way::Fetched;
        let needs_url = self.patient.public_url.is_some()
            || (self.kind != PlatformKind::Telegram && self.patient.target.stack().is_none());
        let url = if has_webhook && needs_url { " --url URL" } else { "" };
        self.patient.command(&format!("connect {kind}{name}{url}"))
    }
}

/// The rest of an address may hold a secret.
fn host(address: &str) -> String {
    let url = Url::parse(address).ok();
    url.as_ref().and_then(Url::host_str).unwrap_or("an unknown host").to_owned()
}
