//! What was said earlier, and by whom.

use dormouse_core::ports::{Background, Route, Wanted};
use dormouse_net::json::text_at;
use serde::Deserialize;
use serde_json::Value;

use super::Feishu;
use super::api::segment;
use super::content::{Content, Mention, Reader, field};
use crate::names::{Author, Said};

const MAX_PAGES: usize = 4;
/// Of a longer topic, the first message and the latest are kept.
const MAX_MESSAGES: usize = 50;
/// Without this, a card is read back as a request to upgrade the client.
const WHOLE_CARDS: (&str, &str) = ("card_msg_content_type", "user_card_content");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    message_id: String,
    msg_type: String,
    deleted: bool,
    sender: Value,
    body: Value,
    mentions: Option<Vec<Mention>>,
}

impl Item {
    fn content(&self) -> Content {
        let mentions = self.mentions.as_deref().unwrap_or_default();
        let reader = Reader::new(&self.message_id, mentions, None);
        reader.read(&self.msg_type, field(&self.body, "content"))
    }
}

impl Feishu {
    pub(super) async fn look_up(&self, route: &Route, wanted: &Wanted) -> Background {
        let quoted = async { self.item(wanted.quoted.as_deref()?).await };
        let topic = async { if wanted.thread { self.topic(route).await } else { Vec::new() } };
        let (quoted, topic) = tokio::join!(quoted, topic);
        // A file cannot carry a mention, so in a group this is how one reaches the bot.
        let mut nearby: Vec<_> = quoted.iter().chain(topic.last()).chain(topic.first()).collect();
        nearby.sort_by_key(|item| &item.message_id);
        nearby.dedup_by_key(|item| &item.message_id);
        let attachments = nearby.iter().flat_map(|item| item.content().attachments).collect();

        let quoted = quoted.map(|item| self.said(&item));
        let topic: Vec<_> = topic.iter().map(|item| self.said(item)).collect();
        let sender = wanted.name_of.as_deref();
        self.names.learn(sender, [quoted.as_slice(), &topic], |user| self.name_of(user)).await;
        Background {
            sender_name: sender.and_then(|user| self.names.get(user)),
            quoted: quoted.map(|said| self.names.quote(said)),
            thread: topic.into_iter().map(|said| self.names.quote(said)).collect(),
            attachments,
        }
    }

    async fn topic(&self, route: &Route) -> Vec<Item> {
        let Some(topic) = &route.thread else { return Vec::new() };
        let root = field(&route.extra, "root");
        let (mut newest_first, mut token) = (Vec::new(), String::new());
        let mut reached = route.message.is_none();
        for _ in 0..MAX_PAGES {
            let Some(page) = self.page(topic, &token).await else { break };
            for item in items(&page) {
                if reached {
                    newest_first.push(item);
                } else {
                    reached = Some(&item.message_id) == route.message.as_ref();
                }
            }
            token = text_at(&page, "/data/page_token").unwrap_or_default().to_owned();
            let more = page.pointer("/data/has_more") == Some(&Value::Bool(true));
            if !more || newest_first.len() >= MAX_MESSAGES {
                break;
            }
        }
        let first = match newest_first.pop_if(|oldest| oldest.message_id == root) {
            None => self.item(root).await,
            listed => listed,
        };
        newest_first.truncate(MAX_MESSAGES - 1);
        let items = first.into_iter().chain(newest_first.into_iter().rev());
        items.filter(|item| !item.deleted).collect()
    }

    pub(super) async fn latest_in(&self, topic: &str) -> Option<String> {
        let latest = items(&self.page(topic, "").await?).into_iter().find(|item| !item.deleted)?;
        Some(latest.message_id)
    }

    async fn page(&self, topic: &str, token: &str) -> Option<Value> {
        let mut query = vec![
            ("container_id_type", "thread"),
            ("container_id", topic),
            ("sort_type", "ByCreateTimeDesc"),
            ("page_size", "50"),
            WHOLE_CARDS,
        ];
        query.extend((!token.is_empty()).then_some(("page_token", token)));
        self.try_get("im/v1/messages", &query).await
    }

    async fn item(&self, id: &str) -> Option<Item> {
        let path = format!("im/v1/messages/{}", segment(id).ok()?);
        items(&self.try_get(&path, &[WHOLE_CARDS]).await?)
            .into_iter()
            .next()
            .filter(|item| !item.deleted)
    }

    async fn name_of(&self, user: &str) -> Option<String> {
        let path = format!("contact/v3/users/{}", segment(user).ok()?);
        let user = self.try_get(&path, &[("user_id_type", "open_id")]).await?;
        text_at(&user, "/data/user/name").map(str::to_owned)
    }

    pub(super) async fn try_get(&self, path: &str, query: &[(&str, &str)]) -> Option<Value> {
        self.get(path, query).await.inspect_err(|failure| tracing::info!("{}", failure.error)).ok()
    }

    fn said(&self, item: &Item) -> Said {
        let author = match (field(&item.sender, "sender_type"), field(&item.sender, "id")) {
            ("user", id) => Author::Id(id.to_owned()),
            (_, id) if id == self.settings.app_id => Author::Name("you".to_owned()),
            _ => Author::Name("a bot".to_owned()),
        };
        let content = item.content();
        let files = content.attachments.iter().map(|file| file.name.as_deref().unwrap_or("image"));
        let text = files.fold(content.text, |text, name| format!("{text}\n[{name}]"));
        Said { author, text: text.trim().to_owned() }
    }
}

fn items(page: &Value) -> Vec<Item> {
    let items = page.pointer("/data/items").and_then(Value::as_array).into_iter().flatten();
    items.filter_map(|item| Item::deserialize(item).ok()).collect()
}
