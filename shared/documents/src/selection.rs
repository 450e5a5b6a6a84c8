//! Page ranges and cell ranges, as people write them. Everything counts from 1.

use std::ops::RangeInclusive;

use crate::{Error, Request, brief};

/// A long book is read in parts, since each read converts all of its pages again.
const MAX_PAGES: usize = 200;

pub(crate) struct Area {
    pub rows: RangeInclusive<usize>,
    pub columns: RangeInclusive<usize>,
}

impl Request {
    /// Refuses a request for any but the `allowed` kinds of part.
    pub(crate) fn allow(&self, format: &str, allowed: &[&str]) -> Result<(), Error> {
        let asked = [("pages", &self.pages), ("sheet", &self.sheet), ("range", &self.range)];
        match asked.iter().find(|(name, value)| value.is_some() && !allowed.contains(name)) {
            Some((name, _)) => {
                Err(Error::Selection(format!("`{name}` does not apply to {format}")))
            }
            None => Ok(()),
        }
    }

    /// The pages to read out of `total`, and a note that says so. `unit` is what they are called.
    pub(crate) fn pages_of(
        &self,
        total: usize,
        unit: &str,
    ) -> Result<(RangeInclusive<usize>, String), Error> {
        let asked = self.pages.as_deref().unwrap_or("1-");
        let (first, last) = asked.split_once(['-', '–']).unwrap_or((asked, asked));
        let last = if last.trim().is_empty() { Some(usize::MAX) } else { number(last) };
        let Some((first, last)) = number(first).zip(last).filter(|(first, last)| first <= last)
        else {
            let asked = brief(asked, 40);
            return Err(Error::Selection(format!("`{asked}` is not like `3`, `2-5` or `7-`")));
        };
        if first > total {
            return Err(Error::Selection(format!("it ends at {unit} {total}")));
        }
        let end = last.min(total).min(first + MAX_PAGES - 1);
        let mut note = format!("This is {unit} {first} to {end} of {total}.");
        if end < last.min(total) {
            note += &format!(" For the rest, use pages=\"{}-\".", end + 1);
        }
        Ok((first..=end, note))
    }

    pub(crate) fn area(&self) -> Result<Area, Error> {
        let asked = self.range.as_deref().unwrap_or(":");
        let (from, to) = asked.split_once(':').unwrap_or((asked, asked));
        let area = corner(from, 1).zip(corner(to, usize::MAX));
        let area = area.map(|(from, to)| Area { rows: from.0..=to.0, columns: from.1..=to.1 });
        area.filter(|area| !area.rows.is_empty() && !area.columns.is_empty()).ok_or_else(|| {
            let asked = brief(asked, 40);
            Error::Selection(format!("`{asked}` is not like `A1:D20`, `B:D`, `5:9` or `100:`"))
        })
    }
}

fn number(text: &str) -> Option<usize> {
    text.trim().parse().ok().filter(|number| *number > 0)
}

/// Row and column, with `open` for one that is left out.
fn corner(text: &str, open: usize) -> Option<(usize, usize)> {
    let text = text.trim().replace('$', "").to_ascii_uppercase();
    let digits = text.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let letters = text.strip_suffix(digits).filter(|letters| letters.len() <= 3)?;
    let column = letters.bytes().fold(0, |sum, letter| sum * 26 + usize::from(letter - b'A') + 1);
    let row = if digits.is_empty() { open } else { number(digits)? };
    Some((row, if letters.is_empty() { open } else { column }))
}

/// `A` for 1, `AA` for 27.
pub(crate) fn column_name(mut column: usize) -> String {
    let mut name = String::new();
    while column > 0 {
        name.insert(0, char::from(b'A' + ((column - 1) % 26) as u8));
        column = (column - 1) / 26;
    }
    name
}
