//! What `dormouse connect wecom` checks, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;

use super::WeCom;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "WeCom",
    limits: "A WeCom robot gets one reply to each message, within an hour, and cannot write \
        first. Reminders, late answers and the rest of a very long one wait for the chat's next \
        message.\n\
        It cannot send files, pictures or buttons, and in a group it hears only mentions.\n\
        A verified company may have to use a domain that is registered (备案) in its own name.\n",
    way: Way::Webhook,
    instructions: |reach| instructions(reach.webhook_url()),
    credentials: |_| {
        vec![
            Credential::secret("token", "Token"),
            Credential::secret("encoding_aes_key", "EncodingAESKey"),
        ]
    },
};

/// A robot has no API to ask, so only the handshake can tell whether its credentials are right.
const UNCONFIRMED: &str = "a smart robot (WeCom tests the credentials when you save its URL)";

#[async_trait]
impl Setup for WeCom {
    async fn connect(&self, _reach: &Reach) -> Result<Connected, SendError> {
        let notes = "4. With Dormouse running, save the robot. WeCom calls the URL and waits one \
            second for an answer: if that fails, save again.\n";
        Ok(Connected { bot: self.account().await?.bot, notes: notes.to_owned(), start_link: None })
    }

    async fn account(&self) -> Result<Account, SendError> {
        self.envelope().check()?;
        Ok(Account { bot: UNCONFIRMED.to_owned(), webhook: None })
    }
}

fn instructions(webhook_url: &str) -> String {
    format!(
        "1. At https://work.weixin.qq.com/wework_admin open Security and Management (安全与管理), \
         Management Tools (管理工具), Smart Robot (智能机器人), and create a robot in API mode \
         (API 模式). Give it a name with no spaces, and choose who may see it.\n\
         2. Choose the URL callback (URL 回调), not the long connection, and enter {webhook_url}\n\
         3. Generate (随机获取) the Token and the EncodingAESKey, and copy both. Do not save yet.\n"
    )
}
