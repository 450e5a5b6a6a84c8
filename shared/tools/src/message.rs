use async_trait::async_trait;
use dormouse_core::ids::SessionKey;
use dormouse_core::ports::{
    Effect, FileError, Payload, Route, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};
use dormouse_core::text;
use dormouse_core::workspace::{MAX_FILE_BYTES, Workspace};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{self, file_path, no_such_file};

const MAX_CONTENT_CHARS: usize = 20_000;
const MAX_FILES: usize = 10;
/// For all the files of one call.
const MAX_MEDIA_BYTES: u64 = MAX_FILE_BYTES;
const MAX_BUTTON_ROWS: usize = 8;
const MAX_BUTTONS_IN_ROW: usize = 5;
/// A press sends the label back, and this is all that Telegram's `callback_data` holds.
const MAX_LABEL_BYTES: usize = 64;

/// It sends nothing itself. The core commits its sends to the outbox along with its result.
pub(crate) struct Message {
    pub channels: Vec<String>,
}

/// Some models fill in every argument, so an empty one counts as left out.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    content: String,
    channel: String,
    chat_id: String,
    media: Vec<String>,
    buttons: Vec<Vec<String>>,
}

#[async_trait]
impl Tool for Message {
    fn spec(&self) -> ToolSpec {
        let strings = json!({ "type": "string" });
        arguments::spec(
            "message",
            "Send files or buttons to this chat, or (owner only) a message to another chat. \
             Not for ordinary replies.",
            &["content"],
            json!({
                "content": strings,
                "media": { "type": "array", "items": strings, "description": "Workspace paths" },
                "buttons": {
                    "type": "array",
                    "items": { "type": "array", "items": strings },
                    "description": "Rows of short labels",
                },
                "channel": { "type": "string", "description": self.known_channels() },
                "chat_id": strings,
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::Idempotent
    }

    fn for_subagents(&self) -> bool {
        false
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let Arguments { content, channel, chat_id, media, mut buttons } =
            arguments::parse(arguments)?;
        let route = self.route(&channel, &chat_id, context)?;
        buttons.retain(|row| !row.is_empty());
        check_buttons(&buttons)?;
        if content.chars().count() > MAX_CONTENT_CHARS {
            return Err(ToolError(format!(
                "The content is over {MAX_CONTENT_CHARS} characters. Send it as a file."
            )));
        }

        let mut payloads = Vec::new();
        if !content.trim().is_empty() {
            payloads.push(Payload::Text { markdown: content, buttons });
        } else if media.is_empty() || !buttons.is_empty() {
            return Err(ToolError("The content is empty. Only files can go without it.".into()));
        }
        payloads.extend(read_media(context.workspace, &media).await?);

        let text = if route == *context.route {
            "Queued for this chat.".to_owned()
        } else {
            format!(
                "Queued for chat {} on {}. Delivery is not confirmed.",
                route.chat, route.channel
            )
        };
        let sends = payloads.into_iter().map(|payload| (route.clone(), payload)).collect();
        Ok(ToolOutput { sends, ..text.into() })
    }
}

impl Message {
    fn route(
        &self,
        channel: &str,
        chat: &str,
        context: &ToolContext<'_>,
    ) -> Result<Route, ToolError> {
        let here = context.route;
        let channel = if channel.is_empty() { &here.channel } else { channel };
        if channel == here.channel && (chat.is_empty() || chat == here.chat) {
            return Ok(here.clone());
        }
        let fault = if !context.sender.owner {
            "Only an owner may send to another chat. Leave out channel and chat_id.".to_owned()
        } else if !self.channels.iter().any(|known| known == channel) {
            format!("Cannot send to `{}`. {}.", text::one_line(channel, 40), self.known_channels())
        } else if SessionKey::new(channel, chat, None).is_err() {
            format!("Give the id of a chat on {channel} as chat_id.")
        } else {
            return Ok(Route { channel: channel.into(), chat: chat.into(), ..Route::default() });
        };
        Err(ToolError(fault))
    }

    fn known_channels(&self) -> String {
        match self.channels.as_slice() {
            [] => "No other channel is set up".to_owned(),
            names => format!("Channels: {}", names.join(", ")),
        }
    }
}

fn check_buttons(rows: &[Vec<String>]) -> Result<(), ToolError> {
    if rows.len() > MAX_BUTTON_ROWS || rows.iter().any(|row| row.len() > MAX_BUTTONS_IN_ROW) {
        return Err(ToolError(format!(
            "There may be {MAX_BUTTON_ROWS} rows of {MAX_BUTTONS_IN_ROW} buttons at most."
        )));
    }
    let unfit = |label: &&String| {
        label.trim().is_empty() || label.len() > MAX_LABEL_BYTES || label.contains(char::is_control)
    };
    match rows.iter().flatten().find(unfit) {
        None => Ok(()),
        Some(label) => Err(ToolError(format!(
            "The label `{}` must be one line of 1 to {MAX_LABEL_BYTES} bytes.",
            text::one_line(label, 40)
        ))),
    }
}

async fn read_media(workspace: &Workspace, paths: &[String]) -> Result<Vec<Payload>, ToolError> {
    if paths.len() > MAX_FILES {
        return Err(ToolError(format!("One message may carry {MAX_FILES} files at most.")));
    }
    let mut room = MAX_MEDIA_BYTES;
    let mut files = Vec::new();
    for path in paths {
        let path = file_path(path)?;
        let bytes = match workspace.read(&path, room).await {
            Err(FileError::TooLarge { .. }) => {
                return Err(ToolError(format!(
                    "Nothing was sent: `{path}` takes the files over {} MiB in all.",
                    MAX_MEDIA_BYTES >> 20
                )));
            }
            read => read?.ok_or_else(|| no_such_file(&path))?.bytes,
        };
        if bytes.is_empty() {
            return Err(ToolError(format!("`{path}` is empty, and chat apps refuse empty files.")));
        }
        room = room.saturating_sub(bytes.len() as u64);
        files.push(Payload::File { name: path.name().to_owned(), bytes });
    }
    Ok(files)
}
