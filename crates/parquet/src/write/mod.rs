//! Writes Parquet files with the `parquet` crate: dictionaries, statistics and a page index for every column.
//!
//! One row group at a time is held in memory, encoded. No Arrow schema goes into the footer, so every reader takes
//! the types from the Parquet schema, and takes the same ones.

mod conform;
mod group;
mod schema;

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

pub use self::conform::batch as conform;
use self::group::Group;
pub use self::schema::as_uuid;

type Result<T, E = ArrowError> = std::result::Result<T, E>;

/// The default of zstd itself.
const ZSTD_LEVEL: i32 = 3;

/// How pages are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codec {
    /// Not at all.
    None,
    /// With Snappy.
    Snappy,
    /// With gzip.
    Gzip,
    /// With Zstandard.
    #[default]
    Zstd,
}

/// The choices in writing a file.
#[derive(Clone, Copy, Debug)]
pub struct WriteOptions {
    /// How pages are compressed.
    pub codec: Codec,
    /// The level of gzip or Zstandard, unless it is their default.
    pub level: Option<i32>,
    /// About the most bytes in a page.
    pub page_bytes: usize,
    /// About the most rows in a page.
    pub page_rows: usize,
    /// The size at which a column chunk gives up its dictionary.
    pub dictionary_bytes: usize,
    /// About the most encoded bytes in a row group, and so in memory.
    pub row_group_bytes: usize,
    /// The most rows in a row group.
    pub row_group_rows: usize,
    /// How many threads may encode columns at once, the caller's among them.
    pub threads: usize,
}

impl Default for WriteOptions {
    /// Row groups are large enough for dictionaries to pay, and small enough to give every core of a reader some.
    fn default() -> Self {
        Self {
            codec: Codec::default(),
            level: None,
            page_bytes: 1 << 20,
            page_rows: 20_000,
            dictionary_bytes: 1 << 20,
            row_group_bytes: 64 << 20,
            row_group_rows: 1 << 19,
            threads: 1,
        }
    }
}

/// A file that has its footer.
#[derive(Debug)]
pub struct WrittenFile {
    /// Its length in bytes.
    pub size: u64,
    /// Its schema, row groups and statistics.
    pub metadata: ParquetMetaData,
}

/// Writes batches to one file, in order.
///
/// A type that Parquet lacks is a `NotYetImplemented` error, a bad name or value an `InvalidArgumentError`, and a
/// failure of the output an `IoError`. After an error the file is of no use.
pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    /// The columns, in the types that are stored.
    stored: SchemaRef,
    options: WriteOptions,
    group: Option<Group>,
}

impl<W: Write + Send> ParquetWriter<W> {
    /// Starts a file, or refuses `schema` before anything is written. Lend `out` to have it back afterwards.
    ///
    /// Field ids come from the fields' `PARQUET:field_id` metadata. See also [`as_uuid`].
    pub fn new(out: W, schema: &Schema, options: WriteOptions) -> Result<Self> {
        let (stored, parquet) = schema::plan(schema)?;
        let compression = match options.codec {
            Codec::None => Compression::UNCOMPRESSED,
            Codec::Snappy => Compression::SNAPPY,
            Codec::Gzip => Compression::GZIP(
                options
                    .level
                    .map_or(Ok(GzipLevel::default()), |level| GzipLevel::try_new(level as u32))
                    .map_err(failure)?,
            ),
            Codec::Zstd => Compression::ZSTD(ZstdLevel::try_new(options.level.unwrap_or(ZSTD_LEVEL)).map_err(failure)?),
        };
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_data_page_size_limit(options.page_bytes)
            .set_data_page_row_count_limit(options.page_rows)
            .set_dictionary_page_size_limit(options.dictionary_bytes);
        let file = SerializedFileWriter::new(out, parquet, Arc::new(properties.build())).map_err(failure)?;
        let factory = ArrowRowGroupWriterFactory::new(&file, Arc::clone(&stored));
        Ok(Self { file, factory, stored, options, group: None })
    }

    /// Appends the rows of `batch`, whose columns are matched to the schema's by position.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut rest = conform::batch(batch, &self.stored)?;
        while rest.num_rows() > 0 {
            let mut group = match self.group.take() {
                Some(group) => group,
                None => Group::new(&self.factory, self.file.flushed_row_groups().len()).map_err(failure)?,
            };
            let rows = group.room(&self.options).clamp(1, rest.num_rows());
            group.write(&rest.slice(0, rows), self.options.threads).map_err(failure)?;
            rest = rest.slice(rows, rest.num_rows() - rows);
            match group.room(&self.options) {
                0 => group.close(&mut self.file).map_err(failure)?,
                _ => self.group = Some(group),
            }
        }
        Ok(())
    }

    /// About the length that the file would have if it ended now.
    pub fn size(&self) -> u64 {
        (self.file.bytes_written() + self.group.as_ref().map_or(0, Group::bytes)) as u64
    }

    /// Writes the open row group, if there is one. Until then its last pages count in `size` uncompressed.
    pub fn end_row_group(&mut self) -> Result<()> {
        self.group.take().map_or(Ok(()), |group| group.close(&mut self.file).map_err(failure))
    }

    /// Writes the last row group, the page index and the footer.
    pub fn finish(mut self) -> Result<WrittenFile> {
        self.end_row_group()?;
        let metadata = self.file.finish().map_err(failure)?;
        Ok(WrittenFile { size: self.file.bytes_written() as u64, metadata })
    }
}

fn failure(error: ParquetError) -> ArrowError {
    match error {
        ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
            Ok(cause) => (*cause).into(),
            Err(cause) => ArrowError::ExternalError(cause),
        },
        other => other.into(),
    }
}
