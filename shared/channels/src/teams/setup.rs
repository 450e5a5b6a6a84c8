//! What `dormouse connect teams` asks of Microsoft, and tells its user.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use serde_json::json;
use url::Url;

use super::Teams;
use crate::checkup::Account;
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "Microsoft Teams",
    limits: "Teams needs an Azure subscription, and a work or school account that may upload apps.\n\
             Files pass only in personal chats, and the bot can send none over 24 KB. Pictures pass \
             everywhere.\n",
    way: Way::Webhook,
    instructions,
    credentials: |_| {
        vec![
            Credential::plain("app_id", "Microsoft App ID"),
            Credential::plain("tenant_id", "App Tenant ID"),
            Credential::secret("app_secret", "Client secret (its Value)"),
        ]
    },
};

#[async_trait]
impl Setup for Teams {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let bot = self.account().await?.bot;
        Ok(Connected { bot, notes: self.last_steps(reach.webhook_url()), start_link: None })
    }

    /// A bot's credentials can read neither its name nor its messaging endpoint.
    async fn account(&self) -> Result<Account, SendError> {
        self.new_token().await?;
        Ok(Account { bot: self.settings.app_id.clone(), webhook: None })
    }
}

fn instructions(reach: &Reach) -> String {
    format!(
        "1. At https://portal.azure.com, in the organisation that uses Teams, create an Azure Bot. \
         Choose Single Tenant, a new Microsoft App ID and the free tier.\n\
         2. Under Configuration, set the Messaging endpoint to {} and copy the Microsoft App ID \
         and the App Tenant ID.\n\
         3. Choose Manage Password, then New client secret, and copy its Value.\n\
         4. Under Channels, add Microsoft Teams.\n",
        reach.webhook_url()
    )
}

impl Teams {
    fn last_steps(&self, webhook_url: &str) -> String {
        let app = &self.settings.app_id;
        let site = Url::parse(webhook_url).map(|url| url.origin().ascii_serialization());
        let site = site.unwrap_or_default();
        let manifest = json!({
            "$schema": "https://developer.microsoft.com/json-schemas/teams/v1.17/MicrosoftTeams.schema.json",
            "manifestVersion": "1.17",
            "version": "1.0.0",
            "id": app,
            "name": { "short": "Dormouse" },
            "description": { "short": "A personal AI agent", "full": "Chat with your own AI agent." },
            "developer": {
                "name": "Dormouse",
                "websiteUrl": site,
                "privacyUrl": site,
                "termsOfUseUrl": site,
            },
            "icons": { "color": "color.png", "outline": "outline.png" },
            "accentColor": "#FFFFFF",
            "bots": [{
                "botId": app,
                "scopes": ["personal", "groupChat", "team"],
                "supportsFiles": true,
            }],
        });
        format!(
            "5. Check that the Messaging endpoint is {webhook_url}\n\
             6. Save this as manifest.json:\n\n{manifest:#}\n\n\
             7. Zip it, with no folder, together with two icons of your choice: color.png (192 by \
             192 pixels) and outline.png (32 by 32, white on transparent).\n\
             8. In Teams choose Apps, Manage your apps, Upload an app, and pick the zip.\n"
        )
    }
}
