//! From nanobot's folder to a chat that carries on, in a chat app and in the web app.

use std::fs;

use dormouse_e2e::{Bot, Kind, on_both};
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use serde_json::json;
use tempfile::TempDir;

on_both!(chats_memory_and_pairings_are_imported_once);

const KEY: &str = "imported-key-0123456789";

async fn chats_memory_and_pairings_are_imported_once(kind: Kind) {
    let (bot, source) = (Bot::start(kind).await, TempDir::new().unwrap());
    let (target, telegram) = (&bot.target, &bot.telegram);
    let write = |path: &str, content: String| {
        let path = source.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    let config = json!({
        "providers": { "deepseek": { "apiKey": "${OLD_KEY}" } },
        "channels": { "telegram": { "token": "1:old", "allowFrom": [telegram.user_id("bob")] } },
    });
    write("config.json", config.to_string());
    write("workspace/memory/MEMORY.md", "- Has a cat called Tofu".to_owned());
    for (name, key) in [("one", bot.session()), ("two", "websocket:trip".to_owned())] {
        let rows = [
            json!({ "_type": "metadata", "key": key }),
            json!({ "role": "user", "content": format!("my locker is {name}") }),
            json!({ "role": "assistant", "content": "I will remember" }),
        ];
        write(
            &format!("workspace/sessions/{name}.jsonl"),
            rows.map(|it| it.to_string()).join("\n"),
        );
    }

    for expected in ["Chats:           2\n", "Chats:           0 (2 imported before)"] {
        let mut command = target.command();
        command.args(["import", "nanobot"]).arg(source.path()).env("OLD_KEY", KEY);
        let output = command.output().await.unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    }

    let stored = String::from_utf8(target.file("config.toml").await.unwrap()).unwrap();
    let reference = if kind == Kind::Local { "${OLD_KEY}" } else { "${secret:providers/deepseek" };
    assert!(stored.contains(reference) && !stored.contains(KEY), "{stored}");
    if kind == Kind::Local {
        // This `serve` was started without the variable.
        target.configure(&bot.config()).await;
    }
    bot.say("which locker?").await;
    assert_eq!(bot.replies().await, ["pong"]);
    let request = bot.model.requests().pop().unwrap();
    assert!(request.mentions("my locker is one") && request.system.contains("Tofu"));
    target.post(telegram, &Post::direct("bob", "hello")).await;
    target.settled().await;
    assert_eq!(telegram.seen(Place::Direct("bob"))[0].text, "pong");

    let browser = target.browser().await;
    assert!(browser.get("app/chats").await.to_string().contains("my locker is two"));
    let page = browser.get("app/chat?id=web:trip").await.to_string();
    assert!(page.contains("my locker is two") && page.contains("I will remember"), "{page}");
}
