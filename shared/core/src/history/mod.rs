//! The one place where any transcript, however broken or long, becomes a valid request.
//! It works on a copy: what is stored is never repaired in place.

mod documents;
mod fit;
mod render;
mod repair;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
pub(crate) use documents::{MAX_PDF_BYTES, MAX_PDF_PAGES, document_blobs, is_light};
pub(crate) use fit::{Relief, bytes_in, relief, tokens_in};

use crate::ports::{FilePath, RequestMessage};
use crate::store::message::{Media, Message, Recorded};

/// Older images are named but not shown: each costs about as much as four pages of text.
const MAX_IMAGES: usize = 10;

pub(crate) type Images = BTreeMap<FilePath, Bytes>;

/// What compaction has done so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Past<'a> {
    /// Of what came before the transcript.
    pub summary: Option<&'a str>,
    /// The results of calls made before this message are shown short.
    pub shrunk: u64,
}

/// How to show a transcript to a model.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub transcript: &'a [Recorded],
    pub past: Past<'a>,
    /// The running turn's first message. Nothing from there on is dropped, only shortened.
    pub turn_start: u64,
    /// Tool calls before this message are told as text.
    pub calls_from: u64,
    /// The model whose reasoning, from the running turn, is passed back.
    pub reasoning_of: Option<&'a str>,
    /// With the PDFs of [`document_blobs`].
    pub images: &'a Images,
    /// Whether the running turn's PDFs are shown whole.
    pub documents: bool,
    /// Whether to give each user message's sender and time.
    pub headers: bool,
    /// A last note, which is not stored.
    pub nudge: Option<&'a str>,
    pub max_tokens: usize,
}

impl<'a> View<'a> {
    /// Of a transcript that is all one turn.
    pub(crate) fn plain(transcript: &'a [Recorded], images: &'a Images, max_tokens: usize) -> Self {
        Self {
            transcript,
            past: Past::default(),
            turn_start: 0,
            calls_from: 0,
            reasoning_of: None,
            images,
            documents: false,
            headers: false,
            nudge: None,
            max_tokens,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Prepared {
    /// Valid as [`crate::ports::ModelRequest`] describes.
    pub messages: Vec<RequestMessage>,
    /// The oldest message that fitted.
    pub window_start: u64,
    pub tokens: usize,
}

pub(crate) fn prepare(view: &View<'_>) -> Prepared {
    let mut blocks = repair::blocks(view);
    fit::trim(&mut blocks, view);
    let window_start =
        blocks.first().map_or(view.turn_start, |block| block.seq.min(view.turn_start));
    let mut messages = repair::alternate(blocks, view);
    let tokens = fit::squeeze(&mut messages, view.max_tokens);
    Prepared { messages, window_start, tokens }
}

/// The blobs of the images that are shown, newest first.
pub(crate) fn image_blobs(transcript: &[Recorded]) -> Vec<&FilePath> {
    let newest_first = transcript.iter().rev();
    newest_first
        .flat_map(|recorded| images_of(recorded).into_iter().rev())
        .take(MAX_IMAGES)
        .collect()
}

fn images_of<'a>(recorded: &'a Recorded) -> Vec<&'a FilePath> {
    let blob = |media: &'a Media| match media {
        Media::Image { blob, .. } => Some(blob),
        _ => None,
    };
    match &recorded.message {
        Message::User(user) if !user.blocked => user.media.iter().filter_map(blob).collect(),
        Message::Tool(result) => result.images.iter().map(|image| &image.blob).collect(),
        _ => Vec::new(),
    }
}
