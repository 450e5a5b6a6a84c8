//! The list of people's and groups' scopes, which the owner knows by name.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::ids::Scope;
use crate::ports::Key;

/// Its sort keys are the scopes' names.
pub(crate) const SCOPES: &str = "scopes";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Nameplate {
    /// What the platform calls the person or group.
    pub name: Option<String>,
    /// When the platform was last asked for a group's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Timestamp>,
}

impl Record for Nameplate {}

impl Nameplate {
    pub(crate) fn key(scope: &Scope) -> Key {
        Key::new(SCOPES, scope.name())
    }
}
