//! A reply, to a session or a panel.

use dormouse_core::ports::{Payload, Route, SendError};
use dormouse_net::json::text_at;
use serde_json::json;

use super::{Mochat, content};
use crate::markdown::{Dialect, Limit, Unit, literal};
use crate::{buttons, wire};

const DIALECT: Dialect = Dialect::SimpleMarkdown;
/// Mochat states no limit.
pub(super) const LIMITS: [Limit; 1] = [Limit { dialect: DIALECT, unit: Unit::Utf16, most: 4_000 }];

enum Destination {
    Session(String),
    Panel(String),
}

impl Mochat {
    pub(super) async fn deliver(&self, route: &Route, payload: &Payload) -> Result<(), SendError> {
        let text = match payload {
            Payload::Text { markdown, buttons: rows } => {
                let labels = buttons::spelled_out("", rows);
                DIALECT.render(&format!("{markdown}\n\n{}", literal(labels.trim())))
            }
            Payload::File { name, .. } => DIALECT.render(&format!(
                "Mochat takes no files, so {} stays in the workspace.",
                literal(name)
            )),
        };
        let (path, key, id) = match self.destination(route).await.map_err(wire::unsent)? {
            Destination::Session(id) => ("sessions/send", "sessionId", id),
            Destination::Panel(id) => ("groups/panels/send", "panelId", id),
        };
        let text = content::defuse(&text);
        let send =
            |reply_to| self.call(path, json!({ key: id, "content": text, "replyTo": reply_to }));
        let reply_to = route.message.as_deref().filter(|_| !route.direct);
        match send(reply_to).await {
            // The message that it answers may have been deleted.
            Err(SendError::Refused(_)) if reply_to.is_some() => send(None).await.map(drop),
            sent => sent.map(drop),
        }
    }

    /// A direct chat is looked up each time, so that nothing private goes to a session that someone
    /// else has joined. So is an id from the `message` tool, which may be of any kind.
    async fn destination(&self, route: &Route) -> Result<Destination, SendError> {
        let last_session = text_at(&route.extra, "/session");
        if let Some(panel) = text_at(&route.extra, "/panel") {
            return Ok(Destination::Panel(panel.to_owned()));
        } else if let Some(session) = last_session.filter(|_| !route.direct) {
            return Ok(Destination::Session(session.to_owned()));
        }
        let mut sessions = self.sessions().await?;
        sessions.sort_by_key(|session| Some(&*session.id) != last_session);
        if let Some(session) = sessions.first_mut().filter(|it| Some(&*it.id) == last_session) {
            self.learn_members(session).await?;
        }
        let found =
            sessions.into_iter().find(|it| it.is_only_with(&route.chat) || it.id == route.chat);
        match found {
            Some(session) => Ok(Destination::Session(session.id)),
            None if route.direct => Err(SendError::Refused(
                "the agent has no Mochat session with this person alone".into(),
            )),
            None => Ok(Destination::Panel(route.chat.clone())),
        }
    }
}
