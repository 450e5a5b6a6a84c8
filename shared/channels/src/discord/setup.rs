//! What `dormouse connect discord` and `doctor` ask of Discord.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::api::{self, Content};
use super::{Discord, commands};
use crate::checkup::{Account, Registration};
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "Discord",
    limits: "The bot cannot hear plain messages or mentions, even in a direct chat: Discord sends \
        a webhook only commands and button presses.\n\
        Talk to it with /ask, or choose Apps > Ask about this in a message's menu.\n",
    way: Way::Webhook,
    instructions: |_| INSTRUCTIONS.to_owned(),
    credentials: |_| {
        vec![
            Credential::plain("public_key", "Public Key"),
            Credential::secret("token", "Bot token"),
        ]
    },
};

const INSTRUCTIONS: &str = "\
1. Open https://discord.com/developers/applications and choose New Application. Do not reuse one: \
its commands and endpoint would be replaced.
2. Under General Information, copy the Public Key.
3. Under Bot, choose Reset Token and copy the token. No privileged intent is needed.
";

/// View Channels, Send Messages, Attach Files and Send Messages in Threads.
const PERMISSIONS: u64 = 1 << 10 | 1 << 11 | 1 << 15 | 1 << 38;
const OURS: &[&str] = &["applications", "@me"];

#[derive(Deserialize)]
struct Application {
    id: String,
    name: String,
    verify_key: String,
    interactions_endpoint_url: Option<String>,
}

impl Discord {
    async fn application(&self) -> Result<Application, SendError> {
        let application = self.call(Method::GET, OURS, &Content::None).await?;
        let application = Application::deserialize(application)
            .map_err(|_| SendError::Refused("Discord named no application".into()))?;
        if !application.verify_key.eq_ignore_ascii_case(&self.settings.public_key) {
            let reason = "the Public Key is not that of the application that the token is for";
            return Err(SendError::Refused(reason.into()));
        }
        Ok(application)
    }
}

#[async_trait]
impl Setup for Discord {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let Application { id, name, interactions_endpoint_url, .. } = self.application().await?;
        let definitions = Content::Json(commands::definitions());
        self.call(Method::PUT, &["applications", &id, "commands"], &definitions).await?;

        let replaced = interactions_endpoint_url.filter(|url| url != reach.webhook_url());
        // Other software keeps secrets in the rest of the address.
        let replaced = replaced.and_then(|url| Some(Url::parse(&url).ok()?.host_str()?.to_owned()));
        let replaced = replaced.map(|host| format!("This replaces its endpoint at {host}.\n"));
        let notes = format!(
            "{}Add the bot to a server of yours, which a direct chat needs too:\n\n    \
             https://discord.com/oauth2/authorize?client_id={id}\
             &scope=bot+applications.commands&permissions={PERMISSIONS}\n\n\
             Say everything to it with /ask, the code below included.\n",
            replaced.unwrap_or_default()
        );
        Ok(Connected { bot: name, notes, start_link: None })
    }

    async fn register(&self, reach: &Reach) -> Result<String, SendError> {
        let endpoint = Content::Json(json!({ "interactions_endpoint_url": reach.webhook_url() }));
        match self.call(Method::PATCH, OURS, &endpoint).await {
            Ok(_) => Ok(String::new()),
            Err(failure) if failure.is(&[api::INVALID_FORM]) => {
                let reason = format!("{} did not answer Discord's test", reach.webhook_url());
                Err(SendError::Later { reason, after: None })
            }
            Err(failure) => Err(failure.error),
        }
    }

    async fn account(&self) -> Result<Account, SendError> {
        let application = self.application().await?;
        let url = application.interactions_endpoint_url.unwrap_or_default();
        let webhook = Registration { url, waiting: 0, failure: None, withheld: Vec::new() };
        Ok(Account { bot: application.name, webhook: Some(webhook) })
    }
}
