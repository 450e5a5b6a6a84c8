//! Content too large for a row. A blob is named by its digest and written before the row that
//! points to it, so a crash or a rerun can leave only a spare copy.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::chat;
use super::record::{self, Record, Unreadable};
use crate::chats::Chats;
use crate::ids::{Scope, SessionKey};
use crate::ports::{Expect, FileError, FilePath, Files, Route};
use crate::{Error, text};

/// Small enough that a transaction full of such rows fits the table's limit.
const MAX_INLINE_BYTES: usize = 64 * 1024;
const MAX_BLOB_BYTES: u64 = 64 * 1024 * 1024;

#[derive(Clone)]
pub(crate) struct Blobs(pub Arc<dyn Files>);

/// Stands in a row for a record that was moved out.
#[derive(Serialize, Deserialize)]
struct Pointer {
    spilled: FilePath,
}

impl Record for Pointer {}

pub(crate) fn folder_for(scope: &Scope, session: Option<&SessionKey>) -> String {
    match session.filter(|session| *scope == Scope::Owner && Chats::holds(session)) {
        Some(session) => chat::folder(session),
        None => format!("blobs/{}", scope.name()),
    }
}

impl Blobs {
    /// For a turn that replies on `route`. A chat of the web app's has a folder that goes with it.
    pub(crate) async fn put(
        &self,
        scope: &Scope,
        route: &Route,
        bytes: Bytes,
    ) -> Result<FilePath, FileError> {
        let chat = route.chat.parse().ok().filter(|_| route.channel == Chats::CHANNEL);
        self.put_into(&folder_for(scope, chat.as_ref()), bytes).await
    }

    pub(crate) async fn put_into(&self, folder: &str, bytes: Bytes) -> Result<FilePath, FileError> {
        let path = FilePath::new(format!("{folder}/{}", text::digest(&bytes)))?;
        self.0.put(&path, bytes, Expect::Any).await?;
        Ok(path)
    }

    /// `None` if the blob is gone for good; an error only if trying again may help.
    pub(crate) async fn get(&self, path: &FilePath) -> Result<Option<Bytes>, Error> {
        match self.0.get(path, MAX_BLOB_BYTES).await {
            Ok(file) => Ok(file.map(|file| file.bytes)),
            Err(error @ FileError::Unavailable(_)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }

    /// `body` as it goes into a row: itself, or a pointer to it.
    pub(crate) async fn spill(&self, scope: &Scope, body: String) -> Result<String, Error> {
        self.spill_into(&folder_for(scope, None), body).await
    }

    pub(crate) async fn spill_into(&self, folder: &str, body: String) -> Result<String, Error> {
        if body.len() <= MAX_INLINE_BYTES {
            return Ok(body);
        }
        record::encode(&Pointer { spilled: self.put_into(folder, body.into()).await? })
    }

    /// Decodes a row's body, following its pointer if it is one.
    pub(crate) async fn open<T: Record>(&self, body: &str) -> Result<Result<T, Unreadable>, Error> {
        let inline = record::decode(body);
        let Some(Pointer { spilled }) =
            inline.as_ref().err().and_then(|_| record::decode(body).ok())
        else {
            return Ok(inline);
        };
        Ok(match self.get(&spilled).await? {
            Some(bytes) => record::decode(&text::decode(&bytes)),
            None => Err(Unreadable::Damaged(format!("{spilled} is missing"))),
        })
    }
}
