//! What each function's role may do, asked of the emulator with that function's own keys.

use std::collections::BTreeSet;

use dormouse_config::PlatformKind;
use dormouse_core::access::Policy;
use dormouse_core::ports::{Expect, FilePath, Inbound, Route};
use dormouse_core::{Admission, Called, Services};
use dormouse_e2e::{Bot, Kind, OWNER, Target, Watched, config, template};
use dormouse_fakes::feishu::FeishuFake;
use dormouse_fakes::model::{Gate, Reply};
use dormouse_fakes::platform::{Delivery, PlatformFake, Post};
use dormouse_fakes::slack::SlackFake;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use crate::api::{Api, KEY};

const SECRETS: [(&str, &str); 3] = [
    ("telegram", "channels/telegram/telegram/token"),
    ("slack", "channels/slack/slack/bot_token"),
    ("feishu", "channels/feishu/feishu/app_secret"),
];
const PROVIDER_KEY: &str = "providers/lab/api_key";

#[track_caller]
fn assert_denied<T, E: ToString>(outcome: Result<T, E>) {
    let error = outcome.err().expect("it was allowed").to_string();
    assert!(error.contains("AccessDenied"), "{error}");
}

#[tokio::test]
async fn a_webhook_reads_only_its_own_secrets_and_no_function_changes_the_config() {
    let Bot { target, model, telegram, .. } = Bot::start(Kind::Deployed).await;
    let (slack, feishu) = (SlackFake::start().await, FeishuFake::start().await);
    let platforms: [&dyn PlatformFake; 3] = [&telegram, &slack, &feishu];
    let lab = "[providers.lab]\ntype = 'openai'\napi_base = 'http://127.0.0.1:0'\napi_key = 'k'";
    target.configure(&(config(&model, &platforms, OWNER) + lab)).await;
    target.put_file("workspace/diary.md", "private").await;
    for platform in platforms {
        target.post(platform, &Post::direct(OWNER, "ping")).await;
    }
    target.settled().await;

    let (stack, resources) = (target.stack(), target.stack().resources().await);
    let path = |path| FilePath::new(path).unwrap();
    let read = async |function, name: &str| {
        resources.secrets(&stack.sdk_of(function)).get(&[name.to_owned()]).await
    };
    for (function, _) in SECRETS {
        for (owner, name) in SECRETS.into_iter().chain([("agent", PROVIDER_KEY)]) {
            assert!(read("agent", name).await.unwrap().contains_key(name), "{name}");
            if owner == function {
                assert!(read(function, name).await.unwrap().contains_key(name));
            } else {
                assert_denied(read(function, name).await);
            }
        }
        let files = resources.files(&stack.sdk_of(function));
        assert_denied(files.get(&path("workspace/diary.md"), 100).await);
        assert_denied(files.list(&path("workspace"), 1).await);
        assert_denied(resources.table(&stack.sdk_of(function)).due(Timestamp::MAX).await);
    }
    for function in ["agent", "telegram"] {
        let sdk = stack.sdk_of(function);
        for file in ["config.toml", "agent/SOUL.md"] {
            assert_denied(resources.files(&sdk).put(&path(file), "x".into(), Expect::Any).await);
        }
        assert_denied(resources.secrets(&sdk).put(SECRETS[0].1, &"x".into()).await);
    }

    let at_slack = target.webhook_url("slack").replace("/webhooks/slack", "/webhooks/telegram");
    let message = telegram.post(&Post::direct(OWNER, "wrong door")).remove(0);
    assert_eq!(target.request_at(&at_slack, &message).await.status(), 404);

    let config = String::from_utf8(target.file("config.toml").await.unwrap()).unwrap();
    let secrets = resources.secrets(&stack.sdk());
    let secrets = secrets.get(&SECRETS.map(|(_, name)| name.to_owned())).await.unwrap();
    for secret in secrets.values().map(secrecy::ExposeSecret::expose_secret) {
        assert!(!config.contains(secret) && !target.log().contains(secret));
    }
}

#[tokio::test]
async fn an_optional_function_reads_only_its_own_secrets_and_only_emails_reads_mail() {
    let target = Target::start(Kind::Deployed, "").await;
    let (stack, resources) = (target.stack(), target.stack().resources().await);
    let secret = |platform: &str| format!("channels/{platform}/bot/key");
    for platform in PlatformKind::NAMES {
        resources.secrets(&stack.sdk()).put(&secret(platform), &"x".into()).await.unwrap();
    }
    target.put_file("mail/1", "private").await;
    target.put_file("workspace/diary.md", "private").await;

    for &function in &PlatformKind::NAMES[SECRETS.len()..] {
        // A function shows its keys when it runs.
        if ["email", "mochat"].contains(&function) {
            target.invoke(function, &json!({})).await.ok();
        } else {
            assert_eq!(target.deliver(function, &Delivery::post(Vec::new(), "{}")).await, 404);
        }
        let sdk = stack.sdk_of(function);
        let (secrets, files) = (resources.secrets(&sdk), resources.files(&sdk));
        for platform in PlatformKind::NAMES {
            let read = secrets.get(&[secret(platform)]).await;
            match platform == function {
                true => assert_eq!(read.unwrap().len(), 1),
                false => assert_denied(read),
            }
        }
        let path = |path| FilePath::new(path).unwrap();
        assert_denied(files.get(&path("workspace/diary.md"), 100).await);
        assert_denied(files.put(&path("mail/2"), "x".into(), Expect::Any).await);
        match (files.get(&path("mail/1"), 100).await, function) {
            (mail, "email") => assert!(mail.unwrap().is_some()),
            (mail, _) => assert_denied(mail),
        }
    }
}

/// Of the partitions that were used: what comes before the `#`.
fn kinds(table: &Watched) -> BTreeSet<String> {
    let used = [&table.reads, &table.writes].map(|used| used.lock().unwrap().clone()).concat();
    used.iter().map(|partition| format!("{}#*", partition.split('#').next().unwrap())).collect()
}

/// The emulator ignores `dynamodb:LeadingKeys`, so it would not notice a webhook that strays.
#[tokio::test]
async fn taking_messages_in_needs_exactly_the_partitions_that_a_webhook_is_granted() {
    let target = Target::start(Kind::Local, "").await;
    let table = Watched::new(target.table.clone());
    let services = Services { table: table.clone(), ..target.services() };
    let code = services.owner_code("bot").await.unwrap();
    let policy = Policy { owners: vec!["owner".into()], ..Policy::default() };
    let messages = [
        ("owner", true, "hello", Admission::Stored),
        ("owner", true, "hello", Admission::Duplicate),
        ("owner", true, "/stop", Admission::Stored),
        ("owner", false, "in a group", Admission::Stored),
        ("stranger", true, "let me in", Admission::Stored),
        ("stranger", false, "me too", Admission::Ignored),
        ("heir", true, &code, Admission::Stored),
    ];
    for (sender, direct, text, expected) in messages {
        let chat = if direct { sender } else { "group" }.to_owned();
        let inbound = Inbound {
            id: text.into(),
            route: Route { channel: "bot".into(), chat, direct, ..Route::default() },
            sender: sender.into(),
            text: text.into(),
            addressed: true,
            album: (!direct).then(|| "album".into()),
            ..Inbound::default()
        };
        assert_eq!(services.receive(&policy, inbound).await.unwrap(), expected, "{text}");
    }

    let policy = &template()["Resources"]["WebhookPolicy"]["Properties"]["PolicyDocument"];
    let granted = &policy["Statement"][0]["Condition"]["ForAllValues:StringLike"];
    let granted: BTreeSet<String> =
        serde_json::from_value(granted["dynamodb:LeadingKeys"].clone()).unwrap();
    assert_eq!(kinds(&table), granted);
}

#[tokio::test]
async fn calling_a_trigger_needs_exactly_the_partitions_that_its_function_is_granted() {
    let bot = Bot::start(Kind::Local).await;
    let url = crate::schedules::trigger_url(&bot).await;
    let table = Watched::new(bot.target.table.clone());
    let services = Services { table: table.clone(), ..bot.target.services() };
    let called = services.call_trigger(url.rsplit('/').next().unwrap(), None, b"hello").await;
    assert_eq!(called.unwrap(), Called::Accepted);

    let policy = &template()["Resources"]["TriggersRole"]["Properties"]["Policies"][0];
    let granted = &policy["PolicyDocument"]["Statement"][2]["Condition"]["ForAllValues:StringLike"];
    assert_eq!(json!(kinds(&table)), granted["dynamodb:LeadingKeys"]);
}

#[tokio::test]
async fn the_web_function_reads_no_secret_but_its_key_and_chats_within_its_partitions() {
    let Api { target, model } = &Api::start(Kind::Deployed, "").await;
    target.browser().await;
    let (sdk, resources) = (target.stack().sdk_of("web"), target.stack().resources().await);
    let secrets = resources.secrets(&sdk);
    assert_eq!(secrets.get(&["api/key".into()]).await.unwrap().len(), 1);
    assert_denied(secrets.get(&[PROVIDER_KEY.into()]).await);
    let config = FilePath::new("config.toml").unwrap();
    assert_denied(resources.files(&sdk).put(&config, "x".into(), Expect::Any).await);

    let table = Watched::new(target.table.clone());
    let (_server, browser) = target.web_in_process(table.clone()).await;
    let ask = |key| {
        let body = json!({ "messages": [{ "role": "user", "content": "hi" }] });
        browser.request(Method::POST, "v1/chat/completions").bearer_auth(key).json(&body).send()
    };
    let written = table.writes.lock().unwrap().len();
    assert_eq!(ask("wrong").await.unwrap().status(), 401);
    assert_eq!(table.writes.lock().unwrap().len(), written);
    // These routes have one seat.
    let gate = Gate::new();
    model.push(Reply::text("pong").held(&gate));
    let crowding = async {
        gate.reached().await;
        let refused = ask(KEY).await.unwrap();
        gate.release();
        refused
    };
    let (first, second) = tokio::join!(ask(KEY), crowding);
    let statuses = [first.unwrap(), second, ask(KEY).await.unwrap()].map(|it| it.status());
    assert_eq!(statuses, [200, 429, 200]);
    browser
        .ok(Method::POST, "app/chat/messages?id=web:a", json!({ "id": "1", "text": "hi" }))
        .await;
    browser.ok(Method::PATCH, "app/chat?id=web:a", json!({ "title": "Hello" })).await;
    browser.ok(Method::DELETE, "app/chat?id=web:a", json!({})).await;
    browser.ok(Method::POST, "app/sign-out", json!({})).await;
    assert_within_web_role(&table);
}

pub fn assert_within_web_role(table: &Watched) {
    let policy = &template()["Resources"]["WebRole"]["Properties"]["Policies"][0];
    let granted = &policy["PolicyDocument"]["Statement"][2]["Condition"]["ForAllValues:StringLike"];
    let granted: Vec<String> =
        serde_json::from_value(granted["dynamodb:LeadingKeys"].clone()).unwrap();
    for partition in table.writes.lock().unwrap().iter() {
        let fits = |key: &String| {
            key.strip_suffix('*').map_or(key == partition, |start| partition.starts_with(start))
        };
        assert!(granted.iter().any(fits), "{partition}");
    }
}
