//! A presentation, in the order in which it is shown, with its speaker's notes.

use std::collections::BTreeMap;

use super::package::{Links, Package};
use super::xml::{self, Element};
use crate::looks::{Look, Runs};
use crate::{Document, Error, Request, table_row};

const MAX_INDENT: usize = 8;

pub(super) fn read(
    package: &mut Package<'_>,
    main: &str,
    request: &Request,
) -> Result<Document, Error> {
    request.allow("a presentation", &["pages"])?;
    let (source, links) = (package.required(main)?, package.links(main)?);
    let tree = xml::parse(&source)?;
    // Sections list the slides again, elsewhere.
    let list = xml::at(tree.root_element(), &["sldIdLst"]);
    let slides = list.map(|list| xml::all(list, "sldId")).unwrap_or_default();
    if slides.is_empty() {
        return Ok(Document::default());
    }
    let (wanted, note) = request.pages_of(slides.len(), "slide")?;

    let mut lines = Vec::new();
    for (slide, number) in slides.into_iter().zip(1..).filter(|(_, n)| wanted.contains(n)) {
        let part = links.follow(slide, "id");
        let part = part.ok_or_else(|| Error::damaged(format!("slide {number} is missing")))?;
        let (source, links) = (package.required(part)?, package.links(part)?);
        let tree = xml::parse(&source)?;
        let hidden = matches!(tree.root_element().attribute("show"), Some("0" | "false"));
        lines.push(format!("--- Slide {number}{} ---", if hidden { " (hidden)" } else { "" }));

        let (titles, others): (Vec<_>, Vec<_>) = shapes(tree.root())
            .into_iter()
            .partition(|shape| matches!(role(*shape), Some("title" | "ctrTitle")));
        let title: Vec<String> = titles.into_iter().flat_map(paragraphs).collect();
        lines.extend((!title.is_empty()).then(|| format!("# {}", title.join(" "))));
        for shape in others.into_iter().filter(|shape| role(*shape) != Some("sldNum")) {
            lines.extend(content(shape, package, &links)?);
        }
        for part in links.of_kind("notesSlide") {
            let Some(source) = package.part(part)? else { continue };
            let tree = xml::parse(&source)?;
            let bodies = shapes(tree.root()).into_iter().filter(|it| role(*it) == Some("body"));
            let notes: Vec<String> = bodies.flat_map(paragraphs).collect();
            lines.extend((!notes.is_empty()).then(|| format!("Notes: {}", notes.join("\n"))));
        }
    }
    Ok(Document { text: lines.join("\n"), notes: vec![note], ..Document::default() })
}

fn shapes(parent: Element<'_>) -> Vec<Element<'_>> {
    let found = |child| match xml::name(child) {
        "sp" | "pic" | "graphicFrame" => vec![child],
        "Fallback" => Vec::new(),
        _ => shapes(child),
    };
    parent.children().flat_map(found).collect()
}

/// Which placeholder of the layout a shape fills.
fn role<'a>(shape: Element<'a>) -> Option<&'a str> {
    xml::at(shape, &["nvSpPr", "nvPr", "ph"])?.attribute("type")
}

fn content(
    shape: Element<'_>,
    package: &mut Package<'_>,
    links: &Links,
) -> Result<Vec<String>, Error> {
    if let Some(properties) = xml::at(shape, &["nvPicPr", "cNvPr"]) {
        return Ok(xml::picture(properties).into_iter().collect());
    }
    let graphic = xml::at(shape, &["graphic", "graphicData"]);
    let Some(graphic) = graphic.and_then(|data| data.first_element_child()) else {
        return Ok(paragraphs(shape));
    };
    // A chart and a diagram keep their words in a part of their own.
    let part = links.follow(graphic, "id").or_else(|| links.follow(graphic, "dm"));
    match (xml::name(graphic), part) {
        ("chart", Some(part)) => Ok(chart(xml::parse(&package.required(part)?)?.root())),
        ("relIds", Some(part)) => Ok(paragraphs(xml::parse(&package.required(part)?)?.root())),
        _ => {
            let cells =
                |row| xml::all(row, "tc").into_iter().map(|cell| paragraphs(cell).join(" "));
            Ok(xml::all(graphic, "tr").into_iter().map(cells).map(table_row).collect())
        }
    }
}

fn paragraphs(parent: Element<'_>) -> Vec<String> {
    let line = |paragraph: Element<'_>| {
        let mut runs = Runs::default();
        for piece in paragraph.descendants() {
            match xml::name(piece) {
                "t" => runs.push(look(piece), piece.text().unwrap_or_default()),
                "br" => runs.push(Look::default(), "\n"),
                _ => {}
            }
        }
        let text = runs.spelt_out();
        let level = xml::at(paragraph, &["pPr"]).and_then(|it| it.attribute("lvl")?.parse().ok());
        let indent = "  ".repeat(level.unwrap_or(0).min(MAX_INDENT));
        (!text.trim().is_empty()).then(|| indent + text.trim())
    };
    xml::all(parent, "p").into_iter().filter_map(line).collect()
}

fn look(text: Element<'_>) -> Look {
    let settings = text.parent().and_then(|run| xml::at(run, &["rPr"]));
    let setting = |name: &str| settings.and_then(|it| it.attribute(name));
    let rise = setting("baseline").and_then(|it| it.trim_end_matches('%').parse::<f64>().ok());
    let struck = matches!(setting("strike"), Some("sngStrike" | "dblStrike"));
    Look { raised: rise.is_some_and(|rise| rise > 0.0), struck }
}

/// Its titles, then each series as `name: category = value, ...`.
fn chart(root: Element<'_>) -> Vec<String> {
    let mut lines = vec![format!("Chart: {}", paragraphs(root).join(", ")).trim_end().to_owned()];
    for series in xml::all(root, "ser") {
        let points = |names: [&str; 2]| {
            let holder = names.into_iter().find_map(|name| xml::at(series, &[name]));
            let points = holder.map(|holder| xml::all(holder, "pt")).unwrap_or_default();
            points.into_iter().filter_map(|point| {
                Some((point.attribute("idx")?, xml::at(point, &["v"])?.text()?))
            })
        };
        // Of several levels of categories, the innermost comes first.
        let categories: BTreeMap<_, _> = points(["cat", "xVal"]).rev().collect();
        let values = points(["val", "yVal"]).map(|(index, value)| match categories.get(index) {
            Some(category) => format!("{category} = {value}"),
            None => value.to_owned(),
        });
        let name = points(["tx"; 2]).next().map_or("Series", |(_, name)| name);
        lines.push(format!("{name}: {}", values.collect::<Vec<_>>().join(", ")));
    }
    lines
}
