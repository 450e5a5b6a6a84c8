//! Readies a page for the library's serialisers, and runs them.

use dom_query::{Document as Dom, NodeRef};
use url::Url;

use super::tables;
use crate::looks::{STRUCK, is_power};

const MAX_LINK_BYTES: usize = 2_000;
const INDENTED: [&str; 3] = ["blockquote", "ol", "ul"];
const MAX_INDENTS: usize = 12;
/// The serialisers know only some blocks, and would run the text of the others together.
const OTHER_BLOCKS: &str = "address, aside, caption, center, dd, details, dt, fieldset, \
    figcaption, figure, footer, form, header, legend, main, nav, summary";
/// Inside a link, or a table that is only layout, they put nothing between any of these.
const WORD_ENDS: &str = "td, th, button, option, a div, a p, a li, a h1, a h2, a h3, a h4, a br";
/// Stands for `&` in an address, which would come out as `&amp;`. Unicode assigns it to nothing.
const AMPERSAND: &str = "\u{fdd0}";

/// What links are relative to. The page's own `<base>` is taken out, so that it applies once.
pub(super) fn base(dom: &Dom, url: &Url) -> Url {
    let tag = dom.select("base[href]");
    let declared = tag.attr("href").and_then(|href| address(url, &href));
    tag.remove();
    declared.unwrap_or_else(|| url.clone())
}

/// Where `<meta http-equiv=refresh content="0; url=...">` sends a browser.
pub(super) fn refresh_target(dom: &Dom, base: &Url) -> Option<Url> {
    dom.select("meta[http-equiv]").nodes().iter().find_map(|meta| {
        meta.attr("http-equiv").filter(|name| name.trim().eq_ignore_ascii_case("refresh"))?;
        let content = meta.attr("content")?;
        let (_delay, target) = content.split_once([';', ','])?;
        let named =
            target.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
        let target = named.map_or(target, |(_, target)| target).trim().trim_matches(['"', '\'']);
        address(base, target).filter(|_| !target.is_empty())
    })
}

pub(super) fn plain_text(dom: &Dom) -> String {
    part_words(dom);
    dom.body().map(|body| body.formatted_text().to_string()).unwrap_or_default()
}

pub(super) fn markdown(dom: &Dom, base: &Url) -> String {
    part_words(dom);
    dom.select("table").nodes().iter().for_each(tables::square);
    flatten(dom);
    for link in dom.select("a").nodes() {
        // A link within the page leads to nothing new.
        let href = link.attr("href").filter(|href| !href.starts_with('#'));
        match href.and_then(|href| address(base, &href)) {
            Some(url) => point(link, "href", &url),
            None => link.rename("span"),
        }
    }
    for image in dom.select("img").nodes() {
        let alt = image.attr_or("alt", "");
        let mut sources = ["data-src", "src"].into_iter().filter_map(|name| image.attr(name));
        match sources.find_map(|source| address(base, &source)) {
            // With no description it is decoration, as a rule.
            Some(url) if !alt.trim().is_empty() => point(image, "src", &url),
            _ => image.replace_with(&dom.tree.new_text(alt)),
        }
    }
    dom.body().map(|body| body.md(None).replace(AMPERSAND, "&")).unwrap_or_default()
}

fn part_words(dom: &Dom) {
    // The Markdown of a table has no place for a caption.
    for caption in dom.select("table > caption").nodes() {
        if let Some(table) = caption.parent() {
            table.insert_before(caption);
        }
    }
    dom.select(OTHER_BLOCKS).rename("div");
    for line_break in dom.select("pre br").nodes() {
        line_break.replace_with(&dom.tree.new_text("\n"));
    }
    for element in dom.select(WORD_ENDS).nodes() {
        element.append_child(&dom.tree.new_text(" "));
    }
    spell_out_styles(dom);
}

/// The serialisers drop these.
fn spell_out_styles(dom: &Dom) {
    for raised in dom.select("sup").nodes() {
        if is_power(&raised.text()) {
            raised.prepend_child(&dom.tree.new_text("^"));
        }
    }
    for struck in dom.select("del, s, strike").nodes() {
        if !struck.text().trim().is_empty() {
            let [open, close] = STRUCK;
            struck.prepend_child(&dom.tree.new_text(open));
            struck.append_child(&dom.tree.new_text(close));
        }
    }
}

/// Each level is written again on every line below it.
fn flatten(dom: &Dom) {
    let indents = |node: &NodeRef<'_>| INDENTED.iter().any(|name| node.has_name(name));
    for block in dom.root().descendants().into_iter().filter(indents) {
        if block.ancestors_it(None).filter(indents).count() >= MAX_INDENTS {
            block.rename("div");
        }
    }
}

/// `None` for what cannot be followed, such as a script or a picture written out in base64.
fn address(base: &Url, written: &str) -> Option<Url> {
    let url = base.join(written).ok().filter(|url| url.as_str().len() <= MAX_LINK_BYTES)?;
    matches!(url.scheme(), "http" | "https" | "mailto" | "tel").then_some(url)
}

fn point(element: &NodeRef<'_>, attribute: &str, url: &Url) {
    element.remove_attr("title");
    element.set_attr(attribute, &url.as_str().replace('&', AMPERSAND));
}
