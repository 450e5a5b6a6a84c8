//! A workspace file as text, and back.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::ports::{FilePath, ToolError};
use crate::text;

const BOM: &str = "\u{feff}";

pub struct TextFile {
    /// Without its byte order mark, and with its own line endings.
    pub text: String,
    /// What the byte order mark said, if there was one.
    marked: Option<&'static Encoding>,
    /// Some bytes were not valid, and became U+FFFD.
    pub lossy: bool,
}

impl TextFile {
    /// Fails on a binary file.
    pub fn new(path: &FilePath, bytes: &[u8]) -> Result<Self, ToolError> {
        let text = text::decode(bytes);
        if text.contains('\0') {
            return Err(ToolError(format!(
                "`{path}` is a binary file ({} bytes). The file tools handle only text: UTF-8, \
                 or UTF-16 with a byte order mark.",
                bytes.len()
            )));
        }
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        let mut file = Self { text, marked, lossy: false };
        file.lossy =
            file.text.contains(char::REPLACEMENT_CHARACTER) && file.encode(&file.text) != bytes;
        Ok(file)
    }

    /// `text` in this file's encoding.
    pub fn encode(&self, text: &str) -> Bytes {
        let utf16 = BOM.encode_utf16().chain(text.encode_utf16());
        match self.marked {
            None => Bytes::copy_from_slice(text.as_bytes()),
            Some(marked) if marked == UTF_16LE => utf16.flat_map(u16::to_le_bytes).collect(),
            Some(marked) if marked == UTF_16BE => utf16.flat_map(u16::to_be_bytes).collect(),
            Some(_) => [BOM, text].concat().into(),
        }
    }
}
