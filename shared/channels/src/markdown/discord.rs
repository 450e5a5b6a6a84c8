//! Discord's Markdown: no tables, rules or entities, three levels of heading and one of quotation.

use super::commonmark::{delimiter, ends_list_number};
use super::document::{Document, Kind, Mark};
use super::inline::{self, Syntax};
use super::pings::ZERO_WIDTH_SPACE;
use super::{parse, text};

const DEEPEST_HEADING: usize = 3;

pub(super) fn write(document: &Document) -> String {
    let written = text::lay_out(document, &text::MARKED_LINES, |block| {
        let styled = || inline::write(document, &block.range, &Discord);
        match &block.kind {
            Kind::Code { language } => text::fenced(language, document.slice(block.range.clone())),
            Kind::Table(table) => text::fenced("", &text::aligned(document, table)),
            Kind::Heading(level) => {
                format!("{} {}", "#".repeat(DEEPEST_HEADING.min(*level)), styled())
            }
            Kind::Text | Kind::Rule => styled(),
        }
    });
    // Discord finds these even inside a word or an address.
    ["everyone", "here"].iter().fold(written, |text, word| {
        text.replace(&format!("@{word}"), &format!("@{ZERO_WIDTH_SPACE}{word}"))
    })
}

struct Discord;

impl Syntax for Discord {
    fn open(&self, out: &mut String, mark: &Mark) {
        if !matches!(mark, Mark::Link(_)) {
            out.push_str(delimiter(mark));
        }
    }

    /// Only a web address can have a label, and only one that does not look like an address.
    fn close(&self, out: &mut String, mark: &Mark, start: usize) {
        let Mark::Link(to) = mark else { return out.push_str(delimiter(mark)) };
        let label = out.split_off(start);
        let (shown, address) = match to.strip_prefix("mailto:") {
            Some(mailbox) => (mailbox, escaped(mailbox)),
            None if label.contains("://") => (&**to, format!("<{to}>")),
            None => return out.push_str(&format!("[{label}]({to})")),
        };
        let is_own_label = label.replace('\\', "") == shown;
        out.push_str(&if is_own_label { address } else { format!("{label} ({address})") });
    }

    fn text(&self, out: &mut String, text: &str, in_link: bool) {
        inline::around_addresses(out, text, in_link, characters, |out, text| {
            // An escape would become part of the address.
            match parse::address(text).filter(|_| text.contains(MARKUP)) {
                Some(address) => out.push_str(&format!("<{address}>")),
                None => characters(out, text),
            }
        });
    }

    fn code(&self, out: &mut String, code: &str, _in_link: bool) {
        out.push_str(&if code.contains('`') {
            format!("`` {} ``", text::without_backtick_runs(code, 2))
        } else {
            format!("`{code}`")
        });
    }
}

const MARKUP: [char; 9] = ['\\', '*', '_', '~', '`', '|', '[', ']', '<'];

fn characters(out: &mut String, text: &str) {
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let word_follows = chars.as_str().starts_with(|c: char| c.is_ascii_alphanumeric());
        let is_markup = match c {
            '_' => !(word_follows && out.ends_with(|c: char| c.is_ascii_alphanumeric())),
            '#' | '>' | '-' => {
                matches!(out.trim_end_matches(' ').chars().last(), None | Some('\n'))
            }
            '.' => !word_follows && ends_list_number(out),
            _ => MARKUP.contains(&c),
        };
        out.extend(is_markup.then_some('\\'));
        out.push(c);
    }
}

fn escaped(text: &str) -> String {
    let mut out = String::new();
    characters(&mut out, text);
    out
}
