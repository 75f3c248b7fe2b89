//! Whether a row of some key columns equals a row of others. NULL equals NULL, as do all NaNs and both zeros.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, DynComparator, make_comparator};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::integers::values;

pub(super) struct KeysEqual(Vec<Column>);

struct Column {
    values: Values,
    /// Both sides' NULLs, if either has any.
    nulls: Option<[Option<NullBuffer>; 2]>,
}

enum Values {
    Bytes4([ScalarBuffer<u32>; 2]),
    Bytes8([ScalarBuffer<u64>; 2]),
    Bytes16([ScalarBuffer<i128>; 2]),
    Floats([ScalarBuffer<f32>; 2]),
    Doubles([ScalarBuffer<f64>; 2]),
    Views(Box<[BinaryViewArray; 2]>),
    Other(DynComparator),
}

impl KeysEqual {
    pub(super) fn new(left: &[ArrayRef], right: &[ArrayRef]) -> Result<Self, ArrowError> {
        left.iter()
            .zip(right)
            .map(|(left, right)| Column::new([left.as_ref(), right.as_ref()]))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    #[inline(always)]
    pub(super) fn rows(&self, left: usize, right: usize) -> bool {
        self.0.iter().all(|column| column.rows(left, right))
    }
}

impl Column {
    fn new(sides: [&dyn Array; 2]) -> Result<Self, ArrowError> {
        let [left, right] = sides;
        let data_type = Some(left.data_type()).filter(|left| *left == right.data_type());
        let values = match (data_type, data_type.and_then(DataType::primitive_width)) {
            (Some(DataType::Float32), _) => Values::Floats(sides.map(values)),
            (Some(DataType::Float64), _) => Values::Doubles(sides.map(values)),
            (Some(DataType::Utf8View), _) => {
                Values::Views(Box::new(sides.map(|side| side.as_string_view().clone().to_binary_view())))
            }
            (Some(DataType::BinaryView), _) => Values::Views(Box::new(sides.map(|side| side.as_binary_view().clone()))),
            (Some(DataType::Decimal128(..)), _) => Values::Bytes16(sides.map(values)),
            (_, Some(4)) => Values::Bytes4(sides.map(values)),
            (Some(DataType::Interval(_)), _) | (_, None | Some(..8 | 9..)) => {
                Values::Other(make_comparator(left, right, SortOptions::default())?)
            }
            (_, Some(8)) => Values::Bytes8(sides.map(values)),
        };
        let nulls = sides.map(|side| side.logical_nulls().filter(|nulls| nulls.null_count() != 0));
        Ok(Self { values, nulls: Some(nulls).filter(|nulls| nulls.iter().any(Option::is_some)) })
    }

    #[inline(always)]
    fn rows(&self, left: usize, right: usize) -> bool {
        if let Some([a, b]) = &self.nulls {
            let (a, b) = (a.as_ref().is_some_and(|a| a.is_null(left)), b.as_ref().is_some_and(|b| b.is_null(right)));
            if a || b {
                return a && b;
            }
        }
        match &self.values {
            Values::Bytes4([a, b]) => a[left] == b[right],
            Values::Bytes8([a, b]) => a[left] == b[right],
            Values::Bytes16([a, b]) => a[left] == b[right],
            Values::Floats([a, b]) => a[left] == b[right] || a[left].is_nan() && b[right].is_nan(),
            Values::Doubles([a, b]) => a[left] == b[right] || a[left].is_nan() && b[right].is_nan(),
            Values::Views(sides) => {
                let (a, b) = (sides[0].views()[left], sides[1].views()[right]);
                // A view of up to 12 bytes is the value itself.
                if a as u32 <= 12 { a == b } else { sides[0].value(left) == sides[1].value(right) }
            }
            Values::Other(compare) => compare(left, right).is_eq(),
        }
    }
}
