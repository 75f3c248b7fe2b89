//! Collects deleted positions, and writes them as position delete files or as deletion vectors.
//!
//! Either way a data file gets one that holds all its deleted positions, earlier ones too, so they never pile up.

mod positions;
mod vectors;

use std::collections::HashMap;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use nilas_iceberg::inventory::{ContentFile, ListedFile};
use nilas_kernels::RowMask;
use parking_lot::Mutex;
use roaring::RoaringTreemap;

use crate::metadata::Document;
use crate::workspace::Workspace;
use crate::{Error, Result};

/// The positions of one container of a bitmap.
const SPAN_ROWS: u64 = 1 << 16;

/// Takes the deleted rows of one statement, from any number of threads.
#[derive(Debug, Default)]
pub struct DeleteWriter(Mutex<Positions>);

/// Deleted rows: by the recorded path of a data file, their positions in it.
#[derive(Debug, Default)]
pub struct Positions(pub(crate) HashMap<String, RoaringTreemap>);

impl Positions {
    /// How many there are.
    pub fn rows(&self) -> u64 {
        self.0.values().map(RoaringTreemap::len).sum()
    }
}

impl DeleteWriter {
    /// Takes the `_file` and `_pos` of some rows, in any order. It counts those that it had been given before.
    pub fn delete(&self, files: &dyn Array, positions: &dyn Array) -> Result<u64> {
        let (files, positions) = (cast(files, &DataType::Utf8View)?, cast(positions, &DataType::Int64)?);
        let (files, positions) = (files.as_string_view(), positions.as_primitive::<Int64Type>());
        if files.len() != positions.len() || files.null_count() + positions.null_count() != 0 {
            return Err(Error::internal("a deleted row has no file or no position"));
        }
        let (mut all, mut repeats, mut start) = (self.0.lock(), 0, 0);
        while start < files.len() {
            let (path, views) = (files.value(start), files.views());
            let is_same = |row: &usize| views[*row] == views[start] || files.value(*row) == path;
            let end = start + (start..files.len()).take_while(is_same).count();
            let mut add = |bitmap: &mut RoaringTreemap| {
                let run = positions.values()[start..end].iter();
                repeats += run.filter(|&&position| !bitmap.insert(position as u64)).count() as u64;
            };
            match all.0.get_mut(path) {
                Some(bitmap) => add(bitmap),
                None => add(all.0.entry(path.to_owned()).or_default()),
            }
            start = end;
        }
        Ok(repeats)
    }

    /// All that it was given.
    pub fn finish(&self) -> Positions {
        std::mem::take(&mut self.0.lock())
    }
}

/// The positions that are deleted from a data file so far.
pub(crate) fn earlier(file: &ListedFile) -> Result<RoaringTreemap> {
    let (mut bitmap, rows) = (RoaringTreemap::new(), file.rows()?);
    let Some(set) = file.deleted_positions()? else { return Ok(bitmap) };
    for start in (0..rows).step_by(SPAN_ROWS as usize) {
        let mut mask = RowMask::filled(SPAN_ROWS.min(rows - start) as usize, true);
        set.clear_deleted(start, &mut mask);
        mask.invert();
        mask.bits().for_each_set(|row| {
            bitmap.insert(start + row as u64);
        });
    }
    Ok(bitmap)
}

/// Writes all the deleted positions of each data file, in the form that the table's version has.
pub(crate) fn write(
    table: &Document,
    workspace: &Workspace,
    deleted: Vec<(ListedFile, RoaringTreemap)>,
) -> Result<Vec<ContentFile>> {
    match table.version() {
        _ if deleted.is_empty() => Ok(Vec::new()),
        3.. => vectors::write(table, workspace, deleted),
        _ => positions::write(table, workspace, deleted),
    }
}
