use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use dormouse_aws::{Inlet, Resources};
use dormouse_config::Part;
use dormouse_core::Services;
use dormouse_core::ports::{Expect, FilePath, Files, Queue, Range, Row, Table};
use dormouse_fakes::Server;
use dormouse_fakes::email::SES_DELIVERY;
use dormouse_fakes::model::FakeModel;
use dormouse_fakes::platform::{Delivery, PlatformFake, Post};
use dormouse_host::{LiveConfig, Stores, SystemClock, SystemRandom};
use dormouse_local::{Database, Folder};
use dormouse_web::Web;
use jiff::Timestamp;
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::emulator::isolated;
use crate::pool::Lease;
use crate::serve::Serve;
use crate::{Browser, PATIENCE, Stack, binary, eventually, show_on_failure};

/// Nothing listens on port 0.
const NOWHERE: &str = "http://127.0.0.1:0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `dormouse serve` on a temporary home.
    Local,
    /// template.yaml on the emulator, where one session runs at a time.
    Deployed,
}

/// A running installation that starts empty and belongs to one test.
pub struct Target {
    host: Host,
    pub table: Arc<dyn Table>,
    pub queue: Arc<dyn Queue>,
    pub dead_letters: Arc<dyn Queue>,
    files: Arc<dyn Files>,
    /// A stack's, as they were when the test began.
    inlets: BTreeMap<&'static str, Inlet>,
    http: reqwest::Client,
    /// Its `home` is what `serve` runs on, or what `config push` reads.
    user: User,
}

enum Host {
    Local(Serve),
    Deployed(Lease, Resources),
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub async fn of(command: &mut Command) -> Self {
        let output = tokio::time::timeout(PATIENCE, command.output()).await;
        let output = output.expect("an exit").expect("a program");
        let text = |bytes| String::from_utf8(bytes).expect("text");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// What it printed, given that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }
}

/// Makes `owner` an owner on each platform. It ends in the last channel's table.
pub fn config(model: &FakeModel, platforms: &[&dyn PlatformFake], owner: &str) -> String {
    let ids = platforms.iter().map(|fake| format!("{}:{}", fake.name(), fake.user_id(owner)));
    let channels: String = platforms.iter().map(|fake| fake.config()).collect();
    let (owners, name, provider) = (Vec::from_iter(ids), model.model(), model.config());
    format!("owners = {owners:?}\n[agent]\nmodel = \"{name}\"\n{provider}{channels}")
}

impl Target {
    /// With an empty `config`, it has no config file.
    pub async fn start(kind: Kind, config: &str) -> Self {
        match kind {
            Kind::Local => Self::serve(config).await,
            Kind::Deployed => Self::lease(Lease::pooled().await, config).await,
        }
    }

    /// For a test that needs a deployment of its own.
    pub async fn on(stack: Stack) -> Self {
        Self::lease(Lease::private(stack), "").await
    }

    async fn serve(config: &str) -> Self {
        let user = User::new();
        if !config.is_empty() {
            user.write_config(config);
        }
        let host = Host::Local(Serve::start(user.dormouse(), &user.log()).await);
        let clock = Arc::new(SystemClock);
        let database = Database::open(&user.home().join("dormouse.db"), clock).await.unwrap();
        let (table, queue, dead_letters) =
            (database.table(), database.queue(), database.dead_letters());
        let files = Arc::new(Folder::new(user.home()));
        Self {
            host,
            table,
            queue,
            dead_letters,
            files,
            inlets: BTreeMap::new(),
            http: http(),
            user,
        }
    }

    async fn lease(lease: Lease, config: &str) -> Self {
        let (sdk, resources) = (lease.stack().sdk(), lease.stack().resources().await);
        let target = Self {
            table: resources.table(&sdk),
            queue: resources.queue(&sdk),
            dead_letters: resources.dead_letters(&sdk),
            files: resources.files(&sdk),
            inlets: lease.stack().inlets().await,
            host: Host::Deployed(lease, resources),
            http: http(),
            user: User::new(),
        };
        if !config.is_empty() {
            target.configure(config).await;
        }
        target
    }

    pub async fn configure(&self, config: &str) {
        self.user.write_config(config);
        if let Host::Deployed(..) = self.host {
            self.cli(&["config", "push"]).await.ok();
        }
    }

    pub fn services(&self) -> Services {
        let (table, queue) = (self.table.clone(), self.queue.clone());
        Services { table, queue, clock: Arc::new(SystemClock), random: Arc::new(SystemRandom) }
    }

    pub fn stack(&self) -> &Stack {
        let Host::Deployed(lease, _) = &self.host else { panic!("it is not deployed") };
        lease.stack()
    }

    /// The process that has run the last turn.
    pub fn agent_process(&self) -> Pid {
        match &self.host {
            Host::Local(serve) => serve.pid(),
            Host::Deployed(lease, _) => lease.stack().processes("agent").pop().expect("an agent"),
        }
    }

    /// Ends `serve` with SIGKILL and starts another, on another port.
    pub async fn crash_and_restart(&mut self) {
        let Host::Local(serve) = &mut self.host else { panic!("it is not local") };
        serve.kill().await;
        *serve = Serve::start(self.user.dormouse(), &self.user.log()).await;
    }

    /// `dormouse`, aimed at this installation.
    pub fn command(&self) -> Command {
        match &self.host {
            Host::Local(_) => self.user.dormouse(),
            Host::Deployed(lease, _) => self.user.at_home(lease.stack().cli()),
        }
    }

    pub async fn cli(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command().args(arguments)).await
    }

    /// What a stack tells a platform. It names a host at AWS, so it is never called.
    pub fn public_webhook_url(&self, channel: &str) -> String {
        let platform = channel.split('-').next().unwrap_or_default();
        self.inlets[platform].webhook_url(channel).expect("a webhook")
    }

    /// A second bot's name starts with its platform's, as in `telegram-2`.
    pub fn webhook_url(&self, channel: &str) -> String {
        match &self.host {
            Host::Local(serve) => format!("{}/webhooks/{channel}", serve.url),
            Host::Deployed(lease, _) => lease.stack().local_url(&self.public_webhook_url(channel)),
        }
    }

    /// Of the web app and the API, with no slash at the end.
    pub fn web_url(&self) -> String {
        match &self.host {
            Host::Local(serve) => serve.url.clone(),
            Host::Deployed(lease, resources) => {
                let url = lease.stack().local_url(resources.web_url().expect("a web function"));
                url.trim_end_matches('/').to_owned()
            }
        }
    }

    /// A new one, from `dormouse open`.
    pub async fn sign_in_link(&self) -> String {
        let link = self.cli(&["open"]).await.ok();
        let (address, secret) = link.trim().split_once('#').expect("a link");
        format!("{}#{secret}", self.reachable(address))
    }

    /// Signed in to the web app.
    pub async fn browser(&self) -> Browser {
        Browser::sign_in(self.http.clone(), &self.sign_in_link().await).await
    }

    /// A stack's web routes in this process, on `table`, and a browser that is signed in to them.
    pub async fn web_in_process(&self, table: Arc<dyn Table>) -> (Server, Browser) {
        let Host::Deployed(lease, resources) = &self.host else { panic!("it is not deployed") };
        let mut stores = Stores::of_stack(resources, &lease.stack().sdk());
        stores.services.table = table;
        let services = stores.services.clone();
        let config =
            Arc::new(LiveConfig::new(stores.config.clone(), Part::Web, services.clock.clone()));
        let server =
            Server::start(Web { stores, config, builtin: &[], seats: Some(1) }.router()).await;
        let link = dormouse_web::sign_in_link(&services, server.url()).await.unwrap();
        (server, Browser::sign_in(self.http.clone(), &link).await)
    }

    /// With no cookie and no key.
    pub fn stranger(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("{}/{path}", self.web_url()))
    }

    /// Where this machine reaches a URL that the installation gave out.
    pub fn reachable(&self, url: &str) -> String {
        match &self.host {
            Host::Local(serve) if url.starts_with(&serve.url) => url.to_owned(),
            Host::Local(_) => panic!("{url} is not this server's"),
            Host::Deployed(lease, _) => lease.stack().local_url(url),
        }
    }

    pub async fn request(&self, channel: &str, delivery: &Delivery) -> reqwest::Response {
        self.request_at(&self.webhook_url(channel), delivery).await
    }

    pub async fn request_at(&self, url: &str, delivery: &Delivery) -> reqwest::Response {
        let mut delivery = delivery.clone();
        // The emulator takes Weixin's `signature` for one of AWS's, unless it finds this first.
        if matches!(self.host, Host::Deployed(..)) && delivery.suffix.contains("signature=") {
            delivery.suffix += "&Signature=";
        }
        send(&self.http, url, &delivery).await
    }

    /// Gives the response's status.
    pub async fn deliver(&self, channel: &str, delivery: &Delivery) -> u16 {
        self.request(channel, delivery).await.status().as_u16()
    }

    /// As [`Self::deliver`], and the platform sees the response.
    pub async fn announce(&self, platform: &dyn PlatformFake, delivery: &Delivery) -> u16 {
        if delivery.method == SES_DELIVERY {
            self.put_file(&delivery.suffix, delivery.body.clone()).await;
            let event = serde_json::from_str(&delivery.headers[0].1).expect("an event");
            return self.invoke("email", &event).await.map_or(500, |_| 200);
        }
        let response = self.request(platform.name(), delivery).await;
        let status = response.status().as_u16();
        platform.answered(delivery, status, &response.bytes().await.unwrap_or_default());
        status
    }

    /// Posts a message that must be acknowledged, and gives its requests, for redelivery.
    pub async fn post(&self, platform: &dyn PlatformFake, post: &Post) -> Vec<Delivery> {
        let deliveries = platform.post(post);
        for delivery in &deliveries {
            assert_eq!(self.announce(platform, delivery).await, 200);
        }
        let fetched = async || {
            if platform.name() == "mochat" && matches!(self.host, Host::Deployed(..)) {
                // In place of the schedule, which would take a minute.
                self.invoke("mochat", &serde_json::json!({})).await.ok();
            }
            platform.is_fetched().then_some(())
        };
        eventually("the message to be fetched", fetched).await;
        deliveries
    }

    /// See [`Stack::invoke`].
    pub async fn invoke(&self, platform: &str, event: &Value) -> Result<Value, Value> {
        self.stack().invoke(platform, event).await
    }

    /// Waits until no message is waiting, no turn is open and no reply is unsent.
    pub async fn settled(&self) {
        let idle = async || {
            let due = self.table.due(Timestamp::MAX).await.unwrap();
            due.iter().all(|due| due.key.partition.starts_with("chore#")).then_some(())
        };
        eventually("all work to be done", idle).await;
    }

    pub async fn file(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.files.get(&FilePath::new(path).unwrap(), u64::from(u32::MAX)).await;
        file.unwrap().map(|file| file.bytes.into())
    }

    pub async fn put_file(&self, path: &str, bytes: impl Into<Vec<u8>>) {
        let path = FilePath::new(path).unwrap();
        self.files.put(&path, bytes.into().into(), Expect::Any).await.unwrap();
    }

    /// The full path of each file below `folder`.
    pub async fn files(&self, folder: &str) -> Vec<String> {
        let files = self.files.list(&FilePath::new(folder).unwrap(), 10_000).await.unwrap();
        files.iter().map(|file| file.path.to_string()).collect()
    }

    pub async fn rows(&self, partition: &str) -> Vec<Row> {
        let all = Range { first: " ".into(), ..Range::prefix(partition, "", 10_000) };
        self.table.query(&all).await.unwrap()
    }

    /// What `serve` or the functions have logged.
    pub fn log(&self) -> String {
        let path = match &self.host {
            Host::Local(_) => self.user.log(),
            Host::Deployed(lease, _) => lease.stack().log_path(),
        };
        String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
    }
}

pub(crate) async fn send(
    http: &reqwest::Client,
    url: &str,
    delivery: &Delivery,
) -> reqwest::Response {
    let (method, url) = (delivery.method.parse().unwrap(), format!("{url}{}", delivery.suffix));
    let mut request = http.request(method, url).body(delivery.body.clone());
    for (name, value) in &delivery.headers {
        request = request.header(name, value);
    }
    request.send().await.expect("a response")
}

pub(crate) fn http() -> reqwest::Client {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
    client.pool_max_idle_per_host(0).build().expect("a client")
}

/// The folder of someone who uses the CLI.
struct User(TempDir);

impl User {
    fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    fn home(&self) -> PathBuf {
        self.0.path().join("home")
    }

    fn log(&self) -> PathBuf {
        self.0.path().join("serve.log")
    }

    /// In one step, since `serve` may be reading.
    fn write_config(&self, text: &str) {
        let draft = self.0.path().join("draft");
        fs::create_dir_all(self.home())
            .and_then(|()| fs::write(&draft, text))
            .and_then(|()| fs::rename(&draft, self.home().join("config.toml")))
            .expect("a writable folder");
    }

    fn dormouse(&self) -> Command {
        self.at_home(isolated(NOWHERE, self.0.path(), binary("dormouse")))
    }

    fn at_home(&self, dormouse: std::process::Command) -> Command {
        let mut command = Command::from(dormouse);
        command.env("DORMOUSE_HOME", self.home()).env("HF_ENDPOINT", NOWHERE);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

impl Drop for User {
    fn drop(&mut self) {
        show_on_failure(&self.log());
    }
}
