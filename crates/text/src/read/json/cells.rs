//! The values of a piece's rows, by column, and their conversion into flat and nested arrays.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field;
use nilas_scan::{Error, Result};

use super::frames::with_specials_quoted;
use super::{each_row, walk};
use crate::read::reader::changed;
use crate::read::shape::Object;
use crate::read::values::{Kind, Mark};

/// A short `{}` takes a NULL in every field that any other object has, so a small file could ask for any memory.
const MAX_VALUES_AT_ONCE: usize = 1 << 26;

#[derive(Clone, Copy)]
struct Cell {
    row: u32,
    start: u32,
    end: u32,
}

pub(crate) struct Cells {
    text: String,
    /// The cells of each column that are not NULL, in the order of their rows.
    columns: Vec<Vec<Cell>>,
}

/// The cells of a piece, and the bytes that they take beside its text.
pub(crate) fn split(mut text: String, names: &Object, rows: usize) -> Result<(Cells, usize)> {
    if let Cow::Owned(quoted) = with_specials_quoted(&text) {
        text = quoted;
    }
    let (mut columns, mut row) = (vec![Vec::new(); names.fields.len()], 0);
    let found = each_row(&text, 1, |members, _| {
        let mut expected = 0;
        for (key, value) in members {
            let (column, start) = (names.find(key, expected).ok_or_else(changed)?, walk::offset_in(&text, value));
            if *value != "null" {
                columns[column].push(Cell { row, start: start as u32, end: (start + value.len()) as u32 });
            }
            expected = column + 1;
        }
        row += 1;
        Ok(())
    });
    if found.ok() != Some(rows) {
        return Err(changed());
    }
    let bytes = columns.iter().map(|cells| cells.capacity() * size_of::<Cell>()).sum();
    Ok((Cells { text, columns }, bytes))
}

impl Cells {
    pub(crate) fn read(&self, column: usize, rows: &[usize], kind: &Kind) -> Result<ArrayRef> {
        let cells = &self.columns[column];
        let first = cells.partition_point(|cell| Some(cell.row as usize) < rows.first().copied());
        let mut cells = cells[first..].iter().peekable();
        let value = |&row: &usize| {
            while cells.next_if(|cell| (cell.row as usize) < row).is_some() {}
            cells
                .next_if(|cell| cell.row as usize == row)
                .map(|cell| &self.text[cell.start as usize..cell.end as usize])
        };
        convert(&rows.iter().map(value).collect::<Vec<_>>(), kind)
    }
}

fn convert(values: &[Option<&str>], kind: &Kind) -> Result<ArrayRef> {
    if values.len().saturating_mul(kind.width()) > MAX_VALUES_AT_ONCE {
        return Err(Error::unsupported(format!(
            "a batch of its nested values has more than {MAX_VALUES_AT_ONCE} fields; read them as JSON text with \
             read_json(path, all_text => true)"
        )));
    }
    let nulls = || Some(values.iter().map(Option::is_some).collect::<NullBuffer>());
    match kind {
        Kind::List(element) => {
            let (mut elements, mut offsets) = (Vec::new(), vec![0]);
            for value in values {
                value.iter().try_for_each(|value| walk::elements(value, &mut elements)).map_err(|_| changed())?;
                offsets.push(elements.len() as i32);
            }
            let elements = convert(&elements.into_iter().map(not_null).collect::<Vec<_>>(), element)?;
            let field = Arc::new(Field::new_list_field(element.data_type(), true));
            Ok(Arc::new(ListArray::try_new(field, OffsetBuffer::new(offsets.into()), elements, nulls())?))
        }
        Kind::Struct(kinds) => {
            let places: HashMap<&str, _> =
                kinds.iter().enumerate().map(|(place, (name, _))| (&**name, place)).collect();
            let (mut fields, mut members) = (vec![vec![None; values.len()]; kinds.len()], Vec::new());
            for (row, value) in values.iter().enumerate().filter_map(|(row, value)| Some((row, (*value)?))) {
                walk::members(value, &mut members).map_err(|_| changed())?;
                for (key, value) in &members {
                    fields[*places.get(&**key).ok_or_else(changed)?][row] = not_null(value);
                }
            }
            let arrays = fields.into_iter().zip(kinds).map(|(values, (_, kind))| convert(&values, kind));
            Ok(Arc::new(StructArray::try_new(Kind::fields(kinds), arrays.collect::<Result<_>>()?, nulls())?))
        }
        flat => {
            let contents = values.iter().map(|value| value.map(walk::content).transpose().map_err(|_| changed()));
            flat.convert(contents.collect::<Result<Vec<_>>>()?.into_iter(), Mark::Point)
        }
    }
}

fn not_null(value: &str) -> Option<&str> {
    (value != "null").then_some(value)
}
