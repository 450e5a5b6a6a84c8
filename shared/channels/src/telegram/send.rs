//! Sends and edits messages. A request is repeated only after Telegram has refused it.

use bytes::Bytes;
use dormouse_core::ports::{Payload, Piece, Route, SendError};
use reqwest::multipart::{Form, Part};
use serde_json::{Value, json};

use super::Telegram;
use super::api::ApiError;
use super::preview::Preview;
use crate::buttons;
use crate::markdown::Dialect;
use crate::wire::TRANSFER_TIMEOUT;

const MAX_PHOTO_BYTES: usize = 10 << 20;
const MAX_FILE_BYTES: usize = 50 << 20;

impl Telegram {
    pub(super) async fn deliver(&self, route: &Route, piece: &Piece<'_>) -> Result<(), ApiError> {
        match self.deliver_to(route, piece.payload, piece.live.into()).await {
            Err(ApiError { moved_to: Some(chat), .. }) => {
                // The old group's message ids mean nothing in the new one.
                let route = Route { chat: chat.to_string(), message: None, ..route.clone() };
                self.deliver_to(&route, piece.payload, Preview::Nothing).await
            }
            outcome => outcome,
        }
    }

    async fn deliver_to(
        &self,
        route: &Route,
        payload: &Payload,
        preview: Preview,
    ) -> Result<(), ApiError> {
        let (markdown, keyboard) = match payload {
            Payload::Text { markdown, buttons } => (markdown, keyboard(buttons)),
            Payload::File { name, bytes } => return self.send_file(route, name, bytes).await,
        };
        // A draft needs no finishing: any message replaces it.
        if let Preview::Message { id, .. } = preview {
            match self.edit_text(route, id, markdown, &keyboard).await {
                // Someone has deleted the preview, or it can no longer be edited.
                Err(failure) if failure.is_bad_request() && failure.moved_to.is_none() => {}
                outcome => return outcome,
            }
        }
        self.send_text(route, markdown, &keyboard).await.map(drop)
    }

    /// Returns the new message.
    pub(super) async fn send_text(
        &self,
        route: &Route,
        markdown: &str,
        keyboard: &Value,
    ) -> Result<Value, ApiError> {
        let answered = route.message.as_deref().filter(|_| !route.direct).map(
            |message| json!({ "message_id": id(message), "allow_sending_without_reply": true }),
        );
        let fields = json!({
            "chat_id": id(&route.chat),
            "message_thread_id": route.thread.as_deref().map(id),
            "reply_parameters": answered,
            "reply_markup": keyboard,
            "link_preview_options": no_link_preview(),
        });
        self.call_with_text("sendMessage", fields, markdown).await
    }

    pub(super) async fn edit_text(
        &self,
        route: &Route,
        message: i64,
        markdown: &str,
        keyboard: &Value,
    ) -> Result<(), ApiError> {
        let fields = json!({
            "chat_id": id(&route.chat),
            "message_id": message,
            "reply_markup": keyboard,
            "link_preview_options": no_link_preview(),
        });
        match self.call_with_text("editMessageText", fields, markdown).await {
            Err(failure) if failure.says("not modified") => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Adds the text to `fields` as HTML and, if that is rejected, as plain text.
    pub(super) async fn call_with_text(
        &self,
        method: &str,
        fields: Value,
        markdown: &str,
    ) -> Result<Value, ApiError> {
        let with = |dialect: Dialect, mode: Option<&str>| {
            let mut fields = fields.as_object().cloned().unwrap_or_default();
            fields.insert("text".into(), dialect.render(markdown).into());
            fields.insert("parse_mode".into(), mode.into());
            Value::Object(fields)
        };
        match self.call(method, with(Dialect::Telegram, Some("HTML"))).await {
            Err(failure) if failure.says("entit") || failure.says("url") => {
                tracing::warn!(error = %failure.error, "sending as plain text instead");
                self.call(method, with(Dialect::Plain, None)).await
            }
            outcome => outcome,
        }
    }

    async fn send_file(&self, route: &Route, name: &str, bytes: &Bytes) -> Result<(), ApiError> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(SendError::Refused("Telegram takes files of up to 50 MB".into()).into());
        }
        let upload = async |method, field| {
            let file = Part::stream_with_length(bytes.clone(), bytes.len() as u64);
            let mut form = Form::new().text("chat_id", route.chat.clone());
            if let Some(topic) = &route.thread {
                form = form.text("message_thread_id", topic.clone());
            }
            let form = form.part(field, file.file_name(name.to_owned()));
            self.request(method, TRANSFER_TIMEOUT, |request| request.multipart(form))
                .await
                .map(drop)
        };
        let extension = name.rsplit_once('.').unwrap_or_default().1.to_lowercase();
        if matches!(&*extension, "jpg" | "jpeg" | "png" | "webp") && bytes.len() <= MAX_PHOTO_BYTES
        {
            match upload("sendPhoto", "photo").await {
                // It is too long and thin for a photo, or is no picture at all.
                Err(failure) if failure.is_bad_request() && failure.moved_to.is_none() => {}
                outcome => return outcome,
            }
        }
        upload("sendDocument", "document").await
    }
}

/// A number, unless it is a channel's `@name`.
pub(super) fn id(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}

/// To make a preview, Telegram would fetch an address that a model wrote.
fn no_link_preview() -> Value {
    json!({ "is_disabled": true })
}

fn keyboard(labels: &[Vec<String>]) -> Value {
    let rows = labels.iter().filter(|row| !row.is_empty()).enumerate().map(|(row, labels)| {
        let key = |(column, label)| {
            json!({ "text": label, "callback_data": buttons::value(&format!("{row}.{column}")) })
        };
        labels.iter().enumerate().map(key).collect()
    });
    let rows: Vec<Value> = rows.collect();
    if rows.is_empty() { Value::Null } else { json!({ "inline_keyboard": rows }) }
}
