//! Results, as Markdown tables.

use std::time::Duration;

pub fn table(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
}

pub fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

pub fn verdict(holds: bool) -> &'static str {
    if holds { "yes" } else { "NO" }
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
