//! Writing a mail. Whatever goes in a header is checked or put on one line here.

use dormouse_config::mail_address;
use dormouse_core::ports::{Payload, Route, SendError};
use dormouse_core::text;
use mail_builder::MessageBuilder;
use mail_builder::headers::content_type::ContentType;
use mail_builder::headers::raw::Raw;
use mail_builder::mime::MimePart;

use super::inbound::{Thread, is_message_id, is_reply_subject};
use crate::buttons;
use crate::markdown::{Dialect, literal};

const SHOWN_INLINE: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) struct Draft<'a> {
    pub to: String,
    from: &'a str,
    /// The same on every try. Mail programs show one of two mails with one id.
    id: String,
    thread: Option<Thread>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(from: &'a str, route: &Route, key: &str) -> Result<Self, SendError> {
        let to = mail_address(&route.chat).ok_or_else(|| {
            let chat = text::one_line(&route.chat, 80);
            SendError::Refused(format!("`{chat}` is not one bare mail address"))
        })?;
        let id = format!("{key}@{}", from.split_once('@').unwrap_or_default().1);
        Ok(Self { to, from, id, thread: Thread::of(route) })
    }

    pub(super) fn write(&self, payloads: &[Payload]) -> Result<Vec<u8>, SendError> {
        let (mut plain, mut html) = (Vec::new(), Vec::new());
        let (mut images, mut files) = (Vec::new(), Vec::new());
        for payload in payloads {
            match payload {
                Payload::Text { markdown, buttons } => {
                    plain.push(buttons::spelled_out(markdown, buttons));
                    let rows = buttons.iter().map(|row| format!("[{}]", row.join("] [")));
                    html.push(Dialect::Html.render(markdown));
                    html.extend(rows.map(|row| Dialect::Html.render(&literal(&row))));
                }
                Payload::File { name, bytes } => {
                    let name = text::one_line(name, 120);
                    let media_type = media_type(&name);
                    let part = MimePart::new(media_type, &bytes[..]);
                    if SHOWN_INLINE.contains(&media_type) {
                        let id = format!("{}.{}", images.len(), self.id);
                        html.push(format!(r#"<img src="cid:{id}" style="max-width:100%">"#));
                        let inline = ContentType::new("inline").attribute("filename", name);
                        images.push(part.cid(id).header("Content-Disposition", inline));
                    } else {
                        files.push(part.attachment(name));
                    }
                }
            }
        }
        let plain = plain.join("\n\n");
        let headers = self.headers(&plain);
        let html = Vec::from_iter(html.iter().map(|block| format!("<div>{block}</div>")));
        let html =
            beside("multipart/related", MimePart::new("text/html", html.join("<br>\n")), images);
        let text = beside("multipart/alternative", MimePart::new("text/plain", plain), vec![html]);
        let written = headers.body(beside("multipart/mixed", text, files)).write_to_vec();
        written.map_err(|error| SendError::Refused(format!("could not write the mail: {error}")))
    }

    fn headers(&self, plain: &str) -> MessageBuilder<'_> {
        let mail = MessageBuilder::new().from(self.from).to(&*self.to).message_id(&*self.id);
        // These two keep other robots from answering.
        let mail = mail.header("X-Auto-Response-Suppress", Raw::new("All"));
        let origin = if self.thread.is_some() { "auto-replied" } else { "auto-generated" };
        let mail = mail.header("Auto-Submitted", Raw::new(origin));
        let Some(Thread { subject, references, .. }) = &self.thread else {
            let first_line = plain.lines().find(|line| !line.trim().is_empty());
            return mail.subject(text::one_line(first_line.unwrap_or("A file for you"), 60));
        };
        let mark = if is_reply_subject(subject) { "" } else { "Re: " };
        let mail = mail.subject(text::one_line(&format!("{mark}{subject}"), 210));
        let ids =
            Vec::from_iter(references.iter().map(String::as_str).filter(|it| is_message_id(it)));
        match ids.last().copied() {
            Some(parent) => mail.in_reply_to(parent).references(ids),
            None => mail,
        }
    }
}

/// `first` alone if there are no `others`.
fn beside<'a>(kind: &'a str, first: MimePart<'a>, others: Vec<MimePart<'a>>) -> MimePart<'a> {
    if others.is_empty() {
        return first;
    }
    MimePart::new(kind, Vec::from_iter([first].into_iter().chain(others)))
}

/// Text is sent as bytes too, so that it arrives with its own line endings and charset.
fn media_type(name: &str) -> &'static str {
    let is_opaque =
        |it: &&str| !["message/", "multipart/", "text/"].iter().any(|x| it.starts_with(x));
    mime_guess::from_path(name).first_raw().filter(is_opaque).unwrap_or("application/octet-stream")
}

pub(super) fn without_files(payloads: &[Payload]) -> Vec<Payload> {
    let in_words = |payload: &Payload| match payload {
        Payload::Text { .. } => payload.clone(),
        Payload::File { name, .. } => Payload::Text {
            markdown: literal(&format!(
                "{name} is not attached: the mail server refused a file's size or type."
            )),
            buttons: Vec::new(),
        },
    };
    payloads.iter().map(in_words).collect()
}
