//! From a trusted mail to a message, however the mail arrived.

use dormouse_core::access::is_owner_code;
use dormouse_core::ports::{Attachment, AttachmentKind, Inbound, Quote, Route, Wanted};
use dormouse_core::{is_command, text};
use mail_parser::MimeHeaders;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::mime::{Content, Part};
use super::{MAX_MAIL_BYTES, Source, html, quotes};

/// Even if every byte must be escaped once, it fits an inbox entry.
const MAX_TEXT_BYTES: usize = 100 << 10;
const MAX_FILES: usize = 20;
const MAX_SUBJECT_CHARS: usize = 200;
const MAX_REFERENCES: usize = 10;
const REPLY_MARKS: [&str; 5] = ["re", "回复", "答复", "回覆", "答覆"];
const FORWARD_MARKS: [&str; 4] = ["fw", "fwd", "转发", "轉寄"];

/// A route's `extra`: what a reply needs in order to join its thread.
#[derive(Serialize, Deserialize)]
pub(super) struct Thread {
    pub subject: String,
    /// The thread's first mail, its latest ones, and last the one to answer.
    pub references: Vec<String>,
    pub source: Source,
}

impl Thread {
    pub(super) fn of(route: &Route) -> Option<Self> {
        Self::deserialize(&route.extra).ok()
    }
}

/// A message id without its angle brackets, which can stand in a header as it is.
pub(super) fn is_message_id(id: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '<' | '>');
    (1..=250).contains(&id.len()) && id.chars().all(is_plain)
}

pub(super) fn is_reply_subject(subject: &str) -> bool {
    is_marked(subject, &REPLY_MARKS)
}

fn is_marked(subject: &str, marks: &[&str]) -> bool {
    let mark = subject.split_once([':', '：']).map(|(mark, _)| mark.trim().to_lowercase());
    mark.is_some_and(|mark| marks.contains(&mark.as_str()))
}

/// What a mail's headers say of its place in a conversation.
struct Heading {
    subject: String,
    ancestors: Vec<String>,
    is_forward: bool,
    is_reply: bool,
}

impl Heading {
    fn of(mail: &Part<'_>) -> Self {
        let subject = text::one_line(mail.head.subject().unwrap_or_default(), MAX_SUBJECT_CHARS);
        let listed = mail.head.references().as_text_list();
        let listed = listed.or(mail.head.in_reply_to().as_text_list()).unwrap_or_default();
        let ancestors = listed.iter().filter(|id| is_message_id(id)).map(|id| id.to_string());
        let ancestors = Vec::from_iter(ancestors);
        let is_forward = is_marked(&subject, &FORWARD_MARKS);
        let is_reply = !is_forward && (!ancestors.is_empty() || is_reply_subject(&subject));
        Self { subject, ancestors, is_forward, is_reply }
    }

    fn trim(&self, text: &str) -> quotes::Trimmed {
        match self.is_forward {
            true => quotes::Trimmed { written: text.trim().to_owned(), ..Default::default() },
            false => quotes::trim(text, self.is_reply),
        }
    }
}

/// `None` if the mail says nothing. Of one that `is_too_large`, `mail` is the headers.
pub(super) fn message(
    channel: &str,
    sender: String,
    mail: Part<'_>,
    is_too_large: bool,
    source: Source,
) -> Option<Inbound> {
    let heading = Heading::of(&mail);
    let name = mail.head.from().and_then(|from| from.first()?.name());
    let sender_name = name.map(|name| text::one_line(name, 80));
    let own_id = mail.head.message_id().filter(|id| is_message_id(id)).map(str::to_owned);
    let stand_in = || format!("{:?} {}", mail.headers("Date"), heading.subject);
    let id = own_id.clone().unwrap_or_else(stand_in);
    // The chat is the sender, so nobody joins another's session by naming their thread.
    let thread = text::digest(heading.ancestors.first().unwrap_or(&id));

    let content = mail.content();
    let trimmed = heading.trim(&content.text);
    let mut attachments = attachments(&content, &heading, &source);
    let is_partial = content.is_partial || attachments.len() > MAX_FILES;
    attachments.truncate(MAX_FILES);
    if is_too_large {
        attachments = vec![whole_mail()];
    }
    let text = wording(&heading, &trimmed.written, &content.forwarded, is_partial);
    if text.is_empty() && attachments.is_empty() {
        tracing::info!(channel, "a mail is ignored: it says nothing new");
        return None;
    }

    let Heading { subject, ancestors: mut references, is_reply, .. } = heading;
    references.extend(own_id.clone());
    if references.len() > MAX_REFERENCES {
        references.drain(1..=references.len() - MAX_REFERENCES);
    }
    let quoted = Quote { author: None, text: text::prefix(&trimmed.quoted, 4000).to_owned() };
    Some(Inbound {
        id: text::digest(format!("{sender} {id}")),
        route: Route {
            channel: channel.to_owned(),
            chat: sender.clone(),
            thread: Some(thread),
            message: own_id,
            direct: true,
            extra: json!(Thread { subject, references, source }),
        },
        sender,
        sender_name,
        text,
        addressed: true,
        attachments,
        quoted: trimmed.is_answered_below.then_some(quoted),
        wanted: Wanted { thread: is_reply && !trimmed.is_answered_below, ..Wanted::default() },
        ..Inbound::default()
    })
}

/// What a reply quotes, under its subject.
pub(super) fn earlier(mail: Part<'_>) -> Quote {
    let heading = Heading::of(&mail);
    let quoted = heading.trim(&mail.content().text).quoted;
    Quote { author: None, text: format!("Subject: {}\n{quoted}", heading.subject) }
}

fn wording(heading: &Heading, written: &str, forwarded: &str, is_partial: bool) -> String {
    let subject = if heading.is_reply { "" } else { &heading.subject };
    // A greeting or a name under a command is not its argument. A goal may run over lines.
    let first_line = written.lines().next().unwrap_or_default().trim();
    let mut orders = [first_line, subject].into_iter();
    let order = orders.find(|line| is_command(line) || is_owner_code(line));
    let text = match order {
        Some(order) if !order.to_ascii_lowercase().starts_with("/goal ") => {
            return order.to_owned();
        }
        Some(goal) if goal == first_line => written.to_owned(),
        Some(goal) => format!("{goal}\n\n{written}"),
        None if subject.is_empty() => written.to_owned(),
        None => format!("Subject: {subject}\n\n{written}"),
    };
    let text = format!("{}\n\n{forwarded}", text.trim_end());
    let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    let kept = text::prefix(text.trim(), MAX_TEXT_BYTES);
    if is_partial || kept.len() < text.trim().len() {
        return format!("{kept}\n\n[The rest of this mail is left out: it is over a limit.]");
    }
    kept.to_owned()
}

fn attachments(content: &Content<'_>, heading: &Heading, source: &Source) -> Vec<Attachment> {
    // Programs attach again the pictures in what they quote, and the logo in a signature.
    let written = heading.trim(&content.rich_text).written;
    let was_trimmed = |file: &Part<'_>| {
        let mark = file.head.content_id().map(html::image_mark);
        mark.is_some_and(|mark| content.rich_text.contains(&mark) && !written.contains(&mark))
    };
    let files = content.files.iter().enumerate().filter(|(_, file)| !was_trimmed(file));
    files.map(|(number, file)| attachment(number, file, source)).collect()
}

fn attachment(number: usize, file: &Part<'_>, source: &Source) -> Attachment {
    let name = file.head.attachment_name().map(|name| text::one_line(name, 200));
    let mut media_type = file.media_type();
    if let (Some(name), "application/octet-stream") = (&name, media_type.as_str()) {
        media_type = mime_guess::from_path(name).first_or_octet_stream().to_string();
    }
    let (kind, ending) = match media_type.split_once('/').unwrap_or_default() {
        ("image", it @ ("png" | "jpeg" | "jpg" | "gif" | "webp")) => (AttachmentKind::Image, it),
        ("audio", subtype) => (AttachmentKind::Audio, subtype),
        ("video", subtype) => (AttachmentKind::Video, subtype),
        ("text", "calendar") => (AttachmentKind::File, "ics"),
        ("message", _) => (AttachmentKind::File, "eml"),
        (_, subtype) => (AttachmentKind::File, subtype),
    };
    let name = name.unwrap_or_else(|| format!("attachment.{}", text::prefix(ending, 16)));
    let (id, extra) = (number.to_string(), json!(source));
    Attachment { kind, id, name: Some(name), size: None, quoted: false, extra }
}

/// Stands for a mail that is too large to read, so that its sender is told.
fn whole_mail() -> Attachment {
    let (kind, name) = (AttachmentKind::File, Some("mail.eml".to_owned()));
    let (id, extra) = Default::default();
    Attachment { kind, id, name, size: Some(MAX_MAIL_BYTES), quoted: false, extra }
}
