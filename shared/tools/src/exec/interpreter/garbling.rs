//! bashkit's text commands put U+FFFD in place of bytes that are not UTF-8, and say nothing. They
//! cannot be wrapped, so the damage is caught on its way into a file.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use bashkit::Result;

#[derive(Default)]
pub(super) struct Garbling {
    /// The first file read that is not UTF-8.
    source: OnceLock<String>,
    /// A file that was read had the character already, so a command need not have made it.
    inherited: AtomicBool,
}

impl Garbling {
    pub(super) fn note_read(&self, name: &str, content: &[u8]) {
        match str::from_utf8(content) {
            Ok(text) if text.contains('\u{fffd}') => self.inherited.store(true, Ordering::Relaxed),
            Ok(_) => {}
            Err(_) => {
                self.source.get_or_init(|| name.to_owned());
            }
        }
    }

    pub(super) fn check_write(&self, content: &[u8]) -> Result<()> {
        match self.source.get().filter(|_| !self.inherited.load(Ordering::Relaxed)) {
            Some(source) if str::from_utf8(content).is_ok_and(|text| text.contains('\u{fffd}')) => {
                let why = format!(
                    "not written: a text command replaced bytes that are not UTF-8, as in \
                     {source}; convert the input with iconv first"
                );
                Err(io::Error::other(why).into())
            }
            _ => Ok(()),
        }
    }
}
