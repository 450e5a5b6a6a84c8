//! Runs the real binaries: `dormouse serve` on a temporary home, or template.yaml on an emulator
//! of AWS that each [`Stack`] starts for itself. A [`Target`] is either, so one test serves both.

mod account;
mod bot;
mod browser;
mod emulator;
mod pool;
mod serve;
mod stack;
mod tap;
mod target;
mod terminal;
mod watched;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use account::Account;
pub use bot::{Bot, OWNER};
pub use browser::Browser;
pub use stack::Stack;
pub use tap::{Call, Tap};
pub use target::{Kind, Ran, Target, config};
pub use terminal::{ROWS, Terminal};
pub use watched::Watched;

/// Makes the tests `local::CHECK` and `deployed::CHECK` of each `async fn CHECK(Kind)`.
#[macro_export]
macro_rules! on_both {
    ($($check:ident),+ $(,)?) => {
        mod local { $crate::on_both!(@ Local $($check)+); }
        mod deployed { $crate::on_both!(@ Deployed $($check)+); }
    };
    (@ $kind:ident $($check:ident)+) => {
        $(#[tokio::test]
        async fn $check() {
            super::$check($crate::Kind::$kind).await;
        })+
    };
}

/// How long any one thing may take, on a heavily loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Asks until there is an answer.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = ask().await {
            return answer;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// template.yaml, with a tag such as `!Ref X` read as `{"!Ref": "X"}`.
pub fn template() -> serde_json::Value {
    as_json(TEMPLATE)
}

/// infra/channels.yaml and infra/channel.yaml, in the same form.
pub fn nested_templates() -> [serde_json::Value; 2] {
    NESTED.map(|(_, text)| as_json(text))
}

fn as_json(template: &str) -> serde_json::Value {
    let yaml: serde_norway::Value = serde_norway::from_str(template).expect("valid YAML");
    serde_json::to_value(yaml).expect("text keys")
}

const TEMPLATE: &str = include_str!("../../../template.yaml");
const NESTED: [(&str, &str); 2] = [
    ("infra/channels.yaml", include_str!("../../../infra/channels.yaml")),
    ("infra/channel.yaml", include_str!("../../../infra/channel.yaml")),
];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("tests/e2e")
}

/// One of the workspace's binaries. They lie beside a benchmark and a folder above a test, unless
/// cargo's `build-dir` parts them: then `DORMOUSE_TEST_BINARIES` names their folder.
pub fn binary(name: &str) -> PathBuf {
    let running = std::env::current_exe().expect("the program's path");
    let beside = running.ancestors().skip(1).find(|it| !it.ends_with("deps")).expect("a folder");
    let folder = std::env::var_os("DORMOUSE_TEST_BINARIES").map_or(beside.into(), PathBuf::from);
    required(folder.join(name))
}

/// Something that `make tools` has installed.
pub fn tool(path: &str) -> PathBuf {
    required(repository().join(".tools").join(path))
}

fn required(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing: run `make test`, which makes it", path.display());
    path
}

/// Shows a log when the test that owns it is failing.
fn show_on_failure(log: &Path) {
    if std::thread::panicking() {
        let text = std::fs::read_to_string(log).unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        let tail = lines[lines.len().saturating_sub(60)..].join("\n");
        eprintln!("---- the end of {} ----\n{tail}", log.display());
    }
}

/// Runs `command` and returns what it printed.
fn succeed(command: &mut std::process::Command) -> String {
    let output = command.output().expect("a program");
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout.into_owned()
}
