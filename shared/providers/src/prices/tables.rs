//! List prices in US dollars, from LiteLLM 1.115.1's table, as of 2026-12-29. Where the hour or the
//! country makes a difference, they are the peak and international ones.

use dormouse_core::budget::{Price, Surcharge};

pub(super) type Table = &'static [(&'static [&'static str], Price)];

/// For a million of each.
const fn tokens(input: f64, output: f64, cache_read: f64, cache_write: f64) -> Price {
    Price { input, output, cache_read, cache_write, ..Price::FREE }
}

/// With the factors by which a prompt of more than `above` tokens raises it.
const fn long(price: Price, above: u64, input: f64, output: f64) -> Price {
    Price { long: Some(Surcharge { above, input, output }), ..price }
}

const fn minute(minute: f64) -> Price {
    Price { minute, ..Price::FREE }
}

const fn image(image: f64) -> Price {
    Price { image, ..Price::FREE }
}

pub(super) const OPENAI: Table = &[
    (&["gpt-6.3-astra", "gpt-6.2-astra"], long(tokens(8.0, 40.0, 0.4, 10.0), 272_000, 2.0, 1.5)),
    (&["gpt-6-astra"], long(tokens(10.0, 50.0, 1.0, 12.5), 272_000, 2.0, 1.5)),
    (&["gpt-6.2-sol", "gpt-6.1-sol"], long(tokens(2.0, 10.0, 0.1, 2.5), 272_000, 2.0, 1.5)),
    (&["gpt-6-sol"], long(tokens(2.0, 10.0, 0.2, 2.5), 272_000, 2.0, 1.5)),
    (&["gpt-6.1-terra"], long(tokens(1.0, 5.0, 0.05, 1.25), 272_000, 2.0, 1.5)),
    (&["gpt-6-luna"], long(tokens(0.1, 0.5, 0.01, 0.125), 272_000, 2.0, 1.5)),
    (&["gpt-5.6", "gpt-5.6-sol"], long(tokens(5.0, 30.0, 0.5, 6.25), 272_000, 2.0, 1.5)),
    (&["gpt-5.6-terra"], long(tokens(2.0, 12.0, 0.2, 2.5), 272_000, 2.0, 1.5)),
    (&["gpt-5.6-luna"], long(tokens(0.2, 1.2, 0.02, 0.25), 272_000, 2.0, 1.5)),
    (&["gpt-5.5"], long(tokens(5.0, 30.0, 0.5, 5.0), 272_000, 2.0, 1.5)),
    (&["gpt-5.5-pro", "gpt-5.4-pro"], long(tokens(30.0, 180.0, 30.0, 30.0), 272_000, 2.0, 1.5)),
    (&["gpt-5.4"], long(tokens(2.5, 15.0, 0.25, 2.5), 272_000, 2.0, 1.5)),
    (&["gpt-5.4-mini"], tokens(0.75, 4.5, 0.075, 0.75)),
    (&["gpt-5.4-nano"], tokens(0.2, 1.25, 0.02, 0.2)),
    (&["gpt-5.3-codex", "gpt-5.2"], tokens(1.75, 14.0, 0.175, 1.75)),
    (&["gpt-5.2-pro"], tokens(21.0, 168.0, 21.0, 21.0)),
    (&["gpt-5.1"], tokens(1.25, 10.0, 0.125, 1.25)),
    (&["gpt-4.1"], tokens(2.0, 8.0, 0.5, 2.0)),
    (&["gpt-4.1-mini"], tokens(0.4, 1.6, 0.1, 0.4)),
    (&["gpt-4o-mini"], tokens(0.15, 0.6, 0.075, 0.15)),
    (&["gpt-4o"], tokens(2.5, 10.0, 1.25, 2.5)),
    (&["text-embedding-3-small"], tokens(0.02, 0.0, 0.02, 0.02)),
    (&["text-embedding-3-large"], tokens(0.13, 0.0, 0.13, 0.13)),
    (&["gpt-transcribe"], minute(0.0045)),
    (&["whisper-1", "gpt-4o-transcribe"], minute(0.006)),
    (&["gpt-4o-mini-transcribe"], minute(0.003)),
    // Billed by the token: this is about the most that one megapixel comes to.
    (&["gpt-image-2", "gpt-image-2.5-flare", "gpt-image-2.5-sunburst"], image(0.22)),
    (&["gpt-image-2.6-flare", "gpt-image-2.6-sunburst"], image(0.22)),
];

pub(super) const ANTHROPIC: Table = &[
    (&["claude-fable-5-2"], tokens(8.0, 40.0, 0.2, 10.0)),
    (&["claude-fable-5-1"], tokens(10.0, 50.0, 0.25, 12.5)),
    (&["claude-fable-5"], tokens(10.0, 50.0, 1.0, 12.5)),
    (&["claude-opus-5-5"], tokens(4.0, 20.0, 0.2, 5.0)),
    (&["claude-opus-5", "claude-opus-4-8", "claude-opus-4-7"], tokens(5.0, 25.0, 0.5, 6.25)),
    (&["claude-opus-4-6", "claude-opus-4-5"], tokens(5.0, 25.0, 0.5, 6.25)),
    (&["claude-sonnet-5-5"], tokens(2.0, 10.0, 0.1, 2.5)),
    (&["claude-sonnet-5"], tokens(2.0, 10.0, 0.2, 2.5)),
    (&["claude-sonnet-4-6"], tokens(3.0, 15.0, 0.3, 3.75)),
    (&["claude-sonnet-4-5"], long(tokens(3.0, 15.0, 0.3, 3.75), 200_000, 2.0, 1.5)),
    (&["claude-haiku-5-5"], long(tokens(0.1, 0.5, 0.01, 0.125), 100_000, 5.0, 5.0)),
    (&["claude-haiku-4-5"], tokens(1.0, 5.0, 0.1, 1.25)),
];

pub(super) const GEMINI: Table = &[
    (&["gemini-4-carbon"], tokens(4.0, 20.0, 0.2, 4.0)),
    (&["gemini-4-neon"], tokens(3.0, 15.0, 0.15, 3.0)),
    (&["gemini-4-hydrogen"], tokens(1.5, 7.5, 0.075, 1.5)),
    (
        &["gemini-pro-latest", "gemini-3.1-pro-preview"],
        long(tokens(2.0, 12.0, 0.2, 2.0), 200_000, 2.0, 1.5),
    ),
    (
        &["gemini-flash-latest", "gemini-3.8-flash", "gemini-3.7-flash", "gemini-3.6-flash"],
        tokens(0.75, 3.75, 0.075, 0.75),
    ),
    (&["gemini-3.5-flash"], tokens(1.5, 9.0, 0.15, 1.5)),
    (&["gemini-3-flash-preview"], tokens(0.5, 3.0, 0.05, 0.5)),
    (&["gemini-flash-lite-latest", "gemini-3.5-flash-lite"], tokens(0.3, 2.5, 0.03, 0.3)),
    (&["gemini-3.1-flash-lite"], tokens(0.25, 1.5, 0.025, 0.25)),
    (&["gemini-embedding-001"], tokens(0.15, 0.0, 0.15, 0.15)),
    (&["gemini-embedding-2"], tokens(0.2, 0.0, 0.2, 0.2)),
    (&["gemini-3-pro-image"], Price { image: 0.134, ..tokens(2.0, 120.0, 2.0, 2.0) }),
    (&["gemini-3.1-flash-image"], Price { image: 0.067, ..tokens(0.5, 60.0, 0.5, 0.5) }),
];

pub(super) const XAI: Table = &[
    (&["grok-4.7", "grok-4.6"], long(tokens(2.0, 6.0, 0.5, 2.0), 200_000, 2.0, 2.0)),
    (&["grok-4.5"], long(tokens(2.0, 6.0, 0.3, 2.0), 200_000, 2.0, 2.0)),
    (&["grok-4.3", "grok-4.20"], long(tokens(1.25, 2.5, 0.2, 1.25), 200_000, 2.0, 2.0)),
    (&["grok-imagine-image"], image(0.02)),
    (&["grok-imagine-image-2.0"], image(0.06)),
];

pub(super) const DEEPSEEK: Table = &[
    (&["deepseek-flash"], tokens(0.3, 1.2, 0.006, 0.3)),
    (&["deepseek-v4-pro"], tokens(1.32, 3.96, 0.044, 1.32)),
];

pub(super) const GROQ: Table = &[
    (&["openai/gpt-oss-120b"], tokens(0.33, 0.71, 0.165, 0.33)),
    (&["openai/gpt-oss-20b"], tokens(0.17, 0.36, 0.09, 0.17)),
    (&["qwen/qwen3.8-27b"], tokens(0.8, 4.0, 0.8, 0.8)),
    (&["whisper-large-v3"], minute(0.111 / 60.0)),
    (&["whisper-large-v3-turbo"], minute(0.04 / 60.0)),
];

pub(super) const MISTRAL: Table = &[
    (&["mistral-large-latest", "mistral-large-4"], tokens(0.7, 2.1, 0.07, 0.7)),
    (&["mistral-medium-latest", "mistral-medium-2604"], tokens(1.5, 7.5, 0.15, 1.5)),
    (&["mistral-small-latest", "mistral-small-2603"], tokens(0.15, 0.6, 0.015, 0.15)),
    (&["codestral-latest"], tokens(0.3, 0.9, 0.03, 0.3)),
    (&["ministral-14b-latest"], tokens(0.2, 0.2, 0.02, 0.2)),
    (&["ministral-8b-latest"], tokens(0.15, 0.15, 0.015, 0.15)),
    (&["mistral-embed"], tokens(0.1, 0.0, 0.01, 0.1)),
    (&["voxtral-mini-latest"], minute(0.003)),
];

pub(super) const MOONSHOT: Table = &[
    (&["kimi-k3.1-pro"], tokens(2.0, 10.0, 0.2, 2.0)),
    (&["kimi-k3"], tokens(3.0, 15.0, 0.3, 3.0)),
    (&["kimi-k2.7-code"], tokens(0.95, 4.0, 0.19, 0.95)),
    (&["kimi-k2.6"], tokens(0.95, 4.0, 0.16, 0.95)),
];

pub(super) const MINIMAX: Table = &[
    (&["MiniMax-M3.1-Flash"], tokens(0.15, 0.6, 0.015, 0.15)),
    (&["MiniMax-M3"], long(tokens(0.3, 1.2, 0.06, 0.3), 512_000, 2.0, 2.0)),
    (&["MiniMax-M2.5", "MiniMax-M2.1"], tokens(0.3, 1.2, 0.03, 0.375)),
];

pub(super) const ZHIPU: Table = &[
    (&["glm-5.4", "glm-5.3", "glm-5.2", "glm-5.1"], tokens(1.4, 4.4, 0.26, 1.4)),
    (&["glm-5.3-flash"], tokens(0.15, 0.5, 0.03, 0.15)),
    (&["glm-5"], tokens(1.0, 3.2, 0.2, 1.0)),
    (&["glm-4.7"], tokens(0.6, 2.2, 0.11, 0.6)),
];

pub(super) const DASHSCOPE: Table = &[
    (&["qwen4-max"], tokens(1.5, 4.5, 0.075, 1.875)),
    (&["qwen3.8-max"], tokens(2.0, 6.0, 0.25, 2.0)),
    (&["qwen3.8-flash"], tokens(0.15, 0.47, 0.016, 0.2)),
    (&["qwen3.7-max"], tokens(2.5, 7.5, 0.5, 3.125)),
    (&["qwen3.7-plus"], long(tokens(0.4, 1.6, 0.08, 0.5), 256_000, 3.0, 3.0)),
    (&["qwen3.5-flash"], tokens(0.1, 0.4, 0.1, 0.125)),
    (&["qwen-flash"], long(tokens(0.05, 0.4, 0.01, 0.0625), 256_000, 5.0, 5.0)),
];

pub(super) const MIMO: Table = &[
    (&["mimo-v2.6-pro"], tokens(0.435, 0.87, 0.0036, 0.435)),
    (&["mimo-v2.6-flash"], tokens(0.14, 0.28, 0.0028, 0.14)),
];

pub(super) const BEDROCK: Table = &[
    (&["amazon.nova-2-lite-v1:0"], tokens(0.3, 2.5, 0.075, 0.3)),
    (&["amazon.ergo-1.0"], tokens(1.0, 3.0, 0.03, 1.25)),
    (&["amazon.nova-premier-v1:0"], tokens(2.5, 12.5, 0.625, 2.5)),
    (&["amazon.nova-pro-v1:0"], tokens(0.8, 3.2, 0.2, 0.8)),
    (&["amazon.nova-lite-v1:0"], tokens(0.06, 0.24, 0.015, 0.06)),
    (&["amazon.nova-micro-v1:0"], tokens(0.035, 0.14, 0.00875, 0.035)),
    (&["amazon.titan-embed-text-v2:0"], tokens(0.02, 0.0, 0.02, 0.02)),
    (&["deepseek.v3.2"], tokens(0.62, 1.85, 0.62, 0.62)),
    (&["deepseek.r1-v1:0"], tokens(1.35, 5.4, 1.35, 1.35)),
    (&["meta.llama4-maverick-17b-instruct-v1:0"], tokens(0.24, 0.97, 0.24, 0.24)),
    (&["meta.llama4-scout-17b-instruct-v1:0"], tokens(0.17, 0.66, 0.17, 0.17)),
    (&["meta.llama3-3-70b-instruct-v1:0"], tokens(0.72, 0.72, 0.72, 0.72)),
    (&["minimax.minimax-m2.5"], tokens(0.3, 1.2, 0.3, 0.3)),
    (&["mistral.mistral-large-3-675b-instruct"], tokens(0.5, 1.5, 0.5, 0.5)),
    (&["moonshotai.kimi-k2.5"], tokens(0.6, 3.0, 0.6, 0.6)),
    (&["openai.gpt-oss-120b-1:0"], tokens(0.15, 0.6, 0.15, 0.15)),
    (&["openai.gpt-oss-20b-1:0"], tokens(0.07, 0.3, 0.07, 0.07)),
    (&["qwen.qwen3-235b-a22b-2507-v1:0"], tokens(0.22, 0.88, 0.22, 0.22)),
    (&["qwen.qwen3-coder-next"], tokens(0.5, 1.2, 0.5, 0.5)),
    (&["xai.grok-4.7", "xai.grok-4.6"], tokens(2.0, 6.0, 0.5, 2.0)),
    (&["zai.glm-5.4"], tokens(1.4, 4.4, 0.26, 1.75)),
    (&["zai.glm-5"], tokens(1.0, 3.2, 1.0, 1.0)),
    (&["stability.stable-image-core-v1:1"], image(0.04)),
    (&["stability.sd3-5-large-v1:0"], image(0.08)),
    (&["stability.stable-image-ultra-v1:1"], image(0.14)),
];

pub(super) const TRANSCRIBE: Table = &[(&["standard"], minute(0.006))];
