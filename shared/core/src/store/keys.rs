//! Where each record lives in the table. A webhook's role is limited to the partitions that
//! start with `seen#`, `inbox#` and `access#`, and that of the triggers' function to `seen#`,
//! `inbox#` and `trigger#`. A function that polls also has `cursor#`.

use jiff::Timestamp;

use crate::ids::{Scope, SessionKey};
use crate::ports::{Key, Range};
use crate::text;

pub(crate) const INBOX: &str = "inbox#";
pub(crate) const SESSION: &str = "session#";
pub(crate) const CHORE: &str = "chore#";
/// The partition of what `status` reports and nothing retries by itself.
pub(crate) const TROUBLE: &str = "trouble";
pub(crate) const UNDELIVERED: &str = "undelivered#";
pub(crate) const UNREADABLE: &str = "unreadable#";
/// The partition of letters that wait for their chat's next message.
pub(crate) const KEPT: &str = "kept";
pub(crate) const MESSAGE: &str = "message#";
pub(crate) const LETTER: &str = "letter#";
/// Nothing sorts between these and the head.
pub(crate) const RELAYED: &str = "events#";

/// Control commands have a range of their own, so that a running turn finds them in one small
/// query however many messages are waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Line {
    Control,
    Ordinary,
}

impl Line {
    fn prefix(self) -> &'static str {
        match self {
            Self::Control => "control#",
            Self::Ordinary => "ordinary#",
        }
    }
}

pub(crate) fn seen(session: &SessionKey, id: &str) -> Key {
    Key::new(format!("seen#{session}"), text::digest(id))
}

/// Marks an album, one part of which has addressed the bot.
pub(crate) fn album(session: &SessionKey, sender: &str, album: &str) -> Key {
    Key::new(
        format!("seen#{session}"),
        format!("album#{}", text::digest(format!("{sender} {album}"))),
    )
}

pub(crate) fn entry(session: &SessionKey, line: Line, arrived: Timestamp, id: &str) -> Key {
    let sort = format!("{}{:020}#{}", line.prefix(), arrived.as_nanosecond(), text::digest(id));
    Key::new(format!("{INBOX}{session}"), sort)
}

pub(crate) fn entries(session: &SessionKey, line: Line, limit: usize) -> Range {
    Range::prefix(format!("{INBOX}{session}"), line.prefix(), limit)
}

/// Both lines. Control sorts first.
pub(crate) fn all_entries(session: &SessionKey, limit: usize) -> Range {
    Range { first: Line::Control.prefix().to_owned(), ..entries(session, Line::Ordinary, limit) }
}

fn in_session(session: &SessionKey, sort: impl Into<String>) -> Key {
    Key::new(format!("{SESSION}{session}"), sort)
}

pub(crate) fn head(session: &SessionKey) -> Key {
    in_session(session, "head")
}

pub(crate) fn prompt(session: &SessionKey) -> Key {
    in_session(session, "prompt")
}

pub(crate) fn letter(session: &SessionKey, id: &str) -> Key {
    in_session(session, format!("{LETTER}{id}"))
}

pub(crate) fn relayed(session: &SessionKey, name: &str) -> Key {
    in_session(session, format!("{RELAYED}{name}"))
}

pub(crate) fn message(session: &SessionKey, epoch: u32, seq: u64) -> Key {
    in_session(session, format!("{MESSAGE}{epoch:08}#{seq:012}"))
}

/// The epoch and sequence number of a message's key.
pub(crate) fn position(key: &Key) -> Option<(u32, u64)> {
    let (epoch, seq) = key.sort.strip_prefix(MESSAGE)?.split_once('#')?;
    Some((epoch.parse().ok()?, seq.parse().ok()?))
}

pub(crate) fn undelivered(at: Timestamp, id: &str) -> Key {
    Key::new(TROUBLE, format!("{UNDELIVERED}{:012}#{id}", at.as_second()))
}

pub(crate) fn kept(session: &SessionKey, number: u64) -> Key {
    Key::new(KEPT, format!("{KEPT}#{session} {number:020}"))
}

pub(crate) fn all_kept(session: &SessionKey, limit: usize) -> Range {
    Range::prefix(KEPT, &format!("{KEPT}#{session} "), limit)
}

pub(crate) fn kept_anywhere(limit: usize) -> Range {
    Range::prefix(KEPT, KEPT, limit)
}

/// The session and number of a kept letter's key.
pub(crate) fn kept_position(key: &Key) -> Option<(SessionKey, u64)> {
    let (session, number) = key.sort.split_once('#')?.1.rsplit_once(' ')?;
    Some((session.parse().ok()?, number.parse().ok()?))
}

pub(crate) fn unreadable(origin: &Key) -> Key {
    Key::new(TROUBLE, format!("{UNREADABLE}{} {}", origin.partition, origin.sort))
}

/// The session that a head or an inbox entry belongs to.
pub(crate) fn session_of(key: &Key) -> Option<SessionKey> {
    let partition = &key.partition;
    partition.strip_prefix(INBOX).or_else(|| partition.strip_prefix(SESSION))?.parse().ok()
}

/// The tick rings for such a row once it is due. What `name` has before any `#` is its kind.
pub(crate) fn chore(scope: &Scope, name: impl Into<String>) -> Key {
    Key::new(format!("{CHORE}{}", scope.name()), name)
}

pub(crate) fn trigger(scope_tag: &str, sort: impl Into<String>) -> Key {
    Key::new(format!("trigger#{scope_tag}"), sort)
}

pub(crate) fn access(channel: &str, sort: impl Into<String>) -> Key {
    Key::new(format!("access#{channel}"), sort)
}

pub(crate) fn approval(code: &str) -> Key {
    Key::new("approval", code)
}

pub(crate) fn usage(day: jiff::civil::Date) -> Key {
    Key::new("usage", day.to_string())
}

pub(crate) fn mail(session: &str) -> String {
    format!("mail#{session}")
}
