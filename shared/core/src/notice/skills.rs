//! The answer to `/skill`.

use super::{Language, literal};
use crate::ports::Need;
use crate::skills::{Catalog, Layer, Requirement, Skill};
use crate::text;

const DESCRIPTION_CHARS: usize = 160;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SkillList {
    entries: Vec<Entry>,
    truncated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    name: String,
    layer: Layer,
    state: State,
    /// Its description or its fault, as a code span.
    detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    OnDemand,
    Always,
    Needs(Vec<Requirement>),
    Broken,
}

impl SkillList {
    pub(crate) fn new(catalog: &Catalog, meets: impl Fn(Need<'_>) -> bool) -> Self {
        let span = |words: &str| format!("`{}`", words.replace('`', "'"));
        let entry = |skill: &Skill| {
            let (state, detail) = match &skill.manifest {
                Err(fault) => (State::Broken, fault.at(&skill.path)),
                Ok(manifest) => {
                    let unmet: Vec<_> = manifest.unmet(&meets).into_iter().cloned().collect();
                    let state = match manifest.always {
                        _ if !unmet.is_empty() => State::Needs(unmet),
                        true => State::Always,
                        false => State::OnDemand,
                    };
                    (state, text::one_line(&manifest.description, DESCRIPTION_CHARS))
                }
            };
            let detail = (!detail.is_empty()).then(|| span(&detail));
            Entry { name: literal(&skill.name), layer: skill.layer, state, detail }
        };
        Self { entries: catalog.skills.iter().map(entry).collect(), truncated: catalog.truncated }
    }

    pub(super) fn text(&self, language: Language) -> String {
        let say = |english: &'static str, chinese: &'static str| match language {
            Language::English => english,
            Language::Chinese => chinese,
        };
        if self.entries.is_empty() {
            return say("There are no skills.", "还没有技能。").to_owned();
        }
        let comma = say(", ", "，");
        let need = |requirement: &Requirement| match requirement {
            Requirement::Program(any) => {
                let any: Vec<String> = any.iter().map(|name| literal(name)).collect();
                say("the program ", "程序 ").to_owned() + &any.join(say(" or ", " 或 "))
            }
            Requirement::Variable(name) => {
                say("the credential ", "凭据 ").to_owned() + &literal(name)
            }
        };
        let mut lines = vec![say("**Skills**", "**技能**").to_owned()];
        for Entry { name, layer, state, detail } in &self.entries {
            let layer = match layer {
                Layer::Builtin => say("built in", "内置"),
                Layer::Agent => say("agent-wide", "全局"),
                Layer::Scope => say("this workspace", "本工作区"),
            };
            let state = match state {
                State::OnDemand => String::new(),
                State::Always => format!("{comma}{}", say("always on", "始终启用")),
                State::Broken => format!("{comma}{}", say("**broken**", "**已损坏**")),
                State::Needs(unmet) => {
                    let unmet: Vec<String> = unmet.iter().map(need).collect();
                    let lead = say("**unavailable**: needs ", "**不可用**：需要");
                    format!("{comma}{lead}{}", unmet.join(comma))
                }
            };
            let detail = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            lines.push(format!("- {name} ({layer}{state}){detail}"));
        }
        if self.truncated {
            let more = say("There are more than I can load.", "技能过多，其余的未加载。");
            lines.push(format!("\n{more}"));
        }
        lines.join("\n")
    }
}
