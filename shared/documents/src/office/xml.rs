//! Elements go by their local names, which the strict and the usual Office dialect share.

use crate::Error;

pub(super) type Element<'a> = roxmltree::Node<'a, 'a>;

/// A DTD is refused, so no entity can expand.
pub(super) fn parse(source: &str) -> Result<roxmltree::Document<'_>, Error> {
    roxmltree::Document::parse(source).map_err(Error::damaged)
}

pub(super) fn name<'a>(element: Element<'a>) -> &'a str {
    element.tag_name().name()
}

/// The element at the end of a path of children.
pub(super) fn at<'a>(element: Element<'a>, path: &[&str]) -> Option<Element<'a>> {
    path.iter().try_fold(element, |parent, step| parent.children().find(|it| name(*it) == *step))
}

/// The `val` attribute of the element at `path`.
pub(super) fn value<'a>(element: Element<'a>, path: &[&str]) -> Option<&'a str> {
    at(element, path)?.attribute("val")
}

/// The outermost elements called `wanted` below `element`, through any wrappers.
pub(super) fn all<'a>(element: Element<'a>, wanted: &str) -> Vec<Element<'a>> {
    let found = |child| if name(child) == wanted { vec![child] } else { all(child, wanted) };
    element.children().flat_map(found).collect()
}

/// What a picture's author says that it shows.
pub(super) fn picture(properties: Element<'_>) -> Option<String> {
    let description = properties.attribute("descr")?.trim();
    (!description.is_empty()).then(|| format!("[Picture: {description}]"))
}
