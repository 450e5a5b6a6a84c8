//! Documents and skills, on one machine and deployed.

use dormouse_e2e::{Bot, Kind, OWNER, on_both};
use dormouse_fakes::documents::{docx, locked_pdf, rows, xlsx};
use dormouse_fakes::model::Reply;
use dormouse_fakes::platform::{Place, PlatformFake, Post, UploadKind};
use serde_json::json;

on_both!(a_sent_spreadsheet_is_read_by_an_installed_skill, a_bad_document_costs_only_its_own_call);

async fn a_sent_spreadsheet_is_read_by_an_installed_skill(kind: Kind) {
    let bot = Bot::start(kind).await;
    let source = tempfile::tempdir().unwrap();
    let skill = "---\nname: costs\ndescription: Adds up costs.\n---\nRound nothing.";
    std::fs::write(source.path().join("SKILL.md"), skill).unwrap();
    bot.target
        .cli(&["skill", "add", source.path().to_str().unwrap(), "--scope", "agent"])
        .await
        .ok();

    let table = format!("Costs in May\n\nitem,cost\n{}", "tea,1.5\nrice,2\n".repeat(1000));
    let sheet = Some(xlsx(&[("May", &rows(&table))]));
    let post = Post::direct(OWNER, "costs").with(UploadKind::Document, "costs.xlsx", sheet);
    bot.target.post(&bot.telegram, &post).await;
    bot.replies().await;
    let first = bot.model.requests().remove(0);
    assert!(first.system.contains("skills/costs/SKILL.md: Adds up costs."));

    let attachment = word_after(&first.last_user_text(), "saved as ");
    let read = Reply::call("read_file", json!({ "path": "skills/costs/SKILL.md" }));
    let results = bot.results_of(read.and_call("read_file", json!({ "path": attachment }))).await;
    assert!(results[0].ends_with("Round nothing."));
    assert!(results[1].starts_with("1| Costs in May,\n3| item,cost\n4| tea,1.5\n"));

    let copy = word_after(&results[1], "these lines is in ");
    bot.results_of(Reply::call("message", json!({ "content": "Here.", "media": [copy] }))).await;
    let seen = bot.telegram.seen(Place::Direct(OWNER));
    let (_, sent) = seen.into_iter().find_map(|seen| seen.file).unwrap();
    assert!(sent == table.replace("May\n\n", "May,\n").as_bytes());
}

/// The last two would each end the process that parsed them.
async fn a_bad_document_costs_only_its_own_call(kind: Kind) {
    let bot = Bot::start(kind).await;
    let nested = docx(&("<a>".repeat(200_000) + &"</a>".repeat(200_000)), &[]);
    let swollen = docx(&"<a/>".repeat(6 << 20), &[]);
    for (file, cause) in [
        (locked_pdf(), "it is encrypted"),
        (nested, "nested too deeply"),
        (swollen, "the memory needed to read it is over 384 MiB"),
    ] {
        bot.target.put_file("workspace/bad", file).await;
        let results = bot.results_of(Reply::call("read_file", json!({ "path": "bad" }))).await;
        assert!(results[0].contains(cause), "{results:?}");
    }
    assert_eq!(bot.replies().await, ["pong"; 3]);
}

fn word_after(text: &str, lead: &str) -> String {
    text.split_once(lead).unwrap().1.split(',').next().unwrap().to_owned()
}
