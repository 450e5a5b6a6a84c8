//! One call to the connector, the token that it needs, and the conversation that it is about.

use dormouse_core::ports::{Route, SendError};
use dormouse_core::text;
use dormouse_net::json::text_at;
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::Teams;
use crate::failure::Failure;
use crate::token::Token;
use crate::wire::{self, Reply};

const SCOPE: &str = "https://api.botframework.com/.default";
/// Joins a channel's id to that of a thread's first message.
pub(super) const THREAD_MARK: &str = ";messageid=";

pub(super) struct Conversation {
    /// The connector in its region.
    pub service: Url,
    pub id: String,
    pub is_personal: bool,
}

impl Conversation {
    /// Of all its activities, or of one.
    fn url(&self, activity: Option<&str>) -> Result<Url, SendError> {
        let mut path = vec!["v3", "conversations", &self.id, "activities"];
        path.extend(activity);
        wire::below(&self.service, &path)
    }
}

impl Teams {
    /// Anyone can rent a name below trafficmanager.net, so only the configured host will do.
    pub(super) fn service(&self, address: &str) -> Option<Url> {
        wire::is_within(address, &self.settings.api_base, &[])
    }

    pub(super) async fn conversation(&self, route: &Route) -> Result<Conversation, SendError> {
        let service = text_at(&route.extra, "/service").and_then(|address| self.service(address));
        let service = service.unwrap_or_else(|| self.settings.api_base.clone());
        let chat = &route.chat;
        if !chat.contains(':') || chat.starts_with("29:") {
            let id = self.chat_with(&service, chat).await.map_err(wire::unsent)?;
            return Ok(Conversation { service, id, is_personal: true });
        }
        let id = match &route.thread {
            Some(thread) => format!("{chat}{THREAD_MARK}{thread}"),
            None => chat.clone(),
        };
        Ok(Conversation { service, id, is_personal: route.direct || chat.starts_with("a:") })
    }

    /// Teams gives the same chat each time, if the person has installed the app.
    async fn chat_with(&self, service: &Url, person: &str) -> Result<String, SendError> {
        let tenant = &self.settings.tenant_id;
        let wanted = json!({
            "bot": { "id": format!("28:{}", self.settings.app_id) },
            "members": [{ "id": person }],
            "isGroup": false,
            "tenantId": tenant,
            "channelData": { "tenant": { "id": tenant } },
        });
        let url = wire::below(service, &["v3", "conversations"])?;
        let made = self.call(Method::POST, url, Some(&wanted)).await?;
        let id = text_at(&made, "/id").map(str::to_owned);
        id.ok_or_else(|| SendError::Unknown("Teams named no chat with that person".into()))
    }

    /// Gives the activity's id. Typing has none, nor has a message that Teams cuts in two.
    pub(super) async fn post(
        &self,
        to: &Conversation,
        activity: &Value,
    ) -> Result<Option<String>, Failure> {
        let sent = self.call(Method::POST, to.url(None)?, Some(activity)).await?;
        Ok(text_at(&sent, "/id").map(str::to_owned))
    }

    pub(super) async fn edit(
        &self,
        to: &Conversation,
        id: &str,
        activity: &Value,
    ) -> Result<(), Failure> {
        self.call(Method::PUT, to.url(Some(id))?, Some(activity)).await.map(drop)
    }

    pub(super) async fn delete(&self, to: &Conversation, id: &str) -> Result<(), Failure> {
        self.call(Method::DELETE, to.url(Some(id))?, None).await.map(drop)
    }

    /// A failure's code is its HTTP status.
    pub(super) async fn call(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let client = self.http.client()?;
        let has_file = body.is_some_and(|body| body.pointer("/attachments/0/contentUrl").is_some());
        let timeout = if has_file { wire::TRANSFER_TIMEOUT } else { wire::CALL_TIMEOUT };
        let send = |token: SecretString| {
            let mut request =
                client.request(method.clone(), url.clone()).bearer_auth(token.expose_secret());
            if let Some(body) = body {
                request = request.json(body);
            }
            async move { checked(wire::call(request, timeout).await?) }
        };
        self.token.authorised(|| self.new_token(), send, |failure| failure.is(&[401])).await
    }

    pub(super) async fn new_token(&self) -> Result<Token, SendError> {
        let settings = &self.settings;
        let url =
            wire::below(&settings.login_base, &[&settings.tenant_id, "oauth2", "v2.0", "token"])?;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &settings.app_id),
            ("client_secret", settings.app_secret.expose_secret()),
            ("scope", SCOPE),
        ];
        let reply =
            wire::call(self.http.client()?.post(url).form(&form), wire::CALL_TIMEOUT).await?;
        let Some(token) = text_at(&reply.json, "/access_token") else {
            let why = text_at(&reply.json, "/error_description").unwrap_or_default();
            let (status, why) = (reply.status, text::one_line(why, 300));
            return Err(reply.failure(format!("Microsoft's sign-in answered {status}: {why}")));
        };
        let life = reply.json.get("expires_in").and_then(Value::as_u64);
        Ok(Token::new(token, life.unwrap_or_default()))
    }
}

fn checked(reply: Reply) -> Result<Value, Failure> {
    if reply.status.is_success() {
        return Ok(reply.json);
    }
    let words = ["/error/code", "/error/message", "/message"].map(|at| text_at(&reply.json, at));
    let words = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let reason = format!("Teams answered {}: {}", reply.status, text::one_line(&words, 300));
    let error = match reply.status {
        // Another call was changing the same conversation.
        StatusCode::PRECONDITION_FAILED => SendError::Later { reason, after: None },
        _ => reply.failure(reason),
    };
    Err(Failure { code: Some(reply.status.as_u16().into()), error })
}
