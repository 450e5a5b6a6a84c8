//! An adapter wired to its platform's fake. Breaking a rule of the platform fails the test.

use std::sync::Arc;

use dormouse_config::{self as config, Platform};
use dormouse_core::ports::{
    Background, Channel, Inbound, Live, LiveView, Payload, Piece, Purpose, Received, Route,
    SendError, Webhook, WebhookError, WebhookRequest,
};
use dormouse_core::text;
use dormouse_fakes::feishu::{self, FeishuFake};
use dormouse_fakes::platform::{Delivery, Place, PlatformFake, Post};
use dormouse_fakes::slack::{self, SlackFake};
use jiff::Timestamp;

pub(super) const ADA: Place = Place::Direct("ada");
pub(super) const GROUP: Place = Place::Group(1);
pub(super) const THREAD: Place = Place::Thread(1, 1);
pub(super) const PLACES: [Place; 3] = [ADA, GROUP, THREAD];

pub(super) trait Fake: PlatformFake {
    fn platform(&self, streaming: bool) -> Platform;
    fn pass(&self, seconds: i64);
}

impl Fake for SlackFake {
    fn platform(&self, streaming: bool) -> Platform {
        Platform::Slack(config::Slack { streaming, ..slack_settings(self) })
    }

    fn pass(&self, seconds: i64) {
        self.shift_clock(seconds);
    }
}

impl Fake for FeishuFake {
    fn platform(&self, streaming: bool) -> Platform {
        Platform::Feishu(config::Feishu { streaming, ..feishu_settings(self) })
    }

    fn pass(&self, seconds: i64) {
        self.shift_clock(seconds);
    }
}

pub(super) fn slack_settings(fake: &SlackFake) -> config::Slack {
    config::Slack {
        proxy: None,
        bot_token: slack::BOT_TOKEN.into(),
        signing_secret: Some(slack::SIGNING_SECRET.into()),
        socket: false,
        app_token: None,
        streaming: true,
        api_base: fake.api_base().parse().unwrap(),
    }
}

pub(super) fn feishu_settings(fake: &FeishuFake) -> config::Feishu {
    config::Feishu {
        proxy: None,
        app_id: feishu::APP_ID.into(),
        app_secret: feishu::APP_SECRET.into(),
        encrypt_key: Some(feishu::ENCRYPT_KEY.into()),
        verification_token: Some(feishu::VERIFICATION_TOKEN.into()),
        socket: false,
        streaming: true,
        api_base: fake.api_base().parse().unwrap(),
    }
}

pub(super) struct Bot<F: Fake> {
    pub fake: F,
    pub channel: Arc<dyn Channel>,
    webhook: Arc<dyn Webhook>,
}

/// What the core keeps of a turn.
#[derive(Clone)]
pub(super) struct Turn {
    pub route: Route,
    pub live: Option<Live>,
    key: String,
}

impl Bot<SlackFake> {
    pub(super) async fn slack() -> Self {
        Self::on(SlackFake::start().await)
    }
}

impl Bot<FeishuFake> {
    pub(super) async fn feishu() -> Self {
        Self::on(FeishuFake::start().await)
    }
}

impl<F: Fake> Bot<F> {
    fn on(fake: F) -> Self {
        let (name, platform) = (fake.name(), fake.platform(true));
        let channel = dormouse_channels::channel(name, &platform);
        Self { channel, webhook: dormouse_channels::webhook(name, &platform), fake }
    }

    /// A new process, which remembers nothing.
    pub(super) fn restart(&mut self, streaming: bool) {
        self.channel = dormouse_channels::channel(self.fake.name(), &self.fake.platform(streaming));
    }

    pub(super) async fn receive(&self, delivery: &Delivery) -> Result<Received, WebhookError> {
        self.receive_at(delivery, Timestamp::now()).await
    }

    pub(super) async fn receive_at(
        &self,
        Delivery { headers, body, .. }: &Delivery,
        now: Timestamp,
    ) -> Result<Received, WebhookError> {
        self.webhook.receive(&WebhookRequest::post(headers, body, now)).await
    }

    pub(super) async fn read(&self, delivery: &Delivery) -> Inbound {
        let [inbound] = self.receive(delivery).await.unwrap().messages.try_into().unwrap();
        inbound
    }

    pub(super) async fn hear(&self, post: &Post) -> Inbound {
        self.read(&self.fake.post(post)[0]).await
    }

    /// Ada speaks to the bot there.
    pub(super) async fn called_to(&self, place: Place) -> Route {
        self.hear(&Post::mention("ada", place, "hello")).await.route
    }

    pub(super) async fn background(&self, inbound: &Inbound) -> Background {
        self.channel.background(&inbound.route, &inbound.wanted).await
    }

    pub(super) async fn send(&self, route: &Route, payload: &Payload) -> Result<(), SendError> {
        self.send_as(&new_key(), route, payload, None).await
    }

    pub(super) async fn send_as(
        &self,
        key: &str,
        route: &Route,
        payload: &Payload,
        live: Option<&Live>,
    ) -> Result<(), SendError> {
        let piece =
            Piece { key, payload, live, purpose: Purpose::Answer, answers: &[], report: None };
        self.channel.send(route, &piece).await
    }

    /// Sends a reply of any length, a piece a second.
    pub(super) async fn say(&self, route: &Route, markdown: &str) {
        for piece in self.channel.split(markdown) {
            self.send(route, &words(&piece)).await.unwrap();
            self.fake.pass(1);
        }
    }

    pub(super) async fn begin(&self, place: Place) -> Turn {
        let mut turn = Turn { route: self.called_to(place).await, live: None, key: new_key() };
        self.show(&mut turn, "").await;
        turn
    }

    pub(super) async fn show(&self, turn: &mut Turn, text: &str) {
        self.try_show(turn, text, None).await.unwrap();
    }

    /// Then lets as much time pass as the adapter asks for between calls.
    pub(super) async fn try_show(
        &self,
        turn: &mut Turn,
        text: &str,
        activity: Option<&str>,
    ) -> Result<(), SendError> {
        let (text, activity) = (text.to_owned(), activity.map(str::to_owned));
        let view = LiveView { key: turn.key.clone(), text, activity };
        turn.live = self.channel.show(&turn.route, &view, turn.live.as_ref()).await?;
        assert!(serde_json::to_string(&turn.live).unwrap().len() < 1024);
        let pace = self.channel.pace(&turn.route).unwrap().changes.unwrap_or_default();
        self.fake.pass(pace.as_secs_f64().ceil() as i64);
        Ok(())
    }

    pub(super) async fn finish(&self, turn: &Turn, payload: &Payload) -> Result<(), SendError> {
        self.send_as(&text::digest(&turn.key), &turn.route, payload, turn.live.as_ref()).await
    }

    pub(super) fn texts(&self, place: Place) -> Vec<String> {
        self.fake.seen(place).into_iter().map(|seen| seen.text).collect()
    }

    /// The place holds these messages and no sign of work.
    #[track_caller]
    pub(super) fn assert_settled(&self, place: Place, texts: &[&str]) {
        assert_eq!(self.texts(place), texts, "{place:?}");
        assert_eq!(self.fake.leftovers(place), [""; 0], "{place:?}");
    }

    pub(super) fn count(&self, request: &str) -> usize {
        self.fake.requests().iter().filter(|made| *made == request).count()
    }
}

impl<F: Fake> Drop for Bot<F> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.fake.violations(), [""; 0]);
        }
    }
}

pub(super) fn words(markdown: &str) -> Payload {
    with_buttons(markdown, &[])
}

pub(super) fn with_buttons(markdown: &str, rows: &[&[&str]]) -> Payload {
    let buttons = rows.iter().map(|row| row.iter().map(ToString::to_string).collect()).collect();
    Payload::Text { markdown: markdown.to_owned(), buttons }
}

pub(super) fn file(name: &str, bytes: &[u8]) -> Payload {
    Payload::File { name: name.to_owned(), bytes: bytes.to_vec().into() }
}

pub(super) fn new_key() -> String {
    format!("{:032x}", fastrand::u128(..))
}
