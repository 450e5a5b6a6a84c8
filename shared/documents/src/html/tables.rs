//! Markdown has no merged cells, so each gets the empty neighbours that keep the columns in line.

use dom_query::NodeRef;

/// A table is left as it is if it is wider, or might take the page over that many nodes.
const MAX_COLUMNS: usize = 64;
const MAX_NODES: usize = 600_000;
const LAYOUT: [&str; 4] = ["table", "h1", "h2", "pre"];

pub(super) fn square(table: &NodeRef<'_>) {
    // It lays the page out, and its text would not fit in a line.
    if table.descendants_it().any(|node| LAYOUT.iter().any(|name| node.has_name(name))) {
        return table.rename("div");
    }
    let rows: Vec<_> = table.descendants_it().filter(|node| node.has_name("tr")).collect();
    if table.tree.len() + rows.len() * MAX_COLUMNS > MAX_NODES {
        return;
    }
    let Some(grid) = grid(&rows) else { return };
    let width = grid.iter().map(Vec::len).max().unwrap_or_default();
    for (row, mut cells) in rows.iter().zip(grid) {
        let is_heading = cells.iter().flatten().all(|cell| cell.has_name("th"));
        let empty = || row.tree.new_element(if is_heading { "th" } else { "td" });
        cells.resize(width, None);
        for cell in cells {
            row.append_child(&cell.unwrap_or_else(empty));
        }
    }
}

/// For each row, the cell that starts in each column.
fn grid<'a>(rows: &[NodeRef<'a>]) -> Option<Vec<Vec<Option<NodeRef<'a>>>>> {
    // For each column, the first row that no cell from above covers.
    let mut free_from = [0; MAX_COLUMNS];
    let mut grid = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let mut cells = Vec::new();
        for cell in row.children_it(false).filter(|it| it.has_name("td") || it.has_name("th")) {
            while *free_from.get(cells.len())? > number {
                cells.push(None);
            }
            // `colspan="100"` is a way to say "to the end", so a span alone widens nothing.
            let start = cells.len();
            let covered = free_from.iter_mut().skip(start).take(span(&cell, "colspan"));
            covered.for_each(|free| *free = number + span(&cell, "rowspan"));
            cells.push(Some(cell));
        }
        grid.push(cells);
    }
    Some(grid)
}

fn span(cell: &NodeRef<'_>, attribute: &str) -> usize {
    let span = cell.attr(attribute).and_then(|span| span.trim().parse::<u16>().ok());
    span.unwrap_or(1).max(1).into()
}
