//! What `dormouse connect qq` asks of QQ, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;

use super::{Qq, api};
use crate::checkup::Account;
use crate::failure::Failure;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};
use crate::wire;

pub(crate) const GUIDE: Guide = Guide {
    title: "QQ",
    limits: "In production, QQ takes calls only from IP addresses that you list. A stack has no fixed \
        address, so set the channel's `proxy` to a proxy that has one.\n\
        Replies have a window: 4 within 60 minutes of a direct message, and 5 within 5 minutes in a \
        group. A later one goes only if the chat lets the bot write first; if not, it is kept until \
        the next message there.\n\
        QQ may refuse a link to a site that you have not registered with it. The reply then goes \
        with the link as text.\n",
    way: Way::Webhook,
    instructions: |_| {
        "1. At https://q.qq.com create a bot (机器人).\n\
         2. Under Development Settings (开发设置), copy the AppID and generate an AppSecret.\n\
         3. There too, add this machine's public IPv4 address, or the proxy's, to the IP allow-list \
         (IP白名单).\n"
            .to_owned()
    },
    credentials: |_| {
        vec![Credential::plain("app_id", "AppID"), Credential::secret("app_secret", "AppSecret")]
    },
};

#[async_trait]
impl Setup for Qq {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let mut notes = format!(
            "4. With Dormouse running, open Callback Configuration (回调配置) and enter {}. QQ tests \
             the address at once, and takes only HTTPS on port 80, 443, 8080 or 8443.\n\
             5. Subscribe to C2C_MESSAGE_CREATE and GROUP_AT_MESSAGE_CREATE, and to \
             GROUP_MESSAGE_CREATE if the bot is to hear a whole group.\n\
             6. Add the bot as a friend in QQ.\n",
            reach.webhook_url()
        );
        let bot = match self.own_name().await {
            // QQ has issued a token, so the credentials are right, and `proxy` can be set next.
            Err(failure) if failure.is(api::ADDRESS_UNLISTED) => {
                notes.push_str(&format!("\nThe bot cannot reply yet. {}.\n", failure.error));
                self.settings.app_id.clone()
            }
            name => name?,
        };
        Ok(Connected { bot, notes, start_link: None })
    }

    async fn account(&self) -> Result<Account, SendError> {
        Ok(Account { bot: self.own_name().await?, webhook: None })
    }
}

impl Qq {
    async fn own_name(&self) -> Result<String, Failure> {
        let url = wire::endpoint(&self.settings.api_base, "users/@me");
        let bot = self.authorised(wire::CALL_TIMEOUT, |client| client.get(&url)).await?;
        Ok(wire::required(&bot, "/username")?)
    }
}
