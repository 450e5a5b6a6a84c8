//! What `dormouse connect slack` asks of Slack, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use serde_json::{Value, json};

use super::Slack;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};
use crate::wire;

const MANIFEST: &str = include_str!("../../../../infra/slack-manifest.json");

pub(crate) const GUIDE: Guide =
    Guide { title: "Slack", limits: "", way: Way::WebhookOr("socket"), instructions, credentials };

#[async_trait]
impl Setup for Slack {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let bot = self.account().await?.bot;
        Ok(Connected { bot, notes: last_steps(reach), start_link: None })
    }

    async fn account(&self) -> Result<Account, SendError> {
        let bot = self.check().await?;
        if self.settings.socket {
            self.socket_address().await.map_err(|error| match error {
                SendError::Refused(reason) => SendError::Refused(format!(
                    "{reason}; an App-Level Token starts with xapp- and needs connections:write"
                )),
                error => error,
            })?;
        }
        Ok(Account { bot, webhook: None })
    }
}

impl Slack {
    /// The bot's name, if Slack accepts the token and it has every scope that chat needs.
    /// Only an event can test the signing secret.
    pub async fn check(&self) -> Result<String, SendError> {
        let reply = self.call_within("auth.test", json!({}), wire::CALL_TIMEOUT).await?;
        if reply.json.get("bot_id").is_none() {
            let reason = "this is a user's token: Slack's Bot User OAuth Token starts with xoxb-";
            return Err(SendError::Refused(reason.into()));
        }
        let granted = reply.headers.get("x-oauth-scopes").and_then(|list| list.to_str().ok());
        let missing = granted.map(missing_scopes).unwrap_or_default();
        if !missing.is_empty() {
            return Err(SendError::Refused(format!(
                "the Slack app lacks {missing}: add that under OAuth & Permissions and reinstall it"
            )));
        }
        wire::required(&reply.json, "/user")
    }
}

/// Without these, the web app shows a channel by its id, and nothing else is lost.
const FOR_NAMES: [&str; 3] = ["channels:read", "groups:read", "mpim:read"];

fn missing_scopes(granted: &str) -> String {
    let manifest: Value = serde_json::from_str(MANIFEST).unwrap_or_default();
    let needed = manifest.pointer("/oauth_config/scopes/bot").and_then(Value::as_array);
    let missing: Vec<_> = (needed.into_iter().flatten().filter_map(Value::as_str))
        .filter(|scope| !FOR_NAMES.contains(scope))
        .filter(|scope| !granted.split(',').any(|granted| granted.trim() == *scope))
        .collect();
    missing.join(", ")
}

fn credentials(reach: &Reach) -> Vec<Credential> {
    let second = match reach {
        Reach::Webhook(_) => Credential::secret("signing_secret", "Signing Secret"),
        _ => Credential::secret("app_token", "App-Level Token"),
    };
    vec![Credential::secret("bot_token", "Bot User OAuth Token"), second]
}

fn manifest(reach: &Reach) -> String {
    if let Reach::Webhook(url) = reach {
        return MANIFEST.replace("\"WEBHOOK_URL\"", &json!(url).to_string());
    }
    let mut manifest: Value = serde_json::from_str(MANIFEST).unwrap_or_default();
    if let Some(Value::Object(settings)) = manifest.get_mut("settings") {
        for section in settings.values_mut().filter_map(Value::as_object_mut) {
            section.remove("request_url");
        }
        settings.insert("socket_mode_enabled".into(), true.into());
    }
    format!("{manifest:#}\n")
}

/// How to create the app and find its credentials.
pub fn instructions(reach: &Reach) -> String {
    let second = match reach {
        Reach::Webhook(_) => "copy the Signing Secret",
        _ => "App-Level Tokens, generate one with the scope connections:write and copy it",
    };
    format!(
        "1. At https://api.slack.com/apps choose Create New App, From a manifest, and paste:\n\n\
         {}\n\
         2. Under Install App, install it to your workspace and copy the Bot User OAuth Token.\n\
         3. Under Basic Information, {second}.\n",
        manifest(reach)
    )
}

/// What is left to do once the credentials are stored. The app may have been made the other way.
fn last_steps(reach: &Reach) -> String {
    let step = match reach {
        Reach::Webhook(url) => format!(
            "With Dormouse running and Socket Mode off, open Event Subscriptions. If {url} is not \
             marked Verified, press Retry and save."
        ),
        _ => "Under Socket Mode, see that it is on, and stop any other program that uses this \
              app. Slack drops a message that finds Dormouse stopped for over a few minutes."
            .to_owned(),
    };
    format!(
        "4. {step}\n\n\
         Slack keeps messages that start with a slash for itself, so type a space before a command \
         such as /new.\n"
    )
}
