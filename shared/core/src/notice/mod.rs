//! What the bot says in its own voice, as Markdown.

mod budget;
mod call;
mod chinese;
mod english;
mod memory;
mod models;
mod schedule;
mod skills;
mod usage;
mod voice;
mod work;

use serde::{Deserialize, Serialize};

pub(crate) use self::budget::BudgetNotice;
pub(crate) use self::call::exact_call;
pub(crate) use self::memory::MemoryNotice;
pub(crate) use self::models::ModelNotice;
pub(crate) use self::schedule::ScheduleNotice;
pub(crate) use self::skills::SkillList;
pub(crate) use self::voice::VoiceNotice;
pub(crate) use self::work::WorkNotice;
use crate::ports::ModelErrorKind;
use crate::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh")]
    Chinese,
}

impl Language {
    /// `None` if the text is no evidence either way, as "ok" is not.
    pub(crate) fn of_text(text: &str) -> Option<Self> {
        let count = |range: std::ops::RangeInclusive<char>| {
            text.chars().filter(|c| range.contains(c)).count()
        };
        let (han, kana) = (count('\u{4e00}'..='\u{9fff}'), count('\u{3040}'..='\u{30ff}'));
        let words = text.split_whitespace().filter(|word| word.is_ascii()).count();
        if kana == 0 && han > words {
            Some(Self::Chinese)
        } else {
            (kana > 0 || words >= 3).then_some(Self::English)
        }
    }

    pub(crate) fn of_locale(tag: &str) -> Self {
        if tag.to_ascii_lowercase().starts_with("zh") { Self::Chinese } else { Self::English }
    }
}

/// Fields that hold outside text have been through [`literal`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    Help,
    UnknownCommand {
        name: String,
    },
    NewConversation,
    Stopped,
    NothingToStop,
    Cancelled {
        messages: usize,
    },
    Status {
        model: String,
        working: Option<Working>,
        waiting: usize,
        messages: u64,
        tokens: u64,
        window: u32,
    },
    Late {
        hours: u64,
    },
    /// Heads a reply that has waited for the chat's next message.
    WasKept {
        hours: u64,
    },
    /// Ends the last piece that a reply window allows. It must hold no markup.
    MoreIsKept,
    Stalled,
    TooLong,
    StepLimit {
        steps: u32,
    },
    CutShort,
    EmptyReply,
    Filtered,
    HistorySetAside,
    ModelFailed {
        kind: ModelErrorKind,
        model: String,
    },
    AttachmentTooLarge {
        name: String,
    },
    AttachmentFailed {
        name: String,
    },
    ImageUnusable {
        name: String,
    },
    PairingCode {
        code: String,
    },
    Welcome,
    OwnersOnly,
    NotInGroups,
    OnlyInGroups,
    PairingUsage,
    PairingList {
        waiting: Vec<String>,
        owners: Vec<String>,
        people: Vec<String>,
        groups: Vec<String>,
    },
    NoSuchCode,
    Approved {
        who: String,
    },
    Denied {
        who: String,
    },
    Revoked {
        who: String,
    },
    NotPaired {
        who: String,
    },
    GroupOpened,
    GroupClosed,
    Budget(BudgetNotice),
    Model(ModelNotice),
    Skills(SkillList),
    Voice(VoiceNotice),
    Work(WorkNotice),
    Memory(MemoryNotice),
    Schedule(ScheduleNotice),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Working {
    pub seconds: u64,
    pub step: u32,
    pub parked: bool,
}

impl Notice {
    pub(crate) fn text(&self, language: Language) -> String {
        match language {
            Language::English => english::text(self),
            Language::Chinese => chinese::text(self),
        }
    }
}

/// Outside text as a code span, in which it can be neither markup nor a link.
pub(crate) fn literal(outside: &str) -> String {
    literal_within(outside, 100)
}

pub(crate) fn literal_within(outside: &str, max_chars: usize) -> String {
    format!("`{}`", text::one_line(outside, max_chars).replace('`', "'"))
}

/// The lists that are not empty, each under its heading.
fn sections(lists: [(&str, &[String]); 4]) -> Option<String> {
    let sections: Vec<String> = lists
        .iter()
        .filter(|(_, items)| !items.is_empty())
        .map(|(heading, items)| format!("**{heading}**\n- {}", items.join("\n- ")))
        .collect();
    (!sections.is_empty()).then(|| sections.join("\n\n"))
}

const VERSION: &str = env!("CARGO_PKG_VERSION");
