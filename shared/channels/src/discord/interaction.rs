//! The parts of an interaction that we read.

use std::collections::BTreeMap;

use dormouse_core::ports::{Attachment, AttachmentKind};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) const PING: u64 = 1;
pub(super) const COMMAND: u64 = 2;
pub(super) const COMPONENT: u64 = 3;

const CHAT_WITH_BOT: u8 = 1;
/// In an announcement channel, and in any other. A private thread is 12.
const PUBLIC_THREADS: [u8; 2] = [10, 11];

#[derive(Deserialize)]
pub(super) struct Interaction {
    pub id: String,
    pub application_id: String,
    pub token: String,
    pub data: Data,
    pub locale: Option<String>,
    pub attachment_size_limit: Option<usize>,
    context: Option<u8>,
    channel: Option<Channel>,
    channel_id: Option<String>,
    /// In a server.
    member: Option<Member>,
    /// Anywhere else.
    user: Option<User>,
}

#[derive(Deserialize)]
struct Channel {
    id: String,
    #[serde(rename = "type")]
    kind: u8,
    parent_id: Option<String>,
}

#[derive(Deserialize)]
struct Member {
    user: User,
}

#[derive(Deserialize)]
pub(super) struct User {
    pub id: String,
    username: String,
    global_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Data {
    pub name: String,
    pub options: Vec<Choice>,
    pub resolved: Resolved,
    /// The message whose menu was used.
    pub target_id: Option<String>,
    pub custom_id: String,
    /// What was chosen from one of our menus.
    pub values: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Choice {
    #[serde(default)]
    pub value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resolved {
    pub attachments: BTreeMap<String, File>,
    pub messages: BTreeMap<String, Message>,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub author: User,
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub attachments: Vec<File>,
    pub referenced_message: Option<Box<Message>>,
}

#[derive(Deserialize)]
pub(super) struct File {
    id: String,
    filename: String,
    /// The name as it was, without its extension, if `filename` had to lose characters.
    title: Option<String>,
    content_type: Option<String>,
    size: Option<u64>,
    url: String,
}

impl Interaction {
    pub(super) fn sender(&self) -> Option<&User> {
        self.member.as_ref().map(|member| &member.user).or(self.user.as_ref())
    }

    pub(super) fn channel(&self) -> Option<&String> {
        self.channel.as_ref().map(|channel| &channel.id).or(self.channel_id.as_ref())
    }

    /// A chat between two people is not, though Discord gives it the same type of channel.
    pub(super) fn is_direct(&self) -> bool {
        self.context.map_or(self.member.is_none(), |context| context == CHAT_WITH_BOT)
    }

    /// The channel that this thread is in. A private thread stands alone, so that what is said
    /// there is not remembered in front of the whole channel.
    pub(super) fn parent(&self) -> Option<&String> {
        self.channel.as_ref().filter(|it| PUBLIC_THREADS.contains(&it.kind))?.parent_id.as_ref()
    }
}

impl User {
    pub(super) fn name(&self) -> String {
        self.global_name.clone().unwrap_or_else(|| self.username.clone())
    }
}

impl File {
    pub(super) fn attachment(&self, quoted: bool) -> Attachment {
        let kind = match self.content_type.as_deref().and_then(|it| it.split_once('/')) {
            Some(("image", "png" | "jpeg" | "gif" | "webp")) => AttachmentKind::Image,
            Some(("audio", _)) => AttachmentKind::Audio,
            Some(("video", _)) => AttachmentKind::Video,
            _ => AttachmentKind::File,
        };
        let name = match (&self.title, self.filename.rsplit_once('.')) {
            (Some(title), Some((_, extension))) => format!("{title}.{extension}"),
            _ => self.filename.clone(),
        };
        let (id, extra) = (self.id.clone(), json!({ "url": self.url }));
        Attachment { kind, id, name: Some(name), size: self.size, quoted, extra }
    }
}
