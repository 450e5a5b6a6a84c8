//! The turn, the runner and the ports that they work through.
//!
//! This crate knows no AWS, HTTP or SQL. Wall-clock time and randomness come in through
//! [`ports::Clock`] and [`ports::Random`], and it waits only on tokio's timer, so the simulator
//! runs it unchanged on virtual time. To keep such runs repeatable it spawns no task, iterates
//! no hash map, and every `select!` is `biased`.

pub mod access;
pub mod budget;
pub mod chats;
pub mod checkup;
pub mod ids;
pub mod import;
pub mod mailbox;
pub mod overview;
pub mod past;
pub mod ports;
pub mod relay;
pub mod renewal;
pub mod sign_in;
pub mod skills;
pub mod status;
pub mod text;
pub mod text_file;
pub mod workspace;

mod agent;
mod chore;
mod command;
mod cursors;
mod doorbell;
mod error;
mod history;
mod intake;
mod memory;
mod models;
mod notice;
mod permission;
mod prompt;
mod recordings;
mod runner;
mod schedule;
mod services;
mod session;
mod shift;
mod storage;
mod store;
mod tick;
mod timeline;
mod tuning;
mod turn;
mod underway;
mod worker;

pub use agent::{Agent, Outcome, Settings};
pub use command::is_command;
pub use doorbell::Lane;
pub use error::{Error, causes};
pub use intake::Admission;
pub use models::{Models, Rests};
pub use notice::Language;
pub use permission::{Permission, Permissions, Rules};
pub use runner::Toolbox;
pub use schedule::{Called, MAX_CALL_BYTES, Schedules};
pub use services::Services;
pub use shift::Shift;
pub use tuning::Tuning;
pub use underway::Underway;
pub use worker::Disposal;
