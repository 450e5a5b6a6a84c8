//! What is learned, by whom it is known, and how it is erased.

use dormouse_core::ports::{Condition, QueueMessage, Row, Write};
use dormouse_e2e::{Bot, Kind, OWNER, eventually, on_both};
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Place, Post};
use jiff::Timestamp;
use serde_json::json;

on_both!(a_fact_told_before_new_is_known_after_dream_in_its_scope_alone_until_it_is_forgotten);

const MEMORY: &str = "workspace/memory/MEMORY.md";

async fn ask(bot: &Bot, text: &str) -> String {
    bot.say(text).await;
    bot.replies().await.pop().unwrap()
}

/// Brings Dream's time forward, and sends the tick that the schedule would.
async fn let_the_tick_dream(bot: &Bot) {
    let target = &bot.target;
    let dreams = async || {
        let chores = target.rows("chore#owner").await.into_iter();
        Vec::from_iter(chores.filter(|row| row.key.sort.starts_with("dream")))
    };
    for row in dreams().await {
        let due = Row { due: Some(Timestamp::UNIX_EPOCH), ..row };
        target.table.transact(&[Write::Put(due, Condition::Any)]).await.unwrap();
    }
    let (id, body) = (target.services().random.id(), r#"{"v":1,"kind":"tick"}"#.to_owned());
    target.queue.send(&QueueMessage { group: "tick".into(), dedup_id: id, body }).await.unwrap();
    let done = async || dreams().await.is_empty().then_some(());
    eventually("Dream to finish", done).await;
}

async fn a_fact_told_before_new_is_known_after_dream_in_its_scope_alone_until_it_is_forgotten(
    kind: Kind,
) {
    let bot = Bot::start(kind).await;
    let Bot { target, model, telegram, .. } = &bot;
    let last_request = || model.requests().pop().unwrap();
    for version in ["- an old note\n", "- a note\n"] {
        target.put_file(MEMORY, version).await;
    }
    target.put_file("workspace/diary.md", "my own").await;
    ask(&bot, "my locker is 4711").await;
    ask(&bot, "/new").await;
    let command = "ls memory && grep -c 'is 4711' memory/HISTORY.md";
    model.push(Reply::call("exec", json!({ "command": command })));
    ask(&bot, "what is archived?").await;
    assert!(last_request().mentions("HISTORY.md\nMEMORY.md\n1"), "{:?}", last_request().messages);

    let edit = json!({ "path": "memory/MEMORY.md", "old_text": "", "new_text": "- locker 4711" });
    model.push(Reply::text("ADD memory/MEMORY.md: locker 4711"));
    model.push(Reply::call("edit_file", edit));
    let_the_tick_dream(&bot).await;
    assert!(model.requests()[3].mentions("my locker is 4711"));
    ask(&bot, "which locker?").await;
    assert!(last_request().system.contains("- a note\n- locker 4711"));
    assert!(!last_request().mentions("my locker is"));
    assert!(ask(&bot, "/dream-log").await.contains("+- locker 4711"));

    model.push(Reply::call("grep", json!({ "pattern": "lock.r", "output_mode": "content" })));
    model.push(Reply::call("recall", json!({ "query": "locker" })));
    target.post(telegram, &Post::mention(OWNER, Place::Group(1), "which locker?")).await;
    target.settled().await;
    assert!(last_request().system.contains("group chat") && !last_request().mentions("4711"));
    assert!(!last_request().system.contains("4711"));

    model.push(Reply::call("recall", json!({ "query": "locker" })));
    ask(&bot, "look it up").await;
    assert!(last_request().mentions("my locker is 4711"));
    let question = ask(&bot, "/forget").await;
    let code = &question.rsplit_once("/forget ").unwrap().1[..4];
    assert!(ask(&bot, &format!("/forget {code}")).await.starts_with("Erased"));
    assert_eq!(target.rows("memory#owner").await, []);
    assert_eq!(target.rows(&format!("session#{}", bot.session())).await.len(), 1);
    assert_eq!(target.files("workspace").await, ["workspace/diary.md"]);
    assert!(target.files("index/owner").await.is_empty());
    if kind == Kind::Deployed {
        for erased in ["workspace/memory/", "index/owner/"] {
            assert_eq!(target.stack().object_versions(erased).await, 0);
        }
        assert!(target.stack().object_versions("workspace/diary.md").await > 0);
    }
    model.push(Reply::call("recall", json!({ "query": "locker" })));
    ask(&bot, "and now?").await;
    assert!(!last_request().mentions("4711") && !last_request().system.contains("4711"));
}
