//! Turns web pages and PDF, Office and CSV files into text, and measures PDFs and recordings.
//!
//! The parsers bound neither their memory nor their recursion, and a thread that has run out of
//! either takes its process with it. So a program that reads outside files calls [`isolate`] as it
//! starts, and each [`read`] then runs in a short-lived, limited copy of that program.

mod error;
mod html;
mod isolation;
mod looks;
mod office;
mod pdf;
mod recording;
mod selection;
mod table;

use serde::{Deserialize, Serialize};

pub use error::Error;
pub use html::{Extract, WebPage};
pub use isolation::{isolate, measure_pdf, measure_recording, read};
pub use pdf::PdfSize;
pub use recording::Sound;

/// The most text that one read yields.
const MAX_TEXT_BYTES: usize = 16 << 20;
const ZIP: &[u8] = b"PK\x03\x04";
/// The container of Office files from before 2007, and of later ones that have a password.
const COMPOUND: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

/// Which part to read. Asking for a kind of part that the file does not have is an error.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Of a PDF or a presentation: `3`, `2-5` or `7-`.
    pub pages: Option<String>,
    /// Of a workbook, by name or number. The default is the first that is not hidden.
    pub sheet: Option<String>,
    /// Of a sheet or a CSV file: `A1:D20`, `B:D`, `5:9` or `100:`.
    pub range: Option<String>,
    /// Says that the bytes are HTML.
    pub web_page: Option<WebPage>,
    /// Give the picture of a PDF page that has next to no text, as a scanned one does.
    pub scans: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// A sheet is CSV, with one line for each row that holds something.
    pub text: String,
    /// For a sheet, the row that each line of `text` is.
    pub rows: Vec<usize>,
    /// For a sheet, those rows to compute on: every column from A, and line breaks as they are.
    /// It is empty if that would be too large.
    pub csv: String,
    /// What else the file holds, and what was left out.
    pub notes: Vec<String>,
    pub scans: Vec<Scan>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    pub page: u32,
    /// An image file, usually JPEG or PNG.
    #[serde(with = "as_base64")]
    pub bytes: Vec<u8>,
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub(crate) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(from)?).map_err(Error::custom)
    }
}

/// Whether `bytes` look like a PDF or an Office file. [`read`] takes anything else for CSV.
pub fn recognises(bytes: &[u8]) -> bool {
    pdf::recognises(bytes) || bytes.starts_with(ZIP) || bytes.starts_with(COMPOUND)
}

fn convert(bytes: &[u8], request: &Request) -> Result<Document, Error> {
    if let Some(page) = &request.web_page {
        html::read(bytes, page)
    } else if bytes.starts_with(ZIP) {
        office::read_package(bytes, request)
    } else if bytes.starts_with(COMPOUND) {
        office::read_compound(bytes, request)
    } else if pdf::recognises(bytes) {
        pdf::read(bytes, request)
    } else {
        table::delimited::read(bytes, request)
    }
}

/// A row of a table in running text.
fn table_row(cells: impl IntoIterator<Item = String>) -> String {
    let flat = |cell: String| cell.split_whitespace().collect::<Vec<_>>().join(" ");
    let cells: Vec<_> = cells.into_iter().map(|cell| flat(cell).replace('|', "\\|")).collect();
    format!("| {} |", cells.join(" | "))
}

/// A name or a message from a file, which may be of any length.
fn brief(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
