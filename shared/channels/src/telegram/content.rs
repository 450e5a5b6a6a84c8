//! What a message says and carries.

use dormouse_core::ports::{Attachment, AttachmentKind, Quote};
use serde_json::Value;

use super::update::{Entity, File, Message, Origin, User};

/// Who the bot is. Its username is empty when the message names nobody.
#[derive(Clone, Copy, Default)]
pub(super) struct Me<'a> {
    pub id: Option<i64>,
    pub username: &'a str,
}

#[derive(Default)]
pub(super) struct Words {
    pub text: String,
    pub names_me: bool,
    /// It is a command such as `/new@another_bot`.
    pub commands_another: bool,
}

impl Message {
    /// Whether it takes the bot's username to understand it.
    pub(super) fn names_someone(&self) -> bool {
        self.text.as_ref().is_some_and(|text| text.contains('@'))
            && self.entities.iter().any(|entity| matches!(&*entity.kind, "mention" | "bot_command"))
    }

    /// A plain post in a topic looks like a reply to the topic's creation.
    pub(super) fn replied_to(&self) -> Option<&Self> {
        self.reply_to_message.as_deref().filter(|message| message.forum_topic_created.is_none())
    }

    pub(super) fn quoted(&self) -> Option<Quote> {
        let whole = || Some(self.replied_to()?.words(Me::default()).text);
        let text = self.quote.as_ref().map(|part| part.text.clone()).or_else(whole)?;
        let author = self.replied_to().and_then(|message| message.from.as_ref()).map(User::name);
        (!text.is_empty()).then_some(Quote { author, text })
    }

    pub(super) fn words(&self, me: Me<'_>) -> Words {
        let mut words = Words::default();
        let units: Vec<u16> = self.text.as_deref().unwrap_or_default().encode_utf16().collect();
        let mut done = 0;
        for entity in &self.entities {
            let end = entity.offset.saturating_add(entity.length);
            let (Some(before), Some(inside)) =
                (units.get(done..entity.offset), units.get(entity.offset..end))
            else {
                continue;
            };
            if let Some(replacement) = words.read(entity, inside, me) {
                words.text.push_str(&String::from_utf16_lossy(before));
                words.text.push_str(&replacement);
                // A mention that is taken out takes one of its two spaces with it.
                let spaced = replacement.is_empty() && units.get(end) == Some(&u16::from(b' '));
                done = end + usize::from(spaced && words.text.ends_with(' '));
            }
        }
        words.text.push_str(&String::from_utf16_lossy(units.get(done..).unwrap_or_default()));
        let parts = [self.forward_origin.as_ref().map(forwarded), self.description()];
        let parts: Vec<_> =
            parts.iter().flatten().map(String::as_str).chain([words.text.trim()]).collect();
        words.text = parts.join("\n").trim().to_owned();
        words
    }

    /// Words for content that is neither text nor a file.
    fn description(&self) -> Option<String> {
        if let Some(rich) = &self.rich_message {
            return Some(rich_text(rich, false));
        }
        let description = if let Some(sticker) = &self.sticker {
            format!("Sticker {}", sticker.emoji.as_deref().unwrap_or_default())
        } else if let Some(at) = &self.location {
            let venue =
                self.venue.as_ref().map(|venue| format!("({}, {})", venue.title, venue.address));
            format!("Location {}, {} {}", at.latitude, at.longitude, venue.unwrap_or_default())
        } else if let Some(contact) = &self.contact {
            let last_name = contact.last_name.as_deref().unwrap_or_default();
            let name = format!("{} {last_name}", contact.first_name);
            format!("Contact {}, {}", name.trim(), contact.phone_number)
        } else {
            let poll = self.poll.as_ref()?;
            let options: Vec<_> = poll.options.iter().map(|option| option.text.as_str()).collect();
            format!("Poll: {} {}", poll.question, options.join(" / "))
        };
        Some(format!("[{}]", description.trim()))
    }

    pub(super) fn attachments(&self) -> Vec<Attachment> {
        let attachment = |kind, file: &File| Attachment {
            kind,
            id: file.file_id.clone(),
            name: file.file_name.clone(),
            size: file.file_size,
            quoted: false,
            extra: Value::Null,
        };
        // A picture sent "as a file" is still a picture.
        let document_kind = match self.document.as_ref().and_then(|file| file.mime_type.as_deref())
        {
            Some("image/jpeg" | "image/png" | "image/gif" | "image/webp") => AttachmentKind::Image,
            _ => AttachmentKind::File,
        };
        [
            (AttachmentKind::Image, self.photo.iter().max_by_key(|size| size.width)),
            (document_kind, self.document.as_ref()),
            (AttachmentKind::Audio, self.voice.as_ref().or(self.audio.as_ref())),
            (AttachmentKind::Video, self.video.as_ref().or(self.video_note.as_ref())),
        ]
        .into_iter()
        .filter_map(|(kind, file)| Some(attachment(kind, file?)))
        .collect()
    }
}

impl Words {
    /// Notes whom an entity addresses, and returns what should stand in its place, if anything.
    fn read(&mut self, entity: &Entity, units: &[u16], me: Me<'_>) -> Option<String> {
        let text = || String::from_utf16_lossy(units);
        let is_me = |name: &str| name.eq_ignore_ascii_case(me.username);
        match entity.kind.as_str() {
            "mention" if text().strip_prefix('@').is_some_and(is_me) => {
                self.names_me = true;
                Some(String::new())
            }
            "text_mention" if entity.user.as_ref().is_some_and(|user| Some(user.id) == me.id) => {
                self.names_me = true;
                Some(String::new())
            }
            "bot_command" => {
                let text = text();
                let (command, bot) = text.split_once('@')?;
                self.names_me |= is_me(bot);
                self.commands_another |= entity.offset == 0 && !is_me(bot);
                is_me(bot).then(|| command.to_owned())
            }
            "text_link" => Some(format!("[{}]({})", text(), entity.url.as_ref()?)),
            "pre" => {
                let language = entity.language.as_deref().unwrap_or_default();
                Some(format!("```{language}\n{}\n```", text()))
            }
            _ => None,
        }
    }
}

/// It also keeps a forwarded `/new` from being the forwarder's command.
fn forwarded(origin: &Origin) -> String {
    let title = || origin.chat.as_ref()?.title.clone();
    let name = origin.sender_user.as_ref().map(User::name).or(origin.sender_user_name.clone());
    format!("[Forwarded from {}]", name.or_else(title).unwrap_or_else(|| "someone".into()))
}

/// The words in a tree of rich blocks, a block to a line. The JSON parser has bounded its depth.
fn rich_text(node: &Value, inline: bool) -> String {
    let join = |parts: Vec<String>| parts.join(if inline { "" } else { "\n" });
    match node {
        Value::String(text) if inline => text.clone(),
        Value::Array(nodes) => join(nodes.iter().map(|node| rich_text(node, inline)).collect()),
        Value::Object(fields) => {
            let parts = fields.iter().map(|(key, node)| rich_text(node, key == "text"));
            join(parts.filter(|part| !part.is_empty()).collect())
        }
        _ => String::new(),
    }
}
