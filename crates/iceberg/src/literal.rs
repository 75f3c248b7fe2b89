//! Single values in the forms that Iceberg stores them in: bytes for bounds, JSON for defaults.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::compute::{CastOptions, cast_with_options, concat};
use arrow::datatypes::{DataType, Decimal128Type};
use nilas_scan::{Error, Result, Value};
use serde_json::Value as Json;
use uuid::Uuid;

use crate::metadata::{Field, Kind, Primitive, arrow_fields, map_entries};

/// Both bounds of a column, as far as they can be trusted.
pub(crate) fn bounds(kind: Primitive, low: Option<&[u8]>, high: Option<&[u8]>) -> (Option<Value>, Option<Value>) {
    // Java once ordered UUIDs as signed numbers, so only a range of one is the same in both orders.
    if kind == Primitive::Uuid && low != high {
        return (None, None);
    }
    let read = |bound: Option<&[u8]>| from_bytes(kind, bound?);
    let is_nan = |bound: &Option<Value>| matches!(bound, Some(Value::Float(float)) if float.is_nan());
    match (read(low), read(high)) {
        // A writer that let NaN into one bound compared with it, and so may have spoilt the other.
        (low, high) if is_nan(&low) || is_nan(&high) => (None, None),
        (Some(low), Some(high)) if low > high => (None, None),
        both => both,
    }
}

/// Reads the single-value binary form. A value from before a promotion is told by its length.
pub fn from_bytes(kind: Primitive, bytes: &[u8]) -> Option<Value> {
    use Primitive::*;
    let int = || bytes.try_into().ok().map(|bytes| i128::from(i32::from_le_bytes(bytes)));
    let long = || bytes.try_into().ok().map(|bytes| i128::from(i64::from_le_bytes(bytes)));
    Some(match (kind, bytes.len()) {
        (Boolean, 1) => Value::Int((bytes != [0]).into()),
        (Int | Date | Long, 4) => Value::Int(int()?),
        (Long | Time | Timestamp { .. }, 8) => Value::Int(long()?),
        (Timestamp { zoned: false, .. }, 4) => Value::Int(int()? * kind.ticks_per_day()?),
        (Float | Double, 4) => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        (Double, 8) => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        (Decimal(..), 1..=16) => {
            let sign = if bytes[0] < 0x80 { 0 } else { -1 };
            Value::Int(bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte)))
        }
        (String, _) => Value::Bytes(str::from_utf8(bytes).ok()?.into()),
        (Uuid, 16) => Value::Bytes(uuid::Uuid::from_slice(bytes).ok()?.to_string().into()),
        (Uuid, _) => Value::Bytes(uuid::Uuid::try_parse_ascii(bytes).ok()?.to_string().into()),
        (Fixed(_) | Binary, _) => Value::Bytes(bytes.into()),
        _ => return None,
    })
}

/// An array of the one `value`, if it is a value of the type.
pub(crate) fn to_array(kind: Primitive, value: &Value) -> Option<ArrayRef> {
    use Primitive::*;
    fn one<T: ArrowPrimitiveType>(value: T::Native, kind: Primitive) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::from_value(value, 1).with_data_type(kind.data_type()))
    }
    use arrow::datatypes::*;
    Some(match (kind, value) {
        (Boolean, &Value::Int(int)) => Arc::new(BooleanArray::from(vec![int != 0])),
        (Int, &Value::Int(int)) => one::<Int32Type>(int.try_into().ok()?, kind),
        (Long, &Value::Int(int)) => one::<Int64Type>(int.try_into().ok()?, kind),
        (Date, &Value::Int(int)) => one::<Date32Type>(int.try_into().ok()?, kind),
        (Time, &Value::Int(int)) => one::<Time64MicrosecondType>(int.try_into().ok()?, kind),
        (Timestamp { nanos: true, .. }, &Value::Int(int)) => one::<TimestampNanosecondType>(int.try_into().ok()?, kind),
        (Timestamp { .. }, &Value::Int(int)) => one::<TimestampMicrosecondType>(int.try_into().ok()?, kind),
        (Decimal(digits, _), &Value::Int(int)) if Decimal128Type::is_valid_decimal_precision(int, digits) => {
            one::<Decimal128Type>(int, kind)
        }
        (Float, &Value::Float(float)) => one::<Float32Type>(float as f32, kind),
        (Double, &Value::Float(float)) => one::<Float64Type>(float, kind),
        (String | Uuid, Value::Bytes(bytes)) => Arc::new(StringViewArray::from(vec![str::from_utf8(bytes).ok()?])),
        (Binary, Value::Bytes(bytes)) => Arc::new(BinaryViewArray::from(vec![bytes.as_slice()])),
        (Fixed(len), Value::Bytes(bytes)) if bytes.len() == len as usize => {
            Arc::new(FixedSizeBinaryArray::try_from_iter([bytes].into_iter()).ok()?)
        }
        _ => return None,
    })
}

/// An array of the one value that a field has in files written before it was added.
pub(crate) fn initial_default(field: &Field) -> Result<ArrayRef> {
    from_json(field, &field.initial_default).ok_or_else(|| {
        let (name, json) = (field.name(), &field.initial_default);
        Error::damaged(format!("the default {json} of field '{name}' is not a value of its type"))
    })
}

/// An array of the one value that `json` spells.
pub(crate) fn from_json(field: &Field, json: &Json) -> Option<ArrayRef> {
    let column = |field: &Field, values: &Json| {
        let values = values.as_array()?.iter().map(|value| from_json(field, value)).collect::<Option<Vec<_>>>()?;
        let none = new_empty_array(field.data_type());
        concat(&values.iter().chain([&none]).map(AsRef::as_ref).collect::<Vec<_>>()).ok()
    };
    Some(match &field.kind {
        _ if json.is_null() => new_null_array(field.data_type(), 1),
        Kind::Primitive(kind) => primitive_from_json(*kind, json)?,
        Kind::Struct(fields) => {
            let given = json.as_object()?;
            let child =
                |child: &Field| from_json(child, given.get(&child.id.to_string()).unwrap_or(&child.initial_default));
            let children = fields.iter().map(child).collect::<Option<_>>()?;
            Arc::new(StructArray::try_new_with_length(arrow_fields(fields), children, None, 1).ok()?)
        }
        Kind::List(element) => {
            let values = column(element, json)?;
            let offsets = OffsetBuffer::from_lengths([values.len()]);
            Arc::new(ListArray::try_new(element.arrow.clone(), offsets, values, None).ok()?)
        }
        Kind::Map(pair) => {
            let columns = vec![column(&pair[0], &json["keys"])?, column(&pair[1], &json["values"])?];
            let entries = StructArray::try_new(arrow_fields(&**pair), columns, None).ok()?;
            let offsets = OffsetBuffer::from_lengths([entries.len()]);
            Arc::new(MapArray::try_new(map_entries(pair), offsets, entries, None, false).ok()?)
        }
        Kind::Null | Kind::Unsupported(_) => return None,
    })
}

fn primitive_from_json(kind: Primitive, json: &Json) -> Option<ArrayRef> {
    let value = match (kind, json) {
        (Primitive::Boolean, Json::Bool(flag)) => Value::Int((*flag).into()),
        (Primitive::Decimal(digits, scale), Json::String(_) | Json::Number(_)) => {
            let text = json.as_str().map_or_else(|| json.to_string(), str::to_owned);
            Value::Int(parse_decimal::<Decimal128Type>(&text, digits, scale).ok()?)
        }
        (Primitive::Float | Primitive::Double, Json::Number(number)) => Value::Float(number.as_f64()?),
        (_, Json::Number(number)) => Value::Int(number.as_i64()?.into()),
        (Primitive::Uuid, Json::String(text)) => Value::Bytes(Uuid::try_parse(text).ok()?.to_string().into()),
        (Primitive::Fixed(_) | Primitive::Binary, Json::String(text)) => Value::Bytes(from_hex(text)?),
        (_, Json::String(text)) => {
            let strict = CastOptions { safe: false, ..Default::default() };
            return cast_with_options(&StringArray::from(vec![text.as_str()]), &kind.data_type(), &strict).ok();
        }
        _ => return None,
    };
    to_array(kind, &value)
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let (pairs, []) = text.as_bytes().as_chunks() else { return None };
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// One empty binary, list or map.
pub(crate) fn stand_in(data_type: &DataType) -> ArrayRef {
    let null = new_null_array(data_type, 1);
    null.to_data().into_builder().nulls(None).build().map_or(null, arrow::array::make_array)
}
