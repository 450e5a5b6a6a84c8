use std::collections::BTreeMap;

use async_trait::async_trait;
use dormouse_core::ports::{Secrets, ServiceError};
use rusqlite::OptionalExtension;
use secrecy::{ExposeSecret, SecretString};

use crate::Database;
use crate::database::Durability::Synced;

/// Not encrypted: the database file's mode is what protects them.
pub(crate) struct SqliteSecrets(pub(crate) Database);

#[async_trait]
impl Secrets for SqliteSecrets {
    async fn get(&self, names: &[String]) -> Result<BTreeMap<String, SecretString>, ServiceError> {
        self.0
            .read(|db, _| {
                let mut select = db.prepare_cached("SELECT value FROM secrets WHERE name = ?")?;
                let mut found = BTreeMap::new();
                for name in names {
                    let value = select.query_row([name], |row| row.get::<_, String>(0));
                    found.extend(value.optional()?.map(|value| (name.clone(), value.into())));
                }
                Ok(found)
            })
            .await
    }

    async fn put(&self, name: &str, value: &SecretString) -> Result<(), ServiceError> {
        let (name, value) = (name.to_owned(), value.clone());
        let sql = "REPLACE INTO secrets VALUES (?, ?)";
        self.0
            .write(Synced, move |db, _| db.execute(sql, [&name, value.expose_secret()]).map(drop))
            .await
    }

    async fn delete(&self, name: &str) -> Result<(), ServiceError> {
        let (name, sql) = (name.to_owned(), "DELETE FROM secrets WHERE name = ?");
        self.0.write(Synced, move |db, _| db.execute(sql, [name]).map(drop)).await
    }
}
