//! An HTML mail as text, with its quotes marked as in a plain one. No tree is built, so nesting
//! costs nothing.

use std::cell::RefCell;

use dormouse_core::text;
use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};

use super::quotes::SIGNATURE_MARK;

const MAX_QUOTE_MARKS: usize = 4;
/// The tokenizer compares each of a tag's attributes with all before it, so a longer tag is skipped.
const MAX_TAG_BYTES: usize = 4 << 10;
const STEP_BYTES: usize = 512;
const BLOCKS: [&str; 17] = [
    "article",
    "blockquote",
    "dd",
    "div",
    "dt",
    "h1",
    "h2",
    "h3",
    "h4",
    "hr",
    "li",
    "ol",
    "p",
    "pre",
    "table",
    "tr",
    "ul",
];

pub(super) fn to_text(html: &str) -> String {
    let (mut writer, mut rest) = (Writer::default(), html);
    while !rest.is_empty() {
        let sink = Sink(RefCell::new(Writer { is_hidden: false, ..writer }));
        let tokenizer = Tokenizer::new(sink, TokenizerOpts::default());
        rest = feed(&tokenizer, rest);
        writer = tokenizer.sink.0.take();
    }
    writer.end_line();
    writer.text
}

/// Stops at a tag or comment that is too long, and gives what follows it.
fn feed<'a>(tokenizer: &Tokenizer<Sink>, html: &'a str) -> &'a str {
    let (input, mut rest, mut unfinished) = (BufferQueue::default(), html, html);
    while !rest.is_empty() {
        // A step ends before a `<`, so that what is unfinished starts with one.
        let step = text::prefix(rest, STEP_BYTES);
        let end = step.match_indices('<').map(|(at, _)| at).find(|at| *at > 0);
        let (step, after) = rest.split_at(end.unwrap_or(step.len()));
        input.push_back(step.into());
        let _ = tokenizer.feed(&input);
        rest = after;
        if std::mem::take(&mut tokenizer.sink.0.borrow_mut().has_advanced) {
            unfinished = rest;
        } else if unfinished.len() - rest.len() > MAX_TAG_BYTES {
            let comment = unfinished.strip_prefix("<!--");
            let ended = comment.map_or_else(|| rest.split_once('>'), |it| it.split_once("-->"));
            return ended.unwrap_or_default().1;
        }
    }
    tokenizer.end();
    rest
}

/// How an inline image appears in the text.
pub(super) fn image_mark(content_id: &str) -> String {
    format!("[cid:{content_id}]")
}

struct Sink(RefCell<Writer>);

#[derive(Default)]
struct Writer {
    text: String,
    line: String,
    quotes: usize,
    is_preformatted: bool,
    is_hidden: bool,
    /// Its address, and where in the line its label starts.
    link: Option<(String, usize)>,
    /// A token has come since this was last cleared.
    has_advanced: bool,
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut writer = self.0.borrow_mut();
        writer.has_advanced |= !matches!(token, Token::ParseError(_));
        match token {
            Token::CharacterTokens(words) if !writer.is_hidden => writer.words(&words),
            Token::TagToken(tag) if matches!(&*tag.name, "script" | "style" | "title") => {
                writer.is_hidden = tag.kind == TagKind::StartTag && !tag.self_closing;
                if writer.is_hidden {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
            }
            Token::TagToken(tag) => writer.tag(&tag),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

impl Writer {
    fn words(&mut self, words: &str) {
        for c in words.chars() {
            match c {
                '\n' if self.is_preformatted => self.break_line(),
                '\u{a0}' => self.line.push(' '),
                _ if self.is_preformatted || !c.is_ascii_whitespace() => self.line.push(c),
                _ if self.line.is_empty() || self.line.ends_with(' ') => {}
                _ => self.line.push(' '),
            }
        }
    }

    fn tag(&mut self, tag: &Tag) {
        let attribute = |name: &str| {
            tag.attrs.iter().find(|it| &*it.name.local == name).map(|it| it.value.to_string())
        };
        if BLOCKS.contains(&&*tag.name) {
            self.end_line();
        }
        let opens = tag.kind == TagKind::StartTag;
        match (&*tag.name, opens) {
            ("br", _) => self.break_line(),
            ("p", false) if !self.text.ends_with("\n\n") => self.break_line(),
            ("blockquote", true) => self.quotes += 1,
            ("blockquote", false) => self.quotes = self.quotes.saturating_sub(1),
            ("pre", _) => self.is_preformatted = opens,
            ("li", true) => self.line.push_str("- "),
            ("td" | "th", true) if self.line.trim_end().is_empty() => self.line.clear(),
            ("td" | "th", true) => self.words(" | "),
            ("a", true) => {
                let address = attribute("href").filter(|it| it.starts_with("http"));
                self.link = address.map(|address| (address, self.line.len()));
            }
            ("a", false) => {
                let Some((address, start)) = self.link.take() else { return };
                let label = self.line.get(start..).unwrap_or(&self.line);
                let shown = label.trim_end().trim_end_matches('/');
                if !shown.ends_with(address.trim_end_matches('/')) {
                    self.words(&format!(" ({address})"));
                }
            }
            ("img", true) => {
                let source = attribute("src").unwrap_or_default();
                self.line.extend(source.strip_prefix("cid:").map(image_mark));
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        if !self.line.trim().is_empty() {
            self.break_line();
        }
        self.line.clear();
    }

    fn break_line(&mut self) {
        let marks = "> ".repeat(self.quotes.min(MAX_QUOTE_MARKS));
        let line = if self.line == SIGNATURE_MARK { &self.line } else { self.line.trim_end() };
        self.text.extend([&marks, line, "\n"]);
        self.line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each would take many minutes if it were quadratic.
    #[test]
    fn long_markup_is_passed_over_and_the_words_around_it_stay() {
        let attributes = |end: &str| String::from_iter((0..150_000).map(|n| format!("a{n}{end}")));
        for markup in [
            format!("<b {}>", attributes(" ")),
            format!("<b {}>", attributes("/")),
            format!("<style></style {}>", attributes(" ")),
            format!("<img src=\"data:{}\">", "好".repeat(9_000)),
            format!("<!-- {} -->", "<p>hidden</p>".repeat(9_000)),
            format!("{}{}", "\u{a0}".repeat(300_000), "<td>".repeat(100_000)),
        ] {
            let text = to_text(&format!("a<br>{markup}b &amp; c"));
            assert!(text == "a\nb & c\n", "{}", text::prefix(&markup, 20));
        }
        let links = format!("http{}{}", "/".repeat(500_000), "<a href=http></a>".repeat(50_000));
        assert!(to_text(&links).starts_with("http/"));
    }

    #[test]
    fn a_step_may_end_anywhere() {
        for length in STEP_BYTES - 20..STEP_BYTES + 20 {
            let words = "x".repeat(length);
            assert_eq!(to_text(&format!("{words}好&eacute;<br>-- <br>")), words + "好é\n-- \n");
        }
    }
}
