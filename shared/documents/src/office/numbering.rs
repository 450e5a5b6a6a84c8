//! The labels of Word's lists. They are not in the text, yet people cite them: "see 2.1(b)".

use std::collections::BTreeMap;

use super::xml::{self, Element};

const LEVELS: usize = 9;

#[derive(Clone, Default)]
struct Level {
    format: String,
    /// Such as `%1.%2`.
    pattern: String,
    start: usize,
}

#[derive(Default)]
struct Sequence {
    levels: [Level; LEVELS],
    /// `None` at a level that has had no item since one above it.
    counts: [Option<usize>; LEVELS],
}

struct List {
    sequence: String,
    /// The levels that its first item sets back, and to what.
    restarts: Vec<(usize, usize)>,
}

#[derive(Default)]
pub(super) struct Numbering {
    sequences: BTreeMap<String, Sequence>,
    lists: BTreeMap<String, List>,
}

impl Numbering {
    pub(super) fn new(root: Element<'_>) -> Self {
        let depth = |level: Element<'_>| level.attribute("ilvl")?.parse::<usize>().ok();
        let number = |element, name| xml::value(element, &[name])?.parse::<usize>().ok();
        let mut numbering = Self::default();
        for definition in xml::all(root, "abstractNum") {
            let mut sequence = Sequence::default();
            for level in xml::all(definition, "lvl") {
                let text = |name| xml::value(level, &[name]).unwrap_or_default().to_owned();
                if let Some(slot) = depth(level).and_then(|depth| sequence.levels.get_mut(depth)) {
                    let start = number(level, "start").unwrap_or(1);
                    *slot = Level { format: text("numFmt"), pattern: text("lvlText"), start };
                }
            }
            let id = definition.attribute("abstractNumId").unwrap_or_default();
            numbering.sequences.insert(id.to_owned(), sequence);
        }
        for list in xml::all(root, "num") {
            let restart = |level| depth(level).zip(number(level, "startOverride"));
            let restarts = xml::all(list, "lvlOverride").into_iter().filter_map(restart).collect();
            let sequence = xml::value(list, &["abstractNumId"]).unwrap_or_default().to_owned();
            let id = list.attribute("numId").unwrap_or_default();
            numbering.lists.insert(id.to_owned(), List { sequence, restarts });
        }
        numbering
    }

    /// Counts one more item, and gives its label.
    pub(super) fn next(&mut self, list: &str, depth: usize) -> Option<String> {
        let list = self.lists.get_mut(list)?;
        let Sequence { levels, counts } = self.sequences.get_mut(&list.sequence)?;
        let level = levels.get(depth)?;
        let restart = list.restarts.extract_if(.., |(at, _)| *at == depth).last();
        let (count, deeper) = counts.get_mut(depth..)?.split_first_mut()?;
        let following = count.map_or(level.start, |count| count.saturating_add(1));
        *count = Some(restart.map_or(following, |(_, start)| start));
        deeper.fill(None);

        if level.format == "bullet" {
            return Some("-".into());
        }
        let mut label = level.pattern.clone();
        for ((level, count), place) in levels.iter().zip(counts.iter()).zip(1..) {
            let numeral = numeral(count.unwrap_or(level.start), &level.format);
            label = label.replace(&format!("%{place}"), &numeral);
        }
        Some(label).filter(|label| !label.is_empty())
    }
}

fn numeral(number: usize, format: &str) -> String {
    match (format, number) {
        ("lowerLetter" | "upperLetter", 1..=780) => {
            let letter = char::from(b'a' + ((number - 1) % 26) as u8);
            cased(letter.to_string().repeat(number.div_ceil(26)), format)
        }
        ("lowerRoman" | "upperRoman", 1..=399) => {
            let digit = |value: usize, [one, five, ten]: [&str; 3]| match value % 10 {
                9 => [one, ten].concat(),
                4 => [one, five].concat(),
                value => five.repeat(value / 5) + &one.repeat(value % 5),
            };
            let tens = digit(number / 10, ["x", "l", "c"]);
            cased("c".repeat(number / 100) + &tens + &digit(number, ["i", "v", "x"]), format)
        }
        ("none", _) => String::new(),
        _ => number.to_string(),
    }
}

fn cased(numeral: String, format: &str) -> String {
    if format.starts_with("upper") { numeral.to_uppercase() } else { numeral }
}
