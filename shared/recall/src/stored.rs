//! A scope's index in the file store: the files `index/SCOPE/000000`, `000001` and so on.
//!
//! Each is one segment, written whole and only over the version that was read. No other file lists
//! them, so a crash leaves nothing half done. The index ends before the first file that is missing,
//! damaged or out of line; when that has been made again, the files after it fit once more.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dormouse_core::Error;
use dormouse_core::ids::Scope;
use dormouse_core::past::Past;
use dormouse_core::ports::{Expect, FileError, FilePath, FileVersion, Files};
use dormouse_index::{Segment, Space};
use futures::{StreamExt, stream};

/// Held of one scope: some 150,000 passages of 1,024 dimensions. Older ones are left out.
const MAX_BYTES: u64 = 256 << 20;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 100_000;
const PARALLEL_READS: usize = 8;

pub(crate) struct Index {
    files: Arc<dyn Files>,
    folder: FilePath,
    /// The name of the scope's first event, which `/forget` erases. Empty until it is open.
    origin: String,
    /// The number of the first segment that is held.
    start: usize,
    held: VecDeque<(Segment, FileVersion)>,
    /// What is known to lie where the next file goes.
    next: Expect,
    bytes_read: AtomicUsize,
}

/// What lies under a file's name.
enum Slot {
    Segment(Box<Segment>, FileVersion),
    /// Nothing of use, and how to write over that.
    Vacant(Expect),
}

impl Index {
    pub(crate) fn new(files: Arc<dyn Files>, scope: &Scope) -> Result<Self, Error> {
        let folder = FilePath::new(format!("index/{}", scope.name()))?;
        let (origin, held, bytes_read) = Default::default();
        Ok(Self { files, folder, origin, start: 0, held, next: Expect::Absent, bytes_read })
    }

    /// Reads the files unless they are held already, and says whether the scope has a past. What
    /// others have written since shows when this process next writes.
    pub(crate) async fn open(&mut self, past: &Past) -> Result<bool, Error> {
        let origin = origin(past).await?;
        if origin.is_empty() {
            self.discard().await?;
        } else if origin != self.origin {
            self.close();
            self.load(&origin).await?;
            self.origin = origin;
        }
        Ok(!self.origin.is_empty())
    }

    pub(crate) fn segments(&self) -> Vec<&Segment> {
        self.held.iter().map(|(segment, _)| segment).collect()
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.start > 0
    }

    pub(crate) fn bytes(&self) -> usize {
        self.segments().into_iter().map(Segment::bytes).sum()
    }

    /// From the file store, ever.
    pub(crate) fn bytes_read(&self) -> usize {
        self.bytes_read.load(Relaxed)
    }

    pub(crate) fn unembedded(&self, space: &Space) -> usize {
        self.segments().iter().map(|segment| segment.unembedded(space)).sum()
    }

    /// A copy of the segment that takes new sources, and its position.
    pub(crate) fn tail(&self) -> (usize, Segment) {
        match self.segments().last().copied() {
            Some(last) if !last.is_full() => (self.held.len() - 1, last.clone()),
            last => (self.held.len(), Segment::after(last, &self.origin)),
        }
    }

    /// Stores `segment`, or if another writer came first, takes up what that one stored.
    pub(crate) async fn save(
        &mut self,
        at: usize,
        segment: Segment,
        past: &Past,
    ) -> Result<(), Error> {
        let bytes = segment.encode().ok_or_else(|| failure("a segment cannot be encoded"))?;
        let expect = self.held.get(at).map(|(_, version)| Expect::Version(version.clone()));
        let expect = expect.unwrap_or(self.next.clone());
        let written = self.files.put(&self.path(self.start + at)?, bytes.into(), expect).await;
        // `/forget` erases the rows and then the files, and may have done both just before that.
        if origin(past).await? != self.origin {
            self.discard().await?;
            return Err(failure("the scope's past changed while it was being indexed"));
        }
        match written {
            Ok(version) => self.hold(at, segment, version),
            Err(FileError::Changed) => self.reread(at).await?,
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    fn hold(&mut self, at: usize, segment: Segment, version: FileVersion) {
        match self.held.get_mut(at) {
            Some(held) => *held = (segment, version),
            None => {
                self.held.push_back((segment, version));
                self.next = Expect::Absent;
            }
        }
        while self.held.len() > 2 && self.bytes() as u64 > MAX_BYTES {
            self.held.pop_front();
            self.start += 1;
        }
    }

    async fn reread(&mut self, at: usize) -> Result<(), Error> {
        // Closed meanwhile, in case this fails or is cancelled.
        let origin = std::mem::take(&mut self.origin);
        let previous = at.checked_sub(1).and_then(|before| self.held.get(before));
        match self.read(self.start + at).await? {
            // Only its vectors differ, so all the others stand.
            Slot::Segment(segment, version)
                if self.held.get(at + 1).is_some_and(|(next, _)| next.follows(Some(&segment))) =>
            {
                self.hold(at, *segment, version);
            }
            Slot::Segment(segment, _) if segment.follows(previous.map(|(it, _)| it)) => {
                self.held.truncate(at);
                self.load(&origin).await?;
            }
            // Those before it may have changed too.
            Slot::Segment(..) | Slot::Vacant(_) => {
                self.close();
                self.load(&origin).await?;
            }
        }
        self.origin = origin;
        Ok(())
    }

    /// Reads on from the last segment that is held.
    async fn load(&mut self, origin: &str) -> Result<(), Error> {
        let listed = self.files.list(&self.folder, MAX_FILES).await?;
        if self.held.is_empty() {
            let totals = listed.iter().rev().scan(0, |total, file| {
                *total += file.size.min(MAX_FILE_BYTES);
                Some(*total)
            });
            self.start = totals.filter(|total| *total > MAX_BYTES).count();
        }
        let (mut found, mut next) = (Vec::<(Segment, FileVersion)>::new(), Expect::Absent);
        // One more than are listed, to learn what lies where the next file goes.
        let first = self.start + self.held.len();
        let numbers = first..=listed.len().max(first);
        let mut slots = stream::iter(numbers).map(|it| self.read(it)).buffered(PARALLEL_READS);
        while let Some(slot) = slots.next().await {
            let last = found.last().or(self.held.back()).map(|(segment, _)| segment);
            let fits = |it: &Segment| it.follows(last) || (last.is_none() && self.is_partial());
            next = match slot? {
                Slot::Segment(it, version) if it.origin() == origin && fits(&it) => {
                    found.push((*it, version));
                    continue;
                }
                Slot::Segment(_, version) => Expect::Version(version),
                Slot::Vacant(expect) => expect,
            };
            break;
        }
        drop(slots);
        self.held.extend(found);
        self.next = next;
        if self.held.is_empty() && self.is_partial() {
            self.discard().await?;
        }
        Ok(())
    }

    async fn read(&self, number: usize) -> Result<Slot, Error> {
        let path = self.path(number)?;
        let expect = match self.files.get(&path, MAX_FILE_BYTES).await {
            Ok(None) => return Ok(Slot::Vacant(Expect::Absent)),
            Ok(Some(file)) => {
                self.bytes_read.fetch_add(file.bytes.len(), Relaxed);
                match Segment::decode(&file.bytes) {
                    Some(segment) => return Ok(Slot::Segment(segment.into(), file.version)),
                    None => Expect::Version(file.version),
                }
            }
            Err(FileError::TooLarge { .. }) => Expect::Any,
            Err(error) => return Err(error.into()),
        };
        tracing::warn!(%path, "a file of the index cannot be read, and will be made again");
        Ok(Slot::Vacant(expect))
    }

    fn close(&mut self) {
        self.held.clear();
        (self.origin, self.start, self.next) = (String::new(), 0, Expect::Absent);
    }

    /// With any old versions, as `/forget` does.
    async fn discard(&mut self) -> Result<(), Error> {
        self.close();
        while self.files.erase_below(&self.folder).await? {}
        Ok(())
    }

    fn path(&self, number: usize) -> Result<FilePath, FileError> {
        FilePath::new(format!("{}/{number:06}", self.folder))
    }
}

async fn origin(past: &Past) -> Result<String, Error> {
    Ok(past.events(None, 1).await?.pop().map(|first| first.name).unwrap_or_default())
}

fn failure(reason: &str) -> Error {
    Error::Storage(reason.to_owned())
}
