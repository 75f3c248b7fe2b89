//! An open file, local or remote, that threads read at any offset.
//!
//! Every range is checked against the file's length before memory is set aside for it, so a
//! damaged offset or size cannot cause a large allocation.

use std::fmt;
use std::fs::{File, Metadata};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::Arc;

use nilas_store::{Fetched, Wanted, is_remote, redact};

use crate::network::RemoteFile;
use crate::{Context, Counter, Error, Prefetch, Result, Switch};

/// The first request for a remote file brings this much of its end, which holds most footers.
const TAIL_BYTES: u64 = 64 << 10;

/// A remote file this small comes whole in far less time than a second request would take.
const SMALL_FILE_BYTES: u64 = 256 << 10;

/// The first request for a remote file that is wanted whole brings at most this much.
const WHOLE_FILE_BYTES: u64 = 16 << 20;

/// What tells one version of a file from every other.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    path: Arc<str>,
    len: u64,
    mark: Mark,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Mark {
    /// Unlike the time of modification, a copying tool cannot set the time of change back.
    Local { inode: u64, changed: (i64, i64) },
    /// The server, and what it or a table says of the content.
    Remote(Arc<str>),
}

impl Identity {
    /// The identity of the file at `path`. For a remote file it takes the request that opening it would.
    pub fn of(path: &str, context: &Context) -> Result<Self> {
        if !is_remote(path) {
            context.storage.allows(path).map_err(|why| Error::io(path, why))?;
            return Self::local(path, &std::fs::metadata(path).map_err(|error| Error::io(path, error))?);
        }
        let source = Source::open(path, context)?;
        if let Place::Remote(file, _) = source.place {
            context.network.keep(file);
        }
        Ok(source.identity)
    }

    /// The same for a file that its table never rewrites, which takes no request.
    ///
    /// `mark` tells it from a file of the same name in a table that was made anew. The identity suits only values that
    /// need no further reading of the file.
    pub fn of_immutable(path: &str, mark: impl fmt::Display, context: &Context) -> Result<Self> {
        match is_remote(path) {
            true => Ok(Self::remote(path, 0, &context.storage.object(path).server(), mark)),
            false => Self::of(path, context),
        }
    }

    fn local(path: &str, metadata: &Metadata) -> Result<Self> {
        if !metadata.is_file() {
            return Err(Error::io(path, "it is not a regular file"));
        }
        let mark = Mark::Local { inode: metadata.ino(), changed: (metadata.ctime(), metadata.ctime_nsec()) };
        Ok(Self { path: path.into(), len: metadata.len(), mark })
    }

    fn remote(path: &str, len: u64, server: &str, content: impl fmt::Display) -> Self {
        Self { path: path.into(), len, mark: Mark::Remote(format!("{server} {content}").into()) }
    }

    pub(crate) fn memory_size(&self) -> usize {
        size_of::<Self>() + self.path.len() + if let Mark::Remote(mark) = &self.mark { mark.len() } else { 0 }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "'{}' ({} bytes)", redact(&self.path), self.len)
    }
}

/// An open file.
pub struct Source {
    place: Place,
    identity: Identity,
}

enum Place {
    Local(File),
    /// With the answer to its first request.
    Remote(Arc<RemoteFile>, Fetched),
}

/// The first request for a remote file, which [`Source::open`] finds while this lasts.
#[derive(Default)]
#[must_use = "dropping it cancels the request"]
pub struct Expected {
    file: Option<Arc<RemoteFile>>,
}

impl Expected {
    /// The way to fetch the `ranges` of a file of about `size` bytes that its footer's request does not bring.
    pub(crate) fn prefetch(&self, ranges: Vec<Range<u64>>, size: u64) -> Prefetch {
        let before_tail = |range: Range<u64>| range.start..range.end.min(size - TAIL_BYTES);
        match self.file.as_ref().filter(|_| size > SMALL_FILE_BYTES) {
            Some(file) => Prefetch::of_ranges(file, ranges.into_iter().map(before_tail).collect()),
            None => Prefetch::default(),
        }
    }
}

impl Source {
    /// Opens the regular file or the object at `path`.
    pub fn open(path: &str, context: &Context) -> Result<Self> {
        if is_remote(path) {
            return Self::remote(path, context.remote_file(path, Wanted::Last(TAIL_BYTES)), context);
        }
        // Looking first keeps a named pipe from blocking the open for ever.
        let identity = Identity::of(path, context)?;
        Ok(Self { place: Place::Local(File::open(path).map_err(|error| Error::io(path, error))?), identity })
    }

    /// Opens a file of which only `range` is wanted. That is all that the first request for a remote one brings.
    pub fn open_for(path: &str, range: Range<u64>, context: &Context) -> Result<Self> {
        let range = range.start..range.end.min(range.start.saturating_add(WHOLE_FILE_BYTES));
        match is_remote(path) && !range.is_empty() {
            true => Self::remote(path, Arc::new(RemoteFile::new(path, Wanted::Range(range), context)), context),
            false => Self::open(path, context),
        }
    }

    fn remote(path: &str, file: Arc<RemoteFile>, context: &Context) -> Result<Self> {
        let first = file.first(context)?;
        let (size, server) = (first.version.size, file.object.server());
        let identity = match &*first.version.tag {
            // A server that marks no versions gives nothing by which to cache.
            "" => Identity::remote(path, size, &server, uuid::Uuid::new_v4()),
            tag => Identity::remote(path, size, &server, tag),
        };
        Ok(Self { place: Place::Remote(file, first), identity })
    }

    /// Begins to open a file of about `size` bytes that is read from its footer on. It does not wait.
    pub fn expect_footer(path: &str, size: Option<u64>, context: &Context) -> Expected {
        let wanted = match size {
            Some(..=SMALL_FILE_BYTES) if context.on(Switch::ReadAhead) => Wanted::Range(0..SMALL_FILE_BYTES),
            Some(size) => Wanted::Range(size.saturating_sub(TAIL_BYTES)..size.max(1)),
            None => Wanted::Last(TAIL_BYTES),
        };
        Self::expect(path, wanted, context)
    }

    /// Begins to open a file that is read whole. It does not wait.
    pub fn expect_whole(path: &str, context: &Context) -> Expected {
        Self::expect(path, Wanted::Range(0..WHOLE_FILE_BYTES), context)
    }

    pub(crate) fn expect(path: &str, wanted: Wanted, context: &Context) -> Expected {
        Expected { file: is_remote(path).then(|| context.remote_file(path, wanted)) }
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

    /// Whether it may be the version that had `earlier`. Where a server marks no versions, only the length tells.
    pub fn may_be(&self, earlier: &Identity) -> bool {
        let is_unmarked = matches!(&self.place, Place::Remote(_, first) if first.version.tag.is_empty());
        self.identity == *earlier || is_unmarked && self.size() == earlier.len
    }

    /// Whether a read may take a request.
    pub fn is_remote(&self) -> bool {
        matches!(&self.place, Place::Remote(_, first) if first.bytes.len() as u64 != self.size())
    }

    /// The range of `len` bytes from `offset`, if the file holds it.
    pub fn range(&self, offset: i64, len: i64) -> Result<Range<u64>> {
        match (u64::try_from(offset), u64::try_from(len)) {
            (Ok(start), Ok(len)) if start + len <= self.size() => Ok(start..start + len),
            _ => Err(self.outside(offset.into(), len.into())),
        }
    }

    /// The way to fetch `ranges` before they are read. Those that the file does not hold are left out.
    pub fn prefetch(&self, ranges: impl IntoIterator<Item = Range<u64>>, context: &Context) -> Prefetch {
        match &self.place {
            Place::Remote(file, first) if context.on(Switch::ReadAhead) => {
                Prefetch::new(file, first, ranges.into_iter())
            }
            _ => Prefetch::default(),
        }
    }

    /// Reads a range of the file.
    pub fn read(&self, range: Range<u64>, context: &Context) -> Result<Vec<u8>> {
        self.check(&range)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.read_into(range.start, &mut bytes, context)?;
        Ok(bytes)
    }

    /// Fills `bytes` from `offset` on.
    pub fn read_into(&self, mut offset: u64, mut bytes: &mut [u8], context: &Context) -> Result<()> {
        context.count(Counter::BytesRead, bytes.len());
        let (file, first) = match &self.place {
            Place::Local(file) => return file.read_exact_at(bytes, offset).map_err(|why| Error::io(self.path(), why)),
            Place::Remote(file, first) => (file, first),
        };
        let end = offset.saturating_add(bytes.len() as u64);
        self.check(&(offset..end))?;
        while offset < end {
            let some = file.read_some(first, offset..end, context)?;
            let (filled, rest) = bytes.split_at_mut(some.len());
            filled.copy_from_slice(&some);
            (offset, bytes) = (offset + some.len() as u64, rest);
        }
        Ok(())
    }

    fn check(&self, range: &Range<u64>) -> Result<()> {
        match range.start > range.end || range.end > self.size() {
            true => Err(self.outside(range.start.into(), i128::from(range.end) - i128::from(range.start))),
            false => Ok(()),
        }
    }

    fn outside(&self, offset: i128, len: i128) -> Error {
        let size = self.size();
        Error::damaged(format!("it has {size} bytes, but {len} are wanted at offset {offset}")).in_file(self.path())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Source").field(&self.identity).finish()
    }
}
