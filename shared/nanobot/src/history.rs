//! The dated summaries: `history.jsonl`, and the `HISTORY.md` that came before it.

use std::collections::BTreeSet;

use dormouse_core::import::Summary;
use dormouse_core::text;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::folder::Folder;
use crate::{Notes, fields};

const ROWS: &str = "memory/history.jsonl";
const DREAM_CURSOR: &str = "memory/.dream_cursor";
/// nanobot renames it once it has converted it, and later trims the converted rows.
const LEGACY: &str = "HISTORY.md";

/// Whether this path in the workspace is read here.
pub(crate) fn is_source(path: &str) -> bool {
    [ROWS, DREAM_CURSOR, "memory/.cursor"].contains(&path) || is_legacy(path)
}

fn is_legacy(path: &str) -> bool {
    let ending = path.strip_prefix("memory/").and_then(|name| name.strip_prefix(LEGACY));
    ending.is_some_and(|ending| ending.is_empty() || ending.starts_with(".bak"))
}

#[derive(Debug, PartialEq)]
struct Entry {
    /// As it was written.
    time: Option<String>,
    text: String,
}

pub(crate) fn read(workspace: &Folder, zone: &TimeZone, notes: &mut Notes) -> Vec<Summary> {
    let (mut summaries, mut damaged, mut undreamt) = (Vec::new(), Vec::new(), 0);
    let mut add = |Entry { time, text }: Entry, chat: Option<String>, modified: Timestamp| {
        let at = time.as_deref().and_then(|time| fields::time(time, zone)).unwrap_or(modified);
        // Their times are in whole minutes, so this keeps those of one minute in order.
        let at = at.checked_add(SignedDuration::from_nanos(summaries.len() as i64)).unwrap_or(at);
        let (time, chat) = (time.unwrap_or("Undated".into()), chat.unwrap_or("nanobot".into()));
        let (mark, title) = (text::digest(format!("{time} {text}")), format!("{time}, in {chat}"));
        summaries.push(Summary { mark, at, title, text });
    };
    let dreamt = workspace.text(DREAM_CURSOR, notes).and_then(|it| it.trim().parse().ok());
    let (mut converted, modified) = (BTreeSet::new(), workspace.modified(ROWS));
    for (number, row) in workspace.rows(ROWS, notes) {
        let Some(text) = fields::get(&row, "content").and_then(Value::as_str).map(str::trim) else {
            damaged.push(number);
            continue;
        };
        if !text.is_empty() {
            let cursor = fields::get(&row, "cursor").and_then(fields::number);
            undreamt += usize::from(cursor > dreamt.or(Some(0)));
            converted.insert(text::digest(text));
            let entry = Entry { time: fields::text_at(&row, "timestamp"), text: text.to_owned() };
            add(entry, fields::text_at(&row, "session_key"), modified);
        }
    }
    workspace.note_damage(ROWS, &damaged, notes);
    let names = workspace.folder("memory", notes).map(|it| it.entries(notes)).unwrap_or_default();
    for path in names.iter().map(|(name, _)| format!("memory/{name}")).filter(|it| is_legacy(it)) {
        let modified = workspace.modified(&path);
        for entry in split(&workspace.text(&path, notes).unwrap_or_default()) {
            if !converted.contains(&text::digest(&entry.text)) {
                add(entry, None, modified);
            }
        }
    }
    if undreamt > 0 {
        notes.advise(format!(
            "nanobot's Dream had yet to read the last {undreamt} of the history's entries. `recall` \
             finds them, but what they say may be missing from MEMORY.md."
        ));
    }
    let mut marks = BTreeSet::new();
    summaries.retain(|summary| marks.insert(summary.mark.clone()));
    summaries
}

/// The `[2026-02-10 09:15]` that a line starts with, and what follows it.
fn dated(line: &str) -> Option<(&str, &str)> {
    let (time, rest) = line.strip_prefix('[')?.split_once(']')?;
    text::prefix(time, 10).parse::<Date>().ok().map(|_| (time, rest.trim_start()))
}

/// Such as `USER: hello` or `ASSISTANT [tools: exec]: done`.
fn is_message(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    rest.len() < text.len() && (rest.starts_with(':') || rest.starts_with(" [tools:"))
}

/// An entry ends at a blank line or the next date, but a `[RAW]` one holds dated messages.
fn split(file: &str) -> Vec<Entry> {
    let (mut entries, mut is_open) = (Vec::<Entry>::new(), false);
    for line in file.lines() {
        if line.trim().is_empty() {
            is_open = false;
            continue;
        }
        let start = dated(line);
        let goes_on = |open: &&mut Entry| {
            start.is_none_or(|(_, rest)| open.text.starts_with("[RAW]") && is_message(rest))
        };
        match entries.last_mut().filter(|_| is_open).filter(goes_on) {
            Some(open) => open.text.extend(["\n", line]),
            None => entries.push(Entry {
                time: start.map(|(time, _)| time.to_owned()),
                text: start.map_or(line, |(_, rest)| rest).to_owned(),
            }),
        }
        is_open = true;
    }
    entries.iter_mut().for_each(|entry| entry.text = entry.text.trim().to_owned());
    entries.retain(|entry| !entry.text.is_empty());
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raw_entry_keeps_its_messages() {
        let raw = "[RAW] 2 messages\n[2026-02-12T07:58] USER: 早\n[2026-02-12T07:59] ASSISTANT [tools: a]: b";
        let file =
            format!("# Log\n\n[2026-02-12 08:00] {raw}\n[2026-02-13 to 14] Trains.\nAnd buses.\n");
        let entry = |time: Option<&str>, text: &str| Entry {
            time: time.map(str::to_owned),
            text: text.to_owned(),
        };
        let expected = [
            entry(None, "# Log"),
            entry(Some("2026-02-12 08:00"), raw),
            entry(Some("2026-02-13 to 14"), "Trains.\nAnd buses."),
        ];
        assert_eq!(split(&file), expected);
    }

    #[test]
    fn no_word_is_lost_however_the_lines_fall() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["\n", "\n\n", " ", "[2026-01-02 03:04]", "[RAW]", "USER:", "[", "]", "字"];
        for _ in 0..2000 {
            let file: String =
                (0..random.usize(..20)).map(|_| random.choice(pieces).unwrap()).collect();
            let kept: String = split(&file).into_iter().map(|entry| entry.text).collect();
            assert_eq!(kept.matches('字').count(), file.matches('字').count(), "{file:?}");
        }
    }
}
