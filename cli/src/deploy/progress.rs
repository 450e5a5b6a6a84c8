//! What is done and what is under way, on stderr.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) fn step(label: &str, outcome: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(stderr(), "{:<11}{outcome}", format!("{label}:"));
}

/// It lasts until it is dropped. Away from a terminal it is one plain line.
pub(super) fn spinner(task: &str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    if spinner.is_hidden() {
        let _ = writeln!(stderr(), "{task}...");
    } else if let Ok(style) =
        ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg:.dim}")
    {
        spinner.set_style(style);
        spinner.set_prefix(task.to_owned());
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    spinner
}

pub(crate) async fn working<T>(task: &str, work: impl Future<Output = T>) -> T {
    let _spinner = spinner(task);
    work.await
}
