//! `dormouse --stack NAME chat`.

use std::process::Stdio;

use dormouse_core::ports::{Condition, Row, Write};
use dormouse_e2e::{Bot, Kind, PATIENCE, Stack, Target, Terminal, config};
use dormouse_fakes::model::{FakeModel, Gate, Reply, Request, Script};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio::time::timeout;

fn interrupt(child: &Child) {
    kill(Pid::from_raw(child.id().unwrap().try_into().unwrap()), Signal::SIGINT).unwrap();
}

#[tokio::test]
async fn a_script_gets_answers_failures_and_requests_and_can_stop_a_turn() {
    let bot = Bot::start(Kind::Deployed).await;
    let Bot { target, model, .. } = &bot;
    target.configure(&(bot.config() + "[permissions.owner]\nwrite_file = 'ask'\n")).await;

    let mut piped = target.command();
    let mut piped = piped.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    piped.stdin.take().unwrap().write_all(b"first\nsecond\n").await.unwrap();
    assert_eq!(piped.wait_with_output().await.unwrap().stdout, b"pong\npong\n");

    model.push(Reply::call("write_file", json!({ "path": "tea.md", "content": "green" })));
    let asked = target.cli(&["chat", "-m", "save it"]).await;
    assert!(asked.code == Some(3) && asked.stderr.contains("tea.md"), "{asked:?}");
    assert_eq!(target.cli(&["chat", "-m", "/approve"]).await.ok(), "pong\n");
    assert_eq!(target.file("workspace/tea.md").await.unwrap(), b"green");

    model.push(Reply::error(403, "no entry"));
    let failed = target.cli(&["chat", "-m", "again"]).await;
    assert!(failed.code == Some(1) && failed.stderr.contains("model"), "{failed:?}");

    let gate = bot.hold_replies();
    let mut waiting = target.command();
    let mut waiting = waiting.args(["chat", "-m", "wait"]).stderr(Stdio::null()).spawn().unwrap();
    gate.reached().await;
    interrupt(&waiting);
    assert_eq!(timeout(PATIENCE, waiting.wait()).await.unwrap().unwrap().code(), Some(130));
    target.settled().await;
    assert_eq!(target.rows("mail#cli:direct").await.len(), 0);
}

#[tokio::test]
async fn a_script_waits_for_its_subagents() {
    let answer = |request: &Request| match request.messages.len() {
        _ if request.system.contains("You are a subagent") => Reply::text("High tide is at 6."),
        1 => Reply::call("spawn", json!({ "task": "find the tides" })),
        _ if request.mentions("High tide") => Reply::text("Sail at 6."),
        _ => Reply::text("I have asked."),
    };
    let model = FakeModel::bedrock(Script::answer(answer)).await;
    let target = Target::start(Kind::Deployed, &config(&model, &[], "")).await;
    let printed = target.cli(&["chat", "-m", "when do we sail?"]).await.ok();
    assert!(printed.ends_with("Sail at 6.\n"), "{printed}");
}

#[tokio::test]
async fn a_terminal_streams_stops_and_is_reminded() {
    let (bot, gate) = (Bot::start(Kind::Deployed).await, Gate::new());
    let Bot { target, model, .. } = &bot;
    model.push(Reply::text("One moment.").and_call("list_dir", json!({ "path": "." })));
    model.push(Reply::text("one two three four").held_midway(&gate));
    let mut terminal = Terminal::run(&target.command());
    terminal.say("count").await;
    terminal.shows("one two").await;
    gate.release();
    terminal.ends_with("› count\n\nOne moment.\n\n✓ list_dir .\n\none two three four\n\n›").await;

    model.push(Reply::text("five six seven eight").held_midway(&Gate::new()));
    terminal.say("more").await;
    terminal.shows("five six").await;
    terminal.press("\x03");
    terminal.ends_with("\n\nStopped.\n\n›").await;

    let remind = json!({ "action": "add", "message": "Stretch", "verbatim": true, "at": "10s" });
    model.push(Reply::call("cron", remind));
    terminal.say("remind me").await;
    terminal.ends_with("Stretch\n\n›").await;
    assert!(!model.requests().pop().unwrap().mentions("dormouse serve"));
    terminal.leave("\x04").await;
}

#[tokio::test]
async fn another_machine_takes_no_reply_but_only_what_has_lain_unasked_for() {
    let bot = Bot::start(Kind::Deployed).await;
    let (target, other_home) = (&bot.target, tempfile::tempdir().unwrap());
    let elsewhere = async || {
        let home = other_home.path().to_str().unwrap();
        let ran = target.cli(&["--home", home, "chat", "-m", "ping"]).await;
        assert_eq!(ran.stdout, "pong\n");
        ran.stderr
    };
    let gate = Gate::new();
    bot.model.push(Reply::text("for the laptop").held(&gate));
    let mut laptop = target.command().args(["chat", "-m", "hello"]).spawn().unwrap();
    gate.reached().await;
    laptop.kill().await.unwrap();
    gate.release();
    target.settled().await;

    // The reply grows old, beside something that nobody asked for.
    let [reply] = target.rows("mail#cli:direct").await.try_into().unwrap();
    let mut mail: Value = serde_json::from_str(&reply.body).unwrap();
    mail["at"] = json!("2020-01-01T00:00:00Z");
    let old = Row { body: mail.to_string(), ..reply.clone() };
    (mail["id"], mail["answers"], mail["text"]) = (json!("job"), json!([]), json!("Stretch"));
    let mut reminder = Row { body: mail.to_string(), ..reply };
    reminder.key.sort = "mail#job".into();
    let writes = [old, reminder].map(|row| Write::Put(row, Condition::Any));
    target.table.transact(&writes).await.unwrap();

    assert_eq!(elsewhere().await, "Stretch\n");
    assert_eq!(target.cli(&["chat", "-m", "back"]).await.stderr, "for the laptop\n");
}

#[tokio::test]
async fn a_stack_that_does_not_answer_is_named_and_keeps_the_message() {
    let target = Target::on(Stack::deploy_without_code()).await;
    let mut chat = target.command();
    let mut chat = chat.args(["chat", "-m", "anyone?"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(chat.stderr.take().unwrap()).lines();
    let warning = timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap().unwrap();
    assert!(warning.contains("has not taken the message up"), "{warning}");
    assert!(target.cli(&["status"]).await.ok().contains("Waiting messages: 1"));
}
