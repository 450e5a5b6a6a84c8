//! Tells a platform's ids from what people write in their place, which would silently match nobody.

use super::PlatformKind;

/// A person's id as the platform's messages give it. `kind` is `None` for an unknown channel.
pub(crate) fn person(kind: Option<PlatformKind>, id: &str) -> Option<String> {
    if id.is_empty() || id.contains(|c: char| c.is_whitespace() || "*,".contains(c)) {
        return None;
    }
    let fits = match kind {
        Some(PlatformKind::Email) => return is_address(id).then(|| id.to_lowercase()),
        Some(PlatformKind::Teams) if is_guid(id) => return Some(id.to_ascii_lowercase()),
        // A visitor who has no account.
        Some(PlatformKind::Teams) => id.starts_with("29:"),
        Some(PlatformKind::Matrix) => {
            id.strip_prefix('@').is_some_and(|rest| has_halves(rest, ':'))
        }
        Some(PlatformKind::WeCom) => is_plain(id) || is_address(id),
        // Someone from another organisation.
        Some(PlatformKind::DingTalk) => is_plain(id) || id.starts_with("$:"),
        _ => is_plain(id),
    };
    fits.then(|| id.to_owned())
}

/// The same, or a group's.
pub(crate) fn person_or_group(kind: Option<PlatformKind>, id: &str) -> Option<String> {
    let is_group = match kind {
        Some(PlatformKind::Matrix) => id.starts_with('!'),
        Some(PlatformKind::Teams) => id.starts_with("19:"),
        _ => false,
    };
    if is_group && !id.contains(char::is_whitespace) {
        return Some(id.to_owned());
    }
    person(kind, id)
}

/// What a person's id looks like, where that is not a plain word or number.
pub(crate) fn form(kind: Option<PlatformKind>) -> Option<&'static str> {
    match kind? {
        PlatformKind::Email => Some("a bare address, such as ada@example.com"),
        PlatformKind::Matrix => Some("a whole user id, such as @ada:example.org"),
        PlatformKind::Teams => Some("the person's Object ID in Microsoft Entra"),
        _ => None,
    }
}

fn is_plain(id: &str) -> bool {
    !id.contains(['@', ':'])
}

fn is_address(id: &str) -> bool {
    has_halves(id, '@') && id.matches('@').count() == 1 && !id.contains([':', '<', '>'])
}

fn has_halves(id: &str, between: char) -> bool {
    id.split_once(between).is_some_and(|(first, second)| !first.is_empty() && !second.is_empty())
}

pub(crate) fn is_guid(id: &str) -> bool {
    id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}
