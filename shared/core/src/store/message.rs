//! The transcript, in our own shape: providers' shapes exist only at their edge.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::ids::Sender;
use crate::ports::{
    Attachment, FilePath, ImageFormat, Quote, Reasoning, Route, SeenFiles, ToolCall, Usage, Wanted,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub(crate) enum Message {
    User(UserMessage),
    Assistant(AssistantMessage),
    Tool(ToolResult),
    /// From us to the model: a turn was stopped, a delivery failed.
    Note {
        text: String,
    },
    /// Stands for the messages before the window. Only the one that the head names is shown.
    Summary {
        text: String,
    },
}

impl Record for Message {}

impl Message {
    pub(crate) fn note(text: impl Into<String>) -> Self {
        Self::Note { text: text.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recorded {
    pub seq: u64,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UserMessage {
    /// In the zone of that moment, so that it reads the same in every later prompt.
    pub at: String,
    pub sender: Sender,
    /// Who wrote it, if not `sender`, on whose behalf it comes: a subagent, say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quoted: Option<Quote>,
    /// What was said in the thread before the bot was called into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Quote>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
    /// The message is rewritten, with this fetched, before the model first sees it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfetched: Option<Box<Unfetched>>,
    /// A content filter ended its turn. It is kept, but shown again it would end every later one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub blocked: bool,
}

/// As a user's message gives it.
pub(crate) fn written_time(time: Timestamp, zone: &TimeZone) -> String {
    time.to_zoned_datetime(zone.clone()).strftime("%a %Y-%m-%d %H:%M %Q").to_string()
}

impl UserMessage {
    pub(crate) const BLOCKED: &str = "a content filter blocked the message that stood here";

    pub(crate) fn plain(at: String, sender: Sender, text: String) -> Self {
        let (origin, quoted, earlier, media, unfetched) = Default::default();
        Self { at, sender, origin, text, quoted, earlier, media, unfetched, blocked: false }
    }

    /// What was typed and what was spoken, for memory.
    pub(crate) fn words(&self) -> String {
        if self.blocked {
            return format!("({})", Self::BLOCKED);
        }
        let spoken = self.media.iter().filter_map(|media| {
            let Media::Audio(audio) = media else { return None };
            let kind = if audio.quoted { "quoting a voice note" } else { "voice note" };
            Some(format!(" ({kind}: {})", audio.transcript.as_ref()?))
        });
        std::iter::once(self.text.clone()).chain(spoken).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unfetched {
    pub route: Route,
    pub attachments: Vec<Attachment>,
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Media {
    /// `path` is the original in the workspace; `blob` is the copy that models get.
    Image {
        path: FilePath,
        format: ImageFormat,
        blob: FilePath,
    },
    Audio(Audio),
    /// Any other file, in the workspace.
    Document {
        path: FilePath,
        size: u64,
        /// If it is a PDF that a model may get whole.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pdf: Option<StoredPdf>,
    },
    /// It never arrived.
    Missing {
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Audio {
    pub path: FilePath,
    /// It came with a quoted or earlier message, so its words need not be the sender's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quoted: bool,
    /// While its transcript is awaited, how often that has been tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tries: Option<u32>,
    /// One line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredPdf {
    pub pages: u32,
    /// A copy, which no tool can change under the model.
    pub blob: FilePath,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AssistantMessage {
    pub model: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Reasoning>,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default)]
    pub usage: Usage,
}

/// Paired with its call by position, because models repeat and omit call ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ToolResult {
    /// The sequence number of the reply that made the call.
    pub step: u64,
    pub index: usize,
    pub text: String,
    pub is_error: bool,
    #[serde(default, skip_serializing_if = "SeenFiles::is_empty")]
    pub seen: SeenFiles,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<StoredImage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredImage {
    pub format: ImageFormat,
    pub blob: FilePath,
}

impl ToolResult {
    pub(crate) fn new(step: u64, index: usize, text: impl Into<String>) -> Self {
        let (seen, images) = (SeenFiles::new(), Vec::new());
        Self { step, index, text: text.into(), is_error: false, seen, images }
    }

    pub(crate) fn error(step: u64, index: usize, text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(step, index, text) }
    }
}

pub(crate) const OUTCOME_UNKNOWN: &str = "Interrupted: outcome unknown. This call may or may not \
    have taken effect. Check before you repeat it, and tell the user if you cannot.";
