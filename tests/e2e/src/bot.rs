use std::sync::{Arc, Mutex};

use dormouse_core::ids::Scope;
use dormouse_core::ports::{Condition, Key, Row, Write};
use dormouse_fakes::model::{FakeModel, Gate, Reply, Script};
use dormouse_fakes::platform::{Delivery, Place, PlatformFake, Post};
use dormouse_fakes::telegram::TelegramFake;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Kind, Stack, Target, config, eventually};

pub const OWNER: &str = "ada";

/// A Telegram bot on Bedrock, whose model answers `pong` unless a reply has been pushed.
pub struct Bot {
    pub target: Target,
    pub model: FakeModel,
    pub telegram: TelegramFake,
    usual_reply: Arc<Mutex<Reply>>,
}

impl Bot {
    pub async fn start(kind: Kind) -> Self {
        Self::connect(Target::start(kind, "").await).await
    }

    pub async fn on(stack: Stack) -> Self {
        Self::connect(Target::on(stack).await).await
    }

    pub async fn connect(target: Target) -> Self {
        let usual_reply = Arc::new(Mutex::new(Reply::text("pong")));
        let shared = usual_reply.clone();
        let model =
            FakeModel::bedrock(Script::answer(move |_| shared.lock().unwrap().clone())).await;
        let bot = Self { target, model, telegram: TelegramFake::start().await, usual_reply };
        bot.target.configure(&bot.config()).await;
        bot
    }

    /// Holds back every `pong`, however often it is asked for.
    pub fn hold_replies(&self) -> Gate {
        let gate = Gate::new();
        *self.usual_reply.lock().unwrap() = Reply::text("pong").held(&gate);
        gate
    }

    pub fn config(&self) -> String {
        config(&self.model, &[&self.telegram], OWNER)
    }

    pub fn session(&self) -> String {
        format!("telegram:{}", self.telegram.user_id(OWNER))
    }

    /// Not yet delivered.
    pub fn message(&self, text: &str) -> Delivery {
        self.telegram.post(&Post::direct(OWNER, text)).remove(0)
    }

    pub async fn say(&self, text: &str) -> Delivery {
        self.target.post(&self.telegram, &Post::direct(OWNER, text)).await.remove(0)
    }

    /// Every reply so far, once there is no work left.
    pub async fn replies(&self) -> Vec<String> {
        self.target.settled().await;
        assert_eq!((self.model.rejections(), self.telegram.violations()), (vec![], vec![]));
        self.telegram.seen(Place::Direct(OWNER)).into_iter().map(|seen| seen.text).collect()
    }

    /// Has the model make these calls in a turn of its own, and gives what it was told of each.
    pub async fn results_of(&self, calls: Reply) -> Vec<String> {
        self.model.push(calls);
        self.say("go on").await;
        self.replies().await;
        let last = self.model.requests().pop().expect("a request");
        last.last_results().iter().map(|result| result.text.clone()).collect()
    }

    /// Gives the owner's new chat this many messages, of which compaction has left the last 200
    /// in view.
    pub async fn store_history(&self, count: u64) {
        let partition = format!("session#{}", self.session());
        let put = |sort: String, body: Value| {
            let (key, body) = (Key::new(&partition, sort), body.to_string());
            Write::Put(Row { key, version: 1, body, due: None, expires: None }, Condition::Any)
        };
        let text = "A dormouse sleeps through half of the year, curled up in a nest. ".repeat(5);
        let message = |seq| match seq % 2 {
            0 => json!({
                "v": 1, "role": "user", "at": "Fri 2027-01-01 00:00 UTC", "text": text,
                "sender": { "id": self.session(), "owner": true },
            }),
            _ => json!({
                "v": 1, "role": "assistant", "model": self.model.model(), "text": text,
                "usage": { "input": 0, "output": 0, "cache_read": 0, "cache_write": 0 },
            }),
        };
        let head = json!({
            "v": 1, "scope": Scope::Owner, "epoch": 0, "next_seq": count, "writer": "",
            "window_start": count.saturating_sub(200), "written": Timestamp::now(),
        });
        let messages =
            (0..count).map(|seq| put(format!("message#00000000#{seq:012}"), message(seq)));
        for writes in Vec::from_iter(messages.chain([put("head".into(), head)])).chunks(100) {
            self.target.table.transact(writes).await.expect("a table");
        }
    }

    /// Gives the owner a persona, a memory and this many skills, of three files each.
    pub async fn furnish(&self, skills: usize) {
        for name in ["workspace/USER.md", "workspace/memory/MEMORY.md", "agent/SOUL.md"] {
            self.target.put_file(name, "Likes hazelnuts.\n".repeat(20)).await;
        }
        for number in 0..skills {
            let text =
                format!("---\nname: s{number}\ndescription: Does task {number}.\n---\nDo it.");
            for file in ["SKILL.md", "notes.md", "scripts/run.sh"] {
                self.target.put_file(&format!("workspace/skills/s{number}/{file}"), &*text).await;
            }
        }
    }

    pub async fn wait_for_status(&self, text: &str) -> String {
        let shown = async || Some(self.target.cli(&["status"]).await.ok());
        eventually(text, async || shown().await.filter(|status| status.contains(text))).await
    }

    /// Waits until the agent has answered every doorbell.
    pub async fn quiet(&self) {
        let empty = async || (self.target.queue.depth().await.unwrap() == 0).then_some(());
        eventually("an empty queue", empty).await;
    }
}
