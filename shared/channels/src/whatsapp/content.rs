//! What a message says, whatever its type.

use dormouse_core::ports::{Attachment, AttachmentKind, Inbound, Quote};
use dormouse_net::json::{list_at, text_at};
use serde_json::Value;

use crate::buttons;

/// Meta gives only a quoted message's id, and has no way to read a message back.
const UNSEEN_QUOTE: &str = "[WhatsApp does not pass on the text of a quoted message]";

/// `None` if it is not something said, as a reaction or a change of number is not.
pub(super) fn read(message: &Value) -> Option<Inbound> {
    let kind = text_at(message, "/type")?;
    let content = message.get(kind).unwrap_or(&Value::Null);
    let mut said = Inbound::default();
    let text = match kind {
        "text" => text_at(content, "/body")?.to_owned(),
        "interactive" => {
            let id = text_at(content, "/button_reply/id").or(text_at(content, "/list_reply/id"))?;
            // Its context is the message that the button is on, and no quote.
            return Some(Inbound { text: buttons::content(id)?.to_owned(), ..said });
        }
        "image" | "sticker" | "audio" | "video" | "document" => {
            said.attachments.push(attachment(kind, content)?);
            // Nothing marks an album's parts, so any picture may be one.
            said.album = (kind == "image").then(|| kind.to_owned());
            text_at(content, "/caption").unwrap_or_default().to_owned()
        }
        "location" => location(content)?,
        "contacts" => content.as_array()?.iter().map(contact).collect::<Vec<_>>().join("\n"),
        "unsupported" => "[a kind of message that WhatsApp does not pass on]".to_owned(),
        _ => return None,
    };
    let quote = |_| Quote { author: None, text: UNSEEN_QUOTE.to_owned() };
    let quoted = text_at(message, "/context/id").map(quote);
    Some(Inbound { text: text.trim().to_owned(), quoted, ..said })
}

fn attachment(kind: &str, content: &Value) -> Option<Attachment> {
    let kind = match kind {
        "image" | "sticker" => AttachmentKind::Image,
        "audio" => AttachmentKind::Audio,
        "video" => AttachmentKind::Video,
        _ => AttachmentKind::File,
    };
    let (id, name) = (text_at(content, "/id")?.to_owned(), text_at(content, "/filename"));
    let name = name.map(str::to_owned);
    Some(Attachment { kind, id, name, size: None, quoted: false, extra: Value::Null })
}

fn location(place: &Value) -> Option<String> {
    let (latitude, longitude) = (place.get("latitude")?, place.get("longitude")?);
    let words = ["/name", "/address"].into_iter().filter_map(|part| text_at(place, part));
    let words: String = words.map(|words| format!(", {words}")).collect();
    Some(format!("[location: {latitude}, {longitude}{words}]"))
}

fn contact(card: &Value) -> String {
    let phones = list_at(card, "/phones").iter().filter_map(|phone| text_at(phone, "/phone"));
    let parts: Vec<_> = text_at(card, "/name/formatted_name").into_iter().chain(phones).collect();
    format!("[contact: {}]", parts.join(", "))
}
