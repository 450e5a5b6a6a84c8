//! Buttons. Each one's id holds its place, which makes it unique, and its label.

use serde_json::{Value, json};

use crate::buttons;

const MAX_ROWS: usize = 5;
const MAX_IN_ROW: usize = 5;
const MAX_IN_MENU: usize = 25;

/// In the rows given if they fit, else packed, else as menus.
pub(super) fn rows(rows: &[Vec<String>]) -> Vec<Value> {
    let mut places = 0..;
    let mut choice = |label: &String| {
        let place = places.next().unwrap_or_default();
        (label.clone(), buttons::value(&format!("{place}:{label}")))
    };
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(&mut choice).collect()).collect();
    let all = rows.concat();
    let row = |components: Vec<Value>| json!({ "type": 1, "components": components });
    if all.len() > MAX_ROWS * MAX_IN_ROW {
        let menu = |(index, choices): (usize, &[(String, String)])| {
            let options = choices.iter().map(|(label, id)| json!({ "label": label, "value": id }));
            let (id, options) = (format!("menu{index}"), Vec::from_iter(options));
            row(vec![json!({ "type": 3, "custom_id": id, "options": options })])
        };
        return all.chunks(MAX_IN_MENU).enumerate().map(menu).collect();
    }
    let mut laid_out: Vec<_> = rows.iter().flat_map(|row| row.chunks(MAX_IN_ROW)).collect();
    if laid_out.len() > MAX_ROWS {
        laid_out = all.chunks(MAX_IN_ROW).collect();
    }
    let button = |(label, id): &(String, String)| json!({ "type": 2, "style": 2, "label": label, "custom_id": id });
    laid_out.into_iter().map(|choices| row(choices.iter().map(button).collect())).collect()
}

/// If the button or the menu's choice is ours.
pub(super) fn label(id: &str) -> Option<&str> {
    Some(buttons::content(id)?.split_once(':')?.1)
}
