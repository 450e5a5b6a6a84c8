//! Requests to stop. Once one is listened for, it no longer ends the process.

#[cfg(windows)]
pub(crate) use tokio::signal::windows::{
    CtrlC as Interrupts, ctrl_c as interrupts, ctrl_close as terminations,
};
#[cfg(unix)]
pub(crate) use unix::{Interrupts, interrupts, terminations};

#[cfg(unix)]
mod unix {
    use std::io;

    pub(crate) use tokio::signal::unix::Signal as Interrupts;
    use tokio::signal::unix::{Signal, SignalKind, signal};

    pub(crate) fn interrupts() -> io::Result<Interrupts> {
        signal(SignalKind::interrupt())
    }

    pub(crate) fn terminations() -> io::Result<Signal> {
        signal(SignalKind::terminate())
    }
}
