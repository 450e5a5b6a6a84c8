//! Finds a scope's skills. A warm process reads only the manifests that have changed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures::{StreamExt, TryStreamExt, stream};

use super::{Catalog, FOLDER, Fault, Layer, MANIFEST, MAX_MANIFEST_BYTES, Manifest, Skill};
use crate::ids::Scope;
use crate::ports::{FileError, FileInfo, FilePath, Files, PAGE_FILES};
use crate::workspace::{AGENT_FOLDER, BuiltinFiles};

const MAX_SKILLS: usize = 500;
const MAX_PAGES: usize = 10;
const PARALLEL_READS: usize = 16;
/// Of all scopes together.
const MAX_CACHED: usize = 4 * MAX_SKILLS;

/// The first page of a layer's folder of skills.
type Page = Result<Vec<FileInfo>, FileError>;
type Parsed = Result<Option<Arc<Manifest>>, Fault>;

/// Remembers each manifest with the stamp that it was listed under. Clones share that memory.
#[derive(Clone, Default)]
pub struct Library(Arc<Mutex<BTreeMap<String, (String, Parsed)>>>);

/// A skill's folder in one layer.
struct Found {
    layer: Layer,
    /// In the workspace.
    path: FilePath,
    source: Source,
}

enum Source {
    Builtin(&'static str),
    Stored {
        path: FilePath,
        stamp: String,
    },
    /// The folder has files, but no manifest.
    Missing,
}

#[derive(Default)]
struct Shelf {
    found: BTreeMap<String, Found>,
    truncated: bool,
}

impl Library {
    /// Fails only if the store does. Without a scope, it gives what all scopes share.
    pub async fn catalog(
        &self,
        files: &dyn Files,
        builtin: BuiltinFiles,
        scope: Option<&Scope>,
    ) -> Result<Catalog, FileError> {
        self.catalog_from(files, builtin, scope, [None, None]).await
    }

    /// With the agent-wide layer's first page and the scope's, if they are at hand.
    pub(crate) async fn catalog_from(
        &self,
        files: &dyn Files,
        builtin: BuiltinFiles,
        scope: Option<&Scope>,
        [shared, own]: [Option<Page>; 2],
    ) -> Result<Catalog, FileError> {
        let mut all = Shelf::default();
        for (path, content) in builtin {
            all.note(Layer::Builtin, FilePath::new(*path)?, Source::Builtin(content));
        }
        let own = async {
            match scope {
                Some(scope) => Shelf::list(files, Layer::Scope, &scope.folder(), own).await,
                None => Ok(Shelf::default()),
            }
        };
        let (shared, own) =
            futures::join!(Shelf::list(files, Layer::Agent, AGENT_FOLDER, shared), own);
        for Shelf { found, truncated } in [shared?, own?] {
            all.truncated |= truncated;
            for (name, found) in found {
                // Files with no manifest only add to the skill of a lower layer.
                if !matches!(found.source, Source::Missing) || !all.found.contains_key(&name) {
                    all.found.insert(name, found);
                }
            }
        }

        let truncated = all.truncated || all.found.len() > MAX_SKILLS;
        let found = all.found.into_iter().take(MAX_SKILLS);
        let loads: Vec<_> = found.map(|(name, found)| self.load(files, name, found)).collect();
        let skills: Vec<_> = stream::iter(loads).buffered(PARALLEL_READS).try_collect().await?;
        Ok(Catalog { skills: skills.into_iter().flatten().collect(), truncated })
    }

    /// `None` if it is turned off, or has just been deleted.
    async fn load(
        &self,
        files: &dyn Files,
        name: String,
        Found { layer, path, source }: Found,
    ) -> Result<Option<Skill>, FileError> {
        let parsed = match (super::check_name(&name), source) {
            (Err(fault), _) => Err(fault),
            (_, Source::Missing) => Err(Fault::of_file("its folder has no such file")),
            (_, Source::Builtin(content)) => self
                .recall(path.as_str(), "")
                .unwrap_or_else(|| self.keep(path.as_str(), "", parse(content.as_bytes()))),
            (_, Source::Stored { path, stamp }) => match self.recall(path.as_str(), &stamp) {
                Some(parsed) => parsed,
                None => match files.get(&path, MAX_MANIFEST_BYTES).await {
                    Ok(Some(file)) => self.keep(path.as_str(), &stamp, parse(&file.bytes)),
                    Ok(None) => Ok(None),
                    Err(FileError::TooLarge { .. }) => {
                        self.keep(path.as_str(), &stamp, Err(Fault::too_large()))
                    }
                    Err(error @ FileError::Unavailable(_)) => return Err(error),
                    Err(error) => Err(Fault::of_file(error)),
                },
            },
        };
        Ok(parsed.transpose().map(|manifest| Skill { name, path, layer, manifest }))
    }

    fn recall(&self, path: &str, stamp: &str) -> Option<Parsed> {
        let cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cache.get(path).filter(|(known, _)| known == stamp).map(|(_, parsed)| parsed.clone())
    }

    fn keep(&self, path: &str, stamp: &str, parsed: Parsed) -> Parsed {
        if let Err(fault) = &parsed {
            tracing::warn!(path, line = fault.line, "a skill is broken; /skill says why");
        }
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(path.to_owned(), (stamp.to_owned(), parsed.clone()));
        parsed
    }
}

fn parse(bytes: &[u8]) -> Parsed {
    Ok(Manifest::parse(bytes)?.map(Arc::new))
}

impl Shelf {
    async fn list(
        files: &dyn Files,
        layer: Layer,
        folder: &str,
        mut first: Option<Page>,
    ) -> Result<Self, FileError> {
        let (root, prefix) = (FilePath::new(format!("{folder}/{FOLDER}"))?, format!("{folder}/"));
        let (mut shelf, mut after) = (Self::default(), String::new());
        for _ in 0..MAX_PAGES {
            let page = match first.take() {
                Some(page) => page,
                None => files.list_after(&root, &after, PAGE_FILES).await,
            };
            let page = match page {
                Ok(page) => page,
                Err(error @ FileError::Unavailable(_)) => return Err(error),
                // `skills` is a link, say. The other layers still load.
                Err(error) => {
                    tracing::warn!(%root, %error, "a folder of skills cannot be listed");
                    return Ok(shelf);
                }
            };
            let is_last = page.len() < PAGE_FILES;
            for info in page {
                after = info.path.to_string();
                let path = FilePath::new(after.strip_prefix(&prefix).unwrap_or(&after))?;
                let source = Source::Stored { path: info.path, stamp: info.stamp };
                if let Some(settled) = shelf.note(layer, path, source) {
                    // The next page then starts beyond that folder, however much it holds.
                    after = after.max(format!("{root}/{settled}/{}", char::MAX));
                }
            }
            if is_last {
                return Ok(shelf);
            }
        }
        Ok(Self { truncated: true, ..shelf })
    }

    /// Takes in one file. Gives its folder's name if no later file of that folder can matter.
    fn note(&mut self, layer: Layer, path: FilePath, source: Source) -> Option<String> {
        let (name, file) = super::split(&path)?;
        let (name, file) = (name.to_owned(), file?);
        // Such as the `.git` of a folder of skills.
        if name.starts_with('.') {
            return Some(name);
        }
        let known = self.found.get(&name).map(|found| !matches!(found.source, Source::Missing));
        if known == Some(true) {
            Some(name)
        } else if super::is_manifest(file) {
            self.found.insert(name.clone(), Found { layer, path, source });
            Some(name)
        } else {
            let path = FilePath::new(format!("{FOLDER}/{name}/{MANIFEST}")).ok()?;
            self.found.insert(name, Found { layer, path, source: Source::Missing });
            None
        }
    }
}
