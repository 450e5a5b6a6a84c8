//! A platform's request: an authentic one with any text in it, or one whose body has been altered.

#![no_main]

use std::sync::{Arc, LazyLock};

use dormouse_core::ports::{Webhook, WebhookRequest};
use dormouse_fakes::platform::Post;
use dormouse_fuzz::{PLATFORMS, block_on, pick, splice};
use jiff::Timestamp;

static WEBHOOKS: LazyLock<Vec<Arc<dyn Webhook>>> = LazyLock::new(|| {
    PLATFORMS.iter().map(|(fake, it)| dormouse_channels::webhook(fake.name(), it)).collect()
});

libfuzzer_sys::fuzz_target!(|input: (u8, Option<(u16, u8)>, &[u8])| {
    let (platform, alteration, bytes) = input;
    let text = if alteration.is_some() { "hello".into() } else { String::from_utf8_lossy(bytes) };
    for delivery in pick(&PLATFORMS, platform).0.post(&Post::direct("ada", &format!("a{text}"))) {
        let body = match alteration {
            Some((at, length)) => splice(&delivery.body, at, length, bytes),
            None => delivery.body,
        };
        let (path, query) = delivery.suffix.split_once('?').unwrap_or((&delivery.suffix, ""));
        let query = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()).into_owned());
        let request = WebhookRequest {
            method: delivery.method,
            path: path.trim_start_matches('/'),
            query: &query,
            ..WebhookRequest::post(&delivery.headers, &body, Timestamp::now())
        };
        drop(block_on(pick(&WEBHOOKS, platform).receive(&request)));
    }
});
