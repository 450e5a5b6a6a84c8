//! A Word document as it reads with its tracked changes accepted: a line for each paragraph.

use std::collections::BTreeMap;

use super::numbering::Numbering;
use super::package::{Links, Package};
use super::xml::{self, Element};
use crate::looks::{Look, Runs};
use crate::{Document, Error, Request, table_row};

/// Word's own limit.
const MAX_COLUMNS: usize = 63;
/// Of styles based on styles, which may also go round in a circle.
const MAX_ANCESTORS: usize = 10;
/// Parts that hold notes: their kind of link, their element, and how a note is marked in the text.
const NOTES: [(&str, &str, &str); 3] = [
    ("footnotes", "footnote", ""),
    ("endnotes", "endnote", "end "),
    ("comments", "comment", "comment "),
];

pub(super) fn read(
    package: &mut Package<'_>,
    main: &str,
    request: &Request,
) -> Result<Document, Error> {
    request.allow("a Word document", &[])?;
    let links = package.links(main)?;
    let mut linked = |kind| match links.of_kind(kind).next() {
        Some(part) => package.part(part).map(|source| source.unwrap_or_else(|| "<none/>".into())),
        None => Ok("<none/>".to_owned()),
    };
    let (styles, numbering) = (linked("styles")?, linked("numbering")?);
    let styles = xml::parse(&styles)?;
    let styles = xml::all(styles.root(), "style").into_iter();
    let mut walker = Walker {
        styles: styles.filter_map(|style| Some((style.attribute("styleId")?, style))).collect(),
        numbering: Numbering::new(xml::parse(&numbering)?.root()),
        links: package.links(main)?,
    };

    let mut lines = walker.blocks(xml::parse(&package.required(main)?)?.root());
    for (kind, element, mark) in NOTES {
        for part in links.of_kind(kind) {
            let Some(source) = package.part(part)? else { continue };
            walker.links = package.links(part)?;
            for note in xml::all(xml::parse(&source)?.root(), element) {
                let text = walker.blocks(note).join(" ");
                let id = note.attribute("id").unwrap_or_default();
                let author = note.attribute("author").map(|name| format!("({name}) "));
                if !text.is_empty() {
                    lines.push(format!("[^{mark}{id}]: {}{text}", author.unwrap_or_default()));
                }
            }
        }
    }
    for kind in ["header", "footer"] {
        for part in links.of_kind(kind) {
            let Some(source) = package.part(part)? else { continue };
            walker.links = package.links(part)?;
            let text = walker.blocks(xml::parse(&source)?.root()).join(" ");
            let line = format!("[Page {kind}: {text}]");
            if !text.is_empty() && lines.last() != Some(&line) {
                lines.push(line);
            }
        }
    }
    Ok(Document { text: lines.join("\n"), ..Document::default() })
}

struct Walker<'a> {
    styles: BTreeMap<&'a str, Element<'a>>,
    numbering: Numbering,
    /// Of the part being walked.
    links: Links,
}

impl<'a> Walker<'a> {
    fn blocks(&mut self, parent: Element<'_>) -> Vec<String> {
        let mut lines = Vec::new();
        for child in parent.children() {
            match xml::name(child) {
                "p" => lines.extend(self.paragraph(child)),
                "tbl" => {
                    let rows = xml::all(child, "tr").into_iter();
                    let kept = rows.filter(|row| xml::at(*row, &["trPr", "del"]).is_none());
                    lines.extend(kept.map(|row| self.row(row)));
                }
                // It repeats its sibling for older programs.
                "Fallback" => {}
                _ => lines.extend(self.blocks(child)),
            }
        }
        lines
    }

    /// Merged cells are padded, so that values stay under their headings.
    fn row(&mut self, row: Element<'_>) -> String {
        let count = |element, path: &[&str]| {
            xml::value(element, path).and_then(|n| n.parse().ok()).unwrap_or(0).min(MAX_COLUMNS)
        };
        let mut cells = vec![String::new(); count(row, &["trPr", "gridBefore"])];
        for cell in xml::all(row, "tc") {
            let end = cells.len() + count(cell, &["tcPr", "gridSpan"]).max(1);
            cells.push(self.blocks(cell).join(" "));
            cells.resize(end, String::new());
        }
        table_row(cells)
    }

    fn paragraph(&mut self, paragraph: Element<'_>) -> Option<String> {
        let styles = self.styles_of(paragraph, &["pPr", "pStyle"]);
        let setting = |path: &[&str]| {
            let inherited = || styles.iter().find_map(|style| xml::value(*style, path));
            xml::value(paragraph, path).map(str::to_owned).or_else(|| inherited().map(Into::into))
        };
        let number = |path: &[&str]| setting(path).and_then(|value| value.parse::<usize>().ok());
        let heading = number(&["pPr", "outlineLvl"]).filter(|level| *level < 9);
        let depth = number(&["pPr", "numPr", "ilvl"]).unwrap_or(0);
        let deleted = xml::at(paragraph, &["pPr", "rPr", "del"]).is_some();
        let list = setting(&["pPr", "numPr", "numId"]).filter(|_| !deleted);
        let label = list.and_then(|list| self.numbering.next(&list, depth));

        let text = self.inline(paragraph);
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let lead = match (heading, &label) {
            (Some(level), _) => "#".repeat(level + 1) + " ",
            (None, Some(_)) => "  ".repeat(depth),
            (None, None) => String::new(),
        };
        Some(lead + &label.map(|label| label + " ").unwrap_or_default() + text)
    }

    /// The style that `element` names at `path`, then those that it is based on.
    fn styles_of(&self, element: Element<'_>, path: &[&str]) -> Vec<Element<'a>> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let first = style(xml::value(element, path));
        let chain = std::iter::successors(first, |last| style(xml::value(*last, &["basedOn"])));
        chain.take(MAX_ANCESTORS).collect()
    }

    /// A run's own settings come first, then its style's, then its paragraph's style's.
    fn look(&self, run: Element<'_>) -> Look {
        let mut styles = self.styles_of(run, &["rPr", "rStyle"]);
        if let Some(paragraph) = run.ancestors().find(|it| xml::name(*it) == "p") {
            styles.extend(self.styles_of(paragraph, &["pPr", "pStyle"]));
        }
        let is_set = |name: &str, wanted: &[&str]| {
            let judge = |holder: Element<'_>| {
                let value = xml::at(holder, &["rPr", name])?.attribute("val");
                Some(value.is_none_or(|value| wanted.contains(&value)))
            };
            judge(run).or_else(|| styles.iter().find_map(|style| judge(*style))) == Some(true)
        };
        let struck = ["strike", "dstrike"].iter().any(|name| is_set(name, &["1", "true", "on"]));
        Look { raised: is_set("vertAlign", &["superscript"]), struck }
    }

    fn inline(&mut self, parent: Element<'_>) -> String {
        let mut runs = Runs::default();
        self.gather(parent, Look::default(), &mut runs);
        runs.spelt_out()
    }

    fn gather(&mut self, parent: Element<'_>, look: Look, runs: &mut Runs) {
        let plain = Look::default();
        for child in parent.children() {
            let name = xml::name(child);
            let note = NOTES.iter().find(|note| name.strip_suffix("Reference") == Some(note.1));
            if let Some((.., mark)) = note {
                let id = child.attribute("id").unwrap_or_default();
                runs.push(plain, &format!("[^{mark}{id}]"));
            }
            match name {
                "r" => self.gather(child, self.look(child), runs),
                "t" => runs.push(look, child.text().unwrap_or_default()),
                "tab" | "ptab" => runs.push(look, "\t"),
                "br" | "cr" => runs.push(look, "\n"),
                "noBreakHyphen" => runs.push(look, "-"),
                "docPr" => runs.push(plain, &xml::picture(child).unwrap_or_default()),
                "txbxContent" => {
                    runs.push(plain, &format!("\n{}\n", self.blocks(child).join("\n")))
                }
                "hyperlink" => {
                    let words = self.inline(child);
                    let link = match self.links.follow(child, "id") {
                        Some(address) if address != words => format!("[{words}]({address})"),
                        _ => words,
                    };
                    runs.push(plain, &link);
                }
                // `rt` is a reading printed above a word.
                "pPr" | "rPr" | "del" | "moveFrom" | "Fallback" | "rt" => {}
                _ => self.gather(child, look, runs),
            }
        }
    }
}
