//! What a message quotes, what came before it in a thread, and people's names.

use dormouse_core::ports::{Attachment, Background, Route, Wanted};
use dormouse_net::json::text_at;
use reqwest::Method;
use serde_json::Value;

use super::api::{LOOKUP_TIMEOUT, exchange};
use super::{Matrix, content};
use crate::names::{Author, Said};

const MAX_THREAD: &str = "50";

impl Matrix {
    pub(super) async fn look_up(&self, route: &Route, wanted: &Wanted) -> Background {
        let Ok(bot) = self.bot().await else { return Background::default() };
        let (quoted, thread) = futures::join!(
            self.event_in(&route.chat, wanted.quoted.as_deref()),
            self.thread_before(route, wanted)
        );
        let (quoted, mut attachments) = read(quoted.as_slice(), bot);
        let (thread, more) = read(&thread, bot);
        attachments.extend(
            more.into_iter().filter(|file| !attachments.contains(file)).collect::<Vec<_>>(),
        );

        let sender = wanted.name_of.as_deref();
        self.names.learn(sender, [&quoted, &thread], |id| self.name_of(id)).await;
        Background {
            sender_name: sender.and_then(|id| self.names.get(id)),
            quoted: quoted.into_iter().next().map(|said| self.names.quote(said)),
            thread: thread.into_iter().map(|said| self.names.quote(said)).collect(),
            attachments,
        }
    }

    async fn name_of(&self, id: &str) -> Option<String> {
        let profile = self.get(&["profile", id, "displayname"]).await.ok()?;
        text_at(&profile, "/displayname").map(str::to_owned)
    }

    async fn event_in(&self, room: &str, id: Option<&str>) -> Option<Value> {
        self.get(&["rooms", room, "event", id?]).await.ok()
    }

    /// Its first message and its latest, oldest first.
    async fn thread_before(&self, route: &Route, wanted: &Wanted) -> Vec<Value> {
        let Some(root) = route.thread.as_deref().filter(|_| wanted.thread) else {
            return Vec::new();
        };
        let replies = async {
            let path = ["rooms", &route.chat, "relations", root, "m.thread"];
            let request = self.request(Method::GET, "client/v1", &path).ok()?;
            let page = exchange(request.query(&[("limit", MAX_THREAD)]), LOOKUP_TIMEOUT).await;
            page.ok()?.get("chunk")?.as_array().cloned()
        };
        let (first, replies) = futures::join!(self.event_in(&route.chat, Some(root)), replies);
        let is_earlier = |event: &Value| text_at(event, "/event_id") != route.message.as_deref();
        let replies = replies.unwrap_or_default().into_iter().rev().take_while(is_earlier);
        first.into_iter().chain(replies).collect()
    }
}

/// Their words as last edited, and the files of the first and the last.
fn read(events: &[Value], bot: &str) -> (Vec<Said>, Vec<Attachment>) {
    let (mut said, mut files) = (Vec::new(), Vec::new());
    for (index, event) in events.iter().enumerate() {
        let edited = event.pointer("/unsigned/m.relations/m.replace/content/m.new_content");
        let content = edited.or(event.get("content")).and_then(|it| content::read(it, bot));
        let (Some(content), Some(sender)) = (content, text_at(event, "/sender")) else { continue };
        let name = content.attachment.as_ref().and_then(|file| file.name.as_ref());
        let name = name.map(|name| format!("[{name}]")).unwrap_or_default();
        let text = format!("{} {name}", content.text).trim().to_owned();
        said.push(Said { author: Author::Id(sender.to_owned()), text });
        let file = content.attachment.filter(|_| index == 0 || index + 1 == events.len());
        files.extend(file.map(|file| Attachment { quoted: true, ..file }));
    }
    (said, files)
}
