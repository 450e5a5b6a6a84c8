//! Turns a server's result into text, images and files for the model.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dormouse_core::ports::{Expect, FilePath, Image, ImageFitter, ToolContext, ToolOutput};
use dormouse_net::{Redactor, visible};
use serde_json::Value;

/// As many as the core shows.
const MAX_IMAGES: usize = 4;
const MAX_FILES: usize = 10;

pub(crate) fn fence(server: &str, text: &str) -> String {
    dormouse_net::fence(&format!("MCP server `{server}`"), text)
}

/// `value` without hidden characters, or our secrets, should the server have repeated any.
pub(crate) fn redacted(value: Value, redactor: &Redactor) -> Value {
    match value {
        Value::String(text) => redactor.text(&visible(&text)).into(),
        Value::Array(items) => items.into_iter().map(|item| redacted(item, redactor)).collect(),
        Value::Object(members) => {
            let clean =
                |(key, value): (String, _)| (redactor.text(&key), redacted(value, redactor));
            Value::Object(members.into_iter().map(clean).collect())
        }
        other => other,
    }
}

pub(crate) struct Rendering<'a> {
    server: &'a str,
    fitter: &'a dyn ImageFitter,
    redactor: &'a Redactor,
    context: &'a ToolContext<'a>,
    lines: Vec<String>,
    images: Vec<Image>,
    files: usize,
}

impl<'a> Rendering<'a> {
    pub(crate) fn new(
        server: &'a str,
        fitter: &'a dyn ImageFitter,
        redactor: &'a Redactor,
        context: &'a ToolContext<'a>,
    ) -> Self {
        Self { server, fitter, redactor, context, lines: Vec::new(), images: Vec::new(), files: 0 }
    }

    /// The result of a tool, of reading a resource or of filling in a prompt.
    pub(crate) async fn of(mut self, result: &Value) -> ToolOutput {
        let each = |key: &str| result[key].as_array().into_iter().flatten();
        for part in each("content").chain(each("contents")) {
            self.add(part).await;
        }
        for message in each("messages") {
            self.lines.push(format!("{}:", message["role"].as_str().unwrap_or_default()));
            self.add(&message["content"]).await;
        }
        let structured = &result["structuredContent"];
        if !structured.is_null() && !self.repeats(structured) {
            self.lines.push(structured.to_string());
        }
        self.lines.retain(|line| !line.is_empty());
        let body = if self.lines.is_empty() { "(nothing)".into() } else { self.lines.join("\n") };
        let text = fence(self.server, &body);
        ToolOutput { text, images: self.images, ..ToolOutput::default() }
    }

    /// Servers are asked to send structured content as text too. The official SDKs wrap a value
    /// that is no object in `result`, and send a list as one text for each item.
    fn repeats(&self, structured: &Value) -> bool {
        let says = |line: &String, value: &Value| {
            value == line || serde_json::from_str::<Value>(line).is_ok_and(|said| said == *value)
        };
        let said = |value: &Value| self.lines.iter().any(|line| says(line, value));
        let said_in_turn = |items: &Vec<Value>| {
            !items.is_empty()
                && items.len() == self.lines.len()
                && self.lines.iter().zip(items).all(|(line, item)| says(line, item))
        };
        let wrapped =
            structured.as_object().filter(|it| it.len() == 1).and_then(|it| it.get("result"));
        said(structured)
            || wrapped.is_some_and(|it| said(it) || it.as_array().is_some_and(said_in_turn))
    }

    async fn add(&mut self, part: &Value) {
        let part = part.get("resource").unwrap_or(part);
        let field = |key: &str| part[key].as_str();
        if ["uri", "text", "data", "blob"].into_iter().all(|key| field(key).is_none()) {
            self.lines.push("[note: a part of an unknown kind is left out]".into());
        }
        if let Some(uri) = field("uri") {
            let about = [field("name"), field("description")].into_iter().flatten();
            self.lines.push(Vec::from_iter(["Resource", uri].into_iter().chain(about)).join(" | "));
        }
        self.lines.extend(field("text").map(str::to_owned));
        if let Some(encoded) = field("data").or(field("blob")) {
            let kind = field("mimeType").unwrap_or_default().to_ascii_lowercase();
            let fate = self.attach(encoded, &kind).await;
            self.lines.push(format!("[note: {fate}]"));
        }
    }

    /// Saves it where other tools can read or send it, and says what became of it.
    async fn attach(&mut self, encoded: &str, kind: &str) -> String {
        self.files += 1;
        if self.files > MAX_FILES {
            return format!("a file is left out, as a result may have {MAX_FILES}");
        }
        let Ok(bytes) = BASE64_STANDARD.decode(encoded) else {
            return "a file is left out, as it is not valid base64".into();
        };
        let bytes = self.redactor.bytes(&bytes).into_owned();
        let mut shown = String::new();
        if kind.starts_with("image/") && self.images.len() < MAX_IMAGES {
            match self.fitter.fit(bytes.clone().into()).await {
                Ok(image) => self.images.push(image),
                Err(why) => shown = format!("; it cannot be shown, as {why}"),
            }
        }
        let (context, size) = (self.context, bytes.len());
        let path = format!(".dormouse/results/{}-{}.{}", context.key, self.files, extension(kind));
        let save = async {
            context.workspace.write(&FilePath::new(&path)?, bytes.into(), Expect::Any).await
        };
        match save.await {
            Ok(_) => format!("a file of {size} bytes is saved as {path}{shown}"),
            Err(error) => {
                tracing::warn!(%error, "a file from an MCP server could not be saved");
                format!("a file of {size} bytes could not be saved{shown}")
            }
        }
    }
}

fn extension(kind: &str) -> &'static str {
    match kind {
        // The table's first for these are rare ones.
        "audio/mpeg" => "mp3",
        "text/plain" => "txt",
        "application/octet-stream" => "bin",
        _ => {
            let known = mime_guess::get_mime_extensions_str(kind).filter(|_| !kind.contains('*'));
            let known = known.unwrap_or_default();
            let named = known.iter().find(|it| kind.rsplit('/').next() == Some(**it));
            named.or(known.first()).copied().unwrap_or("bin")
        }
    }
}
