//! `[channels.NAME]`, as the adapters receive it: checked, with secrets resolved.

mod dingtalk;
mod discord;
mod email;
mod feishu;
pub(crate) mod ids;
mod keys;
mod matrix;
mod mochat;
mod qq;
mod slack;
mod teams;
mod telegram;
mod wecom;
mod weixin;
mod whatsapp;

use std::collections::BTreeMap;

use dormouse_core::access::GroupPolicy;

use crate::config::Part;
use crate::problem::closest;
use crate::reader::{Field, check_name};
pub use email::{MailAccount, MailSecurity, MailServer, mail_address};
use keys::Keys;

/// The terminal's, the HTTP API's and the web page's.
const RESERVED_NAMES: [&str; 3] = ["cli", "api", "web"];

#[derive(Clone, Debug)]
pub struct ChannelConfig {
    pub platform: Platform,
    /// The platform's ids for people, or `*` for anyone.
    pub allow_from: Vec<String>,
    pub group_policy: GroupPolicy,
}

/// Each platform's module has its settings, and its name is the channel's `type`.
macro_rules! platforms {
    ($($module:ident::$settings:ident),+ $(,)?) => {
        $(pub use $module::$settings;)+

        #[derive(Clone, Debug)]
        pub enum Platform {
            $($settings($settings)),+
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum PlatformKind {
            $($settings),+
        }

        impl Platform {
            pub fn kind(&self) -> PlatformKind {
                match self {
                    $(Self::$settings(_) => PlatformKind::$settings),+
                }
            }

            fn read(kind: PlatformKind, keys: &mut Keys<'_, '_>) -> Option<Self> {
                match kind {
                    $(PlatformKind::$settings => $module::read(keys).map(Self::$settings)),+
                }
            }
        }

        impl PlatformKind {
            pub const NAMES: [&str; 13] = [$(stringify!($module)),+];
            pub const ALL: [Self; 13] = [$(Self::$settings),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$settings => stringify!($module)),+
                }
            }
        }
    };
}

platforms! {
    telegram::Telegram,
    slack::Slack,
    feishu::Feishu,
    discord::Discord,
    whatsapp::WhatsApp,
    dingtalk::DingTalk,
    qq::Qq,
    wecom::WeCom,
    weixin::Weixin,
    teams::Teams,
    matrix::Matrix,
    email::Email,
    mochat::Mochat,
}

impl PlatformKind {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// A webhook function's role may read only its own platform's folders.
    pub(crate) fn secret_folder(self, channel: &str) -> String {
        format!("channels/{}/{channel}", self.name())
    }
}

pub fn check_channel_name(name: &str) -> Result<(), &'static str> {
    if RESERVED_NAMES.contains(&name) {
        return Err("the names cli, api and web are reserved");
    }
    check_name(name)
}

/// The type of each channel in the file, whether or not its settings are read.
#[derive(Default)]
pub(crate) struct Kinds(BTreeMap<String, PlatformKind>);

impl Kinds {
    pub(crate) fn of(&self, channel: &str) -> Option<PlatformKind> {
        self.0.get(channel).copied().or_else(|| PlatformKind::named(channel))
    }
}

/// `None` if the channel is off, mistaken, or not in `part`.
pub(crate) fn read(
    name: &str,
    field: &Field<'_>,
    part: Part,
    found: &mut Kinds,
) -> Option<ChannelConfig> {
    let mut section = field.section()?;
    if let Err(reason) = check_channel_name(name) {
        return field.refuse(reason);
    }
    if section.is_empty() {
        field.warn("has no settings, so this channel is off");
        return None;
    }
    let kinds = PlatformKind::ALL.map(|kind| (kind.name(), kind));
    let kind = match (section.optional("type"), PlatformKind::named(name)) {
        (Some(written), _) => written.choice(&kinds)?,
        (None, Some(kind)) => kind,
        (None, None) => {
            let names = kinds.map(|(name, _)| name);
            let guess = closest(name, names).map(|meant| format!("did you mean `{meant}`? "));
            let (guess, names) = (guess.unwrap_or_default(), names.join(", "));
            return field.refuse(format!("{guess}a name other than {names} needs a `type`"));
        }
    };
    found.0.insert(name.to_owned(), kind);
    if part != Part::All && part != Part::Platform(kind) {
        return None;
    }

    let is_on = section.optional("enabled").and_then(|field| field.flag()).unwrap_or(true);
    let platform =
        Platform::read(kind, &mut Keys::new(&mut section, kind.secret_folder(name), is_on));
    let allow_from =
        section.optional("allow_from").and_then(|ids| ids.list(|id| read_allowed(id, kind)));
    let policies =
        [("mention", GroupPolicy::Mention), ("open", GroupPolicy::Open), ("off", GroupPolicy::Off)];
    let group_policy = section.optional("group_policy").and_then(|field| field.choice(&policies));
    section.finish();
    Some(ChannelConfig {
        platform: platform.filter(|_| is_on)?,
        allow_from: allow_from.unwrap_or_default(),
        group_policy: group_policy.unwrap_or_default(),
    })
}

fn read_allowed(field: &Field<'_>, kind: PlatformKind) -> Option<String> {
    let id = field.id()?;
    if id == "*" {
        return Some(id);
    }
    let numeric = kind != PlatformKind::Telegram || id.parse::<i64>().is_ok();
    ids::person(Some(kind), &id).filter(|_| numeric).or_else(|| {
        let usual = "the platform's id for a person (no user name, no `channel:`)";
        field.refuse(format!("expected {}, or \"*\"", ids::form(Some(kind)).unwrap_or(usual)))
    })
}
