//! A file's footer: its columns, where their layouts are, and the row groups that we cut it into.
//!
//! Vortex has no row groups. Ours end at every multiple of [`GROUP_ROWS`] and wherever a column
//! changes its dictionary, so that each lies under at most one dictionary of each column.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::datatypes::{Schema, SchemaRef};
use nilas_scan::{Context, Error, Result, Source};
use vortex::VortexSessionDefault;
use vortex::buffer::ByteBuffer;
use vortex::file::{DeserializeStep, EOF_SIZE, MAGIC_BYTES, VERSION};
use vortex::session::VortexSession;

use crate::error::{OrDamaged, guarded, too_new};
use crate::layout::{Chunks, Part, columns_of, dictionary_starts};
use crate::types::ColumnType;

/// A multiple of the chunks that writers make, so that few chunks lie in two groups.
const GROUP_ROWS: usize = 1 << 20;

/// A few bytes can claim any number of rows, and each row group takes some memory.
const MAX_ROWS: u64 = 1 << 40;

/// The postscript is never longer, and the rest of the footer seldom is.
const TAIL_BYTES: u64 = 64 << 10;

/// About how much larger a layout tree is in memory than as stored.
const PARSED_GROWTH: usize = 8;

/// Lets unknown layouts, statistics and extension types through, so that only a query that needs one fails.
static LENIENT: LazyLock<VortexSession> = LazyLock::new(|| {
    let session = VortexSession::default();
    session.allow_unknown();
    session
});

pub(crate) struct Footer {
    pub(crate) stored: vortex::file::Footer,
    pub(crate) schema: SchemaRef,
    pub(crate) columns: Vec<Column>,
    /// The number of rows in each row group.
    pub(crate) group_rows: Vec<usize>,
    /// The first row of each, and then the file's length.
    starts: Vec<usize>,
}

pub(crate) struct Column {
    pub(crate) kind: ColumnType,
    pub(crate) part: Part,
    chunks: OnceLock<Result<Chunks>>,
}

impl Column {
    /// Its chunks, listed when they are first wanted.
    pub(crate) fn chunks(&self) -> Result<&Chunks> {
        self.chunks.get_or_init(|| guarded(|| Chunks::of(&self.part))).as_ref().map_err(Clone::clone)
    }
}

impl Footer {
    pub(crate) fn of(source: &Source, context: &Context) -> Result<Arc<Self>> {
        context.cache.get_or_load(vec![source.identity().clone()], &[], || {
            let footer = guarded(|| Self::new(read(source, context)?))?;
            let parsed = footer.stored.approx_byte_size().unwrap_or(0) * PARSED_GROWTH;
            let bytes = parsed + 2 * size_of_val(&footer.starts[..]);
            Ok((footer, bytes))
        })
    }

    fn new(stored: vortex::file::Footer) -> Result<Self> {
        if stored.row_count() > MAX_ROWS {
            return Err(Error::unsupported(format!("it claims more than {MAX_ROWS} rows")));
        }
        let rows = stored.row_count() as usize;
        let mut starts: Vec<usize> = (0..rows).step_by(GROUP_ROWS).chain([rows]).collect();
        let mut columns = Vec::new();
        for (name, dtype, part) in columns_of(stored.layout())? {
            dictionary_starts(&part.layout, 0, &mut starts)?;
            columns.push(Column { kind: ColumnType::new(&name, &dtype), part, chunks: OnceLock::new() });
        }
        starts.retain(|&start| start <= rows);
        starts.sort_unstable();
        starts.dedup();
        let group_rows = starts.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(|column| column.kind.field.clone()))));
        Ok(Self { stored, schema, columns, group_rows, starts })
    }

    /// A row group's rows, within the file.
    pub(crate) fn rows(&self, group: usize) -> Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }
}

fn read(source: &Source, context: &Context) -> Result<vortex::file::Footer> {
    let size = source.size();
    let tail = source.read(size.saturating_sub(TAIL_BYTES)..size, context)?;
    let Some(end) = tail.last_chunk::<EOF_SIZE>().filter(|end| end.ends_with(&MAGIC_BYTES)) else {
        return Err(Error::damaged("it is not a Vortex file, or its end is cut off"));
    };
    let version = u16::from_le_bytes([end[0], end[1]]);
    if version > VERSION {
        return Err(too_new(format_args!("version {version} of the file format")));
    }
    let mut parser = vortex::file::Footer::deserializer(ByteBuffer::copy_from(tail), LENIENT.clone()).with_size(size);
    let footer = loop {
        match parser.deserialize().or_damaged()? {
            DeserializeStep::NeedMoreData { offset, len } => {
                parser.prefix_data(source.read(offset..offset + len as u64, context)?.into());
            }
            DeserializeStep::NeedFileSize => return Err(Error::internal("the footer's parser lacks the file's size")),
            DeserializeStep::Done(footer) => break footer,
        }
    };
    for segment in footer.segment_map().iter() {
        source.range(segment.offset.try_into().unwrap_or(-1), segment.length.into())?;
    }
    Ok(footer)
}
