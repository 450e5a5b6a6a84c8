//! What `dormouse connect weixin` asks of WeChat, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;

use super::Weixin;
use super::api::NOT_PERMITTED;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "Weixin",
    limits: "This is a WeChat Official Account (公众号, 服务号), not a personal one, and it must be \
        verified (微信认证), which takes an organisation. Any other cannot reply.\n\
        WeChat takes calls only from IP addresses that you list. A stack has no fixed address, so \
        it needs `proxy` under [channels.weixin].\n\
        Each message allows five replies of about 650 Chinese or 2,000 Latin characters, within 48 \
        hours. Anything more or later waits for the person's next message.\n\
        There are no groups, no formatting, and no files but pictures and voice notes.\n",
    way: Way::Webhook,
    instructions: |reach| instructions(reach.webhook_url()),
    credentials: |_| {
        vec![
            Credential::plain("app_id", "AppID"),
            Credential::secret("app_secret", "AppSecret"),
            Credential::secret("token", "Token"),
            Credential::secret("encoding_aes_key", "EncodingAESKey"),
        ]
    },
};

#[async_trait]
impl Setup for Weixin {
    async fn connect(&self, _reach: &Reach) -> Result<Connected, SendError> {
        let notes = "5. With Dormouse running, submit the Message Push form. WeChat calls the URL, \
            which tests the Token. This turns off the account's own automatic replies and menu.\n\
            6. Follow the account in WeChat.\n";
        Ok(Connected { bot: self.account().await?.bot, notes: notes.to_owned(), start_link: None })
    }

    async fn account(&self) -> Result<Account, SendError> {
        self.envelope().check()?;
        self.token.get(self.new_token()).await?;
        // There is no such person. An account that may not reply is told so before it is told that.
        match self.typing("nobody", "CancelTyping").await {
            Err(failure) if failure.is(&[NOT_PERMITTED]) || failure.code.is_none() => {
                Err(failure.error)
            }
            _ => Ok(Account { bot: self.settings.app_id.clone(), webhook: None }),
        }
    }
}

fn instructions(webhook_url: &str) -> String {
    format!(
        "1. At https://developers.weixin.qq.com/platform open My Business (我的业务), your account, \
         Basic Information (基础信息). Copy the AppID.\n\
         2. Under Developer Key (开发密钥), enable the AppSecret and copy it. Add the address of \
         your proxy, or else of this machine, to the API IP allow-list (API IP白名单).\n\
         3. Under Domains and Message Push (域名与消息推送配置), enable Message Push (消息推送). \
         Enter {webhook_url} and choose safe mode (安全模式) and XML.\n\
         4. Make up a Token of 32 random letters and digits, generate (随机生成) the \
         EncodingAESKey, and copy both. Do not submit yet.\n"
    )
}
