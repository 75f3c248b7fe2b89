//! An open data file: where each wanted column comes from, and its deletes once they are needed.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use arrow::array::StringViewArray;

use super::Scan;
use super::foresee::Foreseen;
use crate::dictionary::Walks;
use crate::{Binding, Deletes, Error, FileReader, FileTask, Hidden, Lineage, Result, Source, Summary, Value};

/// Where a column's values come from.
pub(super) enum Input {
    Bound(Binding),
    Pos,
    Deleted,
    Lineage(Lineage),
}

pub(super) struct OpenFile {
    pub(super) task: Box<dyn FileTask>,
    pub(super) reader: Arc<dyn FileReader>,
    /// The columns that the scan returns or filters on, in order of their number.
    inputs: Vec<(usize, Input)>,
    /// The position in the file of each row group's first row.
    first_rows: Vec<u64>,
    deletes: OnceLock<Result<Deletes>>,
    pub(super) walks: Walks,
    _foreseen: Foreseen,
}

impl OpenFile {
    /// Opens a file whose rows are scanned next.
    pub(super) fn open_to_scan(task: Box<dyn FileTask>, scan: &Scan) -> Result<Self> {
        let foreseen = Foreseen::new(&*task, scan);
        Ok(Self { _foreseen: foreseen, ..Self::open(task, scan)? })
    }

    pub(super) fn open(task: Box<dyn FileTask>, scan: &Scan) -> Result<Self> {
        let request = &scan.request;
        let format = task.format()?;
        let _asked = Source::expect_footer(task.path(), task.bytes(), &scan.context);
        let reader = format.open(task.path(), &scan.context)?;
        let held = reader.row_groups().iter().fold(0u64, |sum, &rows| sum.saturating_add(rows as u64));
        if let Some(recorded) = task.rows().filter(|&recorded| recorded != held) {
            let why = format!("it holds {held} rows, but its table records {recorded}");
            return Err(Error::damaged(why).in_file(task.path()));
        }
        let mut columns = request.projection.clone();
        columns.extend(request.filters.iter().flat_map(|filter| &filter.columns));
        columns.extend(request.table.ranges().iter().flat_map(|ranges| ranges.keys()).map(|key| key.column));
        columns.sort_unstable();
        columns.dedup();
        let own = request.table.schema().fields().len();
        let input = |column: usize| -> Result<Input> {
            Ok(match column.checked_sub(own).map(|hidden| request.hidden[hidden]) {
                None => Input::Bound(task.bind(reader.schema(), column)?),
                Some(Hidden::File) => {
                    Input::Bound(Binding::Constant(Arc::new(StringViewArray::from(vec![task.recorded_path()]))))
                }
                Some(Hidden::Pos) => Input::Pos,
                Some(Hidden::Deleted) => Input::Deleted,
                Some(hidden @ (Hidden::RowId | Hidden::LastUpdated)) => {
                    Input::Lineage(task.lineage(reader.schema(), hidden)?)
                }
            })
        };
        let inputs = columns.into_iter().map(|column| Ok((column, input(column)?))).collect::<Result<_>>();
        let inputs = inputs.map_err(|error| error.in_file(task.path()))?;
        let first_rows = reader
            .row_groups()
            .iter()
            .scan(0, |next, &rows| Some(std::mem::replace(next, *next + rows as u64)))
            .collect();
        let (deletes, walks) = Default::default();
        Ok(Self { task, reader, inputs, first_rows, deletes, walks, _foreseen: Foreseen::default() })
    }

    /// The row groups to scan, each with its number of rows.
    pub(super) fn row_groups(&self) -> impl Iterator<Item = (usize, &usize)> {
        let is_wanted = |group| self.task.only_row_groups().is_none_or(|only| only.binary_search(&group).is_ok());
        self.reader.row_groups().iter().enumerate().filter(move |&(group, rows)| *rows != 0 && is_wanted(group))
    }

    /// The input of a column that the scan returns or filters on.
    pub(super) fn input(&self, column: usize) -> Option<&Input> {
        self.inputs.binary_search_by_key(&column, |(column, _)| *column).ok().map(|found| &self.inputs[found].1)
    }

    /// The stored column behind `column`, if what metadata says of it holds for `column` too.
    pub(super) fn stored_as_is(&self, column: usize) -> Option<usize> {
        match self.input(column)? {
            Input::Bound(Binding::Stored(stored, adapter)) if adapter.keeps_values() => Some(*stored),
            _ => None,
        }
    }

    /// The bytes that the wanted columns take in a row group.
    pub(super) fn wanted_bytes(&self, group: usize) -> u64 {
        let bytes = |(_, input): &(usize, Input)| match input {
            Input::Bound(Binding::Stored(stored, _)) => self.reader.stored_bytes(group, *stored),
            _ => 0,
        };
        self.inputs.iter().map(bytes).fold(0, u64::saturating_add)
    }

    /// The stored columns that `columns` are read from, in order.
    pub(super) fn stored_columns(&self, columns: impl Iterator<Item = usize>) -> Vec<usize> {
        let stored = columns.filter_map(|column| match self.input(column)? {
            Input::Bound(Binding::Stored(stored, _)) => Some(*stored),
            Input::Lineage(lineage) => lineage.stored,
            _ => None,
        });
        Vec::from_iter(BTreeSet::from_iter(stored))
    }

    /// Those that the keys of its equality deletes are read from.
    pub(super) fn key_columns(&self) -> Result<Vec<usize>> {
        let keys = self.deletes()?.equality.iter().flat_map(|deletes| &deletes.keys);
        let stored = keys.filter_map(|key| if let Binding::Stored(stored, _) = key { Some(*stored) } else { None });
        Ok(Vec::from_iter(BTreeSet::from_iter(stored)))
    }

    pub(super) fn summary(&self, group: usize, column: usize) -> Summary {
        match (self.stored_as_is(column), self.input(column)) {
            (Some(stored), _) => self.reader.summary(group, stored),
            (_, Some(Input::Bound(Binding::Constant(value)))) => Summary::constant(value),
            (_, Some(Input::Pos)) => {
                let first = i128::from(self.first_row(group));
                let last = first + self.reader.row_groups()[group] as i128 - 1;
                Summary {
                    low: Some(Value::Int(first)),
                    high: Some(Value::Int(last)),
                    may_have_null: false,
                    ..Summary::UNKNOWN
                }
            }
            _ => Summary::UNKNOWN,
        }
    }

    /// Whether the file has a declared range that the row group's bounds do not prove its rows to lie in.
    pub(super) fn may_leave_range(&self, group: usize) -> bool {
        self.task.range().is_some_and(|(all, own)| !all.proves(own, |column| self.summary(group, column)))
    }

    pub(super) fn first_row(&self, group: usize) -> u64 {
        self.first_rows[group]
    }

    /// Loaded by the first row group that is not ruled out.
    pub(super) fn deletes(&self) -> Result<&Deletes> {
        self.deletes.get_or_init(|| self.task.deletes(self.reader.schema())).as_ref().map_err(Clone::clone)
    }
}
