//! What a home and a stack last had in common. It tells an edit on one side from an edit on both.

use dormouse_core::ports::{Condition, FilePath, Key, Range, Row, Table, Write};
use dormouse_core::{Services, text};
use serde::{Deserialize, Serialize};

use super::cargo::{RESTORING, SYNCED};
use super::landing::write_rows;
use crate::home::Home;
use crate::target::Target;

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    v: u32,
    pub digest: String,
    /// The stack's for that content, if it is known, which saves fetching the file.
    pub stamp: Option<String>,
}

impl Mark {
    pub(super) fn new(digest: String, stamp: Option<String>) -> Self {
        Self { v: 1, digest, stamp }
    }
}

pub(super) fn note(key: Key, body: String) -> Write {
    Write::Put(Row { key, version: 1, body, due: None, expires: None }, Condition::Any)
}

fn last_restore() -> Key {
    Key::new(RESTORING, "last")
}

/// The write, to a restored agent's table, that voids the marks about it in every home.
pub(super) fn void(services: &Services) -> Write {
    note(last_restore(), serde_json::json!({ "v": 1, "id": services.random.id() }).to_string())
}

/// They are kept in the home's table.
pub(super) struct Marks<'a> {
    table: &'a dyn Table,
    partition: String,
}

impl<'a> Marks<'a> {
    /// They hold for one bucket, since a new stack of an old name has deleted nothing, and until
    /// either side is restored, since what a restore brings may be older and is no edit.
    pub(super) async fn new(home: &'a Home, stack: &Target) -> anyhow::Result<Self> {
        let table = &*home.stores.services.table;
        let mut era = stack.bucket().unwrap_or_default().to_owned();
        for side in [table, &*stack.stores.services.table] {
            era.extend(side.get(&last_restore()).await?.map(|row| row.body));
        }
        Ok(Self { table, partition: format!("{SYNCED}#{}", text::digest(era)) })
    }

    pub(super) async fn get(&self, path: &FilePath) -> anyhow::Result<Option<Mark>> {
        let row = self.table.get(&Key::new(&self.partition, path.as_str())).await?;
        Ok(row.and_then(|row| serde_json::from_str(&row.body).ok()))
    }

    /// Forgets the files below `folder` that neither side has, so that one made again is new.
    pub(super) async fn prune(
        &self,
        folder: &FilePath,
        exists: impl Fn(&FilePath) -> bool,
    ) -> anyhow::Result<()> {
        let all = Range::prefix(&self.partition, &format!("{folder}/"), usize::MAX);
        let keys = self.table.query(&all).await?.into_iter().map(|row| row.key);
        let gone = keys.filter(|key| !FilePath::new(&key.sort).is_ok_and(|path| exists(&path)));
        write_rows(self.table, gone.map(|key| Write::Delete(key, Condition::Any))).await
    }

    pub(super) async fn set(&self, path: &FilePath, mark: Option<Mark>) -> anyhow::Result<()> {
        let key = Key::new(&self.partition, path.as_str());
        let write = match mark.as_ref().map(serde_json::to_string).transpose()? {
            Some(body) => note(key, body),
            None => Write::Delete(key, Condition::Any),
        };
        write_rows(self.table, [write]).await
    }
}
