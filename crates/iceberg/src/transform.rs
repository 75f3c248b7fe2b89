//! Proves from partition values that no row passes a test of their source column.
//!
//! A transform that keeps order is run backwards, from a range of partition values to a range that
//! holds every source value. A bucket is run forwards, on the values that the test asks for.

use std::ops::Bound;

use arrow::datatypes::Date32Type;
use iceberg::spec::{Datum, PrimitiveLiteral, PrimitiveType};
use iceberg::transform::create_transform_function;
use nilas_scan::{Outcome, Summary, Test, Value};

use crate::metadata::Primitive;

/// Java's arithmetic for truncating an int overflows at larger widths.
const MAX_TRUNCATE_WIDTH: u32 = 1 << 30;

/// How a partition value is made from its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are the specification's")]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
    Void,
    /// It proves nothing, but its values still tell partitions apart.
    Unknown,
}

impl Transform {
    /// The transform that a spec calls `name`.
    pub fn parse(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let number = |open| name.strip_prefix(open)?.strip_suffix(']')?.trim().parse::<u32>().ok();
        match (name.as_str(), number("bucket["), number("truncate[")) {
            ("identity", ..) => Self::Identity,
            ("year", ..) => Self::Year,
            ("month", ..) => Self::Month,
            ("day", ..) => Self::Day,
            ("hour", ..) => Self::Hour,
            ("void", ..) => Self::Void,
            (_, Some(count @ 1..=0x7fff_ffff), _) => Self::Bucket(count),
            (_, _, Some(width @ 1..=MAX_TRUNCATE_WIDTH)) => Self::Truncate(width),
            _ => Self::Unknown,
        }
    }

    /// The type of the partition values, if they say anything of the source.
    pub fn result(self, source: Primitive) -> Option<Primitive> {
        match self {
            Self::Identity | Self::Truncate(_) => Some(source),
            Self::Void | Self::Unknown => None,
            _ => Some(Primitive::Int),
        }
    }

    /// Whether no row whose partition value fits `values` can pass `test`.
    pub(crate) fn rules_out(self, source: Primitive, values: &Summary, test: &Test) -> bool {
        matches!(self, Self::Bucket(count) if misses_buckets(source, count, values, test) == Some(true))
            || self.source_summary(source, values).is_some_and(|summary| test.outcome(&summary) == Outcome::None)
    }

    /// What holds of the source column in rows whose partition value fits `values`, if anything does.
    pub(crate) fn source_summary(self, source: Primitive, values: &Summary) -> Option<Summary> {
        let (low, high) = match self {
            Self::Void | Self::Unknown => return None,
            Self::Identity => (values.low.clone(), values.high.clone()),
            Self::Bucket(_) => (None, None),
            Self::Truncate(width) => untruncate(source, width, values),
            _ => self.periods(source, values),
        };
        // Each of these transforms gives NULL for NULL, and for nothing else.
        Some(Summary { low, high, ..*values })
    }

    fn periods(self, source: Primitive, values: &Summary) -> (Option<Value>, Option<Value>) {
        // Iceberg's Java library, up to 0.10, put times before 1970 in the period after their own.
        let exact = self == Self::Day && source == Primitive::Date;
        let low = int(&values.low).and_then(|low| self.start(source, low - i128::from(low <= 0 && !exact)));
        let high = int(&values.high).and_then(|high| self.start(source, high + 1)).map(|next| next - 1);
        (low.map(Value::Int), high.map(Value::Int))
    }

    /// The first source value of a period that is counted from 1970.
    fn start(self, source: Primitive, period: i128) -> Option<i128> {
        let (day, period) = (source.ticks_per_day()?, i32::try_from(period).ok()?);
        let days = match self {
            Self::Year => Date32Type::add_year_months_opt(0, period.checked_mul(12)?)?,
            Self::Month => Date32Type::add_year_months_opt(0, period)?,
            Self::Day => period,
            Self::Hour if source != Primitive::Date => return Some(i128::from(period) * (day / 24)),
            _ => return None,
        };
        Some(i128::from(days) * day)
    }
}

fn int(value: &Option<Value>) -> Option<i128> {
    if let Some(Value::Int(int)) = value { Some(*int) } else { None }
}

fn untruncate(source: Primitive, width: u32, values: &Summary) -> (Option<Value>, Option<Value>) {
    match source {
        Primitive::Int | Primitive::Long | Primitive::Decimal(..) => {
            let (low, high, width) = (int(&values.low), int(&values.high), i128::from(width));
            // The least ints and longs truncate to below their type, and wrap round to its top.
            // A long may have been an int when it was written.
            let holds_wrapped = |bits: u32| {
                let least = -(1i128 << (bits - 1));
                let wrapped = least - least.rem_euclid(width) + (1 << bits);
                least % width != 0 && low.is_none_or(|low| low <= wrapped) && high.is_none_or(|high| wrapped <= high)
            };
            let wraps = !matches!(source, Primitive::Decimal(..)) && (holds_wrapped(32) || holds_wrapped(64));
            (low.filter(|_| !wraps).map(Value::Int), high.and_then(|high| high.checked_add(width - 1)).map(Value::Int))
        }
        Primitive::String | Primitive::Binary => {
            let high = match &values.high {
                Some(Value::Bytes(prefix)) => above_prefix(source, prefix, width as usize).map(Value::Bytes),
                _ => None,
            };
            (values.low.clone(), high)
        }
        _ => (None, None),
    }
}

/// A bound on the values that truncate to `prefix`.
fn above_prefix(source: Primitive, prefix: &[u8], width: usize) -> Option<Vec<u8>> {
    if source == Primitive::String {
        // A prefix short of the width is the whole value. No UTF-8 holds the byte 0xff.
        let whole = str::from_utf8(prefix).ok()?.encode_utf16().count() < width;
        return Some([prefix, if whole { &[] } else { &[0xff] }].concat());
    }
    if prefix.len() < width {
        return Some(prefix.into());
    }
    let last = prefix.iter().rposition(|&byte| byte != 0xff)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

/// Whether every value that passes `test` falls in a bucket outside those of `buckets`.
fn misses_buckets(source: Primitive, count: u32, buckets: &Summary, test: &Test) -> Option<bool> {
    let wanted = match test {
        Test::In(values) => values.as_slice(),
        Test::Range(Bound::Included(from), Bound::Included(to)) if from == to => std::slice::from_ref(from),
        _ => return None,
    };
    let held = int(&buckets.low).filter(|&low| low >= 0)?..=int(&buckets.high).filter(|&high| high < count.into())?;
    let function = create_transform_function(&iceberg::spec::Transform::Bucket(count)).ok()?;
    let bucket = |value| match function.transform_literal(&hashed_as(source, value)?).ok()??.literal() {
        PrimitiveLiteral::Int(bucket) => Some(i128::from(*bucket)),
        _ => None,
    };
    Some(wanted.iter().all(|value| bucket(value).is_some_and(|bucket| !held.contains(&bucket))))
}

fn hashed_as(source: Primitive, value: &Value) -> Option<Datum> {
    use Primitive::*;
    Some(match (source, value) {
        (Timestamp { nanos: true, .. }, &Value::Int(int)) => Datum::timestamp_nanos(int.try_into().ok()?),
        (Int | Long | Date | Time | Timestamp { .. }, &Value::Int(int)) => Datum::long(i64::try_from(int).ok()?),
        (Decimal(..), Value::Int(int)) => {
            Datum::try_from_bytes(&int.to_be_bytes(), PrimitiveType::Decimal { precision: 38, scale: 0 }).ok()?
        }
        (Uuid, Value::Bytes(text)) => Datum::uuid(uuid::Uuid::try_parse_ascii(text).ok()?),
        (String | Fixed(_) | Binary, Value::Bytes(bytes)) => Datum::binary(bytes.iter().copied()),
        _ => return None,
    })
}
