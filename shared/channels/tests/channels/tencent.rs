//! What the tests of WeCom and Weixin share.

use std::sync::Arc;

use dormouse_config::Platform;
use dormouse_core::ports::{
    Channel, Inbound, Payload, Piece, Purpose, Received, Route, SendError, Webhook, WebhookError,
    WebhookRequest,
};
use dormouse_fakes::platform::{Delivery, Place, PlatformFake, Post};
use jiff::Timestamp;

pub(crate) const ADA: Place = Place::Direct("Ada");

/// An adapter wired to its platform's fake. Breaking a rule of the platform fails the test.
pub(crate) struct Bot<F: PlatformFake> {
    pub fake: F,
    pub channel: Arc<dyn Channel>,
    webhook: Arc<dyn Webhook>,
}

impl<F: PlatformFake> Bot<F> {
    pub(crate) fn new(fake: F, platform: &Platform) -> Self {
        let channel = dormouse_channels::channel(fake.name(), platform);
        Self { webhook: dormouse_channels::webhook(fake.name(), platform), channel, fake }
    }

    pub(crate) async fn receive(&self, delivery: &Delivery) -> Result<Received, WebhookError> {
        let Delivery { method, suffix, headers, body } = delivery;
        assert!(*method == "POST" || self.webhook.also_takes(method, ""));
        let query = url::form_urlencoded::parse(suffix.trim_start_matches('?').as_bytes());
        let query: Vec<_> = query.into_owned().collect();
        let request = WebhookRequest::post(headers, body, Timestamp::now());
        self.webhook.receive(&WebhookRequest { method, query: &query, ..request }).await
    }

    pub(crate) async fn read(&self, delivery: &Delivery) -> Inbound {
        let [inbound] = self.receive(delivery).await.unwrap().messages.try_into().unwrap();
        inbound
    }

    /// The first message that the post makes.
    pub(crate) async fn hear(&self, post: Post) -> Inbound {
        self.read(&self.fake.post(&post)[0]).await
    }

    pub(crate) async fn send(&self, route: &Route, payload: &Payload) -> Result<(), SendError> {
        let piece = Piece {
            key: "0",
            payload,
            live: None,
            purpose: Purpose::Answer,
            answers: &[],
            report: None,
        };
        self.channel.send(route, &piece).await
    }

    pub(crate) async fn say(&self, route: &Route, markdown: &str) -> Result<(), SendError> {
        self.send(route, &text(markdown, &[])).await
    }

    pub(crate) fn texts(&self, place: Place) -> Vec<String> {
        self.fake.seen(place).into_iter().map(|seen| seen.text).collect()
    }
}

impl<F: PlatformFake> Drop for Bot<F> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.fake.violations(), [""; 0]);
        }
    }
}

pub(crate) fn text(markdown: &str, labels: &[&str]) -> Payload {
    let buttons = labels.iter().map(|label| vec![label.to_string()]).collect();
    Payload::Text { markdown: markdown.to_owned(), buttons }
}

pub(crate) fn file(name: &str, bytes: &[u8]) -> Payload {
    Payload::File { name: name.to_owned(), bytes: bytes.to_vec().into() }
}

/// With a stretch dropped, doubled or overwritten.
pub(crate) fn garbled(dice: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let start = dice.usize(..bytes.len());
    let end = (start + dice.usize(1..30)).min(bytes.len());
    let middle = match dice.u8(..3) {
        0 => Vec::new(),
        1 => bytes[start..end].repeat(2),
        _ => vec![dice.u8(..)],
    };
    [&bytes[..start], &middle, &bytes[end..]].concat()
}
