//! An Avro object container file: a header, then blocks of records that each end in a marker.
//!
//! Nothing marks the last block, so a file cut between two blocks looks whole. Callers settle that
//! from [`Ending`] and what the table says of the file.

use std::sync::Arc;

use nilas_scan::{Context, Error, Result};

use super::codec::Codec;
use super::{Cursor, Node, Quota};
use crate::MAX_METADATA_BYTES;

const MARKER_BYTES: usize = 16;

/// A file whose header has been read.
pub(crate) struct Container<'a> {
    properties: Vec<(&'a [u8], &'a [u8])>,
    marker: &'a [u8],
    blocks: Cursor<'a>,
}

/// What was seen of a file's blocks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Ending {
    pub(crate) records: u64,
    /// The decompressed size of the last block, if there is one.
    pub(crate) last_block: Option<usize>,
    /// Whether a block held bytes beyond the records that it counts.
    pub(crate) spare_bytes: bool,
}

impl<'a> Container<'a> {
    pub(crate) fn new(file: &'a [u8]) -> Result<Self> {
        let mut cursor = match file.split_first_chunk() {
            Some((b"Obj\x01", rest)) => Cursor(rest),
            Some((b"AGS1", _)) => return Err(Error::unsupported("it is encrypted, and encryption is not supported")),
            _ => return Err(Error::damaged("it is not an Avro file")),
        };
        let mut properties = Vec::new();
        cursor.items(|cursor| {
            properties.push((cursor.bytes()?, cursor.bytes()?));
            Ok(())
        })?;
        Ok(Self { properties, marker: cursor.take(MARKER_BYTES)?, blocks: cursor })
    }

    pub(crate) fn property(&self, name: &str) -> Option<&'a [u8]> {
        self.properties.iter().find(|(key, _)| *key == name.as_bytes()).map(|&(_, value)| value)
    }

    /// The records' schema, compiled once for all files that spell it alike.
    pub(crate) fn schema(&self, names: &[(&str, i32)], context: &Context) -> Result<Arc<Node>> {
        let text = self.property("avro.schema").ok_or_else(|| Error::damaged("its Avro header has no schema"))?;
        // The first name tells one reader's list of names from another's.
        let variant = [names.first().map_or("", |(name, _)| name).as_bytes(), text].concat();
        context.cache.get_or_load(Vec::new(), &variant, || Ok((Node::parse(text, names)?, text.len())))
    }

    /// Calls `record` at the start of each record. It must read the record, or fail.
    pub(crate) fn records(mut self, mut record: impl FnMut(&mut Cursor) -> Result<()>) -> Result<Ending> {
        let mut codec = Codec::named(self.property("avro.codec").unwrap_or_default())?;
        let (mut ending, mut buffer, mut allowance) = (Ending::default(), Vec::new(), MAX_METADATA_BYTES);
        let mut quota = Quota::of("records");
        while !self.blocks.0.is_empty() {
            let (count, block) = (self.blocks.long()?, self.blocks.bytes()?);
            if self.blocks.take(MARKER_BYTES)? != self.marker {
                return Err(Error::damaged("an Avro block does not end in the file's marker"));
            }
            if count == 0 && block.is_empty() {
                continue;
            }
            let mut cursor = Cursor(codec.expand(block, &mut buffer, allowance)?);
            let size = cursor.0.len();
            if !(0..=size as i64).contains(&count) {
                return Err(Error::damaged(format!("an Avro block of {size} bytes claims {count} records")));
            }
            quota.take(count as u64)?;
            (0..count).try_for_each(|_| record(&mut cursor))?;
            allowance = allowance.saturating_sub(size);
            ending.records += count as u64;
            ending.last_block = Some(size);
            ending.spare_bytes |= !cursor.0.is_empty();
        }
        Ok(ending)
    }
}
