//! What a model's id tells of it. An id that tells nothing gets the plainest requests.

use dormouse_core::ports::{Content, RequestMessage};

use crate::contains_any;

const TEXT_ONLY: &[&str] = &[
    "amazon.ergo",
    "deepseek.",
    "devstral",
    "glm-4",
    "glm-5",
    "gpt-oss",
    "kimi-k2-thinking",
    "llama3-1",
    "llama3-3",
    "minimax.",
    "mistral-large-24",
    "mistral-small-24",
    "nemotron-nano-3",
    "nemotron-super",
    "nova-micro",
    "palmyra-x",
    "qwen3-235b",
    "qwen3-32b",
    "qwen3-coder",
    "qwen3-next",
];
/// The exceptions to that list.
const SIGHTED: &[&str] = &["glm-5.4"];

const PROFILE_ONLY: &[&str] = &[
    "amazon.nova-2-",
    "anthropic.claude-haiku-",
    "anthropic.claude-opus-",
    "anthropic.claude-sonnet-",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CachePoints {
    None,
    /// Nova refuses one after an image or a tool result.
    AfterText,
    Anywhere,
}

impl CachePoints {
    /// How many of a message's blocks come before its cache point, if it can have one.
    pub(super) fn place_in(self, message: &RequestMessage) -> Option<usize> {
        match (self, message) {
            (Self::Anywhere, RequestMessage::User(parts)) => Some(parts.len()),
            (Self::Anywhere, RequestMessage::ToolResults(results)) => Some(results.len()),
            (Self::AfterText, RequestMessage::User(parts)) => {
                Some(parts.iter().rposition(|part| matches!(part, Content::Text(_)))? + 1)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Family {
    pub vision: bool,
    pub documents: bool,
    /// It sees a PDF's pages, and not only their text, if citations are on.
    pub cites: bool,
    /// A tool result may hold a `status` and images.
    pub rich_results: bool,
    pub text_beside_calls: bool,
    pub takes_unsigned_reasoning: bool,
    pub cache_points: CachePoints,
}

impl Family {
    /// `caching` is the setting. It can turn cache points on only where the id leaves room for
    /// doubt, since it holds for all of a provider's models.
    pub(super) fn of(model: &str, caching: Option<bool>) -> Self {
        let id = id(model);
        let (claude, nova) = (id.contains("anthropic.claude"), id.contains("amazon.nova"));
        let recent_claude = claude && !id.contains("claude-3");
        let is_doubtful = !id.contains('.') || contains_any(id, &["amazon.ergo", "glm-5."]);
        Self {
            vision: contains_any(id, SIGHTED) || !contains_any(id, TEXT_ONLY),
            documents: recent_claude || nova,
            cites: recent_claude,
            rich_results: claude || nova,
            text_beside_calls: !contains_any(id, &["meta.", "mistral."]),
            takes_unsigned_reasoning: !claude && !id.contains("deepseek.r1"),
            cache_points: match caching {
                Some(false) => CachePoints::None,
                _ if recent_claude => CachePoints::Anywhere,
                _ if nova => CachePoints::AfterText,
                Some(true) if is_doubtful => CachePoints::AfterText,
                _ => CachePoints::None,
            },
        }
    }
}

/// What an ARN ends in. That of an application profile or of provisioned throughput tells nothing.
pub(super) fn id(model: &str) -> &str {
    model.rsplit('/').next().unwrap_or(model)
}

pub(super) fn region(model: &str) -> Option<&str> {
    model.strip_prefix("arn:")?.split(':').nth(2).filter(|region| !region.is_empty())
}

pub(super) fn needs_profile(model: &str) -> bool {
    PROFILE_ONLY.iter().any(|bare| id(model).starts_with(bare))
}
