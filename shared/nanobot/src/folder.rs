//! A folder that someone else may have made. Only plain files are read, and no link is followed.

use std::fs::{self, FileType};
use std::io::{ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use crate::Notes;

const MAX_RECORD_FILE_BYTES: u64 = 256 << 20;
const MAX_LINES_NAMED: usize = 10;
pub(crate) const LINK: &str = "it is a link, and links are not followed";

#[derive(Clone)]
pub(crate) struct Folder {
    path: PathBuf,
    /// What notes put before a path in it.
    label: String,
}

/// The rows of a JSON Lines file, each with its line's number. A damaged one is null.
pub(crate) type Rows = Vec<(usize, Value)>;

impl Folder {
    /// `path` is the user's own choice, so it may be a link.
    pub(crate) fn open(path: &Path, label: &str) -> Result<Self, String> {
        let found = fs::canonicalize(path).and_then(|path| fs::read_dir(&path).map(|_| path));
        let found = found.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Ok(Self { path: found, label: label.to_owned() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn name(&self, path: &str) -> String {
        format!("{}{path}", self.label)
    }

    /// With what is there, if anything is.
    fn reach(&self, path: &str) -> Result<Option<(PathBuf, fs::Metadata)>, String> {
        let (mut reached, mut found) = (self.path.clone(), None);
        for part in Path::new(path).components() {
            let Component::Normal(part) = part else { return Ok(None) };
            reached.push(part);
            match fs::symlink_metadata(&reached) {
                Ok(metadata) if metadata.is_symlink() => return Err(LINK.to_owned()),
                Ok(metadata) => found = Some(metadata),
                Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Ok(None);
                }
                Err(error) => return Err(error.to_string()),
            }
        }
        Ok(found.map(|metadata| (reached, metadata)))
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        !matches!(self.reach(path), Ok(None))
    }

    pub(crate) fn folder(&self, path: &str, notes: &mut Notes) -> Option<Self> {
        let found = self.reach(path).inspect_err(|why| notes.leave(self.name(path), why));
        let (reached, _) = found.ok()?.filter(|(_, metadata)| metadata.is_dir())?;
        Some(Self { path: reached, label: self.name(&format!("{path}/")) })
    }

    /// In name order. The kind of a link is "link", whatever it leads to.
    pub(crate) fn entries(&self, notes: &mut Notes) -> Vec<(String, FileType)> {
        let entry = |entry: std::io::Result<fs::DirEntry>| {
            entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))
        };
        let listed = fs::read_dir(&self.path).and_then(|entries| entries.map(entry).collect());
        let listed: Vec<_> =
            listed.inspect_err(|error| notes.leave(&self.label, error)).unwrap_or_default();
        let mut entries = Vec::new();
        for (name, kind) in listed {
            match name.into_string() {
                Ok(name) => entries.push((name, kind)),
                Err(name) => {
                    notes.leave(self.name(&name.to_string_lossy()), "its name is not UTF-8")
                }
            }
        }
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        entries
    }

    pub(crate) fn modified(&self, path: &str) -> Timestamp {
        let time = self.reach(path).ok().flatten().and_then(|(_, it)| it.modified().ok());
        time.and_then(|time| time.try_into().ok()).unwrap_or_default()
    }

    pub(crate) fn bytes(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, String> {
        let Some((path, metadata)) = self.reach(path)? else { return Ok(None) };
        if !metadata.is_file() {
            return Err("it is not a plain file".to_owned());
        }
        if metadata.len() > limit {
            return Err(format!("it is over {} MiB", limit >> 20));
        }
        let mut bytes = Vec::new();
        let read = fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        read.map(|_| Some(bytes)).map_err(|error| error.to_string())
    }

    /// With each line ended by `\n`.
    pub(crate) fn text(&self, path: &str, notes: &mut Notes) -> Option<String> {
        let bytes = self.bytes(path, MAX_RECORD_FILE_BYTES);
        let bytes = bytes.inspect_err(|why| notes.leave(self.name(path), why)).ok()??;
        let (text, _, lossy) = encoding_rs::UTF_8.decode(&bytes);
        let text = dormouse_core::text::plain_newlines(&text);
        if lossy {
            let garbled = text.lines().zip(1..).filter(|(line, _)| line.contains('\u{fffd}'));
            let lines = self.lines_of(path, &Vec::from_iter(garbled.map(|(_, number)| number)));
            notes.leave(lines, "some characters there are not UTF-8, and are lost");
        }
        Some(text)
    }

    pub(crate) fn json(&self, path: &str, notes: &mut Notes) -> Option<Value> {
        let parsed = serde_json::from_str::<Value>(&self.text(path, notes)?);
        let why = match parsed {
            Ok(value) if value.is_object() => return Some(value),
            Ok(_) => "it is not a JSON object".to_owned(),
            Err(error) => format!("it is not valid JSON ({error})"),
        };
        notes.leave(self.name(path), format!("{why}; mend it and import again"));
        None
    }

    pub(crate) fn rows(&self, path: &str, notes: &mut Notes) -> Rows {
        let text = self.text(path, notes).unwrap_or_default();
        let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let row = |line: &str| serde_json::from_str(line.trim_start_matches('\u{feff}')).ok();
        lines.map(|(line, number)| (number, row(line).unwrap_or_default())).collect()
    }

    pub(crate) fn note_damage(&self, path: &str, lines: &[usize], notes: &mut Notes) {
        if !lines.is_empty() {
            notes.leave(self.lines_of(path, lines), "damaged; the rest of the file is taken");
        }
    }

    fn lines_of(&self, path: &str, lines: &[usize]) -> String {
        let named = Vec::from_iter(lines.iter().take(MAX_LINES_NAMED).map(usize::to_string));
        let (word, more) = match lines.len() {
            1 => ("line", String::new()),
            ..=MAX_LINES_NAMED => ("lines", String::new()),
            all => ("lines", format!(" and {} more", all - MAX_LINES_NAMED)),
        };
        format!("{}, {word} {}{more}", self.name(path), named.join(", "))
    }
}
