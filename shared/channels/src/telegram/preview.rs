//! Shows a turn at work: typing, then a draft in a private chat, or elsewhere a message that is
//! edited as the reply grows.

use std::time::Duration;

use dormouse_core::ports::{Live, LiveView, Pace, Route, SendError};
use dormouse_core::text;
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::ApiError;
use super::send::id;
use super::{LIMITS, Telegram};
use crate::markdown;

/// A chat takes about one message a second.
const DIRECT_INTERVAL: Duration = Duration::from_millis(1100);
/// A group takes 20 messages and edits a minute; this leaves five for the reply.
const GROUP_INTERVAL: Duration = Duration::from_secs(4);
/// "Typing" fades after five seconds.
const TYPING_INTERVAL: Duration = Duration::from_millis(4500);

/// What is showing. It is stored with the turn.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Preview {
    #[default]
    Nothing,
    Draft,
    /// `shown` is a digest of its text.
    Message {
        id: i64,
        shown: String,
    },
    /// A message may have been sent, but its id is unknown. Another could be stranded too.
    Lost,
}

impl From<Option<&Live>> for Preview {
    fn from(live: Option<&Live>) -> Self {
        Live::read(live).unwrap_or_default()
    }
}

impl From<Preview> for Option<Live> {
    fn from(preview: Preview) -> Self {
        (preview != Preview::Nothing).then(|| Live(json!(preview)))
    }
}

pub(super) fn pace(route: &Route, streaming: bool) -> Pace {
    let interval = if route.direct { DIRECT_INTERVAL } else { GROUP_INTERVAL };
    Pace { changes: streaming.then_some(interval), keep_alive: Some(TYPING_INTERVAL) }
}

impl Telegram {
    pub(super) async fn preview(
        &self,
        route: &Route,
        view: &LiveView,
        showing: Preview,
    ) -> Result<Preview, ApiError> {
        let latest = || markdown::end_of_preview(view, LIMITS);
        let markdown = self.settings.streaming.then(latest).unwrap_or_default();
        let digest = text::digest(&markdown);
        match showing {
            Preview::Draft => self.draft(route, view, &markdown).await,
            Preview::Nothing if !markdown.is_empty() && route.direct => {
                match self.draft(route, view, &markdown).await {
                    Err(ApiError {
                        status: Some(StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND),
                        ..
                    }) => self.first_message(route, &markdown, digest).await,
                    outcome => outcome,
                }
            }
            Preview::Nothing if !markdown.is_empty() => {
                self.first_message(route, &markdown, digest).await
            }
            Preview::Message { id, shown } if !markdown.is_empty() && shown != digest => {
                self.edit_text(route, id, &markdown, &Value::Null).await?;
                Ok(Preview::Message { id, shown: digest })
            }
            unchanged => {
                let fields = json!({
                    "chat_id": id(&route.chat),
                    "message_thread_id": route.thread.as_deref().map(id),
                    "action": "typing",
                });
                self.call("sendChatAction", fields).await?;
                Ok(unchanged)
            }
        }
    }

    /// An empty draft reads "Thinking…".
    async fn draft(
        &self,
        route: &Route,
        view: &LiveView,
        markdown: &str,
    ) -> Result<Preview, ApiError> {
        let turn = u32::from_str_radix(text::prefix(&view.key, 7), 16).unwrap_or_default();
        let fields = json!({
            "chat_id": id(&route.chat),
            "message_thread_id": route.thread.as_deref().map(id),
            "draft_id": turn + 1,
            "can_stop": true,
        });
        self.call_with_text("sendMessageDraft", fields, markdown).await?;
        Ok(Preview::Draft)
    }

    async fn first_message(
        &self,
        route: &Route,
        markdown: &str,
        shown: String,
    ) -> Result<Preview, ApiError> {
        let id = match self.send_text(route, markdown, &Value::Null).await {
            Ok(message) => message.get("message_id").and_then(Value::as_i64),
            Err(ApiError { error: SendError::Unknown(_), .. }) => None,
            Err(failure) => return Err(failure),
        };
        Ok(id.map_or(Preview::Lost, |id| Preview::Message { id, shown }))
    }
}
