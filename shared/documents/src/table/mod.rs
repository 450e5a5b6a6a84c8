//! Sheets and CSV files. Only cells that hold something are kept, so a far-away one costs nothing.

pub(crate) mod delimited;
pub(crate) mod workbook;

use std::collections::BTreeSet;

use crate::selection::{Area, column_name};
use crate::{Document, Error, MAX_TEXT_BYTES};

const MAX_CELLS: usize = 1_000_000;
/// Leaves room for the separators and quotes.
const MAX_CELL_BYTES: usize = MAX_TEXT_BYTES / 2;
/// Of the copy, in which an empty cell costs a comma.
const MAX_GRID_CELLS: usize = 8_000_000;
const MAX_NAMED_RUNS: usize = 30;

/// Row, column and text.
type Cell = (usize, usize, String);

/// The cells of an area, gathered row by row.
struct Table {
    area: Area,
    cells: Vec<Cell>,
    bytes: usize,
    /// The first row for which there was no room.
    cut_at: Option<usize>,
}

impl Table {
    fn new(area: Area) -> Self {
        Self { area, cells: Vec::new(), bytes: 0, cut_at: None }
    }

    /// Returns whether later cells are still wanted.
    fn push(&mut self, row: usize, column: usize, text: impl FnOnce() -> String) -> bool {
        if !self.area.rows.contains(&row) || !self.area.columns.contains(&column) {
            return row <= *self.area.rows.end();
        }
        let text = text();
        if text.trim().is_empty() {
            return true;
        }
        self.bytes += text.len();
        if self.cells.len() == MAX_CELLS || self.bytes > MAX_CELL_BYTES {
            self.cells.retain(|(kept, ..)| *kept < row);
            self.cut_at = Some(row);
            return false;
        }
        self.cells.push((row, column, text));
        true
    }

    fn finish(mut self, mut notes: Vec<String>) -> Result<Document, Error> {
        if self.cut_at.is_some() && self.cells.is_empty() {
            return Err(Error::over("one of its rows is", MAX_CELL_BYTES as u64));
        }
        self.cells.sort_by_key(|(row, column, _)| (*row, *column));
        let columns: BTreeSet<usize> = self.cells.iter().map(|(_, column, _)| *column).collect();
        let columns = Vec::from_iter(columns);

        let (mut csv, mut rows) = (csv::Writer::from_writer(Vec::new()), Vec::new());
        for cells in self.cells.chunk_by(same_row) {
            let Some(&(row, ..)) = cells.first() else { continue };
            // The writer's buffer, and one more row, still fit.
            if csv.get_ref().len() > MAX_TEXT_BYTES / 4 * 3 {
                self.cut_at = Some(row);
                break;
            }
            let fields = fields(cells, columns.iter().copied()).map(on_one_line);
            csv.write_record(fields).map_err(Error::damaged)?;
            rows.push(row);
        }
        let text = written(csv)?;

        notes.push(match rows.first().zip(rows.last()) {
            Some((first, last)) => format!(
                "Rows {first} to {last}, columns {}. Empty ones are left out.",
                column_names(&columns)
            ),
            None => "There is nothing in these cells.".to_owned(),
        });
        let rest = |row| format!("There are more rows than one read takes: use range=\"{row}:\".");
        notes.extend(self.cut_at.map(rest));

        let width = columns.last().copied().unwrap_or(0);
        let mut copy = csv::Writer::from_writer(Vec::new());
        if rows.len().saturating_mul(width) > MAX_GRID_CELLS {
            notes.push("It is too wide to copy for computing: use a smaller range.".into());
        } else {
            for cells in self.cells.chunk_by(same_row).take(rows.len()) {
                copy.write_record(fields(cells, 1..=width)).map_err(Error::damaged)?;
            }
        }
        Ok(Document { text, rows, csv: written(copy)?, notes, ..Document::default() })
    }
}

fn same_row(one: &Cell, next: &Cell) -> bool {
    one.0 == next.0
}

/// What a row holds in each of `columns`.
fn fields(row: &[Cell], columns: impl Iterator<Item = usize>) -> impl Iterator<Item = &str> {
    let mut cells = row.iter().peekable();
    columns.map(move |column| {
        let same_place = std::iter::from_fn(|| cells.next_if(|cell| cell.1 == column));
        same_place.last().map_or("", |(.., text)| text.as_str())
    })
}

fn written(csv: csv::Writer<Vec<u8>>) -> Result<String, Error> {
    String::from_utf8(csv.into_inner().map_err(Error::damaged)?).map_err(Error::damaged)
}

fn on_one_line(text: &str) -> String {
    text.replace("\r\n", "\n").replace(['\n', '\r'], "\\n")
}

/// `A-C, F`.
fn column_names(columns: &[usize]) -> String {
    let runs = columns.chunk_by(|one, next| one + 1 == *next);
    let mut names: Vec<String> = runs
        .map(|run| match run {
            [first, .., last] => format!("{}-{}", column_name(*first), column_name(*last)),
            _ => run.iter().copied().map(column_name).collect(),
        })
        .collect();
    if names.len() > MAX_NAMED_RUNS {
        names.splice(MAX_NAMED_RUNS.., ["and more".to_owned()]);
    }
    names.join(", ")
}
