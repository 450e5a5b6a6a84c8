//! A Slack message, which has the same shape in an event and in a conversation's history.

use dormouse_core::ports::{Attachment, AttachmentKind, Quote};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Message {
    pub channel: String,
    pub user: Option<String>,
    pub user_team: Option<String>,
    pub team: Option<String>,
    pub bot_id: Option<String>,
    pub bot_profile: Value,
    pub ts: String,
    pub thread_ts: Option<String>,
    pub text: String,
    pub edited: Option<Value>,
    pub files: Vec<File>,
    pub metadata: Value,
    pub streaming_state: Option<String>,
    parent_user_id: Option<String>,
    /// The thread's first message, on a reply that was also sent to the channel.
    root: Value,
    attachments: Vec<Shared>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct File {
    id: String,
    pub name: Option<String>,
    mimetype: Option<String>,
    subtype: Option<String>,
    size: Option<u64>,
    is_external: Option<bool>,
    url_private_download: Option<String>,
    url_private: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Shared {
    is_share: bool,
    author_name: Option<String>,
    text: Option<String>,
}

impl Message {
    pub(super) fn thread_author(&self) -> Option<&str> {
        self.parent_user_id.as_deref().or_else(|| self.root.get("user")?.as_str())
    }

    /// Where alerts and other apps' posts keep what they have to say.
    pub(super) fn attached_text(&self) -> impl Iterator<Item = String> {
        let texts = self.attachments.iter().filter_map(|attachment| attachment.text.as_deref());
        texts.map(|text| decode(text, None).text)
    }

    /// The message that this one forwards: Slack's way of quoting.
    pub(super) fn quoted(&self) -> Option<Quote> {
        let shared = self.attachments.iter().find(|attachment| attachment.is_share)?;
        let text = decode(shared.text.as_deref()?, None).text;
        Some(Quote { author: shared.author_name.clone(), text })
    }
}

impl File {
    pub(super) fn attachment(&self) -> Attachment {
        let family = self.mimetype.as_deref().and_then(|mime| mime.split('/').next());
        let kind = match (self.subtype.as_deref(), family) {
            // A voice clip recorded in a browser is labelled as WebM video.
            (Some("slack_audio"), _) | (_, Some("audio")) => AttachmentKind::Audio,
            (_, Some("image")) => AttachmentKind::Image,
            (_, Some("video")) => AttachmentKind::Video,
            _ => AttachmentKind::File,
        };
        let url = self.url_private_download.as_ref().or(self.url_private.as_ref());
        // Whoever linked an external file chose its address, which may be one of Slack's own.
        let url = url.filter(|_| self.is_external != Some(true));
        Attachment {
            kind,
            id: self.id.clone(),
            name: self.name.clone(),
            size: self.size,
            quoted: false,
            extra: url.map_or(Value::Null, |url| json!({ "url": url })),
        }
    }
}

pub(super) struct Decoded {
    pub text: String,
    pub mentions_bot: bool,
}

/// What the author typed, with links as Markdown and without any mention of `bot`.
pub(super) fn decode(mrkdwn: &str, bot: Option<&str>) -> Decoded {
    let mut text = String::with_capacity(mrkdwn.len());
    let mut mentions_bot = false;
    let mut rest = mrkdwn;
    while let Some((before, opened)) = rest.split_once('<')
        && let Some((token, after)) = opened.split_once('>')
    {
        text.push_str(before);
        rest = after;
        let (target, label) = token.split_once('|').map_or((token, None), |(a, b)| (a, Some(b)));
        if bot.is_some() && target.strip_prefix('@') == bot {
            mentions_bot = true;
            if text.ends_with(' ') {
                rest = rest.strip_prefix(' ').unwrap_or(rest);
            }
        } else {
            text.push_str(&spell(target, label.filter(|label| !label.is_empty())));
        }
    }
    text.push_str(rest);
    // `&amp;` comes last, so that nothing is decoded twice.
    let text = text.trim().replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    Decoded { text, mentions_bot }
}

fn spell(target: &str, label: Option<&str>) -> String {
    match (target.split_at_checked(1), label) {
        (Some((sign @ ("@" | "#"), id)), _) => format!("{sign}{}", label.unwrap_or(id)),
        (Some(("!", name)), None) => format!("@{name}"),
        (Some(("!", _)), Some(label)) => label.to_owned(),
        (_, None) => target.to_owned(),
        (_, Some(label)) if was_linked_by_slack(target, label) => label.to_owned(),
        (_, Some(label)) => format!("[{label}]({target})"),
    }
}

/// Slack makes a link of whatever looks like a host or an address, `notes.md` included.
fn was_linked_by_slack(target: &str, label: &str) -> bool {
    matches!(target.strip_suffix(label), Some("" | "http://" | "mailto:" | "tel:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_become_what_the_author_saw() {
        for (mrkdwn, expected) in [
            ("ask <@UBOT> and <@U2> in <#C1|plans>", "ask and @U2 in #plans"),
            ("<@UBOT|dormouse>  /stop", "/stop"),
            ("<!here> <!subteam^S1|@ops> <#C1|>", "@here @ops #C1"),
            ("open <http://notes.md|notes.md>", "open notes.md"),
            ("<mailto:a@b.c|a@b.c> <https://b.c/?a&amp;b>", "a@b.c https://b.c/?a&b"),
            ("&lt;@UBOT&gt; &amp;lt; <你|好> <> <", "<@UBOT> &lt; [好](你)  <"),
        ] {
            assert_eq!(decode(mrkdwn, Some("UBOT")).text, expected);
        }
    }

    #[test]
    fn whatever_is_typed_comes_back_unchanged() {
        let parts = ["<", ">", "&", "&lt;", "&amp;", "|", "@UBOT", "<@UBOT>", "你", " ", "\n"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let typed: String = (0..12).filter_map(|_| random.choice(parts)).collect();
            let sent = typed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let decoded = decode(&sent, Some("UBOT"));
            assert_eq!((decoded.text.as_str(), decoded.mentions_bot), (typed.trim(), false));
        }
    }
}
