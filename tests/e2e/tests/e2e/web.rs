//! The agent searches and reads the web, the same way on one machine and deployed.

use dormouse_e2e::{Bot, Kind, on_both};
use dormouse_fakes::model::Reply;
use dormouse_fakes::web::{Engine, SEARCH_KEY, SearchFake, Site};
use serde_json::json;

on_both!(a_page_is_fetched_and_summarised_to_a_file);

const HOST: &str = "127.0.0.1";
const SECRET: &str = "wiki-token-7c1e";

async fn a_page_is_fetched_and_summarised_to_a_file(kind: Kind) {
    let (wiki, private) = (Site::start().await, Site::start().await);
    let search = SearchFake::start(Engine::Brave).await;
    let page = b"<meta charset=latin1><nav>Shop</nav><h1>L\xe9rot</h1><p>It sleeps for <b>seven</b> months.";
    wiki.put("/lerot", "text/html", *page);
    wiki.put("/deep", "text/html", "<div>".repeat(100_000));

    let bot = Bot::start(kind).await;
    let (hosts, provider) = ([wiki.at(HOST)], search.config());
    let web = format!(
        "{provider}[network]\nallow_private = {hosts:?}\n\
         [credentials.wiki]\nsecret = '{SECRET}'\nhosts = {hosts:?}\n"
    );
    bot.target.configure(&format!("{}\n{web}", bot.config())).await;

    let paths = ["/go?to=/lerot", "/echo", &format!("/go?to={}", private.url(HOST, "/")), "/deep"];
    let fetch = |calls: Reply, path: &&str| {
        calls.and_call("web_fetch", json!({ "url": wiki.url(HOST, path).as_str() }))
    };
    bot.model
        .push(paths.iter().fold(Reply::call("web_search", json!({ "query": "lérot" })), fetch));
    let summary = "The lérot sleeps for seven months.";
    bot.model.push(Reply::call("write_file", json!({ "path": "lerot.md", "content": summary })));
    bot.model.push(Reply::text("Saved."));
    bot.say("summarise our wiki's page on the lérot to a file").await;

    assert_eq!(bot.replies().await, ["Saved."]);
    assert_eq!(bot.target.file("workspace/lerot.md").await.unwrap(), summary.as_bytes());
    let requests = bot.model.requests();
    let expected = [
        "1. Dormice 1",
        "# Lérot\n\nIt sleeps for **seven** months.\n</untrusted-",
        "[redacted]!",
        "not on the public internet",
        "tags are nested",
    ];
    assert_eq!(requests[1].last_results().len(), expected.len());
    for (result, expected) in requests[1].last_results().iter().zip(expected) {
        assert!(result.text.contains(expected), "{result:?}");
    }

    let bearer = format!("Bearer {SECRET}");
    assert!(wiki.visits().iter().all(|visit| visit.header("authorization") == Some(&bearer)));
    assert!(private.visits().is_empty());
    let mut seen = bot.target.log() + &requests[2].body;
    if kind == Kind::Deployed {
        seen += &String::from_utf8(bot.target.file("config.toml").await.unwrap()).unwrap();
    }
    assert!(!seen.contains(SECRET) && !seen.contains(SEARCH_KEY));
}
