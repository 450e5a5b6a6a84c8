//! What a response holds, as a model can take it.

use std::sync::LazyLock;

use dormouse_core::ports::{Image, ImageFitter};
use dormouse_documents::{self as documents, Document, Extract, WebPage};
use dormouse_net::Reply;
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use regex::bytes::Regex;
use reqwest::header::CONTENT_TYPE;

use crate::blocking::off_thread;
use crate::images::{ImageShrinker, is_image};

/// Of HTML or text, which take several times their size to read.
const MAX_TEXT_BYTES: usize = 8 << 20;

static XML_CHARSET: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"^<\?xml[^>]*\sencoding\s*=\s*["']([^"']+)"#).ok());

pub(super) enum Content {
    Text(Document),
    Image(Image),
}

/// The error ends the sentence "It cannot be read: ...". Servers call all sorts of files
/// `application/octet-stream`, so a file's own first bytes count for more than its declared type.
pub(super) async fn read(
    reply: Reply,
    extract: Extract,
    mut parts: documents::Request,
) -> Result<Content, String> {
    let Reply { url, headers, body, .. } = reply;
    if is_image(&body) {
        return ImageShrinker.fit(body).await.map(Content::Image);
    }
    if !documents::recognises(&body) {
        if body.len() > MAX_TEXT_BYTES {
            return Err(format!("it is over {} MiB, the limit for text", MAX_TEXT_BYTES >> 20));
        }
        // The parser takes no space around a parameter, and servers are less strict.
        let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let kind = kind.and_then(|kind| kind.replace([' ', '\t'], "").parse::<Mime>().ok());
        let charset = charset(kind.as_ref(), &body);
        if !is_html(kind.as_ref(), &body) {
            let text = move || charset.unwrap_or(UTF_8).decode(&body).0.replace("\r\n", "\n");
            return plain(off_thread(text).await.map_err(|error| error.0)?);
        }
        let charset = charset.map(|charset| charset.name().to_owned());
        parts.web_page = Some(WebPage { url, charset, extract });
    }
    documents::read(body, parts).await.map(Content::Text).map_err(|error| error.to_string())
}

fn charset(kind: Option<&Mime>, body: &[u8]) -> Option<&'static Encoding> {
    let in_header = kind.and_then(|kind| kind.get_param(mime::CHARSET));
    let in_header = in_header.map(|label| label.as_str().as_bytes());
    in_header.and_then(Encoding::for_label_no_replacement).or_else(|| {
        let label = XML_CHARSET.as_ref()?.captures(body)?.get(1)?;
        Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
    })
}

fn is_html(kind: Option<&Mime>, body: &[u8]) -> bool {
    let begins = |mark: &[u8]| {
        body.trim_ascii_start().get(..mark.len()).is_some_and(|it| it.eq_ignore_ascii_case(mark))
    };
    match kind.map(Mime::essence_str) {
        Some("text/html" | "application/xhtml+xml") => true,
        None | Some("application/octet-stream") => begins(b"<!doctype html") || begins(b"<html"),
        Some(_) => false,
    }
}

fn plain(text: String) -> Result<Content, String> {
    if text.contains('\0') {
        return Err("it is binary, and not a PDF, an Office file or a picture".into());
    }
    let lossy = "Bytes that do not fit the declared charset, or else UTF-8, show as \u{fffd}.";
    let notes = Vec::from_iter(text.contains('\u{fffd}').then(|| lossy.to_owned()));
    Ok(Content::Text(Document { text, notes, ..Document::default() }))
}
