//! Turns each type of WeCom message into text and attachments.

use dormouse_core::ports::{Attachment, AttachmentKind};
use dormouse_core::text;
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

impl Content {
    /// Of a message, or of the one that it quotes.
    pub(super) fn of(message: &Value) -> Self {
        let mut content = Self::default();
        match message.pointer("/mixed/msg_item").and_then(Value::as_array) {
            Some(items) => items.iter().for_each(|item| content.add(item)),
            None => content.add(message),
        }
        Self { text: content.text.trim().to_owned(), ..content }
    }

    /// A type with nothing to read becomes its name in brackets, so that the model can say so.
    fn add(&mut self, item: &Value) {
        let Some(kind) = item.get("msgtype").and_then(Value::as_str) else { return };
        let field = |name| item.get(kind).and_then(|it| it.get(name)?.as_str()).unwrap_or_default();
        match kind {
            "text" => self.say(field("content")),
            // WeCom has transcribed it. The mark also keeps what is spoken from being a command.
            "voice" => self.say(&format!("[voice note] {}", field("content"))),
            "image" => self.attach(AttachmentKind::Image, field("url")),
            "video" => self.attach(AttachmentKind::Video, field("url")),
            "file" => self.attach(AttachmentKind::File, field("url")),
            other => self.say(&format!("[{other}]")),
        }
    }

    fn say(&mut self, text: &str) {
        self.text.extend([text, "\n"]);
    }

    fn attach(&mut self, kind: AttachmentKind, url: &str) {
        let (id, extra) = (text::digest(url), json!({ "url": url }));
        self.attachments.push(Attachment {
            kind,
            id,
            name: None,
            size: None,
            quoted: false,
            extra,
        });
    }
}

/// A mention is plain `@name`, and WeCom does not say what the robot is called. The only one is the
/// robot's, and so is one that opens the text by itself. In doubt, all are left.
pub(super) fn without_mention(text: &str) -> String {
    let Some((before, mention)) = text.split_once('@') else { return text.to_owned() };
    let after = mention.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
    // With no space after the name, the words cannot be told from it.
    if before.is_empty() && after.is_empty() {
        text.to_owned()
    } else if !mention.contains('@') || (before.is_empty() && !after.starts_with('@')) {
        format!("{before}{after}").trim().to_owned()
    } else {
        text.to_owned()
    }
}
