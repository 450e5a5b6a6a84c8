//! The parts of Telegram's updates that we read.

use serde::Deserialize;
use serde_json::Value;

/// The kinds that [`Update`] has a field for.
pub(super) const WANTED_UPDATES: [&str; 3] =
    ["message", "callback_query", "stopped_message_generation"];

#[derive(Deserialize)]
pub(super) struct Update {
    pub update_id: i64,
    pub message: Option<Message>,
    pub callback_query: Option<Press>,
    pub stopped_message_generation: Option<Stop>,
}

#[derive(Deserialize)]
pub(super) struct Press {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    pub data: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Stop {
    pub chat: Chat,
    pub message_thread_id: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub message_id: i64,
    pub chat: Chat,
    pub from: Option<User>,
    /// Set when the author is a channel or an anonymous admin, and `from` is a stand-in.
    pub sender_chat: Option<Chat>,
    pub message_thread_id: Option<i64>,
    #[serde(default)]
    pub is_topic_message: bool,
    pub reply_to_message: Option<Box<Message>>,
    pub quote: Option<Quoted>,
    pub forward_origin: Option<Origin>,
    pub forum_topic_created: Option<Value>,
    pub media_group_id: Option<String>,
    pub reply_markup: Option<Keyboard>,

    #[serde(alias = "caption")]
    pub text: Option<String>,
    #[serde(default, alias = "caption_entities")]
    pub entities: Vec<Entity>,
    pub rich_message: Option<Value>,
    #[serde(default)]
    pub photo: Vec<File>,
    pub document: Option<File>,
    pub voice: Option<File>,
    pub audio: Option<File>,
    pub video: Option<File>,
    pub video_note: Option<File>,
    pub sticker: Option<Sticker>,
    pub location: Option<Location>,
    pub venue: Option<Venue>,
    pub contact: Option<Contact>,
    pub poll: Option<Poll>,
}

#[derive(Deserialize)]
pub(super) struct Chat {
    pub id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct User {
    pub id: i64,
    pub is_bot: bool,
    pub first_name: String,
    pub last_name: Option<String>,
    pub language_code: Option<String>,
}

impl User {
    pub(super) fn name(&self) -> String {
        let last = self.last_name.as_deref().unwrap_or_default();
        format!("{} {last}", self.first_name).trim().to_owned()
    }
}

#[derive(Deserialize)]
pub(super) struct Entity {
    #[serde(rename = "type")]
    pub kind: String,
    /// In UTF-16 units, as is `length`.
    pub offset: usize,
    pub length: usize,
    pub url: Option<String>,
    pub user: Option<User>,
    pub language: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Quoted {
    pub text: String,
}

#[derive(Deserialize)]
pub(super) struct Origin {
    pub sender_user: Option<User>,
    pub sender_user_name: Option<String>,
    #[serde(alias = "sender_chat")]
    pub chat: Option<Chat>,
}

#[derive(Deserialize)]
pub(super) struct Keyboard {
    pub inline_keyboard: Vec<Vec<Button>>,
}

#[derive(Deserialize)]
pub(super) struct Button {
    pub text: String,
    pub callback_data: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct File {
    pub file_id: String,
    pub file_name: Option<String>,
    pub file_size: Option<u64>,
    pub mime_type: Option<String>,
    #[serde(default)]
    pub width: u32,
}

#[derive(Deserialize)]
pub(super) struct Sticker {
    pub emoji: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Location {
    pub latitude: f64,
    pub longitude: f64,
}

#[derive(Deserialize)]
pub(super) struct Venue {
    pub title: String,
    pub address: String,
}

#[derive(Deserialize)]
pub(super) struct Contact {
    pub phone_number: String,
    pub first_name: String,
    pub last_name: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Poll {
    pub question: String,
    pub options: Vec<Quoted>,
}
