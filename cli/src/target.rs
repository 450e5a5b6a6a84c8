//! What a command acts on: a home on this machine, or a deployed stack.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use dormouse_aws::{Inlet, Resources, SdkConfig};
use dormouse_config::PlatformKind;
use dormouse_core::ports::Queue;
use dormouse_host::Stores;

use crate::home::Home;

#[derive(clap::Args)]
pub(crate) struct Place {
    /// The folder of the config, database and files [default: $DORMOUSE_HOME, else ~/.dormouse]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Act on this deployed stack
    #[arg(long, global = true, value_name = "NAME")]
    pub stack: Option<String>,
}

pub(crate) struct Target {
    pub stores: Stores,
    pub dead_letters: Arc<dyn Queue>,
    /// `None` for a stack.
    pub home: Option<PathBuf>,
    stack: Option<(Resources, SdkConfig)>,
}

impl Place {
    /// The stack if one is named, or else the home.
    pub(crate) async fn target(&self) -> anyhow::Result<Target> {
        let Some(name) = &self.stack else {
            return Ok(Target::of_home(self.home().await?));
        };
        let sdk = dormouse_aws::sdk_config().await;
        let resources = Resources::of_stack(&sdk, name).await?;
        let mut stores = Stores::of_stack(&resources, &sdk);
        // The stack's functions do not see this machine's variables.
        stores.config.env = |_| None;
        let dead_letters = resources.dead_letters(&sdk);
        Ok(Target { stores, dead_letters, home: None, stack: Some((resources, sdk)) })
    }

    pub(crate) fn with_stack(&self, name: &str) -> Self {
        Self { home: self.home.clone(), stack: Some(name.to_owned()) }
    }

    /// As [`Place::target`], but it creates no home.
    pub(crate) async fn target_to_read(&self, scratch: &Path) -> anyhow::Result<Target> {
        match self.stack {
            Some(_) => self.target().await,
            None => Ok(Target::of_home(Home::open_to_read(self.home_path()?, scratch).await?)),
        }
    }

    /// For a command that runs only on this machine.
    pub(crate) async fn home(&self) -> anyhow::Result<Home> {
        if self.stack.is_some() {
            bail!("this command runs on this machine, so it does not take --stack");
        }
        Home::open(self.home_path()?).await
    }

    /// For a command that copies between the two.
    pub(crate) async fn home_and_stack(&self) -> anyhow::Result<(Home, Target)> {
        if self.stack.is_none() {
            bail!("this command needs --stack NAME");
        }
        Ok((Home::open(self.home_path()?).await?, self.target().await?))
    }

    pub(crate) fn home_path(&self) -> anyhow::Result<PathBuf> {
        let variable = std::env::var_os("DORMOUSE_HOME").filter(|path| !path.is_empty());
        let named = self.home.clone().or(variable.map(PathBuf::from));
        named
            .or_else(|| Some(std::env::home_dir()?.join(".dormouse")))
            .context("this user has no home folder; give --home or set DORMOUSE_HOME")
    }
}

impl Target {
    fn of_home(home: Home) -> Self {
        let path = Some(home.path().to_owned());
        Self { stores: home.stores, dead_letters: home.dead_letters, home: path, stack: None }
    }

    pub(crate) fn stack(&self) -> Option<&str> {
        Some(self.stack.as_ref()?.0.stack())
    }

    pub(crate) fn bucket(&self) -> Option<&str> {
        Some(self.stack.as_ref()?.0.bucket())
    }

    pub(crate) fn web_url(&self) -> Option<String> {
        self.stack.as_ref()?.0.web_url().map(str::to_owned)
    }

    /// `None` for a stack that has no function for the platform, and for a home.
    pub(crate) async fn inlet(&self, kind: PlatformKind) -> anyhow::Result<Option<Inlet>> {
        let Some((resources, sdk)) = &self.stack else { return Ok(None) };
        Ok(resources.inlet(sdk, kind.name()).await?)
    }
}
