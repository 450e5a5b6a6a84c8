//! As many numbered lines as fit in a result, and how to get the rest.

use dormouse_core::ports::ToolError;

use super::Arguments;

const DEFAULT_LINES: usize = 2_000;

pub(super) struct Excerpt {
    pub text: String,
    /// Nothing comes after it.
    pub reaches_end: bool,
}

/// The numbers of `lines` rise, and may have gaps. `room` is in characters.
pub(super) fn excerpt<'a>(
    lines: impl Iterator<Item = (usize, &'a str)> + Clone,
    arguments: &Arguments,
    room: usize,
) -> Result<Excerpt, ToolError> {
    let (offset, column) = (arguments.offset.max(1), arguments.column.max(1));
    let Some((total, _)) = lines.clone().last() else {
        return Ok(Excerpt { text: "[The file is empty.]".into(), reaches_end: true });
    };
    let mut lines = lines.skip_while(|(number, _)| *number < offset).peekable();
    let Some(&(first, _)) = lines.peek() else {
        return Err(ToolError(format!("The file ends at line {total}, before offset {offset}.")));
    };

    let (mut rows, mut left, mut last) = (Vec::new(), room, first);
    for (number, line) in lines.take(arguments.limit.unwrap_or(DEFAULT_LINES)) {
        let mut rest = line.chars();
        if number == first && column > 1 && rest.nth(column - 2).is_none() {
            return Err(ToolError(format!("Line {first} ends before column {column}.")));
        }
        let shown: String = rest.by_ref().take(room).collect();
        let row = format!("{number}| {shown}");
        let cost = row.chars().count() + 1;
        if number > first && cost > left {
            break;
        }
        if rest.next().is_some() {
            let column = column + room;
            let text = format!(
                "{row}\n[Line {number} of {total} is cut. \
                 Continue with offset={number}, column={column}.]"
            );
            return Ok(Excerpt { text, reaches_end: false });
        }
        (left, last) = (left.saturating_sub(cost), number);
        rows.push(row);
    }

    if last < total {
        rows.push(format!("[Lines {first}-{last} of {total}. Continue with offset={}.]", last + 1));
    }
    Ok(Excerpt { text: rows.join("\n"), reaches_end: last == total })
}
