//! HTML with real blocks, in the tags and attributes that Matrix allows.

use super::document::{Block, Container, Document, Kind, Mark, Row, Table};
use super::inline::{self, Syntax};

pub(super) fn write(document: &Document) -> String {
    let mut out = String::new();
    let mut open: &[Container] = &[];
    for block in &document.blocks {
        change_containers(&mut out, open, &block.containers);
        out.push_str(&body(document, block));
        open = &block.containers;
    }
    change_containers(&mut out, open, &[]);
    out
}

fn change_containers(out: &mut String, from: &[Container], to: &[Container]) {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let stays_in_list = match (from.get(shared), to.get(shared)) {
        (Some(Container::Item { number: last, .. }), Some(Container::Item { number, .. })) => {
            last.map(|last| last + 1) == *number
        }
        _ => false,
    };
    for (depth, container) in from.iter().enumerate().skip(shared).rev() {
        out.push_str(match container {
            Container::Quote { .. } => "</blockquote>",
            Container::Item { .. } if stays_in_list && depth == shared => "</li>",
            Container::Item { number: None, .. } => "</li></ul>",
            Container::Item { .. } => "</li></ol>",
        });
    }
    for (depth, container) in to.iter().enumerate().skip(shared) {
        match container {
            Container::Quote { .. } => out.push_str("<blockquote>"),
            Container::Item { .. } if stays_in_list && depth == shared => out.push_str("<li>"),
            Container::Item { number: None, .. } => out.push_str("<ul><li>"),
            Container::Item { number: Some(1), .. } => out.push_str("<ol><li>"),
            Container::Item { number: Some(first), .. } => {
                out.push_str(&format!("<ol start=\"{first}\"><li>"));
            }
        }
    }
}

fn body(document: &Document, block: &Block) -> String {
    let styled = || inline::write(document, &block.range, &Html);
    let opens_item = matches!(
        block.containers.last(),
        Some(Container::Item { start, .. }) if *start == block.range.start
    );
    match &block.kind {
        Kind::Text if opens_item => styled(),
        Kind::Text => format!("<p>{}</p>", styled()),
        Kind::Heading(level) => format!("<h{level}>{}</h{level}>", styled()),
        Kind::Rule => "<hr>".into(),
        Kind::Code { language } => {
            let class = match language.as_str() {
                "" => String::new(),
                _ => format!(" class=\"language-{language}\""),
            };
            let code = escaped(document.slice(block.range.clone()));
            format!("<pre><code{class}>{code}</code></pre>")
        }
        Kind::Table(cells) => table(document, cells),
    }
}

fn table(document: &Document, table: &Table) -> String {
    let row = |row: &Row, tag: &str| {
        let cell = |cell| format!("<{tag}>{}</{tag}>", inline::write(document, cell, &Html));
        format!("<tr>{}</tr>", row.cells.iter().map(cell).collect::<String>())
    };
    let head: String = table.rows.iter().take(1).map(|header| row(header, "th")).collect();
    let body: String = table.rows.iter().skip(1).map(|body| row(body, "td")).collect();
    format!("<table><thead>{head}</thead><tbody>{body}</tbody></table>")
}

struct Html;

impl Syntax for Html {
    fn open(&self, out: &mut String, mark: &Mark) {
        match mark {
            Mark::Link(to) => out.push_str(&format!("<a href=\"{}\">", escaped(to))),
            _ => out.push_str(&format!("<{}>", tag(mark))),
        }
    }

    fn close(&self, out: &mut String, mark: &Mark, _start: usize) {
        out.push_str(&format!("</{}>", tag(mark)));
    }

    fn text(&self, out: &mut String, text: &str, _in_link: bool) {
        out.push_str(&escaped(text).replace('\n', "<br>"));
    }

    fn code(&self, out: &mut String, code: &str, _in_link: bool) {
        out.push_str(&format!("<code>{}</code>", escaped(code)));
    }
}

fn tag(mark: &Mark) -> &'static str {
    match mark {
        Mark::Bold => "strong",
        Mark::Italic => "em",
        Mark::Strike => "del",
        Mark::Link(_) => "a",
    }
}

pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
