//! Casts that fail where they would lose part of a value.
//!
//! Most prove that by casting back. The only rounding that is allowed is of a fraction to the nearest float.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, MapArray, StructArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Fields, Float32Type, Float64Type, Int64Type, TimeUnit, TimestampSecondType};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use arrow::temporal_conversions::as_datetime_with_timezone;
use arrow::util::display::array_value_to_string;
use nilas_scan::per_second;

use crate::repairs::{in_zone, regular_times};

pub(super) const UTC: &str = "+00:00";

/// Any number of so many digits comes back from a double as it was written.
const DOUBLE_DIGITS: usize = 15;

/// Why a value does not fit.
pub(super) struct Unfit(String);

impl std::fmt::Display for Unfit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl From<ArrowError> for Unfit {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::CastError(why) | ArrowError::ParseError(why) | ArrowError::InvalidArgumentError(why) => {
                Self(why)
            }
            other => Self(other.to_string()),
        }
    }
}

type Result<T> = std::result::Result<T, Unfit>;

/// Whether some values of one type fit the other. Parts of nested types are judged when their values come.
pub(super) fn is_assignable(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null, _) => true,
        (Dictionary(_, values), _) => is_assignable(values, to),
        (RunEndEncoded(_, values), _) => is_assignable(values.data_type(), to),
        (Struct(_), Struct(_)) | (Map(..), Map(..)) | (Boolean, Boolean) => true,
        (List(_) | LargeList(_) | FixedSizeList(..) | ListView(_) | LargeListView(_), List(_)) => true,
        (Date32 | Date64 | Timestamp(..), Date32 | Timestamp(..)) | (Time32(_) | Time64(_), Time64(_)) => true,
        _ if from.is_nested() || to.is_nested() || to.is_null() => false,
        (Binary | LargeBinary | BinaryView | FixedSizeBinary(_), BinaryView | FixedSizeBinary(_)) => true,
        _ => from.is_string() || to.is_string() || from.is_numeric() && to.is_numeric(),
    }
}

/// `values` as the type of a table's column. A time without a zone is on the clock of `zone`.
pub(super) fn convert(values: &ArrayRef, to: &DataType, zone: &str) -> Result<ArrayRef> {
    use DataType::*;
    let via = |step: &DataType| convert(&strictly(values, step)?, to, zone);
    match (values.data_type(), to) {
        (from, _) if from == to => Ok(values.clone()),
        (from, _) if !is_assignable(from, to) => Err(Unfit(format!("a value of type {from} cannot become {to}"))),
        (Null, _) => Ok(new_null_array(to, values.len())),
        (Dictionary(_, plain), _) => via(plain),
        (RunEndEncoded(_, plain), _) => via(plain.data_type()),
        (Struct(_), Struct(fields)) => Ok(Arc::new(structs(values.as_struct(), fields, zone)?)),
        (List(_), List(item)) => {
            let lists = values.as_list::<i32>();
            let (offsets, items) = trimmed(lists.offsets(), lists.values());
            let items = convert(&items, item.data_type(), zone)?;
            Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, lists.nulls().cloned())?))
        }
        (LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item), _) => {
            via(&List(item.clone()))
        }
        (Map(..), Map(entry, sorted)) if let Struct(pair) = entry.data_type() => {
            let maps = values.as_map();
            let (offsets, entries) = trimmed(maps.offsets(), maps.entries());
            let parts = entries.as_struct().columns().iter().zip(pair);
            let parts = parts.map(|(part, field)| convert(part, field.data_type(), zone)).collect::<Result<_>>()?;
            let entries = StructArray::try_new(pair.clone(), parts, None)?;
            if maps.key_type() != entries.column(0).data_type() {
                check_keys(entries.column(0), &offsets)?;
            }
            Ok(Arc::new(MapArray::try_new(entry.clone(), offsets, entries, maps.nulls().cloned(), *sorted)?))
        }
        (Utf8 | LargeUtf8, _) => via(&Utf8View),
        (Utf8View, _) => parsed(values, to, zone),
        (BinaryView, FixedSizeBinary(_)) | (FixedSizeBinary(_), _) => via(&Binary),
        (_, Utf8View | BinaryView | FixedSizeBinary(_)) => strictly(values, to),
        (Timestamp(unit, Some(_)), Date32 | Timestamp(_, None)) => convert(&on_clock(values, *unit, zone)?, to, zone),
        (Date32 | Date64 | Timestamp(_, None), Timestamp(unit, Some(_))) => {
            let clock = convert(values, &Timestamp(*unit, None), zone)?;
            strictly(&in_zone(&clock, *unit, zone, false)?, to)
        }
        (Float16, _) => via(&Float32),
        (Float32 | Float64, _) if !to.is_floating() => parsed(&spelt(values, to)?, to, zone),
        (from, Float32 | Float64) if !from.is_integer() => rounded(values, to),
        (from, _) => {
            let converted = cast(values, to)?;
            refuse(values, &distinct(values, &cast(&converted, from)?)?, to)?;
            Ok(converted)
        }
    }
}

fn strictly(values: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Fails with the first of `values` that is `lost`.
fn refuse(values: &dyn Array, lost: &BooleanArray, to: &DataType) -> Result<()> {
    let Some(row) = lost.iter().position(|lost| lost == Some(true)) else { return Ok(()) };
    let value = array_value_to_string(values, row)?;
    Err(Unfit(format!("{value:.100} does not fit {to} exactly; to store a part of it, round it or use CAST")))
}

/// The items that `offsets` reach, and offsets into those alone.
fn trimmed(offsets: &OffsetBuffer<i32>, items: &dyn Array) -> (OffsetBuffer<i32>, ArrayRef) {
    let reached = items.slice(offsets[0] as usize, (offsets[offsets.len() - 1] - offsets[0]) as usize);
    (OffsetBuffer::from_lengths(offsets.lengths()), reached)
}

/// Keys that differed, such as `'1'` and `'01'`, may have become equal.
fn check_keys(keys: &ArrayRef, offsets: &OffsetBuffer<i32>) -> Result<()> {
    let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let (rows, mut seen) = (converter.convert_columns(std::slice::from_ref(keys))?, HashSet::new());
    for ends in offsets.windows(2) {
        seen.clear();
        if let Some(key) = (ends[0] as usize..ends[1] as usize).find(|key| !seen.insert(rows.row(*key))) {
            return Err(Unfit(format!("a map would have the key {:.100} twice", array_value_to_string(keys, key)?)));
        }
    }
    Ok(())
}

/// Pairs fields by name, or by position if the value is written `(1, 'a')`. A field that the value lacks is NULL.
fn structs(values: &StructArray, fields: &Fields, zone: &str) -> Result<StructArray> {
    let (given, parts) = values.flatten();
    let is_tuple = given.len() == fields.len()
        && given
            .iter()
            .enumerate()
            .all(|(at, field)| *field.name() == format!("c{at}") && fields.find(field.name()).is_none());
    let mut converted = vec![None; fields.len()];
    for (at, (field, part)) in given.iter().zip(&parts).enumerate() {
        let name = field.name();
        let alike = || fields.iter().position(|known| known.name().eq_ignore_ascii_case(name));
        let place = if is_tuple { Some(at) } else { fields.find(name).map(|(place, _)| place).or_else(alike) };
        let Some(place) = place.filter(|place| converted[*place].is_none()) else {
            return Err(Unfit(format!("it has no field for '{name}'")));
        };
        let within = |why| Unfit(format!("in its field '{}': {why}", fields[place].name()));
        converted[place] = Some(convert(part, fields[place].data_type(), zone).map_err(within)?);
    }
    let parts = converted.into_iter().zip(fields);
    let parts = parts.map(|(part, field)| part.unwrap_or_else(|| new_null_array(field.data_type(), values.len())));
    Ok(StructArray::try_new_with_length(fields.clone(), parts.collect(), values.nulls().cloned(), values.len())?)
}

/// Reads texts, none of which may have more digits after its point than the type keeps.
fn parsed(values: &ArrayRef, to: &DataType, zone: &str) -> Result<ArrayRef> {
    use DataType::*;
    let texts = values.as_string_view();
    let places = match to {
        Date32 => return convert(&parsed(values, &Timestamp(TimeUnit::Microsecond, None), zone)?, to, zone),
        FixedSizeBinary(_) => return convert(&strictly(values, &BinaryView)?, to, zone),
        Float32 | Float64 => return rounded(values, to),
        Decimal128(_, scale) => usize::try_from(*scale).unwrap_or(0),
        Timestamp(TimeUnit::Nanosecond, _) => 9,
        Timestamp(..) | Time64(_) => 6,
        _ => return strictly(values, to),
    };
    let is_finer = |text: &str| {
        let fraction = text.split_once('.').map_or("", |(_, rest)| rest).bytes().take_while(u8::is_ascii_digit);
        fraction.skip(places).any(|digit| digit != b'0') || to.is_decimal() && text.contains(['e', 'E'])
    };
    refuse(values, &BooleanArray::from_unary(texts, is_finer), to)?;
    match to {
        Timestamp(unit, Some(_)) => strictly(&in_zone(&regular_times(values)?, *unit, zone, false)?, to),
        Timestamp(_, None) => strictly(&regular_times(values)?, to),
        _ => strictly(values, to),
    }
}

/// The digits of floats. One that has more than a double is sure to keep may be a longer number that was rounded.
fn spelt(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let texts: Vec<Option<String>> = match values.as_primitive_opt::<Float32Type>() {
        Some(floats) => floats.iter().map(|value| Some(value?.to_string())).collect(),
        None => values.as_primitive::<Float64Type>().iter().map(|value| Some(value?.to_string())).collect(),
    };
    let is_unsure = |text: &String| {
        let digits = text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
        digits > DOUBLE_DIGITS || to.is_integer() && text.contains('.')
    };
    refuse(values, &texts.iter().map(|text| text.as_ref().map(is_unsure)).collect(), to)?;
    Ok(Arc::new(arrow::array::StringViewArray::from_iter(texts)))
}

/// The nearest floats. A finite value may not become infinite.
fn rounded(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let floats = strictly(values, to)?;
    let doubles = cast(&floats, &DataType::Float64)?;
    let is_infinite = BooleanArray::from_unary(doubles.as_primitive::<Float64Type>(), f64::is_infinite);
    if is_infinite.true_count() > 0 {
        let texts = cast(values, &DataType::Utf8View)?;
        let was_finite = BooleanArray::from_unary(texts.as_string_view(), |text| !text.contains(['i', 'I']));
        refuse(values, &arrow::compute::and(&is_infinite, &was_finite)?, to)?;
    }
    Ok(floats)
}

/// What the clock in `zone` shows at each of these instants.
fn on_clock(instants: &ArrayRef, unit: TimeUnit, zone: &str) -> Result<ArrayRef> {
    let (zone, per_second) = (zone.parse::<Tz>()?, per_second(unit));
    let shifted = |ticks: i64| {
        let time = as_datetime_with_timezone::<TimestampSecondType>(ticks.div_euclid(per_second), zone)?;
        ticks.checked_add(i64::from(time.fixed_offset().offset().local_minus_utc()) * per_second)
    };
    let ticks: Int64Array = cast(instants, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .try_unary(|ticks| shifted(ticks).ok_or_else(|| Unfit("a timestamp lies outside the calendar".to_owned())))?;
    strictly(&ticks, &DataType::Timestamp(unit, None))
}
