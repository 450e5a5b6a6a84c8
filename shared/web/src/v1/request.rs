//! A request for a completion, as one of our messages.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use dormouse_core::chats::{Briefing, Chats, Enclosure, Message, PastMessage};
use dormouse_core::ids::SessionKey;
use serde::Deserialize;
use serde_json::Value;

use crate::failure::Failure;

/// Fields that are not here, such as `temperature`, are the config's to set, and are ignored.
#[derive(Deserialize)]
pub(super) struct Completion {
    pub model: Option<String>,
    messages: Vec<Written>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    session_id: Option<String>,
    n: Option<u32>,
    tool_choice: Option<Value>,
    response_format: Option<Format>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct Written {
    role: Role,
    /// Text, a list of [`Part`]s, or null.
    #[serde(default)]
    content: Value,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(alias = "function")]
    Tool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Text { text: String },
    Refusal { refusal: String },
    ImageUrl { image_url: Value },
    InputAudio { input_audio: Audio },
    File { file: File },
}

#[derive(Deserialize)]
struct Audio {
    data: String,
    format: String,
}

#[derive(Deserialize)]
struct File {
    file_data: String,
    filename: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Format {
    Text,
    JsonObject,
    JsonSchema { json_schema: Value },
}

impl Completion {
    pub(super) fn streaming(&self) -> Option<StreamOptions> {
        (self.stream == Some(true)).then(|| self.stream_options.unwrap_or_default())
    }

    pub(super) fn into_message(
        self,
        id: &str,
        preset: Option<String>,
    ) -> Result<(SessionKey, Message), Failure> {
        self.check()?;
        let session = match &self.session_id {
            Some(name) => SessionKey::new(Chats::API, name, None).map_err(|_| {
                Failure::bad_request("`session_id` holds 1 to 500 bytes, once escaped.")
                    .at("session_id")
            })?,
            None => SessionKey::one_off(id),
        };
        let last_reply =
            self.messages.iter().rposition(|it| matches!(it.role, Role::Assistant | Role::Tool));
        let (mut instructions, mut past) = (Vec::new(), Vec::new());
        let (mut texts, mut files) = (Vec::new(), Vec::new());
        for (index, Written { role, content }) in self.messages.into_iter().enumerate() {
            let is_past = Some(index) <= last_reply && role != Role::System;
            if is_past && self.session_id.is_some() {
                continue;
            }
            let param = format!("messages[{index}].content");
            let (text, enclosed) = read(content)
                .map_err(|why| Failure::bad_request(format!("{param}: {why}")).at(&param))?;
            match role {
                Role::System => instructions.push(text),
                Role::User if !is_past => {
                    texts.push(text);
                    files.extend(enclosed);
                }
                Role::Tool => {
                    let text = format!("One of the application's own tools returned:\n{text}");
                    past.push(PastMessage { from_user: true, text, files: enclosed });
                }
                _ => {
                    past.push(PastMessage { from_user: role == Role::User, text, files: enclosed })
                }
            }
        }
        if texts.is_empty() {
            return Err(Failure::bad_request("The last message must be the user's.").at("messages"));
        }
        // A client may keep a message that failed, and send it again before the next.
        match texts.iter().rposition(|text| Chats::is_command(text)) {
            Some(last) if last + 1 == texts.len() => texts = texts.split_off(last),
            _ => texts.retain(|text| !Chats::is_command(text)),
        }
        instructions.extend(self.response_format.and_then(Format::instruction));
        let instructions = instructions.join("\n\n").trim().to_owned();
        let briefing = Some(Briefing { preset, instructions, past });
        Ok((
            session,
            Message { id: id.to_owned(), text: texts.join("\n\n"), locale: None, files, briefing },
        ))
    }

    /// Refuses what could not be ignored without giving the client a wrong answer.
    fn check(&self) -> Result<(), Failure> {
        if self.n.is_some_and(|choices| choices != 1) {
            return Err(Failure::bad_request("A turn has one answer, so `n` must be 1.").at("n"));
        }
        if self.tool_choice.as_ref().is_some_and(|choice| choice != "auto" && choice != "none") {
            let why = "The agent runs its own tools, and never calls a client's.";
            return Err(Failure::bad_request(why).at("tool_choice"));
        }
        Ok(())
    }
}

impl Format {
    fn instruction(self) -> Option<String> {
        const ONLY_JSON: &str =
            "Reply with one JSON value and nothing else, not even a code fence.";
        match self {
            Self::Text => None,
            Self::JsonObject => Some(ONLY_JSON.to_owned()),
            Self::JsonSchema { json_schema } => {
                let schema = json_schema.get("schema").unwrap_or(&json_schema);
                Some(format!("{ONLY_JSON} It must match this JSON Schema:\n{schema}"))
            }
        }
    }
}

fn read(content: Value) -> Result<(String, Vec<Enclosure>), String> {
    let parts: Vec<Part> = match content {
        Value::Null => Vec::new(),
        Value::String(text) => vec![Part::Text { text }],
        Value::Array(_) => serde_json::from_value(content)
            .map_err(|it| dormouse_core::text::one_line(&it.to_string(), 200))?,
        _ => return Err("it must be text or a list of parts".to_owned()),
    };
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text { text } | Part::Refusal { refusal: text } => texts.push(text),
            Part::ImageUrl { image_url } => {
                files.push(image(image_url.get("url").unwrap_or(&image_url))?)
            }
            Part::InputAudio { input_audio: Audio { data, format } } => {
                files.push(inline(format!("audio.{format}"), &format!("audio/{format}"), &data)?)
            }
            Part::File { file: File { file_data, filename } } => {
                let (media_type, data) = data_url(&file_data).unwrap_or(("", &file_data));
                files.push(inline(filename.unwrap_or_default(), media_type, data)?);
            }
        }
    }
    Ok((texts.join("\n"), files))
}

fn image(url: &Value) -> Result<Enclosure, String> {
    let url = url.as_str().unwrap_or_default();
    if let Some((media_type, data)) = data_url(url) {
        let ending = media_type.strip_prefix("image/").ok_or("an image's type must be image/…")?;
        return inline(format!("image.{ending}"), media_type, data);
    }
    match url::Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => {
            Ok(Enclosure::LinkedImage { url: url.into() })
        }
        _ => Err("an image must be an http(s) URL, or a data URL in base64".to_owned()),
    }
}

/// Its type, and its base64.
fn data_url(url: &str) -> Option<(&str, &str)> {
    let (head, data) = url.strip_prefix("data:")?.split_once(";base64,")?;
    Some((head.split(';').next()?, data))
}

fn inline(name: String, media_type: &str, base64: &str) -> Result<Enclosure, String> {
    let digits = base64.replace(['\r', '\n', '='], "");
    let bytes =
        BASE64_STANDARD_NO_PAD.decode(digits).map_err(|_| "a file's base64 is not valid")?;
    Ok(Enclosure::Inline { name, media_type: media_type.to_owned(), bytes: bytes.into() })
}
