//! Collects a metadata table's columns in order, and makes only those that are wanted.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::concat;
use arrow::datatypes::{Field, FieldRef, Schema};
use nilas_scan::{Error, Result, Value};

use crate::literal;
use crate::metadata::Primitive;

pub(super) struct Columns {
    wanted: Option<Arc<[usize]>>,
    made: Vec<Option<(&'static str, ArrayRef)>>,
    rows: usize,
}

impl Columns {
    pub(super) fn all() -> Self {
        Self { wanted: None, made: Vec::new(), rows: 0 }
    }

    pub(super) fn only(projection: Arc<[usize]>) -> Self {
        Self { wanted: Some(projection), ..Self::all() }
    }

    /// Adds the next column, which `make` makes from the rows if it is wanted.
    pub(super) fn add<'a, R>(
        &mut self,
        name: &'static str,
        rows: &'a [R],
        make: impl FnOnce(&'a [R]) -> Result<ArrayRef>,
    ) -> Result<()> {
        let is_wanted = self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&self.made.len()));
        self.made.push(is_wanted.then(|| make(rows)).transpose()?.map(|array| (name, array)));
        self.rows = rows.len();
        Ok(())
    }

    pub(super) fn finish(self) -> Result<RecordBatch> {
        let wanted = self.wanted.unwrap_or_else(|| (0..self.made.len()).collect());
        let columns = wanted.iter().map(|&column| self.made.get(column).cloned().flatten());
        let columns = columns.collect::<Option<Vec<_>>>().ok_or_else(|| Error::internal("a column was not made"))?;
        let (fields, arrays) = with_fields(columns);
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options).map_err(Error::internal)
    }
}

fn with_fields(columns: Vec<(impl Into<String>, ArrayRef)>) -> (Vec<FieldRef>, Vec<ArrayRef>) {
    columns.into_iter().map(|(name, array)| (field(name, &array, true), array)).unzip()
}

fn field(name: impl Into<String>, array: &ArrayRef, nullable: bool) -> FieldRef {
    Arc::new(Field::new(name, array.data_type().clone(), nullable))
}

/// Makes a column of type `A` from one value of each row.
fn each<'a, R: 'a, V, A: Array + FromIterator<Option<V>> + 'static>(
    value: impl Fn(&'a R) -> Option<V>,
) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    |rows| Ok(Arc::new(rows.iter().map(value).collect::<A>()))
}

pub(super) fn longs<'a, R: 'a, V: TryInto<i64>>(
    value: impl Fn(&'a R) -> Option<V>,
) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    each::<R, i64, Int64Array>(move |row| value(row)?.try_into().ok())
}

pub(super) fn ints<'a, R: 'a, V: TryInto<i32>>(
    value: impl Fn(&'a R) -> Option<V>,
) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    each::<R, i32, Int32Array>(move |row| value(row)?.try_into().ok())
}

pub(super) fn flags<'a, R: 'a>(value: impl Fn(&'a R) -> Option<bool>) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    each::<R, bool, BooleanArray>(value)
}

pub(super) fn texts<'a, R: 'a, V: AsRef<str>>(
    value: impl Fn(&'a R) -> Option<V>,
) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    each::<R, V, StringViewArray>(value)
}

pub(super) fn binaries<'a, R: 'a>(
    value: impl Fn(&'a R) -> Option<&'a [u8]>,
) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    each::<R, &[u8], BinaryViewArray>(value)
}

/// Timestamps with a zone, from milliseconds.
pub(super) fn times<'a, R: 'a>(value: impl Fn(&'a R) -> Option<i64>) -> impl FnOnce(&'a [R]) -> Result<ArrayRef> {
    move |rows| {
        let micros: TimestampMicrosecondArray = rows.iter().map(|row| value(row)?.checked_mul(1_000)).collect();
        Ok(Arc::new(micros.with_timezone("UTC")))
    }
}

/// Values of an Iceberg type. One that is not of the type is NULL.
pub(super) fn typed(kind: Primitive, values: impl Iterator<Item = Option<Value>>) -> Result<ArrayRef> {
    let null = new_null_array(&kind.data_type(), 1);
    let one = |value: Option<Value>| value.and_then(|value| literal::to_array(kind, &value));
    let arrays: Vec<_> = values.map(|value| one(value).unwrap_or_else(|| null.clone())).collect();
    let none = null.slice(0, 0);
    Ok(concat(&arrays.iter().chain([&none]).map(AsRef::as_ref).collect::<Vec<_>>())?)
}

pub(super) fn structs(columns: Vec<(impl Into<String>, ArrayRef)>, rows: usize) -> Result<ArrayRef> {
    let (fields, arrays) = with_fields(columns);
    Ok(Arc::new(StructArray::try_new_with_length(fields.into(), arrays, None, rows)?))
}

/// The items of a list or a map in each row, laid end to end.
pub(super) struct Nested<T> {
    pub(super) items: Vec<T>,
    lengths: Vec<Option<usize>>,
}

impl<T, I: IntoIterator<Item = T>> FromIterator<Option<I>> for Nested<T> {
    fn from_iter<Rows: IntoIterator<Item = Option<I>>>(rows: Rows) -> Self {
        let mut items = Vec::new();
        let mut append = |row: I| {
            let before = items.len();
            items.extend(row);
            items.len() - before
        };
        let lengths = rows.into_iter().map(|row| row.map(&mut append)).collect();
        Self { items, lengths }
    }
}

impl<T> Nested<T> {
    /// The lists, given a column of the items.
    pub(super) fn lists(&self, items: ArrayRef) -> Result<ArrayRef> {
        let (offsets, nulls) = self.layout();
        Ok(Arc::new(ListArray::try_new(field("element", &items, true), offsets, items, nulls)?))
    }

    /// The maps, given a column of the items' keys and one of their values.
    pub(super) fn maps(&self, keys: ArrayRef, values: ArrayRef) -> Result<ArrayRef> {
        let fields = vec![field("key", &keys, false), field("value", &values, true)];
        let entries = StructArray::try_new(fields.into(), vec![keys, values], None)?;
        let (offsets, nulls) = self.layout();
        let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
        Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, false)?))
    }

    fn layout(&self) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
        let offsets = OffsetBuffer::from_lengths(self.lengths.iter().map(|length| length.unwrap_or(0)));
        (offsets, Some(self.lengths.iter().map(Option::is_some).collect()))
    }
}
