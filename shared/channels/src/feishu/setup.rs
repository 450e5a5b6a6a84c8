//! What `dormouse connect feishu` asks of Feishu, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use serde_json::json;

use super::Feishu;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};
use crate::wire;

pub const LARK_API_BASE: &str = "https://open.larksuite.com/open-apis";

const SCOPES: [&str; 11] = [
    "cardkit:card:write",
    "contact:contact.base:readonly",
    "contact:user.base:readonly",
    "im:chat:read",
    "im:message.group_at_msg:readonly",
    "im:message.group_msg",
    "im:message.p2p_msg:readonly",
    "im:message.reactions:write_only",
    "im:message:readonly",
    "im:message:send_as_bot",
    "im:resource",
];

pub(crate) const GUIDE: Guide =
    Guide { title: "Feishu", limits: "", way: Way::WebhookOr("socket"), instructions, credentials };

#[async_trait]
impl Setup for Feishu {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let notes = last_steps(reach);
        Ok(Connected { bot: self.check().await?, notes, start_link: None })
    }

    async fn account(&self) -> Result<Account, SendError> {
        Ok(Account { bot: self.check().await?, webhook: None })
    }
}

impl Feishu {
    /// The bot's name, if Feishu accepts the app's id and secret. Only the handshake can test the
    /// other two credentials.
    pub async fn check(&self) -> Result<String, SendError> {
        self.token.get(self.new_token()).await?;
        match self.get("bot/v3/info", &[]).await {
            // An app has no bot until its first version is published, which is the last step.
            Err(failure) if failure.is_refusal() => Ok(self.settings.app_id.clone()),
            info => wire::required(&info?, "/bot/app_name"),
        }
    }
}

fn credentials(reach: &Reach) -> Vec<Credential> {
    let mut credentials =
        vec![Credential::plain("app_id", "App ID"), Credential::secret("app_secret", "App Secret")];
    if let Reach::Webhook(_) = reach {
        credentials.push(Credential::secret("encrypt_key", "Encrypt Key"));
        credentials.push(Credential::secret("verification_token", "Verification Token"));
    }
    credentials
}

/// How to create the app and find its credentials.
pub fn instructions(reach: &Reach) -> String {
    let scopes = json!({ "scopes": { "tenant": SCOPES, "user": [] } });
    let keys = match reach {
        Reach::Webhook(_) => {
            "4. Under Events & Callbacks (事件与回调), Encryption Strategy (加密策略), generate an \
             Encrypt Key. Copy it and the Verification Token.\n"
        }
        _ => "",
    };
    format!(
        "1. At https://open.feishu.cn/app (Lark: https://open.larksuite.com/app) create a custom \
         app. Under Add Features (添加应用能力), add Bot.\n\
         2. Under Permissions & Scopes (权限管理), choose Batch import and paste:\n\n\
         {scopes}\n\n\
         3. Under Credentials & Basic Info (凭证与基础信息), copy the App ID and App Secret.\n{keys}"
    )
}

/// What is left to do once the credentials are stored: Feishu tests either way as it is chosen.
fn last_steps(reach: &Reach) -> String {
    let (first, way, caveat) = match reach {
        Reach::Webhook(url) => (
            5,
            format!("send events to your server, enter {url}"),
            "Feishu waits one second for an answer: if that fails, save again.",
        ),
        _ => (
            4,
            "receive events through a persistent connection (长连接)".to_owned(),
            "Stop any other program that uses this app, or it will take some of the messages.",
        ),
    };
    format!(
        "{first}. With Dormouse running, open Events & Callbacks (事件与回调), Event Configuration \
         (事件配置). Choose to {way} and add the event im.message.receive_v1. {caveat}\n\
         {}. Under Callback Configuration (回调配置), choose the same and add card.action.trigger.\n\
         {}. Under Version Management & Release (版本管理与发布), create a version, make it \
         available to everyone who will use the bot, and publish it.\n",
        first + 1,
        first + 2
    )
}
