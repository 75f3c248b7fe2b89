//! Single values: their binary form in bounds, and the partition transforms.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type};
use arrow::temporal_conversions::as_date;
use serde_json::{Value, json};

use super::schema::{family, parameters};

/// A value, ordered as its type is. Booleans, times and unscaled decimals are integers.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Datum {
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

impl Datum {
    /// The values of a flat array.
    pub fn all(array: &dyn Array) -> Vec<Option<Datum>> {
        let to = |data_type| cast(array, &data_type).unwrap();
        match array.data_type() {
            DataType::Decimal128(..) => {
                array.as_primitive::<Decimal128Type>().iter().map(|value| value.map(Self::Integer)).collect()
            }
            DataType::Float32 | DataType::Float64 => {
                to(DataType::Float64).as_primitive::<Float64Type>().iter().map(|value| value.map(Self::Float)).collect()
            }
            DataType::Utf8 | DataType::Binary | DataType::FixedSizeBinary(_) => {
                to(DataType::Binary).as_binary::<i32>().iter().map(|value| Some(Self::Bytes(value?.into()))).collect()
            }
            _ => {
                let longs = to(DataType::Int64);
                longs.as_primitive::<Int64Type>().iter().map(|value| Some(Self::Integer(value?.into()))).collect()
            }
        }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// The least and the greatest of the values that are neither NULL nor NaN. -0.0 comes before 0.0.
    pub fn range(values: &[Option<Datum>]) -> Option<(&Datum, &Datum)> {
        let order = |left: &&Datum, right: &&Datum| match (left, right) {
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right),
            _ => left.partial_cmp(right).unwrap(),
        };
        let ordered = values.iter().flatten().filter(|value| !value.is_nan());
        ordered.clone().min_by(order).zip(ordered.max_by(order))
    }

    /// The specification's single-value serialization.
    pub fn bytes(&self, kind: &str) -> Vec<u8> {
        match (self, family(kind)) {
            (Self::Integer(value), "boolean") => vec![*value as u8],
            (Self::Integer(value), "int" | "date") => value.to_le_bytes()[..4].into(),
            (Self::Integer(value), "decimal") => {
                let sign_bits = if *value < 0 { value.leading_ones() } else { value.leading_zeros() };
                value.to_be_bytes()[(sign_bits as usize - 1) / 8..].into()
            }
            (Self::Integer(value), _) => value.to_le_bytes()[..8].into(),
            (Self::Float(value), "float") => (*value as f32).to_le_bytes().into(),
            (Self::Float(value), _) => value.to_le_bytes().into(),
            (Self::Bytes(bytes), _) => bytes.clone(),
        }
    }

    /// The value in a manifest's partition tuple.
    pub fn avro(&self, kind: &str) -> Value {
        match (self, family(kind)) {
            (Self::Integer(value), "boolean") => json!(*value != 0),
            (Self::Integer(value), "decimal") => json!(value.to_be_bytes()[16 - decimal_bytes(kind)..]),
            (Self::Integer(value), _) => json!(*value as i64),
            (Self::Float(value), _) => json!(value.to_string()),
            (Self::Bytes(bytes), "string") => json!(str::from_utf8(bytes).unwrap()),
            (Self::Bytes(bytes), _) => json!(bytes),
        }
    }

    /// The partition value of a source value of type `kind`.
    pub fn transform(&self, transform: &str, kind: &str) -> Option<Datum> {
        let parameter = || parameters(transform)[0];
        let hours = |ticks: i128| match kind {
            "date" => ticks * 24,
            _ => ticks.div_euclid(if kind.ends_with("_ns") { 3_600_000_000_000 } else { 3_600_000_000 }),
        };
        let months = |ticks: i128| {
            let date = as_date::<Date32Type>(hours(ticks).div_euclid(24) as i64).unwrap();
            let parts = parameters(&date.to_string());
            (parts[0] as i128 - 1970) * 12 + parts[1] as i128 - 1
        };
        Some(match (family(transform), self) {
            ("identity", _) => self.clone(),
            ("void", _) => return None,
            ("bucket", _) => Self::Integer(i128::from(self.hash(kind) & i32::MAX) % parameter() as i128),
            ("truncate", Self::Integer(value)) => Self::Integer(value - value.rem_euclid(parameter() as i128)),
            ("truncate", Self::Bytes(bytes)) if kind == "string" => {
                Self::Bytes(str::from_utf8(bytes).unwrap().chars().take(parameter()).collect::<String>().into())
            }
            ("truncate", Self::Bytes(bytes)) => Self::Bytes(bytes.iter().copied().take(parameter()).collect()),
            ("hour", Self::Integer(ticks)) => Self::Integer(hours(*ticks)),
            ("day", Self::Integer(ticks)) => Self::Integer(hours(*ticks).div_euclid(24)),
            ("month", Self::Integer(ticks)) => Self::Integer(months(*ticks)),
            ("year", Self::Integer(ticks)) => Self::Integer(months(*ticks).div_euclid(12)),
            // A transform that no reader knows may give anything.
            _ => Self::Integer(0),
        })
    }

    /// The hash behind `bucket`: integers and times hash as longs, and nanoseconds as microseconds.
    fn hash(&self, kind: &str) -> i32 {
        murmur3(&match self {
            Self::Integer(nanos) if kind.ends_with("_ns") => Self::Integer(nanos.div_euclid(1000)).bytes("long"),
            Self::Integer(_) if family(kind) != "decimal" => self.bytes("long"),
            _ => self.bytes(kind),
        })
    }
}

/// The fewest bytes that hold every value of a decimal type.
pub fn decimal_bytes(kind: &str) -> usize {
    Datum::Integer(10i128.pow(parameters(kind)[0] as u32) - 1).bytes(kind).len()
}

/// The 32-bit x86 variant, with seed 0.
fn murmur3(bytes: &[u8]) -> i32 {
    let mut hash = 0u32;
    for chunk in bytes.chunks(4) {
        let word = chunk.iter().rev().fold(0u32, |word, &byte| word << 8 | u32::from(byte));
        hash ^= word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        if chunk.len() == 4 {
            hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
        }
    }
    hash ^= bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    (hash ^ hash >> 16) as i32
}

#[test]
fn the_writer_hashes_as_the_specification_says() {
    assert_eq!(Datum::Integer(34).hash("int"), 2_017_239_379);
    assert_eq!(Datum::Integer(1420).hash("decimal(9, 2)"), -500_754_589);
    assert_eq!(Datum::Bytes("iceberg".into()).hash("string"), 1_210_000_089);
    assert_eq!(Datum::Bytes(vec![0, 1, 2, 3]).hash("binary"), -188_683_207);
}
