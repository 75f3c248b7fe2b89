//! What the parts of one transaction share: threads, storage, and the files that it has written.
//!
//! A file is listed before it can appear. Unless a commit keeps them, all are removed when the last part is dropped.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use nilas_scan::{Context, FileFormat, Storage};
use nilas_store::NewFile;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::{Error, ErrorKind, Result};

/// How many small files are written or removed at once. Each mostly waits for a disk or a store.
pub(crate) const WAITING_THREADS: usize = 8;

/// Large enough that encoding a batch's columns on several threads pays.
const BATCH_ROWS: usize = 1 << 15;

/// What a transaction may use.
#[derive(Clone)]
pub struct Resources {
    /// The reader of data and delete files.
    pub parquet: Arc<dyn FileFormat>,
    /// The cache, switches and memory pool. Its storage is replaced by the table's own.
    pub context: Arc<Context>,
    /// How many threads may work at once.
    pub threads: usize,
    /// Where rows spill, unless that is the system's temporary folder.
    pub spill_folder: Option<PathBuf>,
    /// Once it is set, long calls end early and nothing is committed.
    pub cancel: Arc<AtomicBool>,
}

pub(crate) struct Workspace {
    pub(crate) resources: Resources,
    /// Part of every file's name.
    id: Uuid,
    next: AtomicUsize,
    written: Mutex<Vec<String>>,
}

impl Workspace {
    pub(crate) fn new(mut resources: Resources, storage: Storage) -> Arc<Self> {
        // A batch keeps its pages in memory.
        let batch_rows = resources.context.memory.limit().map_or(BATCH_ROWS, |_| resources.context.batch_rows);
        resources.context = Arc::new(Context { storage, batch_rows, ..resources.context.apart() });
        resources.threads = resources.threads.max(1);
        Arc::new(Self { resources, id: Uuid::now_v7(), next: AtomicUsize::new(0), written: Mutex::default() })
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.resources.context
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        match self.resources.cancel.load(Relaxed) {
            true => Err(Error::new(ErrorKind::Cancelled, "the statement was cancelled; nothing was changed")),
            false => Ok(()),
        }
    }

    /// Begins a file whose path starts and ends as given, and returns that path.
    pub(crate) fn create(&self, start: &str, end: &str) -> Result<(String, NewFile)> {
        self.begin(|id, number| format!("{start}{id}-{number:05}{end}"))
    }

    fn begin(&self, path: impl FnOnce(Uuid, usize) -> String) -> Result<(String, NewFile)> {
        self.check_cancelled()?;
        let path = path(self.id, self.next.fetch_add(1, Relaxed));
        let file = self.context().storage.create(&path)?;
        self.written.lock().push(path.clone());
        Ok((path, file))
    }

    /// Writes a whole file, whose `path` is made from the transaction's id and a number.
    ///
    /// Some stores take only metadata files that are named as Iceberg's Java library names them.
    pub(crate) fn put(&self, path: impl FnOnce(Uuid, usize) -> String, bytes: &[u8]) -> Result<String> {
        let (path, mut file) = self.begin(path)?;
        file.write_all(bytes)?;
        file.finish()?;
        Ok(path)
    }

    /// How many files have been begun and not removed.
    pub(crate) fn mark(&self) -> usize {
        self.written.lock().len()
    }

    /// Removes the files that were begun since `mark`.
    pub(crate) fn discard(&self, mark: usize) {
        let paths: Vec<_> = self.written.lock().drain(mark..).collect();
        let storage = &self.context().storage;
        // Nothing refers to them, so one that stays only wastes room.
        let _ = in_parallel(paths, WAITING_THREADS, |path| Ok(storage.delete(&path).is_ok()));
    }

    /// Leaves the files so far in place for good.
    pub(crate) fn keep(&self) {
        self.written.lock().clear();
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.discard(0);
    }
}

/// What `work` makes of each item, in order. After a failure no further item is begun.
pub(crate) fn in_parallel<I: Send, T: Send>(
    items: Vec<I>,
    threads: usize,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let threads = threads.min(items.len());
    let (queue, failed, done) =
        (Mutex::new(items.into_iter().enumerate()), AtomicBool::new(false), Mutex::new(Vec::new()));
    let next = || queue.lock().next().filter(|_| !failed.load(Relaxed));
    let run = || {
        for (at, item) in std::iter::from_fn(next) {
            let result = work(item);
            failed.fetch_or(result.is_err(), Relaxed);
            done.lock().push((at, result));
        }
    };
    std::thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, run)));
        run();
    });
    let mut done = done.into_inner();
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
