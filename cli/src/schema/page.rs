//! The reference page, as Markdown.

use super::{Key, Kind, Unset, keys};

const OPENING: &str = "# Config reference

<!-- Made by `make reference` from cli/src/schema/keys.rs. -->

Every key of `config.toml`. [Configuration](configuration.md) says where the file is, and how strings take variables. A credential is a
string that may also be a [`${secret:NAME}`](configuration.md#variables-and-secrets).

## Top level
";

pub(crate) fn reference() -> String {
    let mut page = OPENING.to_owned();
    section(&mut page, "", &keys::all());
    page.trim_end().to_owned()
}

/// The table's own keys, and then a section for each table in it.
fn section(page: &mut String, prefix: &str, keys: &[Key]) {
    let is_table = |key: &&Key| matches!(key.kind, Kind::Table(_) | Kind::Named(_));
    let rows = String::from_iter(keys.iter().filter(|key| !is_table(key)).map(row));
    if !rows.is_empty() {
        *page += &format!("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n{rows}");
    }
    for key in keys {
        let (path, inner) = match &key.kind {
            Kind::Table(inner) => (format!("{prefix}{}", key.name), inner),
            Kind::Named(inner) => (format!("{prefix}{}.NAME", key.name), inner),
            _ => continue,
        };
        if !inner.iter().all(|key| is_table(&key)) {
            let more = key.page.map(|page| format!(" See [{page}]({page})."));
            *page += &format!("\n## `[{path}]`\n\n{}{}\n", key.about, more.unwrap_or_default());
        }
        section(page, &format!("{path}."), inner);
    }
}

fn row(key: &Key) -> String {
    let default = match &key.unset {
        Unset::Nothing => String::new(),
        Unset::Mistake => "required ".to_owned(),
        Unset::Value(value) => format!("`{value}` "),
        Unset::Words(words) => format!("{words} "),
    };
    format!("| `{}` | {} | {default}| {} |\n", key.name, name(&key.kind), key.about)
}

fn name(kind: &Kind) -> String {
    match kind {
        Kind::Text => "string".into(),
        Kind::Credential => "credential".into(),
        Kind::Id => "string or integer".into(),
        Kind::Flag => "boolean".into(),
        Kind::Count(range) => format!("{} to {}", range.start(), range.end()),
        Kind::Amount => "number".into(),
        Kind::Choice(words) => format!("`{}`", words.join("`, `")),
        Kind::List(item) => format!("list of {}", name(item)),
        Kind::Map(Kind::Any) | Kind::Any | Kind::Table(_) | Kind::Named(_) => "table".into(),
        Kind::Map(value) => format!("table of {}", name(value)),
    }
}
