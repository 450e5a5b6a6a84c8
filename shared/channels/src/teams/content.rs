//! What a message says, quotes and carries.

use dormouse_core::ports::{Attachment, AttachmentKind, Quote};
use dormouse_core::text;
use dormouse_net::json::text_at;
use mail_parser::decoders::html::html_to_text;
use serde_json::{Value, json};

const FILE: &str = "application/vnd.microsoft.teams.file.download.info";
/// With `&amp;` last, so that nothing is decoded twice.
const ENTITIES: [(&str, &str); 5] =
    [("&nbsp;", " "), ("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
/// Each costs a pass over the text.
const MAX_ENTITIES: usize = 200;

pub(super) struct Content {
    pub text: String,
    /// It mentions the bot or quotes it.
    pub calls_bot: bool,
    pub quoted: Option<Quote>,
    pub attachments: Vec<Attachment>,
}

pub(super) fn read(activity: &Value, bot: &str) -> Content {
    let list = |key| activity.get(key).and_then(Value::as_array).into_iter().flatten();
    let mut text = text_at(activity, "/text").unwrap_or_default().to_owned();
    let (mut calls_bot, mut quoted) = (false, None);
    for entity in list("entities").take(MAX_ENTITIES) {
        let at = |pointer| text_at(entity, pointer);
        match at("/type") {
            Some("mention") => {
                let is_bot = at("/mentioned/id") == Some(bot);
                calls_bot |= is_bot;
                let Some(tag) = at("/text") else { continue };
                let name = tag.trim_start_matches("<at>").trim_end_matches("</at>");
                text =
                    text.replacen(tag, &if is_bot { String::new() } else { format!("@{name}") }, 1);
            }
            Some("quotedReply") => {
                calls_bot |= at("/quotedReply/senderId") == Some(bot);
                let id = at("/quotedReply/messageId").unwrap_or_default();
                text = text.replacen(&format!("<quoted messageId=\"{id}\"/>"), "", 1);
                let author = at("/quotedReply/senderName").map(str::to_owned);
                let words = at("/quotedReply/preview").map(str::to_owned);
                quoted = quoted.or(words.map(|text| Quote { author, text }));
            }
            _ => {}
        }
    }
    let text = ENTITIES.iter().fold(text, |text, (entity, plain)| text.replace(entity, plain));
    Content {
        text: text.trim().to_owned(),
        calls_bot,
        quoted: quoted.or_else(|| list("attachments").find_map(quote_in_html)),
        attachments: list("attachments").filter_map(attachment).collect(),
    }
}

/// Some clients give a quote only in the message's HTML copy.
fn quote_in_html(attachment: &Value) -> Option<Quote> {
    let (_, rest) = text_at(attachment, "/content")?.split_once("schema.skype.com/Reply")?;
    let (quote, _) = rest.split_once("</blockquote>")?;
    let property = |name: &str, end: &str| {
        let (_, rest) = quote.split_once(&format!("itemprop=\"{name}\""))?;
        let (inside, _) = rest.split_once('>')?.1.split_once(end)?;
        Some(html_to_text(inside).trim().to_owned())
    };
    let text = property("preview", "</p>").or_else(|| property("copy", "</p>"))?;
    Some(Quote { author: property("mri", "</strong>"), text })
}

/// The address may be all that is needed to read the file, so it is kept out of the id.
fn attachment(attachment: &Value) -> Option<Attachment> {
    let at = |pointer| text_at(attachment, pointer);
    let (content_type, name) = (at("/contentType")?, at("/name"));
    let (media_type, place, url) = match content_type {
        FILE => {
            let guess = name.and_then(|name| mime_guess::from_path(name).first_raw());
            (guess.unwrap_or_default(), "drive", at("/content/downloadUrl").unwrap_or_default())
        }
        _ => (content_type, "connector", at("/contentUrl")?),
    };
    let kind = match media_type.split('/').next() {
        Some("image") => AttachmentKind::Image,
        Some("audio") => AttachmentKind::Audio,
        Some("video") => AttachmentKind::Video,
        _ if content_type == FILE => AttachmentKind::File,
        _ => return None,
    };
    let (id, name) = (text::digest(url), name.map(str::to_owned));
    Some(Attachment { kind, id, name, size: None, quoted: false, extra: json!({ place: url }) })
}
