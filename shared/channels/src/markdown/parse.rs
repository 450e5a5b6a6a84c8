//! From Markdown to a [`Document`]. Whatever cannot be shown as markup is kept as text.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::ops::Range;
use std::rc::Rc;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use url::Url;

use super::document::{Block, Container, Document, Kind, Mark, Row, Run, Table};

// Each bounds something that every piece of a split repeats, so that there is always room for text.
const MAX_DEPTH: usize = 6;
const MAX_ADDRESS_BYTES: usize = 2000;
const MAX_LANGUAGE_BYTES: usize = 32;
const MAX_HEADER_BYTES: usize = 1000;
const MAX_COLUMNS: usize = 20;

/// Characters that end or alter an address in some dialect.
const UNSAFE_IN_ADDRESS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'(')
    .add(b')')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'`')
    .add(b'|');

/// Markdown that would show nothing, such as an empty code block, reads as it was written.
pub(super) fn parse(markdown: &str) -> Document {
    let document = parse_blocks(markdown);
    if document.blocks.is_empty() { verbatim(markdown) } else { document }
}

pub(super) fn verbatim(text: &str) -> Document {
    let mut builder = Builder::default();
    builder.push(text, false);
    builder.close_block();
    builder.document
}

pub(super) fn parse_blocks(markdown: &str) -> Document {
    let source = dormouse_core::text::plain_newlines(markdown.trim_start_matches('\u{feff}'));
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut events = Parser::new_ext(&source, options).into_offset_iter();
    let mut builder = Builder { source: &source, ..Builder::default() };
    let mut used = BTreeSet::new();
    while let Some((event, span)) = events.next() {
        if let Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) = &event {
            used.extend(events.reference_definitions().get(id).map(|link| link.span.start));
        }
        builder.event(event, span);
    }
    // `[1]: https://…` that nothing refers to is a footnote meant to be read.
    let mut unused: Vec<_> = (events.reference_definitions().iter())
        .map(|(_, link)| link.span.clone())
        .filter(|span| !used.contains(&span.start))
        .collect();
    unused.sort_by_key(|span| span.start);
    for span in unused {
        builder.push(source.get(span).unwrap_or_default(), false);
        builder.push("\n", false);
    }
    builder.close_block();
    builder.document
}

/// `target` in a form that is safe in every dialect, if it may be a link.
pub(super) fn address(target: &str) -> Option<Rc<str>> {
    let address = utf8_percent_encode(target, UNSAFE_IN_ADDRESS).to_string();
    let allowed = address.len() <= MAX_ADDRESS_BYTES
        && Url::parse(&address)
            .is_ok_and(|url| matches!(url.scheme(), "http" | "https" | "mailto"));
    allowed.then(|| address.into())
}

#[derive(Default)]
struct Builder<'a> {
    source: &'a str,
    document: Document,
    /// The block being filled, and where it starts.
    open: Option<(Kind, usize)>,
    containers: Vec<Container>,
    /// For each open list, the first number written in it and its latest item's.
    lists: Vec<Option<(u64, Option<u64>)>>,
    marks: Vec<Mark>,
    /// For each open span, whether it added to `marks`.
    spans: Vec<bool>,
    /// For each open link, its target, where its label starts and whether it is marked as a link.
    links: Vec<(String, usize, bool)>,
    /// Where the latest table cell ends in the source.
    cell_end: usize,
}

impl Builder<'_> {
    fn event(&mut self, event: Event<'_>, span: Range<usize>) {
        match event {
            Event::Start(tag) => self.start(tag, span),
            Event::End(tag) => self.end(tag, span),
            Event::Code(code) => self.push(&code, true),
            Event::SoftBreak | Event::HardBreak => self.push("\n", false),
            Event::TaskListMarker(done) => self.push(if done { "☑ " } else { "☐ " }, false),
            Event::Rule => {
                self.open_block(Kind::Rule);
                self.push("──────────", false);
                self.close_block();
            }
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => self.push(&text, false),
        }
    }

    fn start(&mut self, tag: Tag<'_>, span: Range<usize>) {
        match tag {
            Tag::Heading { level, .. } => self.open_block(Kind::Heading(level as usize)),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.start_code(&info),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.start_code(""),
            Tag::BlockQuote(_) => {
                self.close_block();
                self.containers.push(Container::Quote { start: self.here() });
            }
            Tag::List(first) => self.lists.push(first.map(|first| (first, None))),
            Tag::Item => {
                self.close_block();
                let number = self.next_number(span);
                self.containers.push(Container::Item { start: self.here(), number });
            }
            Tag::Table(alignments) => {
                self.open_block(Kind::Table(Table { alignments, rows: Vec::new() }));
            }
            Tag::TableHead | Tag::TableRow => self.start_row(),
            Tag::TableCell => self.start_cell(),
            Tag::Emphasis => self.start_span(Mark::Italic),
            Tag::Strong => self.start_span(Mark::Bold),
            Tag::Strikethrough => self.start_span(Mark::Strike),
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
                self.start_link(format!("mailto:{dest_url}"));
            }
            // An image is only a link to one: no platform is asked to fetch it.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.start_link(dest_url.into_string());
            }
            _ => self.close_block(),
        }
    }

    fn end(&mut self, tag: TagEnd, span: Range<usize>) {
        match tag {
            TagEnd::Item | TagEnd::BlockQuote(_) => self.end_container(),
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => self.cell_end = span.end,
            TagEnd::TableHead | TagEnd::TableRow => self.end_row(span),
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => self.end_span(),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            _ => self.close_block(),
        }
    }

    fn here(&self) -> usize {
        self.document.text.len()
    }

    fn push(&mut self, text: &str, code: bool) {
        let start = self.here();
        match self.open.get_or_insert((Kind::Text, start)) {
            (Kind::Heading(_) | Kind::Table(_), _) => {
                self.document.text.push_str(&text.replace(['\n', '\r'], " "));
            }
            _ => self.document.text.push_str(text),
        }
        let end = self.here();
        match self.document.runs.last_mut() {
            Some(run) if run.range.end == start && run.code == code && run.marks == self.marks => {
                run.range.end = end;
            }
            _ => {
                self.document.runs.push(Run { range: start..end, marks: self.marks.clone(), code })
            }
        }
    }

    fn open_block(&mut self, kind: Kind) {
        self.close_block();
        self.open = Some((kind, self.here()));
    }

    fn close_block(&mut self) {
        let Some((mut kind, start)) = self.open.take() else { return };
        let end = start + self.document.slice(start..self.here()).trim_end().len();
        if end == start {
            self.document.text.truncate(start);
            while self.document.runs.pop_if(|run| run.range.start >= start).is_some() {}
            return;
        }
        if matches!(&kind, Kind::Table(table) if self.is_unwieldy(table)) {
            kind = Kind::Text;
        }
        // The innermost container is kept at any depth, since it may carry an item's number.
        let (innermost, outer) = self.containers.split_last().unzip();
        let outer = outer.unwrap_or_default().iter().take(MAX_DEPTH - 1);
        let containers = outer.chain(innermost).cloned().collect();
        self.document.blocks.push(Block { range: start..end, kind, containers });
        self.document.text.push('\n');
    }

    fn start_code(&mut self, info: &str) {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "+-#._".contains(c);
        let (language, rest) = match info.split_once(' ').unwrap_or((info, "")) {
            (word, rest) if word.len() <= MAX_LANGUAGE_BYTES && word.chars().all(is_name) => {
                (word, rest)
            }
            _ => ("", info),
        };
        self.open_block(Kind::Code { language: language.to_owned() });
        if !rest.is_empty() {
            self.push(&format!("{rest}\n"), false);
        }
    }

    /// Numbers are kept as written, since they may be years, unless every item repeats the first.
    fn next_number(&mut self, span: Range<usize>) -> Option<u64> {
        let (first, latest) = self.lists.last_mut()?.as_mut()?;
        let item = self.source.get(span).unwrap_or_default().trim_start();
        let written = item.split(|c: char| !c.is_ascii_digit()).next()?.parse().unwrap_or(*first);
        *latest = Some(latest.filter(|_| written == *first).map_or(written, |number| number + 1));
        *latest
    }

    fn end_container(&mut self) {
        self.close_block();
        // An answer such as `42.` is an empty list item.
        if let Some(Container::Item { start, number }) = self.containers.pop()
            && start == self.here()
        {
            self.push(&number.map_or("-".into(), |number| format!("{number}.")), false);
            self.close_block();
        }
    }

    fn start_span(&mut self, mark: Mark) {
        let is_new = !self.marks.iter().any(|open| discriminant(open) == discriminant(&mark));
        self.spans.push(is_new);
        self.marks.extend(is_new.then_some(mark));
    }

    fn end_span(&mut self) {
        if self.spans.pop() == Some(true) {
            self.marks.pop();
        }
    }

    fn start_link(&mut self, target: String) {
        match address(&target) {
            Some(address) => self.start_span(Mark::Link(address)),
            None => self.spans.push(false),
        }
        self.links.push((target, self.here(), self.spans.last() == Some(&true)));
    }

    fn end_link(&mut self) {
        let Some((target, start, is_link)) = self.links.pop() else { return };
        let label = self.document.slice(start..self.here());
        if label.trim_start().is_empty() {
            self.push(&target, false);
        } else if !is_link && !target.is_empty() && label != target {
            self.push(&format!(" ({target})"), false);
        }
        self.end_span();
    }

    fn rows(&mut self) -> Option<&mut Vec<Row>> {
        match &mut self.open {
            Some((Kind::Table(table), _)) => Some(&mut table.rows),
            _ => None,
        }
    }

    fn start_row(&mut self) {
        if self.rows().is_some_and(|rows| !rows.is_empty()) {
            self.document.text.push('\n');
            let end = self.here();
            self.document.runs.push(Run { range: end - 1..end, marks: Vec::new(), code: false });
        }
        let here = self.here();
        if let Some(rows) = self.rows() {
            rows.push(Row { range: here..here, cells: Vec::new() });
        }
    }

    fn row(&mut self) -> Option<&mut Row> {
        self.rows()?.last_mut()
    }

    /// The separators are in the text, so an unwieldy table reads well as plain lines.
    fn start_cell(&mut self) {
        if self.end_cell() {
            self.push(" | ", false);
        }
        let here = self.here();
        if let Some(row) = self.row() {
            row.cells.push(here..here);
        }
    }

    fn end_cell(&mut self) -> bool {
        let here = self.here();
        let Some(row) = self.row() else { return false };
        row.range.end = here;
        row.cells.last_mut().map(|cell| cell.end = here).is_some()
    }

    fn end_row(&mut self, span: Range<usize>) {
        // The parser drops cells beyond the header's, as when a cell holds `a|b`.
        let excess = self.source.get(self.cell_end..span.end).unwrap_or_default();
        let excess = excess.trim_matches(|c: char| c == '|' || c.is_whitespace());
        if !excess.is_empty() {
            self.push(&format!(" | {excess}"), false);
        }
        self.end_cell();
    }

    fn is_unwieldy(&self, table: &Table) -> bool {
        let Some(header) = table.rows.first() else { return true };
        let marks = self.document.runs_in(&header.range).iter().flat_map(|run| &run.marks);
        let addresses = marks.map(|mark| if let Mark::Link(to) = mark { to.len() } else { 0 });
        header.cells.len() > MAX_COLUMNS
            || header.range.len() + addresses.sum::<usize>() > MAX_HEADER_BYTES
    }
}
