use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::PATIENCE;

/// A running `dormouse serve`, killed when dropped.
pub(crate) struct Serve {
    pub(crate) url: String,
    child: Child,
}

impl Serve {
    pub(crate) async fn start(mut dormouse: Command, log: &Path) -> Self {
        let log = File::options().create(true).append(true).open(log).expect("a log");
        dormouse.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(log);
        let mut child = dormouse.spawn().expect("a program");
        let mut lines = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        let first = tokio::time::timeout(PATIENCE, lines.next_line()).await.expect("a start");
        let first = first.expect("text").expect("serve ended at once");
        let url = first.strip_prefix("Listening on ").expect("an address").to_owned();
        Self { url, child }
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().expect("a live process").cast_signed())
    }

    /// With SIGKILL.
    pub(crate) async fn kill(&mut self) {
        self.child.kill().await.expect("our own process");
    }
}
