//! `export`, `restore`, `workspace` and `config pull`, between a home and a stack.

use std::fs;
use std::path::Path;

use dormouse_core::ports::{Condition, Row, Write};
use dormouse_e2e::{Bot, Kind, Target, eventually};
use dormouse_fakes::model::Reply;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

/// Moves the bot to a new installation, where its config is then set.
async fn move_to(kind: Kind, bot: &mut Bot, archive: &str) {
    bot.target.cli(&["export", "--force", archive]).await.ok();
    let new = Target::start(kind, "[agent]\ntimezone = 'Asia/Tokyo'\n").await;
    new.cli(&["open"]).await.ok();
    let restored = new.cli(&["restore", archive]).await.ok();
    assert!(restored.contains("owners") && restored.contains("telegram"), "{restored}");
    for partition in [&format!("session#{}", bot.session()), "chore#owner", "usage"] {
        assert_eq!(new.rows(partition).await, bot.target.rows(partition).await);
    }
    assert_eq!(new.file("workspace/猫 a+b.md").await.unwrap(), [0, 255]);
    assert!(new.cli(&["restore", archive]).await.stderr.contains("is in use"));
    new.cli(&["restore", "--force", archive]).await.ok();
    bot.target = new;
    bot.target.configure(&bot.config()).await;
}

#[tokio::test]
async fn an_agent_moves_to_a_stack_and_back_and_its_job_fires_in_each() {
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("agent.tar.gz");
    let mut bot = Bot::start(Kind::Local).await;
    let job =
        json!({ "action": "add", "message": "Stretch", "verbatim": true, "every_seconds": 86_400 });
    bot.model.push(Reply::call("cron", job));
    bot.say("my cat is Turnip").await;
    bot.replies().await;
    // Too long for a row, so it is a blob.
    let message = json!({ "id": "1", "text": "walrus ".repeat(10_000) });
    bot.target.browser().await.ok(Method::POST, "app/chat/messages?id=web:zoo", message).await;
    bot.replies().await;
    let web_chat = async |bot: &Bot| {
        bot.target.browser().await.get("app/chat?id=web:zoo").await["items"].to_string()
    };
    let shown = web_chat(&bot).await;
    assert!(shown.contains("walrus walrus") && shown.contains("pong"));
    bot.target.put_file("workspace/猫 a+b.md", [0, 255]).await;

    for (kind, fired) in [(Kind::Deployed, 1), (Kind::Local, 2)] {
        move_to(kind, &mut bot, archive.to_str().unwrap()).await;
        assert!(web_chat(&bot).await == shown);
        // As if a day had passed.
        let rows = bot.target.rows("chore#owner").await;
        let row = rows.into_iter().find(|row| row.body.contains("Stretch")).unwrap();
        let mut body: Value = serde_json::from_str(&row.body).unwrap();
        let due = Timestamp::from_second(Timestamp::now().as_second() - 60).unwrap();
        body["next"] = due.to_string().into();
        let row = Row { body: body.to_string(), due: row.due.and(Some(due)), ..row };
        bot.target.table.transact(&[Write::Put(row, Condition::Any)]).await.unwrap();
        let count = async || bot.replies().await.iter().filter(|it| *it == "Stretch").count();
        eventually("the job", async || (count().await == fired).then_some(())).await;

        bot.say("what is my cat called?").await;
        assert_eq!(bot.replies().await.pop().unwrap(), "pong");
        assert!(bot.model.requests().pop().unwrap().mentions("Turnip"));
    }
}

#[tokio::test]
async fn push_and_pull_never_overwrite_a_newer_edit() {
    let stack = Target::start(Kind::Deployed, "[providers.openai]\napi_key = 'hush'\n").await;
    let home = tempfile::tempdir().unwrap();
    let run = async |words: &str| {
        let home = ["--home", home.path().to_str().unwrap()];
        stack.cli(&Vec::from_iter(home.into_iter().chain(words.split(' ')))).await
    };
    let at = |path: &str| home.path().join(path);
    let write = |path: &str, text: &str| {
        fs::create_dir_all(at(path).parent().unwrap()).unwrap();
        fs::write(at(path), text).unwrap();
    };
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    let both = async |name: &str| {
        let path = format!("workspace/{name}");
        let there = stack.file(&path).await.map(|bytes| String::from_utf8(bytes).unwrap());
        [fs::read_to_string(at(&path)).ok(), there].map(Option::unwrap_or_default)
    };

    for name in ["here", "there", "both", "gone", ".git/config"] {
        write(&format!("workspace/{name}"), "first");
    }
    write("agent/SOUL.md", "kind");
    assert!(run("workspace push --dry-run").await.ok().contains("Would copy 4 files"));
    assert!(run("workspace push").await.ok().contains("Pushed 4 files"));
    assert_eq!(stack.files("agent").await, [""; 0]);
    run("workspace push --scope agent").await.ok();
    assert_eq!(stack.files("agent").await, ["agent/SOUL.md"]);
    stack.put_file("scopes/group.slack.!c1/USER.md", "us").await;
    run("workspace pull --scope group:slack:C1").await.ok();
    assert_eq!(read(&at("scopes/group.slack.!c1/USER.md")), "us");

    for name in ["here", "both"] {
        write(&format!("workspace/{name}"), "mine");
    }
    for name in ["there", "both"] {
        stack.put_file(&format!("workspace/{name}"), "its").await;
    }
    fs::remove_file(at("workspace/gone")).unwrap();
    let pushed = run("workspace push").await;
    assert!(pushed.code == Some(1) && pushed.stdout.contains("CONFLICT  both"), "{pushed:?}");
    assert_eq!([both("here").await, both("there").await], [["mine", "mine"], ["first", "its"]]);
    assert_eq!(run("workspace pull").await.code, Some(1));
    assert_eq!([both("there").await, both("both").await], [["its", "its"], ["mine", "its"]]);
    assert_eq!(both("gone").await, ["", "first"]);
    let settled = run("workspace push --delete --overwrite both").await.ok();
    assert_eq!([both("both").await, both("gone").await], [["mine", "mine"], ["", ""]]);
    let saved = settled.split("saved: ").nth(1).unwrap().split(')').next().unwrap();
    assert_eq!(read(Path::new(saved)), "its");

    // What a restore brings back is no newer edit.
    let archive = at("agent.tar.gz").display().to_string();
    run(&format!("export {archive}")).await.ok();
    write("workspace/here", "latest");
    run("workspace push").await.ok();
    run(&format!("restore --force {archive}")).await.ok();
    assert!(run("workspace pull").await.stdout.contains("CONFLICT  here"));
    assert_eq!(both("here").await, ["latest", "mine"]);

    let (config, deployed) = (at("config.toml"), stack.file("config.toml").await);
    assert!(!run("config pull").await.ok().contains("hush") && !read(&config).contains("hush"));
    run("config push").await.ok();
    assert_eq!(stack.file("config.toml").await, deployed);
    let edited = read(&config) + "[agent]\nmax_iterations = 7\n";
    write("config.toml", &edited);
    assert!(run("config pull").await.stderr.contains("agent.max_iterations"));
    assert_eq!(read(&config), edited);
    let forced = run("config pull --force").await.ok();
    let copy = forced.split("was is ").nth(1).unwrap().split(".\n").next().unwrap();
    assert!(read(Path::new(copy)) == edited && !read(&config).contains("max_iterations"));
}
