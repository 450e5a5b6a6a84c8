//! What Lambda and Scheduler do for a stack: hand doorbells to the agent, and tick.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dormouse_app::Unusable;
use dormouse_core::ports::Receipt;
use dormouse_core::{Agent, Disposal, Services, Shift};
use dormouse_host::{LiveConfig, PerConfig};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::home::Home;
use crate::model;

/// A turn mostly waits for its model. Background work takes only the few of [`Shift::slots`].
const TURNS_AT_ONCE: usize = 64;
const RECEIVE_WAIT: Duration = Duration::from_secs(20);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

pub(crate) struct Workers {
    services: Services,
    source: Source,
    shift: Shift,
}

enum Source {
    Live(Box<Live>),
    Fixed(Arc<Agent>),
}

struct Live {
    home: Home,
    config: Arc<LiveConfig>,
    /// Where this process listens.
    address: String,
    agent: PerConfig<Agent>,
}

impl Workers {
    /// Their agent follows the config.
    pub(crate) fn new(
        home: Home,
        config: Arc<LiveConfig>,
        address: String,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let services = home.stores.services.clone();
        let live = Box::new(Live { home, config, address, agent: PerConfig::default() });
        Arc::new(Self { services, source: Source::Live(live), shift: Shift::local(stop) })
    }

    pub(crate) fn of(agent: Agent, stop: CancellationToken) -> Arc<Self> {
        let (services, source) = (agent.services.clone(), Source::Fixed(Arc::new(agent)));
        Arc::new(Self { services, source, shift: Shift::local(stop) })
    }

    /// Returns once it has been told to stop and every turn has handed over.
    pub(crate) async fn run(self: Arc<Self>) {
        let (stop, mut running) = (&self.shift.shutdown, JoinSet::new());
        // So that a slow or unusable model shows at the start.
        stop.run_until_cancelled(self.agent()).await;
        while let Some(next) = stop.run_until_cancelled(self.next(&mut running)).await {
            match next {
                Ok(Some(receipt)) => drop(running.spawn(self.clone().work(receipt))),
                Ok(None) => {}
                Err(error) => {
                    tracing::error!(%error, "could not read the queue");
                    stop.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_FAILURE)).await;
                }
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// Takes a doorbell only when a slot is free, leaving the rest to any other process.
    async fn next(&self, running: &mut JoinSet<()>) -> anyhow::Result<Option<Receipt>> {
        while running.try_join_next().is_some() {}
        if running.len() >= TURNS_AT_ONCE {
            running.join_next().await;
        }
        Ok(self.services.queue.receive(self.shift.visibility(), RECEIVE_WAIT).await?)
    }

    async fn work(self: Arc<Self>, receipt: Receipt) {
        let services = &self.services;
        if services.work(&receipt, &self.shift, Box::pin(self.agent())).await == Disposal::Ack
            && let Err(error) = services.queue.ack(&receipt.handle).await
        {
            tracing::warn!(%error, "could not delete a doorbell, which will ring again");
        }
    }

    pub(crate) async fn tick(&self) -> Infallible {
        loop {
            if let Err(error) = self.services.tick(&self.shift).await {
                tracing::error!(%error, "could not look for overdue work");
            }
            tokio::time::sleep(Shift::LOCAL_TICK).await;
        }
    }

    async fn agent(&self) -> anyhow::Result<Arc<Agent>> {
        match &self.source {
            Source::Live(live) => live.agent().await,
            Source::Fixed(agent) => Ok(agent.clone()),
        }
    }
}

impl Live {
    /// A turn keeps the agent that it began with, however the config changes meanwhile.
    async fn agent(&self) -> anyhow::Result<Arc<Agent>> {
        let config = self.config.current().await?;
        let build = async {
            let model = model::connect(&config, &self.home).await;
            let mut agent = self.home.agent(&config, model.unwrap_or_else(Unusable::stand_in));
            agent.settings.schedules.trigger_base.get_or_insert_with(|| self.address.clone());
            agent
        };
        Ok(self.agent.get(&config, build).await)
    }
}
