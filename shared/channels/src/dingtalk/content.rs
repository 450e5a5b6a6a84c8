//! The words and attachments of a message, or of the one that it quotes.

use dormouse_core::ports::{Attachment, AttachmentKind};
use dormouse_core::text;
use dormouse_net::json::text_at;
use serde_json::Value;

#[derive(Default)]
pub(super) struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

impl Content {
    pub(super) fn read(kind: &str, json: &Value) -> Self {
        // A quoted message's content may come as JSON in a string.
        let parsed = json.as_str().and_then(|json| serde_json::from_str(json).ok());
        let json = parsed.as_ref().unwrap_or(json);
        let mut content = Self::default();
        match (kind, text_at(json, "/recognition")) {
            ("text", _) => content.write(json),
            // The mark keeps what is spoken from being a command.
            ("audio", Some(heard)) => content.text = format!("[voice note] {heard}"),
            ("audio", None) => content.attach(AttachmentKind::Audio, json),
            ("picture", _) => content.attach(AttachmentKind::Image, json),
            ("video", _) => content.attach(AttachmentKind::Video, json),
            ("file", _) => content.attach(AttachmentKind::File, json),
            ("richText", _) => {
                for part in json.get("richText").and_then(Value::as_array).into_iter().flatten() {
                    content.write(part);
                    content.attach(AttachmentKind::Image, part);
                }
            }
            _ => content.write(json),
        }
        content.text = content.text.trim().to_owned();
        if kind != "text" && content.text.is_empty() && content.attachments.is_empty() {
            content.text = format!("[{}]", text::one_line(kind, 40));
        }
        content
    }

    /// A message calls its words `content` or `text`, and a quoted one the other way round.
    fn write(&mut self, json: &Value) {
        self.text.extend(text_at(json, "/content").or_else(|| text_at(json, "/text")));
    }

    fn attach(&mut self, kind: AttachmentKind, json: &Value) {
        let size = json.get("fileSize").and_then(Value::as_u64);
        self.attachments.extend(text_at(json, "/downloadCode").map(|code| Attachment {
            kind,
            id: code.to_owned(),
            name: text_at(json, "/fileName").map(str::to_owned),
            size,
            quoted: false,
            extra: Value::Null,
        }));
    }
}
