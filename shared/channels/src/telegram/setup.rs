//! What `dormouse connect telegram` asks of Telegram.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Telegram;
use super::update::WANTED_UPDATES;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "Telegram",
    limits: "",
    way: Way::WebhookOr("poll"),
    instructions: |_| "Open https://t.me/BotFather, send /newbot and copy the token.\n".to_owned(),
    credentials: |_| vec![Credential::secret("token", "Bot token")],
};

const PRIVACY_MODE: &str = "In groups, Telegram's privacy mode can hide mentions from this bot. To use \
    it there, make it an admin, or send BotFather /setprivacy, choose Disable and add the bot again.\n";

/// A new AWS account has ten Lambda slots in all, and Telegram's default is forty.
const MAX_CONNECTIONS: u32 = 3;

const COMMANDS: [(&str, &str); 8] = [
    ("new", "Start a new conversation"),
    ("stop", "Stop the reply under way"),
    ("status", "Show what is going on"),
    ("goal", "Set or show a goal to keep working on"),
    ("skill", "List my skills"),
    ("history", "Show the last messages"),
    ("dream", "Update my memory now"),
    ("help", "List the commands"),
];

#[derive(Debug, Deserialize)]
pub(super) struct Bot {
    pub username: String,
    /// False in privacy mode, where Telegram withholds most of a group's messages.
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

impl Telegram {
    /// Asks whose token it is.
    pub(super) async fn check(&self) -> Result<Bot, SendError> {
        // Anything else would change the address that it is put in.
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ":_-".contains(c);
        if self.bot_id().is_none() || !self.settings.token.expose_secret().chars().all(is_allowed) {
            let reason = "that is not a bot token: BotFather's look like 123456789:AAH4x…";
            return Err(SendError::Refused(reason.into()));
        }
        serde_json::from_value(self.call("getMe", json!({})).await?)
            .map_err(|_| SendError::Refused("Telegram's getMe named no bot".into()))
    }
}

#[async_trait]
impl Setup for Telegram {
    async fn account(&self) -> Result<Account, SendError> {
        self.examine().await
    }

    /// Has updates sent to the webhook, or kept for polling, and fills the command menu.
    /// Updates that are waiting are not dropped.
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let webhook_url = reach.webhook_url();
        let Bot { username, can_read_all_group_messages } = self.check().await?;
        let before = self.call("getWebhookInfo", json!({})).await?;
        let commands = COMMANDS.map(|(name, does)| json!({ "command": name, "description": does }));
        self.call("setMyCommands", json!({ "commands": commands })).await?;
        if self.settings.poll {
            self.call("deleteWebhook", json!({})).await?;
        } else {
            let fields = json!({
                "url": webhook_url,
                "secret_token": self.settings.webhook_secret.as_ref().map(ExposeSecret::expose_secret),
                "allowed_updates": WANTED_UPDATES,
                "max_connections": MAX_CONNECTIONS,
            });
            self.call("setWebhook", fields).await?;
        }

        let replaced = before.get("url").and_then(Value::as_str).filter(|url| *url != webhook_url);
        // Other software keeps secrets in the rest of the address.
        let replaced = replaced.and_then(|url| Some(Url::parse(url).ok()?.host_str()?.to_owned()));
        let replaced =
            replaced.map(|host| format!("Its earlier webhook, at {host}, is removed.\n"));
        let privacy = if can_read_all_group_messages { "" } else { PRIVACY_MODE };
        Ok(Connected {
            bot: format!("@{username}"),
            notes: replaced.unwrap_or_default() + privacy,
            start_link: Some(format!("https://t.me/{username}?start=")),
        })
    }
}
