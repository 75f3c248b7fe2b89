//! Reads a deletion vector by the offset and size in its manifest entry.
//!
//! The blob is a big-endian length, a magic number, a portable roaring bitmap, and a big-endian
//! CRC-32 of the magic and the bitmap. The Puffin footer is not read: some writers leave it out.

use std::sync::Arc;

use nilas_kernels::PositionSet;
use nilas_scan::{Counter, Error, Result, Source};

use super::DeleteFile;
use crate::manifest::Format;
use crate::plan::Plan;

/// What the bitmap of a deletion vector follows.
pub const VECTOR_MAGIC: [u8; 4] = [0xd1, 0xd3, 0x39, 0x64];

pub(super) fn load(plan: &Plan, vector: &DeleteFile) -> Result<Arc<PositionSet>> {
    let (path, entry, context) = (vector.path(plan, Format::Puffin)?, vector.file.entry(), &plan.context);
    let place = entry.details.as_ref().and_then(|details| details.offset.zip(details.size));
    let unplaced = || Error::damaged("a deletion vector has no offset or size").in_file(&vector.file.open.path);
    let (offset, size) = place.ok_or_else(unplaced)?;
    let damaged = |why| Error::damaged(format!("the deletion vector at offset {offset}: {why}")).in_file(&path);
    let variant = [offset.to_le_bytes(), size.to_le_bytes()];
    let set = context.cache.get_or_load(
        vec![plan.table.identity(&path, vector.bytes(), context)?],
        variant.as_flattened(),
        || {
            let source = Source::open_for(&path, offset as u64..offset.saturating_add(size) as u64, context)?;
            let range = source.range(offset, size)?;
            let _blob = context.memory.reserve(size as usize, "a deletion vector")?;
            let set = parse(&source.read(range, context)?).map_err(damaged)?;
            context.count(Counter::DeleteFilesRead, 1);
            let size = set.memory_size();
            Ok((set, size))
        },
    )?;
    match entry.rows() {
        Some(rows) if rows != set.len() => {
            Err(damaged(format!("it has {} positions, but {rows} are listed", set.len())))
        }
        _ => Ok(set),
    }
}

fn parse(blob: &[u8]) -> Result<PositionSet, String> {
    let parts = blob.split_first_chunk().and_then(|(length, rest)| Some((length, rest.split_last_chunk()?)));
    let (length, (body, checksum)) = parts.ok_or("it is too short")?;
    if u32::from_be_bytes(*length) as usize != body.len() {
        return Err("its length is not the one in the manifest".into());
    }
    let bitmap = body.strip_prefix(&VECTOR_MAGIC).ok_or("its magic number is wrong")?;
    if crc32fast::hash(body) != u32::from_be_bytes(*checksum) {
        return Err("its checksum is wrong".into());
    }
    PositionSet::from_portable(bitmap)
}
