//! The files and skills that a prompt is made from, read from both stored layers at once.

use crate::ids::Scope;
use crate::ports::{File, FileError, FilePath, Gathering, PAGE_FILES};
use crate::skills::{self, Catalog};
use crate::workspace::{AGENT_FOLDER, inherited, within};
use crate::{Agent, Error};

/// Those that change least come first.
pub(super) const FILES: [&str; 6] =
    ["IDENTITY.md", "SOUL.md", "AGENTS.md", "TOOLS.md", "USER.md", "memory/MEMORY.md"];
const MAX_READ_BYTES: u64 = 1024 * 1024;

#[derive(Default)]
pub(crate) struct Sources {
    pub(super) files: Vec<(FilePath, Result<Option<File>, FileError>)>,
    pub(super) catalog: Catalog,
}

impl Sources {
    /// Fails only if the store does.
    pub(crate) async fn read(agent: &Agent, scope: &Scope) -> Result<Self, Error> {
        if agent.model.profile().tiny {
            return Ok(Self::default());
        }
        let paths = FILES.into_iter().map(FilePath::new).collect::<Result<Vec<_>, _>>()?;
        let (shared, own) = (gathering(AGENT_FOLDER, &paths)?, gathering(&scope.folder(), &paths)?);
        let (shared, own) = futures::join!(agent.files.gather(&shared), agent.files.gather(&own));
        let mut files = Vec::new();
        for (path, layers) in paths.into_iter().zip(own.files.into_iter().zip(shared.files)) {
            let read = match layers {
                (Ok(None), shared) => {
                    shared.map(|it| inherited(it, agent.builtin, &path).map(|(file, _)| file))
                }
                (own, _) => own,
            };
            if let Err(error @ FileError::Unavailable(_)) = read {
                return Err(error.into());
            }
            files.push((path, read));
        }
        let pages = [Some(shared.listing), Some(own.listing)];
        let catalog = agent.skills.catalog_from(&*agent.files, agent.builtin, Some(scope), pages);
        Ok(Self { files, catalog: catalog.await? })
    }
}

fn gathering(layer: &str, paths: &[FilePath]) -> Result<Gathering, FileError> {
    Ok(Gathering {
        folder: FilePath::new(layer)?,
        files: paths.iter().map(|path| within(layer, path)).collect::<Result<_, _>>()?,
        max_bytes: MAX_READ_BYTES,
        listed: within(layer, &FilePath::new(skills::FOLDER)?)?,
        limit: PAGE_FILES,
    })
}
