//! Markdown as terminal rows. termimad lays the text out, but pulldown-cmark reads it, since
//! termimad's own parser loses the asterisks of `2 * 3` and the fences inside lists.

mod layout;

use crossterm::style::Stylize;
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};

use super::printable::printable;
use layout::{Span, Style};

/// Indentation stops growing rather than leave less than this for text.
const MIN_WIDTH: usize = 10;

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

/// How much of an unfinished text will look the same whatever follows: all but its last block.
pub(super) fn settled_bytes(text: &str) -> usize {
    // Half a line may yet turn out to continue the block before it.
    let lines = text.rsplit_once('\n').map_or("", |(lines, _)| lines);
    let (mut depth, mut last_block) = (0_usize, 0);
    for (event, range) in parser(lines).into_offset_iter() {
        if depth == 0 {
            last_block = range.start;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    lines.split_at(last_block).0.rfind('\n').map_or(0, |newline| newline + 1)
}

/// Rows of at most `width` columns, except that code is left for the terminal to wrap, so that it
/// can be copied as it was written.
pub(super) fn rows(text: &str, width: usize) -> Vec<String> {
    let text = printable(text);
    let parser = parser(&text);
    // In a stream they come after the links that need them, so they are shown as they stand.
    let mut definitions: Vec<_> = (parser.reference_definitions().iter())
        .map(|(name, link)| (link.span.start, printable(&format!("[{name}]: {}", link.dest))))
        .collect();
    definitions.sort();

    let mut writer = Writer { width: width.max(MIN_WIDTH), ..Writer::default() };
    parser.for_each(|event| writer.event(event));
    definitions.iter().for_each(|(_, definition)| writer.row(&definition.replace('\n', " ")));
    writer.rows
}

/// What a quote or list item puts before its first row, and before the others.
struct Margin {
    first: Option<String>,
    rest: String,
    width: usize,
}

#[derive(Default)]
struct Writer {
    /// What the margins leave.
    width: usize,
    rows: Vec<String>,
    margins: Vec<Margin>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// A blank row is owed before the next.
    gap: bool,
    spans: Vec<Span>,
    styles: Vec<Style>,
    /// The address of each open link, and where its text starts in `spans`.
    links: Vec<(String, usize)>,
    code: Option<String>,
    table: Option<(Vec<Alignment>, Vec<layout::Row>)>,
}

impl Writer {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                match &mut self.code {
                    Some(code) => code.push_str(&text),
                    None => self.span(&text, self.style()),
                }
            }
            Event::Code(text) => self.span(&text, Style { code: true, ..self.style() }),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.end_line();
                self.row(&"─".repeat(self.width.min(40)).dim().to_string());
                self.gap = true;
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        let style = self.style();
        match tag {
            Tag::Strong => self.styles.push(Style { bold: true, ..style }),
            Tag::Emphasis => self.styles.push(Style { italic: true, ..style }),
            Tag::Strikethrough => self.styles.push(Style { struck: true, ..style }),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), self.spans.len()));
            }
            block => {
                self.end_line();
                self.start_block(block);
            }
        }
    }

    fn start_block(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Heading { .. } | Tag::TableHead => {
                self.styles.push(Style { bold: true, ..Style::default() });
            }
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.code = Some(String::new()),
            Tag::BlockQuote(_) => self.indent(None, "│ ".dim().to_string(), 2),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(Option::as_mut);
                let number = number.map(|next| std::mem::replace(next, *next + 1));
                let marker = number.map_or("• ".to_owned(), |number| format!("{number}. "));
                let width = marker.chars().count();
                self.indent(Some(marker), " ".repeat(width), width);
            }
            Tag::Table(alignments) => self.table = Some((alignments, vec![Vec::new()])),
            Tag::TableRow => self.table.iter_mut().for_each(|(_, rows)| rows.push(Vec::new())),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                let (address, start) = self.links.pop().unwrap_or_default();
                let label: String = self.spans.iter().skip(start).map(|span| &*span.text).collect();
                if label != address {
                    self.span(&format!(" ({address})"), self.style());
                }
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|(_, rows)| rows.last_mut()) {
                    row.push(std::mem::take(&mut self.spans));
                }
            }
            TagEnd::TableRow => {}
            block => {
                self.end_line();
                self.end_block(block);
            }
        }
    }

    fn end_block(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Heading(_) => drop(self.styles.pop()),
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                for line in self.code.take().unwrap_or_default().lines() {
                    self.row(&layout::code(line));
                }
            }
            TagEnd::Table => {
                let (alignments, rows) = self.table.take().unwrap_or_default();
                layout::table(&alignments, &rows, self.width).iter().for_each(|row| self.row(row));
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.row("");
                }
                self.width += self.margins.pop().map_or(0, |margin| margin.width);
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            _ => {}
        }
        // In a tight list, only paragraphs would ask for a gap, and it has none.
        self.gap |= self.lists.is_empty() || tag == TagEnd::Paragraph;
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn span(&mut self, text: &str, style: Style) {
        // An entity such as `&#27;` has only now become a control character.
        self.spans.push(Span { text: printable(text).replace(['\n', '\t'], " "), style });
    }

    fn end_line(&mut self) {
        let spans = std::mem::take(&mut self.spans);
        if !spans.is_empty() {
            layout::wrap(&spans, self.width).iter().for_each(|row| self.row(row));
        }
    }

    fn indent(&mut self, first: Option<String>, rest: String, width: usize) {
        self.close_gap();
        let margin = if self.width >= MIN_WIDTH + width {
            Margin { first, rest, width }
        } else {
            Margin { first, rest: String::new(), width: 0 }
        };
        self.width -= margin.width;
        self.margins.push(margin);
    }

    fn close_gap(&mut self) {
        if std::mem::take(&mut self.gap) && !self.rows.is_empty() {
            let margin: String = self.margins.iter().map(|margin| &*margin.rest).collect();
            self.rows.push(margin.trim_end().to_owned());
        }
    }

    fn row(&mut self, text: &str) {
        self.close_gap();
        let margins = self.margins.iter_mut();
        let margin: String =
            margins.map(|margin| margin.first.take().unwrap_or(margin.rest.clone())).collect();
        self.rows.push(margin + text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(text: &str, width: usize) -> String {
        let rows: Vec<_> = rows(text, width).iter().map(|row| printable(row)).collect();
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn markup_becomes_layout_and_no_text_is_lost() {
        for (text, expected) in [
            ("# Title\n**2 * 3** is `a*b` <b>", "Title\n\n2 * 3 is a*b <b>"),
            ("[docs](http://a) <http://b>", "docs (http://a) http://b"),
            ("see [1]\n\n[1]: http://a", "see 1 (http://a)\n\n[1]: http://a"),
            (
                "- one two three four five six\n    - b\n-",
                "• one two three four five\n  six\n  • b\n•",
            ),
            ("9. a\n   ```\n   *x*\n   ```\n9. b", "9. a\n   *x*\n10. b"),
            ("a\n> b\n>\n> c", "a\n\n│ b\n│\n│ c"),
            ("|名前|n|\n|-|-:|\n|tea|1000|", "名前 │    n\n─────┼─────\ntea  │ 1000"),
            (
                "a|b|c|d|e|f\n-|-|-|-|-|-\n1|2|3|4|5|6",
                "a │ b │ c │ d │ e │ f\n1 │ 2 │ 3 │ 4 │ 5 │ 6",
            ),
            ("日程表日程表日程表日程表日程表", "日程表日程表日程表日程表日\n程表"),
        ] {
            assert_eq!(plain(text, 26), expected);
        }
    }

    #[test]
    fn any_text_renders_as_single_rows_with_only_our_own_styles() {
        let parts = [
            "|",
            "|-|-|\n",
            "\n",
            "\n\n",
            "> ",
            "- ",
            "1. ",
            "```",
            "**",
            "`",
            "[",
            "](",
            ")",
            "<",
            "  ",
            "\t",
            "word ",
            "日程表",
            "👩‍👩‍👧",
            "❤️",
            "&#27;[2J",
            "&#10;",
            "\x1b[2J",
            "\r",
            "]: ",
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3_000 {
            let text: String = (0..40).map(|_| random.choice(parts).unwrap()).collect();
            assert!(text.is_char_boundary(settled_bytes(&text)));
            for row in rows(&text, random.usize(..40)) {
                assert!(!row.contains(['\n', '\r']) && !row.contains("\x1b[2J"), "{text:?}");
            }
        }
    }
}
