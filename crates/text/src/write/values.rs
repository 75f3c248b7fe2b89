//! The text and the JSON of each value, the same in every format.
//!
//! A column's type is looked at once for each batch, which gives the function that writes its rows.

use std::fmt::Write;
use std::ops::Range;

use arrow::array::{
    Array, ArrayAccessor, ArrowPrimitiveType, AsArray, GenericListArray, MapArray, OffsetSizeTrait, RecordBatch,
    make_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowNativeType, DataType, Decimal128Type, Fields, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::temporal;

pub(super) type Written = Result<(), ArrowError>;

/// Appends the text of a row that is not NULL.
pub(super) type Writer<'a> = Box<dyn Fn(usize, &mut String) -> Written + 'a>;

/// A value that Arrow cannot print is an error, never an error's text among the data.
const ARROW_FORMAT: FormatOptions<'static> = FormatOptions::new().with_display_error(false);

/// How a value's text becomes JSON.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// It is a JSON number or boolean.
    Exact,
    /// It is a JSON number, unless it is `NaN` or infinite.
    Float,
    /// It needs quotes.
    Text,
    /// It is a JSON array or object.
    Nested,
}

/// One column of a batch, ready to print.
pub struct Values<'a> {
    nulls: Option<NullBuffer>,
    shape: Shape,
    write: Writer<'a>,
}

impl<'a> Values<'a> {
    /// The columns of `batch`.
    pub fn of_batch(batch: &'a RecordBatch) -> Result<Vec<Self>, ArrowError> {
        batch.columns().iter().map(|column| Self::of(column)).collect()
    }

    fn of(array: &'a dyn Array) -> Result<Self, ArrowError> {
        let (shape, write) = match array.data_type() {
            DataType::Int8 => integers::<Int8Type>(array),
            DataType::Int16 => integers::<Int16Type>(array),
            DataType::Int32 => integers::<Int32Type>(array),
            DataType::Int64 => integers::<Int64Type>(array),
            DataType::UInt8 => integers::<UInt8Type>(array),
            DataType::UInt16 => integers::<UInt16Type>(array),
            DataType::UInt32 => integers::<UInt32Type>(array),
            DataType::UInt64 => integers::<UInt64Type>(array),
            DataType::Decimal128(_, scale @ 0..) => (Shape::Exact, decimals(array, scale.unsigned_abs().into())),
            DataType::Utf8 => strings(array.as_string::<i32>()),
            DataType::LargeUtf8 => strings(array.as_string::<i64>()),
            DataType::Utf8View => strings(array.as_string_view()),
            DataType::List(_) => list(array.as_list::<i32>())?,
            DataType::LargeList(_) => list(array.as_list::<i64>())?,
            DataType::FixedSizeList(_, size) => {
                let size = size.as_usize();
                lists(array.as_fixed_size_list().values(), move |row| row * size..(row + 1) * size)?
            }
            DataType::ListView(_) => list_views::<i32>(array)?,
            DataType::LargeListView(_) => list_views::<i64>(array)?,
            DataType::Struct(fields) => {
                let keys = json_keys(fields);
                let columns = array.as_struct().columns().iter().map(|column| Self::of(column));
                let columns = columns.collect::<Result<Vec<_>, _>>()?;
                (Shape::Nested, writer(move |row, out| json_object(&keys, &columns, row, out)))
            }
            DataType::Map(..) => maps(array.as_map())?,
            DataType::Dictionary(..) => dictionary(array)?,
            DataType::RunEndEncoded(_, values) => runs(array, values.data_type())?,
            other if other.is_floating() => (Shape::Float, floats(by_arrow(array)?)),
            other if other.is_numeric() || *other == DataType::Boolean => (Shape::Exact, by_arrow(array)?),
            _ => (Shape::Text, temporal::writer(array)?.map_or_else(|| by_arrow(array), Ok)?),
        };
        Ok(Self { nulls: array.logical_nulls(), shape, write })
    }

    /// Whether a row is NULL.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Whether the text is never empty, and holds only letters, digits, signs and points.
    pub(super) fn is_number(&self) -> bool {
        matches!(self.shape, Shape::Exact | Shape::Float)
    }

    /// Appends the text of a row that is not NULL.
    #[inline]
    pub fn text(&self, row: usize, out: &mut String) -> Result<(), ArrowError> {
        (self.write)(row, out)
    }

    fn json(&self, row: usize, out: &mut String) -> Written {
        if self.is_null(row) {
            out.push_str("null");
            return Ok(());
        }
        let start = out.len();
        self.text(row, out)?;
        if self.shape == Shape::Text || self.shape == Shape::Float && !out.ends_with(|last: char| last.is_ascii_digit())
        {
            json_string_from(start, out);
        }
        Ok(())
    }
}

pub(super) fn writer<'a>(write: impl Fn(usize, &mut String) -> Written + 'a) -> Writer<'a> {
    Box::new(write)
}

fn by_arrow(array: &dyn Array) -> Result<Writer<'_>, ArrowError> {
    let formatter = ArrayFormatter::try_new(array, &ARROW_FORMAT)?;
    Ok(writer(move |row, out| formatter.value(row).write(out)))
}

/// Appends `value` with at least `width` digits, two at a time.
pub(super) fn push_digits(value: u64, width: usize, out: &mut String) {
    const PAIRS: &str = "00010203040506070809101112131415161718192021222324252627282930313233343536373839404142434445464748\
        495051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";
    let pair = |value: u64| &PAIRS[value as usize * 2..][..2];
    if value < 10 && width < 2 {
        return out.push(char::from(b'0' + value as u8));
    }
    if value >= 100 || width > 2 {
        push_digits(value / 100, width.saturating_sub(2), out);
    }
    out.push_str(pair(value % 100));
}

fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array) -> (Shape, Writer<'_>) {
    let values = array.as_primitive::<T>().values();
    let write = writer(move |row, out| {
        let value: i128 = values[row].into();
        if value < 0 {
            out.push('-');
        }
        push_digits(value.unsigned_abs() as u64, 1, out);
        Ok(())
    });
    (Shape::Exact, write)
}

/// Arrow drops the digits of a value that has outgrown its type's precision, as a sum can.
fn decimals(array: &dyn Array, scale: usize) -> Writer<'_> {
    let values = array.as_primitive::<Decimal128Type>().values();
    writer(move |row, out| {
        let sign = if values[row] < 0 { "-" } else { "" };
        // Writing to a string cannot fail.
        let _ = write!(out, "{sign}{:0width$}", values[row].unsigned_abs(), width = scale + 1);
        if scale > 0 {
            out.insert(out.len() - scale, '.');
        }
        Ok(())
    })
}

/// Spells infinity as JavaScript, Java and PostgreSQL do.
fn floats(write: Writer<'_>) -> Writer<'_> {
    writer(move |row, out| {
        write(row, out)?;
        if out.ends_with("inf") {
            out.truncate(out.len() - "inf".len());
            out.push_str("Infinity");
        }
        Ok(())
    })
}

fn strings<'a>(array: impl ArrayAccessor<Item = &'a str> + 'a) -> (Shape, Writer<'a>) {
    let write = writer(move |row, out| {
        out.push_str(array.value(row));
        Ok(())
    });
    (Shape::Text, write)
}

fn list<O: OffsetSizeTrait>(array: &GenericListArray<O>) -> Result<(Shape, Writer<'_>), ArrowError> {
    let offsets = array.value_offsets();
    lists(array.values(), move |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn list_views<O: OffsetSizeTrait>(array: &dyn Array) -> Result<(Shape, Writer<'_>), ArrowError> {
    let array = array.as_list_view::<O>();
    let (offsets, sizes) = (array.value_offsets(), array.value_sizes());
    lists(array.values(), move |row| offsets[row].as_usize()..(offsets[row] + sizes[row]).as_usize())
}

fn lists<'a>(
    items: &'a dyn Array,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Result<(Shape, Writer<'a>), ArrowError> {
    let items = Values::of(items)?;
    Ok((Shape::Nested, writer(move |row, out| enclose(['[', ']'], range(row), out, |item, out| items.json(item, out)))))
}

/// A map is an object, whose keys are the text of the map's keys.
fn maps(array: &MapArray) -> Result<(Shape, Writer<'_>), ArrowError> {
    let (keys, values, offsets) = (Values::of(array.keys())?, Values::of(array.values())?, array.value_offsets());
    let write = writer(move |row, out| {
        enclose(['{', '}'], offsets[row].as_usize()..offsets[row + 1].as_usize(), out, |entry, out| {
            let start = out.len();
            if keys.is_null(entry) {
                out.push_str("null");
            } else {
                keys.text(entry, out)?;
            }
            json_string_from(start, out);
            out.push(':');
            values.json(entry, out)
        })
    });
    Ok((Shape::Nested, write))
}

fn dictionary(array: &dyn Array) -> Result<(Shape, Writer<'_>), ArrowError> {
    let array = array.as_any_dictionary();
    let values = Values::of(array.values())?;
    // Without values every row is NULL, and Arrow refuses to list the keys.
    let keys = if array.values().is_empty() { Vec::new() } else { array.normalized_keys() };
    Ok((values.shape, writer(move |row, out| values.text(keys[row], out))))
}

/// Run-end arrays are rare in results, so they are expanded and printed ahead.
fn runs(array: &dyn Array, value_type: &DataType) -> Result<(Shape, Writer<'static>), ArrowError> {
    let expanded = cast(&make_array(array.to_data()), value_type)?;
    let values = Values::of(&expanded)?;
    let mut texts = vec![String::new(); array.len()];
    for (row, text) in texts.iter_mut().enumerate().filter(|(row, _)| !values.is_null(*row)) {
        values.text(row, text)?;
    }
    let write = writer(move |row, out| {
        out.push_str(&texts[row]);
        Ok(())
    });
    Ok((values.shape, write))
}

fn enclose(
    [open, close]: [char; 2],
    items: Range<usize>,
    out: &mut String,
    write: impl Fn(usize, &mut String) -> Written,
) -> Written {
    out.push(open);
    for item in items.clone() {
        if item > items.start {
            out.push(',');
        }
        write(item, out)?;
    }
    out.push(close);
    Ok(())
}

/// Each field's name as it opens a member of an object.
pub(super) fn json_keys(fields: &Fields) -> Vec<String> {
    fields.iter().map(|field| format!("{}:", serde_json::Value::from(field.name().as_str()))).collect()
}

pub(super) fn json_object(keys: &[String], columns: &[Values], row: usize, out: &mut String) -> Written {
    enclose(['{', '}'], 0..keys.len(), out, |index, out| {
        out.push_str(&keys[index]);
        columns[index].json(row, out)
    })
}

/// Turns the text that `out` ends in into a JSON string.
fn json_string_from(start: usize, out: &mut String) {
    if out.as_bytes()[start..].iter().fold(false, |found, byte| found | matches!(byte, ..b' ' | b'"' | b'\\')) {
        let text = serde_json::Value::from(out.split_off(start));
        out.push_str(&text.to_string());
    } else {
        out.insert(start, '"');
        out.push('"');
    }
}
