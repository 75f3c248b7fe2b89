//! Rows that wait on disk, in one file without a name, which is gone when the process is.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use super::Batches;
use crate::{Error, ErrorKind, Result};

/// Where some batches lie, each as an Arrow stream of its own.
pub(super) type Run = Vec<Range<u64>>;

pub(super) struct Spill {
    folder: PathBuf,
    file: OnceLock<Result<File>>,
    end: AtomicU64,
}

impl Spill {
    pub(super) fn new(folder: Option<PathBuf>) -> Self {
        Self { folder: folder.unwrap_or_else(std::env::temp_dir), file: OnceLock::new(), end: AtomicU64::new(0) }
    }

    pub(super) fn write(&self, batches: Batches) -> Result<Run> {
        let write = |batch: arrow::array::RecordBatch| {
            let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
            stream.write(&batch)?;
            let bytes = stream.into_inner()?;
            let start = self.end.fetch_add(bytes.len() as u64, Relaxed);
            self.file()?.write_all_at(&bytes, start).map_err(|cause| self.failure(cause))?;
            Ok(start..start + bytes.len() as u64)
        };
        batches.map(|batch| write(batch?)).collect()
    }

    pub(super) fn read<'a>(&'a self, run: &'a Run) -> Batches<'a> {
        Box::new(run.iter().map(|range| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            self.file()?.read_exact_at(&mut bytes, range.start).map_err(|cause| self.failure(cause))?;
            let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
            Ok(batch.ok_or_else(|| Error::internal("spilled rows are missing"))??)
        }))
    }

    fn file(&self) -> Result<&File> {
        let make = || std::fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder));
        self.file.get_or_init(|| make().map_err(|cause| self.failure(cause))).as_ref().map_err(Error::clone)
    }

    fn failure(&self, cause: std::io::Error) -> Error {
        Error::new(ErrorKind::Io, format!("cannot spill rows to '{}': {cause}", self.folder.display()))
    }
}
