//! Turns a web page into Markdown or plain text.

mod parse;
mod tables;
mod tidy;

use dom_query::{Document as Dom, NodeRef};
use dom_smoothie::Readability;
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Document, Error, brief};

const UNREADABLE: &str =
    "script, style, template, svg, iframe, canvas, datalist, noembed, noframes";
const SURROUNDINGS: &str = "nav, aside:not(main *, article *), footer:not(main *, article *), \
    dialog, select, [hidden]:not([hidden=until-found]), [role=navigation], [role=contentinfo]";
const CONTAINERS: [&str; 6] = ["article", "body", "div", "main", "section", "td"];
/// Finding the article copies the page several times, and a larger page is a reference work.
const MAX_NODES_OF_AN_ARTICLE: usize = 60_000;

/// How to read bytes that are known to be HTML.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WebPage {
    /// What its links are relative to.
    pub url: Url,
    /// What the server declared. It overrules the page's own declaration.
    pub charset: Option<String>,
    pub extract: Extract,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extract {
    /// The main content.
    #[default]
    Markdown,
    /// The same, with no links or other markup.
    Text,
    /// Markdown, with the navigation and whatever is hidden.
    Full,
}

pub(crate) fn read(bytes: &[u8], page: &WebPage) -> Result<Document, Error> {
    let charset = page.charset.as_deref().map(str::as_bytes);
    let dom = parse::parse(bytes, charset.and_then(Encoding::for_label_no_replacement))?;
    dom.select(UNREADABLE).remove();
    let base = tidy::base(&dom, &page.url);
    let title = line(&dom.select_single("title").text());
    let target = tidy::refresh_target(&dom, &base).filter(|target| *target != page.url);

    let whole = letters(dom.body());
    let (dom, credit) = if page.extract == Extract::Full { (dom, None) } else { main_content(dom) };
    let note = match letters(dom.body()) {
        0 if target.is_none() => {
            Some("The page has no text. It may need JavaScript, which is not run.")
        }
        kept if kept < whole => Some("This is the main content. extractMode \"full\" gives all."),
        _ => None,
    };
    let (title, body) = match page.extract {
        Extract::Text => (title, tidy::plain_text(&dom)),
        _ => (title.map(|title| format!("Title: {title}")), tidy::markdown(&dom, &base)),
    };
    let parts: Vec<_> = [title, credit, Some(body)].into_iter().flatten().collect();
    let onward = target.map(|url| format!("The page sends its reader on to <{url}>."));
    let notes = onward.into_iter().chain(note.map(str::to_owned)).collect();
    Ok(Document { text: parts.join("\n\n"), notes, ..Document::default() })
}

/// With its author and date. A shop or a list of links has no one article, and the search for one
/// finds only a fragment, so then all but the surroundings is kept.
fn main_content(dom: Dom) -> (Dom, Option<String>) {
    let trimmed = dom.clone();
    trimmed.select(SURROUNDINGS).remove();
    for hidden in trimmed.select("[style]").nodes().iter().filter(|node| is_styled_away(node)) {
        hidden.remove_from_parent();
    }
    let all = letters(trimmed.body());
    if all == 0 {
        return (dom, None);
    }
    drop(dom);
    let article = article(&trimmed).filter(|(article, _)| letters(Some(*article)) * 2 > all);
    let credit = article.zip(trimmed.body()).and_then(|((article, credit), body)| {
        if article.id != body.id {
            article.remove_from_parent();
            body.remove_children();
            body.append_child(&article);
        }
        credit
    });
    (trimmed, credit)
}

/// The smallest part of `dom` that holds what Readability chose. Its own copy would have holes:
/// it takes any block with many links for a menu, be it a table or a function's signature.
fn article(dom: &Dom) -> Option<(NodeRef<'_>, Option<String>)> {
    if dom.tree.len() > MAX_NODES_OF_AN_ARTICLE {
        return None;
    }
    let mut reader = Readability::with_document(dom.clone(), None, None).ok()?;
    let found = reader.is_probably_readable().then(|| reader.parse().ok())??;
    let facts = [("Author", found.byline), ("Published", found.published_time)];
    let facts = facts.map(|(name, value)| Some(format!("{name}: {}", line(&value?)?)));
    let credit = facts.into_iter().flatten().reduce(|first, next| format!("{first}\n{next}"));

    // A node has the same id in a copy.
    let chosen = *reader.doc.select_single("#readability-page-1").nodes().first()?;
    let texts = chosen.descendants_it().filter(NodeRef::is_nonempty_text);
    let mut texts = texts.filter_map(|text| dom.tree.get(&text.id));
    let (first, last) = (texts.next()?, texts.last()?);
    let around_last = dom.tree.ancestor_ids_of(&last.id, None);
    let article = first.ancestors_it(None).find(|node| {
        around_last.contains(&node.id) && CONTAINERS.iter().any(|name| node.has_name(name))
    })?;
    Some((article, credit))
}

/// By its own `style`. Style sheets are not read.
fn is_styled_away(element: &NodeRef<'_>) -> bool {
    let style = element.attr_or("style", "").to_ascii_lowercase().replace(char::is_whitespace, "");
    let mut rules = style.split(';').map(|rule| rule.trim_end_matches("!important"));
    rules.any(|rule| matches!(rule, "display:none" | "visibility:hidden"))
}

fn letters(node: Option<NodeRef<'_>>) -> usize {
    node.map_or(0, |node| node.text().chars().filter(|c| !c.is_whitespace()).count())
}

fn line(text: &str) -> Option<String> {
    let words: Vec<_> = text.split_whitespace().collect();
    (!words.is_empty()).then(|| brief(&words.join(" "), 300))
}
