//! Excel and OpenDocument workbooks.

use std::io::Cursor;

use calamine::{Data, ExcelDateTime, Reader, Sheet, SheetType, SheetVisible, Sheets};

use super::Table;
use crate::{Document, Error, Request, brief};

const MAX_NAMED_SHEETS: usize = 50;

pub(crate) type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

/// In an `uncalculated` workbook, a formula's result of 0 only holds the place of the real one.
pub(crate) fn read(
    mut workbook: Workbook<'_>,
    uncalculated: bool,
    request: &Request,
) -> Result<Document, Error> {
    request.allow("a workbook", &["sheet", "range"])?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let name = &choose(&sheets, request.sheet.as_deref())?.name;
    let mut notes = vec![match sheets.len() {
        1 => format!("Sheet \"{}\".", brief(name, 40)),
        _ => format!("Sheet \"{}\", of: {}.", brief(name, 40), names(&sheets)),
    }];

    let mut table = Table::new(request.area()?);
    if let Sheets::Xlsx(workbook) = &mut workbook {
        let mut cells = workbook.worksheet_cells_reader(name).map_err(Error::damaged)?;
        let mut uncomputed = false;
        while let Some(cell) = cells.next_cell_with_formula().map_err(Error::damaged)? {
            let (row, column) = (cell.pos.0 as usize + 1, cell.pos.1 as usize + 1);
            let text = || match (Data::from(cell.value), cell.formula) {
                (value, Some(formula))
                    if value == Data::Empty || uncalculated && value == Data::Float(0.0) =>
                {
                    uncomputed = true;
                    format!("={formula}")
                }
                (value, _) => shown(&value),
            };
            if !table.push(row, column, text) {
                break;
            }
        }
        if uncomputed {
            notes.push("Formulas whose result the file does not hold show as =FORMULA.".into());
        }
    } else {
        let range = workbook.worksheet_range(name).map_err(Error::damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        range.used_cells().all(|(row, column, value)| {
            table.push(top as usize + row + 1, left as usize + column + 1, || shown(value))
        });
    }
    let mut document = table.finish(notes)?;
    document.notes.push("Numbers come without their format: 25% is 0.25, and $5 is 5.".into());
    Ok(document)
}

fn choose<'a>(sheets: &'a [Sheet], asked: Option<&str>) -> Result<&'a Sheet, Error> {
    let Some(asked) = asked else {
        let visible = sheets.iter().find(|sheet| sheet.visible == SheetVisible::Visible);
        return visible.or(sheets.first()).ok_or_else(|| Error::damaged("it has no sheet"));
    };
    let plain = |name: &str| name.trim().to_lowercase();
    let named = sheets.iter().find(|sheet| plain(&sheet.name) == plain(asked));
    let numbered = || sheets.get(asked.trim().parse::<usize>().ok()?.checked_sub(1)?);
    named.or_else(numbered).ok_or_else(|| {
        Error::Selection(format!(
            "it has no sheet \"{}\", only {}",
            brief(asked, 40),
            names(sheets)
        ))
    })
}

fn names(sheets: &[Sheet]) -> String {
    let name = |sheet: &Sheet| match sheet.visible {
        SheetVisible::Visible => format!("\"{}\"", brief(&sheet.name, 40)),
        _ => format!("\"{}\" (hidden)", brief(&sheet.name, 40)),
    };
    let mut names: Vec<String> = sheets.iter().take(MAX_NAMED_SHEETS).map(name).collect();
    if sheets.len() > MAX_NAMED_SHEETS {
        names.push(format!("and more, by number up to {}", sheets.len()));
    }
    names.join(", ")
}

fn shown(value: &Data) -> String {
    match value {
        // Spreadsheets show 15 digits, so that 0.1 + 0.2 is 0.3.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::Bool(truth) => truth.to_string().to_uppercase(),
        Data::DateTime(moment) => date_or_time(moment),
        Data::DateTimeIso(moment) => {
            let to_the_second = moment.split('.').next().unwrap_or(moment);
            to_the_second.trim_end_matches("T00:00:00").replace('T', " ")
        }
        // OpenDocument's `PT09H05M00S`.
        Data::DurationIso(span) if span.contains("PT") && span.contains('H') => {
            span.replace("PT", "").replace(['H', 'M'], ":").trim_end_matches(['S', ':']).to_owned()
        }
        other => other.to_string().trim().to_owned(),
    }
}

fn date_or_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    let seconds = (days * 86_400.0).round();
    if moment.is_duration() || days < 1.0 {
        let (sign, seconds) = (if seconds < 0.0 { "-" } else { "" }, seconds.abs() as u64);
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
