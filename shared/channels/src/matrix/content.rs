//! What a message says and carries.

use dormouse_core::ports::{Attachment, AttachmentKind};
use dormouse_net::json::text_at;
use mail_parser::decoders::html::html_to_text;
use percent_encoding::percent_decode_str;
use serde_json::Value;

const PERMALINK: &str = "https://matrix.to/#/";

pub(super) struct Content {
    /// Without the bot's mention.
    pub text: String,
    pub mentions_bot: bool,
    pub attachment: Option<Attachment>,
}

/// `None` for a message that has been redacted.
pub(super) fn read(content: &Value, bot: &str) -> Option<Content> {
    let at = |pointer| text_at(content, pointer);
    let (kind, mut body) = (at("/msgtype")?, at("/body").unwrap_or_default());
    let html = at("/formatted_body").unwrap_or_default();
    if at("/m.relates_to/m.in_reply_to/event_id").is_some() {
        body = without_quoted_lines(body);
    }
    let mentions_bot = match content.get("m.mentions") {
        Some(mentions) => {
            let ids = mentions.get("user_ids").and_then(Value::as_array);
            ids.is_some_and(|ids| ids.iter().any(|id| id == bot))
        }
        None => pill(html, bot).is_some() || body.split_whitespace().any(|word| is_id(word, bot)),
    };
    let attachment = attachment(content, kind);
    let text = match kind {
        // The body is the file's name, unless that is given too and differs.
        _ if attachment.as_ref().is_some_and(|file| file.name.as_deref() == Some(body)) => {
            String::new()
        }
        "m.location" => format!("{body} {}", at("/geo_uri").unwrap_or_default()),
        _ if mentions_bot => without_mention(body, html, bot),
        _ => body.to_owned(),
    };
    let text = text.trim().to_owned();
    (mentions_bot || attachment.is_some() || !text.is_empty()).then_some(Content {
        text,
        mentions_bot,
        attachment,
    })
}

fn attachment(content: &Value, message_type: &str) -> Option<Attachment> {
    let kind = match message_type {
        "m.image" => AttachmentKind::Image,
        "m.audio" => AttachmentKind::Audio,
        "m.video" => AttachmentKind::Video,
        "m.file" => AttachmentKind::File,
        _ => return None,
    };
    Some(Attachment {
        kind,
        id: text_at(content, "/url").unwrap_or_default().to_owned(),
        name: text_at(content, "/filename").or(text_at(content, "/body")).map(str::to_owned),
        size: content.pointer("/info/size").and_then(Value::as_u64),
        quoted: false,
        extra: Value::Null,
    })
}

/// Older clients start a reply with a copy of what it answers.
fn without_quoted_lines(body: &str) -> &str {
    let has_copy = body.starts_with("> <@") || body.starts_with("> * <@");
    body.split_once("\n\n").filter(|_| has_copy).map_or(body, |(_, reply)| reply)
}

fn is_id(word: &str, bot: &str) -> bool {
    word.trim_end_matches([':', ',']) == bot
}

/// The address and the label of the last link to the bot. A reply's copy may hold an earlier one.
fn pill<'a>(html: &'a str, bot: &str) -> Option<(&'a str, String)> {
    html.rsplit(PERMALINK).find_map(|rest| {
        let (target, rest) = rest.split_once(['"', '\''])?;
        let (label, _) = rest.split_once('>')?.1.split_once("</a>")?;
        let is_bot = percent_decode_str(target).decode_utf8_lossy() == bot;
        is_bot.then(|| (target, html_to_text(label).trim().to_owned()))
    })
}

/// Clients write it as a Markdown link, as the bot's id, or as its name. A name in the middle of a
/// sentence is left, since the sentence needs it.
fn without_mention(body: &str, html: &str, bot: &str) -> String {
    let (target, label) = pill(html, bot).unwrap_or((bot, bot.to_owned()));
    let link = format!("[{label}]({PERMALINK}{target})");
    let body = body.trim();
    let forms = [link.as_str(), bot, &label];
    let after =
        |form: &&str| body.strip_prefix(*form).filter(|it| !it.starts_with(char::is_alphanumeric));
    let before =
        |form: &&str| body.strip_suffix(*form).filter(|it| it.ends_with(char::is_whitespace));
    let rest = forms.iter().find_map(after).map(|rest| rest.trim_start_matches([':', ',']));
    rest.or_else(|| forms.iter().find_map(before)).unwrap_or(body).replace(&link, &label)
}
