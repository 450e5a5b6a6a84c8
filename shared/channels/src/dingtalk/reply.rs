//! Sending: to the message's own reply address while that lasts, and otherwise through the API.

use dormouse_core::ports::{Route, SendError};
use dormouse_core::text;
use dormouse_net::json::text_at;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use super::{DingTalk, api};
use crate::markdown::{Dialect, Limit, Unit, literal};
use crate::{buttons, wire};

/// The API takes 15,000 bytes. What is left over is for the title and the buttons' labels.
pub(super) const LIMITS: [Limit; 4] = [
    Limit { dialect: Dialect::SimpleMarkdown, unit: Unit::Utf16, most: 4_000 },
    Limit { dialect: Dialect::SimpleMarkdown, unit: Unit::JsonBytes, most: 12_000 },
    Limit { dialect: Dialect::Plain, unit: Unit::Utf16, most: 4_000 },
    Limit { dialect: Dialect::Plain, unit: Unit::JsonBytes, most: 12_000 },
];
const MAX_MARKDOWN_BYTES: usize = 14_500;
const MAX_CHARS: usize = 5_000;
/// It shows in notifications and the list of chats.
const TITLE_CHARS: usize = 30;
const SESSION_PATH: &str = "robot/sendBySession";
const SESSION_MARGIN_MILLISECONDS: i64 = 30_000;
/// A link that sends the rest of its address as the clicker's own message.
const SAY: &str = "dtmd://dingtalkclient/sendMessage?content=";

impl DingTalk {
    pub(super) async fn reply(
        &self,
        route: &Route,
        markdown: &str,
        buttons: &[Vec<String>],
    ) -> Result<(), SendError> {
        let (text, plain) =
            (with_links(markdown, buttons), buttons::spelled_out(markdown, buttons));
        if Value::from(&*text).to_string().len() <= MAX_MARKDOWN_BYTES
            && plain.chars().count() <= MAX_CHARS
        {
            let rich = json!({ "title": text::one_line(&plain, TITLE_CHARS), "text": text });
            match self.deliver(route, "markdown", "sampleMarkdown", rich).await {
                Err(SendError::Refused(reason)) => tracing::info!("{reason}; trying plain text"),
                result => return result,
            }
        }
        // Only dozens of long labels can pass the limit, and they come last.
        let plain = String::from_iter(plain.chars().take(MAX_CHARS));
        self.deliver(route, "text", "sampleText", json!({ "content": plain })).await
    }

    /// The reply address calls a message's type `kind`, and the API `template`.
    async fn deliver(
        &self,
        route: &Route,
        kind: &str,
        template: &str,
        content: Value,
    ) -> Result<(), SendError> {
        if let Some(session) = self.open_session(route) {
            let body = json!({ "msgtype": kind, kind: content });
            let request = self.http.client()?.post(session).json(&body);
            match api::exchange(request, wire::CALL_TIMEOUT).await {
                Err(failure) if failure.is_refusal() => {
                    tracing::info!("{}; trying the API", failure.error);
                }
                sent => return sent.map(drop).map_err(SendError::from),
            }
        }
        self.post(route, template, &content).await
    }

    pub(super) async fn post(
        &self,
        route: &Route,
        template: &str,
        content: &Value,
    ) -> Result<(), SendError> {
        let (chat, content) = (&route.chat, content.to_string());
        // A route that names only a chat does not say what kind it is.
        if !route.direct && (route.message.is_some() || chat.starts_with("cid")) {
            let body =
                json!({ "openConversationId": chat, "msgKey": template, "msgParam": content });
            return self.call("groupMessages/send", body).await.map(drop);
        }
        let body = json!({ "userIds": [chat], "msgKey": template, "msgParam": content });
        let sent = self.call("oToMessages/batchSend", body).await?;
        let lists =
            |key| sent.get(key).and_then(Value::as_array).is_some_and(|ids| !ids.is_empty());
        if lists("invalidStaffIdList") || lists("filteredStaffIdList") {
            Err(SendError::Refused("DingTalk lets the robot write to no such colleague".into()))
        } else if lists("flowControlledStaffIdList") {
            let reason = "DingTalk is limiting messages to this person".into();
            Err(SendError::Later { reason, after: None })
        } else {
            Ok(())
        }
    }

    /// What a route keeps of a message's reply address.
    pub(super) fn session_in(&self, message: &Value) -> Option<Value> {
        let address = self.session_address(text_at(message, "/sessionWebhook")?)?;
        let until = message.get("sessionWebhookExpiredTime")?.as_i64()?;
        Some(json!({ "session": address.as_str(), "until": until }))
    }

    fn open_session(&self, route: &Route) -> Option<Url> {
        let until = route.extra.get("until")?.as_i64()?;
        let is_open = Timestamp::now().as_millisecond() + SESSION_MARGIN_MILLISECONDS < until;
        self.session_address(text_at(&route.extra, "/session").filter(|_| is_open)?)
    }

    /// The path matters too: others on that host post to anybody's group.
    fn session_address(&self, address: &str) -> Option<Url> {
        let base = &self.settings.oapi_base;
        let expected = wire::endpoint(base, SESSION_PATH);
        wire::is_within(address, base, &[])
            .filter(|url| url.as_str().split('?').next() == Some(&expected))
    }
}

/// DingTalk's real buttons need a card template, which each organisation would have to design.
fn with_links(markdown: &str, buttons: &[Vec<String>]) -> String {
    let link = |label: &String| {
        let shown = Dialect::SimpleMarkdown.render(&literal(label));
        format!("[{shown}]({SAY}{})", utf8_percent_encode(label, NON_ALPHANUMERIC))
    };
    let rows = buttons.iter().map(|row| Vec::from_iter(row.iter().map(link)).join("\u{3000}"));
    let text = Dialect::SimpleMarkdown.render(markdown);
    Vec::from_iter(std::iter::once(text).chain(rows)).join("\n\n")
}
