//! What `dormouse connect dingtalk` asks of DingTalk, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use secrecy::ExposeSecret;
use url::Url;

use super::DingTalk;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};
use crate::wire;

pub(crate) const GUIDE: Guide = Guide {
    title: "DingTalk",
    limits: "In a group, a DingTalk robot hears only mentions, and gets no files or voice messages.\n\
        Replies arrive whole, and a free organisation has a monthly quota of them.\n\
        DingTalk does not sign what it sends, so the webhook's address is a secret.\n",
    way: Way::Webhook,
    instructions: |_| {
        "1. At https://open-dev.dingtalk.com, under App Development (应用开发), create an app for \
         your organisation.\n\
         2. Under Permissions (权限管理), grant qyapi_robot_sendmsg (企业内机器人发送消息权限).\n\
         3. Under Credentials & Basic Info (凭证与基础信息), copy the Client ID and Client Secret.\n"
            .to_owned()
    },
    credentials: |_| {
        vec![
            Credential::plain("app_id", "Client ID"),
            Credential::secret("app_secret", "Client Secret"),
            Credential::generated("webhook_secret", "Webhook secret"),
        ]
    },
};

#[async_trait]
impl Setup for DingTalk {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let webhook = Url::parse(reach.webhook_url())
            .map_err(|_| SendError::Refused("DingTalk needs a public address".into()))?;
        let address = wire::below(&webhook, &[self.settings.webhook_secret.expose_secret()])?;
        let notes = format!(
            "4. With Dormouse running, open Add Features (添加应用能力) and add Robot (机器人). \
             Choose HTTP mode (HTTP模式), enter this address and publish the robot. Keep the \
             address to yourself.\n\n    \
             {address}\n\n\
             5. Under Version Management & Release (版本管理与发布), create a version, make it \
             visible to everyone who will use the robot, and publish it. Until then DingTalk does \
             not say which colleague is writing.\n"
        );
        Ok(Connected { bot: self.account().await?.bot, notes, start_link: None })
    }

    /// DingTalk has no call that tells a robot its name or its webhook.
    async fn account(&self) -> Result<Account, SendError> {
        self.token.get(self.new_token()).await?;
        Ok(Account { bot: self.settings.app_id.clone(), webhook: None })
    }
}
