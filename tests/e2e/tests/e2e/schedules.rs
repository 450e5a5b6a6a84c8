//! Reminders and triggers, on one machine and deployed.

use aws_sdk_scheduler::Client;
use aws_sdk_scheduler::types::{ActionAfterCompletion, FlexibleTimeWindowMode};
use dormouse_core::ports::{Condition, Row, Write};
use dormouse_e2e::{Bot, Kind, OWNER, eventually, on_both};
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Delivery, Place, PlatformFake};
use serde_json::{Value, json};

on_both!(a_reminder_set_in_chat_arrives, a_trigger_starts_a_turn_until_it_is_revoked);

async fn cron(bot: &Bot, arguments: Value) {
    bot.model.push(Reply::call("cron", arguments));
    bot.say("see to my schedule").await;
    bot.replies().await;
}

async fn job_row(bot: &Bot, text: &str) -> Row {
    let rows = bot.target.rows("chore#owner").await;
    rows.into_iter().find(|row| row.body.contains(text)).unwrap()
}

pub async fn trigger_url(bot: &Bot) -> String {
    bot.say("/trigger").await;
    let reply = bot.replies().await.pop().unwrap();
    let url = reply.split_whitespace().find(|word| word.contains("/triggers/")).unwrap();
    bot.target.reachable(url.trim_matches('`'))
}

async fn a_reminder_set_in_chat_arrives(kind: Kind) {
    let bot = Bot::start(kind).await;
    let add = |text, at| json!({ "action": "add", "message": text, "verbatim": true, "at": at });
    if kind == Kind::Local {
        cron(&bot, add("Stretch", "2s")).await;
    } else {
        let scheduler = Client::new(&bot.target.stack().sdk());
        cron(&bot, add("Vote", "2030-06-01T09:00+02:00")).await;
        let [alarm] = bot.target.stack().job_alarms().await.try_into().unwrap();
        // What Scheduler needs and the emulator does not.
        let alarm = scheduler.get_schedule().set_group_name(alarm.group_name).set_name(alarm.name);
        let alarm = alarm.send().await.unwrap();
        let (name, target) = (alarm.name().unwrap(), alarm.target().unwrap());
        assert_eq!(alarm.schedule_expression(), Some("at(2030-06-01T07:00:00)"));
        assert_eq!(alarm.schedule_expression_timezone(), Some("UTC"));
        assert_eq!(alarm.flexible_time_window().unwrap().mode, FlexibleTimeWindowMode::Off);
        assert_eq!(alarm.action_after_completion, Some(ActionAfterCompletion::Delete));
        assert_eq!(target.sqs_parameters().unwrap().message_group_id(), Some(name));
        assert!(name.len() <= 64 && target.role_arn.contains("SchedulerRole"), "{alarm:?}");
        let id = job_row(&bot, "Vote").await.key.sort.replace("job#", "");
        cron(&bot, json!({ "action": "remove", "job_id": id })).await;
        assert_eq!(bot.target.stack().job_alarms().await, []);

        // With no due time the tick cannot find it, so only Scheduler can ring.
        cron(&bot, add("Stretch", "20s")).await;
        let row = job_row(&bot, "Stretch").await;
        let unchanged = Condition::Version(row.version);
        bot.target
            .table
            .transact(&[Write::Put(Row { due: None, ..row }, unchanged)])
            .await
            .unwrap();
        assert_eq!(bot.target.stack().job_alarms().await.len(), 1);
    }
    let calls = bot.model.requests().len();
    let arrived = async || {
        bot.telegram.seen(Place::Direct(OWNER)).into_iter().find(|seen| seen.text == "Stretch")
    };
    eventually("the reminder", arrived).await;

    assert_eq!(bot.model.requests().len(), calls);
    bot.say("done").await;
    assert_eq!(bot.replies().await.iter().filter(|text| *text == "Stretch").count(), 1);
    assert!(bot.model.requests().pop().unwrap().mentions("sent to the chat in your name"));
}

async fn a_trigger_starts_a_turn_until_it_is_revoked(kind: Kind) {
    let bot = Bot::start(kind).await;
    let url = trigger_url(&bot).await;
    let post = async |url: &str, body: String| {
        let headers = vec![("Idempotency-Key".to_owned(), "build-7".to_owned())];
        bot.target.request_at(url, &Delivery::post(headers, body)).await.status()
    };
    let (base, secret) = url.split_at(url.len() - 32);

    assert_eq!(post(&format!("{base}{}", "0".repeat(32)), "hi".into()).await, 404);
    assert_eq!(post(&url, "x".repeat(64 * 1024 + 1)).await, 413);
    for _ in 0..2 {
        assert_eq!(post(&url, format!("the build broke, says {url}")).await, 202);
    }
    assert_eq!(bot.replies().await[1..], ["pong"]);
    let [request] = bot.model.requests().try_into().unwrap();
    assert!(request.mentions("> the build broke") && !request.mentions(secret));

    bot.say("/trigger revoke all").await;
    bot.replies().await;
    assert_eq!(post(&url, "hi".into()).await, 404);
    assert!(!bot.target.log().contains(secret));
}
