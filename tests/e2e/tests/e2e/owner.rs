//! The owner's view, through its routes and with the web function's own rights.

use dormouse_e2e::{Bot, Browser, Kind, OWNER, eventually, on_both};
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use reqwest::Method;
use serde_json::{Value, json};

on_both!(
    files_are_edited_in_any_layer_and_a_dream_is_undone,
    people_are_paired_and_their_jobs_turns_and_spend_are_shown,
);

const MEMORY: &str = "app/file?scope=owner&path=memory/MEMORY.md";

async fn code(browser: &Browser, method: Method, path: &str, body: Value) -> (u16, String) {
    let (status, answer) = browser.send(method, path, body).await;
    (status, answer["error"]["code"].as_str().unwrap_or_default().to_owned())
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

async fn files_are_edited_in_any_layer_and_a_dream_is_undone(kind: Kind) {
    let bot = Bot::start(kind).await;
    let Bot { target, model, .. } = &bot;
    let browser = target.browser().await;
    let soul = browser.get("app/file?scope=agent&path=SOUL.md").await;
    assert_eq!(soul["layer"], "builtin");
    let edit = json!({ "text": "Speak like a pirate.", "version": soul["version"] });
    browser.ok(Method::PUT, "app/file?scope=agent&path=SOUL.md", edit).await;
    target.put_file("workspace/memory/MEMORY.md", "\u{feff}- tea\r\n").await;
    let seen = browser.get(MEMORY).await;
    let edit = |text| json!({ "text": text, "version": seen["version"] });
    browser.ok(Method::PUT, MEMORY, edit("- tea\n- 茶\n")).await;
    assert_eq!(code(&browser, Method::PUT, MEMORY, edit("lost")).await, (409, "conflict".into()));
    let stored = target.file("workspace/memory/MEMORY.md").await.unwrap();
    assert_eq!(stored, "\u{feff}- tea\r\n- 茶\r\n".as_bytes());

    bot.say("my locker is 4711").await;
    bot.replies().await;
    let prompt = model.requests().pop().unwrap().system;
    assert!(prompt.contains("like a pirate") && prompt.contains("- 茶"));
    let add = json!({ "path": "memory/MEMORY.md", "old_text": "", "new_text": "- locker 4711" });
    model.push(Reply::text("ADD memory/MEMORY.md: locker 4711"));
    model.push(Reply::call("edit_file", add));
    for command in ["/dream", "/new"] {
        bot.say(command).await;
        bot.replies().await;
    }
    let dreams = browser.get("app/dreams?scope=owner").await;
    assert_eq!(dreams["dreams"][0]["changes"][0]["diff"], "@@ -2 +2,2 @@\n - 茶\n+- locker 4711\n");
    browser.ok(Method::POST, "app/dreams/undo?scope=owner&number=1", Value::Null).await;
    let memory = browser.get(MEMORY).await;
    assert_eq!(memory["text"], "- tea\n- 茶\n");
    let listed = browser.get("app/files?scope=owner&path=memory").await;
    assert_eq!(
        column(&listed["entries"], "path"),
        json!(["memory/HISTORY.md", "memory/MEMORY.md"])
    );

    let skill = "app/file?scope=group.telegram.-7&path=skills/tea/SKILL.md";
    let (status, refusal) = browser.send(Method::PUT, skill, json!({ "text": "Boil." })).await;
    assert!(status == 400 && refusal.to_string().contains("front matter"), "{refusal}");
    browser.ok(Method::PUT, skill, json!({ "text": "---\ndescription: Tea\n---\nBoil." })).await;
    assert_eq!(browser.get("app/scopes").await["scopes"][2]["platform_id"], "-7");
    let has_tea = async || {
        let skills = browser.get("app/skills?scope=group.telegram.-7").await;
        column(&skills["skills"], "name").as_array().unwrap().contains(&json!("tea"))
    };
    assert!(has_tea().await);
    browser.ok(Method::DELETE, skill, Value::Null).await;
    assert!(!has_tea().await);

    target.put_file("workspace/a page.html", "<script>alert(1)</script>").await;
    let page = browser.request(Method::GET, "app/download?scope=owner&path=a+page.html");
    let page = page.send().await.unwrap();
    assert_eq!(page.headers()["content-type"], "application/octet-stream");
    assert_eq!(page.text().await.unwrap(), "<script>alert(1)</script>");
    for (path, status) in [
        ("app/download?scope=owner&path=../config.toml", 400),
        ("app/download?scope=blobs&path=a", 400),
        ("app/download?scope=owner&path=config.toml", 404),
        ("app/file?path=SOUL.md", 400),
        ("app/spend?days=0", 400),
        ("app/turn?id=", 404),
    ] {
        assert_eq!(code(&browser, Method::GET, path, Value::Null).await.0, status, "{path}");
    }
}

async fn people_are_paired_and_their_jobs_turns_and_spend_are_shown(kind: Kind) {
    let bot = Bot::start(kind).await;
    let Bot { target, model, telegram, .. } = &bot;
    let browser = target.browser().await;
    let say = async |post: Post| {
        target.post(telegram, &post).await;
        target.settled().await;
    };
    say(Post::direct("Eve", "let me in")).await;
    let request = browser.get("app/pairing").await["requests"][0].take();
    assert_eq!([&request["name"], &request["kind"]], ["Eve", "person"]);
    let decision = json!({ "channel": "telegram", "code": request["code"], "approved": true });
    browser.ok(Method::POST, "app/pairing/decide", decision).await;

    let add = json!({ "action": "add", "message": "Stretch", "every_seconds": 3600 });
    model.push(Reply::call("cron", add));
    say(Post::direct("Eve", "remind me")).await;
    say(Post::mention(OWNER, Place::Group(1), "hello")).await;
    say(Post::direct(OWNER, "and to you")).await;
    let scopes = browser.get("app/scopes").await["scopes"].take();
    assert_eq!(column(&scopes, "name"), json!([null, null, "Eve", "team-1"]));
    let eve = format!("person.telegram.{}", telegram.user_id("Eve"));

    let job = async || browser.get("app/jobs").await["jobs"][0].clone();
    let id = job().await["id"].take();
    let change = format!("app/jobs/change?scope={eve}&id={}", id.as_str().unwrap());
    for (action, paused, text) in [
        ("pause", json!("asked"), json!("Stretch")),
        ("resume", Value::Null, json!("Stretch")),
        ("remove", Value::Null, Value::Null),
    ] {
        browser.ok(Method::POST, &change, json!({ "action": action })).await;
        let job = job().await;
        assert_eq!([&job["paused"], &job["text"]], [&paused, &text]);
    }

    let all = async || Some(browser.get("app/turns").await["turns"].take());
    let turns =
        eventually("three turns", async || all().await.filter(|it| it[2].is_object())).await;
    assert_eq!(column(&turns, "opening"), json!(["and to you", null, null]));
    let turn = browser.get(&format!("app/turn?id={}", turns[2]["id"].as_str().unwrap())).await;
    let events = turn["events"].as_array().unwrap().iter().filter(|it| it["kind"] != "state");
    assert_eq!(column(&events.cloned().collect(), "kind"), json!(["model", "tool", "model"]));
    let spend = browser.get("app/spend?days=2").await;
    let hers = spend["scopes"].as_array().unwrap().iter().find(|it| it["name"] == eve).unwrap();
    assert_eq!([&hers["usage"], &hers["amount"]], [&turn["usage"], &turn["amount"]]);
    assert_eq!(spend["days"].as_array().unwrap().len(), 2);
    assert_eq!(spend["total"]["calls"], 4);

    let grant = browser.get("app/pairing").await["grants"][0].take();
    browser.ok(Method::POST, "app/pairing/revoke", grant).await;
    say(Post::direct("Eve", "still there?")).await;
    assert_eq!(model.requests().len(), 4);
}
