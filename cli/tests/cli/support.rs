use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use dormouse_e2e::Terminal;
use dormouse_fakes::model::{FakeModel, Reply, Script};
use dormouse_fakes::platform::{Delivery, Place, PlatformFake, Post};
use dormouse_fakes::telegram::TelegramFake;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::{NamedTempFile, TempDir};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

/// How long a test waits for something that should happen at once.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let probing = async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    timeout(PATIENCE, probing).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// A user with no keys and no AWS files, whose home does not exist until something makes it.
pub(crate) struct Home {
    user: TempDir,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self { user: TempDir::new().unwrap() }
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.user.path().join(".dormouse")
    }

    /// Replaces it in one step, since `serve` may be reading.
    pub(crate) fn write_config(&self, text: &str) {
        let draft = self.user.path().join("draft");
        fs::write(&draft, text).unwrap();
        fs::create_dir_all(self.path()).unwrap();
        fs::rename(draft, self.path().join("config.toml")).unwrap();
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dormouse"));
        command.env_clear().env("HOME", self.user.path()).stdin(Stdio::null()).kill_on_drop(true);
        // Nothing listens on port 0, so a call that a test did not plan goes nowhere.
        command.envs(["AWS_ENDPOINT_URL", "HF_ENDPOINT"].map(|name| (name, "http://127.0.0.1:0")));
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        command
    }

    pub(crate) async fn run(&self, arguments: &[&str]) -> Ran {
        run(self.command().args(arguments)).await
    }

    pub(crate) fn terminal(&self, arguments: &[&str]) -> Terminal {
        Terminal::run(self.command().args(arguments))
    }

    pub(crate) async fn serve(&self) -> Serve {
        Serve::start(&mut self.command()).await
    }

    /// Reaches behind the product's back, to damage what it has stored.
    pub(crate) fn sql(&self, statements: &str) {
        let database = rusqlite::Connection::open(self.path().join("dormouse.db")).unwrap();
        database.busy_timeout(PATIENCE).unwrap();
        database.execute_batch(statements).unwrap();
    }
}

pub(crate) async fn run(command: &mut Command) -> Ran {
    let output = timeout(PATIENCE, command.output()).await.expect("an exit").unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A running `dormouse serve`, killed when dropped.
pub(crate) struct Serve {
    pub url: String,
    child: Child,
    log: NamedTempFile,
}

impl Serve {
    pub(crate) async fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.args(["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped());
        let mut child = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let first = timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap();
        let first = first.unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap()));
        Self { url: first.strip_prefix("Listening on ").unwrap().to_owned(), child, log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    pub(crate) async fn wait_for_log(&self, text: &str) {
        eventually(text, async || self.log().contains(text).then_some(())).await;
    }

    /// Gives the response's status.
    pub(crate) async fn deliver(&self, channel: &str, delivery: &Delivery) -> u16 {
        let request = http().post(format!("{}/webhooks/{channel}", self.url));
        let headers = delivery.headers.iter();
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        request.body(delivery.body.clone()).send().await.unwrap().status().as_u16()
    }

    pub(crate) async fn stop(&mut self, signal: Signal) -> ExitStatus {
        kill(Pid::from_raw(self.id().try_into().unwrap()), signal).unwrap();
        timeout(PATIENCE, self.child.wait()).await.expect("an exit").unwrap()
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of serve:\n{}", self.log());
        }
    }
}

pub(crate) fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

/// A home with a Telegram bot that Ada owns, and a model that answers `pong` unless a reply has
/// been pushed.
pub(crate) struct Bot {
    pub home: Home,
    pub model: FakeModel,
    pub telegram: TelegramFake,
}

impl Bot {
    pub(crate) async fn new() -> Self {
        let model = FakeModel::openai(Script::answer(|_| Reply::text("pong"))).await;
        let bot = Self { home: Home::new(), model, telegram: TelegramFake::start().await };
        bot.home.write_config(&bot.config());
        bot
    }

    /// It ends in the channel's table.
    pub(crate) fn config(&self) -> String {
        let (owner, model) = (self.telegram.user_id("ada"), self.model.model());
        let (provider, channel) = (self.model.config(), self.telegram.config());
        format!("owners = ['telegram:{owner}']\n[agent]\nmodel = '{model}'\n{provider}{channel}")
    }

    pub(crate) fn message(&self, from: &'static str, text: &str) -> Delivery {
        self.telegram.post(&Post::direct(from, text)).remove(0)
    }

    pub(crate) fn replies(&self, person: &'static str) -> Vec<String> {
        self.telegram.seen(Place::Direct(person)).into_iter().map(|seen| seen.text).collect()
    }

    pub(crate) async fn wait_for_replies(&self, person: &'static str, count: usize) -> Vec<String> {
        let enough = async || Some(self.replies(person)).filter(|replies| replies.len() >= count);
        eventually(&format!("{count} replies to {person}"), enough).await
    }

    /// Sends a direct message and gives the next reply.
    pub(crate) async fn ask(&self, serve: &Serve, from: &'static str, text: &str) -> String {
        let before = self.replies(from).len();
        assert_eq!(serve.deliver("telegram", &self.message(from, text)).await, 200);
        self.wait_for_replies(from, before + 1).await.remove(before)
    }

    pub(crate) async fn wait_for_status(&self, text: &str) -> String {
        eventually(text, async || {
            Some(self.home.run(&["status"]).await.stdout).filter(|status| status.contains(text))
        })
        .await
    }
}

/// What `status` prints when no work is left.
pub(crate) const ALL_CLEAR: &str = "Open turns: 0\nWaiting messages: 0\nReplies being sent: 0\n\
                             Kept replies: 0\nUndelivered replies: 0\nUnreadable records: 0\n\
                             Dead letters: 0\n";
