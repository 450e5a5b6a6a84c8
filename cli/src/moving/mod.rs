//! Moving an agent, or a part of it, between a home and a stack.

mod archive;
mod cargo;
pub(crate) mod config_pull;
mod disk;
pub(crate) mod export;
mod landing;
mod marks;
pub(crate) mod restore;
mod settings;
pub(crate) mod workspace;

const MAX_NAMED: usize = 12;

/// For a message, so only the first few.
fn listed(names: &[String]) -> String {
    let first = names.get(..MAX_NAMED).unwrap_or(names).join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
