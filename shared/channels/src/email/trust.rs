//! Whether a mail is a person's, is from whom it says, and is meant for the bot.

use dormouse_config::mail_address;

use super::mime::Part;

/// Within the 8 days for which a message's id is remembered, so that no mail counts twice.
const MAX_AGE_SECONDS: i64 = 7 * 24 * 3600;
/// A signature covers the last of two such headers, and a reader may take the first.
const SINGLE: [&str; 7] =
    ["From", "To", "Subject", "Date", "Message-ID", "Content-Type", "References"];
const AUTOMATIC: [&str; 7] = [
    "List-Id",
    "List-Unsubscribe",
    "X-Autoreply",
    "X-Autorespond",
    "X-Failed-Recipients",
    "X-QQ-AUTO-REPLY",
    "X-MS-Exchange-Inbox-Rules-Loop",
];
const ROBOTS: [&str; 5] = ["mailerdaemon", "postmaster", "noreply", "donotreply", "bounces"];
const AWAY: [&str; 6] =
    ["automatic reply:", "auto-reply:", "out of office:", "自动回复", "自动答复", "自動回覆"];

/// Who vouches for the sender.
#[derive(Clone, Copy)]
pub(super) enum Dmarc<'a> {
    /// SES, which has said so already.
    Passed,
    /// The provider that has this name in `Authentication-Results`.
    ReportedBy(&'a str),
}

/// The sender's address, or why the mail is ignored. `arrived` is in Unix time.
pub(super) fn sender(
    mail: &Part<'_>,
    bot: &str,
    dmarc: Dmarc<'_>,
    arrived: i64,
) -> Result<String, &'static str> {
    if SINGLE.iter().any(|name| mail.headers(name).len() > 1) {
        return Err("it repeats a header that may appear only once");
    }
    let sender = only_author(mail).ok_or("its From is not one plain address")?;
    if let Dmarc::ReportedBy(provider) = dmarc {
        let report = report(mail, provider)
            .ok_or("it has no Authentication-Results under the name in `authserv_id`")?;
        if !passes(&report, sender.split_once('@').unwrap_or_default().1) {
            return Err("it did not pass DMARC");
        }
    }
    if sender == bot || is_automatic(mail, &sender) {
        return Err("it is automatic");
    }
    // DMARC also passes for a genuine mail to someone else, which they have sent on unchanged.
    let mut recipients = mail.head.to().into_iter().flat_map(|to| to.iter());
    if !recipients.any(|to| to.address().is_some_and(|to| is_for(bot, to))) {
        return Err("its To does not name the bot");
    }
    let written = mail.head.date().filter(|date| date.is_valid()).map(|date| date.to_timestamp());
    if written.is_none_or(|written| arrived - written > MAX_AGE_SECONDS) {
        return Err("its Date is missing, or over a week before it arrived");
    }
    Ok(sender)
}

/// `bot+anything@example.com` is the bot's too.
pub(super) fn is_for(bot: &str, recipient: &str) -> bool {
    let recipient = recipient.to_ascii_lowercase();
    let (local, domain) = recipient.split_once('@').unwrap_or_default();
    recipient == bot || local.split_once('+').is_some_and(|(it, _)| format!("{it}@{domain}") == bot)
}

/// The header must name no other address, which whoever checked DMARC might have read instead.
fn only_author(mail: &Part<'_>) -> Option<String> {
    let [author] = mail.head.from()?.as_list()? else { return None };
    let address = mail_address(author.address()?)?;
    let header = bare(mail.headers("From").first()?)?;
    let words = header.split(|c: char| c.is_whitespace() || matches!(c, '<' | '>'));
    let addresses = Vec::from_iter(words.filter(|word| word.contains('@')));
    (!addresses.is_empty() && addresses.iter().all(|it| *it == address)).then_some(address)
}

fn is_automatic(mail: &Part<'_>, sender: &str) -> bool {
    let any = |name, holds: fn(&str) -> bool| {
        mail.headers(name).iter().any(|value| holds(bare(value).unwrap_or_default().trim()))
    };
    let local = sender.split(['@', '+']).next().unwrap_or_default().replace(['-', '_', '.'], "");
    let subject = mail.head.subject().unwrap_or_default().to_lowercase();
    any("Auto-Submitted", |value| value != "no")
        || any("Precedence", |value| matches!(value, "bulk" | "junk" | "list" | "auto_reply"))
        || any("X-Auto-Response-Suppress", |value| value == "all")
        || any("Return-Path", |value| !value.contains('@'))
        || AUTOMATIC.iter().any(|name| !mail.headers(name).is_empty())
        || mail.media_type() == "multipart/report"
        || ROBOTS.contains(&local.as_str())
        || AWAY.iter().any(|start| subject.starts_with(start))
}

/// The topmost `Authentication-Results` of this provider's. Any below it may be the sender's own.
pub(super) fn report(mail: &Part<'_>, provider: &str) -> Option<String> {
    mail.headers("Authentication-Results").into_iter().find(|header| {
        let name = reporter(header);
        name == provider || name.strip_suffix(provider).is_some_and(|host| host.ends_with('.'))
    })
}

pub(super) fn reporter(header: &str) -> String {
    let mut words = header.split(|c: char| c.is_whitespace() || matches!(c, ';' | '('));
    words.next().unwrap_or_default().to_ascii_lowercase()
}

/// The header repeats words of the sender's, so a second verdict in it voids both. QQ Mail's may
/// not name the domain.
fn passes(report: &str, domain: &str) -> bool {
    let results = bare(report).unwrap_or_default();
    let verdicts = results.split(';').map(str::trim).filter(|it| it.starts_with("dmarc="));
    let [verdict] = Vec::from_iter(verdicts)[..] else { return false };
    let mut words = verdict.split_whitespace();
    words.next() == Some("dmarc=pass")
        && words.filter_map(|word| word.strip_prefix("header.from=")).all(|it| it == domain)
}

/// A header in lower case, less its comments and quoted strings. `None` if one is left open.
fn bare(header: &str) -> Option<String> {
    let (mut kept, mut comments, mut is_quoted) = (String::new(), 0_usize, false);
    let mut chars = header.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if is_quoted || comments > 0 => drop(chars.next()),
            '"' if comments == 0 => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' => comments += 1,
            ')' => {
                comments = comments.checked_sub(1)?;
                kept.push(' ');
            }
            _ if comments > 0 => {}
            _ => kept.push(c.to_ascii_lowercase()),
        }
    }
    (comments == 0 && !is_quoted).then_some(kept)
}
