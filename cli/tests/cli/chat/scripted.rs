//! `chat -m`, and chat with its input from a pipe.

use std::fs::{self, File};
use std::process::{Output, Stdio};

use dormouse_fakes::model::{FakeModel, Gate, Reply, Script};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;
use tokio::process::Child;
use tokio::time::timeout;

use crate::support::{ALL_CLEAR, Bot, PATIENCE, Ran, run};

pub(super) fn start(bot: &Bot, message: &str) -> Child {
    let mut command = bot.home.command();
    command.args(["chat", "-m", message]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// A run whose model call never ends.
async fn hang(bot: &Bot) -> Child {
    let gate = Gate::new();
    bot.model.push(Reply::text("never").held(&gate));
    let child = start(bot, "first");
    gate.reached().await;
    child
}

/// The exit code, stdout and stderr.
pub(super) async fn end(child: Child) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } =
        timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

pub(super) fn ended(code: i32, stdout: &str, stderr: &str) -> (Option<i32>, String, String) {
    (Some(code), stdout.to_owned(), stderr.to_owned())
}

async fn pipe(bot: &Bot, input: impl AsRef<[u8]>) -> Ran {
    let path = bot.home.path().join("input");
    fs::write(&path, input).unwrap();
    run(bot.home.command().stdin(File::open(path).unwrap())).await
}

#[tokio::test]
async fn stdout_holds_the_reply_alone_and_no_control_sequence() {
    let bot = Bot::new().await;
    let fact = json!({"path": "memory/MEMORY.md", "old_text": "", "new_text": "- Likes oolong"});
    let remark = Reply::text("One moment.").and_call("edit_file", fact);
    bot.model.push(remark.and_call("message", json!({"content": "By the way"})));
    bot.model.push(Reply::text("**Noted**\x1b]0;title\x07 日程\x1b[2J"));
    assert_eq!(end(start(&bot, "- oolong")).await, ended(0, "**Noted** 日程\n", "By the way\n"));

    assert_eq!(end(start(&bot, "ping")).await, ended(0, "pong\n", ""));
    assert!(bot.model.requests()[2].system.contains("- Likes oolong"));
}

#[tokio::test]
async fn a_session_is_named_by_its_key_or_a_bare_name() {
    let bot = Bot::new().await;
    for (arguments, remembers) in [
        (["chat", "-s", "work", "-m", "my locker"].as_slice(), true),
        (&["agent", "-s", "cli:work", "-m", "hi"], true),
        (&["-m", "hi"], false),
        (&["-m", "my locker"], true),
        (&["-s", "cli:direct", "-m", "hi"], true),
    ] {
        assert_eq!(bot.home.run(arguments).await.stdout, "pong\n");
        assert_eq!(bot.model.requests().pop().unwrap().mentions("my locker"), remembers);
    }
}

#[tokio::test]
async fn a_failure_is_one_sentence_on_stderr() {
    let bot = Bot::new().await;
    bot.model.push(Reply::error(401, "bad key"));
    let (code, stdout, stderr) = end(start(&bot, "ping")).await;
    assert_eq!((code, stdout.as_str(), stderr.lines().count()), (Some(1), "", 1));
    assert!(stderr.contains("api_key"), "{stderr}");
}

#[tokio::test]
async fn bad_input_is_explained_and_reaches_no_model() {
    let bot = Bot::new().await;
    for (ran, cause) in [
        (bot.home.run(&["chat", "-m", " \n"]).await, "the message is empty"),
        (bot.home.run(&["chat", "-s", "cli:", "-m", "hi"]).await, "not a session key"),
        (pipe(&bot, b"\ncaf\xe9\n").await, "line 2 of the input: it is not UTF-8"),
        (pipe(&bot, b"\xff\xfeh\0i\0\n\0").await, "not UTF-8"),
        (pipe(&bot, "a".repeat(400_000)).await, "over the limit of 300 KiB"),
        (pipe(&bot, "a".repeat(2_000_000)).await, "over 1 MiB"),
    ] {
        assert!(
            ran.code != Some(0) && ran.stdout.is_empty() && ran.stderr.contains(cause),
            "{ran:?}"
        );
    }
    assert!(bot.model.requests().is_empty());
}

#[tokio::test]
async fn each_piped_line_is_a_message() {
    let bot = Bot::new().await;
    bot.model.push(Reply::error(401, "bad key"));
    let ran = pipe(&bot, "\u{feff}/new\r\none\r\n\r\ntwo\r\n/exit\r\nthree").await;
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), "New conversation started.\npong\n"));
    assert_eq!(bot.model.requests().len(), 2);
}

#[tokio::test]
async fn ctrl_c_stops_the_turn_for_good() {
    let bot = Bot::new().await;
    let child = hang(&bot).await;
    kill(Pid::from_raw(child.id().unwrap().try_into().unwrap()), Signal::SIGINT).unwrap();
    assert_eq!(end(child).await, ended(130, "", "Stopped.\n"));
    assert_eq!(bot.home.run(&["status"]).await.stdout, ALL_CLEAR);
}

#[tokio::test]
async fn a_turn_that_another_terminal_stops_is_a_failure() {
    let bot = Bot::new().await;
    let child = hang(&bot).await;
    assert_eq!(end(start(&bot, "/stop")).await, ended(0, "Stopped.\n", ""));
    let (code, stdout, _) = end(child).await;
    assert_eq!((code, stdout.as_str()), (Some(1), ""));
}

#[tokio::test]
async fn a_reader_that_has_gone_ends_the_run_quietly() {
    let bot = Bot::new().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = bot.home.command();
    let child = command.args(["-m", "ping"]).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(end(child).await, ended(141, "", ""));
}

#[tokio::test]
async fn the_answer_to_a_killed_run_goes_to_the_next_runs_stderr() {
    let bot = Bot::new().await;
    hang(&bot).await.kill().await.unwrap();
    bot.model.push(Reply::text("about the first"));
    assert_eq!(end(start(&bot, "second")).await, ended(0, "pong\n", "about the first\n"));
}

#[tokio::test]
async fn a_reply_that_serve_finished_waits_to_be_read_once() {
    let bot = Bot::new().await;
    let _serve = bot.home.serve().await;
    hang(&bot).await.kill().await.unwrap();
    bot.model.push(Reply::text("from serve"));
    bot.wait_for_status(ALL_CLEAR).await;
    assert_eq!(end(start(&bot, "ping")).await, ended(0, "pong\n", "from serve\n"));
    assert_eq!(end(start(&bot, "ping")).await, ended(0, "pong\n", ""));
}

#[tokio::test]
async fn runs_that_share_a_session_each_get_their_own_reply() {
    let model = Script::answer(|request| {
        Reply::text(request.last_user_text().lines().find(|line| line.starts_with("word")).unwrap())
    });
    let bot = Bot { model: FakeModel::openai(model).await, ..Bot::new().await };
    bot.home.write_config(&bot.config());
    let _serve = bot.home.serve().await;
    let runs: Vec<_> = (0..5).map(|n| (n, start(&bot, &format!("word {n}")))).collect();
    for (n, child) in runs {
        assert_eq!(end(child).await, ended(0, &format!("word {n}\n"), ""));
    }
}
