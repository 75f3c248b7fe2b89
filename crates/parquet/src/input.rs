//! The bytes of an open file. A small file is read in one call, and any other range by range.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use nilas_scan::{Context, Error, Prefetch, Result, Source};

use crate::metadata::Extent;

/// Copying this much costs about as much as the further calls that it saves.
const SMALL_FILE_BYTES: u64 = 16 << 10;

/// A larger read gets memory of its own, so that no thread keeps it.
const MAX_SCRATCH_BYTES: u64 = 4 << 20;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Input {
    pub(crate) source: Source,
    pub(crate) context: Arc<Context>,
    whole: OnceLock<Result<Vec<u8>>>,
}

impl Input {
    pub(crate) fn open(path: &str, context: &Arc<Context>) -> Result<Self> {
        Ok(Self { source: Source::open(path, context)?, context: context.clone(), whole: OnceLock::new() })
    }

    /// The way to fetch `extents` ahead. One that the file does not hold is left for its reading to report.
    pub(crate) fn prefetch(&self, extents: impl IntoIterator<Item = Extent>) -> Prefetch {
        let ranges = extents.into_iter().filter_map(|(offset, len)| self.source.range(offset, len).ok());
        self.source.prefetch(ranges, &self.context)
    }

    /// Fetches `extents` of a remote file at once, and keeps them while the result lasts.
    pub(crate) fn fetch(&self, extents: impl IntoIterator<Item = Extent>) -> Prefetch {
        self.prefetch(extents).started(&self.context)
    }

    pub(crate) fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        if self.source.size() > SMALL_FILE_BYTES {
            return self.source.read(range, &self.context).map(Cow::Owned);
        }
        let whole = self.whole.get_or_init(|| self.source.read(0..self.source.size(), &self.context));
        let bytes = whole.as_ref().map_err(Clone::clone)?.get(range.start as usize..range.end as usize);
        bytes.map(Cow::Borrowed).ok_or_else(|| Error::damaged("an offset lies past its end"))
    }

    /// Calls `work` with a range, read into memory that the thread reuses and so keeps in its cache.
    pub(crate) fn with<T>(&self, range: Range<u64>, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let len = range.end - range.start;
        if self.source.size() <= SMALL_FILE_BYTES || len > MAX_SCRATCH_BYTES {
            return work(&self.read(range)?);
        }
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.resize(scratch.len().max(len as usize), 0);
            let bytes = &mut scratch[..len as usize];
            self.source.read_into(range.start, bytes, &self.context)?;
            work(bytes)
        })
    }
}
