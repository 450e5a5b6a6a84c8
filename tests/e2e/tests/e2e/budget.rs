//! The budget, on one machine and deployed.

use dormouse_e2e::{Bot, Kind};

async fn stops_at_the_cap_until_it_is_raised(kind: Kind) {
    let bot = Bot::start(kind).await;
    let config = format!("{}[budget]\ndaily_usd = 0.001\n", bot.config());
    bot.target.configure(&config).await;
    let ask = async |text| {
        bot.say(text).await;
        bot.replies().await.pop().unwrap()
    };

    assert!(ask("ping").await.contains("budget is spent"));
    assert!(bot.model.requests().is_empty());
    ask("/budget +1").await;
    assert_eq!(ask("ping").await, "pong");
    let (in_chat, in_shell) = (ask("/usage").await, bot.target.cli(&["usage"]).await.ok());
    for report in [in_chat, in_shell] {
        let parts = ["Today: $0.000", "of $1.00", "1 call", "nova-2-lite", "Cache hit rate"];
        assert!(parts.iter().all(|part| report.contains(part)), "{report}");
    }
}

#[tokio::test]
async fn on_one_machine() {
    stops_at_the_cap_until_it_is_raised(Kind::Local).await;
}

#[tokio::test]
async fn deployed() {
    stops_at_the_cap_until_it_is_raised(Kind::Deployed).await;
}
