//! What a model's name suggests that it can be shown. The settings override both guesses.

use crate::contains_any;
use crate::registry::{slug, starts_with_any};

/// These see, although most of their family or of their provider's models do not.
const SIGHTED: &[&str] = &[
    "-vl",
    "vision",
    "omni",
    "deepseek-flash",
    "deepseek-v4.1-flash",
    "glm-4.5v",
    "glm-4.6v",
    "glm-5v",
    "glm-5.3-flash",
    "glm-5.4",
    "llama-4",
    "muse-spark",
    "qwen3.8",
];
const TEXT_ONLY: &[&str] = &[
    "codestral",
    "deepseek",
    "glm-4",
    "glm-5",
    "gpt-3.5",
    "gpt-oss",
    "kimi-k2-",
    "llama-3.1",
    "llama-3.3",
    "minimax-m2",
    "o3-mini",
    "qwen-flash",
    "qwen-max",
    "qwen-plus",
    "qwen3-coder",
    "qwen3-max",
    "qwen3.7-max",
    "qwq",
];
/// A gateway has any other model's PDF read by a separate service, at a price.
const PDF_READERS: &[&str] = &["claude", "gemini", "gpt-4", "gpt-5", "gpt-6", "o1", "o3", "o4"];

/// `None` if the name does not tell.
pub(crate) fn sees(model: &str) -> Option<bool> {
    let slug = slug(model);
    if contains_any(&slug, SIGHTED) {
        return Some(true);
    }
    starts_with_any(&slug, TEXT_ONLY).then_some(false)
}

pub(crate) fn reads_pdfs(model: &str) -> bool {
    starts_with_any(&slug(model), PDF_READERS)
}
