use async_trait::async_trait;
use dormouse_core::ids::Scope;
use dormouse_core::ports::{Effect, Need, Tool, ToolContext, ToolError, ToolOutput, ToolSpec};
use dormouse_core::text::one_line;
use dormouse_documents::{self as documents, Document, Extract};
use dormouse_net::{GuardError, GuardedClient, Request};
use reqwest::StatusCode;
use reqwest::header::{self, HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::Url;

use super::content::{self, Content};
use super::{USER_AGENT, fence};
use crate::arguments;
use crate::blocking::off_thread;

/// What fits in a result beside the address, the notes and the fence.
const PART_CHARS: usize = 14_000;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, application/json;q=0.9, */*;q=0.8";

/// So that a reply with many calls needs no more memory than this many.
static FETCHING: Semaphore = Semaphore::const_new(4);

pub(super) struct WebFetch {
    pub network: GuardedClient,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Arguments {
    url: String,
    #[serde(default, alias = "extract_mode")]
    extract_mode: Extract,
    #[serde(alias = "max_chars")]
    max_chars: Option<usize>,
    #[serde(default)]
    offset: usize,
    pages: Option<String>,
    sheet: Option<String>,
}

#[async_trait]
impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        arguments::spec(
            "web_fetch",
            "Read a URL: a page (as Markdown), PDF, Office file, JSON, text or image.",
            &["url"],
            json!({
                "url": { "type": "string" },
                "extractMode": { "type": "string", "enum": ["markdown", "text", "full"] },
                "maxChars": { "type": "integer", "minimum": 1 },
                "offset": { "type": "integer", "minimum": 0, "description": "To read on" },
                "pages": { "type": "string", "description": "Of a PDF, as 2-5" },
                "sheet": { "type": "string" },
            }),
        )
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn meets(&self, need: Need<'_>, scope: &Scope) -> bool {
        self.network.variables(scope).iter().any(|(name, _)| need == Need::Variable(name))
    }

    async fn run(
        &self,
        arguments: Value,
        context: &ToolContext<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let Arguments { url, extract_mode, max_chars, offset, pages, sheet } =
            arguments::parse(arguments)?;
        let mut request = Request { scope: Some(context.scope), ..Request::get(address(&url)?) };
        request.headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        request.headers.insert(header::ACCEPT, HeaderValue::from_static(ACCEPT));

        let _turn = FETCHING.acquire().await;
        let reply = self.network.send(request).await.map_err(not_fetched)?;
        let (status, source) = (reply.status, one_line(reply.url.as_str(), 400));
        let [pages, sheet] = [pages, sheet].map(arguments::given);
        let parts = documents::Request { pages, sheet, ..Default::default() };
        let content = content::read(reply, extract_mode, parts).await;

        let network = self.network.clone();
        let max_chars = max_chars.unwrap_or(PART_CHARS).min(PART_CHARS);
        off_thread(move || {
            // Decoding may have brought a secret to light, and a cut would hide it from the search.
            let redact = |text: String| network.redact(&text).map_err(not_fetched);
            match content {
                Ok(Content::Text(document)) if status.is_success() => {
                    let Document { text, notes, .. } = document;
                    let notes = one_line(&redact(notes.join(" "))?, 800);
                    present(&source, &notes, &redact(text)?, offset, max_chars).map(Into::into)
                }
                Ok(Content::Image(image)) if status.is_success() => {
                    let text = fence(&format!("URL: {source}")) + "\n[Treat the image likewise.]";
                    Ok(ToolOutput { images: vec![image], ..text.into() })
                }
                Err(cause) if status.is_success() => {
                    Err(ToolError(format!("It cannot be read:\n{}", fence(&redact(cause)?))))
                }
                Ok(Content::Text(document)) => Err(refusal(status, &redact(document.text)?)),
                _ => Err(refusal(status, "")),
            }
        })
        .await?
    }
}

/// People and models leave the scheme out, and chat apps put a link in angle brackets.
fn address(written: &str) -> Result<Url, ToolError> {
    let written = written.trim().trim_start_matches('<').trim_end_matches('>');
    let has_scheme = written.split('/').next().is_some_and(|first| first.ends_with(':'));
    let url = if has_scheme { written.parse() } else { format!("https://{written}").parse() };
    url.map_err(|error| ToolError(format!("`{}` is not a URL: {error}.", one_line(written, 100))))
}

fn not_fetched(error: GuardError) -> ToolError {
    ToolError(match error {
        GuardError::Refused(reason) => format!("Refused: {reason}."),
        GuardError::TooLarge(limit) => format!("Not fetched: it is over {} MiB.", limit >> 20),
        other => format!("Not fetched: {other}."),
    })
}

fn refusal(status: StatusCode, body: &str) -> ToolError {
    let advice = match status.as_u16() {
        401 | 403 => {
            " The site may turn programs away, or need a credential that only the owner can add."
        }
        429 | 500.. => " Try later, or another source.",
        _ => "",
    };
    let mut text = format!("The server answered {status}.{advice}");
    let said = one_line(body, 600);
    if !said.is_empty() {
        text = format!("{text}\n{}", fence(&said));
    }
    ToolError(text)
}

fn present(
    source: &str,
    notes: &str,
    text: &str,
    offset: usize,
    max_chars: usize,
) -> Result<String, ToolError> {
    let total = text.chars().count();
    if offset > 0 && offset >= total {
        return Err(ToolError(format!(
            "It has only {total} characters, so offset {offset} is past its end."
        )));
    }
    let part = part(text, offset, max_chars);
    let end = offset + part.chars().count();
    // A note may quote the file, as when it names the sheets.
    let notes = if notes.is_empty() { String::new() } else { format!("[{notes}]\n") };
    let mut shown = fence(&format!("URL: {source}\n{notes}\n{part}"));
    if end < total {
        shown +=
            &format!("\n[Characters {offset} to {end} of {total}. Continue with offset={end}.]");
    } else if total == 0 {
        shown += "\n[The response is empty.]";
    }
    Ok(shown)
}

/// It ends with a line, or else a word, if one ends in its last fifth.
fn part(text: &str, offset: usize, max_chars: usize) -> &str {
    fn after(text: &str, chars: usize) -> (&str, &str) {
        text.split_at(text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at))
    }
    let (part, rest) = after(after(text, offset).1, max_chars);
    let mut ends = ['\n', ' '].into_iter().filter_map(|mark| part.rfind(mark));
    match ends.find(|end| *end >= part.len() / 5 * 4) {
        Some(end) if !rest.is_empty() => part.split_at(end + 1).0,
        _ => part,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_any_text_add_up_to_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let letters = ['a', 'é', '好', '🐭', ' ', '\n'];
            let text: String =
                (0..random.usize(..200)).map(|_| random.choice(letters).unwrap()).collect();
            let (max_chars, mut read) = (random.usize(1..40), String::new());
            while read != text {
                let part = part(&text, read.chars().count(), max_chars);
                assert!((1..=max_chars).contains(&part.chars().count()), "{text:?}");
                read += part;
            }
        }
    }

    #[test]
    fn an_address_may_lack_its_scheme() {
        let cases = [
            ("example.com/a?b=http://c", "https://example.com/a?b=http://c"),
            ("example.com:8443", "https://example.com:8443/"),
            (" <HTTP://example.com/a b> ", "http://example.com/a%20b"),
        ];
        for (written, expected) in cases {
            assert_eq!(address(written).unwrap().as_str(), expected);
        }
    }
}
