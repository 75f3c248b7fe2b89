//! An open file that threads read at any offset.
//!
//! Every range is checked against the file's length before memory is set aside for it, so a
//! damaged offset or size cannot cause a large allocation.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use crate::{Context, Counter, Error, Result};

/// What tells one version of a file from every other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    path: Arc<str>,
    len: u64,
    inode: u64,
    /// Unlike the time of modification, a copying tool cannot set this back.
    changed: (i64, i64),
}

impl Identity {
    /// The identity of the file at `path`, without opening it.
    pub fn of(path: &str) -> Result<Self> {
        Self::new(path, &std::fs::metadata(path).map_err(|error| Error::io(path, error))?)
    }

    fn new(path: &str, metadata: &Metadata) -> Result<Self> {
        if !metadata.is_file() {
            return Err(Error::io(path, "it is not a regular file"));
        }
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Ok(Self { path: path.into(), len: metadata.len(), inode: metadata.ino(), changed })
    }

    pub(crate) fn memory_size(&self) -> usize {
        size_of::<Self>() + self.path.len()
    }
}

/// An open file.
#[derive(Debug)]
pub struct Source {
    file: File,
    identity: Identity,
}

impl Source {
    /// Opens the regular file at `path`.
    pub fn open(path: &str) -> Result<Self> {
        // Looking first keeps a named pipe from blocking the open for ever.
        let identity = Identity::of(path)?;
        Ok(Self { file: File::open(path).map_err(|error| Error::io(path, error))?, identity })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &str {
        &self.identity.path
    }

    /// Its length in bytes.
    pub fn size(&self) -> u64 {
        self.identity.len
    }

    /// Its key in the metadata cache.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// The range of `len` bytes from `offset`, if the file holds it.
    pub fn range(&self, offset: i64, len: i64) -> Result<Range<u64>> {
        match (u64::try_from(offset), u64::try_from(len)) {
            (Ok(start), Ok(len)) if start + len <= self.size() => Ok(start..start + len),
            _ => Err(self.outside(offset.into(), len.into())),
        }
    }

    /// Reads a range of the file.
    pub fn read(&self, range: Range<u64>, context: &Context) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > self.size() {
            return Err(self.outside(range.start.into(), i128::from(range.end) - i128::from(range.start)));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_into(range.start, &mut bytes, context)?;
        Ok(bytes)
    }

    /// Fills `bytes` from `offset` on.
    pub fn read_into(&self, offset: u64, bytes: &mut [u8], context: &Context) -> Result<()> {
        context.count(Counter::BytesRead, bytes.len());
        self.file.read_exact_at(bytes, offset).map_err(|error| Error::io(self.path(), error))
    }

    fn outside(&self, offset: i128, len: i128) -> Error {
        let size = self.size();
        Error::damaged(format!("it has {size} bytes, but {len} are wanted at offset {offset}")).in_file(self.path())
    }
}
