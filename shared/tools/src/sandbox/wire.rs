//! What is said to `functions/sandbox/runner.py`, and what is believed of its reply. Each is a line
//! of JSON, followed by the bytes of the files that the line lists.

use std::collections::BTreeMap;

use bytes::Bytes;
use dormouse_core::ports::SandboxError;
use dormouse_core::text;
use dormouse_core::workspace::MAX_FILE_BYTES;
use serde::Deserialize;
use serde_json::json;

use super::gather::Given;
use super::{MAX_FILES, MAX_TOTAL_BYTES};
use crate::selection::CLUTTER;

/// It leaves room in one result for the list of files.
const MAX_OUTPUT_BYTES: usize = 12_000;
/// The runner adds a note on what it left out.
const MAX_OUTPUT_CHARS: usize = MAX_OUTPUT_BYTES + 100;
/// Holds the most files, under the longest paths, with every character escaped.
const MAX_HEADER_BYTES: usize = 4 * 1024 * 1024;
pub(super) const MAX_REPLY_BYTES: u64 = MAX_HEADER_BYTES as u64 + MAX_TOTAL_BYTES;

pub(super) fn request(command: &str, seconds: u64, given: &Given) -> Bytes {
    let header = json!({
        "command": command,
        "seconds": seconds,
        "files": Vec::from_iter(given.iter().map(|(path, file)| (path, file.bytes.len()))),
        "passed_over": CLUTTER,
        "max_output_bytes": MAX_OUTPUT_BYTES,
        "max_files": MAX_FILES,
        "max_file_bytes": MAX_FILE_BYTES,
        "max_total_bytes": MAX_TOTAL_BYTES,
    });
    let header = format!("{header}\n");
    let contents = given.values().map(|file| &file.bytes[..]);
    Vec::from_iter([header.as_bytes()].into_iter().chain(contents)).concat().into()
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Exit(u8),
    Timeout,
    /// It was stopped for passing this limit.
    Excess(String),
    NotRun(String),
}

#[derive(Deserialize)]
struct Header {
    ending: Ending,
    output: String,
    files: Vec<(String, usize)>,
    notes: Vec<String>,
}

/// Within the limits, but its paths and texts are whatever the program chose.
pub(super) struct Reply {
    pub ending: Ending,
    pub output: String,
    pub files: BTreeMap<String, Bytes>,
    /// On files that were left out.
    pub notes: Vec<String>,
}

pub(super) fn reply(mut bytes: Bytes) -> Result<Reply, SandboxError> {
    let unusable = |fault: &str| SandboxError::Lost(format!("the sandbox's reply {fault}"));
    let end = bytes.iter().take(MAX_HEADER_BYTES).position(|byte| *byte == b'\n');
    let line = bytes.split_to(end.ok_or_else(|| unusable("has no header"))? + 1);
    let Header { ending, output, files: sizes, notes } = serde_json::from_slice(&line)
        .map_err(|e| unusable(&format!("is garbled ({})", text::one_line(&e.to_string(), 100))))?;
    if sizes.len() > MAX_FILES
        || bytes.len() as u64 > MAX_TOTAL_BYTES
        || output.chars().nth(MAX_OUTPUT_CHARS).is_some()
    {
        return Err(unusable("is over the limits"));
    }
    let mismatch = || unusable("does not match its list of files");
    let mut files = BTreeMap::new();
    for (path, size) in sizes {
        if size > bytes.len() || files.insert(path, bytes.split_to(size)).is_some() {
            return Err(mismatch());
        }
    }
    if !bytes.is_empty() {
        return Err(mismatch());
    }
    Ok(Reply { ending, output, files, notes })
}
