//! Shows a turn at work: typing, then a message that is edited as the reply grows.

use std::time::Duration;

use dormouse_core::ports::{Live, LiveView, Pace, SendError};
use dormouse_core::text;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::LIMITS;
use super::api::Content;
use super::send::{self, Chat};
use crate::failure::Failure;
use crate::markdown;

/// A channel takes about five edits in five seconds; this leaves one for the reply.
const EDIT_INTERVAL: Duration = Duration::from_millis(1300);
/// "Typing" fades after ten seconds.
const TYPING_INTERVAL: Duration = Duration::from_secs(8);

/// What is showing. It is stored with the turn.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Preview {
    #[default]
    Nothing,
    /// `shown` is a digest of its text.
    Message { id: String, shown: String },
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

pub(super) fn pace(streaming: bool) -> Pace {
    Pace { changes: streaming.then_some(EDIT_INTERVAL), keep_alive: Some(TYPING_INTERVAL) }
}

impl Chat<'_> {
    pub(super) async fn preview(
        &self,
        view: &LiveView,
        showing: Preview,
    ) -> Result<Preview, Failure> {
        let latest = || markdown::end_of_preview(view, LIMITS);
        let markdown = self.bot.settings.streaming.then(latest).unwrap_or_default();
        let (content, digest) = (send::text(&markdown, &[]), text::digest(&markdown));
        match showing {
            Preview::Nothing if !markdown.is_empty() => {
                let id = match self.post(&view.key, &content).await {
                    Ok(message) => message.get("id").and_then(Value::as_str).map(str::to_owned),
                    Err(Failure { error: SendError::Unknown(_), .. }) => None,
                    Err(failure) => return Err(failure),
                };
                Ok(id.map_or(Preview::Lost, |id| Preview::Message { id, shown: digest }))
            }
            Preview::Message { id, shown } if !markdown.is_empty() && shown != digest => {
                self.edit(&id, &content).await?;
                Ok(Preview::Message { id, shown: digest })
            }
            // Only a new message ends "typing", so it would outlast a reply that is an edit.
            Preview::Message { .. } => Ok(showing),
            Preview::Nothing | Preview::Lost => {
                // The bot may be shut out of a channel in which its commands are still answered.
                let typed = self.as_bot(Method::POST, &["typing"], &Content::Json(json!({}))).await;
                if let Err(failure) = typed {
                    tracing::debug!(error = %failure.error, "typing could not be shown");
                }
                Ok(showing)
            }
        }
    }
}
