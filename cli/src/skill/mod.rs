//! `skill add`, `skill list` and `skill remove`.

mod folder;
mod git;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, bail};
use dormouse_core::ids::Scope;
use dormouse_core::ports::{Expect, FilePath, Files};
use dormouse_core::skills::{self, Catalog, FOLDER, Layer, Library, MANIFEST, Manifest, Skill};
use dormouse_core::text;
use dormouse_core::workspace::AGENT_FOLDER;
use serde_json::{Value, json};

use self::folder::Package;
use crate::output::{Format, counted, note, say, say_json};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    /// Whose skills: owner, agent (everyone's), person:CHANNEL:ID or group:CHANNEL:ID
    #[arg(long, global = true, default_value = "owner", value_parser = holder)]
    scope: Holder,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Install a skill from a folder or a git URL
    Add(Add),
    /// Show the skills that a scope sees, and what is wrong with any
    List(Format),
    /// Delete an installed skill
    Remove { name: String },
}

#[derive(clap::Args)]
struct Add {
    /// A folder with a SKILL.md, or a git URL, which may end in #BRANCH or #TAG
    source: String,
    /// The skill's folder inside the source, if that holds several
    #[arg(long, value_name = "DIR")]
    path: Option<String>,
    /// Install it under this name
    #[arg(long)]
    name: Option<String>,
    /// Replace an installed skill of the same name
    #[arg(long)]
    force: bool,
}

/// A scope, or with none, the agent-wide layer.
#[derive(Clone)]
pub(crate) struct Holder(Option<Scope>);

pub(crate) fn holder(text: &str) -> Result<Holder, &'static str> {
    let parts: Vec<&str> = text.splitn(3, ':').collect();
    Ok(Holder(Some(match parts[..] {
        ["agent"] => return Ok(Holder(None)),
        ["owner"] => Scope::Owner,
        [_, _, ""] => return Err("the id is missing"),
        ["person", channel, id] => Scope::Person { channel: channel.into(), id: id.into() },
        ["group", channel, id] => Scope::Group { channel: channel.into(), id: id.into() },
        _ => return Err("write owner, agent, person:CHANNEL:ID or group:CHANNEL:ID"),
    })))
}

impl Holder {
    pub(crate) fn folder(&self) -> String {
        self.0.as_ref().map_or(AGENT_FOLDER.to_owned(), Scope::folder)
    }

    fn folder_of(&self, name: &str) -> anyhow::Result<FilePath> {
        if let Err(fault) = skills::check_name(name) {
            bail!("`{}` will not do: {}", text::one_line(name, 80), fault.cause);
        }
        Ok(FilePath::new(format!("{}/{FOLDER}/{name}", self.folder()))?)
    }
}

pub(crate) async fn run(Args { command, scope }: Args, target: &Target) -> anyhow::Result<()> {
    let files = &*target.stores.files;
    match command {
        Command::Add(add) => {
            if let Some(Scope::Person { channel, .. } | Scope::Group { channel, .. }) = &scope.0
                && !target.stores.config.load().await?.channels.contains_key(channel)
            {
                bail!("the config has no channel `{channel}`");
            }
            install(add, &scope, files).await
        }
        Command::List(format) => list(format, &scope, files).await,
        Command::Remove { name } => remove(&name, &scope, files).await,
    }
}

async fn install(add: Add, holder: &Holder, files: &dyn Files) -> anyhow::Result<()> {
    let Package { name, label, manifest, others } = match git::Remote::parse(&add.source) {
        Some(remote) if !Path::new(&add.source).exists() => {
            let clone = tempfile::tempdir()?;
            let root = remote.clone_into(clone.path()).await?;
            folder::read(&root, add.path.as_deref().or(remote.path.as_deref()))?
        }
        _ => folder::read(Path::new(&add.source), add.path.as_deref())?,
    };
    let parsed = match Manifest::parse(&manifest) {
        Ok(parsed) => parsed.with_context(|| format!("{label} is empty"))?,
        Err(fault) => bail!("{}", fault.at(&label)),
    };
    let own_name = parsed.name.clone().filter(|name| skills::check_name(name).is_ok());
    let name = add.name.or(own_name).unwrap_or(name);
    let folder = holder.folder_of(&name).context("choose a name with --name")?;
    let old = files.list(&folder, usize::MAX).await?;
    if !add.force && old.iter().any(|file| skills::is_manifest(file.path.name())) {
        bail!("{folder} exists already; --force replaces it, and --name chooses another name");
    }

    // The manifest goes last, so that no turn finds a skill whose files are not there yet.
    let mut written = BTreeSet::new();
    for (path, bytes) in others.into_iter().chain([(MANIFEST.to_owned(), manifest)]) {
        let path = FilePath::new(format!("{folder}/{path}"))?;
        files.put(&path, bytes.into(), Expect::Any).await?;
        // Some disks ignore case, and there the old spelling names the new file.
        written.insert(path.as_str().to_lowercase());
    }
    for file in old.iter().filter(|_| add.force) {
        if !written.contains(&file.path.as_str().to_lowercase()) {
            files.delete(&file.path).await?;
        }
    }
    say(format_args!(
        "Installed {name} in {folder}: {}.",
        counted(written.len(), "file", "files")
    ))?;
    Ok(say(format_args!("{}\n{}", parsed.description, traits(&parsed)).to_string().trim())?)
}

async fn remove(name: &str, holder: &Holder, files: &dyn Files) -> anyhow::Result<()> {
    let folder = holder.folder_of(name)?;
    let mut found = files.list(&folder, usize::MAX).await?;
    if found.is_empty() {
        bail!("there is no {folder}; `skill list` shows where each skill is from");
    }
    found.sort_by_key(|file| !skills::is_manifest(file.path.name()));
    for file in &found {
        files.delete(&file.path).await?;
    }
    Ok(say(format_args!("Removed {folder}."))?)
}

async fn list(format: Format, holder: &Holder, files: &dyn Files) -> anyhow::Result<()> {
    let (library, builtin) = (Library::default(), dormouse_app::BUILTIN_FILES);
    let Catalog { skills, truncated } = library.catalog(files, builtin, holder.0.as_ref()).await?;
    if format.json {
        let skills = Vec::from_iter(skills.iter().map(json));
        return Ok(say_json(&json!({ "skills": skills, "truncated": truncated }))?);
    }
    for skill in skills {
        let layer = match skill.layer {
            Layer::Builtin => "built in",
            Layer::Agent => "agent-wide",
            Layer::Scope => "this scope",
        };
        let detail = match &skill.manifest {
            Ok(manifest) => format!("{} {}", manifest.description, traits(manifest)),
            Err(fault) => format!("BROKEN: {}", fault.at(&skill.path)),
        };
        say(format_args!("{} ({layer}): {}", skill.name, detail.trim()))?;
    }
    if truncated {
        note("warning", "there are more skills than can be loaded");
    }
    Ok(())
}

fn json(skill: &Skill) -> Value {
    let layer = match skill.layer {
        Layer::Builtin => "builtin",
        Layer::Agent => "agent",
        Layer::Scope => "scope",
    };
    let manifest = skill.manifest.as_ref().ok();
    let requires = manifest.iter().flat_map(|it| &it.requires).map(ToString::to_string);
    json!({
        "name": skill.name,
        "layer": layer,
        "description": manifest.map_or("", |it| &it.description),
        "always": manifest.is_some_and(|it| it.always),
        "requires": Vec::from_iter(requires),
        "error": skill.manifest.as_ref().err().map(|fault| fault.at(&skill.path).to_string()),
    })
}

fn traits(manifest: &Manifest) -> String {
    let needs: Vec<String> = manifest.requires.iter().map(ToString::to_string).collect();
    let needs = (!needs.is_empty()).then(|| format!("[needs {}]", needs.join(", ")));
    let always = manifest.always.then(|| "[always on]".to_owned());
    always.into_iter().chain(needs).collect::<Vec<_>>().join(" ")
}
