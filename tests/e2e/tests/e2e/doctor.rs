//! `doctor` on a healthy installation and on one with faults, on one machine and deployed.

use dormouse_core::ports::{Condition, QueueMessage, Row, Write};
use dormouse_e2e::{Bot, Kind, Stack, Target, on_both};
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{PlatformFake, SendFault};
use dormouse_fakes::telegram::TelegramFake;
use serde_json::{Value, json};

on_both!(it_passes_when_all_is_well_and_names_each_fault);

/// Whether it passed, and a line for each finding.
async fn doctor(target: &Target, arguments: &[&str]) -> (bool, Vec<String>) {
    let ran = target.cli(&[&["doctor", "--json"], arguments].concat()).await;
    let told = format!("{ran:?}");
    assert!(!told.contains(TelegramFake::TOKEN) && !told.contains("hunter2"), "{told}");
    let report: Value = serde_json::from_str(&ran.stdout).expect(&told);
    assert_eq!(ran.code, Some(if report["ok"] == true { 0 } else { 1 }));
    let probes = target.rows("chore#owner").await;
    assert!(probes.iter().all(|row| !row.key.sort.starts_with("probe#")), "{probes:?}");
    let line = |it: &Value| {
        assert_eq!(it["remedy"].is_string(), it["status"] == "fail" || it["status"] == "warn");
        let parts = ["status", "check", "detail", "remedy"].map(|key| it[key].as_str());
        Vec::from_iter(parts.into_iter().flatten()).join(" | ")
    };
    (report["ok"] == true, report["checks"].as_array().unwrap().iter().map(line).collect())
}

#[track_caller]
fn assert_found(findings: &[String], start: &str, words: &[&str]) {
    let fits = |it: &String| it.starts_with(start) && words.iter().all(|word| it.contains(word));
    assert!(findings.iter().any(fits), "no `{start}` with {words:?} in {findings:#?}");
}

/// Makes a job in chat, and then gives it `field` behind the agent's back, with nothing to ring it.
async fn plant_job(bot: &Bot, field: &str, value: &str) {
    let job =
        json!({ "action": "add", "message": format!("private {field}"), "every_seconds": 86400 });
    bot.model.push(Reply::call("cron", job));
    bot.say("see to my schedule").await;
    bot.replies().await;
    let rows = bot.target.rows("chore#owner").await;
    let row = rows.into_iter().find(|row| row.body.contains(&format!("private {field}"))).unwrap();
    let mut body: Value = serde_json::from_str(&row.body).unwrap();
    body[field] = value.into();
    let row = Row { body: body.to_string(), due: None, ..row };
    bot.target.table.transact(&[Write::Put(row, Condition::Any)]).await.unwrap();
}

async fn it_passes_when_all_is_well_and_names_each_fault(kind: Kind) {
    let bot = Bot::start(kind).await;
    let Bot { target, model, telegram, .. } = &bot;
    // The emulator serves a function at another address than the one that the stack gives out.
    let url = target.webhook_url("telegram");
    telegram.self_host();
    target.cli(&["connect", "telegram", "--url", &url]).await.ok();

    let (passed, findings) = doctor(target, &["--url", &url]).await;
    assert!(passed, "{findings:#?}");
    for check in ["config", "replies", "schedules", "channels.telegram", "queue", "model", "tick"] {
        assert_found(&findings, &format!("ok | {check} |"), &[]);
    }
    assert_eq!((model.requests().len(), model.rejections()), (1, vec![]));
    let usage: Value = serde_json::from_str(&target.cli(&["usage", "--json"]).await.ok()).unwrap();
    assert_eq!(usage["total"]["calls"], 1);
    bot.quiet().await;
    assert!(target.files("workspace").await.is_empty());

    plant_job(&bot, "paused", "failing").await;
    plant_job(&bot, "next", "2020-01-01T00:00:00Z").await;
    telegram.inject(SendFault::Blocked);
    bot.say("ping").await;
    bot.wait_for_status("Undelivered replies: 1\n").await;
    let letter = QueueMessage {
        group: "g".into(),
        dedup_id: target.services().random.id(),
        body: "{}".into(),
    };
    target.dead_letters.send(&letter).await.unwrap();
    let config =
        format!("{}\n[mcp.shop]\nurl = 'http://127.0.0.1:0/mcp?key=hunter2'\n", bot.config());
    target.configure(&config).await;
    target.cli(&["connect", "telegram", "--url", "http://127.0.0.1:0/hunter2"]).await.ok();
    model.push(Reply::error(403, "not for this account").with_code("AccessDeniedException"));

    let (passed, findings) = doctor(target, &["--url", &url, "--skip", "tick"]).await;
    assert!(!passed && !findings.concat().contains("private"), "{findings:#?}");
    assert_found(&findings, "fail | replies", &["1 undelivered reply", "blocked", "redrive"]);
    assert_found(&findings, "fail | replies", &["1 dead letter", "redrive"]);
    assert_found(&findings, "fail | schedules", &["paused, as it kept failing", "resume"]);
    assert_found(&findings, "fail | schedules", &["overdue since 2020-01-01"]);
    assert_found(&findings, "fail | channels.telegram", &["another address", "connect telegram"]);
    assert_found(&findings, "fail | mcp.shop", &["[mcp.shop]"]);
    assert_found(&findings, "fail | model", &["not for this account", "agent.model"]);
    assert_found(&findings, "ok | queue", &[]);

    let stored = String::from_utf8(target.file("config.toml").await.unwrap()).unwrap();
    target.put_file("config.toml", format!("{stored}\n[budget]\ndaily_used = 1\n")).await;
    let (_, findings) = doctor(target, &["--only", "config,model,queue"]).await;
    assert_found(&findings, "fail | config", &["budget.daily_used: unknown key", "Correct"]);
    assert_found(&findings, "skip | model", &[]);
    assert_found(&findings, "ok | queue", &[]);
}

#[tokio::test]
async fn a_stack_whose_agent_does_not_run_fails_the_round_trip() {
    let target = Target::on(Stack::deploy_without_code()).await;

    let (passed, findings) = doctor(&target, &["--only", "config,queue"]).await;

    assert!(!passed);
    assert_found(&findings, "ok | config", &["defaults"]);
    assert_found(&findings, "fail | queue", &["did not take a doorbell", "SQS trigger"]);
}
