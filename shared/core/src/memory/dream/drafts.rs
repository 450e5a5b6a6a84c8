//! The copies that Dream edits. No file changes until both phases have succeeded.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::journal;
use crate::ids::Scope;
use crate::memory::replay::whole_lines;
use crate::memory::{MEMORY, USER};
use crate::ports::FilePath;
use crate::store::dream::Change;
use crate::store::memory::ArchiveEntry;
use crate::workspace::Workspace;
use crate::{Agent, Error, prompt, text};

/// For each file. MEMORY.md and USER.md are part of every request.
const MAX_BYTES: usize = 10 * 1024;
const MAX_EXCESS_BYTES: usize = 30 * 1024;
const MAX_FILES: usize = 8;
const MAX_SKILLS_NAMED: usize = 100;

pub(super) struct Drafts<'a> {
    agent: &'a Agent,
    scope: &'a Scope,
    workspace: Workspace,
    files: BTreeMap<FilePath, Change>,
    skills: Vec<String>,
    budget: usize,
    /// The end of a MEMORY.md that someone else took over the budget.
    excess: String,
    edited: bool,
    refusal: Option<Refusal>,
}

/// Why an edit was not made, from the least grave.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Refusal {
    /// No later Dream could make it either.
    Forbidden,
    Mistaken,
    UserUnreadable,
}

/// The inner error is for the model, which may correct itself.
pub(super) type Told<T> = Result<Result<T, String>, Error>;

impl<'a> Drafts<'a> {
    pub(super) async fn open(agent: &'a Agent, scope: &'a Scope) -> Result<Self, Error> {
        let mut drafts = Self {
            agent,
            scope,
            workspace: journal::workspace(&agent.storage(), scope),
            files: BTreeMap::new(),
            skills: Vec::new(),
            budget: prompt::least_share(agent).min(MAX_BYTES),
            excess: String::new(),
            edited: false,
            refusal: None,
        };
        let budget = drafts.budget;
        if let Ok(Change { after, .. }) = drafts.draft(MEMORY).await?
            && after.len() > budget
        {
            // One archive entry takes only so much. The next Dream moves more.
            let least = after.len().saturating_sub(MAX_EXCESS_BYTES);
            let end = text::prefix(after, budget.max(least)).rfind('\n').map(|at| at + 1);
            let end = end.filter(|end| after.len() - end <= 2 * MAX_EXCESS_BYTES);
            drafts.excess = end.map(|end| after.split_off(end)).unwrap_or_default();
        }
        if !drafts.is_group() {
            drafts.draft(USER).await?.ok();
            let listed = drafts.workspace.list(Some(&FilePath::new("skills")?), &[], 1000).await?;
            let names = listed.files.iter().filter_map(|file| skill_name(file.path.as_str()));
            drafts.skills = names.take(MAX_SKILLS_NAMED).map(str::to_owned).collect();
        }
        Ok(drafts)
    }

    pub(super) fn is_group(&self) -> bool {
        matches!(self.scope, Scope::Group { .. })
    }

    pub(super) fn has_memory(&self) -> bool {
        self.files.keys().any(|path| path.as_str() == MEMORY)
    }

    pub(super) fn is_edited(&self) -> bool {
        self.edited
    }

    /// The gravest so far.
    pub(super) fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    /// The files as the model is shown them.
    pub(super) fn shown(&self) -> String {
        let file = |Change { path, after, .. }: &Change| {
            let (size, budget, start) =
                (after.len(), self.budget, text::prefix(after, self.budget));
            format!(
                "<file path=\"{path}\" bytes=\"{size}\" limit=\"{budget}\">\n{start}</file>\n\n"
            )
        };
        let skills = (!self.skills.is_empty())
            .then(|| format!("These skills exist: {}\n\n", self.skills.join(", ")));
        self.files.values().map(file).chain(skills).collect()
    }

    async fn draft(&mut self, path: &str) -> Told<&mut Change> {
        let is_skill = skill_name(path).is_some();
        if path != MEMORY && (self.is_group() || !(is_skill || path == USER)) {
            let others = if self.is_group() { "" } else { ", USER.md and skills/NAME/SKILL.md" };
            return Ok(Err(format!("You may use only {MEMORY}{others}.")));
        }
        let path = FilePath::new(path)?;
        if !self.files.contains_key(&path) && self.files.len() < MAX_FILES {
            let Some(current) = journal::read(&self.workspace, &path).await? else {
                return Ok(Err(format!("{path} cannot be opened; leave it.")));
            };
            if is_skill
                && current.text.is_some()
                && !journal::is_own(&self.agent.storage(), self.scope, &path).await?
            {
                return Ok(Err(format!("{path} is shared, and not yours to change.")));
            }
            let (before, after) = (current.text.clone(), current.text.unwrap_or_default());
            self.files.insert(path.clone(), Change { path: path.clone(), before, after });
        }
        Ok(self.files.get_mut(&path).ok_or(format!("You may open only {MAX_FILES} files.")))
    }

    pub(super) async fn read(&mut self, path: &str) -> Told<String> {
        Ok(self.draft(path).await?.map(|draft| text::prefix(&draft.after, MAX_BYTES).to_owned()))
    }

    /// With no `old`, it appends.
    pub(super) async fn edit(&mut self, path: &str, old: &str, new: &str) -> Told<String> {
        let budget = self.budget;
        let is_users = path == USER && !self.is_group();
        let mut refusal = if is_users { Refusal::UserUnreadable } else { Refusal::Forbidden };
        let outcome = self.draft(path).await?.and_then(|draft| {
            refusal = Refusal::Mistaken;
            let text = &draft.after;
            let next = whole_lines(&match text.matches(old).count() {
                _ if old.is_empty() => format!("{text}{new}"),
                1 => text.replacen(old, new, 1),
                0 => return Err("old_text is not in the file. Copy it exactly.".to_owned()),
                times => return Err(format!("old_text is there {times} times. Give more of it.")),
            });
            if next.len() > budget.max(text.len()) {
                return Err(format!(
                    "That would make the file {} bytes, over its limit of {budget}. First merge \
                     or remove what matters least.",
                    next.len()
                ));
            }
            if let Some(name) = skill_name(path) {
                if draft.before.is_some() {
                    refusal = Refusal::Forbidden;
                }
                check_front_matter(name, draft.before.as_deref(), &next)?;
            }
            draft.after = next;
            Ok(format!("Done. The file has {} of {budget} bytes.", draft.after.len()))
        });
        match outcome {
            Ok(_) => self.edited = true,
            Err(_) => self.refusal = self.refusal.max(Some(refusal)),
        }
        Ok(outcome)
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        let changed = |draft: &&Change| draft.before.as_deref().unwrap_or_default() != draft.after;
        self.files.values().filter(changed).cloned().collect()
    }

    /// What was taken off the end of MEMORY.md, for the archive.
    pub(super) fn excess(&self, at: Timestamp) -> Option<ArchiveEntry> {
        let title = format!("{}, moved out of {MEMORY}", at.strftime("%a %Y-%m-%d %H:%M UTC"));
        let entry = ArchiveEntry { at, title, text: self.excess.clone(), raw: false };
        (!self.excess.is_empty()).then_some(entry)
    }
}

fn skill_name(path: &str) -> Option<&str> {
    let name = path.strip_prefix("skills/")?.strip_suffix("/SKILL.md")?;
    let plain = name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
    (plain && (1..=64).contains(&name.len())).then_some(name)
}

/// Front matter can put a skill in every prompt, so Dream writes the plainest and changes none.
fn check_front_matter(name: &str, before: Option<&str>, after: &str) -> Result<(), String> {
    fn front_matter(skill: &str) -> Option<&str> {
        Some(skill.strip_prefix("---\n")?.split_once("\n---\n")?.0)
    }
    if let Some(before) = before {
        let kept = front_matter(before) == front_matter(after);
        return kept.then_some(()).ok_or("Leave the front matter as it is.".to_owned());
    }
    let fields = front_matter(after).and_then(|yaml| serde_norway::from_str(yaml).ok());
    let fields: BTreeMap<String, String> = fields.unwrap_or_default();
    let named = fields.get("name").is_some_and(|given| given == name);
    (named && fields.len() == 2 && fields.contains_key("description")).then_some(()).ok_or(format!(
        "Start the file with exactly:\n---\nname: {name}\ndescription: \"when to use it\"\n---"
    ))
}
