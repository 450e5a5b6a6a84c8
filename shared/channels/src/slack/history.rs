//! What was said earlier, and by whom.

use std::collections::VecDeque;

use dormouse_core::ports::{Background, Route, Wanted};
use dormouse_net::json::text_at;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Slack;
use super::message::{File, Message, decode};
use crate::names::{Author, Said};

const PAGE: usize = 200;
const MAX_PAGES: usize = 5;
/// Of a longer thread, the first message and the latest are kept.
const MAX_MESSAGES: usize = 50;

impl Slack {
    pub(super) async fn look_up(&self, route: &Route, wanted: &Wanted) -> Background {
        let thread = if wanted.thread { self.thread(route).await } else { VecDeque::new() };
        let nearby = thread.front().into_iter().chain(thread.back().filter(|_| thread.len() > 1));
        let attachments = nearby.flat_map(|message| &message.files).map(File::attachment).collect();
        let thread: Vec<_> = thread.into_iter().filter_map(said).collect();
        let sender = wanted.name_of.as_deref();
        self.names.learn(sender, [&thread, &[]], |user| self.name_of(user)).await;
        Background {
            sender_name: sender.and_then(|user| self.names.get(user)),
            quoted: None,
            thread: thread.into_iter().map(|said| self.names.quote(said)).collect(),
            attachments,
        }
    }

    async fn thread(&self, route: &Route) -> VecDeque<Message> {
        let mut kept: VecDeque<Message> = VecDeque::new();
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let arguments = json!({
                "channel": route.chat,
                "ts": route.thread,
                "latest": route.message,
                "limit": PAGE,
                "cursor": cursor,
            });
            let Some(page) = self.try_call("conversations.replies", arguments).await else { break };
            for message in messages(&page) {
                // Every page starts with the thread's first message.
                if kept.front().is_none_or(|first| first.ts != message.ts) {
                    kept.push_back(message);
                }
                if kept.len() > MAX_MESSAGES {
                    kept.remove(1);
                }
            }
            cursor = text_at(&page, "/response_metadata/next_cursor").map(str::to_owned);
            if cursor.is_none() {
                break;
            }
        }
        kept
    }

    async fn name_of(&self, user: &str) -> Option<String> {
        let reply = self.try_call("users.info", json!({ "user": user })).await?;
        ["/user/profile/display_name", "/user/real_name", "/user/name"]
            .into_iter()
            .find_map(|pointer| text_at(&reply, pointer).map(str::to_owned))
    }
}

pub(super) fn messages(page: &Value) -> Vec<Message> {
    let messages = page.get("messages").and_then(Value::as_array).into_iter().flatten();
    messages.filter_map(|message| Message::deserialize(message).ok()).collect()
}

fn said(message: Message) -> Option<Said> {
    let author = match (text_at(&message.bot_profile, "/name"), &message.user) {
        (Some(name), _) => Author::Name(name.to_owned()),
        (_, Some(user)) => Author::Id(user.clone()),
        _ => Author::Name("a bot".to_owned()),
    };
    let files = message.files.iter().filter_map(|file| Some(format!("[{}]", file.name.as_ref()?)));
    let parts: Vec<_> = std::iter::once(decode(&message.text, None).text)
        .chain(message.attached_text())
        .chain(files)
        .filter(|part| !part.is_empty())
        .collect();
    (!parts.is_empty()).then(|| Said { author, text: parts.join("\n") })
}
