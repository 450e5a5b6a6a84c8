//! Real processes die, doorbells get lost and storage fails. Each message is still answered once.
//! `--nocapture` shows how long a turn took to resume.

use std::time::{Duration, Instant};

use dormouse_core::Services;
use dormouse_core::access::Policy;
use dormouse_core::ports::{Inbound, MAX_RECEIVES, QueueMessage, Route};
use dormouse_e2e::{Bot, Kind, OWNER, Stack, eventually};
use dormouse_fakes::model::{Gate, Reply};
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use serde_json::json;

const FOLLOW_UPS: usize = 10;

fn follow_up(number: usize) -> String {
    format!("follow-up {number:02}")
}

/// Leaves a turn that has had two effects waiting on the model, with ten messages behind it.
async fn hang_mid_turn(bot: &Bot) -> Gate {
    let gate = bot.hold_replies();
    let append = json!({ "path": "log.txt", "old_text": "", "new_text": "paid" });
    let tell = json!({ "content": "On it." });
    bot.model.push(Reply::call("edit_file", append).and_call("message", tell));
    bot.say("pay the bill").await;
    gate.reached().await;
    for number in 0..FOLLOW_UPS {
        bot.say(&follow_up(number)).await;
    }
    // A send that is cut off may be repeated, so the crash waits until this one is recorded.
    bot.wait_for_status("Replies being sent: 0\n").await;
    gate
}

/// For a turn whose runner has just been struck.
async fn it_resumes_and_nothing_repeats(bot: &Bot, gate: Gate, struck: Instant, how: &str) {
    let resumed = async || {
        let requests = bot.model.requests();
        requests.last().unwrap().mentions(&follow_up(FOLLOW_UPS - 1)).then_some(())
    };
    eventually("the turn to resume", resumed).await;
    eprintln!("resumed {:.1?} after {how}", struck.elapsed());
    gate.release();

    assert_eq!(bot.replies().await, ["On it.", "pong"]);
    assert_eq!(bot.target.file("workspace/log.txt").await.unwrap(), b"paid\n");
    let last = bot.model.requests().pop().unwrap();
    let heard: String = last.messages.iter().map(|message| message.text()).collect();
    let places = (0..FOLLOW_UPS).map(|number| {
        let found = Vec::from_iter(heard.match_indices(&follow_up(number)).map(|found| found.0));
        assert_eq!(found.len(), 1, "{heard}");
        found[0]
    });
    assert!(places.is_sorted(), "{heard}");
    assert_eq!(last.messages.iter().flat_map(|message| &message.results).count(), 2);
}

#[tokio::test]
async fn serve_is_killed_mid_turn() {
    let mut bot = Bot::start(Kind::Local).await;
    let gate = hang_mid_turn(&bot).await;

    let killed = Instant::now();
    bot.target.crash_and_restart().await;
    it_resumes_and_nothing_repeats(&bot, gate, killed, "kill -9").await;
}

#[tokio::test]
async fn the_agent_function_times_out_mid_turn() {
    let bot = Bot::on(Stack::deploy(&["AgentTimeout=30"])).await;
    let stack = bot.target.stack();
    let gate = hang_mid_turn(&bot).await;

    let frozen = Instant::now();
    stack.freeze_agent();
    eventually("a time-out", async || (stack.time_outs() > 0).then_some(())).await;
    it_resumes_and_nothing_repeats(&bot, gate, frozen, "the function hung").await;

    // A function that is well hands a slow turn on before its time is up.
    let time_outs = stack.time_outs();
    bot.model.push(Reply::text("never sent").held(&Gate::new()));
    bot.say("take your time").await;
    assert_eq!(bot.replies().await, ["On it.", "pong", "pong"]);
    assert_eq!(stack.time_outs(), time_outs);
}

#[tokio::test]
async fn the_agent_function_is_killed_mid_turn() {
    let bot = Bot::start(Kind::Deployed).await;
    let gate = hang_mid_turn(&bot).await;

    let killed = Instant::now();
    assert!(bot.target.stack().kill_functions());
    it_resumes_and_nothing_repeats(&bot, gate, killed, "the function died").await;
}

/// As when Lambda is out of slots, or the function dies while it starts.
#[tokio::test]
async fn the_tick_rings_past_a_doorbell_that_never_reached_the_agent() {
    let (bot, gate) = (Bot::start(Kind::Deployed).await, Gate::new());
    // The emulator takes no other doorbell while this chat keeps the agent busy.
    bot.model.push(Reply::text("done").held(&gate));
    bot.target.post(&bot.telegram, &Post::mention(OWNER, Place::Group(1), "wait")).await;
    gate.reached().await;
    bot.say("ping").await;
    let queue = &bot.target.queue;
    eventually("the doorbell", async || {
        let receipt = queue.receive(Duration::from_secs(600), Duration::ZERO).await.unwrap()?;
        if receipt.body.contains(r#""kind":"tick""#) {
            queue.ack(&receipt.handle).await.unwrap();
        }
        receipt.body.contains(&bot.session()).then_some(())
    })
    .await;

    let lost = Instant::now();
    gate.release();
    assert_eq!(bot.replies().await, ["pong"]);
    eprintln!("resumed {:.1?} after the doorbell was lost", lost.elapsed());
}

#[tokio::test]
async fn the_tick_of_serve_finds_a_message_whose_doorbell_is_a_dead_letter() {
    let bot = Bot::start(Kind::Local).await;
    let services = Services { queue: bot.target.dead_letters.clone(), ..bot.target.services() };
    let id = bot.telegram.user_id(OWNER);
    let route =
        Route { channel: "telegram".into(), chat: id.clone(), direct: true, ..Route::default() };
    let policy = Policy { owners: vec![id.clone()], ..Policy::default() };
    let inbound =
        Inbound { id: "1".into(), route, sender: id, text: "ping".into(), ..Inbound::default() };
    // Telegram lets a bot write only to someone who has written to it.
    bot.message("ping");
    services.receive(&policy, inbound).await.unwrap();

    assert_eq!(bot.replies().await, ["pong"]);
    bot.wait_for_status("Dead letters: 1\n").await;
}

#[tokio::test]
async fn a_doorbell_that_cannot_be_read_delays_no_chat_and_becomes_a_dead_letter() {
    let bot = Bot::start(Kind::Deployed).await;
    let sqs = aws_sdk_sqs::Client::new(&bot.target.stack().sdk());
    // Ten receives, with their back-off, would take minutes.
    set_max_receives(&sqs, 2).await;
    let junk = QueueMessage { group: "junk".into(), dedup_id: "junk".into(), body: "{".into() };
    bot.target.queue.send(&junk).await.unwrap();

    bot.say("ping").await;
    assert_eq!(bot.replies().await, ["pong"]);
    bot.wait_for_status("Dead letters: 1\n").await;
    set_max_receives(&sqs, MAX_RECEIVES).await;

    assert!(bot.target.cli(&["redrive"]).await.ok().contains("cleared 1 dead letter."));
    bot.wait_for_status("Dead letters: 0\n").await;
}

async fn set_max_receives(sqs: &aws_sdk_sqs::Client, count: u32) {
    use aws_sdk_sqs::types::QueueAttributeName::RedrivePolicy;
    for url in sqs.list_queues().send().await.unwrap().queue_urls() {
        let asked = sqs.get_queue_attributes().queue_url(url).attribute_names(RedrivePolicy);
        let attributes = asked.send().await.unwrap().attributes.unwrap_or_default();
        if let Some(policy) = attributes.get(&RedrivePolicy) {
            let mut policy: serde_json::Value = serde_json::from_str(policy).unwrap();
            policy["maxReceiveCount"] = count.into();
            let set = sqs.set_queue_attributes().queue_url(url);
            set.attributes(RedrivePolicy, policy.to_string()).send().await.unwrap();
        }
    }
}

#[tokio::test]
async fn without_its_table_the_webhook_fails_so_that_the_platform_retries() {
    let bot = Bot::start(Kind::Deployed).await;
    let stack = bot.target.stack();
    let (dynamodb, name) = (aws_sdk_dynamodb::Client::new(&stack.sdk()), stack.table_name().await);
    let backup = dynamodb.create_backup().table_name(&name).backup_name("empty").send().await;
    let backup = backup.unwrap().backup_details.unwrap().backup_arn;
    let message = bot.message("ping");

    dynamodb.delete_table().table_name(&name).send().await.unwrap();
    assert_eq!(bot.target.deliver("telegram", &message).await, 503);
    assert!(bot.target.log().contains("ResourceNotFoundException"));

    let restore = dynamodb.restore_table_from_backup().target_table_name(name).backup_arn(backup);
    restore.send().await.unwrap();
    assert_eq!(bot.target.deliver("telegram", &message).await, 200);
    assert_eq!(bot.replies().await, ["pong"]);
}
