//! A message gets its answer, the same way on one machine and deployed.

use dormouse_e2e::{Bot, Kind, on_both};
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Delivery, PlatformFake, SendFault};
use serde_json::json;

on_both!(
    a_message_is_answered_remembered_and_not_repeated,
    a_refused_request_stores_nothing,
    a_refused_reply_is_shown_and_redriven,
    a_message_too_large_for_a_row_is_read_back_whole,
);

const MIB: usize = 1024 * 1024;

pub async fn write_remember_and_redeliver(bot: &Bot) {
    let Bot { target, model, .. } = bot;
    model.push(Reply::call("write_file", json!({ "path": "notes/locker.md", "content": "12" })));
    model.push(Reply::text("Noted."));
    let first = bot.say("my locker is 12").await;

    assert_eq!(bot.replies().await, ["Noted."]);
    assert_eq!(target.file("workspace/notes/locker.md").await.unwrap(), b"12");
    let history = target.rows(&format!("session#{}", bot.session())).await;
    let history = Vec::from_iter(history.iter().filter(|row| row.key.sort.starts_with("message#")));
    let expected = ["my locker is 12", "notes/locker.md", "Wrote 2 bytes", "Noted."];
    assert_eq!(history.len(), expected.len());
    for (row, text) in history.iter().zip(expected) {
        assert!(row.body.contains(text), "{row:?}");
    }

    bot.say("which locker?").await;
    assert_eq!(bot.replies().await, ["Noted.", "pong"]);
    let [opening, _, second] = model.requests().try_into().unwrap();
    assert!(expected.iter().all(|text| second.mentions(text)), "{second:?}");
    assert!(second.last_user_text().contains("which locker?"));
    assert_eq!(second.system, opening.system);

    assert_eq!(target.deliver("telegram", &first).await, 200);
    bot.quiet().await;
    assert_eq!((bot.replies().await.len(), model.requests().len()), (2, 3));
}

async fn a_message_is_answered_remembered_and_not_repeated(kind: Kind) {
    write_remember_and_redeliver(&Bot::start(kind).await).await;
}

async fn a_refused_request_stores_nothing(kind: Kind) {
    let bot = Bot::start(kind).await;
    let Bot { target, telegram, .. } = &bot;
    let message = bot.message("ping");
    let padded = |size| {
        let mut padded = message.clone();
        padded.body.resize(size, b' ');
        padded
    };
    let garbled = Delivery { body: b"\xff{".to_vec(), ..message.clone() };
    let markers = async || target.rows(&format!("seen#{}", bot.session())).await.len();

    assert_eq!(target.deliver("telegram", &telegram.forge(&message)).await, 401);
    assert_eq!(target.deliver("telegram", &padded(MIB + 1)).await, 413);
    assert_eq!(target.deliver("telegram", &garbled).await, 200);
    assert_eq!(target.deliver("slack", &message).await, 404);
    assert_eq!((bot.replies().await.len(), markers().await), (0, 0));

    assert_eq!(target.deliver("telegram", &padded(MIB)).await, 200);
    assert_eq!((bot.replies().await, markers().await), (vec!["pong".into()], 1));
}

async fn a_refused_reply_is_shown_and_redriven(kind: Kind) {
    let bot = Bot::start(kind).await;
    bot.telegram.inject(SendFault::Blocked);
    bot.say("ping").await;

    let status = bot.wait_for_status("Undelivered replies: 1\n").await;
    assert!(status.contains(&bot.session()), "{status}");
    assert!(bot.replies().await.is_empty());

    assert!(bot.target.cli(&["redrive"]).await.ok().starts_with("Queued 1 reply"));
    assert_eq!((bot.replies().await, bot.model.requests().len()), (vec!["pong".into()], 1));
    bot.wait_for_status("Undelivered replies: 0\n").await;
}

/// It takes the agent's right to keep bodies among the files.
async fn a_message_too_large_for_a_row_is_read_back_whole(kind: Kind) {
    let bot = Bot::start(kind).await;
    let roomy = bot.config().replace("[agent]\n", "[agent]\ncontext_tokens = 900_000\n");
    bot.target.configure(&roomy).await;
    let content = "a line of text\n".repeat(30_000);
    bot.model.push(Reply::call("write_file", json!({ "path": "big.txt", "content": content })));
    bot.say("write it all down").await;
    bot.replies().await;
    bot.say("and again").await;

    assert_eq!(bot.replies().await, ["pong", "pong"]);
    assert!(bot.target.file("workspace/big.txt").await.unwrap() == content.as_bytes());
    assert!(!bot.target.files("blobs").await.is_empty());
    let last = bot.model.requests().pop().unwrap();
    assert!(last.messages[1].calls[0].arguments["content"] == content);
}
