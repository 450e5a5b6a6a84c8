//! How far a polled channel has read.

use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::ports::Key;

#[derive(Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// Only the channel's adapter knows what it means.
    pub at: String,
}

impl Record for Cursor {}

impl Cursor {
    pub(crate) fn key(channel: &str, name: &str) -> Key {
        Key::new(format!("cursor#{channel}"), name)
    }
}
