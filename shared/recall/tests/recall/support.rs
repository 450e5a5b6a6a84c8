use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use dormouse_core::ids::Scope;
use dormouse_core::ports::{
    Condition, Embedder, Expect, FilePath, Files, ModelError, ModelErrorKind, Table, Write,
};
use dormouse_fakes::meter::FakeMeter;
use dormouse_recall::{Found, Gap, Recall};
use dormouse_sim::{Act, Chaos, World, past};
use jiff::Timestamp;

pub(crate) const OWNER: &Scope = &Scope::Owner;

pub(crate) type Reply = Result<Vec<Vec<f32>>, ModelError>;

/// It knows of bicycles and of soup.
pub(crate) struct Model {
    pub name: &'static str,
    pub takes: Duration,
    /// Changes its reply to some texts.
    pub quirk: fn(&[String], Vec<Vec<f32>>) -> Reply,
    pub embedded: Mutex<Vec<String>>,
}

impl Default for Model {
    fn default() -> Self {
        let (takes, embedded) = (Duration::from_millis(10), Mutex::default());
        Self { name: "lab/embed", takes, quirk: |_, vectors| Ok(vectors), embedded }
    }
}

impl Model {
    /// How many passages it has been given since it was last asked.
    pub(crate) fn passages(&self) -> usize {
        self.embedded.lock().unwrap().drain(..).filter(|text| text.starts_with("User")).count()
    }
}

#[async_trait]
impl Embedder for Model {
    fn name(&self) -> &str {
        self.name
    }

    async fn embed(&self, texts: &[String]) -> Reply {
        tokio::time::sleep(self.takes).await;
        self.embedded.lock().unwrap().extend_from_slice(texts);
        let vector = |text: &String| {
            let has = |words: [&str; 2]| f32::from(words.iter().any(|word| text.contains(word)));
            vec![has(["bike", "bicycle"]), has(["soup", "broth"]), 0.5]
        };
        (self.quirk)(texts, texts.iter().map(vector).collect())
    }
}

pub(crate) fn failure(kind: ModelErrorKind) -> Reply {
    Err(ModelError::new(kind, "the provider's own words"))
}

pub(crate) struct Store(pub World);

impl Store {
    /// The owner has had `turns` turns, a minute apart. Each holds the word `n` and its number.
    pub(crate) fn with(turns: u64) -> Self {
        let store = Self(World::new(Arc::new(Chaos::new(1)), |_| Box::new(|_| Act::say("ok"))));
        (0..turns).for_each(|number| store.say(number, &format!("note n{number}")));
        store
    }

    pub(crate) fn say(&self, number: u64, text: &str) {
        let at = Timestamp::from_second(1_700_000_000 + 60 * number as i64).unwrap();
        past::turn(OWNER, number, at, text, "ok").into_iter().for_each(|it| self.0.table.plant(it));
    }

    /// As a new process would have it.
    pub(crate) fn recall(&self, model: Option<&Arc<Model>>) -> Recall {
        let agent = &self.0.agent;
        let embedder = model.map(|model| model.clone() as _);
        Recall::new(agent.services.table.clone(), agent.files.clone(), embedder)
    }

    pub(crate) async fn index(&self) -> Vec<(FilePath, Bytes)> {
        let mut index = Vec::new();
        for file in self.0.files.list(&FilePath::new("index").unwrap(), 100).await.unwrap() {
            let content = self.0.files.get(&file.path, u64::MAX).await.unwrap().unwrap();
            index.push((file.path, content.bytes));
        }
        index
    }

    /// `None` deletes it.
    pub(crate) async fn replace(&self, path: &FilePath, content: Option<Bytes>) {
        match content {
            Some(content) => drop(self.0.files.put(path, content, Expect::Any).await.unwrap()),
            None => self.0.files.delete(path).await.unwrap(),
        }
    }

    /// In the order of `/forget`.
    pub(crate) async fn forget(&self) {
        for row in self.0.table.rows(|_| true) {
            self.0.table.transact(&[Write::Delete(row.key, Condition::Any)]).await.unwrap();
        }
        for (path, _) in self.index().await {
            self.replace(&path, None).await;
        }
    }

    /// What `work` asks of storage: the first word of each call.
    pub(crate) async fn calls(&self, work: impl Future) -> Vec<String> {
        self.0.chaos.start_trace();
        work.await;
        let verb = |line: &String| line.split_whitespace().nth(1).unwrap().to_owned();
        self.0.chaos.take_trace().iter().map(verb).collect()
    }
}

pub(crate) async fn try_search(recall: &Recall, query: &str) -> Option<Found> {
    recall
        .search(OWNER, &FakeMeter::default(), query, Timestamp::MIN..=Timestamp::MAX, 1)
        .await
        .ok()
}

/// What the user said in the best passage, and how the search fell short.
pub(crate) async fn best(recall: &Recall, query: &str) -> (String, Vec<Gap>) {
    let Found { passages, gaps } = try_search(recall, query).await.unwrap();
    let line = passages.first().and_then(|(_, text)| text.lines().next()).unwrap_or_default();
    (line.trim_start_matches("User: ").to_owned(), gaps)
}

pub(crate) fn wholly(text: &str) -> (String, Vec<Gap>) {
    (text.to_owned(), Vec::new())
}
