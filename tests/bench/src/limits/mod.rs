//! Each function at the limits that take the most memory, under a cap of its own size.

mod agent;
mod intake;

use std::time::Instant;

use nix::unistd::Pid;

use crate::process::capped;
use crate::report::{row, table, verdict};

const MIB: usize = 1 << 20;
const LARGEST_FILE: usize = 20 * MIB;

pub async fn run() {
    table("Limits", &["A function is given", "Time", "Peak", "Cap", "Holds"]);
    agent::run().await;
    intake::run().await;
}

/// `work` gives what it was told, and a case holds only if that has the `expected` words.
async fn try_out(
    name: &str,
    pid: Pid,
    cap: f64,
    expected: &str,
    work: impl Future<Output = String>,
) {
    let began = Instant::now();
    let (told, peak) = capped(pid, cap, work).await;
    let time = format!("{:.1} s", began.elapsed().as_secs_f64());
    let is_right = told.contains(expected);
    let sizes = [peak, cap].map(|size| format!("{size:.0} MiB"));
    row(&[name, &time, &sizes[0], &sizes[1], verdict(peak <= cap && is_right)]);
    if !is_right {
        eprintln!("expected {expected:?} in: {told:.600}");
    }
}

fn filled(line: &str, bytes: usize) -> Vec<u8> {
    line.repeat(bytes / line.len()).into_bytes()
}
