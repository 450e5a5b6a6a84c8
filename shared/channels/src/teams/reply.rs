//! Text: a preview that is edited as the reply grows, and the reply that replaces it.

use dormouse_core::ports::{Live, LiveView, SendError};
use dormouse_core::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::Conversation;
use super::{LIMITS, Teams};
use crate::failure::Failure;
use crate::markdown::{self, Dialect};
use crate::{buttons, wire};

/// A bad request, or one that is too large.
const MARKUP_REJECTED: [i64; 2] = [400, 413];

#[derive(Serialize, Deserialize)]
struct Preview {
    /// `None` if it may have been sent but its id is unknown. Another could be stranded too.
    id: Option<String>,
    /// A digest of its text.
    shown: String,
}

impl Preview {
    fn read(live: Option<&Live>) -> Option<Self> {
        Self::deserialize(&live?.0).ok()
    }
}

impl Teams {
    pub(super) async fn preview(
        &self,
        to: &Conversation,
        view: &LiveView,
        live: Option<&Live>,
    ) -> Result<Option<Live>, SendError> {
        // A reply too long for one message shows its end, where it is growing.
        let markdown = markdown::end_of_preview(view, &LIMITS);
        let shown = text::digest(&markdown);
        let id = match Preview::read(live) {
            None if !markdown.is_empty() => match self.post(to, &rich(&markdown, &[])).await {
                Err(Failure { error: SendError::Unknown(_), .. }) => None,
                sent => sent?,
            },
            Some(Preview { id: Some(id), shown: before })
                if !markdown.is_empty() && before != shown =>
            {
                self.edit(to, &id, &rich(&markdown, &[])).await?;
                Some(id)
            }
            // No edit would end a sign of typing, so none is sent beside a preview.
            Some(Preview { id: Some(_), .. }) => return Ok(live.cloned()),
            _ => {
                self.post(to, &json!({ "type": "typing" })).await?;
                return Ok(live.cloned());
            }
        };
        Ok(Some(Live(json!(Preview { id, shown }))))
    }

    pub(super) async fn reply(
        &self,
        to: &Conversation,
        live: Option<&Live>,
        markdown: &str,
        buttons: &[Vec<String>],
    ) -> Result<(), SendError> {
        let message = rich(markdown, buttons);
        if let Some(id) = Preview::read(live).and_then(|preview| preview.id) {
            // Teams shows text and a card as two messages, which one cannot be edited into.
            if buttons.is_empty() {
                match self.edit(to, &id, &message).await {
                    Err(failure) if failure.is_refusal() => {}
                    edited => return Ok(edited?),
                }
            }
            match self.delete(to, &id).await {
                Err(failure) if !failure.is_refusal() => return Err(wire::unsent(failure.error)),
                _ => {}
            }
        }
        match self.post(to, &message).await {
            Err(failure) if failure.is(&MARKUP_REJECTED) => {
                tracing::info!("{}; sending plain text", failure.error);
                self.say(to, &buttons::spelled_out(markdown, buttons)).await
            }
            sent => Ok(sent.map(drop)?),
        }
    }

    pub(super) async fn say(&self, to: &Conversation, plain: &str) -> Result<(), SendError> {
        self.post(to, &json!({ "type": "message", "textFormat": "plain", "text": plain })).await?;
        Ok(())
    }
}

/// With no `entities` it can mention nobody.
fn rich(markdown: &str, buttons: &[Vec<String>]) -> Value {
    let button = |label: &String| {
        let data = json!({ "button": buttons::value(label) });
        json!({ "type": "Action.Submit", "title": buttons::label(label), "data": data })
    };
    let row = |row: &Vec<String>| json!({ "type": "ActionSet", "actions": Vec::from_iter(row.iter().map(button)) });
    let card = json!({
        "contentType": "application/vnd.microsoft.card.adaptive",
        "content": {
            "type": "AdaptiveCard",
            "version": "1.4",
            "body": Vec::from_iter(buttons.iter().map(row)),
        },
    });
    json!({
        "type": "message",
        "textFormat": "markdown",
        "text": Dialect::SimpleMarkdown.render(markdown),
        "attachments": Vec::from_iter((!buttons.is_empty()).then_some(card)),
    })
}
