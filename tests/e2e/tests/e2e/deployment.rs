//! A stack from its first deploy to its deletion.

use dormouse_e2e::{Bot, Kind, Stack, Target};
use dormouse_fakes::platform::Delivery;

use crate::scenario::write_remember_and_redeliver;

#[tokio::test]
async fn it_deploys_with_no_config_and_its_data_outlives_an_update_and_a_deletion() {
    let target = Target::on(Stack::deploy(&[])).await;
    let request = Delivery::post(Vec::new(), "{}");
    for channel in ["telegram", "slack", "feishu"] {
        assert_eq!(target.deliver(channel, &request).await, 404);
    }
    let check = target.cli(&["config", "check"]).await.ok();
    assert!(check.contains("the defaults apply") && check.contains("bedrock/"), "{check}");
    assert!(target.cli(&["status"]).await.ok().starts_with("Open turns: 0\n"));
    let log = target.log();
    assert!(!log.contains("\"ERROR\"") && !log.contains("\"WARN\""), "{log}");

    // The function that has just said 404 is still warm.
    let bot = Bot::connect(target).await;
    bot.say("my locker is 12").await;
    assert_eq!(bot.replies().await, ["pong"]);

    bot.quiet().await;
    bot.target.stack().update(&["AgentConcurrency=4"]);
    bot.say("which locker?").await;
    assert_eq!(bot.replies().await, ["pong", "pong"]);
    assert!(bot.model.requests()[1].mentions("my locker is 12"));

    bot.target.stack().delete();
    let gone = bot.target.cli(&["status"]).await;
    assert!(gone.stderr.contains("there is no Dormouse stack named `test`"), "{gone:?}");
    assert!(!bot.target.rows(&format!("session#{}", bot.session())).await.is_empty());
    assert!(bot.target.file("config.toml").await.is_some());
}

#[tokio::test]
async fn a_mistake_made_in_the_bucket_is_told_to_the_sender_and_logged() {
    let bot = Bot::start(Kind::Deployed).await;
    let good = String::from_utf8(bot.target.file("config.toml").await.unwrap()).unwrap();
    // A chat's own choice is no way round the mistake.
    bot.say(&format!("/model {}", bot.model.model())).await;
    bot.replies().await;
    // A function that had loaded the good config would go on using it.
    bot.quiet().await;
    bot.target.stack().kill_functions();
    bot.target.put_file("config.toml", format!("{good}\n[providers.lab]\napi_bass = 1\n")).await;

    bot.say("ping").await;
    let [_, notice] = bot.replies().await.try_into().unwrap();
    assert!(notice.contains("config") && bot.model.requests().is_empty(), "{notice}");
    assert!(bot.target.log().contains("providers.lab.api_bass: unknown key"));

    bot.target.configure(&bot.config()).await;
    bot.say("ping").await;
    assert_eq!(bot.replies().await[2..], ["pong"]);
}

#[tokio::test]
#[ignore = "needs a release build: run `make test-release`"]
async fn what_sam_build_makes_answers() {
    write_remember_and_redeliver(&Bot::on(Stack::deploy_sam_build()).await).await;
}
