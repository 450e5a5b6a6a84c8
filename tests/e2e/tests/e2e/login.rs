//! A subscription's login, which the agent renews with its own rights.

use dormouse_e2e::{Bot, Kind, on_both};
use dormouse_fakes::login::FakeLogin;
use dormouse_fakes::model::{Reply, Script};

on_both!(the_agent_renews_a_login_and_says_when_it_has_ended);

async fn the_agent_renews_a_login_and_says_when_it_has_ended(kind: Kind) {
    let bot = Bot::start(kind).await;
    let codex = FakeLogin::codex(Script::answer(|_| Reply::text("subscribed"))).await;
    let config =
        bot.config().replace(bot.model.model(), "openai_codex/gpt-6-luna") + &codex.config();
    bot.target.configure(&config).await;
    let checked = bot.target.cli(&["config", "check"]).await;
    assert!(checked.stderr.contains("there is no login for openai_codex"), "{checked:?}");
    bot.target.cli(&["login", "codex"]).await.ok();
    bot.target.configure(&config).await;

    // The second renewal works only if the first one's refresh token was stored.
    for renewals in 1..=2 {
        codex.withdraw_access();
        bot.say("hello").await;
        assert_eq!(bot.replies().await, vec!["subscribed"; renewals]);
        assert_eq!(codex.counts().renewals, renewals);
    }
    if kind == Kind::Deployed {
        let stack = bot.target.stack();
        let secrets = stack.resources().await.secrets(&stack.sdk_of("agent"));
        let refusal = secrets.put("login/openai_codex/login", &"x".into()).await.unwrap_err();
        assert!(refusal.0.contains("AccessDenied"), "{refusal}");
    }

    bot.target.cli(&["logout", "codex"]).await.ok();
    assert_eq!(codex.counts().revocations, 1);
    bot.say("hello").await;
    assert!(bot.replies().await.last().unwrap().contains("dormouse login"));
    assert!(!codex.is_leaked_in(&bot.target.log()));
}
