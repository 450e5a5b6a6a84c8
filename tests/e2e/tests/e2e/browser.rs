//! The web app in headless Chromium. Each script in `tests/browser` gets an installation of its
//! own, and directs the fakes around it with lines of JSON on its standard output.

use std::path::Path;
use std::process::Stdio;

use dormouse_e2e::{Kind, OWNER, Target, config};
use dormouse_fakes::model::{FakeModel, Gate, Reply, Request, Script};
use dormouse_fakes::platform::{PlatformFake, Post};
use dormouse_fakes::telegram::TelegramFake;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

const SETTINGS: &str = r#"
[presets.deep]
model = "lab/qwen3-max"
[budget.prices."lab/qwen3"]
input = 100
output = 500
[budget]
daily_usd = 500
[permissions.owner]
write_file = "ask"
"#;

#[tokio::test]
async fn the_page_is_light_and_needs_signing_in() {
    run(Kind::Local, "shell").await;
}

#[tokio::test]
async fn replies_stream_and_can_be_steered() {
    run(Kind::Local, "chat").await;
}

#[tokio::test]
async fn messages_and_files_are_sent_or_kept() {
    run(Kind::Local, "composer").await;
}

#[tokio::test]
async fn the_owner_sees_and_edits_the_agent() {
    run(Kind::Local, "owner").await;
}

#[tokio::test]
async fn no_outside_text_runs_as_script() {
    run(Kind::Local, "injection").await;
}

#[tokio::test]
async fn the_page_works_on_a_stack() {
    run(Kind::Deployed, "deployed").await;
}

async fn run(kind: Kind, script: &str) {
    let mut world = World::start(kind).await;
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../browser/{script}.test.js"));
    let mut node = Command::new("node");
    node.arg("--test-reporter=spec").arg(path).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut node = node.kill_on_drop(true).spawn().expect("Node.js");
    let mut answers = node.stdin.take().unwrap();
    let mut lines = BufReader::new(node.stdout.take().unwrap()).lines();
    while let Some(line) = lines.next_line().await.unwrap() {
        let Some(order) = line.strip_prefix("order ") else {
            println!("{line}");
            continue;
        };
        let answer = world.obey(&serde_json::from_str(order).unwrap()).await;
        answers.write_all(format!("{answer}\n").as_bytes()).await.unwrap();
    }
    assert!(node.wait().await.unwrap().success(), "{script}.test.js failed");
    assert_eq!((world.model.rejections(), world.telegram.violations()), (vec![], vec![]));
}

struct World {
    target: Target,
    model: FakeModel,
    telegram: TelegramFake,
    gates: Vec<Gate>,
}

impl World {
    /// Its model answers `pong` unless a reply has been ordered.
    async fn start(kind: Kind) -> Self {
        let model = FakeModel::openai(Script::answer(|_| Reply::text("pong"))).await;
        let telegram = TelegramFake::start().await;
        let config = config(&model, &[&telegram], OWNER) + SETTINGS;
        Self { target: Target::start(kind, &config).await, model, telegram, gates: vec![] }
    }

    /// The other side of `world.js`.
    async fn obey(&mut self, order: &Value) -> Value {
        let text = |key: &str| order[key].as_str().unwrap();
        match text("do") {
            "link" => return json!(self.target.sign_in_link().await),
            "reply" => return json!(self.reply(order)),
            "request" => return describe(&self.model.requests().pop().unwrap()),
            "read" => return json!(self.target.file(text("path")).await.map(lossy)),
            "write" => self.target.put_file(text("path"), text("text")).await,
            "release" => self.gates[order["gate"].as_u64().unwrap() as usize].release(),
            "settle" => self.target.settled().await,
            "telegram" => {
                let from = [OWNER, "grace"].into_iter().find(|name| *name == text("from"));
                self.target.post(&self.telegram, &Post::direct(from.unwrap(), text("text"))).await;
            }
            other => panic!("there is no order {other}"),
        }
        Value::Null
    }

    /// Gives the number of the gate that holds it midway, which is open unless it is `held`.
    fn reply(&mut self, order: &Value) -> usize {
        let mut reply = Reply::text(order["text"].as_str().unwrap_or_default());
        if let Some(reasoning) = order["reasoning"].as_str() {
            reply = reply.with_reasoning(reasoning);
        }
        if let Some(tool) = order["call"].as_str() {
            reply = reply.and_call(tool, order["arguments"].clone());
        }
        let gate = Gate::new();
        if order["held"] != true {
            gate.release();
        }
        self.model.push(reply.held_midway(&gate));
        self.gates.push(gate);
        self.gates.len() - 1
    }
}

fn describe(request: &Request) -> Value {
    json!({ "model": request.model, "body": request.body, "images": request.images().len() })
}

fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}
