//! 10,000 messages from 1,000 people through the webhook, a tenth of them delivered twice.

use std::time::{Duration, Instant};

use dormouse_e2e::{Kind, Target};
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use dormouse_fakes::telegram::TelegramFake;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;

use crate::model::Model;
use crate::process::resident_mib;
use crate::report::{row, table, verdict};

const PEOPLE: usize = 1000;
const ROUNDS: usize = 5;
/// Sent one after the other, so the second may join the turn of the first.
const MESSAGES_A_ROUND: usize = 2;
/// Telegram's own default.
const CONNECTIONS: usize = 40;

#[derive(Deserialize)]
struct Request {
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    content: String,
}

/// Repeats the mark of each message that has not been answered yet.
fn echo(request: &[u8]) -> String {
    let Request { messages } = serde_json::from_slice(request).expect("plain messages");
    let new = messages.rsplit(|message| message.role != "user").next().unwrap_or_default();
    let words = new.iter().flat_map(|message| message.content.split_whitespace());
    Vec::from_iter(words.filter(|word| word.starts_with("mark"))).join(" ")
}

fn mark(person: &str, number: usize) -> String {
    format!("mark{number}{person}")
}

pub async fn run(kind: Kind) {
    let (model, telegram) = (Model::start(Duration::ZERO, echo).await, TelegramFake::start().await);
    let config = format!("{}{}allow_from = ['*']\n", model.config(), telegram.config());
    let target = Target::start(kind, &config).await;
    let people = Vec::from_iter((0..PEOPLE).map(|number| &*format!("p{number}").leak()));
    let (began, mut memory) = (Instant::now(), Vec::new());
    for round in 0..ROUNDS {
        let write = async |(index, &person): (usize, &&'static str)| {
            for number in round * MESSAGES_A_ROUND..(round + 1) * MESSAGES_A_ROUND {
                let delivery =
                    telegram.post(&Post::direct(person, &mark(person, number))).remove(0);
                for _ in 0..if (index + number) % 10 == 0 { 2 } else { 1 } {
                    // As the platform does.
                    while target.deliver("telegram", &delivery).await != 200 {}
                }
            }
        };
        stream::iter(people.iter().enumerate()).for_each_concurrent(CONNECTIONS, write).await;
        drain(&target).await;
        memory.push(format!("{:.0}", resident_mib(target.agent_process())));
    }
    let time = began.elapsed().as_secs_f64();

    let (mut replies, mut wrong) = (0, 0);
    for person in people {
        let seen =
            Vec::from_iter(telegram.seen(Place::Direct(person)).into_iter().map(|it| it.text));
        let sent = Vec::from_iter((0..ROUNDS * MESSAGES_A_ROUND).map(|it| mark(person, it)));
        replies += seen.len();
        if seen.join(" ") != sent.join(" ") {
            wrong += 1;
            eprintln!("{person} was told {seen:?}");
        }
    }
    let messages = PEOPLE * ROUNDS * MESSAGES_A_ROUND;
    table(&format!("Load: {kind:?}"), &["Measure", "Figure"]);
    row(&["Messages, and the turns that answered them", &format!("{messages}, {replies}")]);
    row(&["Time", &format!("{time:.0} s, or {:.0} messages/s", messages as f64 / time)]);
    row(&["Each answered once, in order and in its own chat", verdict(wrong == 0)]);
    row(&["Resident memory after each fifth", &format!("{} MiB", memory.join(", "))]);
    assert_eq!((wrong, telegram.violations()), (0, vec![]));
}

/// With no time limit, unlike a test's wait.
async fn drain(target: &Target) {
    loop {
        if target.queue.depth().await.unwrap() == 0 {
            let due = target.table.due(Timestamp::MAX).await.unwrap();
            if due.iter().all(|due| due.key.partition.starts_with("chore#")) {
                return;
            }
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
