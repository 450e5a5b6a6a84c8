//! A model that takes next to no processor time from what is measured. Unlike the tests' fakes it
//! checks nothing and keeps only the last request.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::routing::post;
use dormouse_fakes::Server;
use serde::Deserialize;
use serde_json::{Value, json};

pub const NAME: &str = "bench";

pub struct Model {
    server: Server,
    last: Arc<Mutex<Bytes>>,
}

#[derive(Deserialize)]
struct Options {
    #[serde(default)]
    stream: bool,
}

impl Model {
    /// `answer` is given the request's JSON.
    pub async fn start(delay: Duration, answer: fn(&[u8]) -> String) -> Self {
        let last = Arc::<Mutex<Bytes>>::default();
        let noted = last.clone();
        let complete = async move |body: Bytes| {
            let due = tokio::time::sleep(delay);
            let Options { stream } = serde_json::from_slice(&body).expect("a request");
            let reply = reply(&answer(&body), stream);
            *noted.lock().unwrap() = body;
            if !delay.is_zero() {
                due.await;
            }
            reply
        };
        let routes = axum::Router::new().route("/v1/chat/completions", post(complete));
        Self { server: Server::start(routes).await, last }
    }

    pub fn api_base(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    /// For Dormouse, with a budget that a benchmark does not reach.
    pub fn config(&self) -> String {
        format!(
            "[agent]\nmodel = 'lab/{NAME}'\n[budget]\ndaily_tokens = 1_000_000_000\n\
             [providers.lab]\ntype = 'openai'\napi_key = 'none'\napi_base = '{}'\n",
            self.api_base()
        )
    }

    pub fn last_request(&self) -> Bytes {
        self.last.lock().unwrap().clone()
    }
}

fn reply(text: &str, stream: bool) -> ([(&'static str, &'static str); 1], String) {
    let message = json!({ "role": "assistant", "content": text });
    let usage = json!({ "prompt_tokens": 3000, "completion_tokens": 10, "total_tokens": 3010 });
    let envelope = |object: &str, choice: Value, usage: &Value| json!({ "id": "1", "object": object, "created": 0, "model": NAME, "choices": [choice], "usage": usage });
    if !stream {
        let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
        let whole = envelope("chat.completion", choice, &usage);
        return ([("content-type", "application/json")], whole.to_string());
    }
    let chunk = "chat.completion.chunk";
    let words = envelope(chunk, json!({ "index": 0, "delta": message }), &Value::Null);
    let end = envelope(chunk, json!({ "index": 0, "delta": {}, "finish_reason": "stop" }), &usage);
    (
        [("content-type", "text/event-stream")],
        format!("data: {words}\n\ndata: {end}\n\ndata: [DONE]\n\n"),
    )
}
