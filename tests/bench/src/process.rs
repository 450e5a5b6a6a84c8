//! What Linux says of a process's time and memory.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// Linux reports processor time in hundredths of a second on every platform.
const TICK: Duration = Duration::from_millis(10);
const SAMPLE_EVERY: Duration = Duration::from_millis(2);

/// Linux caches a file that was just written in large pieces, and counts each that is touched as
/// resident. This makes a program's memory the same however lately it was built.
pub fn drop_from_cache(program: &Path) {
    let mut dd = Command::new("dd");
    dd.arg(format!("of={}", program.display()));
    dd.args(["oflag=nocache", "conv=notrunc,fdatasync", "count=0", "status=none"]);
    assert!(dd.status().expect("GNU dd").success());
}

/// In user and kernel mode, of all its threads.
pub fn cpu_time(pid: Pid) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("a live process");
    let fields = stat.rsplit_once(") ").expect("a name").1.split(' ');
    TICK * fields.skip(11).take(2).map(|ticks| ticks.parse::<u32>().expect("ticks")).sum()
}

/// The most that has been resident, its own code included.
pub fn peak_mib(pid: Pid) -> f64 {
    status_mib(pid, "VmHWM:").expect("a live process")
}

pub fn resident_mib(pid: Pid) -> f64 {
    status_mib(pid, "VmRSS:").expect("a live process")
}

fn status_mib(pid: Pid, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field))?.strip_suffix("kB")?;
    Some(kib.trim().parse::<f64>().ok()? / 1024.0)
}

/// Its children are copies of it, so their code is counted once.
fn family_mib(pid: Pid) -> Option<f64> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    let children: String = lists.collect();
    let children = children.split_whitespace().filter_map(|it| it.parse().ok().map(Pid::from_raw));
    // Until it has begun as a program of its own, a child reports its parent's memory.
    let command = |pid| fs::read(format!("/proc/{pid}/cmdline")).ok();
    let children = children.filter(|child| command(*child) != command(pid));
    let theirs: f64 = children.filter_map(|child| status_mib(child, "RssAnon:")).sum();
    Some(theirs + status_mib(pid, "VmRSS:")?)
}

/// The peak of a process and its children together, during `work`. Should that pass `cap_mib`,
/// the process is killed, as Lambda would kill it.
pub async fn capped<T>(pid: Pid, cap_mib: f64, work: impl Future<Output = T>) -> (T, f64) {
    let (working, ended) = mpsc::channel::<()>();
    let watchdog = std::thread::spawn(move || {
        let mut peak = 0.0_f64;
        while peak <= cap_mib && ended.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout)
        {
            peak = peak.max(family_mib(pid).unwrap_or_default());
        }
        peak = peak.max(status_mib(pid, "VmHWM:").unwrap_or_default());
        if peak > cap_mib {
            kill(pid, Signal::SIGKILL).ok();
        }
        peak
    });
    let output = work.await;
    drop(working);
    (output, watchdog.join().expect("a watchdog"))
}
