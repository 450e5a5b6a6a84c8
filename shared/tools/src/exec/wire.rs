//! What the interpreter and its parent say to each other. The parent sends a [`Job`], and then
//! answers each [`Request`]. A frame is two lengths, a head in JSON and a body of bytes.

use std::io;
use std::time::Duration;

use dormouse_core::ports::FileError;
use dormouse_core::workspace::MAX_FILE_BYTES;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub script: String,
    pub folder: String,
    pub variables: Vec<(String, String)>,
    pub allow: Option<Vec<String>>,
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Ask(Request),
    /// Output so far, in case the script never ends.
    Print(Stream),
    /// A stream in full, in place of what was printed.
    Conclude(Stream),
    Exit(i32),
    /// The script hit a limit, or could not be run.
    Abort(String),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with a [`Stat`].
    Stat(String),
    /// Answered with each name and its [`Stat`].
    List(String),
    Read(String),
    Write(String),
    Append(String),
    MakeFolder(String),
    Remove {
        path: String,
        recursive: bool,
    },
    Rename {
        from: String,
        to: String,
    },
    /// Answered with a [`Fetched`].
    Fetch(Fetch),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Stream {
    Out,
    Err,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Stat {
    /// `None` for a folder.
    pub size: Option<u64>,
    /// In seconds since 1970.
    pub modified: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Fetch {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub follow_redirects: bool,
    pub timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Fetched {
    pub url: String,
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Fault {
    Missing,
    Refused(String),
    /// With curl's exit code.
    Transfer(i32, String),
    /// It ends the script, which would take it for a missing file. The cause is for the log alone.
    StoreDown(#[serde(skip)] String),
}

impl Fault {
    pub(super) fn refused<T>(why: impl Into<String>) -> Result<T, Self> {
        Err(Self::Refused(why.into()))
    }
}

impl From<FileError> for Fault {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Unavailable(cause) => Self::StoreDown(cause),
            other => Self::Refused(other.to_string()),
        }
    }
}

/// All of a frame but its body.
pub(super) fn frame(head: &impl Serialize, body: &[u8]) -> io::Result<Vec<u8>> {
    let head = serde_json::to_vec(head)?;
    Ok([&checked(head.len())?.to_be_bytes()[..], &checked(body.len())?.to_be_bytes(), &head]
        .concat())
}

/// Room for a frame's head and body, given its first bytes.
pub(super) fn buffers(lengths: [u8; 8]) -> io::Result<[Vec<u8>; 2]> {
    let lengths = u64::from_be_bytes(lengths);
    let room = |length: u32| checked(length as usize).map(|_| vec![0; length as usize]);
    Ok([room((lengths >> 32) as u32)?, room(lengths as u32)?])
}

fn checked(length: usize) -> io::Result<u32> {
    match length as u64 <= MAX_FILE_BYTES {
        true => Ok(length as u32),
        false => Err(io::Error::other(TOO_LARGE)),
    }
}

pub(super) const TOO_LARGE: &str = "File too large: the limit is 20 MiB";
