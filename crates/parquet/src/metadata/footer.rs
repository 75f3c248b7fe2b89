//! Finds and parses a file's footer, keeping only what a scan uses.

use std::sync::Arc;

use nilas_scan::{Error, Result};

use super::Chunk;
use super::schema::FileSchema;
use super::writer::Faults;
use crate::input::Input;
use crate::thrift::Thrift;

/// The footer's length and the magic bytes.
const TAIL_BYTES: u64 = 8;

/// Far above any real footer, and low enough to refuse a damaged length quickly.
const MAX_FOOTER_BYTES: u64 = 512 << 20;

/// No writer comes near this many rows in a file, and sums of such counts cannot overflow.
const MAX_ROWS: usize = 1 << 40;

/// `ColumnOrder.TYPE_ORDER`: bounds follow the order of the column's logical type.
const TYPE_ORDER: i64 = 1;

pub(crate) struct Footer {
    pub(crate) schema: Arc<FileSchema>,
    /// The rows of each row group.
    pub(crate) rows: Vec<usize>,
    /// The chunk of each leaf column, row group by row group.
    chunks: Vec<Chunk>,
    /// The bytes of the chunks' bounds, end to end.
    pub(super) bounds: Vec<u8>,
    /// For each leaf column, whether the file declares the order of its bounds.
    pub(super) ordered: Vec<bool>,
    pub(super) faults: Faults,
}

impl Footer {
    /// The file's footer, from the cache if it is there.
    pub(crate) fn of(input: &Input) -> Result<Arc<Self>> {
        input.context.cache.get_or_load(vec![input.source.identity().clone()], &[], || {
            let footer = Self::read(input)?;
            let size = size_of::<Self>() + size_of_val(&footer.chunks[..]) + size_of_val(&footer.rows[..]);
            let size = size + footer.bounds.len() + footer.ordered.len();
            Ok((footer, size))
        })
    }

    pub(crate) fn chunk(&self, group: usize, leaf: usize) -> &Chunk {
        &self.chunks[group * self.schema.parquet.num_columns() + leaf]
    }

    fn read(input: &Input) -> Result<Self> {
        let not_parquet =
            || Error::damaged("it does not end as a Parquet file does, so it is cut short or of another kind");
        let end = input.source.size().checked_sub(TAIL_BYTES).ok_or_else(not_parquet)?;
        let len = match *input.read(end..end + TAIL_BYTES)? {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => u64::from(u32::from_le_bytes([a, b, c, d])),
            [.., b'P', b'A', b'R', b'E'] => return Err(Error::unsupported("it is encrypted")),
            _ => return Err(not_parquet()),
        };
        let start = end.checked_sub(len).ok_or_else(|| Error::damaged("its footer is longer than the file"))?;
        if len > MAX_FOOTER_BYTES {
            return Err(Error::unsupported(format!("its footer is larger than {} MiB", MAX_FOOTER_BYTES >> 20)));
        }
        Self::parse(&input.read(start..end)?, input).map_err(|error| error.at("footer"))
    }

    fn parse(bytes: &[u8], input: &Input) -> Result<Self> {
        let (mut schema, mut groups, mut chunks, mut bounds) = (None, None, Vec::new(), Vec::new());
        let (mut ordered, mut faults, mut claimed_rows) = (Vec::new(), Faults::default(), 0);
        Thrift::new(bytes).fields(|thrift, id| {
            match id {
                2 => {
                    let start = thrift.position();
                    thrift.each(|_| Ok(()))?;
                    schema = Some(FileSchema::of(&bytes[start..thrift.position()], &input.context.cache)?);
                }
                3 => claimed_rows = thrift.int()?,
                4 => groups = Some(thrift.list(|thrift| row_group(thrift, &mut chunks, &mut bounds))?),
                6 => faults = Faults::of(thrift.binary()?),
                7 => ordered = thrift.list(|thrift| Ok(thrift.variant()? == TYPE_ORDER))?,
                _ => {}
            }
            Ok(())
        })?;
        let (schema, groups) = schema.zip(groups).ok_or_else(|| Error::damaged("it lacks a schema or row groups"))?;
        let leaves = schema.parquet.num_columns();
        if groups.iter().any(|&(_, columns)| columns != leaves) || chunks.len() != groups.len() * leaves {
            return Err(Error::damaged("a row group does not have the schema's columns"));
        }
        let rows: Vec<usize> = groups.into_iter().map(|(rows, _)| rows).collect();
        let total = rows.iter().fold(0usize, |total, &rows| total.saturating_add(rows));
        // Some writers leave the file's own count at zero.
        if total > MAX_ROWS || (claimed_rows != 0 && claimed_rows != total as i64) {
            return Err(Error::damaged(format!("its row groups have {total} rows, but it claims {claimed_rows}")));
        }
        if ordered.len() != leaves {
            ordered = vec![false; leaves];
        }
        chunks.shrink_to_fit();
        bounds.shrink_to_fit();
        Ok(Self { schema, rows, chunks, bounds, ordered, faults })
    }
}

/// Appends a row group's chunks, and returns the number of its rows and of those chunks.
fn row_group(thrift: &mut Thrift, chunks: &mut Vec<Chunk>, bounds: &mut Vec<u8>) -> Result<(usize, usize)> {
    let (mut rows, before) = (None, chunks.len());
    thrift.fields(|thrift, id| match id {
        1 => thrift.each(|thrift| Chunk::parse(thrift, bounds).map(|chunk| chunks.push(chunk))),
        3 => thrift.int().map(|count| rows = usize::try_from(count).ok()),
        _ => Ok(()),
    })?;
    Ok((rows.ok_or_else(|| Error::damaged("a row group has no row count"))?, chunks.len() - before))
}
