//! Parses HTML a piece at a time, to stop early on a page that would take too long or too much.

use std::cell::Cell;

use dom_query::{Document as Dom, NodeId};
use encoding_rs::{Encoding, UTF_8};
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};
use html5ever::{ParseOpts, TokenizerResult, parse_document};

use crate::Error;

/// Browsers stop nesting at 512. The parser's time for each tag grows with this count.
const MAX_OPEN_TAGS: usize = 600;
const MAX_NODES: usize = 400_000;
const PIECE_BYTES: usize = 512;

pub(super) fn parse(bytes: &[u8], charset: Option<&'static Encoding>) -> Result<Dom, Error> {
    let text = charset.unwrap_or(UTF_8).decode(bytes).0;
    // So that what is in <noscript> is markup, not text.
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let parser = parse_document(Dom::default(), ParseOpts { tree_builder, ..Default::default() });
    let builder = &parser.tokenizer.sink;

    let mut rest = &*text;
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        parser.input_buffer.push_back(piece.into());
        loop {
            match parser.tokenizer.feed(&parser.input_buffer) {
                TokenizerResult::Done => break,
                TokenizerResult::EncodingIndicator(label) if charset.is_none() => {
                    let declared = Encoding::for_label_no_replacement(label.as_bytes());
                    if let Some(declared) = declared {
                        drop(parser);
                        // A page that could be read this far is not UTF-16, whatever it says.
                        return parse(bytes, Some(declared.output_encoding()));
                    }
                }
                _ => {}
            }
        }

        builder.sink.errors.borrow_mut().clear();
        let open = Count::default();
        builder.trace_handles(&open);
        if open.0.get() > MAX_OPEN_TAGS {
            return Err(Error::TooLarge(format!("over {MAX_OPEN_TAGS} of its tags are nested")));
        }
        if builder.sink.tree.len() > MAX_NODES {
            return Err(Error::TooLarge(format!("it has over {MAX_NODES} tags and texts")));
        }
    }
    Ok(parser.finish())
}

#[derive(Default)]
struct Count(Cell<usize>);

impl Tracer for Count {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}
