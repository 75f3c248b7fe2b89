//! The folder and the context in which one input is read.

use std::sync::Arc;

use nilas_scan::{Context, Error, MemoryPool, Reservation, Result, Storage};
use nilas_store::Fence;
use tempfile::TempDir;

/// Far below the fuzzer's cap, so that only memory which is not counted can reach that.
const MAX_RESERVATION_BYTES: usize = 32 << 20;

pub(crate) struct Scratch {
    folder: TempDir,
    /// It reads nothing outside the folder, whatever paths an input names.
    pub(crate) context: Arc<Context>,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let storage = Storage::default().within(Fence::new(folder.path().to_str()).unwrap());
        Self { folder, context: Arc::new(Context { memory: Arc::new(SmallPool), storage, ..Context::default() }) }
    }

    /// Writes a file, and returns its path.
    pub(crate) fn write(&self, name: &str, bytes: &[u8]) -> String {
        let path = format!("{}/{name}", self.folder.path().display());
        std::fs::write(&path, bytes).unwrap();
        path
    }
}

#[derive(Debug)]
struct SmallPool;

impl MemoryPool for SmallPool {
    fn reserve(&self, bytes: usize, purpose: &str) -> Result<Reservation> {
        if bytes > MAX_RESERVATION_BYTES {
            return Err(Error::memory(format!("no room for {purpose}")));
        }
        Ok(Box::new(()))
    }
}
