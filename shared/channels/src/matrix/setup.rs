//! What `dormouse connect matrix` asks of the homeserver, and tells its user.
//!
//! The homeserver accepts the tokens only once its admin has installed them. So a first run stores
//! them unchecked and prints the file to install, and a second tests both directions.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use reqwest::Method;
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::Matrix;
use super::api::exchange;
use crate::checkup::Account;
use crate::failure::Failure;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};
use crate::wire;

/// Since this version, media is fetched with a token.
const OLDEST_MINOR_VERSION: u32 = 11;

pub(crate) const GUIDE: Guide = Guide {
    title: "Matrix",
    limits: "Matrix needs the homeserver's admin, who must install a file and restart it: an \
             account on a public server such as matrix.org will not do.\n\
             The bot cannot read encrypted rooms.\n",
    way: Way::Webhook,
    instructions: |_| {
        "1. Find the address that clients use for the homeserver, such as \
         https://matrix.example.org. Element shows it under Settings, Help & About.\n"
            .to_owned()
    },
    credentials: |_| {
        vec![
            Credential::plain("api_base", "Homeserver's address"),
            Credential::generated("as_token", "as_token"),
            Credential::generated("hs_token", "hs_token"),
        ]
    },
};

#[async_trait]
impl Setup for Matrix {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        self.check_version().await?;
        let (bot, notes) = match self.installed().await? {
            Some(bot) => {
                (bot.to_owned(), format!("Invite {bot} to a room that is not encrypted.\n"))
            }
            None => (format!("@{}", self.id()), self.last_steps(reach.webhook_url())),
        };
        Ok(Connected { bot, notes, start_link: None })
    }

    async fn register(&self, reach: &Reach) -> Result<String, SendError> {
        if self.installed().await?.is_none() {
            return Ok(String::new());
        }
        let request = self.request(Method::POST, "client/v1/appservice", &[&self.id(), "ping"])?;
        match exchange(request.json(&json!({})), wire::CALL_TIMEOUT).await {
            Ok(_) => Ok("The homeserver reaches the webhook.\n".to_owned()),
            // The admin has given the service another id.
            Err(failure) if failure.is(&[403]) => Ok(String::new()),
            Err(Failure { error, .. }) => {
                let url = reach.webhook_url();
                let reason = format!("{error}; the url in its registration file must be {url}");
                Err(SendError::Later { reason, after: None })
            }
        }
    }

    async fn account(&self) -> Result<Account, SendError> {
        let unknown = "the homeserver does not know the as_token: its admin must install the \
                       registration file that `dormouse connect matrix` prints";
        let bot = self.installed().await?.ok_or_else(|| SendError::Refused(unknown.into()))?;
        Ok(Account { bot: bot.to_owned(), webhook: None })
    }
}

impl Matrix {
    /// The service's, and the first part of the bot's.
    fn id(&self) -> String {
        match self.name.as_str() {
            "matrix" => "dormouse".to_owned(),
            name => format!("dormouse-{name}"),
        }
    }

    /// The bot's id, if the homeserver knows its token.
    async fn installed(&self) -> Result<Option<&str>, SendError> {
        match self.bot().await {
            Err(failure) if failure.is(&[401]) => Ok(None),
            bot => Ok(Some(bot?)),
        }
    }

    /// It asks without the token, which the homeserver may not know yet.
    async fn check_version(&self) -> Result<(), SendError> {
        let url = wire::endpoint(&self.settings.api_base, "_matrix/client/versions");
        let reply = wire::call(self.http.client()?.get(url), wire::CALL_TIMEOUT).await?;
        let minor = |version: &Value| version.as_str()?.strip_prefix("v1.")?.parse::<u32>().ok();
        let fault = match reply.json.get("versions").and_then(Value::as_array) {
            Some(all) if all.iter().filter_map(minor).any(|it| it >= OLDEST_MINOR_VERSION) => {
                return Ok(());
            }
            Some(_) => format!("the homeserver is older than Matrix 1.{OLDEST_MINOR_VERSION}"),
            None => format!("api_base is not a Matrix homeserver: it answered {}", reply.status),
        };
        Err(SendError::Refused(fault))
    }

    /// With no namespaces, the service hears only the rooms that its one user is in.
    fn last_steps(&self, webhook_url: &str) -> String {
        let (id, url) = (self.id(), json!(webhook_url));
        let [as_token, hs_token] =
            [&self.settings.as_token, &self.settings.hs_token].map(|it| json!(it.expose_secret()));
        format!(
            "The homeserver does not know the bot yet.\n\
             2. Have its admin save this as {id}.yaml. It holds both of the bot's secrets.\n\n\
             id: {id}\n\
             url: {url}\n\
             as_token: {as_token}\n\
             hs_token: {hs_token}\n\
             sender_localpart: {id}\n\
             rate_limited: false\n\
             namespaces: {{users: [], aliases: [], rooms: []}}\n\n\
             3. For Synapse, they add its path to app_service_config_files in homeserver.yaml, and \
             restart.\n\
             4. With Dormouse running, run this command again. It keeps the secrets and tests both \
             directions.\n\
             5. Invite @{id}:YOUR-SERVER to a room that is not encrypted.\n"
        )
    }
}
