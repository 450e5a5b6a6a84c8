//! Every key of the config. After a change here, run `make reference`.

use dormouse_config::AgentConfig;
use dormouse_core::budget::Budget;
use dormouse_core::{Permissions, Schedules};

use super::Kind::*;
use super::{Key, Kind, channels, key};

const EFFORT: Kind = Choice(&["none", "low", "medium", "high"]);
const RULES: Kind = Map(&Choice(&["allow", "ask", "deny"]));

#[rustfmt::skip]
pub(super) fn all() -> Vec<Key> {
    vec![
        key("owners", List(&Text), "Each is `channel:id`. Owners are always heard, and share one memory across their direct chats."),
        key("agent", Table(agent()), "The model, and the limits of a turn.").see("choosing-models.md"),
        key("presets", Named(preset()), "A model and its limits, under a name that `/model` and `[agent]` can use.").see("choosing-models.md"),
        key("providers", Named(provider()), "A service that runs models. One that is known by name needs no table if its key is in the usual variable.").see("models.md"),
        key("budget", Table(budget()), "What models may cost in a day. `inf` is no limit.").see("budget.md"),
        key("channels", Named(channels::all()), "A bot in a chat app, whose webhook is `/webhooks/NAME`. A name has up to 32 lower-case letters, digits, `-` and `_`, and is not `cli`, `api` or `web`. An empty table is a channel that is off.").see("channels/README.md"),
        key("api", Table(vec![
            key("key", Credential, "The bearer key for `/v1`, which speaks as the owner. Without one the API is off."),
        ]), "The OpenAI-compatible API.").see("api.md"),
        key("permissions", Table(permissions()), "Which tools may run, and which need approval.").see("agents.md"),
        key("schedules", Table(schedules()), "Jobs, the heartbeat and triggers.").see("schedules.md"),
        key("transcription", Table(transcription()), "What turns voice notes into text.").see("voice.md"),
        key("mcp", Named(mcp()), "An MCP server, with either `url` or `command`. A name has up to 32 lower-case letters, digits and `_`.").see("mcp.md"),
        key("network", Table(vec![
            key("allow_private", List(&Text), "Hosts that are admitted though they are not public. One with no port stands for any."),
        ]), "Where the model's requests may go.").see("web.md"),
        key("credentials", Named(credential()), "A secret that the model's requests carry, unseen by the model.").see("web.md"),
        key("tools", Table(tools()), "A table for each family of tools."),
    ]
}

#[rustfmt::skip]
fn agent() -> Vec<Key> {
    let usual = AgentConfig::default();
    vec![
        key("model", Text, "`provider/model`, a model's bare name or a preset.").or_words("one that there is a key for; deployed, Nova 2 Lite on Bedrock"),
        key("fallback", List(&Text), "Models to try in order when that one fails."),
        key("fallback_seconds", Count(1..=300), "How long a model may take to begin before a fallback is tried.").or(usual.models.fallback_after.as_secs()),
        key("summary_model", Text, "The model that summarises long conversations."),
        key("dream_model", Text, "The model that Dream uses."),
        key("heartbeat_model", Text, "The model that the heartbeat uses."),
        key("timezone", Text, "An IANA name, such as `Europe/Berlin`. Unless this or the scope's own is set, the agent asks before it schedules a time of day.").or_words("the machine's; deployed, UTC"),
        key("language", Choice(&["en", "zh"]), "The language of the bot's own notices.").or_words("the user's"),
        key("max_iterations", Count(1..=1000), "Model replies in one turn.").or(usual.max_iterations),
        key("max_output_tokens", Count(1..=1_000_000), "For each reply; less than `context_tokens`. Never more than half of the window is used.").or(usual.max_output_tokens),
        key("context_tokens", Count(2048..=10_000_000), "The working window, input and output together. Older turns are summarised.").or(usual.context_tokens),
        key("dream_hours", Count(0..=168), "How often Dream learns from new turns. With 0, only `/dream` runs it.").or(usual.dream_hours),
        key("max_subagents", Count(0..=16), "Subagents at work at once, for one chat.").or(usual.max_subagents),
        key("max_goal_steps", Count(2..=10_000), "Model replies for one goal.").or(usual.max_goal_steps),
    ]
}

#[rustfmt::skip]
fn preset() -> Vec<Key> {
    vec![
        key("model", Text, "`provider/model`, or a model's bare name.").required(),
        key("context_tokens", Count(2048..=10_000_000), "The working window.").or_words("`[agent]`'s"),
        key("max_output_tokens", Count(1..=1_000_000), "For each reply.").or_words("`[agent]`'s"),
        key("reasoning", EFFORT, "How hard the model is asked to think.").or_words("its provider's"),
    ]
}

#[rustfmt::skip]
fn provider() -> Vec<Key> {
    vec![
        key("type", Choice(&["openai", "responses", "anthropic", "azure", "bedrock"]), "The protocol. `openai` is chat completions.").or_words("the provider's; for an unknown address, `openai`"),
        key("api_base", Text, "The address of its API.").or_words("the provider's"),
        key("api_key", Credential, "Its key.").or_words("the provider's usual variable"),
        key("headers", Map(&Credential), "Added to every call, over those that the protocol sets."),
        key("body", Map(&Any), "Merged into each chat call. It cannot set the conversation, the tools or the output limit, and is not kept secret."),
        key("proxy", Credential, "An HTTP or HTTPS proxy, which may hold `USER:PASSWORD@`.").or_words("`HTTPS_PROXY`"),
        key("reasoning", EFFORT, "How hard its models are asked to think.").or_words("as each model does"),
        key("caching", Flag, "Whether prompts are marked for caching.").or_words("where that is known to work"),
        key("vision", Flag, "Whether images are sent.").or_words("unless the model is known to take only text"),
        key("documents", Flag, "Whether a PDF is sent whole, and not as its text.").or_words("where that is known to work"),
        key("api_version", Text, "Azure only: the version of its older, dated API."),
        key("auth_base", Text, "Copilot and Codex only: where one logs in."),
        key("region", Text, "Bedrock only: the AWS region.").or_words("`AWS_REGION`, or the profile's"),
        key("profile", Text, "Bedrock only: a named AWS profile."),
        key("guardrail", Table(vec![
            key("id", Text, "Its id or ARN.").required(),
            key("version", Id, "A number from 1, or `DRAFT`.").required(),
        ]), "Bedrock only: a guardrail for every call.").see("bedrock.md"),
    ]
}

#[rustfmt::skip]
fn budget() -> Vec<Key> {
    let daily = Budget::default().daily;
    vec![
        key("daily_usd", Amount, "For all models with a known price, together.").or(daily.microdollars / 1_000_000),
        key("daily_tokens", Amount, "For all other models, together.").or(daily.tokens),
        key("scope_daily_usd", Amount, "For each person and group but the owner.").or_words("half of `daily_usd`"),
        key("scope_daily_tokens", Amount, "For each person and group but the owner.").or_words("half of `daily_tokens`"),
        key("prices", Named(vec![
            key("input", Amount, "For a million tokens."),
            key("output", Amount, "For a million tokens."),
            key("cache_read", Amount, "For a million tokens.").or_words("`input`"),
            key("cache_write", Amount, "For a million tokens.").or_words("1.25 times `input`"),
            key("minute", Amount, "For a minute of speech."),
            key("image", Amount, "For one picture."),
        ]), "A price in dollars, under `\"provider/model\"`. Give both `input` and `output`, or else `minute` or `image`.").see("budget.md"),
    ]
}

#[rustfmt::skip]
fn permissions() -> Vec<Key> {
    vec![
        key("owner", RULES, "For owners, by a tool's name, or by the start of names and `*`."),
        key("others", RULES, "The same for everyone else."),
        key("expire_minutes", Count(1..=10_080), "How long a request for approval stands.").or(Permissions::default().patience.as_secs() / 60),
    ]
}

#[rustfmt::skip]
fn schedules() -> Vec<Key> {
    let usual = Schedules::default();
    vec![
        key("heartbeat", Flag, "Whether the tasks in `HEARTBEAT.md` are looked at.").or(usual.heartbeat),
        key("heartbeat_hours", Text, "Such as `\"08:00-22:00\"`, in the scope's time zone.").or_words("all day"),
        key("daily_tokens", Count(1000..=1_000_000_000), "For each job, heartbeat and trigger, less cache reads.").or(usual.daily_tokens),
        key("trigger_base", Text, "What a trigger's URL starts with, such as a tunnel's address.").or_words("the stack's function, or the address of `serve`"),
    ]
}

#[rustfmt::skip]
fn transcription() -> Vec<Key> {
    vec![
        key("model", Text, "`auto`, `off`, `transcribe/standard` or `provider/model`.").or("auto"),
        key("language", Text, "A code, such as `de-DE`.").or_words("identified for each note"),
        key("bucket", Text, "An S3 bucket through which a home uses Amazon Transcribe. A stack ignores it."),
    ]
}

#[rustfmt::skip]
fn mcp() -> Vec<Key> {
    vec![
        key("url", Credential, "The server's address, which may be a private one."),
        key("type", Choice(&["http", "sse"]), "With `url`: Streamable HTTP, or the older HTTP+SSE.").or_words("`sse` if the path ends in `/sse`, else `http`"),
        key("headers", Map(&Credential), "With `url`: sent with each request."),
        key("client_id", Id, "With `url`: an OAuth client that was registered by hand."),
        key("client_secret", Credential, "With `client_id`: that client's secret."),
        key("scopes", List(&Text), "With `url`: the scopes to ask for at login.").or_words("those that the server names"),
        key("command", Text, "A program that speaks on its standard input and output. Only a home starts it."),
        key("args", List(&Id), "With `command`: its arguments."),
        key("env", Map(&Credential), "With `command`: its variables."),
        key("cwd", Text, "With `command`: the folder that it starts in."),
        key("enabled_tools", List(&Text), "The tools to offer. `[]` turns the server off.").or_words("all"),
        key("timeout_seconds", Count(1..=240), "For each call.").or(60),
    ]
}

#[rustfmt::skip]
fn credential() -> Vec<Key> {
    vec![
        key("secret", Credential, "8 to 4,096 bytes.").required(),
        key("hosts", List(&Text), "Where it may be sent: names, `*.` patterns or addresses.").required(),
        key("scopes", List(&Text), "Whose requests carry it: `\"owner\"`, a person or group as `channel:id`, or `\"*\"`.").or(vec!["owner"]),
        key("env", Text, "The variable that it stands for, in a skill's requirements and in the shell."),
        key("header", Text, "The header that carries it.").or("Authorization"),
        key("scheme", Text, "The word before it, or `none`.").or_words("`Bearer` in `Authorization`, else none"),
        key("query", Text, "A query parameter that carries it, in place of a header."),
    ]
}

#[rustfmt::skip]
fn tools() -> Vec<Key> {
    vec![
        key("exec", Table(vec![
            key("allow", List(&Text), "The only commands that it has, besides bash's own.").or_words("every command"),
        ]), "The built-in shell.").see("shell.md"),
        key("sandbox", Table(vec![
            key("host_shell", Flag, "Run them with your own rights, unconfined, in place of bubblewrap. A stack ignores it.").or(false),
        ]), "Where real programs run.").see("sandbox.md"),
        key("web_search", Table(vec![
            key("provider", Choice(&["duckduckgo", "brave", "tavily", "searxng"]), "The service.").or("duckduckgo"),
            key("api_key", Credential, "Brave and Tavily require it, and the others take none."),
            key("api_base", Text, "Its address, which SearXNG requires.").or_words("the service's"),
        ]), "What answers a search.").see("web.md"),
        key("recall", Table(vec![
            key("embeddings", Text, "The model for searching by meaning: `auto`, `off`, `offline` or `provider/model`.").or("auto"),
        ]), "The search of past conversations.").see("recall.md"),
        key("generate_image", Table(vec![
            key("model", Text, "`provider/model`. No image is generated without it."),
        ]), "Making pictures.").see("images.md"),
        key("my", Table(vec![
            key("max_iterations", Count(1..=1000), "Model replies in one turn.").or_words("`[agent]`'s"),
            key("max_output_tokens", Count(1..=1_000_000), "For each reply.").or_words("`[agent]`'s"),
            key("context_tokens", Count(1..=10_000_000), "The working window.").or_words("`[agent]`'s"),
        ]), "How far the agent may raise its own limits.").see("agents.md"),
    ]
}
