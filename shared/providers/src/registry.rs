//! What is known of each provider. The table itself is in [`rows`].

mod rows;

use dormouse_config::Protocol;
use url::Url;

pub(crate) use rows::ROWS;

pub const DEFAULT_BEDROCK_MODEL: &str = "bedrock/global.amazon.nova-2-lite-v1:0";
pub(crate) const TITAN: &str = "amazon.titan-embed-text-v2:0";
pub(crate) const OPENAI_EMBEDDINGS: &str = "text-embedding-3-small";

const AZURE_DOMAINS: [&str; 3] =
    [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub name: &'static str,
    pub kind: Kind,
    pub protocol: Protocol,
    /// The first is the default. Bedrock's follows from the region.
    pub addresses: &'static [&'static str],
    pub key_variables: &'static [&'static str],
    /// How its keys start, where nobody else's do.
    pub key_prefixes: &'static [&'static str],
    /// How its models' names start, in lower case.
    pub keywords: &'static [&'static str],
    /// What gateways write before its models' names.
    pub namespace: Option<&'static str>,
    /// What a first run uses when it finds the key.
    pub default_model: Option<&'static str>,
    pub login: Option<Login>,
    pub quirks: &'static [Quirk],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// It is chosen only by its name or its keywords.
    Vendor,
    /// It resells the vendors' models, so it can stand in for a vendor that has no key.
    Gateway,
    /// It serves many makers' models, under names of its own.
    Host,
    /// A server that the user runs.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Login {
    Copilot,
    Codex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// The output limit is called `max_completion_tokens`.
    CompletionTokens,
    /// It refuses an output limit.
    NoOutputLimit,
    /// In chat completions, its newer models take tools only with reasoning turned off.
    ToolsWithoutReasoning,
    /// Assistant messages need `reasoning_content`. This goes where there was none.
    ReasoningContent(&'static str),
    /// How the models whose names start so are told to reason. The first that fits counts.
    Reasoning(&'static str, Switch),
    /// A round of calls needs a thought signature.
    ThoughtSignatures,
    /// Call ids are exactly nine letters or digits.
    ShortCallIds,
    /// A user message cannot follow a tool result.
    NoUserAfterTool,
    /// It reports usage unasked, and refuses `stream_options`.
    NoStreamOptions,
    /// Its usual models take no images.
    TextOnly,
    /// It passes PDFs to the models that read them.
    Documents,
    /// The models whose names start so cache only up to a `cache_control` mark.
    CacheMarks(&'static [&'static str]),
    /// It sends calls with the same `prompt_cache_key` to the same cache.
    CacheKey,
    /// It does the same by this header.
    SessionHeader(&'static str),
    /// It names models as `vendor/model`.
    Namespaces,
}

/// How chat completions carries the `reasoning` setting, where not as a plain `reasoning_effort`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Switch {
    /// `reasoning_effort`, with these words for none, low, medium and high.
    Efforts([&'static str; 4]),
    /// `thinking.type`, which is only on or off.
    Thinking,
    /// `thinking.type`, and with it a `reasoning_effort` of low or high.
    ThinkingAndEffort,
    /// `enable_thinking`, which is only on or off.
    EnableThinking,
    /// `reasoning.effort`.
    Nested,
    /// The model always reasons, and refuses to be told not to.
    Fixed,
}

impl Row {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        ROWS.iter().find(|row| row.name == name)
    }

    /// The service that issued `key`, if its start tells.
    pub(crate) fn of_key(key: &str) -> Option<&'static Self> {
        ROWS.iter().find(|row| starts_with_any(key, row.key_prefixes))
    }

    /// The rows that have the longest keyword that `model` starts with.
    pub(crate) fn of_model(model: &str) -> Vec<&'static Self> {
        let model = model.to_lowercase();
        let fit = |row: &Self| {
            row.keywords
                .iter()
                .filter(|word| model.starts_with(**word))
                .map(|word| word.len())
                .max()
        };
        let best = ROWS.iter().filter_map(fit).max();
        ROWS.iter().filter(|row| best.is_some() && fit(row) == best).collect()
    }

    pub(crate) fn is_at(&self, address: &Url) -> bool {
        if self.protocol == Protocol::Azure {
            let host = address.host_str().filter(|_| address.scheme() == "https");
            return host.is_some_and(|host| AZURE_DOMAINS.iter().any(|end| host.ends_with(end)));
        }
        let given = address.origin().ascii_serialization() + address.path();
        self.addresses.iter().any(|own| stem(own) == stem(&given))
    }
}

/// An address without the endings that people add or leave out.
fn stem(address: &str) -> &str {
    without_endpoint(address).trim_end_matches("/v1")
}

pub(crate) fn without_endpoint(address: &str) -> &str {
    let address = address.trim_end_matches('/');
    let endings = ["/chat/completions", "/responses", "/messages"];
    endings.iter().find_map(|ending| address.strip_suffix(ending)).unwrap_or(address)
}

/// A model's name in lower case, without whatever a gateway or a hub puts before it.
pub(crate) fn slug(model: &str) -> String {
    model.rsplit('/').next().unwrap_or(model).to_lowercase()
}

pub(crate) fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests;
