//! Shortening and decoding text without ever splitting a character.

use sha2::{Digest, Sha256};

/// The longest prefix of `text` that fits in `max_bytes`.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    text.split_at(text.floor_char_boundary(max_bytes)).0
}

/// `text` on one line, cut to `max_chars` with an ellipsis: for logs, labels and progress.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let mut chars = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// A file's text: UTF-8, or whatever its byte order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// `text` with every line ending as `\n`.
pub fn plain_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// 32 hex digits that stand for `bytes`, wherever a foreign id is too long or too free.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    prefix(&hex::encode(Sha256::digest(bytes)), 32).to_owned()
}
