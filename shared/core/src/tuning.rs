//! The settings that the agent may change for one session.

use serde::{Deserialize, Serialize};

use crate::Settings;

/// `None` leaves a setting as the config has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_iterations: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<u32>,
}

pub(crate) struct Knob {
    pub name: &'static str,
    /// Enough to hold a conversation with, and to turn the knob back.
    least: u32,
    setting: fn(&mut Settings) -> &mut u32,
    pub tuned: fn(&mut Tuning) -> &mut Option<u32>,
}

pub(crate) const KNOBS: [Knob; 3] = [
    Knob {
        name: "max_iterations",
        least: 2,
        setting: |settings| &mut settings.max_iterations,
        tuned: |tuning| &mut tuning.max_iterations,
    },
    Knob {
        name: "max_output_tokens",
        least: 1024,
        setting: |settings| &mut settings.max_output_tokens,
        tuned: |tuning| &mut tuning.max_output_tokens,
    },
    Knob {
        name: "context_tokens",
        least: 16_000,
        setting: |settings| &mut settings.context_tokens,
        tuned: |tuning| &mut tuning.context_tokens,
    },
];

impl Knob {
    pub(crate) fn value(&self, settings: &Settings) -> u32 {
        *(self.setting)(&mut settings.clone())
    }

    /// The least and the most. Unless the owner gives a ceiling, it is their own setting.
    pub(crate) fn bounds(&self, configured: &Settings) -> (u32, u32) {
        let value = self.value(configured);
        let ceiling = (self.tuned)(&mut { configured.ceilings }).unwrap_or(value);
        (self.least.min(value), ceiling.max(value))
    }
}

impl Tuning {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The bounds are applied here too, since the owner may have narrowed them.
    pub(crate) fn apply(mut self, configured: &Settings) -> Settings {
        let mut settings = configured.clone();
        for knob in &KNOBS {
            if let Some(value) = *(knob.tuned)(&mut self) {
                let (least, most) = knob.bounds(configured);
                *(knob.setting)(&mut settings) = value.clamp(least, most);
            }
        }
        settings
    }
}
