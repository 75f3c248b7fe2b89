//! What one scan, or one binding of a table, has under way on the network.
//!
//! `file` reads an object at one version, `prefetch` fetches its ranges before they are read, and `series` does
//! the same for whole files. Bytes that are fetched ahead
//! count against the memory limit, and against a budget that leaves most of it to the query.

mod file;
mod prefetch;
mod series;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

pub(crate) use file::RemoteFile;
use nilas_store::{Contents, Wanted};
use parking_lot::Mutex;
pub use prefetch::Prefetch;
pub use series::Series;
use tokio_util::sync::CancellationToken;

use crate::{Context, Error, ErrorKind, Reservation, Result};

/// At 100 ms for a request, this much under way carries more than 2 GB a second.
const MAX_AHEAD_BYTES: usize = 256 << 20;

/// A scan reads ahead into one part in so many of the memory limit.
const PARTS_OF_LIMIT: usize = 8;

/// Files that were asked for their identity, and may be opened next.
const RECENT_FILES: usize = 8;

/// Requests in progress, and the answers that may be needed again.
#[derive(Default)]
pub struct Network {
    /// The files whose first request is made, and that something still holds.
    files: Mutex<HashMap<Arc<str>, Weak<RemoteFile>>>,
    recent: Mutex<VecDeque<Arc<RemoteFile>>>,
    listings: Mutex<HashMap<(String, bool), Arc<Contents>>>,
    ahead_bytes: Arc<AtomicUsize>,
    used: AtomicBool,
    cancelled: CancellationToken,
}

/// Bytes of the budget for reading ahead.
pub(crate) struct Lease {
    bytes: usize,
    total: Arc<AtomicUsize>,
    counted: Option<Reservation>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Relaxed);
    }
}

impl Network {
    /// Ends every wait for the network, now and later, with an error.
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    pub(crate) fn is_used(&self) -> bool {
        self.used.load(Relaxed)
    }

    /// Fails once it is cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.cancelled.is_cancelled() { Err(cancelled()) } else { Ok(()) }
    }

    pub(crate) fn keep(&self, file: Arc<RemoteFile>) {
        let mut recent = self.recent.lock();
        recent.truncate(RECENT_FILES - 1);
        recent.push_front(file);
    }

    /// Blocks until `request` is answered, or the scan is cancelled.
    pub(crate) fn wait<T>(&self, request: impl Future<Output = nilas_store::Result<T>>) -> Result<T> {
        let answer = nilas_store::wait(self.cancelled.run_until_cancelled(request));
        Ok(answer.ok_or_else(cancelled)??)
    }
}

fn cancelled() -> Error {
    Error::invalid("the statement was cancelled")
}

impl fmt::Debug for Network {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Network({} bytes ahead)", self.ahead_bytes.load(Relaxed))
    }
}

impl Context {
    /// The most bytes that may be fetched ahead at one time.
    pub(crate) fn ahead_budget(&self) -> usize {
        self.memory.limit().map_or(MAX_AHEAD_BYTES, |limit| MAX_AHEAD_BYTES.min(limit / PARTS_OF_LIMIT))
    }

    /// Whether so much of the budget is free that a row group may take some out of its turn.
    pub(crate) fn has_spare_budget(&self) -> bool {
        self.network.ahead_bytes.load(Relaxed) < self.ahead_budget() / 4
    }

    /// Room for `bytes` that are fetched ahead, if the budget and the memory limit have it.
    pub(crate) fn lease(&self, bytes: u64) -> Option<Lease> {
        self.lease_within(bytes, self.ahead_budget())
    }

    /// Room for `bytes` that a reader waits for. Without it each page takes requests, so it may exceed the budget.
    pub(crate) fn urgent_lease(&self, bytes: u64) -> Option<Lease> {
        self.lease_within(bytes, self.memory.limit().map_or(usize::MAX, |limit| 2 * (limit / PARTS_OF_LIMIT)))
    }

    fn lease_within(&self, bytes: u64, most: usize) -> Option<Lease> {
        let (bytes, total) = (usize::try_from(bytes).ok()?, &self.network.ahead_bytes);
        let grown = |held: usize| held.checked_add(bytes).filter(|&held| held <= most);
        total.fetch_update(Relaxed, Relaxed, grown).ok()?;
        let mut lease = Lease { bytes, total: total.clone(), counted: None };
        lease.counted = Some(self.memory.reserve(bytes, "reading ahead").ok()?);
        Some(lease)
    }

    /// The file at `url`. Unless something holds it already, its first request is made, for the `wanted` bytes.
    pub(crate) fn remote_file(&self, url: &str, wanted: Wanted) -> Arc<RemoteFile> {
        self.network.used.store(true, Relaxed);
        let mut files = self.network.files.lock();
        files.get(url).and_then(Weak::upgrade).unwrap_or_else(|| {
            if files.len() == files.capacity() {
                files.retain(|_, file| file.strong_count() != 0);
            }
            let file = Arc::new(RemoteFile::new(url, wanted, self));
            files.insert(url.into(), Arc::downgrade(&file));
            file
        })
    }

    /// What each of some folders on a store holds, asked for all at once and only once. See [`nilas_store::Object::list`].
    pub fn list(&self, folders: &[String], deep: bool) -> Vec<Result<Arc<Contents>>> {
        let begin = |folder: &String| {
            let (key, object) = ((folder.trim_end_matches('/').to_owned(), deep), self.storage.object(folder));
            let known = self.network.listings.lock().get(&key).cloned();
            let request = nilas_store::spawn(async move {
                match known {
                    Some(known) => Ok(known),
                    None => object.list(deep).await.map(Arc::new),
                }
            });
            (key, request)
        };
        let finish = |(key, request)| {
            let contents: Arc<Contents> = self.network.wait(request)?;
            self.network.listings.lock().insert(key, contents.clone());
            Ok(contents)
        };
        folders.iter().map(begin).collect::<Vec<_>>().into_iter().map(finish).collect()
    }

    /// What one folder on a store holds, or `None` if it cannot be listed, as without the right to.
    pub fn try_list(&self, folder: &str) -> Result<Option<Arc<Contents>>> {
        match self.list(&[folder.to_owned()], false).pop() {
            Some(Err(error)) if error.is_denied() || error.kind() == ErrorKind::Unsupported => Ok(None),
            listed => listed.transpose(),
        }
    }
}
