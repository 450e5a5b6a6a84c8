//! From nanobot's session keys and ids to our sessions and scopes.

use std::collections::{BTreeMap, BTreeSet};

use dormouse_core::chats::Chats;
use dormouse_core::ids::{Scope, Sender, SessionKey};
use dormouse_core::import::Heir;
use dormouse_core::mailbox::Mailbox;
use dormouse_core::text;

use crate::Notes;

/// The apps whose ids are the same here, by our names.
const SUPPORTED: &str =
    "telegram slack feishu discord whatsapp dingtalk qq wecom teams matrix email mochat";
/// nanobot's other chat apps. A plugin's is known from the config.
const OTHERS: &str = "mattermost napcat signal weixin";
pub(crate) const WEB: &str = "websocket";
pub(crate) const NEEDS_CONFIG: &str = "it depends on config.json; mend that and import again";
const MAX_ID_BYTES: usize = 200;
const FEISHU_APART: &str =
    "nanobot kept each exchange in a Feishu group apart, so the group starts afresh";
const DINGTALK_APART: &str =
    "nanobot kept each member of a DingTalk group apart, so the group starts afresh";
const MAIL_APART: &str = "here each thread of mail is a chat of its own, which starts afresh";
const NO_NUMBER: &str = "WhatsApp's Cloud API reaches only people, by their phone number";

/// Whether we have a channel for the app of a channel so named.
pub(crate) fn is_supported(channel: &str) -> bool {
    SUPPORTED.split(' ').any(|name| name == app(channel))
}

/// Why a channel that is not supported has no counterpart.
pub(crate) fn lack(channel: &str) -> String {
    match channel {
        "weixin" => "Dormouse's weixin channel is an Official Account, where ids differ".into(),
        _ => format!("Dormouse has no {channel} channel"),
    }
}

fn app(channel: &str) -> &str {
    channel.split('-').next().unwrap_or_default()
}

/// nanobot calls a second bot `feishu.NAME`.
pub(crate) fn channel_name(theirs: &str) -> String {
    if theirs == "msteams" {
        return "teams".to_owned();
    }
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    theirs.to_ascii_lowercase().chars().map(plain).take(32).collect()
}

/// Those of `ids` that can be recognised. On Telegram nanobot also takes `ID|NAME`, and a name.
pub(crate) fn people(channel: &str, ids: &[String], what: &str, notes: &mut Notes) -> Vec<Scope> {
    let mut people = Vec::new();
    for written in ids.iter().filter(|id| *id != "*") {
        let id = written.split('|').next().unwrap_or_default();
        let is_odd = id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control);
        let id = match app(channel) {
            "email" => id.to_lowercase(),
            "whatsapp" => id.trim_start_matches('+').trim_end_matches("@s.whatsapp.net").to_owned(),
            _ => id.to_owned(),
        };
        let is_name = match app(channel) {
            "telegram" | "discord" | "whatsapp" => id.parse::<i64>().is_err(),
            _ if !is_supported(channel) => false,
            _ if id.contains([' ', '*', ',']) => true,
            "email" => id.starts_with('@') || !id.contains('@'),
            "matrix" => !(id.starts_with('@') && id.contains(':')),
            "teams" => id.len() != 36 && !id.starts_with("29:"),
            "wecom" => id.contains(':'),
            "dingtalk" if id.starts_with("$:") => false,
            _ => id.contains(['@', ':']),
        };
        if is_odd || is_name {
            let why = "Dormouse knows people only by id; they can write to the bot and be paired";
            notes.leave(format!("{what}: {written}"), why);
        } else {
            people.push(Scope::Person { channel: channel.to_owned(), id });
        }
    }
    people
}

/// The sender of messages whose author nanobot did not keep.
pub(crate) fn unknown_in(scope: &Scope) -> String {
    match scope {
        Scope::Person { channel, .. } | Scope::Group { channel, .. } => {
            format!("{channel}:unknown")
        }
        Scope::Owner => String::new(),
    }
}

pub(crate) struct Place {
    pub session: SessionKey,
    pub scope: Scope,
    pub heir: Heir,
    pub sender: Sender,
    /// Why the chat will not carry on from it, if it will not.
    pub caveat: Option<String>,
}

pub(crate) struct Places {
    channels: BTreeSet<String>,
    /// By channel, the ids of those who are heard there.
    heard: BTreeMap<String, Vec<String>>,
    /// By the id of a direct chat on Slack, its person's.
    pub slack_people: BTreeMap<String, String>,
    /// The config is damaged. A guess in its place would be for good, so none is made.
    pub lacks_config: bool,
}

impl Places {
    pub(crate) fn new(mut channels: BTreeSet<String>, people: &[Scope]) -> Self {
        channels.extend(OTHERS.split(' ').map(str::to_owned));
        let mut heard = BTreeMap::<_, Vec<_>>::new();
        for person in people {
            if let Scope::Person { channel, id } = person {
                let ids = heard.entry(channel.clone()).or_default();
                ids.extend((!ids.contains(id)).then(|| id.clone()));
            }
        }
        Self { channels, heard, slack_people: BTreeMap::new(), lacks_config: false }
    }

    pub(crate) fn heard_on(&self, channel: &str) -> &[String] {
        self.heard.get(channel).map_or(&[], Vec::as_slice)
    }

    /// The error says why `key` has no counterpart.
    pub(crate) fn locate(&self, key: &str) -> Result<Place, String> {
        let (theirs, rest) = key.split_once(':').unwrap_or((Mailbox::CHANNEL, key));
        let channel = channel_name(theirs);
        match theirs {
            Mailbox::CHANNEL => owners(Mailbox::CHANNEL, rest),
            Chats::API => owners(Chats::API, rest),
            WEB => owners(Chats::CHANNEL, rest),
            _ if is_supported(&channel) => self.in_app(channel, rest),
            _ if self.channels.contains(&channel) && !channel.starts_with('_') => {
                let why = format!("{}, so there is no carrying on", lack(&channel));
                // Whether it is a group is not known, but either way the scope is the chat's own.
                let scope = Scope::Person { channel: channel.clone(), id: rest.to_owned() };
                names_a_folder(&scope)?;
                let session = SessionKey::new(&channel, rest, None).map_err(|it| it.to_string())?;
                let sender = guest(format!("{channel}:{rest}"));
                Ok(Place { session, scope, heir: Heir::Session, sender, caveat: Some(why) })
            }
            _ if self.lacks_config => Err(NEEDS_CONFIG.to_owned()),
            // A name given to `nanobot agent -s` or the SDK, or the one session of all chats.
            _ => {
                let name = key.replace(':', "-");
                let why = format!("it carries on only in `dormouse chat -s {name}`");
                Ok(Place { caveat: Some(why), ..owners(Mailbox::CHANNEL, &name)? })
            }
        }
    }

    fn in_app(&self, channel: String, rest: &str) -> Result<Place, String> {
        let Chat { id, thread, party, caveat } = self.chat(&channel, rest);
        let session = SessionKey::new(&channel, &id, thread).map_err(|error| error.to_string())?;
        let person = |id: &str| Scope::Person { channel: channel.clone(), id: id.to_owned() };
        let (scope, heir, known) = match party {
            Party::Person(who, heir) => (person(who), heir, Some(format!("{channel}:{who}"))),
            // Until then any name will do, and the id of a chat on Teams is too long for one.
            Party::Unknown if id.len() > 40 => (person(&text::digest(&id)), Heir::Whoever, None),
            Party::Unknown => (person(&id), Heir::Whoever, None),
            Party::Group => (Scope::Group { channel: channel.clone(), id }, Heir::Session, None),
        };
        names_a_folder(&scope)?;
        let sender = guest(known.unwrap_or_else(|| unknown_in(&scope)));
        Ok(Place { session, scope, heir, sender, caveat: caveat.map(str::to_owned) })
    }

    /// `rest` follows the channel's name in nanobot's key.
    fn chat<'a>(&'a self, channel: &str, rest: &'a str) -> Chat<'a> {
        let cut = |at: &str| rest.split_once(at).map_or((rest, None), |it| (it.0, Some(it.1)));
        let chat =
            |(id, thread): (&str, _), party| Chat { id: id.into(), thread, party, caveat: None };
        let direct = |id| chat((id, None), Party::Person(id, Heir::Session));
        let is_heard = |id| self.heard_on(channel).iter().any(|heard| heard == id);
        match app(channel) {
            "telegram" => {
                let (id, thread) = cut(":");
                let topic = thread.map(|it| it.strip_prefix("topic:").unwrap_or(it));
                let is_group = id.starts_with('-');
                chat(
                    (id, topic),
                    if is_group { Party::Group } else { Party::Person(id, Heir::Session) },
                )
            }
            "slack" => match (cut(":"), self.slack_people.get(cut(":").0)) {
                (ids, Some(person)) => chat(ids, Party::Person(person, Heir::Session)),
                (ids, None) if ids.0.starts_with('D') => chat(ids, Party::Unknown),
                (ids, None) => chat(ids, Party::Group),
            },
            "feishu" => {
                let (id, thread) = cut(":");
                let party = if id.starts_with("ou_") {
                    Party::Person(id, Heir::Person)
                } else {
                    Party::Group
                };
                Chat { caveat: thread.map(|_| FEISHU_APART), ..chat((id, thread), party) }
            }
            "discord" | "matrix" => chat(cut(":thread:"), Party::Unknown),
            "dingtalk" => match rest.strip_prefix("group:").map(|it| (it, it.split_once(':'))) {
                Some((id, None)) => chat((id, None), Party::Group),
                Some((_, Some((id, member)))) => {
                    Chat { caveat: Some(DINGTALK_APART), ..chat((id, Some(member)), Party::Group) }
                }
                None => direct(rest),
            },
            // A group's id looks like a person's, and only those who were let in had a chat.
            "qq" if is_heard(rest) || self.heard_on(channel).is_empty() => direct(rest),
            "qq" => chat((&format!("group-{rest}"), None), Party::Group),
            "wecom" if rest.starts_with("wr") && rest.len() >= 32 && !is_heard(rest) => {
                chat((rest, None), Party::Group)
            }
            "wecom" => direct(rest),
            "whatsapp" => match cut("@") {
                (number, None | Some("s.whatsapp.net" | "c.us")) => direct(number),
                _ => Chat { caveat: Some(NO_NUMBER), ..direct(rest) },
            },
            "email" => Chat { caveat: Some(MAIL_APART), ..direct(rest) },
            "mochat" if !rest.starts_with("session_") => chat((rest, None), Party::Group),
            _ => chat((rest, None), Party::Unknown),
        }
    }
}

/// What one of nanobot's keys says of a chat, with the ids that our channel gives it.
struct Chat<'a> {
    id: String,
    thread: Option<&'a str>,
    party: Party<'a>,
    caveat: Option<&'static str>,
}

enum Party<'a> {
    Person(&'a str, Heir),
    Group,
    /// The chat's next message will tell.
    Unknown,
}

pub(crate) fn guest(id: String) -> Sender {
    Sender { id, name: None, owner: false }
}

fn names_a_folder(scope: &Scope) -> Result<(), String> {
    let fits = scope.name().len() <= MAX_ID_BYTES;
    fits.then_some(()).ok_or_else(|| "its id is too long to name a folder".to_owned())
}

pub(crate) fn owners(channel: &str, chat: &str) -> Result<Place, String> {
    let session = SessionKey::new(channel, chat, None).map_err(|error| error.to_string())?;
    let sender = Sender { id: format!("{channel}:owner"), name: None, owner: true };
    Ok(Place { session, scope: Scope::Owner, heir: Heir::Session, sender, caveat: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_key_finds_its_session_and_scope() {
        let heard = [Scope::Person { channel: "qq".into(), id: "a1".into() }];
        let places = Places::new(BTreeSet::from(["plugin".to_owned()]), &heard);
        for (key, session, scope, heir) in [
            ("cli:direct", "cli:direct", "owner", Heir::Session),
            ("work", "cli:work", "owner", Heir::Session),
            ("unified:default", "cli:unified-default", "owner", Heir::Session),
            ("_job:x", "cli:_job-x", "owner", Heir::Session),
            ("websocket:ab", "web:ab", "owner", Heir::Session),
            ("telegram:12", "telegram:12", "person.telegram.12", Heir::Session),
            ("telegram:-5:topic:7", "telegram:-5:7", "group.telegram.-5", Heir::Session),
            ("slack:D1", "slack:D1", "person.slack.!d1", Heir::Whoever),
            ("slack:C1:2.5", "slack:C1:2.5", "group.slack.!c1", Heir::Session),
            ("feishu.b:ou_1", "feishu-b:ou_1", "person.feishu-b.ou_1", Heir::Person),
            ("feishu:oc_1", "feishu:oc_1", "group.feishu.oc_1", Heir::Session),
            ("discord:5", "discord:5", "person.discord.5", Heir::Whoever),
            ("discord:5:thread:6", "discord:5:6", "person.discord.5", Heir::Whoever),
            ("matrix:a:b", "matrix:a%3Ab", "person.matrix.a(3a)b", Heir::Whoever),
            ("msteams:a:1", "teams:a%3A1", "person.teams.a(3a)1", Heir::Whoever),
            ("dingtalk:07", "dingtalk:07", "person.dingtalk.07", Heir::Session),
            ("dingtalk:group:cid1", "dingtalk:cid1", "group.dingtalk.cid1", Heir::Session),
            ("dingtalk:group:cid1:07", "dingtalk:cid1:07", "group.dingtalk.cid1", Heir::Session),
            ("qq:a1", "qq:a1", "person.qq.a1", Heir::Session),
            ("qq:b2", "qq:group-b2", "group.qq.group-b2", Heir::Session),
            ("wecom:wright", "wecom:wright", "person.wecom.wright", Heir::Session),
            ("whatsapp:49@s.whatsapp.net", "whatsapp:49", "person.whatsapp.49", Heir::Session),
            ("mochat:p1", "mochat:p1", "group.mochat.p1", Heir::Session),
            ("weixin:o1", "weixin:o1", "person.weixin.o1", Heir::Session),
            ("plugin:7", "plugin:7", "person.plugin.7", Heir::Session),
        ] {
            let place = places.locate(key).unwrap();
            let found = (place.session.as_str(), &*place.scope.name(), place.heir);
            assert_eq!(found, (session, scope, heir), "{key}");
        }
        assert!(places.locate("telegram:").is_err());
    }
}
