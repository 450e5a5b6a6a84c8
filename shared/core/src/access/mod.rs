//! Who is heard. Nobody is, unless the config lists them or an owner has let them in.

pub(crate) mod pairing;
mod records;
pub(crate) mod roster;
mod standing;

use std::time::Duration;

use records::{Claim, Grant, Pairing};
pub(crate) use standing::standing;

use crate::ids::Scope;
use crate::ports::{Condition, Inbound, Route, Write};
use crate::store::inbox::Request;
use crate::{Agent, Error, Services, text};

/// Long enough to finish a platform's set-up in.
const CLAIM_LIFE: Duration = Duration::from_secs(24 * 3600);
const PAIRING_LIFE: Duration = Duration::from_secs(3600);
/// Of one channel's paired people, when owners are looked for among them.
const MAX_GRANTS_READ: usize = 10_000;

/// One channel's settings. Ids are the platform's, without the channel's name.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub owners: Vec<String>,
    /// `*` stands for anyone.
    pub allow_from: Vec<String>,
    pub groups: GroupPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupPolicy {
    /// Only messages that address the bot.
    #[default]
    Mention,
    /// Every message from someone who is heard.
    Open,
    Off,
}

pub(crate) enum Verdict {
    Hear {
        owner: bool,
    },
    /// The message goes no further. Its sender gets a fixed reply, stored along with `writes`.
    Tell {
        request: Request,
        writes: Vec<Write>,
    },
    Ignore,
}

pub(crate) async fn judge(
    services: &Services,
    policy: &Policy,
    inbound: &Inbound,
) -> Result<Verdict, Error> {
    let Inbound { route, sender, .. } = inbound;
    let for_us = match policy.groups {
        _ if route.direct => true,
        GroupPolicy::Mention => inbound.addressed,
        GroupPolicy::Open => true,
        GroupPolicy::Off => false,
    };
    if !for_us {
        return Ok(Verdict::Ignore);
    }
    if route.direct
        && let Some(verdict) = claim(services, inbound).await?
    {
        return Ok(verdict);
    }
    match rights(services, policy, route, sender).await? {
        Some(owner) => Ok(Verdict::Hear { owner }),
        None if route.direct => offer_pairing(services, inbound).await,
        None => Ok(Verdict::Ignore),
    }
}

/// Whether `sender` is an owner, if they are heard on `route` at all.
async fn rights(
    services: &Services,
    policy: &Policy,
    route: &Route,
    sender: &str,
) -> Result<Option<bool>, Error> {
    if policy.owners.iter().any(|id| id == sender) {
        return Ok(Some(true));
    }
    if let Some((grant, _)) =
        records::get::<Grant>(services, &records::user(&route.channel, sender)).await?
    {
        return Ok(Some(grant.owner));
    }
    if policy.allow_from.iter().any(|id| id == "*" || id == sender) {
        return Ok(Some(false));
    }
    if route.direct {
        return Ok(None);
    }
    let opened =
        records::get::<Grant>(services, &records::group(&route.channel, &route.chat)).await?;
    Ok(opened.map(|_| false))
}

impl Services {
    /// A code, good once and for 24 hours, that makes whoever sends it to the bot in a direct
    /// message on `channel` an owner. It replaces any earlier one.
    pub async fn owner_code(&self, channel: &str) -> Result<String, Error> {
        let code = records::new_code(self, records::CLAIM_GROUPS);
        let claim = Claim { digest: text::digest(&code) };
        let write =
            records::put(self, records::claim(channel), &claim, Some(CLAIM_LIFE), Condition::Any)?;
        self.transact(&[write]).await?;
        Ok(code)
    }
}

pub(crate) async fn has_claimed(
    services: &Services,
    channel: &str,
    id: &str,
) -> Result<bool, Error> {
    let grant = records::get::<Grant>(services, &records::user(channel, id)).await?;
    Ok(grant.is_some_and(|(grant, _)| grant.owner))
}

/// The write that lets in a person or a group, unless they have a grant already.
pub(crate) async fn grant(services: &Services, whom: &Scope) -> Result<Option<Write>, Error> {
    let key = match whom {
        Scope::Person { channel, id } => records::user(channel, id),
        Scope::Group { channel, id } => records::group(channel, id),
        Scope::Owner => return Ok(None),
    };
    if services.table.get(&key).await?.is_some() {
        return Ok(None);
    }
    let grant = Grant { owner: false, name: None };
    records::put(services, key, &grant, None, Condition::Absent).map(Some)
}

/// Names a request that an owner decides.
pub(crate) struct Code;

impl Code {
    pub(crate) fn draw(services: &Services) -> String {
        records::new_code(services, records::PAIRING_GROUPS)
    }

    pub(crate) fn read(typed: &str) -> Option<String> {
        records::read_code(typed, records::PAIRING_GROUPS)
    }
}

/// The direct chat of each present owner, those in the config first. Every platform takes a
/// person's id for their chat with the bot.
pub(crate) async fn owners_chats(agent: &Agent) -> Result<Vec<Route>, Error> {
    let mut owners = agent.settings.owners.clone();
    for channel in agent.channels.keys() {
        for row in records::list(&agent.services, channel, records::USER, MAX_GRANTS_READ).await? {
            let id = row.key.sort.strip_prefix(records::USER).unwrap_or_default();
            let owner = format!("{channel}:{id}");
            let grant = records::read::<Grant>(&agent.services, &row);
            if grant.is_some_and(|grant| grant.owner) && !owners.contains(&owner) {
                owners.push(owner);
            }
        }
    }
    let parts = owners.iter().filter_map(|owner| owner.split_once(':'));
    let chat = |(channel, id): (&str, &str)| Route {
        channel: channel.to_owned(),
        chat: id.to_owned(),
        direct: true,
        ..Route::default()
    };
    Ok(parts.filter(|(channel, _)| agent.channels.contains_key(*channel)).map(chat).collect())
}

/// Whether `text` has the form of a [`Services::owner_code`].
pub fn is_owner_code(text: &str) -> bool {
    records::read_code(text, records::CLAIM_GROUPS).is_some()
}

async fn claim(services: &Services, inbound: &Inbound) -> Result<Option<Verdict>, Error> {
    let channel = &inbound.route.channel;
    let typed = inbound.text.strip_prefix("/start").unwrap_or(&inbound.text);
    let Some(code) = records::read_code(typed, records::CLAIM_GROUPS) else { return Ok(None) };
    let stored = records::get::<Claim>(services, &records::claim(channel)).await?;
    let Some((_, row)) = stored.filter(|(claim, _)| claim.digest == text::digest(&code)) else {
        return Ok(None);
    };
    let grant = Grant { owner: true, name: inbound.sender_name.clone() };
    let writes = vec![
        Write::Delete(row.key, Condition::Version(row.version)),
        records::put(
            services,
            records::user(channel, &inbound.sender),
            &grant,
            None,
            Condition::Any,
        )?,
    ];
    Ok(Some(Verdict::Tell { request: Request::Welcome, writes }))
}

/// A stranger gets one code for as long as it lasts, and a channel has a fixed number of slots
/// for them, which bounds both what strangers can store and how often the bot writes to them.
async fn offer_pairing(services: &Services, inbound: &Inbound) -> Result<Verdict, Error> {
    let slots = records::pairing_slots(services, &inbound.route.channel).await?;
    if let Some(own) =
        slots.iter().filter_map(|slot| slot.pairing.as_ref()).find(|p| p.user == inbound.sender)
    {
        let redelivered = own.message == inbound.id;
        let request = Request::Pair { code: own.code.clone() };
        return Ok(if redelivered {
            Verdict::Tell { request, writes: Vec::new() }
        } else {
            Verdict::Ignore
        });
    }
    let Some(slot) = slots.into_iter().find(|slot| slot.pairing.is_none()) else {
        tracing::warn!(
            channel = inbound.route.channel,
            "too many pairing requests; ignoring a stranger"
        );
        return Ok(Verdict::Ignore);
    };
    let pairing = Pairing {
        code: records::new_code(services, records::PAIRING_GROUPS),
        user: inbound.sender.clone(),
        name: inbound.sender_name.clone(),
        message: inbound.id.clone(),
        denied: false,
    };
    let write = records::put(services, slot.key, &pairing, Some(PAIRING_LIFE), slot.unchanged)?;
    Ok(Verdict::Tell { request: Request::Pair { code: pairing.code }, writes: vec![write] })
}
