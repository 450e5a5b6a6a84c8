//! A server on the official Python SDK, from the login to an approved call.

use std::process::Stdio;

use dormouse_e2e::{Bot, Kind, OWNER, Target, eventually, on_both};
use dormouse_fakes::mcp::McpShop;
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

on_both!(a_call_waits_for_approval_across_a_restart_and_runs_once);

const KEY: &str = "key-0123456789";

/// Runs `mcp login`, and plays a browser on this machine or, with `paste`, on another.
async fn log_in(target: &Target, paste: bool) -> String {
    let mut command = target.command();
    command.args(["mcp", "login", "shop"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut login = command.spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines();
    lines.next_line().await.unwrap();
    let consent = visit(&lines.next_line().await.unwrap().expect("an address")).await;
    let callback = consent.headers()["location"].to_str().unwrap();
    if paste {
        let typed = format!("a slip\n{callback}\n");
        login.stdin.as_mut().unwrap().write_all(typed.as_bytes()).await.unwrap();
    } else {
        assert!(visit(callback).await.text().await.unwrap().contains("close this page"));
    }
    let mut rest = String::new();
    lines.into_inner().read_to_string(&mut rest).await.unwrap();
    assert!(login.wait().await.unwrap().success(), "{rest}");
    rest
}

async fn visit(url: &str) -> reqwest::Response {
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let browser = browser.redirect(reqwest::redirect::Policy::none()).build().unwrap();
    browser.get(url).send().await.unwrap().error_for_status().unwrap()
}

async fn a_call_waits_for_approval_across_a_restart_and_runs_once(kind: Kind) {
    let (mut bot, shop) = (Bot::start(kind).await, McpShop::with_oauth());
    let settings = format!(
        "allow_from = ['*']\n\
         [mcp.shop]\nurl = '{}/mcp'\nheaders.X-Key = '{KEY}'\n\
         [mcp.dead]\nurl = 'http://127.0.0.1:0/mcp'\n\
         [mcp.program]\ncommand = 'false'\nenv.TOKEN = '{KEY}'\n\
         [permissions.owner]\n'mcp_shop_*' = 'ask'\n",
        shop.url
    );
    bot.target.configure(&(bot.config() + &settings)).await;
    assert!(log_in(&bot.target, kind == Kind::Deployed).await.contains("mcp_shop_order "));
    let listed = bot.target.cli(&["mcp", "list"]).await;
    assert_eq!(listed.code, Some(1));
    assert!(listed.stdout.contains("`dead`: could not connect"), "{listed:?}");
    assert!(listed.stdout.contains("`shop`: 9 tools"), "{listed:?}");
    assert_eq!(listed.stdout.contains("only a home can start"), kind == Kind::Deployed);
    // So that the agent must renew the login, with its own role.
    visit(&format!("{}/revoke-access", shop.url)).await;
    let requests = shop.count("request");

    bot.target.post(&bot.telegram, &Post::direct("eve", "what can you do?")).await;
    bot.target.settled().await;
    assert!(!bot.model.requests().pop().unwrap().body.contains("mcp_shop"));

    bot.model.push(Reply::call("mcp_shop_order", json!({ "item": "tea" })));
    bot.say("order tea").await;
    let chat = Place::Direct(OWNER);
    let asked = async || bot.telegram.seen(chat).pop().filter(|seen| !seen.buttons.is_empty());
    let asked = eventually("a request for approval", asked).await;
    assert!(asked.text.contains("mcp_shop_order") && asked.text.contains("tea"), "{asked:?}");
    bot.wait_for_status("Replies being sent: 0\n").await;
    bot.quiet().await;
    match kind {
        Kind::Local => bot.target.crash_and_restart().await,
        Kind::Deployed => assert!(bot.target.stack().kill_functions()),
    }
    assert_eq!(shop.count("request"), requests, "its tools came from the cache");

    let approval = bot.telegram.press(OWNER, chat, &asked.buttons[0]);
    for _ in 0..2 {
        // A request can meet the function that was just killed, and Telegram then sends it again.
        let taken = async || (bot.target.deliver("telegram", &approval).await == 200).then_some(());
        eventually("the press to be taken", taken).await;
    }
    assert_eq!(bot.replies().await.last().unwrap(), "pong");
    let last = bot.model.requests().pop().unwrap();
    assert!(last.last_results()[0].text.contains("ordered tea"), "{:?}", last.last_results());
    assert!(last.system.contains("`dead` is unavailable"));
    bot.say(&asked.buttons[0]).await;
    assert!(bot.replies().await.last().unwrap().contains("No such request"));
    assert_eq!((shop.count("order tea"), shop.count("refresh")), (1, 1));

    let log = bot.target.log();
    assert!([KEY, "access-", "refresh-"].iter().all(|it| !log.contains(it) && !last.mentions(it)));
    if kind == Kind::Deployed {
        let pushed = String::from_utf8(bot.target.file("config.toml").await.unwrap()).unwrap();
        assert!(!pushed.contains(KEY), "{pushed}");
        let stack = bot.target.stack();
        let secrets = stack.resources().await.secrets(&stack.sdk_of("agent"));
        let refusal = secrets.put("mcp/shop/login", &"x".into()).await.unwrap_err();
        assert!(refusal.0.contains("AccessDenied"), "{refusal}");
    }
    bot.target.cli(&["mcp", "logout", "shop"]).await.ok();
    let listed = bot.target.cli(&["mcp", "list", "shop"]).await;
    assert!(listed.stdout.contains("mcp login shop"), "{listed:?}");
}
