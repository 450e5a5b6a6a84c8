//! An installation on a temporary folder. Each [`Bench::process`] is a cold start on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_config::ConfigStore;
use dormouse_core::Services;
use dormouse_core::ids::{Scope, Sender};
use dormouse_core::ports::*;
use dormouse_core::workspace::Workspace;
use dormouse_local::{Database, Folder};
use dormouse_mcp::{Host, Server};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Bench {
    pub home: TempDir,
    pub host: Host,
    world: Arc<World>,
    table: Arc<Counted>,
}

#[derive(Default)]
struct World {
    seconds_ahead: AtomicI64,
}

impl Bench {
    pub(crate) async fn new() -> Self {
        let (home, world) = (TempDir::new().unwrap(), Arc::new(World::default()));
        let database = Database::open(&home.path().join("db"), world.clone()).await.unwrap();
        let table = Arc::new(Counted(database.table(), AtomicUsize::new(0)));
        let (clock, random, images) = (world.clone(), world.clone(), world.clone());
        let services = Services { table: table.clone(), queue: database.queue(), clock, random };
        let host = Host { services, secrets: database.secrets(), images, deployed: false };
        Self { home, host, world, table }
    }

    /// The server `shop`, whose table holds `keys`.
    pub(crate) async fn process(&self, keys: &str) -> Server {
        self.process_for("shop", keys).await
    }

    pub(crate) async fn process_for(&self, name: &str, keys: &str) -> Server {
        let text = format!("[mcp.{name}]\n{keys}");
        std::fs::write(self.home.path().join("config.toml"), text).unwrap();
        let (files, secrets) = (Arc::new(Folder::new(self.home.path())), self.host.secrets.clone());
        let store = ConfigStore { files, secrets, label: "config".into(), env: |_| None };
        Server::new(name, store.load().await.unwrap().mcp[name].clone(), self.host.clone())
    }

    pub(crate) fn advance(&self, seconds: i64) {
        self.world.seconds_ahead.fetch_add(seconds, Relaxed);
    }

    pub(crate) fn table_calls(&self) -> usize {
        self.table.1.load(Relaxed)
    }

    /// As a turn does it: the arguments must pass the schema.
    pub(crate) async fn call(
        &self,
        server: &Server,
        tool: &str,
        arguments: Value,
    ) -> Result<ToolOutput, String> {
        let (offer, name) = (server.offer().await, format!("{}{tool}", server.prefix()));
        let tool = offer.tools.iter().find(|it| it.spec().name == name);
        let tool = tool.unwrap_or_else(|| panic!("no {name}: {:?}", offer.remark));
        jsonschema::validate(&tool.spec().parameters.to_value(), &arguments).unwrap();
        let sender = Sender { id: "cli:me".into(), name: None, owner: true };
        let files = Arc::new(Folder::new(self.home.path()));
        let context = ToolContext {
            key: "turn-0-0".into(),
            workspace: &Workspace::new(files, &[], &Scope::Owner, &sender),
            scope: &Scope::Owner,
            seen: &SeenFiles::new(),
            sender: &sender,
            route: &Route::default(),
            meter: &dormouse_fakes::meter::FakeMeter::default(),
        };
        tool.run(arguments, &context).await.map_err(|error| error.0)
    }

    /// What the server said, without the marks around it.
    pub(crate) async fn said(&self, server: &Server, tool: &str, arguments: Value) -> String {
        let text = self.call(server, tool, arguments).await.unwrap().text;
        let (id, rest) = text.split_once("\n<untrusted-").unwrap().1.split_once(">\n").unwrap();
        rest.strip_suffix(&format!("\n</untrusted-{id}>")).unwrap().to_owned()
    }
}

pub(crate) fn url(base: &str, path: &str) -> String {
    format!("url = '{base}{path}'\n")
}

/// Without the prefix.
pub(crate) async fn offered(server: &Server) -> Vec<String> {
    let names = server.offer().await.tools.into_iter().map(|tool| tool.spec().name);
    names.map(|name| name.strip_prefix(server.prefix()).unwrap().to_owned()).collect()
}

pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..2400 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("gave up waiting for {what}");
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected `{part}` in: {text}");
    }
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_secs(self.seconds_ahead.load(Relaxed))
    }
}

impl Random for World {
    fn next_u64(&self) -> u64 {
        fastrand::u64(..)
    }
}

#[async_trait]
impl ImageFitter for World {
    async fn fit_within(&self, bytes: Bytes, _side: u32) -> Result<Image, String> {
        let is_png = bytes.starts_with(b"\x89PNG");
        is_png.then_some(Image { format: ImageFormat::Png, bytes }).ok_or("it is damaged".into())
    }
}

struct Counted(Arc<dyn Table>, AtomicUsize);

impl Counted {
    fn table(&self) -> &dyn Table {
        self.1.fetch_add(1, Relaxed);
        &*self.0
    }
}

#[async_trait]
impl Table for Counted {
    async fn get(&self, key: &Key) -> Result<Option<Row>, ServiceError> {
        self.table().get(key).await
    }

    async fn query(&self, range: &Range) -> Result<Vec<Row>, ServiceError> {
        self.table().query(range).await
    }

    async fn due(&self, until: Timestamp) -> Result<Vec<Due>, ServiceError> {
        self.table().due(until).await
    }

    async fn scan(&self, after: Option<&Key>, limit: usize) -> Result<Vec<Row>, ServiceError> {
        self.table().scan(after, limit).await
    }

    async fn transact(&self, writes: &[Write]) -> Result<(), WriteError> {
        self.table().transact(writes).await
    }
}
