//! An installation on this machine: one folder, which any number of processes may share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dormouse_app::Extensions;
use dormouse_config::{CONFIG_FILE, Config, ConfigStore, process_env};
use dormouse_core::ports::{Files, Model, Queue};
use dormouse_core::{Agent, Services};
use dormouse_host::{Stores, SystemClock, SystemRandom};
use dormouse_local::{Database, Folder};
use jiff::tz::TimeZone;

use crate::{config, embedder, sandbox};

const DATABASE_FILE: &str = "dormouse.db";

pub(crate) struct Home {
    path: PathBuf,
    pub stores: Stores,
    pub dead_letters: Arc<dyn Queue>,
}

impl Home {
    /// Creates it if need be, for this user alone.
    pub(crate) async fn open(path: PathBuf) -> anyhow::Result<Self> {
        Self::with_database(&path.join(DATABASE_FILE), path).await
    }

    /// If it has no database, an empty one in `scratch` stands in.
    pub(crate) async fn open_to_read(path: PathBuf, scratch: &Path) -> anyhow::Result<Self> {
        let folder = if path.join(DATABASE_FILE).exists() { path.as_path() } else { scratch };
        Self::with_database(&folder.join(DATABASE_FILE), path).await
    }

    async fn with_database(database: &Path, path: PathBuf) -> anyhow::Result<Self> {
        let clock = Arc::new(SystemClock);
        let database = Database::open(database, clock.clone()).await?;
        let (table, queue) = (database.table(), database.queue());
        let services = Services { table, queue, clock, random: Arc::new(SystemRandom) };
        let files: Arc<dyn Files> = Arc::new(Folder::new(&path));
        let config = ConfigStore {
            files: files.clone(),
            secrets: database.secrets(),
            label: path.join(CONFIG_FILE).display().to_string(),
            env: process_env,
        };
        let stores = Stores { services, files, config, deployed: false, sdk: None };
        Ok(Self { path, stores, dead_letters: database.dead_letters() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Where the offline models are kept.
    #[cfg(feature = "offline")]
    pub(crate) fn models(&self) -> PathBuf {
        self.path.join("models")
    }

    /// Prints its warnings.
    pub(crate) async fn load_config(&self) -> anyhow::Result<Config> {
        let mut config = self.stores.config.load().await?;
        config.warnings.extend(dormouse_app::idle_permissions(&config, &self.stores));
        config::warn(&config);
        Ok(config)
    }

    /// An agent whose `cli` channel is a plain mailbox.
    pub(crate) fn agent(&self, config: &Config, model: Arc<dyn Model>) -> Agent {
        self.extended_agent(config, model, &Extensions::default())
    }

    pub(crate) fn extended_agent(
        &self,
        config: &Config,
        model: Arc<dyn Model>,
        added: &Extensions,
    ) -> Agent {
        let sandbox = sandbox::local(config, &self.path).map(|sandbox| Arc::new(sandbox) as _);
        let offline = embedder::offline(self);
        dormouse_app::agent(
            config,
            &self.stores,
            model,
            TimeZone::system(),
            sandbox,
            offline,
            added,
        )
    }
}
