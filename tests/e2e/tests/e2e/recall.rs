use dormouse_e2e::{Bot, Kind, on_both};
use dormouse_fakes::model::Reply;
use serde_json::json;

on_both!(what_was_said_before_new_is_found_by_meaning);

async fn what_was_said_before_new_is_found_by_meaning(kind: Kind) {
    let bot = Bot::start(kind).await;
    for text in ["The soup needs salt", "My bicycle is behind the church", "/new"] {
        bot.say(text).await;
        bot.replies().await;
    }
    assert_eq!(bot.model.embedded(), [""; 0]);

    bot.model.push(Reply::call("recall", json!({ "query": "bike", "limit": 1 })));
    bot.say("where did I leave it?").await;
    bot.replies().await;

    let [.., asked, answered] = &bot.model.requests()[..] else { panic!("too few requests") };
    let found = &answered.last_results()[0].text;
    assert!(!asked.mentions("church"));
    assert!(found.contains("behind the church") && !found.contains("keyword only"), "{found}");
    assert_eq!(bot.target.files("index").await, ["index/owner/000000"]);
}
