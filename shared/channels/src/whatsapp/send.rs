//! Sends messages, and only within the 24-hour window.

use dormouse_core::ports::{Route, SendError};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{MAX_TEXT, WhatsApp, api, choices};
use crate::buttons;
use crate::failure::Failure;
use crate::markdown::Dialect;

/// Five minutes short, for an upload and for clocks that differ.
const WINDOW: SignedDuration = SignedDuration::from_mins(24 * 60 - 5);

/// What a route keeps of the message that opened its window.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    pub written: Timestamp,
}

/// Meta may accept a message outside the window and drop it afterwards, when its text is no longer
/// ours to keep. So a window that is not known to be open counts as closed.
pub(super) fn check_window(route: &Route) -> Result<(), SendError> {
    match Opening::deserialize(&route.extra) {
        Ok(Opening { written }) if Timestamp::now().duration_since(written) < WINDOW => Ok(()),
        _ => Err(SendError::Closed("WhatsApp allows a reply for 24 hours after a message".into())),
    }
}

impl WhatsApp {
    pub(super) async fn send_text(
        &self,
        route: &Route,
        markdown: &str,
        rows: &[Vec<String>],
    ) -> Result<(), Failure> {
        let body = Dialect::WhatsApp.render(markdown);
        let body = if body.trim().is_empty() { "…" } else { &body };
        if let Some(interactive) = choices::interactive(body, rows) {
            match self.send_message(route, "interactive", interactive).await {
                Err(failure) if failure.is(&api::INVALID) => {
                    tracing::warn!(error = %failure.error, "spelling the buttons out instead");
                }
                outcome => return outcome,
            }
        }
        let labels = buttons::spelled_out("", rows);
        if choices::length(body) + choices::length(&labels) <= MAX_TEXT {
            return self.send_words(route, &format!("{body}{labels}")).await;
        }
        self.send_words(route, body).await?;
        // To report this failure would have the body sent again.
        if let Err(failure) = self.send_words(route, labels.trim_start()).await {
            tracing::warn!(error = %failure.error, "a reply's choices were not sent");
        }
        Ok(())
    }

    /// To make a preview, the app would fetch an address that a model wrote.
    pub(super) async fn send_words(&self, route: &Route, body: &str) -> Result<(), Failure> {
        self.send_message(route, "text", json!({ "body": body, "preview_url": false })).await
    }

    pub(super) async fn send_message(
        &self,
        route: &Route,
        kind: &str,
        content: Value,
    ) -> Result<(), Failure> {
        // A business-scoped id, such as `US.1349`, is not taken for a phone number.
        let to = if route.chat.contains('.') { "recipient" } else { "to" };
        let message = json!({
            "messaging_product": "whatsapp", "recipient_type": "individual",
            to: route.chat, "type": kind, kind: content,
        });
        self.post(&message).await
    }

    pub(super) async fn mark_read_and_type(&self, route: &Route) -> Result<(), Failure> {
        let mark = json!({
            "messaging_product": "whatsapp", "status": "read", "message_id": route.message,
            "typing_indicator": { "type": "text" },
        });
        self.post(&mark).await
    }

    async fn post(&self, fields: &Value) -> Result<(), Failure> {
        let request = self.request(Method::POST, &[&self.settings.phone_number_id, "messages"])?;
        self.call(request.json(fields)).await.map(drop)
    }
}
