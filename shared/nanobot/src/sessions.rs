//! Session files, in each of the three places that nanobot has kept them.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use dormouse_core::import::{Conversation, Heir, Words};
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::folder::{Folder, Rows};
use crate::places::{Place, Places};
use crate::transcript::Transcript;
use crate::{Notes, fields};

const FOLDER: &str = "sessions";
/// A longer text would be stored in its scope's files, and this chat's scope is not yet known.
const MAX_UNCLAIMED_BYTES: usize = 30 * 1024;
const CAVEATS_NAMED: usize = 5;

pub(crate) struct Clocks<'a> {
    pub written: &'a TimeZone,
    pub shown: &'a TimeZone,
}

pub(crate) fn read(
    home: &Folder,
    workspace: Option<&Folder>,
    id: Option<&str>,
    places: &Places,
    clocks: &Clocks<'_>,
    notes: &mut Notes,
) -> Vec<Conversation> {
    let (mut conversations, mut seen) = (Vec::new(), BTreeSet::new());
    let (mut caveats, mut internal) = (BTreeMap::<String, Vec<String>>::new(), 0);
    for folder in folders(home, workspace, id, notes) {
        for (name, _) in folder.entries(notes) {
            let Some(stem) = name.strip_suffix(".jsonl").filter(|it| !it.starts_with('.')) else {
                continue;
            };
            let mut rows = folder.rows(&name, notes);
            let is_header = |row: &Value| row.get("_type").is_some_and(|it| it == "metadata");
            let header = rows.iter().map(|(_, row)| row).find(|row| is_header(row)).cloned();
            let header = header.unwrap_or_default();
            rows.retain(|(_, row)| row.get("_type").is_none());
            let key = fields::text_at(&header, "key").unwrap_or_else(|| key_in_name(stem));
            if key == "heartbeat" || key.starts_with("cron:") || key.starts_with("dream:") {
                internal += 1;
                continue;
            }
            let file = File { folder: &folder, name: &name, header, rows };
            match places.locate(&key) {
                Err(why) => notes.leave(folder.name(&name), why),
                Ok(_) if file.rows.is_empty() && file.header.is_null() => {}
                Ok(place) if !seen.insert(place.session.clone()) => {
                    notes.leave(folder.name(&name), "nanobot has a newer copy of this chat");
                }
                Ok(mut place) => {
                    let caveat = place.caveat.take();
                    let Some(conversation) = file.read(place, clocks, notes) else { continue };
                    conversations.push(conversation);
                    caveat
                        .into_iter()
                        .for_each(|it| caveats.entry(it).or_default().push(key.clone()));
                }
            }
        }
    }
    for (why, keys) in caveats {
        let named = Vec::from_iter(keys.iter().take(CAVEATS_NAMED).map(String::as_str)).join(", ");
        let more = if keys.len() > CAVEATS_NAMED { " and others" } else { "" };
        notes.advise(format!("`recall` finds what was said in {named}{more}, but {why}."));
    }
    if internal > 0 {
        let what = format!("The sessions of Dream, jobs and the heartbeat ({internal})");
        notes.leave(what, "they are nanobot's own working notes");
    }
    conversations
}

/// The newest layout first.
fn folders(
    home: &Folder,
    workspace: Option<&Folder>,
    id: Option<&str>,
    notes: &mut Notes,
) -> Vec<Folder> {
    let inside = workspace.filter(|it| it.path() != home.path());
    let inside = inside.and_then(|workspace| workspace.folder(FOLDER, notes));
    let Some(top) = home.folder(FOLDER, notes) else { return Vec::from_iter(inside) };
    let is_id = |name: &str| name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ids = top.entries(notes).into_iter().map(|(name, _)| name);
    let ids = Vec::from_iter(ids.filter(|name| is_id(name)));
    let mut own = None;
    for name in &ids {
        // A copy may have left hidden folders behind.
        if id.map_or(ids.len() == 1, |id| id == name) {
            own = top.folder(name, notes);
        } else {
            notes.leave(top.name(name), "these are another workspace's; name it with --workspace");
        }
    }
    own.into_iter().chain(inside).chain([top]).collect()
}

/// The first releases kept the key only in the file's name, with `_` for each `:`.
fn key_in_name(stem: &str) -> String {
    let decoded = URL_SAFE_NO_PAD.decode(stem).ok().and_then(|it| String::from_utf8(it).ok());
    let decoded = decoded.filter(|key| key.contains(':') && !key.contains(char::is_control));
    decoded.unwrap_or_else(|| match stem.split_once('_') {
        Some(("slack" | "telegram", _)) => stem.replace('_', ":"),
        _ => stem.replacen('_', ":", 1).replace("_om_", ":om_"),
    })
}

struct File<'a> {
    folder: &'a Folder,
    name: &'a str,
    header: Value,
    rows: Rows,
}

impl File<'_> {
    /// `None` if nothing was said in it.
    fn read(self, place: Place, clocks: &Clocks<'_>, notes: &mut Notes) -> Option<Conversation> {
        let Self { folder, name, header, rows } = self;
        let Place { session, scope, heir, sender, .. } = place;
        let began = fields::text_at(&header, "created_at");
        let began = began.and_then(|time| fields::time(&time, clocks.written));
        let limit = if heir == Heir::Whoever { MAX_UNCLAIMED_BYTES } else { usize::MAX };
        let began = began.unwrap_or_else(|| folder.modified(name));
        let mut transcript = Transcript::new(clocks.written, began, limit);
        let offset = ["last_archived", "last_consolidated"].map(|key| fields::get(&header, key));
        let offset = offset.into_iter().flatten().filter_map(fields::number).max().unwrap_or(0);
        let mut summarised = 0;
        for ((number, row), position) in rows.iter().zip(1..) {
            transcript.push(*number, row);
            if position <= offset {
                summarised = transcript.lines.len();
            }
        }
        let Transcript { lines, damaged, is_cut, .. } = transcript;
        folder.note_damage(name, &damaged, notes);
        if is_cut {
            let why = format!("only its first {} KiB are kept", MAX_UNCLAIMED_BYTES >> 10);
            notes.leave(format!("The end of each very long message in {session}"), why);
        }
        let about = |path: &str| fields::text_at(&header, &format!("metadata.{path}"));
        if about("goal_state.status").is_some_and(|status| status == "active") {
            notes
                .leave(format!("The goal of {session}"), "work does not resume unasked; use /goal");
        }
        let opening = lines.iter().find_map(|line| match &line.words {
            Words::User(text) => Some(text.clone()),
            _ => None,
        });
        let title = about("title").or(opening);
        let summary = about("_last_summary.text").map(|text| (text, summarised));
        let zone = clocks.shown.clone();
        (!lines.is_empty()).then_some(Conversation {
            session,
            scope,
            heir,
            sender,
            title,
            lines,
            summary,
            zone,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_recovered_from_a_name_of_any_layout() {
        for (stem, key) in [
            ("Y2xpOmRpcmVjdA", "cli:direct"),
            ("cli_my_notes", "cli:my_notes"),
            ("telegram_-5_topic_7", "telegram:-5:topic:7"),
            ("slack_C1_2.5", "slack:C1:2.5"),
            ("feishu_ou_1", "feishu:ou_1"),
            ("feishu_oc_1_om_2", "feishu:oc_1:om_2"),
            ("heartbeat", "heartbeat"),
        ] {
            assert_eq!(key_in_name(stem), key);
        }
    }
}
