//! An object that is read at one version: that of its first answer. A later answer of another version is an error.
//!
//! The first request asks for bytes that will be needed, and its answer tells the size, so none asks for the size alone.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::Shared;
use nilas_store::{Fetched, Object, Task, Wanted};
use parking_lot::Mutex;

use super::Lease;
use super::prefetch::Pieces;
use crate::{Context, Counter, Error, Reservation, Result};

/// A request under way, or its answer. The last to drop it cancels it.
pub(super) type Fetch = Shared<Task<nilas_store::Result<Fetched>>>;

pub(crate) struct RemoteFile {
    pub(crate) object: Object,
    first: Fetch,
    /// The most bytes that the first answer should hold.
    asked: u64,
    counted: AtomicBool,
    reservation: Mutex<(Option<Reservation>, Option<Lease>)>,
    pub(super) prefetched: Mutex<Vec<Weak<Pieces>>>,
}

impl RemoteFile {
    pub(crate) fn new(url: &str, wanted: Wanted, context: &Context) -> Self {
        let asked = match &wanted {
            Wanted::Range(range) => range.end - range.start,
            Wanted::Last(bytes) => *bytes,
        };
        let (object, asker) = (context.storage.object(url), context.storage.object(url));
        context.count(Counter::Requests, 1);
        let first = nilas_store::spawn(async move { asker.get(wanted).await }).shared();
        Self {
            object,
            first,
            asked,
            counted: false.into(),
            reservation: Mutex::default(),
            prefetched: Mutex::default(),
        }
    }

    /// Waits for the first answer.
    pub(crate) fn first(&self, context: &Context) -> Result<Fetched> {
        let first = context.network.wait(self.first.clone())?;
        if !self.counted.swap(true, Relaxed) {
            let bytes = first.bytes.len();
            context.count(Counter::BytesFetched, bytes);
            // The bytes that were asked for are few, and needed whatever the limit.
            *self.reservation.lock() = match bytes as u64 > self.asked {
                true => (Some(context.memory.reserve(bytes, "a file from a server that does not send ranges")?), None),
                false => (None, context.lease(bytes as u64)),
            };
        }
        Ok(first)
    }

    pub(super) fn fetch(&self, range: Range<u64>, context: &Context) -> Fetch {
        context.count(Counter::Requests, 1);
        context.count(Counter::BytesFetched, (range.end - range.start) as usize);
        let (object, first) = (self.object.clone(), self.first.clone());
        nilas_store::spawn(async move { object.get_of(first, range).await }).shared()
    }

    /// What is fetched ahead and still held, oldest first.
    pub(super) fn held(&self) -> Vec<Arc<Pieces>> {
        self.prefetched.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// The first bytes of `range`, at least one: from what is fetched already or under way, or else by a request.
    pub(crate) fn read_some(&self, first: &Fetched, range: Range<u64>, context: &Context) -> Result<Bytes> {
        let held = first.start..first.start + first.bytes.len() as u64;
        let (fetched, end) = if held.contains(&range.start) {
            (first.clone(), held.end)
        } else {
            let found = self.held().iter().find_map(|pieces| pieces.reach(range.start, self, context));
            let (fetch, end) = found.unwrap_or_else(|| {
                let end = outside(range.clone(), first).end;
                (self.fetch(range.start..end, context), end)
            });
            (context.network.wait(fetch)?, end)
        };
        let bytes = fetched.slice(&(range.start..end.min(range.end)));
        bytes.ok_or_else(|| Error::internal("an answer lacks the bytes that it was checked to hold"))
    }
}

/// `range` without whichever end of it the `first` answer holds.
pub(super) fn outside(range: Range<u64>, first: &Fetched) -> Range<u64> {
    let held = first.start..first.start + first.bytes.len() as u64;
    let start = if held.contains(&range.start) { held.end } else { range.start };
    start..if held.start < range.end && range.end <= held.end { held.start } else { range.end }
}
