//! The archive: a gzipped tar, laid out as docs/moving.md says.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use dormouse_config::CONFIG_FILE;
use dormouse_core::ports::{self, Condition, FilePath, Key, Row};
use dormouse_core::text;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use super::cargo::{self, MAX_FILE_BYTES};

/// Raise it for any change that an older restore would misread.
const FORMAT: u32 = 1;
const FIRST: &str = "dormouse.json";
const LAST: &str = "end.json";
const ROWS: &str = "rows/";
const FILES: &str = "files/";
/// A path has up to 1,024 bytes.
const MAX_NAME_BYTES: u64 = 2048;
const MAX_CONFIG_BYTES: usize = 256 * 1024;
const NOT_OURS: &str = "it is not an archive that `dormouse export` made";

#[derive(Serialize, Deserialize)]
struct First {
    format: u32,
    /// The version that wrote it, and when: for people.
    #[serde(default)]
    dormouse: String,
    #[serde(default)]
    made: String,
}

#[derive(Serialize, Deserialize)]
struct Last {
    sha256: String,
}

#[derive(Serialize, Deserialize)]
struct Line {
    partition: String,
    sort: String,
    version: u64,
    body: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    due: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires: Option<Timestamp>,
}

pub(super) struct StoredFile {
    pub path: FilePath,
    pub bytes: Bytes,
    pub modified: Timestamp,
    pub is_executable: bool,
}

/// In this order.
pub(super) enum Part {
    Config(String),
    Rows(Vec<Row>),
    File(StoredFile),
}

/// The digest of what `sha256sum` would print for the entries.
#[derive(Default)]
struct Seal(Sha256);

impl Seal {
    fn add(&mut self, name: &str, bytes: &[u8]) {
        self.0.update(format!("{}  {name}\n", hex::encode(Sha256::digest(bytes))));
    }

    fn value(&self) -> String {
        hex::encode(self.0.clone().finalize())
    }
}

pub(super) fn encode_rows(rows: &[Row]) -> anyhow::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for Row { key: Key { partition, sort }, version, body, due, expires } in rows.iter().cloned() {
        serde_json::to_writer(&mut lines, &Line { partition, sort, version, body, due, expires })?;
        lines.push(b'\n');
    }
    Ok(lines)
}

fn decode_row(line: &str) -> anyhow::Result<Row> {
    // The parser's own message may quote somebody's chat.
    let line = serde_json::from_str(line).ok().filter(|line: &Line| line.version < 1 << 63);
    let Line { partition, sort, version, body, due, expires } = line.context("it is not a row")?;
    let row = Row { key: Key { partition, sort }, version, body, due, expires };
    ports::check_transaction(&[ports::Write::Put(row.clone(), Condition::Any)])?;
    Ok(row)
}

pub(super) struct Writer<W: Write> {
    tar: tar::Builder<GzEncoder<W>>,
    seal: Seal,
    made: Timestamp,
    row_pages: u64,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(out: W, made: Timestamp) -> anyhow::Result<Self> {
        let tar = tar::Builder::new(GzEncoder::new(out, flate2::Compression::fast()));
        let mut writer = Self { tar, seal: Seal::default(), made, row_pages: 0 };
        let dormouse = env!("CARGO_PKG_VERSION").to_owned();
        let first = First { format: FORMAT, dormouse, made: format!("{made:.0}") };
        writer.entry(FIRST, &serde_json::to_vec(&first)?, made, false)?;
        Ok(writer)
    }

    pub(super) fn config(&mut self, text: &str) -> io::Result<()> {
        self.entry(CONFIG_FILE, text.as_bytes(), self.made, false)
    }

    /// Takes what [`encode_rows`] gave.
    pub(super) fn rows(&mut self, lines: &[u8]) -> io::Result<()> {
        self.row_pages += 1;
        self.entry(&format!("{ROWS}{:08}.jsonl", self.row_pages), lines, self.made, false)
    }

    pub(super) fn file(&mut self, file: &StoredFile) -> io::Result<()> {
        let name = format!("{FILES}{}", file.path);
        self.entry(&name, &file.bytes, file.modified, file.is_executable)
    }

    pub(super) fn finish(mut self) -> anyhow::Result<W> {
        let last = serde_json::to_vec(&Last { sha256: self.seal.value() })?;
        self.entry(LAST, &last, self.made, false)?;
        Ok(self.tar.into_inner()?.finish()?)
    }

    fn entry(&mut self, name: &str, bytes: &[u8], at: Timestamp, runs: bool) -> io::Result<()> {
        self.seal.add(name, bytes);
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(bytes.len() as u64);
        header.set_mode(if runs { 0o700 } else { 0o600 });
        header.set_mtime(at.as_second().try_into().unwrap_or_default());
        header.set_uid(0);
        header.set_gid(0);
        self.tar.append_data(&mut header, name, bytes)
    }
}

/// Reads it from its start, and gives each part to `take`, until that returns `false`. Only a
/// reading that reaches the end shows that the archive is whole.
pub(super) async fn read(
    mut file: &File,
    mut take: impl AsyncFnMut(Part) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    file.rewind()?;
    let mut tar = tar::Archive::new(GzDecoder::new(BufReader::new(file)));
    // Raw, or the library would read a long name of any size into memory.
    let mut entries = tar.entries()?.raw(true);
    let mut seal = Seal::default();

    let first = next(&mut entries).ok().flatten().filter(|entry| entry.name == FIRST);
    let first = first.context(NOT_OURS)?;
    let First { format, dormouse, .. } = serde_json::from_slice(&first.bytes).context(NOT_OURS)?;
    ensure!(
        format <= FORMAT,
        "a newer Dormouse ({}) wrote it in format {format}, and this one reads {FORMAT}; upgrade",
        text::one_line(&dormouse, 20)
    );
    seal.add(FIRST, &first.bytes);

    let mut has_files = false;
    let last = loop {
        let entry = next(&mut entries)?.context("it is cut short")?;
        if entry.name == LAST {
            break serde_json::from_slice::<Last>(&entry.bytes).ok();
        }
        seal.add(&entry.name, &entry.bytes);
        let part = decode(entry)?;
        ensure!(!has_files || matches!(part, Part::File(_)), "its entries are out of order");
        has_files = matches!(part, Part::File(_));
        if !take(part).await? {
            return Ok(());
        }
    };
    let is_sealed = last.is_some_and(|last| last.sha256 == seal.value());
    ensure!(is_sealed, "it was altered: its contents do not match its digest");
    let has_more = next(&mut entries)?.is_some();
    // gzip's own checksum is at the very end.
    let mut gzip = tar.into_inner();
    io::copy(&mut gzip, &mut io::sink()).map_err(damaged)?;
    let has_more = has_more || !gzip.into_inner().fill_buf()?.is_empty();
    ensure!(!has_more, "it was altered: something follows its end");
    Ok(())
}

struct Entry {
    name: String,
    bytes: Vec<u8>,
    header: Header,
}

/// tar's errors may quote what it could not read.
fn damaged(error: io::Error) -> anyhow::Error {
    match error.raw_os_error() {
        Some(_) => error.into(),
        None => anyhow::anyhow!("it is cut short or damaged"),
    }
}

fn next<R: Read>(entries: &mut tar::Entries<'_, R>) -> anyhow::Result<Option<Entry>> {
    let mut long_name = None;
    for entry in entries {
        let mut entry = entry.map_err(damaged)?;
        let (header, size) = (entry.header().clone(), entry.size());
        let name = long_name.take().unwrap_or_else(|| header.path_bytes().into_owned());
        let name = String::from_utf8(name).ok().context("one of its names is not UTF-8")?;
        let shown = text::one_line(&name, 200);
        let limit = match header.entry_type() {
            EntryType::Regular => MAX_FILE_BYTES,
            EntryType::GNULongName => MAX_NAME_BYTES,
            _ => bail!("`{shown}` in it is not a plain file"),
        };
        ensure!(size <= limit, "`{shown}` in it is over {limit} bytes");
        let mut bytes = Vec::with_capacity(size.try_into()?);
        entry.read_to_end(&mut bytes).map_err(damaged)?;
        ensure!(bytes.len() as u64 == size, "it is cut short");
        if header.entry_type() == EntryType::Regular {
            return Ok(Some(Entry { name, bytes, header }));
        }
        bytes.pop_if(|last| *last == 0);
        long_name = Some(bytes);
    }
    Ok(None)
}

fn decode(Entry { name, bytes, header }: Entry) -> anyhow::Result<Part> {
    let shown = text::one_line(&name, 200);
    if let Some(path) = name.strip_prefix(FILES) {
        let path = FilePath::new(path)?;
        let is_inside = cargo::folder_of(&path).is_some_and(cargo::carries_folder);
        ensure!(is_inside, "`{shown}` in it is outside the agent's folders");
        let second = header.mtime().ok().and_then(|second| second.try_into().ok());
        let modified = Timestamp::from_second(second.unwrap_or_default()).unwrap_or_default();
        let is_executable = header.mode().is_ok_and(|mode| mode & 0o100 != 0);
        return Ok(Part::File(StoredFile { path, bytes: bytes.into(), modified, is_executable }));
    }
    let text = String::from_utf8(bytes).ok();
    match text {
        Some(text) if name == CONFIG_FILE && text.len() <= MAX_CONFIG_BYTES => {
            Ok(Part::Config(text))
        }
        Some(text) if name.starts_with(ROWS) && FilePath::new(&name).is_ok() => {
            let rows = text.lines().zip(1..).map(|(line, number)| {
                decode_row(line).with_context(|| format!("line {number} of `{shown}`"))
            });
            let mut rows = rows.collect::<anyhow::Result<Vec<_>>>()?;
            rows.retain(|row| cargo::carries_row(&row.key));
            Ok(Part::Rows(rows))
        }
        _ => bail!("`{shown}` in it is no part of an export"),
    }
}
