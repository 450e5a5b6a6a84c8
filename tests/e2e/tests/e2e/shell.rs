//! `exec` in the real binaries, on a folder and on S3.

use axum::Router;
use axum::routing::get;
use dormouse_e2e::{Bot, Kind, on_both};
use dormouse_fakes::Server;
use dormouse_fakes::github::{GithubFake, README, TOKEN};
use dormouse_fakes::model::Reply;
use serde_json::json;
use tokio::sync::mpsc;

on_both!(the_github_skill_reads_a_private_repository, a_script_cut_off_by_a_crash_is_not_run_again);

fn exec(command: &str) -> serde_json::Value {
    json!({ "command": command })
}

fn results(bot: &Bot) -> Vec<String> {
    let last = bot.model.requests().pop().unwrap();
    last.last_results().iter().map(|result| result.text.clone()).collect()
}

async fn the_github_skill_reads_a_private_repository(kind: Kind) {
    let (bot, github) = (Bot::start(kind).await, GithubFake::start().await);
    bot.target.configure(&(bot.config() + &github.config())).await;
    bot.target.put_file("workspace/data/sales.csv", "tea,2\ntea,3\n").await;
    bot.target.put_file("scopes/person.telegram.9/diary.txt", "not yours").await;
    let script = format!("{{\n{}\n}} | tee github.txt", github.skill_script());
    let files =
        "awk -F, '{n += $2} END {print n}' data/*.csv > sum; mv data old; find . -name '*.csv'";
    let pry = "env; cat ../config.toml /proc/self/environ ../scopes/*/*";
    bot.model.push(
        Reply::call("exec", exec(&script))
            .and_call("exec", exec("again='eval $again'; eval $again"))
            .and_call("exec", exec(files))
            .and_call("exec", exec(pry)),
    );
    bot.say("what is in ada/engine?").await;

    assert_eq!(bot.replies().await, ["pong"]);
    let [read, overflow, files, pried] = results(&bot).try_into().unwrap();
    assert!(read.contains(README) && read.contains("<untrusted-"), "{read}");
    assert!(overflow.contains("recurses too deeply"), "{overflow}");
    assert_eq!(files, "./old/sales.csv\nExit code: 0");
    assert_eq!(bot.target.file("workspace/sum").await.unwrap(), b"5\n");
    assert_eq!(bot.target.file("workspace/data/sales.csv").await, None);
    assert!(pried.contains("GITHUB_TOKEN=stand-in"), "{pried}");
    assert!(!pried.contains("AWS_") && !pried.contains("not yours"), "{pried}");

    assert_eq!(github.heard().authorizations, vec![Some(format!("Bearer {TOKEN}")); 8]);
    let kept = String::from_utf8(bot.target.file("workspace/github.txt").await.unwrap()).unwrap();
    assert!(kept.contains(README));
    let requests = bot.model.requests().into_iter().map(|request| request.body);
    assert!(requests.chain([kept, bot.target.log()]).all(|text| !text.contains(TOKEN)));
}

async fn a_script_cut_off_by_a_crash_is_not_run_again(kind: Kind) {
    let (mut bot, (started, mut starts)) = (Bot::start(kind).await, mpsc::unbounded_channel());
    let beacon = Router::new().route("/", get(async move || started.send(()).unwrap()));
    let beacon = Server::start(beacon).await;
    let host = beacon.url().trim_start_matches("http://");
    bot.target.configure(&format!("{}[network]\nallow_private = ['{host}']\n", bot.config())).await;
    let script = format!("curl {}; sleep 60 && echo done | tee done.txt", beacon.url());
    bot.model.push(Reply::call("exec", json!({ "command": script, "timeout": 120 })));
    bot.say("take a nap").await;

    tokio::time::timeout(dormouse_e2e::PATIENCE, starts.recv()).await.unwrap();
    match kind {
        Kind::Local => bot.target.crash_and_restart().await,
        Kind::Deployed => assert!(bot.target.stack().kill_functions()),
    }

    assert_eq!(bot.replies().await, ["pong"]);
    let [result] = results(&bot).try_into().unwrap();
    assert!(result.to_lowercase().contains("unknown"), "{result}");
    assert!(starts.is_empty(), "the script ran again");
    assert_eq!(bot.target.file("workspace/done.txt").await, None);
}
