//! From one of Mochat's messages to ours. A session's and a panel's have the same shape.

use dormouse_core::ports::{Attachment, Inbound, Quote, Route};
use dormouse_net::json::{list_at, text_at};
use serde_json::{Value, json};

use super::Mochat;
use super::api::user_ids;
use super::chats::Session;
use super::content::Content;

/// The author of notices such as that someone has joined.
const SYSTEM: &str = "000000000000000000000000";
/// Mochat's own adapters look in all of these.
const MENTION_LISTS: [&str; 5] = [
    "/mentions",
    "/meta/mentions",
    "/meta/mentionIds",
    "/meta/mentionedUserIds",
    "/meta/mentionedUsers",
];
const MENTION_FLAGS: [&str; 2] = ["/meta/mentioned", "/meta/wasMentioned"];

pub(super) fn id(message: &Value) -> Option<&str> {
    text_at(message, "/messageId").or(text_at(message, "/_id"))
}

impl Mochat {
    /// A direct chat goes by the person's id. Should anyone be added to its session, that is a new
    /// chat, which has none of this one's history or jobs.
    pub(super) fn in_session(&self, session: &Session, message: &Value) -> Option<Inbound> {
        let person = text_at(message, "/author").filter(|author| session.is_only_with(author));
        let route = Route {
            chat: person.unwrap_or(&session.id).to_owned(),
            direct: person.is_some(),
            extra: json!({ "session": session.id }),
            ..Route::default()
        };
        self.read(route, message)
    }

    pub(super) fn in_panel(&self, panel: &str, message: &Value) -> Option<Inbound> {
        let extra = json!({ "panel": panel });
        self.read(Route { chat: panel.to_owned(), extra, ..Route::default() }, message)
    }

    fn read(&self, route: Route, message: &Value) -> Option<Inbound> {
        let agent = self.settings.agent_user_id.as_str();
        let (id, author) = (id(message)?, text_at(message, "/author")?);
        // Two agents would answer each other for ever.
        let is_program = text_at(message, "/authorInfo/type")
            .is_some_and(|kind| kind == "agent" || kind.to_lowercase().ends_with("bot"));
        if author == agent || author == SYSTEM || is_program {
            return None;
        }
        let mut content = Content::read(text_at(message, "/content")?, agent);
        let is_listed = |pointer| user_ids(list_at(message, pointer)).any(|user| user == agent);
        let mentions_agent = content.mentions_agent
            || MENTION_LISTS.into_iter().any(is_listed)
            || MENTION_FLAGS.iter().any(|flag| message.pointer(flag) == Some(&Value::Bool(true)));
        if content.text.is_empty() && content.attachments.is_empty() && !mentions_agent {
            return None;
        }
        let quoted =
            Content::read(text_at(message, "/meta/reply/content").unwrap_or_default(), agent);
        let shown = quoted.attachments.into_iter();
        content.attachments.extend(shown.map(|file| Attachment { quoted: true, ..file }));
        let answers_agent = text_at(message, "/meta/reply/author") == Some(agent);
        Some(Inbound {
            id: id.to_owned(),
            sender: author.to_owned(),
            sender_name: text_at(message, "/authorInfo/nickname").map(str::to_owned),
            text: content.text,
            addressed: route.direct || mentions_agent || answers_agent,
            attachments: content.attachments,
            quoted: (!quoted.text.is_empty()).then_some(Quote { author: None, text: quoted.text }),
            route: Route { channel: self.name.clone(), message: Some(id.to_owned()), ..route },
            ..Inbound::default()
        })
    }
}
