//! Providers, and the models that are named. Each gets its provider as nanobot would choose it.

use serde_json::{Value, json};

use super::{Reader, Setting, snake_case};
use crate::fields::{self, Fields};

/// nanobot's providers in its order, each with the words in a model's name that select it.
const KEYWORDS: &str = "custom azure_openai:azure bedrock openrouter orcarouter edenai opencode \
    opencode_zen opencode_go huggingface skywork:skyclaw aihubmix siliconflow novita volcengine \
    volcengine_coding_plan byteplus byteplus_coding_plan anthropic:claude openai:gpt openai_codex \
    xai_grok github_copilot:copilot deepseek gemini:gemma zhipu:glm:zai dashscope:qwen modelscope \
    moonshot:kimi kimi_coding minimax minimax_anthropic \
    mistral:magistral:ministral:codestral:devstral stepfun:step xiaomi_mimo:mimo longcat \
    ant_ling:ling-:ring- vllm ollama lm_studio atomic_chat ovms nvidia:nemotron groq qianfan:ernie";
const LOCAL: [&str; 5] = ["vllm", "ollama", "lm_studio", "atomic_chat", "ovms"];
const LOGINS: [&str; 2] = ["openai_codex", "github_copilot"];
const ANTHROPIC_PROTOCOL: [&str; 3] = ["anthropic", "minimax_anthropic", "kimi_coding"];
/// These take a model's name without its maker's.
const BARE_NAMES: [&str; 4] =
    ["aihubmix", "byteplus", "byteplus_coding_plan", "volcengine_coding_plan"];
/// Their own models' names start with theirs.
const OWN_NAMESPACE: [&str; 4] = ["openrouter", "orcarouter", "nvidia", "groq"];

/// The names of those that have a key or an address.
pub(super) struct Providers(Vec<String>);

fn registry() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    KEYWORDS.split(' ').filter_map(|row| Some((row.split(':').next()?, row.split(':').collect())))
}

impl Providers {
    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|it| it == name)
    }

    fn choose(&self, model: &str) -> Option<String> {
        let prefix = model.split_once('/').map(|(prefix, _)| snake_case(prefix));
        let needs_no_key = |name: &str| LOGINS.contains(&name) || LOCAL.contains(&name);
        if prefix.as_deref().is_some_and(|it| self.has(it) || needs_no_key(it) || it == "bedrock") {
            return prefix;
        }
        let model = model.to_lowercase();
        let set_up = || registry().filter(|(name, _)| self.has(name));
        let named = set_up().find(|(_, words)| words.iter().any(|word| model.contains(word)));
        let found = named.or_else(|| set_up().find(|(name, _)| LOCAL.contains(name)));
        let found = found.or_else(|| set_up().next()).map(|(name, _)| name.to_owned());
        found.or_else(|| self.0.first().cloned())
    }

    /// As `provider/model`, if any provider is set up.
    fn full_name(&self, model: &str, provider: Option<&str>) -> String {
        let forced = provider.filter(|name| *name != "auto").map(snake_case);
        let Some(provider) = forced.or_else(|| self.choose(model)) else { return model.to_owned() };
        let is_own = |prefix: &str| {
            let mut words = registry().filter(|it| it.0 == provider).flat_map(|it| it.1);
            snake_case(prefix) == provider || words.any(|word| word == prefix)
        };
        let model = match model.split_once('/') {
            Some((_, rest)) if BARE_NAMES.contains(&&*provider) => rest.rsplit('/').next(),
            Some((_, rest)) if OWN_NAMESPACE.contains(&&*provider) && !rest.contains('/') => None,
            Some((prefix, rest)) if is_own(prefix) => Some(rest),
            _ => None,
        }
        .unwrap_or(model);
        format!("{provider}/{model}")
    }

    /// From a table with `model` and perhaps `provider`.
    fn model_in(&self, table: &mut Fields<'_>) -> Option<String> {
        let model = table.text("model")?;
        Some(self.full_name(&model, table.text("provider").as_deref()))
    }
}

/// What goes with a model, under our names, less nanobot's defaults.
fn limits(table: &mut Fields<'_>) -> [(&'static str, Option<i64>); 2] {
    let window = table.number("contextWindowTokens").filter(|it| ![65_536, 200_000].contains(it));
    let output = table.number("maxTokens").filter(|tokens| *tokens != 8192);
    [("context_tokens", window), ("max_output_tokens", output)]
}

fn effort(table: &mut Fields<'_>) -> Option<&'static str> {
    table.take("reasoningEffort", |value| match value.as_str()? {
        "none" => Some("none"),
        "minimal" | "low" => Some("low"),
        "medium" => Some("medium"),
        "high" | "xhigh" | "max" => Some("high"),
        _ => None,
    })
}

fn preset_name(theirs: &str) -> String {
    theirs.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}

fn login_for(model: &str) -> Option<String> {
    let provider = model.split('/').next().filter(|name| LOGINS.contains(name))?;
    Some(format!("login {provider}"))
}

impl Reader<'_> {
    pub(super) fn providers(&mut self, tables: &mut Fields<'_>) -> Providers {
        let mut names = Vec::new();
        for (theirs, mut table) in tables.sections() {
            let name = snake_case(&theirs);
            let [key, mut base, region] = ["apiKey", "apiBase", "region"].map(|it| table.text(it));
            let profile =
                table.take("profile", |it| fields::text(it).filter(|_| !self.options.for_stack));
            if [&key, &base, &region, &profile].iter().all(|it| it.is_none()) {
                continue;
            }
            if name == "assemblyai" {
                self.leave("providers.assemblyai", "Dormouse does not have this provider");
                continue;
            }
            let mut protocol = table.take("apiType", |it| match it.as_str()? {
                "chat_completions" => Some("openai"),
                "responses" => Some("responses"),
                _ => None,
            });
            // nanobot keeps to Anthropic's protocol at any address, and adds the version itself.
            if let Some(base) = base.as_mut().filter(|_| ANTHROPIC_PROTOCOL.contains(&&*name)) {
                *base = format!("{}/v1", base.trim_end_matches('/').trim_end_matches("/v1"));
                protocol = Some("anthropic");
            }
            let value = json!({
                "type": protocol, "api_key": key, "api_base": base, "region": region, "profile": profile,
            });
            let body =
                table.take("extraBody", |it| it.as_object().filter(|it| !it.is_empty()).cloned());
            let setting = Setting::new(&["providers", &name], value)
                .with("headers", table.texts("extraHeaders"))
                .with("body", body)
                .with("proxy", table.text("proxy"));
            self.read.settings.push(setting);
            names.push(name);
        }
        Providers(names)
    }

    pub(super) fn models(&mut self, root: &mut Fields<'_>, providers: &Providers) {
        let mut presets = Vec::new();
        for (theirs, mut table) in root.section("modelPresets").sections() {
            let Some(model) = providers.model_in(&mut table) else { continue };
            let setting =
                Setting::new(&["presets", &preset_name(&theirs)], json!({ "model": model }));
            let setting = limits(&mut table).into_iter().fold(setting, |it, (k, v)| it.with(k, v));
            let setting = setting.with("reasoning", effort(&mut table));
            self.read.settings.push(Setting { command: login_for(&model), ..setting });
            presets.push(theirs);
        }
        let resolve = |name: &str| match presets.iter().any(|preset| preset == name) {
            true => preset_name(name),
            false => providers.full_name(name, None),
        };
        let mut agents = root.section("agents");
        let mut defaults = agents.section("defaults");
        let own = providers.model_in(&mut defaults);
        let preset = defaults.text("modelPreset").filter(|name| name != "default");
        let (limits, effort) = (limits(&mut defaults), effort(&mut defaults));
        if let Some(preset) = preset {
            self.add(&["agent", "model"], Some(resolve(&preset)));
        } else if let Some(model) = own {
            let provider = model.split('/').next().unwrap_or_default();
            let limits = limits.into_iter();
            let limits = limits.filter_map(|(key, it)| Some(Setting::new(&["agent", key], it?)));
            let effort = effort.map(|it| Setting::new(&["providers", provider, "reasoning"], it));
            let (extras, command) = (limits.chain(effort).collect(), login_for(&model));
            let setting = Setting::new(&["agent", "model"], model.as_str());
            self.read.settings.push(Setting { extras, command, ..setting });
        }
        let fallback = defaults.take("fallbackModels", |models| {
            let name = |model: &Value| match model.as_str() {
                Some(name) => Some(resolve(name)),
                None => providers.model_in(&mut Fields::of(&mut model.clone())),
            };
            models.as_array()?.iter().map(name).collect::<Option<Vec<_>>>()
        });
        self.add(&["agent", "fallback"], fallback.filter(|models| !models.is_empty()));
        let dream = defaults.section("dream").text("modelOverride");
        self.add(&["agent", "dream_model"], dream.map(|name| resolve(&name)));
    }

    /// Before 0.3 its settings were among the channels'.
    pub(super) fn transcription(&mut self, root: &mut Fields<'_>, providers: &Providers) {
        let old = ["transcriptionProvider", "transcriptionLanguage"];
        let [old_provider, old_language] = old.map(|key| root.section("channels").text(key));
        let mut table = root.section("transcription");
        let chosen = table.text("provider");
        let is_chosen = chosen.is_some();
        let provider = chosen.or(old_provider).map_or("groq".into(), |name| snake_case(&name));
        let usual = if provider == "groq" { "whisper-large-v3" } else { "whisper-1" };
        let model = format!("{provider}/{}", table.text("model").as_deref().unwrap_or(usual));
        let model = match table.flag("enabled") {
            Some(false) => Some("off".to_owned()),
            _ => Some(model).filter(|_| is_chosen || providers.has(&provider)),
        };
        self.add(&["transcription", "model"], model);
        self.add(&["transcription", "language"], table.text("language").or(old_language));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_goes_to_the_provider_that_nanobot_called() {
        for (set_up, model, forced, expected) in [
            ("anthropic openrouter", "anthropic/claude-x", None, "anthropic/claude-x"),
            ("deepseek openrouter", "anthropic/claude-x", None, "openrouter/anthropic/claude-x"),
            ("deepseek openrouter", "deepseek-chat", Some("auto"), "deepseek/deepseek-chat"),
            ("openrouter", "openrouter/a/b", None, "openrouter/a/b"),
            ("openrouter", "openrouter/auto", None, "openrouter/openrouter/auto"),
            ("zhipu", "zai/glm-4", None, "zhipu/glm-4"),
            ("aihubmix", "anthropic/claude-x", None, "aihubmix/claude-x"),
            ("groq ollama", "llama3.2", None, "ollama/llama3.2"),
            ("openai", "github-copilot/gpt-4", None, "github_copilot/gpt-4"),
            ("openai", "gpt-oss", Some("lmStudio"), "lm_studio/gpt-oss"),
            ("my_proxy", "myProxy/gpt-4", None, "my_proxy/gpt-4"),
        ] {
            let providers = Providers(set_up.split(' ').map(str::to_owned).collect());
            assert_eq!(providers.full_name(model, forced), expected);
        }
    }
}
