//! A proxy between a function and the emulator, which notes each call to AWS.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Bytes, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use dormouse_fakes::Server;
use serde_json::Value;

pub struct Tap {
    calls: Arc<Mutex<Vec<Call>>>,
    /// Tells the function's next process where to call.
    notice: PathBuf,
    _server: Server,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// As the signature names it, such as `dynamodb`.
    pub service: String,
    /// Such as `Query`. For S3 it is `LIST`, or else the method.
    pub action: String,
    /// `Null` unless it is JSON.
    pub request: Value,
    pub response: Bytes,
    pub began: Instant,
    pub ended: Instant,
}

impl Call {
    /// The look for control commands that a turn takes for each second that it waits.
    pub fn is_poll(&self) -> bool {
        let last = self.request["ExpressionAttributeValues"][":last"]["S"].as_str();
        last.is_some_and(|last| last.starts_with("control#"))
    }
}

impl Tap {
    pub(crate) async fn start(emulator: &str, notice: PathBuf, latency: Duration) -> Self {
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let (noted, emulator, http) = (calls.clone(), emulator.to_owned(), crate::target::http());
        let pass_on = async move |request: Request| {
            let began = Instant::now();
            tokio::time::sleep(latency).await;
            let (call, response) = forward(&http, &emulator, request, began).await;
            noted.lock().unwrap().push(call);
            response
        };
        let server = Server::start(Router::new().fallback(pass_on)).await;
        std::fs::write(&notice, format!("{}\n", server.url())).expect("a writable folder");
        Self { calls, notice, _server: server }
    }

    /// Those that have ended since this was last asked, in the order in which they began.
    pub fn take(&self) -> Vec<Call> {
        let mut calls = std::mem::take(&mut *self.calls.lock().unwrap());
        calls.sort_by_key(|call| call.began);
        calls
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        std::fs::remove_file(&self.notice).ok();
    }
}

async fn forward(
    http: &reqwest::Client,
    emulator: &str,
    request: Request,
    began: Instant,
) -> (Call, Response) {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.expect("a whole request");
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let service = header("authorization").and_then(|it| it.split('/').nth(3)).expect("a signature");
    let action = match header("x-amz-target").and_then(|target| target.rsplit('.').next()) {
        Some(action) => action,
        None if head.uri.query().is_some_and(|query| query.contains("list-type")) => "LIST",
        None => head.method.as_str(),
    };
    let request = serde_json::from_slice(&body).unwrap_or_default();
    let sent = http.request(head.method.clone(), format!("{emulator}{}", head.uri));
    let answer = sent.headers(head.headers.clone()).body(body).send().await.expect("an emulator");
    let (status, headers) = (answer.status(), answer.headers().clone());
    let response = answer.bytes().await.expect("a whole response");
    let (service, action, ended) = (service.to_owned(), action.to_owned(), Instant::now());
    let call = Call { service, action, request, response: response.clone(), began, ended };
    (call, (status, headers, response).into_response())
}
