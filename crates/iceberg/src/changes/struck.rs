//! Reads, of a data file that two snapshots share, the rows that only the other snapshot's deletes remove.
//!
//! The rows that are live there are handed to the scan as deleted positions. So the scan decodes only the struck
//! rows, and skips the row groups and pages that have none.

use std::sync::Arc;

use arrow::datatypes::Schema;
use nilas_kernels::{PositionSet, PositionSetBuilder, RowMask};
use nilas_scan::{
    Binding, ColumnReader, Counter, Deletes, EqualityDeletes, Error, FileReader, FileTask, Narrowed, Result, Summary,
    repeat,
};

use super::pair::Pair;
use crate::binding::Binder;
use crate::metadata::Field;
use crate::plan::File;
use crate::task::Task;

/// Long enough to hide the cost of a call, and short enough that a span of keys stays in cache.
const SPAN_ROWS: usize = 1 << 14;

/// Each row takes a bit. No writer comes near this, so a footer that claims more must not decide what is allocated.
const MAX_ROWS: u64 = 1 << 32;

pub(super) struct Struck {
    pair: Arc<Pair>,
    file: File,
    /// The file as `here` has it.
    task: Task,
    by_position: bool,
}

impl Struck {
    /// The task, unless no delete that only `there` has can reach the file.
    pub(super) fn if_reached(pair: &Arc<Pair>, file: File) -> Result<Option<Self>> {
        let (new, there) = (pair.new_deletes()?, &pair.there);
        let by_position = new.may_have_positions(there, &file)?;
        let (sets, pruned) = new.equality(there, &file)?;
        there.context.count(Counter::KeyIndexesPruned, pruned);
        let task = || Self { task: Task::new(pair.here.clone(), file.clone()), pair: pair.clone(), file, by_position };
        Ok((by_position || !sets.is_empty()).then(task))
    }

    /// The positions that neither the position deletes of `there` nor its new equality deletes remove.
    fn spared(&self, reader: &dyn FileReader) -> Result<PositionSet> {
        let (there, stored, sequence) = (&self.pair.there, reader.schema().fields(), self.file.sequence()?);
        // All of them, since a vector overrides delete files whichever is the new one.
        let index = if self.by_position { there.deletes_for(&self.file)? } else { None };
        let by_position = index.map(|index| index.positions(there, &self.file)).transpose()?.unwrap_or_default();
        let (sets, _) = self.pair.new_deletes()?.equality(there, &self.file)?;
        let binder = Binder { table: &there.table, data: Some(&self.file) };
        let (mut spared, mut positions, mut first) = (PositionSetBuilder::default(), Vec::new(), 0);
        for (group, &rows) in reader.row_groups().iter().enumerate() {
            let summary = |column: &Field| match binder.key(stored, &[column]) {
                Ok(Binding::Stored(at, adapter)) if adapter.keeps_values() => reader.summary(group, at),
                _ => Summary::UNKNOWN,
            };
            let mut by_key = Deletes::default();
            for set in &sets {
                match set.misses_rows(there, sequence, summary) {
                    true => there.context.count(Counter::KeyIndexesPruned, 1),
                    false => set.add_to(&mut by_key, there, set.bind(&binder, stored)?, sequence)?,
                }
            }
            let keys = by_key.equality.iter().flat_map(|deletes| &deletes.keys);
            let _held = reader.prefetch(group, &crate::deletes::stored_columns(keys)).started(&there.context);
            let probes = by_key.equality.iter().map(|deletes| Probe::new(deletes, reader, group));
            let mut probes = probes.collect::<Result<Vec<_>>>()?;
            for start in (0..rows).step_by(SPAN_ROWS) {
                let (mut mask, at) = (RowMask::filled(SPAN_ROWS.min(rows - start), true), first + start as u64);
                by_position.positions.iter().for_each(|deleted| deleted.clear_deleted(at, &mut mask));
                probes.iter_mut().try_for_each(|probe| probe.clear_deleted(start, &mut mask))?;
                positions.clear();
                mask.bits().for_each_set(|row| positions.push(at + row as u64));
                spared.extend(&positions);
            }
            first += rows as u64;
        }
        Ok(spared.finish())
    }
}

/// Looks up the keys of one row group in one index.
struct Probe<'a> {
    deletes: &'a EqualityDeletes,
    /// One for each key that is stored.
    readers: Vec<Box<dyn ColumnReader>>,
}

impl<'a> Probe<'a> {
    fn new(deletes: &'a EqualityDeletes, file: &dyn FileReader, group: usize) -> Result<Self> {
        let readers = deletes.keys.iter().filter_map(|key| match key {
            Binding::Stored(column, _) => Some(file.column(group, *column)),
            Binding::Constant(_) => None,
        });
        Ok(Self { deletes, readers: readers.collect::<Result<_>>()? })
    }

    fn clear_deleted(&mut self, start: usize, mask: &mut RowMask) -> Result<()> {
        let mut readers = self.readers.iter_mut();
        let keys = self.deletes.keys.iter().map(|key| match key {
            Binding::Constant(value) => repeat(value, mask.count()),
            Binding::Stored(_, adapter) => {
                let reader = readers.next().ok_or_else(|| Error::internal("a key column has no reader"))?;
                adapter.apply(reader.read(start, mask)?)
            }
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;
        mask.refine(self.deletes.index.survivors(&keys, self.deletes.sequence).map_err(Error::internal)?.bits());
        Ok(())
    }
}

impl Narrowed for Struck {
    fn whole(&self) -> &dyn FileTask {
        &self.task
    }

    fn live_rows(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn is_mostly_deleted(&self) -> bool {
        true
    }

    fn deletes(&self, stored: &Schema) -> Result<Deletes> {
        let context = &self.pair.here.context;
        let reader = self.format()?.open(self.path(), context)?;
        let rows = reader.row_groups().iter().fold(0u64, |sum, &rows| sum.saturating_add(rows as u64));
        if rows > MAX_ROWS {
            let why = format!("changes are not found in a file of more than {MAX_ROWS} rows");
            return Err(Error::unsupported(why).in_file(self.path()));
        }
        let mut deletes = self.task.deletes(stored)?;
        deletes
            .reservations
            .push(Arc::new(context.memory.reserve((rows / 8) as usize, "the unchanged rows of a file")?));
        let spared = self.spared(&*reader)?;
        let skipped = deletes.positions.as_deref().map(|deleted| PositionSet::union(&[deleted, &spared]));
        Ok(Deletes { positions: Some(Arc::new(skipped.unwrap_or(spared))), ..deletes })
    }
}
