//! Turns each type of Feishu message into text and attachments.

use std::collections::BTreeMap;

use dormouse_core::ports::{Attachment, AttachmentKind};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Mention {
    /// Its placeholder in the text, such as `@_user_1`.
    key: String,
    name: String,
    id: Value,
    mentioned_type: Option<String>,
}

impl Mention {
    pub(super) fn may_be_a_bot(&self) -> bool {
        self.mentioned_type.as_deref() != Some("user")
    }

    pub(super) fn is_of(&self, open_id: &str) -> bool {
        field(&self.id, "open_id") == open_id
    }
}

#[derive(Debug, Default)]
pub(super) struct Content {
    pub text: String,
    pub attachments: Vec<Attachment>,
}

pub(super) struct Reader<'a> {
    message_id: &'a str,
    /// What each placeholder and open id stands for. The bot's own stands for nothing.
    mentions: BTreeMap<&'a str, String>,
    content: Content,
}

impl<'a> Reader<'a> {
    pub(super) fn new(message_id: &'a str, mentions: &'a [Mention], bot: Option<&str>) -> Self {
        let spell = |mention: &'a Mention| {
            let ours = bot.is_some_and(|bot| mention.is_of(bot));
            let name = if ours { String::new() } else { format!("@{}", mention.name) };
            [(mention.key.as_str(), name.clone()), (field(&mention.id, "open_id"), name)]
        };
        let everyone = ("@_all", "@all".to_owned());
        let mentions = mentions.iter().flat_map(spell).chain([everyone]).collect();
        Self { message_id, mentions, content: Content::default() }
    }

    /// `content` is JSON inside a string. A type with nothing to read becomes its name in brackets,
    /// so that the model can say so.
    pub(super) fn read(mut self, message_type: &str, content: &str) -> Content {
        let body: Value = serde_json::from_str(content).unwrap_or_default();
        match message_type {
            "text" => self.text(field(&body, "text")),
            "post" => self.post(&body),
            "image" => self.attach(AttachmentKind::Image, &body),
            "audio" => self.attach(AttachmentKind::Audio, &body),
            "media" => self.attach(AttachmentKind::Video, &body),
            "file" => self.attach(AttachmentKind::File, &body),
            "interactive" => self.card(&body),
            "location" => self.push(&format!("[location: {}]", field(&body, "name"))),
            other => self.push(&format!("[{other}]")),
        }
        self.content.text = self.content.text.trim().to_owned();
        self.content
    }

    fn push(&mut self, text: &str) {
        self.content.text.push_str(text);
    }

    fn text(&mut self, text: &str) {
        let mut parts = text.split("@_");
        self.push(parts.next().unwrap_or_default());
        for part in parts {
            // All the digits belong to the key: `@_user_1` is not the start of `@_user_10`.
            let mut after = match part.strip_prefix("user_") {
                Some(numbered) => numbered.trim_start_matches(|c: char| c.is_ascii_digit()),
                None => part.strip_prefix("all").unwrap_or(part),
            };
            let key = format!("@_{}", part.strip_suffix(after).unwrap_or_default());
            let name = self.mentions.get(key.as_str()).cloned().unwrap_or(key);
            if name.is_empty() && self.content.text.ends_with(' ') {
                after = after.strip_prefix(' ').unwrap_or(after);
            }
            self.push(&name);
            self.push(after);
        }
    }

    fn post(&mut self, body: &Value) {
        let rows = |post: &'_ Value| {
            ["content_v2", "content"].into_iter().find(|key| !list(post, key).is_empty())
        };
        // The post may be wrapped in a locale key.
        let locales = body.as_object().into_iter().flat_map(|locales| locales.values());
        let (post, key) = std::iter::once(body)
            .chain(locales)
            .find_map(|post| Some((post, rows(post)?)))
            .unwrap_or((body, "content"));
        self.push(field(post, "title"));
        self.push("\n");
        for row in list(post, key).iter().filter_map(Value::as_array) {
            let before = self.content.text.len();
            row.iter().for_each(|node| self.node(node));
            if row.is_empty() || self.content.text.len() > before {
                self.push("\n");
            }
        }
        list(body, "files").iter().for_each(|file| self.attach(AttachmentKind::File, file));
    }

    fn node(&mut self, node: &Value) {
        let text = field(node, "text");
        match field(node, "tag") {
            "a" => self.push(&format!("[{text}]({})", field(node, "href"))),
            "at" => {
                let known = self.mentions.get(field(node, "user_id")).cloned();
                self.push(&known.unwrap_or_else(|| format!("@{}", field(node, "user_name"))));
            }
            "img" => self.attach(AttachmentKind::Image, node),
            "media" => self.attach(AttachmentKind::Video, node),
            "code_block" => {
                let language = field(node, "language").to_lowercase();
                self.push(&format!("```{language}\n{}\n```", text.trim_end()));
            }
            "emotion" => self.push(&format!(":{}:", field(node, "emoji_type"))),
            "hr" => self.push("---"),
            "md" => self.markdown(text),
            _ => self.text(text),
        }
    }

    /// In Markdown, Feishu writes a picture as `![](img_key)` and a mention as an `at` tag.
    fn markdown(&mut self, markdown: &str) {
        for target in markdown.split("](img_").skip(1).filter_map(|rest| rest.split_once(')')) {
            let image = json!({ "image_key": format!("img_{}", target.0) });
            self.attach(AttachmentKind::Image, &image);
        }
        let mut parts = markdown.split("<at ");
        self.text(parts.next().unwrap_or_default());
        for part in parts {
            match part.split_once("</at>").and_then(|(at, rest)| Some((at.split_once('>')?, rest)))
            {
                Some(((attributes, name), rest)) => {
                    let id = attributes.split('"').nth(1);
                    self.node(&json!({ "tag": "at", "user_id": id, "user_name": name }));
                    self.text(rest);
                }
                None => self.text(&format!("<at {part}")),
            }
        }
    }

    /// Every text in a card, whichever schema it uses.
    fn card(&mut self, node: &Value) {
        match node {
            Value::Array(nodes) => nodes.iter().for_each(|node| self.card(node)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match (key.as_str(), value) {
                        ("title" | "text" | "content", Value::String(text)) => {
                            self.text(text);
                            self.push("\n");
                        }
                        ("config" | "behaviors" | "value", _) => {}
                        _ => self.card(value),
                    }
                }
            }
            _ => {}
        }
    }

    fn attach(&mut self, kind: AttachmentKind, source: &Value) {
        let id =
            field(source, if kind == AttachmentKind::Image { "image_key" } else { "file_key" });
        let name = match (field(source, "file_name"), kind) {
            ("", AttachmentKind::Audio) => Some("voice.ogg".to_owned()),
            ("", _) => None,
            (name, _) => Some(name.to_owned()),
        };
        if !id.is_empty() {
            let extra = json!({ "message": self.message_id });
            let attachment =
                Attachment { kind, id: id.to_owned(), name, size: None, quoted: false, extra };
            self.content.attachments.push(attachment);
        }
    }
}

/// A string field, or nothing if it is missing or is not a string.
pub(super) fn field<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn list<'a>(object: &'a Value, name: &str) -> &'a [Value] {
    object.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message_type: &str, content: &Value) -> Content {
        let mentions: Vec<Mention> = serde_json::from_value(json!([
            { "key": "@_user_1", "name": "Bot", "id": { "open_id": "ou_bot" } },
            { "key": "@_user_10", "name": "@_user_1", "id": { "open_id": "ou_ten" } },
        ]))
        .unwrap();
        Reader::new("om_1", &mentions, Some("ou_bot")).read(message_type, &content.to_string())
    }

    #[test]
    fn a_placeholder_is_replaced_whole_and_once() {
        let content =
            read("text", &json!({ "text": "a @_user_1 b @_user_10好 @_user_11 @_all @_" }));
        assert_eq!(content.text, "a b @@_user_1好 @_user_11 @all @_");
    }

    #[test]
    fn a_post_is_read_under_its_locale_and_in_its_newer_form() {
        let markdown = "<at user_id=\"ou_bot\">Bot</at> see ![](img_1) <at x";
        let post = json!({
            "zh_cn": {
                "content": [[{ "tag": "text", "text": "older" }]],
                "content_v2": [
                    [{ "tag": "md", "text": markdown }],
                    [],
                    [{ "tag": "code_block", "language": "RUST", "text": "1 + 1\n" }],
                ],
            },
            "files": [{ "file_key": "file_1", "file_name": "a.pdf" }],
        });
        let content = read("post", &post);
        assert_eq!(content.text, "see ![](img_1) <at x\n\n```rust\n1 + 1\n```");
        let ids: Vec<_> = content.attachments.iter().map(|attachment| &attachment.id).collect();
        assert_eq!(ids, ["img_1", "file_1"]);
    }

    #[test]
    fn text_with_no_known_placeholder_is_unchanged() {
        let parts = ["@", "@_", "_", "user_", "7", "你", " ", "<at ", ">", "\n"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let text: String = (0..12).filter_map(|_| random.choice(parts)).collect();
            assert_eq!(read("text", &json!({ "text": text })).text, text.trim());
            let post = json!({ "content": [[{ "tag": "md", "text": text }]] });
            assert_eq!(read("post", &post).text, text.trim());
        }
    }
}
