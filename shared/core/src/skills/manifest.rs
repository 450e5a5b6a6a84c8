//! A `SKILL.md`: YAML between two lines of `---`, then instructions.

use std::fmt::Display;

use super::MAX_MANIFEST_BYTES;
use super::front_matter::{self, Fields};
use crate::text;

/// The time that YAML takes grows with the square of its nesting.
const MAX_FRONT_MATTER_BYTES: usize = 8 * 1024;
const MAX_DESCRIPTION_CHARS: usize = 1024;
/// Of all always-on skills together.
pub(super) const MAX_INLINE_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// What it calls itself. Once installed, it goes by its folder's name.
    pub name: Option<String>,
    /// On one line.
    pub description: String,
    pub always: bool,
    pub requires: Vec<Requirement>,
    /// The instructions, if it is always on and they could fit in a prompt.
    pub inline: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Requirement {
    /// Any one of these.
    Program(Vec<String>),
    Variable(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// From 1. `None` if the fault is the whole file's.
    pub line: Option<usize>,
    pub cause: String,
}

impl Fault {
    pub(super) fn of_file(cause: impl Display) -> Self {
        Self { line: None, cause: text::one_line(&cause.to_string(), 240) }
    }

    pub(super) fn of_line(line: usize, cause: impl Display) -> Self {
        Self { line: Some(line), ..Self::of_file(cause) }
    }

    pub(super) fn too_large() -> Self {
        Self::of_file(format!(
            "it is over {} KiB; move the details to files beside it",
            MAX_MANIFEST_BYTES / 1024
        ))
    }

    /// `path:line: cause`.
    pub fn at(&self, path: impl Display) -> String {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{path}{line}: {}", self.cause)
    }
}

impl Manifest {
    /// `None` for an empty file, which turns off the skill that it replaces.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Fault> {
        if bytes.len() as u64 > MAX_MANIFEST_BYTES {
            return Err(Fault::too_large());
        }
        let (source, _, lossy) = encoding_rs::UTF_8.decode(bytes);
        let source = text::plain_newlines(&source);
        let lines: Vec<&str> = source.lines().collect();
        let Some(opening) = lines.iter().position(|line| !line.trim().is_empty()) else {
            return Ok(None);
        };
        let garbled = |line: &&str| line.contains('\0') || lossy && line.contains('\u{fffd}');
        if let Some(index) = lines.iter().position(garbled) {
            return Err(Fault::of_line(index + 1, "this is not UTF-8 text; save it as UTF-8"));
        }
        let fault = |cause: &str| Fault::of_line(opening + 1, cause);
        let (front, body) = sections(lines.split_at(opening).1).map_err(fault)?;
        let Fields { name, description, always, requires } =
            front_matter::read(front, opening + 1)?;

        let description = text::one_line(&description.unwrap_or_default(), MAX_DESCRIPTION_CHARS);
        if description.is_empty() && !always {
            return Err(fault("the front matter needs a `description:` that says when to use it"));
        }
        let inline = always.then(|| body.join("\n").trim().to_owned());
        let inline = inline.filter(|body| body.len() <= MAX_INLINE_BYTES);
        Ok(Some(Self { name, description, always, requires, inline }))
    }
}

type Lines<'a> = &'a [&'a str];

/// The front matter and the instructions.
fn sections<'a>(lines: Lines<'a>) -> Result<(Lines<'a>, Lines<'a>), &'static str> {
    let (_, rest) = (lines.split_first().filter(|(first, _)| first.trim() == "---"))
        .ok_or("it must start with front matter: a line of `---`, `description: ...` and `---`")?;
    let closing = (rest.iter().position(|line| matches!(line.trim_end(), "---" | "...")))
        .ok_or("the front matter that starts here has no closing line of `---`")?;
    let (front, body) = rest.split_at(closing);
    if front.iter().map(|line| line.len() + 1).sum::<usize>() > MAX_FRONT_MATTER_BYTES {
        return Err("the front matter that starts here is over 8 KiB");
    }
    Ok((front, body.get(1..).unwrap_or_default()))
}
