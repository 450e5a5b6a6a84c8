//! A mail's parts. The library reads headers, encodings and charsets. The walk over the parts is
//! ours, since the library's has no limit on depth and re-encodes attached text files.

use std::borrow::Cow;

use dormouse_core::text;
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Message, MessageParser, MimeHeaders};

use super::html;

const MAX_HEADER_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 12;
const MAX_PARTS: usize = 200;
/// Of one part, before its markup and quotes are taken out.
const MAX_TEXT_BYTES: usize = 2 << 20;

/// A mail, or one of its parts.
pub(super) struct Part<'a> {
    pub head: Message<'a>,
    body: &'a [u8],
}

#[derive(Default)]
pub(super) struct Content<'a> {
    pub text: String,
    /// The text of the HTML version, which says where each inline image stands.
    pub rich_text: String,
    /// Mails that are attached to this one, as text.
    pub forwarded: String,
    pub files: Vec<Part<'a>>,
    /// Some parts were beyond the limits.
    pub is_partial: bool,
}

impl<'a> Part<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut end = 0;
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            end += line.len();
            if matches!(line, b"\n" | b"\r\n") || end > MAX_HEADER_BYTES {
                break;
            }
        }
        let (head, body) = bytes.split_at_checked(end).filter(|_| end <= MAX_HEADER_BYTES)?;
        let parser = MessageParser::new();
        // A part may have no headers, which the parser takes for no part.
        let head = parser.parse_headers(head).or_else(|| parser.parse_headers("X: y\r\n\r\n"))?;
        Some(Self { head, body })
    }

    /// The value of each header of this name as it was written, topmost first.
    pub(super) fn headers(&self, name: &str) -> Vec<String> {
        let named = self.head.headers().iter().filter(|it| it.name().eq_ignore_ascii_case(name));
        let raw = named.map(|header| {
            let place = header.offset_start as usize..header.offset_end as usize;
            self.head.raw_message.get(place).unwrap_or_default()
        });
        raw.map(|value| String::from_utf8_lossy(value).trim().to_owned()).collect()
    }

    /// Such as `text/plain`.
    pub(super) fn media_type(&self) -> String {
        let Some(given) = self.head.content_type() else { return "text/plain".to_owned() };
        format!("{}/{}", given.ctype(), given.subtype().unwrap_or_default()).to_ascii_lowercase()
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.head.content_type()?.attribute(name)
    }

    fn encoding(&self) -> String {
        self.head.content_transfer_encoding().unwrap_or_default().to_ascii_lowercase()
    }

    /// `None` if its encoding is damaged.
    pub(super) fn bytes(&self) -> Option<Cow<'a, [u8]>> {
        match self.encoding().as_str() {
            "base64" => base64_decode(self.body).map(Cow::Owned),
            "quoted-printable" => quoted_printable_decode(self.body).map(Cow::Owned),
            _ => Some(Cow::Borrowed(self.body)),
        }
    }

    fn text(&self) -> String {
        let bytes = self.bytes().unwrap_or(Cow::Borrowed(self.body));
        let bytes = bytes.get(..MAX_TEXT_BYTES).unwrap_or(&bytes);
        let decoder = self.parameter("charset").and_then(|name| charset_decoder(name.as_bytes()));
        let text = decoder.map_or_else(|| text::decode(bytes), |decode| decode(bytes));
        let text = text.replace("\r\n", "\n");
        let is =
            |name, value| self.parameter(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        if is("format", "flowed") { unflow(&text, is("delsp", "yes")) } else { text }
    }

    pub(super) fn content(self) -> Content<'a> {
        self.walk(0, &mut 0)
    }

    fn walk(self, depth: usize, visited: &mut usize) -> Content<'a> {
        *visited += 1;
        if depth > MAX_DEPTH || *visited > MAX_PARTS {
            return Content { is_partial: true, ..Content::default() };
        }
        let is_file = self.head.attachment_name().is_some()
            || self.head.content_disposition().is_some_and(|it| it.is_attachment());
        let is_encoded = matches!(self.encoding().as_str(), "base64" | "quoted-printable");
        let kind = self.media_type();
        let boundary = self.parameter("boundary").filter(|_| kind.starts_with("multipart/"));
        if let Some(boundary) = boundary {
            let mut whole = Content::default();
            for part in between(self.body, boundary).into_iter().filter_map(Part::read) {
                whole.add(part.walk(depth + 1, visited), kind == "multipart/alternative");
            }
            return whole;
        }
        match kind.as_str() {
            "text/plain" if !is_file => Content { text: self.text(), ..Content::default() },
            "text/html" if !is_file => {
                let text = html::to_text(&self.text());
                Content { rich_text: text.clone(), text, ..Content::default() }
            }
            "message/rfc822" if !is_encoded => {
                Part::read(self.body).map(|it| it.forward(depth + 1, visited)).unwrap_or_default()
            }
            "application/pgp-signature"
            | "application/pkcs7-signature"
            | "application/x-pkcs7-signature"
            | "text/x-amp-html"
            | "text/watch-html" => Content::default(),
            _ => Content { files: vec![self], ..Content::default() },
        }
    }

    fn forward(self, depth: usize, visited: &mut usize) -> Content<'a> {
        let from = self.head.from().and_then(|from| from.first()?.address()).unwrap_or_default();
        let date = self.head.date().map(|date| date.to_rfc3339()).unwrap_or_default();
        let subject = self.head.subject().unwrap_or_default();
        let heading = format!("From: {from}\nDate: {date}\nSubject: {subject}");
        let Content { text, forwarded, files, is_partial, .. } = self.walk(depth, visited);
        let forwarded =
            format!("---------- Forwarded message ----------\n{heading}\n\n{text}\n{forwarded}");
        Content { forwarded, files, is_partial, ..Content::default() }
    }
}

impl Content<'_> {
    /// Of alternatives, the first that says anything is the plainest.
    fn add(&mut self, part: Self, is_alternative: bool) {
        let append = |whole: &mut String, more: &str| {
            if !more.trim().is_empty() {
                whole.extend([if whole.is_empty() { "" } else { "\n" }, more]);
            }
        };
        if !is_alternative || self.text.is_empty() {
            append(&mut self.text, &part.text);
        }
        append(&mut self.rich_text, &part.rich_text);
        append(&mut self.forwarded, &part.forwarded);
        self.files.extend(part.files);
        self.is_partial |= part.is_partial;
    }
}

/// The parts of a multipart body, and one more than [`MAX_PARTS`] at most.
fn between<'a>(body: &'a [u8], boundary: &str) -> Vec<&'a [u8]> {
    let (mut parts, mut start, mut at) = (Vec::new(), None, 0);
    for line in body.split_inclusive(|byte| *byte == b'\n') {
        let rest = line.strip_prefix(b"--").and_then(|it| it.strip_prefix(boundary.as_bytes()));
        if let Some(ending @ (b"" | b"--")) = rest.map(<[u8]>::trim_ascii_end) {
            if let Some(part) = start.and_then(|start| body.get(start..at)) {
                // The line break before a boundary belongs to the boundary.
                let part = part.strip_suffix(b"\n").unwrap_or(part);
                parts.push(part.strip_suffix(b"\r").unwrap_or(part));
            }
            if !ending.is_empty() || parts.len() > MAX_PARTS {
                return parts;
            }
            start = Some(at + line.len());
        }
        at += line.len();
    }
    parts.extend(start.and_then(|start| body.get(start..)));
    parts
}

/// Joins the lines that the sender's program wrapped (RFC 3676).
fn unflow(text: &str, delete_space: bool) -> String {
    let (mut joined, mut open) = (String::new(), None);
    for line in text.lines() {
        let words = line.trim_start_matches('>');
        let depth = line.len() - words.len();
        let words = words.strip_prefix(' ').unwrap_or(words);
        if open != Some(depth) {
            joined.extend(["\n", &">".repeat(depth), if depth > 0 { " " } else { "" }]);
        }
        let wrapped = words.strip_suffix(' ').filter(|_| words != "-- ");
        joined.push_str(wrapped.filter(|_| delete_space).unwrap_or(words));
        open = wrapped.map(|_| depth);
    }
    joined
}
