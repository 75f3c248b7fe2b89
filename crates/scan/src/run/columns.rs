//! The columns of one row group, whether stored, constant or hidden, read under a mask.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use arrow::datatypes::{DataType, FieldRef, Int64Type};
use nilas_kernels::RowMask;

use super::Request;
use super::coded::{self, Coded};
use super::conjunction::compact;
use super::file::{Input, OpenFile};
use crate::{
    Adapter, Binding, ColumnReader, Context, Counter, EqualityDeletes, Error, Lineage, Result, Switch, repeat,
};

pub(super) struct Columns {
    pub(super) file: Arc<OpenFile>,
    pub(super) group: usize,
    pub(super) context: Arc<Context>,
    /// One reader for each stored column in use, shared by deletes, filters and the output.
    readers: Vec<(usize, Box<dyn ColumnReader>)>,
}

impl Columns {
    pub(super) fn new(file: Arc<OpenFile>, group: usize, context: Arc<Context>) -> Self {
        Self { file, group, context, readers: Vec::new() }
    }

    pub(super) fn rows(&self) -> usize {
        self.file.reader.row_groups()[self.group]
    }

    pub(super) fn reader(&mut self, stored: usize) -> Result<&mut dyn ColumnReader> {
        let found = match self.readers.binary_search_by_key(&stored, |(column, _)| *column) {
            Ok(found) => found,
            Err(place) => {
                self.readers.insert(place, (stored, self.file.reader.column(self.group, stored)?));
                place
            }
        };
        Ok(self.readers[found].1.as_mut())
    }

    /// The values of each of `columns` at the span's set rows.
    pub(super) fn read(&mut self, columns: &[usize], start: usize, mask: &RowMask) -> Result<Vec<ArrayRef>> {
        columns.iter().map(|&column| self.read_one(column, start, mask)).collect()
    }

    fn read_one(&mut self, column: usize, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        match self.file.clone().input(column) {
            Some(Input::Bound(binding)) => self.read_bound(binding, start, mask),
            Some(Input::Pos) => Ok(Arc::new(self.positions(start, mask))),
            Some(Input::Deleted) => self.deleted(start, mask),
            Some(Input::Lineage(lineage)) => self.lineage(lineage, start, mask),
            None => Err(Error::internal("a filter reads a column that the scan did not bind")),
        }
    }

    /// The scan's output columns at the span's set rows.
    pub(super) fn read_output(&mut self, request: &Request, start: usize, mask: &RowMask) -> Result<Vec<ArrayRef>> {
        let read = |(&column, field): (&usize, &FieldRef)| match field.data_type() {
            DataType::Dictionary(..) => Ok(Arc::new(self.read_codes(column, start, mask)?) as ArrayRef),
            _ => self.read_one(column, start, mask),
        };
        request.projection.iter().zip(request.schema.fields()).map(read).collect()
    }

    fn read_codes(&mut self, column: usize, start: usize, mask: &RowMask) -> Result<Coded> {
        let stored = match self.file.clone().input(column) {
            Some(Input::Bound(Binding::Constant(value))) => return coded::constant(value, mask.count()),
            Some(Input::Bound(Binding::Stored(stored, Adapter::Same))) => {
                self.reader(*stored)?.read_codes(start, mask)?
            }
            _ => None,
        };
        self.context.count(Counter::CodesReturned, stored.as_ref().map_or(0, Array::len));
        stored.map_or_else(|| coded::one_for_each(self.read_one(column, start, mask)?), Ok)
    }

    fn read_bound(&mut self, binding: &Binding, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        match binding {
            Binding::Constant(value) => repeat(value, mask.count()),
            Binding::Stored(stored, adapter) if self.context.on(Switch::LateDecoding) => {
                adapter.apply(self.reader(*stored)?.read(start, mask)?)
            }
            Binding::Stored(stored, adapter) => {
                let all = self.reader(*stored)?.read(start, &RowMask::filled(mask.len(), true))?;
                adapter.apply(compact(&all, mask)?)
            }
        }
    }

    /// Fails unless the span's set rows lie in the file's declared range.
    pub(super) fn check_range(&mut self, start: usize, mask: &RowMask) -> Result<()> {
        let file = self.file.clone();
        let Some((ranges, own)) = file.task.range() else { return Ok(()) };
        let keys: Vec<_> = ranges.keys().iter().map(|key| key.column).collect();
        ranges.check(own, &self.read(&keys, start, mask)?).map_err(|error| error.in_file(file.task.path()))
    }

    /// Clears the span's rows that a position delete or a deletion vector removes.
    pub(super) fn clear_deleted_positions(&self, start: usize, mask: &mut RowMask) -> Result<()> {
        let Some(positions) = &self.file.deletes()?.positions else {
            return Ok(());
        };
        let first = self.file.first_row(self.group) + start as u64;
        if self.context.on(Switch::RangeDeletes) {
            self.context.count(Counter::DeleteRanges, 1);
            positions.clear_deleted(first, mask);
        } else {
            let live: RowMask =
                (first..first + mask.len() as u64).map(|position| !positions.contains(position)).collect();
            mask.intersect(0, live.bits());
        }
        Ok(())
    }

    /// Clears the span's rows whose key is deleted.
    pub(super) fn clear_deleted_keys(
        &mut self,
        deletes: &EqualityDeletes,
        start: usize,
        mask: &mut RowMask,
    ) -> Result<()> {
        let keys = deletes.keys.iter().map(|key| self.read_bound(key, start, mask)).collect::<Result<Vec<_>>>()?;
        mask.refine(deletes.index.survivors(&keys, deletes.sequence).map_err(Error::internal)?.bits());
        Ok(())
    }

    fn deleted(&mut self, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        let (mut rows, mut deleted) = (mask.clone(), RowMask::default());
        self.clear_deleted_positions(start, &mut rows)?;
        for deletes in &self.file.clone().deletes()?.equality {
            self.clear_deleted_keys(deletes, start, &mut rows)?;
        }
        rows.invert();
        deleted.push_selected(rows.bits(), mask.bits());
        Ok(Arc::new(BooleanArray::new(deleted.into_buffer(), None)))
    }

    fn positions(&self, start: usize, mask: &RowMask) -> Int64Array {
        let first = (self.file.first_row(self.group) + start as u64) as i64;
        let mut positions = Vec::with_capacity(mask.count());
        mask.bits().for_each_set(|row| positions.push(first + row as i64));
        positions.into()
    }

    fn lineage(&mut self, lineage: &Lineage, start: usize, mask: &RowMask) -> Result<ArrayRef> {
        let inherited: Int64Array =
            self.positions(start, mask).unary_opt(|position| lineage.first?.checked_add(position * lineage.step));
        let Some(stored) = lineage.stored else {
            return Ok(Arc::new(inherited));
        };
        let stored = self.reader(stored)?.read(start, mask)?;
        let stored =
            stored.as_primitive_opt::<Int64Type>().ok_or_else(|| Error::damaged("its row lineage is not in longs"))?;
        Ok(Arc::new(
            stored.iter().zip(&inherited).map(|(stored, inherited)| stored.or(inherited)).collect::<Int64Array>(),
        ))
    }
}
