//! What `dormouse connect whatsapp` and `doctor` ask of Meta.

use async_trait::async_trait;
use dormouse_core::ports::SendError;
use dormouse_core::text;
use dormouse_net::json::{list_at, text_at};
use reqwest::{Method, RequestBuilder};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use url::Url;

use super::{WhatsApp, api};
use crate::checkup::{Account, Registration};
use crate::setup::{Connected, Credential, Guide, Reach, Setup, Way};

pub(crate) const GUIDE: Guide = Guide {
    title: "WhatsApp",
    limits: "Since 15 January 2026, Meta's terms bar using the WhatsApp Business Platform mainly \
        to provide a general-purpose AI assistant, and Meta may close an account that does. Read \
        https://www.whatsapp.com/legal/business-solution-terms before you go on.\n\
        The bot can write to someone only for 24 hours after their last message. Anything later, \
        such as a reminder, is kept until they write again.\n\
        It needs a number of its own, and takes no part in groups.\n",
    way: Way::Webhook,
    instructions: |_| INSTRUCTIONS.to_owned(),
    credentials: |_| {
        vec![
            Credential::plain("phone_number_id", "Phone number ID"),
            Credential::secret("app_secret", "App secret"),
            Credential::secret("access_token", "System user's access token"),
            Credential::generated("verify_token", "Verify token"),
        ]
    },
};

const INSTRUCTIONS: &str = "\
1. At https://developers.facebook.com/apps create an app for WhatsApp. Do not reuse one: its \
webhook would be replaced.
2. Under WhatsApp > API Setup, add a number, or take the test number and add yours as a \
recipient. Copy the Phone number ID.
3. Under App settings > Basic, copy the App secret.
4. At https://business.facebook.com/settings add a system user, and assign it the app and the \
WhatsApp account. Generate a token that never expires, with whatsapp_business_messaging and \
whatsapp_business_management. The token on the API Setup page expires within a day.
";

const OBJECT: &str = "whatsapp_business_account";
const FIELD: &str = "messages";
const TEST_FAILED: i64 = 2200;

/// Our number, and what it belongs to.
struct Number {
    name: String,
    shown: String,
    app: String,
    business_account: String,
    /// Why Meta will not let it send, in whole lines.
    obstacles: String,
}

impl Number {
    fn read(number: &Value) -> Option<Self> {
        let entities = || list_at(number, "/health_status/entities").iter();
        let id_of = |kind| {
            let entity = entities().find(|entity| text_at(entity, "/entity_type") == Some(kind))?;
            text_at(entity, "/id").map(str::to_owned)
        };
        let blocked = entities().filter(|it| text_at(it, "/can_send_message") == Some("BLOCKED"));
        let errors = blocked.flat_map(|entity| list_at(entity, "/errors"));
        let obstacles = errors.filter_map(|error| text_at(error, "/error_description"));
        Some(Self {
            name: text_at(number, "/verified_name").unwrap_or_default().to_owned(),
            shown: text_at(number, "/display_phone_number")?.to_owned(),
            app: id_of("APP")?,
            business_account: id_of("WABA")?,
            obstacles: obstacles
                .map(|it| format!("Meta warns: {}\n", text::one_line(it, 200)))
                .collect(),
        })
    }

    fn title(&self) -> String {
        format!("{} {}", self.name, self.shown).trim().to_owned()
    }
}

impl WhatsApp {
    /// Checks the access token and the number's id.
    async fn number(&self) -> Result<Number, SendError> {
        let fields = [("fields", "display_phone_number,verified_name,health_status")];
        let request = self.request(Method::GET, &[&self.settings.phone_number_id])?;
        let why = match self.call(request.query(&fields)).await {
            Ok(number) => match Number::read(&number) {
                Some(number) => return Ok(number),
                None => "Meta named no number, account and app".to_owned(),
            },
            Err(failure) if failure.is(&api::INVALID) => failure.error.to_string(),
            Err(failure) => return Err(failure.error),
        };
        Err(SendError::Refused(format!(
            "the token finds no number with that Phone number ID. {why}"
        )))
    }

    /// Only the app itself may see or change them.
    fn subscriptions(&self, method: Method, app: &str) -> Result<RequestBuilder, SendError> {
        let token = format!("{app}|{}", self.settings.app_secret.expose_secret());
        self.request_with(&token, method, &[app, "subscriptions"])
    }

    /// Checks the app's secret.
    async fn registration(&self, number: &Number) -> Result<Registration, SendError> {
        let all = match self.call(self.subscriptions(Method::GET, &number.app)?).await {
            Err(failure) if failure.is(&[api::BAD_TOKEN]) => {
                let reason = "the App secret is not that of the app that the token is for";
                return Err(SendError::Refused(reason.into()));
            }
            outcome => outcome?,
        };
        let ours = list_at(&all, "/data").iter().find(|it| text_at(it, "/object") == Some(OBJECT));
        let ours = ours.unwrap_or(&Value::Null);
        let has_field =
            list_at(ours, "/fields").iter().any(|field| text_at(field, "/name") == Some(FIELD));
        let url = text_at(ours, "/callback_url").unwrap_or_default().to_owned();
        let withheld = Vec::from_iter((!has_field).then_some(FIELD));
        Ok(Registration { url, waiting: 0, failure: None, withheld })
    }
}

#[async_trait]
impl Setup for WhatsApp {
    async fn connect(&self, reach: &Reach) -> Result<Connected, SendError> {
        let number = self.number().await?;
        let before = Some(self.registration(&number).await?.url);
        let replaced = before.filter(|url| url != reach.webhook_url());
        // Other software keeps secrets in the rest of the address.
        let replaced = replaced.and_then(|url| Some(Url::parse(&url).ok()?.host_str()?.to_owned()));
        let replaced = replaced.map(|host| format!("This replaces the app's webhook at {host}.\n"));
        let digits: String = number.shown.chars().filter(char::is_ascii_digit).collect();
        Ok(Connected {
            bot: number.title(),
            notes: format!(
                "{}{}If no message arrives, publish the app: Meta holds events back from one that \
                 is not live.\n",
                replaced.unwrap_or_default(),
                number.obstacles
            ),
            start_link: Some(format!("https://wa.me/{digits}?text=")),
        })
    }

    async fn register(&self, reach: &Reach) -> Result<String, SendError> {
        let number = self.number().await?;
        let subscription = json!({
            "object": OBJECT, "fields": FIELD, "callback_url": reach.webhook_url(),
            "verify_token": self.settings.verify_token.expose_secret(),
        });
        match self.call(self.subscriptions(Method::POST, &number.app)?.json(&subscription)).await {
            Err(failure) if failure.is(&[TEST_FAILED]) => {
                let reason = format!("{} did not answer Meta's test", reach.webhook_url());
                return Err(SendError::Later { reason, after: None });
            }
            outcome => outcome?,
        };
        let request = self.request(Method::POST, &[&number.business_account, "subscribed_apps"])?;
        self.call(request.json(&json!({}))).await?;
        Ok(String::new())
    }

    async fn account(&self) -> Result<Account, SendError> {
        let number = self.number().await?;
        Ok(Account { bot: number.title(), webhook: Some(self.registration(&number).await?) })
    }
}
