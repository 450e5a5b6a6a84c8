//! A day of the ledger. It is one row, so that one conditional write checks every limit.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;
use std::ops::Add;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::ports::Usage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Day {
    pub lines: Vec<Line>,
    /// For calls that are under way, by a random id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub holds: BTreeMap<String, Hold>,
    /// What owners have added to the limits, by the id of their message.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub raises: BTreeMap<String, Amount>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub warned: BTreeSet<Unit>,
}

impl Record for Day {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    /// `owner`, `person channel:id` or `group channel:id`.
    pub scope: String,
    pub model: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
    pub under: Heading,
    pub calls: u64,
    pub usage: Usage,
    pub amount: Amount,
    /// The part of `amount` that is the worst case of calls whose end nobody saw.
    #[serde(default, skip_serializing_if = "Amount::is_zero")]
    pub assumed: Amount,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hold {
    pub under: Heading,
    pub at: Timestamp,
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Chat,
    Subagent,
    Job,
    Heartbeat,
    Summary,
    Dream,
}

/// A call counts in money if its model has a price, and otherwise in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Amount {
    pub microdollars: u64,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Microdollars,
    Tokens,
}

impl Unit {
    pub(crate) const BOTH: [Self; 2] = [Self::Microdollars, Self::Tokens];
}

impl Amount {
    pub fn half(self) -> Self {
        Self { microdollars: self.microdollars / 2, tokens: self.tokens / 2 }
    }

    pub(crate) fn of(self, unit: Unit) -> u64 {
        match unit {
            Unit::Microdollars => self.microdollars,
            Unit::Tokens => self.tokens,
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            microdollars: self.microdollars.saturating_add(other.microdollars),
            tokens: self.tokens.saturating_add(other.tokens),
        }
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

impl Day {
    /// `limit`, with what owners have added.
    pub(crate) fn raised(&self, limit: Amount) -> Amount {
        limit + self.raises.values().copied().sum()
    }

    /// By one scope, or by all.
    pub(crate) fn spent(&self, scope: Option<&str>) -> Amount {
        self.lines.iter().filter(|line| line.under.is_of(scope)).map(|line| line.amount).sum()
    }

    /// Enters a call that has ended. Without `used`, it counts for all that was held.
    pub(crate) fn settle(&mut self, id: &str, used: Option<(Usage, Amount)>) {
        let Some(Hold { under, amount: held, .. }) = self.holds.remove(id) else { return };
        let (usage, amount) = used.unwrap_or((Usage::default(), held));
        let assumed = if used.is_none() { held } else { Amount::default() };
        match self.lines.iter_mut().find(|line| line.under == under) {
            Some(line) => {
                line.calls = line.calls.saturating_add(1);
                line.usage = line.usage + usage;
                (line.amount, line.assumed) = (line.amount + amount, line.assumed + assumed);
            }
            None => self.lines.push(Line { under, calls: 1, usage, amount, assumed }),
        }
    }

    /// Counts in full the calls that began before `time` and were never settled.
    pub(crate) fn give_up_before(&mut self, time: Timestamp) {
        let lost = self.holds.iter().filter(|(_, hold)| hold.at < time).map(|(id, _)| id.clone());
        Vec::from_iter(lost).iter().for_each(|id| self.settle(id, None));
    }
}

impl Heading {
    pub(crate) fn is_of(&self, scope: Option<&str>) -> bool {
        scope.is_none_or(|scope| self.scope == scope)
    }
}
