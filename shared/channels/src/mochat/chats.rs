//! The agent's sessions and panels.

use std::time::{Duration, SystemTime};

use dormouse_core::ports::SendError;
use dormouse_net::json::{list_at, text_at};
use serde_json::{Value, json};

use super::Mochat;
use super::api::user_ids;

const PANELS_KEPT_FOR: Duration = Duration::from_secs(300);
/// The others are folders and plug-ins.
const TEXT_PANEL: u64 = 0;

pub(super) struct Session {
    pub id: String,
    /// Empty if the list did not say.
    members: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Panel {
    pub id: String,
    pub name: Option<String>,
}

pub(super) struct KnownPanels {
    panels: Vec<Panel>,
    /// By the wall clock, which keeps running while a function is frozen.
    until: SystemTime,
}

impl Session {
    /// Whether nobody but this person and the agent is known to be in it.
    pub(super) fn is_only_with(&self, person: &str) -> bool {
        self.members.len() == 2 && self.members.iter().any(|member| member == person)
    }

    pub(super) fn lacks(&self, user: &str) -> bool {
        !self.members.is_empty() && self.members.iter().all(|member| member != user)
    }
}

fn members(session: &Value) -> Vec<String> {
    user_ids(list_at(session, "/participants")).map(str::to_owned).collect()
}

impl Mochat {
    /// The open ones. They are never cached, since who is in one decides what may be said there.
    pub(super) async fn sessions(&self) -> Result<Vec<Session>, SendError> {
        let listed = self.call("sessions/list", json!({})).await?;
        let open = list_at(&listed, "/sessions")
            .iter()
            .filter(|it| text_at(it, "/status") != Some("closed"));
        let session =
            |it| Some(Session { id: text_at(it, "/sessionId")?.to_owned(), members: members(it) });
        Ok(open.filter_map(session).collect())
    }

    pub(super) async fn learn_members(&self, session: &mut Session) -> Result<(), SendError> {
        if session.members.is_empty() {
            let whole = self.call("sessions/get", json!({ "sessionId": session.id })).await?;
            session.members = members(&whole);
        }
        Ok(())
    }

    /// The workspace's text panels.
    pub(super) async fn panels(&self) -> Result<Vec<Panel>, SendError> {
        let mut known = self.panels.lock().await;
        if let Some(known) = known.as_ref().filter(|known| SystemTime::now() < known.until) {
            return Ok(known.panels.clone());
        }
        let group = self.call("groups/get", json!({})).await?;
        let is_text = |it: &&Value| it.get("type").is_none_or(|kind| *kind == TEXT_PANEL);
        let panel = |it| {
            let id = text_at(it, "/id").or(text_at(it, "/_id"))?.to_owned();
            Some(Panel { id, name: text_at(it, "/name").map(str::to_owned) })
        };
        let panels = list_at(&group, "/panels").iter().filter(is_text).filter_map(panel).collect();
        let until = SystemTime::now() + PANELS_KEPT_FOR;
        Ok(known.insert(KnownPanels { panels, until }).panels.clone())
    }
}
