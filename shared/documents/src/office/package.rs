//! The zip archive that an Office file is, and the links between its parts.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use zip::ZipArchive;
use zip::result::ZipError;

use super::xml::{self, Element};
use crate::{Error, brief};

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// For a part that is held whole. Sheets are not.
const MAX_PART_BYTES: u64 = 48 << 20;

pub(super) struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// Kind and target, by id. A target is a part's full name, or an outside address.
#[derive(Default)]
pub(super) struct Links(BTreeMap<String, (String, String)>);

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(Error::damaged)?;
        if archive.decompressed_size().is_some_and(|size| size > MAX_UNPACKED_BYTES.into()) {
            return Err(Error::over("unpacked, it is", MAX_UNPACKED_BYTES));
        }
        Ok(Self(archive))
    }

    pub(super) fn part(&mut self, name: &str) -> Result<Option<String>, Error> {
        let part = match self.0.by_name(name) {
            Ok(part) => part,
            Err(ZipError::FileNotFound) => return Ok(None),
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                return Err(Error::Encrypted);
            }
            Err(error) => return Err(Error::damaged(error)),
        };
        // The size that an archive declares may be a lie.
        let mut bytes = Vec::new();
        part.take(MAX_PART_BYTES + 1).read_to_end(&mut bytes).map_err(Error::damaged)?;
        if bytes.len() as u64 > MAX_PART_BYTES {
            return Err(Error::over("unpacked, one of its parts is", MAX_PART_BYTES));
        }
        Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    pub(super) fn required(&mut self, name: &str) -> Result<String, Error> {
        self.part(name)?.ok_or_else(|| Error::damaged(format!("{} is missing", brief(name, 80))))
    }

    /// The links from the part `name`, or with an empty name, from the package.
    pub(super) fn links(&mut self, name: &str) -> Result<Links, Error> {
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
        let Some(source) = self.part(&resolve(folder, &format!("_rels/{file}.rels")))? else {
            return Ok(Links::default());
        };
        let tree = xml::parse(&source)?;
        let links = tree.root_element().children().filter_map(|link| {
            let kind = link.attribute("Type")?.rsplit('/').next()?;
            let target = match (link.attribute("Target")?, link.attribute("TargetMode")) {
                (address, Some("External")) => address.to_owned(),
                (part, _) => resolve(folder, part),
            };
            Some((link.attribute("Id")?.to_owned(), (kind.to_owned(), target)))
        });
        Ok(Links(links.collect()))
    }
}

impl Links {
    pub(super) fn of_kind(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.0.values().filter(move |(kind, _)| kind == wanted).map(|(_, target)| target.as_str())
    }

    /// What the element's linking attribute, such as `r:id`, leads to.
    pub(super) fn follow(&self, element: Element<'_>, attribute: &str) -> Option<&str> {
        let id = element.attributes().find(|found| {
            found.name() == attribute
                && found.namespace().is_some_and(|space| space.ends_with("/relationships"))
        })?;
        self.0.get(id.value()).map(|(_, target)| target.as_str())
    }
}

fn resolve(folder: &str, target: &str) -> String {
    let base = if target.starts_with('/') { "" } else { folder };
    let mut parts = Vec::new();
    for part in base.split('/').chain(target.split('/')) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().saturating_sub(1)),
            part => parts.push(part),
        }
    }
    parts.join("/")
}
