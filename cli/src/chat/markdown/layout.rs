//! Styles, wraps and tabulates text with termimad.

use std::sync::LazyLock;

use crossterm::style::{Color, Stylize};
use pulldown_cmark::Alignment;
use termimad::minimad::{self, Composite, Compound, Line, Text};
use termimad::{CompoundStyle, FmtInline, FmtLine, FmtText, MadSkin};

/// One of the terminal's own colours, which suit its background, light or dark.
const CODE: Color = Color::DarkCyan;
/// termimad drops columns that would be narrower.
const MIN_COLUMN: usize = 3;
const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;

static SKIN: LazyLock<MadSkin> =
    LazyLock::new(|| MadSkin { inline_code: CompoundStyle::with_fg(CODE), ..MadSkin::default() });

#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
}

#[derive(Clone)]
pub(super) struct Span {
    pub text: String,
    pub style: Style,
}

/// A table's row, as its cells.
pub(super) type Row = Vec<Vec<Span>>;

pub(super) fn code(line: &str) -> String {
    // A tab would move over what the row last held, and not erase it.
    line.replace('\t', "    ").with(CODE).to_string()
}

pub(super) fn wrap(spans: &[Span], width: usize) -> Vec<String> {
    let text = Text { lines: vec![Line::Normal(composite(spans))] };
    FmtText::from_text(&SKIN, text, Some(width)).to_string().lines().map(str::to_owned).collect()
}

/// The first row is the header.
pub(super) fn table(alignments: &[Alignment], rows: &[Row], width: usize) -> Vec<String> {
    let columns = alignments.len();
    let room = width.saturating_sub(DIVIDER_WIDTH * columns.saturating_sub(1));
    if room < MIN_COLUMN * columns {
        let divider = Span { text: DIVIDER.to_owned(), style: Style::default() };
        return rows.iter().flat_map(|row| wrap(&row.join(&divider), width)).collect();
    }

    let alignments = alignments.iter().map(|alignment| match alignment {
        Alignment::Right => minimad::Alignment::Right,
        Alignment::Center => minimad::Alignment::Center,
        Alignment::Left | Alignment::None => minimad::Alignment::Left,
    });
    let rule = Line::new_table_alignments(alignments.collect());
    // The first rule aligns the header, and is not drawn.
    let mut lines = vec![rule.clone()];
    for (index, row) in rows.iter().enumerate() {
        lines.push(Line::new_table_row(row.iter().map(|cell| composite(cell)).collect()));
        lines.extend((index == 0).then(|| rule.clone()));
    }

    // termimad allows for borders of one column, where ours are wider but only between cells.
    let fitted = FmtText::from_text(&SKIN, Text { lines }, Some(room + columns + 1));
    let draw = |line| match line {
        FmtLine::TableRow(row) => {
            let cell = |composite| FmtInline { skin: &SKIN, composite }.to_string();
            let cells: Vec<_> = row.cells.into_iter().map(cell).collect();
            Some(cells.join(&DIVIDER.dim().to_string()))
        }
        FmtLine::TableRule(rule) => {
            let strokes: Vec<_> = rule.widths.iter().map(|width| "─".repeat(*width)).collect();
            Some(strokes.join("─┼─").dim().to_string())
        }
        _ => None,
    };
    fitted.lines.into_iter().skip(1).filter_map(draw).collect()
}

fn composite(spans: &[Span]) -> Composite<'_> {
    let compounds = spans.iter().map(|Span { text, style }| Compound {
        src: text,
        bold: style.bold,
        italic: style.italic,
        code: style.code,
        strikeout: style.struck,
    });
    compounds.collect::<Vec<_>>().into()
}
