//! The words and attachments of a message, or of the one that it quotes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dormouse_core::ports::{Attachment, AttachmentKind};
use dormouse_core::text;
use dormouse_net::json::{list_at, text_at};
use serde_json::{Value, json};

const MAX_NAME_CHARS: usize = 60;
const MAX_MENTIONS: usize = 100;

pub(super) struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

pub(super) fn is_set(json: &Value, key: &str) -> bool {
    json.get(key) == Some(&Value::Bool(true))
}

impl Content {
    pub(super) fn read(message: &Value) -> Self {
        let mut text = words(message);
        let mut attachments = Vec::new();
        for (place, file) in list_at(message, "/attachments").iter().enumerate() {
            match text_at(file, "/asr_refer_text") {
                // The mark keeps what is spoken from being a command.
                Some(heard) => text.extend(["\n[voice note] ", heard]),
                None => attachments.extend(attachment(place, file)),
            }
        }
        Self { text: text.trim().to_owned(), attachments }
    }
}

fn attachment(place: usize, file: &Value) -> Option<Attachment> {
    let kind = match text_at(file, "/content_type").and_then(|kind| kind.split('/').next()) {
        Some("image") => AttachmentKind::Image,
        Some("voice" | "audio") => AttachmentKind::Audio,
        Some("video") => AttachmentKind::Video,
        _ => AttachmentKind::File,
    };
    // A voice message is in SILK, which no transcriber reads, and QQ offers a copy as WAV.
    let (address, name, size) = match text_at(file, "/voice_wav_url") {
        Some(copy) => (copy, Some("voice.wav"), None),
        None => (text_at(file, "/url")?, text_at(file, "/filename"), file.get("size")),
    };
    Some(Attachment {
        kind,
        id: place.to_string(),
        name: name.map(str::to_owned),
        size: size.and_then(Value::as_u64),
        quoted: false,
        extra: json!({ "url": address }),
    })
}

/// With mentions and faces in words. Any other angle bracket is the writer's own.
fn words(message: &Value) -> String {
    let mut parts = text_at(message, "/content").unwrap_or_default().split('<');
    let mut words = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let tagged = part
            .split_once('>')
            .and_then(|(tag, rest)| Some((mention(tag, message).or_else(|| face(tag))?, rest)));
        match &tagged {
            Some((meaning, rest)) => words.extend([meaning, *rest]),
            None => words.extend(["<", part]),
        }
    }
    words
}

fn mention(tag: &str, message: &Value) -> Option<String> {
    let id = tag.strip_prefix('@')?.trim_start_matches('!');
    let person = list_at(message, "/mentions").iter().take(MAX_MENTIONS).find(|person| {
        ["/id", "/member_openid", "/user_openid"].iter().any(|at| text_at(person, at) == Some(id))
    })?;
    if is_set(person, "is_you") {
        return Some(String::new());
    }
    let name = text_at(person, "/nickname").or_else(|| text_at(person, "/username"))?;
    Some(format!("@{}", text::one_line(name, MAX_NAME_CHARS)))
}

/// One of QQ's own emoji: `faceType=1,faceId="13",ext="…"`, whose `ext` is JSON in Base64.
fn face(tag: &str) -> Option<String> {
    let (_, encoded) = tag.strip_prefix("faceType=")?.split_once("ext=")?;
    let decoded = STANDARD.decode(encoded.trim_matches('"')).unwrap_or_default();
    let about: Value = serde_json::from_slice(&decoded).unwrap_or_default();
    Some(format!(
        "[{}]",
        text::one_line(text_at(&about, "/text").unwrap_or("emoji"), MAX_NAME_CHARS)
    ))
}
