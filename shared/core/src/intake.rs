//! The way in: a message is stored, then the doorbell is rung, and only then is it acknowledged.

use std::time::Duration;

use crate::access::{self, Policy, Verdict};
use crate::ids::{Scope, Sender, SessionKey};
use crate::ports::{Condition, Inbound, Key, Quote, Route, Row, Write, WriteError};
use crate::schedule::trigger::redact;
use crate::store::inbox::{Entry, Request, Said};
use crate::store::{keys, record};
use crate::{Error, Services};

/// Longer than any platform keeps redelivering.
const SEEN_FOR: Duration = Duration::from_secs(8 * 24 * 3600);
/// As stored, with its quote and attachment list. Platforms allow 40,000 characters at most.
const MAX_ENTRY_BYTES: usize = 300 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Stored,
    /// It had been stored before.
    Duplicate,
    /// It is not for the bot, or its sender may not speak to it.
    Ignored,
}

impl Services {
    /// Takes in a platform's message. After [`Error::BadInput`] or [`Error::TooLarge`] the platform
    /// should be told that all is well; after any other error, to send it again.
    pub async fn receive(&self, policy: &Policy, mut inbound: Inbound) -> Result<Admission, Error> {
        let route = &inbound.route;
        let session = route.session().map_err(|error| Error::BadInput(error.to_string()))?;
        // In a group only an album's first part holds the caption, and with it the mention.
        let album = inbound.album.as_deref().filter(|_| !route.direct);
        let album = album.map(|album| keys::album(&session, &inbound.sender, album));
        let root = inbound.chain_root.as_deref().map(|root| keys::seen(&session, root));
        if let Some(heard) = album.as_ref().or(root.as_ref()).filter(|_| !inbound.addressed) {
            inbound.addressed = self.table.get(heard).await?.is_some();
        }
        let (owner, request, writes) = match access::judge(self, policy, &inbound).await? {
            Verdict::Ignore => return Ok(Admission::Ignored),
            Verdict::Tell { request, writes } => (false, request, writes),
            Verdict::Hear { owner } => {
                let said = Said {
                    text: redact(&inbound.text),
                    attachments: inbound.attachments,
                    quoted: inbound
                        .quoted
                        .map(|quote| Quote { text: redact(&quote.text), ..quote }),
                    wanted: inbound.wanted,
                    album: inbound.album.is_some(),
                    brief: None,
                };
                let marker = album.map(|key| Write::Put(self.marker(key), Condition::Any));
                (owner, Request::Say(said), marker.into_iter().collect())
            }
        };
        let channel = route.channel.clone();
        let sender = Sender {
            id: format!("{channel}:{}", inbound.sender),
            name: inbound.sender_name,
            owner,
        };
        let scope = Scope::of(route, &inbound.sender, owner);
        let entry = Entry {
            id: inbound.id,
            arrived: self.clock.now(),
            sender,
            scope: Some(scope),
            route: inbound.route,
            locale: inbound.locale,
            request,
        };
        let admission = self.store(&session, &entry, writes).await?;
        // A duplicate rings too: the first delivery may have failed between its write and its ring.
        self.ring_from(&session, entry.scope).await?;
        Ok(admission)
    }

    /// Stores the owner's message from the terminal and returns its id. It rings no doorbell: the
    /// caller runs [`crate::Agent::pass`] itself, and should it die, the tick finds the message.
    pub async fn submit(
        &self,
        session: &SessionKey,
        route: Route,
        text: &str,
    ) -> Result<String, Error> {
        let entry =
            self.own_entry(route, Request::Say(Said { text: redact(text), ..Said::default() }));
        self.store(session, &entry, Vec::new()).await?;
        Ok(entry.id)
    }

    /// An entry from whoever holds the storage's keys, who is the owner.
    pub(crate) fn own_entry(&self, route: Route, request: Request) -> Entry {
        Entry {
            id: self.random.id(),
            arrived: self.clock.now(),
            sender: Sender { id: "cli:owner".to_owned(), name: None, owner: true },
            scope: None,
            route,
            locale: None,
            request,
        }
    }

    pub(crate) fn marker(&self, key: Key) -> Row {
        Row { expires: Some(self.after(SEEN_FOR)), ..record::row(key, r#"{"v":1}"#.to_owned()) }
    }

    pub(crate) async fn store(
        &self,
        session: &SessionKey,
        entry: &Entry,
        more: Vec<Write>,
    ) -> Result<Admission, Error> {
        let body = record::encode(entry)?;
        check_size(body.len())?;
        let row = record::row(keys::entry(session, entry.line(), entry.arrived, &entry.id), body);
        let mut writes = vec![
            Write::Put(self.marker(keys::seen(session, &entry.id)), Condition::Absent),
            Write::Put(Row { due: Some(entry.arrived), ..row }, Condition::Any),
        ];
        writes.extend(more);
        match self.transact(&writes).await {
            Ok(()) => Ok(Admission::Stored),
            Err(WriteError::ConditionFailed { index: 0 }) => Ok(Admission::Duplicate),
            Err(error) => Err(error.into()),
        }
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes <= MAX_ENTRY_BYTES {
        return Ok(());
    }
    let size = bytes.div_ceil(1024);
    Err(Error::TooLarge(format!("the message is {size} KiB, over the limit of 300 KiB")))
}
