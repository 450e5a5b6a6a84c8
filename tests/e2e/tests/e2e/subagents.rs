use dormouse_e2e::{Kind, OWNER, Target, config, eventually, on_both};
use dormouse_fakes::model::{FakeModel, Gate, Reply, Request, Script};
use dormouse_fakes::platform::{Place, PlatformFake, Post};
use dormouse_fakes::telegram::TelegramFake;
use serde_json::json;

on_both!(two_subagents_report_to_their_parent_across_a_crash);

const TOWNS: [&str; 2] = ["Bergen", "Kyoto"];

fn answer(request: &Request, gate: &Gate) -> Reply {
    let has_acted = request.messages.iter().any(|message| !message.results.is_empty());
    if request.system.contains("You are a subagent") {
        let town = TOWNS.into_iter().find(|town| request.mentions(town)).unwrap();
        let append = json!({ "path": format!("{town}.txt"), "old_text": "", "new_text": "seen" });
        return match has_acted {
            true => Reply::text(format!("It rains in {town}.")).held(gate),
            false => Reply::call("edit_file", append),
        };
    }
    if !has_acted {
        let spawn = |reply: Reply, town| reply.and_call("spawn", json!({ "task": town }));
        return TOWNS.into_iter().fold(Reply::default(), spawn);
    }
    let reported = TOWNS.iter().filter(|town| request.mentions(&format!("rains in {town}")));
    Reply::text(format!("{} of 2 have reported.", reported.count()))
}

async fn two_subagents_report_to_their_parent_across_a_crash(kind: Kind) {
    let (gate, telegram) = (Gate::new(), TelegramFake::start().await);
    let held = gate.clone();
    let model = FakeModel::bedrock(Script::answer(move |request| answer(request, &held))).await;
    let mut target = Target::start(kind, &config(&model, &[&telegram], OWNER)).await;
    let replies =
        || Vec::from_iter(telegram.seen(Place::Direct(OWNER)).into_iter().map(|it| it.text));

    target.post(&telegram, &Post::direct(OWNER, "How is the weather?")).await;
    gate.reached().await;
    // A send that is cut off may be repeated, so the crash waits until the first reply is recorded.
    eventually("the first reply", async || {
        let sent = !replies().is_empty();
        let status = target.cli(&["status"]).await.ok();
        (sent && status.contains("Replies being sent: 0\n")).then_some(())
    })
    .await;
    match kind {
        Kind::Local => target.crash_and_restart().await,
        Kind::Deployed => assert!(target.stack().kill_functions()),
    }
    gate.release();
    target.settled().await;

    assert_eq!(replies().first().unwrap(), "0 of 2 have reported.");
    assert_eq!(replies().last().unwrap(), "2 of 2 have reported.");
    let last = model.requests().pop().unwrap();
    let heard: String = last.messages.iter().map(|message| message.text()).collect();
    for town in TOWNS {
        assert_eq!(heard.matches(&format!("It rains in {town}.")).count(), 1, "{heard}");
        assert_eq!(target.file(&format!("workspace/{town}.txt")).await.unwrap(), b"seen\n");
    }
    assert_eq!((model.rejections(), telegram.violations()), (vec![], vec![]));
}
