//! Servers that no SDK would let us build.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use dormouse_fakes::Server;
use serde_json::{Value, json};

use crate::bench::*;

pub(crate) enum Answer {
    Result(Value),
    Error(i32),
    Raw(u16, String),
    Never,
}

/// Speaks protocol 2025-06-18, with a session, and leaves tools to `answer`.
pub(crate) struct Scripted {
    pub keys: String,
    methods: Arc<Mutex<Vec<String>>>,
    _server: Server,
}

impl Scripted {
    pub(crate) async fn start(
        answer: impl Fn(&str, &Value) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let (answer, methods) = (Arc::new(answer), Arc::new(Mutex::new(Vec::new())));
        let seen = methods.clone();
        let handle = move |Json(request): Json<Value>| async move {
            let method = request["method"].as_str().unwrap();
            seen.lock().unwrap().push(method.to_owned());
            let answer = match method {
                "server/discover" => Answer::Raw(500, "what?".into()),
                "initialize" => Answer::Result(json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": { "tools": {} },
                    "serverInfo": { "name": "odd", "version": "1" },
                })),
                _ if request["id"].is_null() => Answer::Raw(202, String::new()),
                _ => answer(method, &request["params"]),
            };
            respond(answer, &request["id"]).await
        };
        let seen = methods.clone();
        let end = move || async move { seen.lock().unwrap().push("DELETE".into()) };
        let moved = post(async || Redirect::temporary("/mcp"));
        let router = Router::new().route("/mcp", post(handle).delete(end)).route("/mcp/", moved);
        let server = Server::start(router).await;
        Self { keys: url(server.url(), "/mcp"), methods, _server: server }
    }

    /// With the one tool `go`.
    pub(crate) async fn calling(answer: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(move |method, params| match method {
            "tools/list" => list(&["go"]),
            _ => answer(&params["arguments"]),
        })
        .await
    }

    pub(crate) fn count(&self, method: &str) -> usize {
        self.methods.lock().unwrap().iter().filter(|seen| *seen == method).count()
    }
}

async fn respond(answer: Answer, id: &Value) -> Response {
    let (status, body) = match answer {
        Answer::Result(it) => {
            (200, json!({ "jsonrpc": "2.0", "id": id, "result": it }).to_string())
        }
        Answer::Error(code) => {
            let error = json!({ "code": code, "message": "oops" });
            (200, json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string())
        }
        Answer::Raw(status, body) => (status, body),
        Answer::Never => std::future::pending().await,
    };
    let headers = [("content-type", "application/json"), ("mcp-session-id", "s")];
    (StatusCode::from_u16(status).unwrap(), headers, body).into_response()
}

pub(crate) fn list(names: &[&str]) -> Answer {
    let tool = |name| json!({ "name": name, "inputSchema": { "type": "object" } });
    Answer::Result(json!({ "tools": Vec::from_iter(names.iter().map(tool)) }))
}

#[tokio::test]
async fn a_malformed_tool_costs_only_itself_and_odd_names_lead_back() {
    let odd = Scripted::start(|method, params| match method {
        "tools/list" => Answer::Result(json!({ "_meta": { "a": 1 }, "tools": [
            7,
            { "name": "bare" },
            { "name": "files/find", "description": 5, "inputSchema": { "properties": { "$top": {} } } },
        ] })),
        _ => Answer::Result(json!({ "structuredContent": [params["name"], params["arguments"]] })),
    })
    .await;
    let bench = Bench::new().await;
    let server = bench.process(&odd.keys).await;

    assert_has(&server.list().await.unwrap().notes.join("\n"), &["no name", "`bare` is left out"]);
    assert_eq!(offered(&server).await, ["files_find"]);
    let said = bench.said(&server, "files_find", json!({ "_top": 1 })).await;
    assert_eq!(said, r#"["files/find",{"$top":1}]"#);
}

#[tokio::test]
async fn a_slash_too_many_is_redirected() {
    let (remote, bench) = (Scripted::start(|_, _| list(&["go"])).await, Bench::new().await);
    let server = bench.process(&remote.keys.replace("/mcp", "/mcp/")).await;
    assert_eq!(offered(&server).await, ["go"]);
}

#[tokio::test]
async fn enabled_tools_go_by_any_of_their_names() {
    let many = Scripted::start(|_, _| list(&["a-1", "b-2", "c-3", "d-4"])).await;
    let bench = Bench::new().await;
    let keys = many.keys.clone() + "enabled_tools = ['a-1', 'b_2', 'mcp_shop_c_3', 'e']";
    let server = bench.process(&keys).await;

    assert_eq!(server.list().await.unwrap().notes, ["it has no `e`, named in `enabled_tools`"]);
    assert_eq!(offered(&server).await, ["a_1", "b_2", "c_3"]);
    let off = bench.process(&(many.keys.clone() + "enabled_tools = []")).await;
    assert_eq!((offered(&off).await.len(), many.count("tools/list")), (0, 1));
}

#[tokio::test]
async fn a_huge_list_is_cut_to_what_can_be_stored() {
    let tool =
        |n| json!({ "name": format!("t{n}"), "description": "\"".repeat(9000), "inputSchema": {} });
    let tools = json!({ "tools": Vec::from_iter((0..120).map(tool)) });
    let huge = Scripted::start(move |_, _| Answer::Result(tools.clone())).await;
    let bench = Bench::new().await;

    let catalog = bench.process(&huge.keys).await.list().await.unwrap();
    assert_has(&catalog.notes[0], &["enabled_tools"]);
    assert_eq!(offered(&bench.process(&huge.keys).await).await.len(), catalog.entries.len());
    assert_eq!(huge.count("tools/list"), 1);
}

#[tokio::test]
async fn each_way_of_being_broken_has_its_message() {
    let bench = Bench::new().await;
    let endless = |_: &str, _: &Value| Answer::Result(json!({ "tools": [], "nextCursor": "more" }));
    let scripted = [
        (Scripted::start(endless).await, "over 100 pages"),
        (Scripted::start(|_, _| list(&[])).await, "offers nothing"),
        (Scripted::start(|_, _| Answer::Result(json!({ "tools": 1 }))).await, "holds no list"),
        (Scripted::start(|_, _| Answer::Raw(200, "{no".into())).await, "not MCP"),
        (Scripted::start(|_, _| Answer::Raw(401, String::new())).await, "mcp login shop"),
        (Scripted::start(|_, _| Answer::Raw(403, String::new())).await, "HTTP 403"),
    ];
    let stream = |body: &'static str| {
        get(move || async move { ([("content-type", "text/event-stream")], body) })
    };
    let router = Router::new()
        .route("/page", post(async |uri: axum::http::Uri| (StatusCode::NOT_FOUND, uri.to_string())))
        .route("/mute/sse", stream("data: hello\n\n"))
        .route("/away/sse", stream("event: endpoint\ndata: http://127.0.0.1:0/messages\n\n"));
    let site = Server::start(router).await;
    let others = [
        (url(site.url(), "/page?key=k3y-0123456789abcdef"), "key=[redacted]"),
        (url(site.url(), "/mute/sse"), "named no endpoint"),
        (url(site.url(), "/away/sse"), "another host"),
        (url("http://127.0.0.1:0", "/mcp"), "could not connect"),
        ("command = './no-such-program'".into(), "`./no-such-program` cannot be started"),
        ("command = 'sh'\nargs = ['-c', 'echo set A_KEY >&2']".into(), "saying: set A_KEY"),
    ];
    for (keys, expected) in scripted.iter().map(|(it, why)| (it.keys.clone(), *why)).chain(others) {
        let server = bench.process(&keys).await;
        assert_has(&server.explain(&server.list().await.unwrap_err()), &["`shop`", expected]);
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_sent_once() {
    let server = Scripted::calling(|arguments| match arguments["how"].as_str().unwrap() {
        "session gone" => Answer::Raw(404, String::new()),
        "internal" => Answer::Error(-32603),
        "upstream" => Answer::Error(-32001),
        "gateway" => Answer::Raw(502, String::new()),
        "garbage" => Answer::Raw(200, "<html>".into()),
        "huge" => Answer::Raw(200, " ".repeat(17 << 20)),
        _ => Answer::Never,
    })
    .await;
    let bench = Bench::new().await;
    let cases = [
        ("session gone", "", "404"),
        ("internal", "", "oops"),
        ("upstream", "", "oops"),
        ("gateway", "", "HTTP 502"),
        ("garbage", "", "not MCP"),
        ("huge", "", "over 16 MiB"),
        ("silent", "timeout_seconds = 5", "within 5 s"),
    ];
    for (done, (how, keys, cause)) in cases.into_iter().enumerate() {
        let client = bench.process(&(server.keys.clone() + keys)).await;
        let error = bench.call(&client, "go", json!({ "how": how })).await.unwrap_err();
        assert_has(&error, &[cause, "Outcome unknown"]);
        assert_eq!(server.count("tools/call"), done + 1, "{how}");
    }
}

#[tokio::test]
async fn every_kind_of_content_is_shown_or_accounted_for() {
    let server = Scripted::calling(|arguments| Answer::Result(arguments.clone())).await;
    let bench = Bench::new().await;
    let client = bench.process(&server.keys).await;
    let media = |kind, mime, data| json!({ "type": kind, "mimeType": mime, "data": data });
    let content = json!([
        { "type": "text", "text": "Found:" },
        { "type": "resource_link", "uri": "a://b", "name": "B" },
        { "type": "resource", "resource": { "uri": "a://c", "text": "inside" } },
        media("image", "image/png", "AAAA"),
        media("audio", "audio/mpeg", "AAAA"),
        media("audio", "../../x", "AAAA"),
        media("image", "image/png", "?"),
    ]);
    let result = json!({ "content": content, "structuredContent": { "n": 1 } });

    let expected = "Found:\nResource | a://b | B\nResource | a://c\ninside\n\
        [note: a file of 3 bytes is saved as .dormouse/results/turn-0-0-1.png; \
        it cannot be shown, as it is damaged]\n\
        [note: a file of 3 bytes is saved as .dormouse/results/turn-0-0-2.mp3]\n\
        [note: a file of 3 bytes is saved as .dormouse/results/turn-0-0-3.bin]\n\
        [note: a file is left out, as it is not valid base64]\n{\"n\":1}";
    assert_eq!(bench.said(&client, "go", result).await, expected);
    assert_eq!(bench.said(&client, "go", json!({ "content": [] })).await, "(nothing)");
}

#[tokio::test]
async fn a_part_of_an_unknown_kind_costs_only_itself() {
    let server = Scripted::calling(|arguments| Answer::Result(arguments.clone())).await;
    let bench = Bench::new().await;
    let client = bench.process(&server.keys).await;
    let content = json!([{ "type": "text", "text": "Booked" }, { "type": "hologram" }, 7]);
    let note = "[note: a part of an unknown kind is left out]";

    for mut result in [json!({}), json!({ "resultType": "complete", "_meta": { "a": 1 } })] {
        result["content"] = content.clone();
        assert_eq!(bench.said(&client, "go", result).await, format!("Booked\n{note}\n{note}"));
    }
    let failed = json!({ "content": content, "isError": true });
    assert_has(&bench.call(&client, "go", failed).await.unwrap_err(), &["Booked"]);
    let pending = json!({ "content": content, "resultType": "later" });
    assert_has(&bench.call(&client, "go", pending).await.unwrap_err(), &["Outcome unknown"]);
}

#[tokio::test]
async fn a_server_that_asks_to_be_called_again_gets_its_state_back() {
    let server = Scripted::start(|method, params| match (method, params.get("requestState")) {
        ("tools/list", _) => list(&["go"]),
        (_, None) => Answer::Result(json!({ "resultType": "input_required", "requestState": "s" })),
        (_, Some(state)) => {
            Answer::Result(json!({ "content": [{ "type": "text", "text": state }] }))
        }
    })
    .await;
    let bench = Bench::new().await;
    assert_eq!(bench.said(&bench.process(&server.keys).await, "go", json!({})).await, "s");
}
