//! An adapter wired to its fake. Breaking a platform's rule fails the test.

use std::sync::Arc;

use dormouse_config::Platform;
use dormouse_core::ports::{
    Body, Channel, Inbound, Live, Payload, Piece, Purpose, Received, Route, SendError, Webhook,
    WebhookError, WebhookRequest,
};
use dormouse_core::text;
use dormouse_fakes::platform::{Delivery, Place, PlatformFake, Post};
use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const ADA: Place = Place::Direct("Ada");

pub(crate) struct Wired<F: PlatformFake> {
    pub fake: F,
    pub channel: Arc<dyn Channel>,
    webhook: Arc<dyn Webhook>,
}

impl<F: PlatformFake> Wired<F> {
    pub(crate) fn new(platform: &Platform, fake: F) -> Self {
        let channel = dormouse_channels::channel(fake.name(), platform);
        Self { channel, webhook: dormouse_channels::webhook(fake.name(), platform), fake }
    }

    pub(crate) async fn verdict(
        &self,
        delivery: &Delivery,
        now: Timestamp,
    ) -> Result<Received, WebhookError> {
        let (path, query) = delivery.suffix.split_once('?').unwrap_or((&delivery.suffix, ""));
        let query = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()).into_owned());
        let (method, path) = (delivery.method, path.trim_start_matches('/'));
        let post = WebhookRequest::post(&delivery.headers, &delivery.body, now);
        self.webhook.receive(&WebhookRequest { method, path, query: &query, ..post }).await
    }

    /// The fake sees the response.
    pub(crate) async fn receive_at(&self, delivery: &Delivery, now: Timestamp) -> Received {
        let received = self.verdict(delivery, now).await.unwrap();
        if let Some(Body::Json(response)) = &received.response {
            self.fake.answered(delivery, 200, response.to_string().as_bytes());
        }
        received
    }

    pub(crate) async fn receive(&self, delivery: &Delivery) -> Received {
        self.receive_at(delivery, Timestamp::now()).await
    }

    pub(crate) async fn hear(&self, delivery: &Delivery) -> Inbound {
        let [inbound] = self.receive(delivery).await.messages.try_into().unwrap();
        inbound
    }

    /// The way back to a new message there.
    pub(crate) async fn route(&self, place: Place) -> Route {
        self.hear(&self.fake.post(&Post::mention("Ada", place, "hi"))[0]).await.route
    }

    /// The same payload has the same key, as on a retry.
    pub(crate) async fn send(
        &self,
        route: &Route,
        payload: &Payload,
        live: Option<&Live>,
    ) -> Result<(), SendError> {
        let key = &text::digest(format!("{payload:?}"));
        let piece =
            Piece { key, payload, live, purpose: Purpose::Answer, answers: &[], report: None };
        self.channel.send(route, &piece).await
    }

    pub(crate) async fn say(&self, route: &Route, markdown: &str) -> Result<(), SendError> {
        self.send(route, &offer(markdown, Vec::new()), None).await
    }

    pub(crate) fn texts(&self, place: Place) -> Vec<String> {
        self.fake.seen(place).into_iter().map(|seen| seen.text).collect()
    }
}

impl<F: PlatformFake> Drop for Wired<F> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.fake.violations(), [""; 0]);
        }
    }
}

pub(crate) fn offer(markdown: &str, buttons: Vec<Vec<String>>) -> Payload {
    Payload::Text { markdown: markdown.to_owned(), buttons }
}

pub(crate) fn file(name: &str, bytes: impl Into<Vec<u8>>) -> Payload {
    Payload::File { name: name.to_owned(), bytes: bytes.into().into() }
}

/// Numbered from 0.
pub(crate) fn labels(rows: usize, in_row: usize, stem: &str) -> Vec<Vec<String>> {
    let row = |row| (0..in_row).map(|column| format!("{stem}{}", row * in_row + column)).collect();
    (0..rows).map(row).collect()
}

/// Checks each case's verdict and response, and gives the texts that were heard.
pub(crate) async fn check_vectors(platform: &Platform, vectors: &Value) -> Vec<String> {
    let webhook = dormouse_channels::webhook("bot", platform);
    let pairs = |object: &Value| -> Vec<(String, String)> {
        let pairs = object.as_object().into_iter().flatten();
        pairs.map(|(key, value)| (key.clone(), value.as_str().unwrap().to_owned())).collect()
    };
    let mut heard = Vec::new();
    for case in vectors["cases"].as_array().unwrap() {
        let (headers, query, expect) =
            (pairs(&case["headers"]), pairs(&case["query"]), &case["expect"]);
        let now = Timestamp::from_second(case["now"].as_i64().unwrap()).unwrap();
        let post = WebhookRequest::post(&headers, case["body"].as_str().unwrap().as_bytes(), now);
        let (method, path) = (case["method"].as_str().unwrap(), vectors["path"].as_str());
        let request = WebhookRequest { method, path: path.unwrap_or(""), query: &query, ..post };
        let outcome = webhook.receive(&request).await;
        if expect["accept"] == false {
            assert_eq!(outcome, Err(WebhookError::Forged), "{}", case["name"]);
            continue;
        }
        let received = outcome.unwrap();
        let text = expect["response_text"].as_str().map(|text| Body::Text(text.to_owned()));
        if let Some(response) = expect.get("response_json").cloned().map(Body::Json).or(text) {
            assert_eq!(received.response, Some(response));
        }
        heard.extend(received.messages.into_iter().map(|inbound| inbound.text));
    }
    heard
}

/// A body with one value, at any depth, replaced by something unexpected.
pub(crate) fn garbled(body: &[u8], random: &mut fastrand::Rng) -> String {
    let mut whole: Value = serde_json::from_slice(body).unwrap();
    let mut pointer = String::new();
    while random.u8(..8) > 0 {
        let steps: Vec<String> = match whole.pointer(&pointer).unwrap() {
            Value::Object(fields) => fields.keys().cloned().collect(),
            Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
            _ => break,
        };
        pointer.extend(random.choice(steps).map(|step| format!("/{step}")));
    }
    let junk =
        json!([null, -1, 1e300, "", "../..", "9999999999999999999", "😀*".repeat(2000), [], {}]);
    *whole.pointer_mut(&pointer).unwrap() = junk[random.usize(..9)].clone();
    whole.to_string()
}
