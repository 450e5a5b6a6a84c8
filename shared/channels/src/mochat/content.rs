//! A message's text, in which Mochat's editor writes mentions, links and uploads as BBCode.

use dormouse_core::ports::{Attachment, AttachmentKind};
use serde_json::Value;

const TAGS: [&str; 5] = ["at", "card", "emoji", "img", "url"];
const ZERO_WIDTH_SPACE: char = '\u{200b}';

#[derive(Default)]
pub(super) struct Content {
    /// Without the agent's mention.
    pub text: String,
    pub mentions_agent: bool,
    pub attachments: Vec<Attachment>,
}

impl Content {
    pub(super) fn read(source: &str, agent: &str) -> Self {
        let (mut content, mut rest) = (Self::default(), source);
        // A tag that is never closed is looked for once, which keeps this linear.
        let mut closable = TAGS.to_vec();
        while let Some((before, after)) = rest.split_once('[') {
            content.text.push_str(before);
            rest = after;
            let opened = closable.iter().find_map(|&tag| {
                Some((tag, after.strip_prefix(tag).filter(|it| it.starts_with(['=', ' ', ']']))?))
            });
            let Some((tag, after)) = opened else {
                content.text.push('[');
                continue;
            };
            let Some((body, after)) = after.split_once(&format!("[/{tag}]")) else {
                closable.retain(|other| *other != tag);
                content.text.push('[');
                continue;
            };
            rest = after;
            if content.take(tag, body, agent).is_none() {
                content.text.push_str(&format!("[{tag}{body}[/{tag}]"));
            }
        }
        content.text.push_str(rest);
        // Programs that post through the API write a mention like this.
        for typed in [format!("<@{agent}>"), format!("@{agent}")] {
            content.mentions_agent |= content.text.contains(&typed);
            content.text = content.text.replace(&typed, "");
        }
        content.text = content.text.trim().to_owned();
        content
    }

    /// `None` if the tag is to stay as it is.
    fn take(&mut self, tag: &str, body: &str, agent: &str) -> Option<()> {
        let (attributes, inner) = body.split_once(']')?;
        let attribute = |name: &str| {
            attributes.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        match (tag, attribute("")) {
            ("at", Some(user)) if user == agent => self.mentions_agent = true,
            ("at", _) => self.text.push_str(&format!("@{inner}")),
            ("emoji", _) => self.text.push_str(&format!(":{inner}:")),
            ("url", Some(url)) if url != inner => self.text.push_str(&format!("{inner} ({url})")),
            ("url", _) => self.text.push_str(inner),
            ("img", _) => self.attach(AttachmentKind::Image, inner, None),
            ("card", _) if attribute("type") == Some("file") => {
                self.attach(AttachmentKind::File, attribute("url")?, Some(inner));
            }
            _ => return None,
        }
        Some(())
    }

    fn attach(&mut self, kind: AttachmentKind, address: &str, name: Option<&str>) {
        self.attachments.push(Attachment {
            kind,
            id: address.to_owned(),
            name: name.map(str::to_owned),
            size: None,
            quoted: false,
            extra: Value::Null,
        });
    }
}

/// Breaks up the tags that would mention someone, or have every reader load an address.
pub(super) fn defuse(text: &str) -> String {
    let is_live = |rest: &str| {
        ["at", "card", "img"].into_iter().any(|tag| {
            rest.split_at_checked(tag.len()).is_some_and(|(name, after)| {
                name.eq_ignore_ascii_case(tag) && after.starts_with(['=', ' ', ']', '\\'])
            })
        })
    };
    let mut pieces = text.split('[');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        out.push('[');
        out.extend(is_live(piece).then_some(ZERO_WIDTH_SPACE));
        out.push_str(piece);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_become_words_and_the_rest_stays() {
        for (source, text, mentions_agent) in [
            ("[at=me]Dormouse[/at] /new", "/new", true),
            ("<@me> hi", "hi", true),
            ("ask [at=me2]Ben[/at] [emoji]smile[/emoji]", "ask @Ben :smile:", false),
            ("[url=https://a.test/?b=c]this[/url]", "this (https://a.test/?b=c)", false),
            (
                "a[0] [attic] [img] [card type=poll]x[/card]",
                "a[0] [attic] [img] [card type=poll]x[/card]",
                false,
            ),
        ] {
            let content = Content::read(source, "me");
            assert_eq!((&*content.text, content.mentions_agent), (text, mentions_agent));
        }
    }

    #[test]
    fn defused_text_holds_no_mention_and_no_upload() {
        let parts =
            ["[", "]", "at=me", "[at=me]", "[/at]", "[img]", "[/img]", "[url", "[/url]", "好", " "];
        let mut live = 0;
        for seed in 0..2_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let text: String =
                (0..random.usize(..20)).filter_map(|_| random.choice(parts)).collect();
            live += usize::from(Content::read(&text, "me").mentions_agent);
            let defused = defuse(&text);
            let content = Content::read(&defused, "me");
            assert!(!content.mentions_agent && content.attachments.is_empty(), "{text}");
            assert_eq!(defused.replace(ZERO_WIDTH_SPACE, ""), text);
        }
        assert!(live > 100);
    }
}
