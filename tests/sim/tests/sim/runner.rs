use std::time::Duration;

use dormouse_core::ports::{
    ModelErrorKind, ModelReply, Purpose, RequestMessage, StopReason, Usage,
};
use dormouse_sim::{Act, Hosting, text_of};
use serde_json::json;

use crate::bench::{Bench, assert_in_order, job};

fn bench() -> Bench {
    Bench::new(Hosting::Local)
}

fn cut(mut act: Act) -> Act {
    act.outcome.as_mut().unwrap().stop = StopReason::Length;
    act
}

#[tokio::test(start_paused = true)]
async fn reads_run_together_writes_alone_and_results_keep_the_order_of_the_calls() {
    let bench = bench();
    let call = |tool, name, seconds: u64| (tool, json!({ "job": name, "millis": seconds * 1000 }));
    bench.plan([Act::call([
        call("look", "a", 9),
        call("look", "b", 1),
        call("pay", "c", 5),
        call("look", "d", 0),
    ])]);
    bench.ask("go").await;

    let mut runs = bench.workshop.runs();
    let began = runs[0].at;
    runs.sort_by_key(|run| run.job.clone());
    assert_eq!(
        runs.iter().map(|run| (run.at - began).as_secs()).collect::<Vec<_>>(),
        [0, 0, 9, 14]
    );
    assert_in_order(&bench.shown(), &["done a", "done b", "done c", "done d"]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_call_goes_back_to_the_model_and_runs_nothing() {
    let bench = bench();
    let mut calls = Act::call([
        ("pay", json!({ "job": 7 })),
        ("pay", json!({})),
        ("teleport", json!({})),
        ("pay", json!("cut off")),
        ("look", json!({ "job": "fine", "millis": null })),
    ]);
    calls.outcome.as_mut().unwrap().calls[3].arguments = r#"{"job": "cut o"#.into();
    bench.plan([calls]);

    assert_eq!(bench.ask("go").await, "ok");
    assert_eq!(bench.jobs_run(), ["fine"]);
    let told =
        ["arguments/job", "\"job\" is a required", "no tool `teleport`", "not a JSON object"];
    assert_in_order(&bench.shown(), &told);
}

#[tokio::test(start_paused = true)]
async fn calls_beyond_the_limit_are_dropped_and_the_model_is_told() {
    let bench = bench();
    bench.plan([Act::call((0..500).map(|number| ("look", json!({ "job": number.to_string() }))))]);

    assert_eq!(bench.ask("go").await, "ok");
    assert_eq!(bench.jobs_run().len(), 32);
    assert!(bench.shown().contains("only the first 32"));
}

#[tokio::test(start_paused = true)]
async fn the_step_limit_ends_in_a_wrap_up_that_declares_no_tools_and_holds_no_calls() {
    let bench = Bench::with(Hosting::Local, |world| world.agent.settings.max_iterations = 3);
    bench.plan(["a", "b", "c"].map(|name| job("look", name, 0)));
    bench.plan([Act::say("I got as far as c.")]);

    assert_in_order(&bench.ask("go").await, &["I got as far as c.", "limit of 3 steps"]);
    assert!(bench.last_request().tools.is_empty());
    assert_in_order(&bench.shown(), &["you called look", "done c", "used all your steps"]);
}

#[tokio::test(start_paused = true)]
async fn throttling_is_waited_out_with_the_history_untouched() {
    let bench = bench();
    bench.ask("remember this").await;
    bench.plan((0..5).map(|_| Act::fail(ModelErrorKind::Throttled)));
    let asked = tokio::time::Instant::now();

    assert_eq!(bench.ask("hello").await, "ok");
    assert!(asked.elapsed() > Duration::from_secs(20));
    let requests = bench.model.requests();
    assert!(requests.len() == 7 && requests[1..].iter().all(|request| *request == requests[1]));
    assert!(bench.shown().contains("remember this"));
}

#[tokio::test(start_paused = true)]
async fn a_provider_failure_is_one_sentence_with_a_remedy_and_loses_no_history() {
    use ModelErrorKind::*;
    let cases = [
        (Throttled, 7, "try again in a minute"),
        (Unavailable, 4, "try again in a few minutes"),
        (Unreachable, 4, "`api_base`"),
        (Overflow, 5, "larger window"),
        (Invalid, 2, "supports tools"),
        (Unauthorized, 1, "`api_key`"),
        (Forbidden, 1, "get access"),
        (UnknownModel, 1, "`agent.model`"),
        (NeedsProfile, 1, "`global.`"),
        (QuotaSpent, 1, "add more"),
        (Misconfigured, 1, "`dormouse config check`"),
    ];
    for (kind, tries, remedy) in cases {
        let bench = bench();
        bench.ask("remember this").await;
        bench.plan((0..tries).map(|_| Act::fail(kind)));
        let reply = bench.reply_to(&bench.say("hello").await).await;

        assert_eq!(reply.purpose, Purpose::Failure, "{kind:?}");
        assert!(reply.text.contains(remedy) && !reply.text.contains("own words"), "{reply:?}");
        assert!(!reply.text.contains(". ") && !reply.text.contains('\n'), "{reply:?}");
        assert_eq!(bench.ask("again").await, "ok");
        assert_in_order(&bench.shown(), &["remember this", "hello", "again"]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_overflow_is_retried_with_less_history() {
    let bench = bench();
    for number in 0..6 {
        bench.ask(&format!("essay {number}: {}", "word ".repeat(1000))).await;
    }
    bench.plan([Act::fail(ModelErrorKind::Overflow)]);

    assert_eq!(bench.ask("sum up").await, "ok");
    assert!(bench.shown().contains("essay 5") && !bench.shown().contains("essay 0"));
}

#[tokio::test(start_paused = true)]
async fn a_reply_cut_by_the_output_limit_is_continued() {
    let bench = bench();
    bench.plan([cut(Act::say("One, ")), cut(Act::say("two, ")), Act::say("three.")]);
    assert_eq!(bench.ask("count").await, "One, two, three.");

    bench.plan((0..4).map(|_| cut(Act::say("on "))));
    assert_in_order(&bench.ask("go on for ever").await, &["on on on on", "cut short"]);

    bench.plan([cut(job("pay", "half", 0))]);
    assert_eq!(bench.ask("pay").await, "ok");
    assert!(bench.jobs_run().is_empty() && bench.shown().contains("make smaller calls"));
}

#[tokio::test(start_paused = true)]
async fn the_next_turn_is_told_that_a_half_written_answer_was_given_up() {
    let silence = Vec::from_iter((0..3).map(|_| Act::say("")));
    for failure in [silence, vec![Act::fail(ModelErrorKind::Unauthorized)]] {
        let bench = bench();
        bench.plan([cut(Act::say("Well, "))].into_iter().chain(failure));
        assert!(bench.ask("explain").await.starts_with("Well,"));

        assert_eq!(bench.ask("something else").await, "ok");
        assert_in_order(&bench.shown(), &["Well,", "this turn failed", "something else"]);
    }
}

#[tokio::test(start_paused = true)]
async fn empty_replies_are_retried_then_nudged_then_reported() {
    let bench = bench();
    bench.plan([Act::say(""), Act::say(" \n")]);
    assert_eq!(bench.ask("hello").await, "ok");
    assert!(bench.shown().contains("answer the user now"));

    bench.plan((0..3).map(|_| Act::say("")));
    assert!(bench.ask("hello").await.contains("gave no answer"));
    assert_eq!(bench.ask("hello").await, "ok");
}

#[tokio::test(start_paused = true)]
async fn a_filtered_message_does_not_block_later_ones() {
    let bench = bench();
    let filtered = || Act::reply(ModelReply { stop: StopReason::Filtered, ..Default::default() });
    bench.ask("my locker is 12").await;
    bench.plan([filtered(), filtered()]);
    assert!(bench.ask("something rude").await.contains("content filter"));

    assert_eq!(bench.ask("sorry").await, "ok");
    assert_in_order(&bench.shown(), &["my locker is 12", "filter blocked", "sorry"]);
    assert!(!bench.shown().contains("rude"));
    assert_eq!(bench.table.rows(|row| row.body.contains("something rude")).len(), 1);

    // This time it is something earlier that offends.
    bench.plan([filtered()]);
    assert_in_order(&bench.ask("hello").await, &["ok", "carried on without it"]);
    assert_eq!(bench.ask("again").await, "ok");
    assert!(bench.shown().contains("hello") && !bench.shown().contains("locker"));
}

#[tokio::test(start_paused = true)]
async fn an_oversized_result_moves_to_a_file_that_the_model_can_read() {
    let bench = bench();
    bench.plan([Act::call([("look", json!({ "job": "big", "padding": 200_000 }))])]);
    bench.ask("go").await;

    let result = text_of(bench.last_request().messages.last().unwrap());
    assert!(result.len() < 2300, "{} bytes", result.len());
    let path = result.split_once("all of it is in ").unwrap().1.split_once(',').unwrap().0;
    assert_eq!(
        bench.file(&format!("workspace/{path}")).await.unwrap().matches('好').count(),
        200_000
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_too_large_for_a_row_is_stored_and_sent_whole() {
    let (bench, essay) = (bench(), "字".repeat(200_000));
    bench.plan([Act::say(&essay)]);

    assert!(bench.ask("write").await == essay);
    assert_eq!(bench.ask("thanks").await, "ok");
}

#[tokio::test(start_paused = true)]
async fn a_long_session_stays_inside_its_window() {
    let bench = Bench::with(Hosting::Local, |world| {
        world.agent.settings.context_tokens = 8000;
        // The product's tools would fill most of so small a window.
        world.agent.tools = dormouse_core::Toolbox::new(world.workshop.tools()).into();
    });
    for number in 0..40 {
        bench.plan([Act::call([("look", json!({ "job": number.to_string(), "padding": 200 }))])]);
        bench.ask("more").await;
    }

    let requests = bench.model.requests();
    assert!(bench.shown().len() < 12_000 && bench.shown().contains("done 38"));
    assert!(requests.iter().all(|request| matches!(request.messages[0], RequestMessage::User(_))));
    let moves = requests.windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages));
    assert!((1..20).contains(&moves.count()), "the window should move seldom, to stay cached");
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_overfilled_the_window_is_still_remembered_in_the_next_ones() {
    let bench = bench();
    let page =
        |page: u32| Act::call([("look", json!({ "job": page.to_string(), "padding": 15_000 }))]);
    bench.plan((0..8).map(page).chain([Act::say("Shall I delete it?")]));
    bench.ask("read the report").await;

    for text in ["yes", "and the copy"] {
        bench.ask(text).await;
        assert_in_order(&bench.shown(), &["read the report", "Shall I delete it?", text]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_tool_is_stopped_within_one_invocation() {
    let bench = Bench::new(Hosting::LAMBDA);
    bench.plan([job("look", "for ever", 100_000)]);

    assert_eq!(bench.ask("go").await, "ok");
    assert!(bench.jobs_run().len() == 1 && bench.shown().contains("ran for 5 minutes"));
}

#[tokio::test(start_paused = true)]
async fn at_most_eight_calls_run_at_once() {
    let bench = Bench::new(Hosting::LAMBDA);
    let look = |number: u32| ("look", json!({ "job": number.to_string(), "millis": 10_000 }));
    bench.plan([Act::call((0..20).map(look))]);
    bench.say("look at everything").await;
    crate::bench::pause(5).await;
    assert_eq!(bench.jobs_run().len(), 8);
    bench.settle().await;
    assert_eq!(bench.jobs_run().len(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_blocked_reply_costs_the_history_only_if_the_next_is_blocked_too() {
    let bench = bench();
    let usage = Usage { output: 9, ..Usage::default() };
    let blocked =
        Act::reply(ModelReply { stop: StopReason::Filtered, usage, ..Default::default() });
    bench.ask("my card is 4242").await;
    bench.plan([blocked.clone()]);
    assert!(bench.ask("repeat it").await.contains("content filter"));
    assert_eq!(bench.ask("never mind").await, "ok");
    assert!(bench.shown().contains("4242"));

    bench.plan([blocked.clone(), blocked]);
    bench.ask("repeat it").await;
    assert_in_order(&bench.ask("hello").await, &["ok", "carried on without it"]);
}
