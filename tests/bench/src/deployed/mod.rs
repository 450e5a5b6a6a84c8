//! The functions on the emulator: their start, memory and calls, and the bill that those make.

mod bill;
mod start;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dormouse_core::ports::{Condition, Key, QueueMessage, Row, Write};
use dormouse_e2e::{Bot, Call, Kind, Tap, template};
use dormouse_fakes::model::{Gate, Reply};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::sleep;

use self::bill::{Meter, Till, Usage};
use crate::process::peak_mib;
use crate::report::{millis, row, table, verdict};

/// Added to each call, so that calls which do not wait for each other are seen to overlap.
const LATENCY: Duration = Duration::from_millis(40);
const TURNS_A_MONTH: f64 = 3000.0;
const TURN: Duration = Duration::from_secs(10);
const MINUTES_A_MONTH: f64 = 30.0 * 24.0 * 60.0;
/// Lambda keeps five long polls of 20 seconds open.
const POLLS_A_MINUTE: f64 = 15.0;
/// Assumed, since the emulator's speed says nothing of AWS's.
const SHORT_INVOCATION_SECONDS: f64 = 0.1;
/// The same, for one round trip.
const TICK_SECONDS: f64 = 0.05;
/// After this, secrets are read again. Turns that are spread over a month always find them old.
const SECRETS_AGE: Duration = Duration::from_secs(31);

struct Rig {
    bot: Bot,
    agent: Tap,
    webhook: Tap,
    till: Till,
}

/// The calls for one doorbell.
struct Visit {
    agent: Vec<Call>,
    webhook: Vec<Call>,
    model_called: Instant,
    usage: Usage,
}

pub async fn run() {
    let starts = ["webhook", "agent"].map(|it| millis(start::until_first_poll(it)));
    let mut visits = Vec::new();
    for (messages, skills) in [(10, 5), (10, 50), (10_000, 5)] {
        visits.push(Rig::new(messages, skills).await.warm_turn().await);
    }
    let mut rig = Rig::new(10_000, 50).await;
    visits.push(rig.warm_turn().await);
    let peaks = ["webhook", "agent"].map(|it| peak_mib(rig.bot.target.stack().processes(it)[0]));
    let (month, idle, waiting) = rig.month().await;
    rig.bot.target.configure(&(rig.bot.config() + "streaming = false\n")).await;
    rig.warm_turn().await;
    let unstreamed = rig.turn(TURN).await;

    table("On the emulator", &["Measure", "Figure", "Target", "Holds"]);
    let at_most = |name: &str, figure: f64, digits: usize, unit: &str, target: f64| {
        let shown = format!("{figure:.digits$}{unit}");
        row(&[name, &shown, &format!("{target}{unit}"), verdict(figure <= target)]);
    };
    let most = |of: fn(&Visit) -> usize| visits.iter().map(of).max().unwrap() as f64;
    at_most("Webhook: start to first poll", starts[0], 1, " ms", 10.0);
    at_most("Webhook: peak memory", peaks[0], 1, " MiB", 20.0);
    at_most("Webhook: calls before the 200, warm", most(|it| it.webhook.len()), 0, "", 3.0);
    at_most("Agent: start to first poll", starts[1], 1, " ms", 25.0);
    at_most("Agent: peak memory on plain turns", peaks[1], 1, " MiB", 48.0);
    at_most("Round trips before the model, warm", most(Visit::round_trips), 0, "", 4.0);
    let stored = ["10 messages, 5 skills", "10, 50", "10,000, 5", "10,000, 50"];
    for (stored, visit) in stored.iter().zip(&visits) {
        at_most(&format!("Agent's requests at {stored}"), visit.requests() as f64, 0, "", 16.0);
    }
    for (name, visit) in [("streams", &waiting), ("does not stream", &unstreamed)] {
        let requests = visit.agent.iter().filter(|call| call.service != "ssm").count() as f64;
        at_most(&format!("Agent's requests in a turn of 10 s that {name}"), requests, 0, "", 26.0);
    }
    at_most("A month of 3,000 such turns, nothing free", month.dollars(), 2, " USD", 1.0);
    at_most("An idle month, with what is always free", idle.dollars_beyond_free(), 3, " USD", 0.05);

    table("The agent's calls in the turn that streams", &["Call", "Times"]);
    let mut calls = BTreeMap::<_, usize>::new();
    for call in &waiting.agent {
        let kind = if call.is_poll() { ", for control commands" } else { "" };
        *calls.entry(format!("{} {}{kind}", call.service, call.action)).or_default() += 1;
    }
    calls.iter().for_each(|(name, times)| row(&[name, &times.to_string()]));

    table("The bill", &["Meter", "USD a million", "Idle", "With 3,000 turns", "USD"]);
    for (meter, used) in &month.0 {
        let (name, price, _) = meter.terms();
        let amounts = [idle.0.get(meter).unwrap_or(&0.0), used].map(|it| format!("{it:.0}"));
        let dollars = format!("{:.3}", meter.dollars(*used));
        row(&[name, &format!("{price:.3}"), &amounts[0], &amounts[1], &dollars]);
    }
    let totals = [&idle, &month].map(|usage| format!("{:.2} USD", usage.dollars()));
    row(&["In all, nothing free", "", &totals[0], &totals[1], ""]);
}

impl Rig {
    async fn new(messages: u64, skills: usize) -> Self {
        let bot = Bot::start(Kind::Deployed).await;
        let stack = bot.target.stack();
        let (agent, webhook) =
            (stack.tap("agent", LATENCY).await, stack.tap("telegram", LATENCY).await);
        stack.stop_tick().await;
        stack.restart_functions().await;
        bot.store_history(messages).await;
        bot.furnish(skills).await;
        Self { bot, agent, webhook, till: Till::default() }
    }

    /// The first after two others that has no secrets to read again.
    async fn warm_turn(&mut self) -> Visit {
        self.turn(Duration::ZERO).await;
        self.turn(Duration::ZERO).await;
        loop {
            let visit = self.turn(Duration::ZERO).await;
            if visit.agent.iter().chain(&visit.webhook).all(|call| call.service != "ssm") {
                return visit;
            }
        }
    }

    async fn turn(&mut self, wait: Duration) -> Visit {
        let gate = Gate::new();
        let reply = Reply::text("Hazelnuts, berries and insects. ".repeat(10));
        // A long turn waits in mid-reply, so that its first words are shown meanwhile.
        let reply = if wait.is_zero() { reply.held(&gate) } else { reply.held_midway(&gate) };
        self.bot.model.push(reply);
        self.begin().await;
        self.bot.say("What do dormice eat in the autumn?").await;
        gate.reached().await;
        let model_called = Instant::now();
        sleep(wait).await;
        gate.release();
        self.bot.replies().await;
        self.end(model_called).await
    }

    async fn begin(&self) {
        self.bot.quiet().await;
        self.agent.take();
    }

    async fn end(&mut self, model_called: Instant) -> Visit {
        self.bot.quiet().await;
        let (agent, webhook) = (self.agent.take(), self.webhook.take());
        let usage = self.till.count(&[&*agent, &*webhook].concat());
        Visit { agent, webhook, model_called, usage }
    }

    async fn ring(&mut self, doorbell: Value) -> Usage {
        self.begin().await;
        let (group, dedup_id) = ("bench".to_owned(), fastrand::u64(..).to_string());
        let message = QueueMessage { group, dedup_id, body: doorbell.to_string() };
        self.bot.target.queue.send(&message).await.unwrap();
        self.end(Instant::now()).await.usage
    }

    /// The owner's, with no tasks, brought forward.
    async fn heartbeat(&mut self) -> Usage {
        let (table, key) = (&self.bot.target.table, Key::new("chore#owner", "job#heartbeat"));
        let row = table.get(&key).await.unwrap().expect("a heartbeat");
        let mut job: Value = serde_json::from_str(&row.body).unwrap();
        job["next"] = json!(Timestamp::now() - SignedDuration::from_secs(1));
        table
            .transact(&[Write::Put(Row { body: job.to_string(), ..row }, Condition::Any)])
            .await
            .unwrap();
        let usage = self
            .ring(json!({ "v": 1, "kind": "chore", "partition": key.partition, "sort": key.sort }))
            .await;
        assert!(usage.0.contains_key(&Meter::TableWrites), "the heartbeat did not move on");
        usage
    }

    /// A busy month, an idle one, and the turn that the first is made of.
    async fn month(&mut self) -> (Usage, Usage, Visit) {
        let template = template();
        let agent = template["Parameters"]["AgentMemory"]["Default"].as_f64().unwrap();
        let webhook = template["Globals"]["Function"]["MemorySize"].as_f64().unwrap();
        // Lambda itself receives and deletes each doorbell.
        let doorbell = |seconds| Usage::invocation(seconds, agent) + Usage::of(Meter::Queue, 2.0);
        let rung = |seconds| doorbell(seconds) + Usage::of(Meter::Queue, 1.0);

        let tick = self.ring(json!({ "v": 1, "kind": "tick" })).await;
        let minute = tick
            + rung(TICK_SECONDS)
            + Usage::of(Meter::Scheduler, 1.0)
            + Usage::of(Meter::Queue, POLLS_A_MINUTE);
        sleep(SECRETS_AGE).await;
        let heartbeat = self.heartbeat().await + rung(SHORT_INVOCATION_SECONDS);
        let idle = minute * MINUTES_A_MONTH + heartbeat * (MINUTES_A_MONTH / 30.0);

        sleep(SECRETS_AGE).await;
        let visit = self.turn(TURN).await;
        let turn = visit.usage.clone()
            + doorbell(TURN.as_secs_f64())
            + Usage::invocation(SHORT_INVOCATION_SECONDS, webhook);
        (idle.clone() + turn * TURNS_A_MONTH, idle, visit)
    }
}

impl Visit {
    fn requests(&self) -> usize {
        self.agent.iter().filter(|call| !call.is_poll()).count()
    }

    /// The longest chain of calls of which each began after the last had ended.
    fn round_trips(&self) -> usize {
        let mut chains: Vec<(Instant, usize)> = Vec::new();
        for call in self.agent.iter().filter(|call| call.ended <= self.model_called) {
            let before = chains.iter().filter(|(ended, _)| *ended <= call.began);
            chains.push((call.ended, 1 + before.map(|(_, length)| *length).max().unwrap_or(0)));
        }
        chains.into_iter().map(|(_, length)| length).max().unwrap_or(0)
    }
}
