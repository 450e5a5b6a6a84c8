//! How many calls to AWS a plain turn makes, since each is a wait and a cost.

use std::time::Duration;

use dormouse_e2e::{Bot, Call, Kind};

/// What the busiest of a few warm turns asks is no measure: a slow machine adds renewals, and the
/// tick may come between. So this is the quietest's.
fn fewest(turns: &[Vec<Call>]) -> Vec<String> {
    let names = |calls: &Vec<Call>| {
        let own = calls.iter().filter(|call| !call.is_poll() && call.service != "ssm");
        let mut names = Vec::from_iter(own.map(|call| format!("{} {}", call.service, call.action)));
        names.sort();
        names
    };
    turns.iter().map(names).min_by_key(Vec::len).unwrap()
}

#[tokio::test]
async fn a_warm_turn_makes_the_same_few_calls_however_much_is_stored() {
    for (messages, skills) in [(10, 5), (1000, 50)] {
        let bot = Bot::start(Kind::Deployed).await;
        let stack = bot.target.stack();
        let agent = stack.tap("agent", Duration::ZERO).await;
        let webhook = stack.tap("telegram", Duration::ZERO).await;
        stack.restart_functions().await;
        bot.store_history(messages).await;
        bot.furnish(skills).await;

        let (mut agents, mut webhooks) = (Vec::new(), Vec::new());
        for _ in 0..4 {
            bot.say("hello").await;
            bot.replies().await;
            bot.quiet().await;
            agents.push(agent.take());
            webhooks.push(webhook.take());
        }

        let prompt = bot.model.requests().pop().unwrap().system;
        assert!(prompt.contains("Likes hazelnuts.") && prompt.contains("Does task 4."));
        assert_eq!(fewest(&webhooks), ["dynamodb TransactWriteItems", "s3 GET", "sqs SendMessage"]);
        let expected = [
            ("dynamodb GetItem", 3),
            ("dynamodb PutItem", 2),
            ("dynamodb Query", 4),
            ("dynamodb TransactWriteItems", 3),
            ("s3 GET", 1),
            ("s3 LIST", 2),
            ("sqs ChangeMessageVisibility", 1),
        ];
        assert_eq!(fewest(&agents), expected.map(|(name, count)| vec![name; count]).concat());
    }
}
