//! One Parquet file on its way into a manifest, and the series of data files of one partition.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Float32Type, Float64Type, Schema};
use nilas_iceberg::inventory::{ContentFile, Format, PartitionKey, Primitive};
use nilas_parquet::{ParquetWriter, WriteOptions};
use nilas_store::NewFile;
use parking_lot::Mutex;

use super::metrics::{self, Floats, Measured};
use super::{Layout, transform};
use crate::workspace::Workspace;
use crate::{Error, Result};

/// The fewest rows between two looks at a file's size.
const STEP_ROWS: usize = 100;

pub(crate) struct ParquetFile {
    path: String,
    writer: ParquetWriter<Lent>,
    out: Lent,
    /// By field id.
    floats: HashMap<i64, Floats>,
}

/// A file that the Parquet writer has until it is taken back.
#[derive(Clone)]
struct Lent(Arc<Mutex<Option<NewFile>>>);

impl Write for Lent {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().as_mut().map_or(Ok(0), |file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ParquetFile {
    pub(crate) fn new(
        workspace: &Workspace,
        folder: &str,
        end: &str,
        schema: &Schema,
        options: WriteOptions,
    ) -> Result<Self> {
        let (path, file) = workspace.create(folder, end)?;
        let out = Lent(Arc::new(Mutex::new(Some(file))));
        Ok(Self { path, writer: ParquetWriter::new(out.clone(), schema, options)?, out, floats: HashMap::new() })
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.writer.write(batch)?)
    }

    /// Its entry, with no metrics but sizes.
    pub(crate) fn finish(self, partition: &Arc<PartitionKey>) -> Result<ContentFile> {
        self.finish_measured(partition, &HashMap::new())
    }

    fn finish_measured(self, partition: &Arc<PartitionKey>, measured: &HashMap<i64, Measured>) -> Result<ContentFile> {
        let written = self.writer.finish()?;
        let file = self.out.0.lock().take();
        file.ok_or_else(|| Error::internal("a file was finished twice"))?.finish()?;
        let groups = written.metadata.row_groups().iter();
        Ok(ContentFile {
            path: self.path,
            format: Format::Parquet,
            partition: partition.clone(),
            rows: written.metadata.file_metadata().num_rows() as u64,
            bytes: written.size,
            metrics: metrics::of(&written.metadata, measured, &self.floats),
            split_offsets: groups.map(|group| group.column(0).byte_range().0 as i64).collect(),
            ..ContentFile::default()
        })
    }
}

/// Files of one partition, each ended when it has the target size.
pub(super) struct Series {
    pub(super) partition: Arc<PartitionKey>,
    open: Option<ParquetFile>,
    done: Vec<ContentFile>,
}

impl Series {
    pub(super) fn new(partition: Arc<PartitionKey>) -> Self {
        Self { partition, open: None, done: Vec::new() }
    }

    pub(super) fn write(&mut self, layout: &Layout, batch: &RecordBatch) -> Result<()> {
        layout.workspace.check_cancelled()?;
        let row_bytes = batch.get_array_memory_size().div_ceil(batch.num_rows().max(1)).max(1);
        let mut start = 0;
        while start < batch.num_rows() {
            let file = match &mut self.open {
                Some(file) => file,
                none => none.insert(ParquetFile::new(
                    &layout.workspace,
                    &layout.folder,
                    ".parquet",
                    &layout.stored,
                    layout.parquet,
                )?),
            };
            let room = layout.target_bytes.saturating_sub(file.writer.size()) as usize / row_bytes;
            let rows = batch.slice(start, room.max(STEP_ROWS).min(batch.num_rows() - start));
            start += rows.num_rows();
            for (&id, field) in layout.measured.iter().filter(|(_, field)| field.kind.is_float()) {
                let values = transform::leaf(&rows, &field.places)?;
                let floats = file.floats.entry(id).or_default();
                match field.kind {
                    Primitive::Float => values
                        .as_primitive::<Float32Type>()
                        .iter()
                        .flatten()
                        .for_each(|float| floats.note(float.into())),
                    _ => values.as_primitive::<Float64Type>().iter().flatten().for_each(|float| floats.note(float)),
                }
            }
            file.write(&rows)?;
            if file.writer.size() >= layout.target_bytes {
                // Only now is its size known. If it has shrunk much, compaction would take it for a small file.
                file.writer.end_row_group()?;
                if file.writer.size() >= layout.target_bytes / 8 * 7 {
                    self.end_file(layout)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn end_file(&mut self, layout: &Layout) -> Result<()> {
        if let Some(file) = self.open.take() {
            let entry = file.finish_measured(&self.partition, &layout.measured)?;
            self.done.push(ContentFile { sort_order_id: layout.order_id, ..entry });
        }
        Ok(())
    }

    pub(super) fn finish(mut self, layout: &Layout) -> Result<Vec<ContentFile>> {
        self.end_file(layout).map(|()| self.done)
    }
}
