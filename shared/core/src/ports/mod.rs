//! Everything that the core needs from the outside world.
//!
//! The storage ports are low-level, so that domain logic is written once and adapters stop
//! changing. No error's text may hold a secret: errors are logged.

mod alarms;
mod channel;
mod embedder;
mod fetcher;
mod files;
mod image_generator;
mod inspector;
mod mailer;
mod meter;
mod model;
mod queue;
mod sandbox;
mod schema;
mod secrets;
mod table;
mod tool;
mod transcriber;
mod webhook;

pub use alarms::*;
pub use channel::*;
pub use embedder::*;
pub use fetcher::*;
pub use files::*;
pub use image_generator::*;
pub use inspector::*;
pub use mailer::*;
pub use meter::*;
pub use model::*;
pub use queue::*;
pub use sandbox::*;
pub use schema::*;
pub use secrets::*;
pub use table::*;
pub use tool::*;
pub use transcriber::*;
pub use webhook::*;

pub trait Clock: Send + Sync {
    fn now(&self) -> jiff::Timestamp;
}

/// Unpredictable in production, where it makes pairing codes; seeded in the simulator.
pub trait Random: Send + Sync {
    fn next_u64(&self) -> u64;
}

impl dyn Random {
    pub fn id(&self) -> String {
        format!("{:016x}", self.next_u64())
    }
}

/// A service could not be reached or refused a call. The call may have taken effect.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ServiceError(pub String);
