//! The keys of `[channels.NAME]`: those of every platform, then those of some.

use dormouse_config::PlatformKind;

use super::Kind::*;
use super::{Key, key};

#[rustfmt::skip]
pub(super) fn all() -> Vec<Key> {
    vec![
        key("type", Choice(&PlatformKind::NAMES), "The platform. With it, a second bot can take another name.").or_words("the name"),
        key("enabled", Flag, "With `false` the channel is off and needs no credentials, until `dormouse connect` turns it on.").or(true),
        key("allow_from", List(&Id), "The platform's ids for people, or `\"*\"` for anyone.").or_words("nobody"),
        key("group_policy", Choice(&["mention", "open", "off"]), "In groups, answer when addressed, always or never.").or("mention"),
        key("api_base", Text, "The platform's address. Lark's is `https://open.larksuite.com/open-apis`. Matrix requires it: the homeserver.").or_words("the usual one"),
        key("proxy", Credential, "An HTTP proxy for the channel's requests, for a platform that demands a fixed address."),
        key("streaming", Flag, "Show a reply as it is written, on a platform that can.").or(true),

        key("token", Credential, "Telegram and Discord require it: the bot's token. WeCom and Weixin require it: the Token that signs their requests."),
        key("app_id", Id, "Feishu, DingTalk, QQ, Weixin and Teams require it: the App ID or Client ID."),
        key("app_secret", Credential, "Those and WhatsApp require it: the App Secret or Client Secret."),
        key("webhook_secret", Credential, "Telegram requires it unless polling: the `secret_token` of its webhook. DingTalk requires it: the secret end of its webhook's address."),
        key("encoding_aes_key", Credential, "WeCom and Weixin require it: the EncodingAESKey."),
        key("socket", Flag, "Slack and Feishu: `serve` holds a connection, and needs no public address. A stack refuses it.").or(false),

        key("poll", Flag, "Telegram: `serve` fetches messages, and needs no public address. A stack refuses it.").or(false),

        key("bot_token", Credential, "Slack requires it: the Bot User OAuth Token."),
        key("signing_secret", Credential, "Slack requires it unless `socket` is set: the app's Signing Secret."),
        key("app_token", Credential, "Slack requires it with `socket`: an App-Level Token with the scope `connections:write`."),

        key("encrypt_key", Credential, "Feishu requires it unless `socket` is set: the Encrypt Key."),
        key("verification_token", Credential, "Feishu requires it unless `socket` is set: the Verification Token."),

        key("public_key", Text, "Discord requires it: the application's Public Key."),

        key("phone_number_id", Id, "WhatsApp requires it: the Phone number ID."),
        key("access_token", Credential, "WhatsApp requires it: a system user's access token."),
        key("verify_token", Credential, "WhatsApp requires it: the token with which Meta tests the webhook."),

        key("oapi_base", Text, "DingTalk: its older API, for uploads and reply addresses.").or_words("the usual one, or a changed `api_base`"),

        key("media_base", Text, "WeCom: the address from which files are fetched.").or_words("the usual one"),

        key("tenant_id", Text, "Teams requires it: the only organisation that is heard."),
        key("login_base", Text, "Teams: where tokens are issued.").or_words("the usual one"),
        key("keys_url", Text, "Teams: the public keys with which requests are signed.").or_words("the usual one"),

        key("as_token", Credential, "Matrix requires it: what the bot shows the homeserver."),
        key("hs_token", Credential, "Matrix requires it: what the homeserver shows the bot."),

        key("address", Text, "Email requires it: the bot's own address."),
        key("imap", Text, "Email on one machine: the mailbox's IMAP server, as `HOST`, `HOST:PORT` or `imaps://HOST:PORT`. A stack refuses it, and uses SES."),
        key("smtp", Text, "`imap` requires it: the SMTP server, with TLS from the start, or with STARTTLS on port 587 and for `smtp://HOST:PORT`."),
        key("username", Text, "With `imap`: the name to sign in with.").or_words("the address"),
        key("password", Credential, "`imap` requires it: the mailbox's password or app password."),
        key("authserv_id", Text, "`imap` requires it: the provider's name in `Authentication-Results`, such as `mx.google.com`."),

        key("claw_token", Credential, "Mochat requires it: the agent's token."),
        key("agent_user_id", Text, "Mochat requires it: the agent's own user id."),
        key("panels", List(&Text), "Mochat: the ids of the panels to read, or `\"*\"` for all.").or_words("all"),
    ]
}
