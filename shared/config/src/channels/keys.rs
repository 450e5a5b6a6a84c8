//! Reads one channel's table. A platform reads every key before its first `?`, so that all
//! mistakes are reported together.

use secrecy::SecretString;
use url::Url;

use crate::providers::read_proxy;
use crate::reader::{Field, Section};

pub(super) struct Keys<'a, 's> {
    section: &'s mut Section<'a>,
    folder: String,
    is_on: bool,
}

impl<'a, 's> Keys<'a, 's> {
    pub(super) fn new(section: &'s mut Section<'a>, folder: String, is_on: bool) -> Self {
        Self { section, folder, is_on }
    }

    pub(super) fn optional(&mut self, key: &'static str) -> Option<Field<'a>> {
        self.section.optional(key)
    }

    /// A channel that is off may lack it. What it has is still read, for a push.
    pub(super) fn required(&mut self, key: &'static str, what: &str) -> Option<Field<'a>> {
        self.required_if(true, key, what)
    }

    pub(super) fn required_if(
        &mut self,
        holds: bool,
        key: &'static str,
        what: &str,
    ) -> Option<Field<'a>> {
        if holds && self.is_on { self.section.required(key, what) } else { self.optional(key) }
    }

    pub(super) fn text(&mut self, key: &'static str, what: &str) -> Option<String> {
        self.required(key, what)?.string()
    }

    pub(super) fn secret(&mut self, key: &'static str, what: &str) -> Option<SecretString> {
        self.secret_if(true, key, what)
    }

    /// It is optional unless `holds`.
    pub(super) fn secret_if(
        &mut self,
        holds: bool,
        key: &'static str,
        what: &str,
    ) -> Option<SecretString> {
        self.required_if(holds, key, what)?.credential(&self.folder)
    }

    pub(super) fn flag(&mut self, key: &'static str, default: bool) -> bool {
        self.optional(key).and_then(|field| field.flag()).unwrap_or(default)
    }

    pub(super) fn address(&mut self, key: &'static str, default: &str) -> Option<Url> {
        self.optional(key).and_then(|field| field.url()).or_else(|| Url::parse(default).ok())
    }

    pub(super) fn proxy(&mut self) -> Option<SecretString> {
        read_proxy(&self.optional("proxy")?, &self.folder)
    }
}
