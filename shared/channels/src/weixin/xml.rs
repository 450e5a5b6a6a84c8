//! WeChat's XML: one element, with a child for each field.

use std::collections::HashMap;

use roxmltree::{Document, Node, ParsingOptions};

/// A message has about 40. This also bounds the nesting, on which the parser recurses.
const MAX_NODES: u32 = 100;

#[derive(Default)]
pub(super) struct Fields(HashMap<String, String>);

impl Fields {
    /// `None` unless it is well formed and has no DTD, and so no entity of its own.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        // WeChat passes on whatever was typed, even characters that XML forbids.
        let forbidden = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
        let xml = String::from_utf8_lossy(bytes).replace(forbidden, "");
        let options = ParsingOptions {
            allow_dtd: false,
            nodes_limit: MAX_NODES,
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&xml, options).ok()?;
        let field = |node: Node<'_, '_>| {
            (node.tag_name().name().to_owned(), node.text().unwrap_or_default().to_owned())
        };
        // The first of a name counts: the sender comes before anything that the sender wrote.
        let children = document.root_element().children().filter(Node::is_element).rev();
        Some(Self(children.map(field).collect()))
    }

    /// `None` if it is missing or empty.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())
    }
}
