//! How large the values of an array are. Each takes the width of its type, and then what is its own.

use arrow::array::{Array, AsArray, OffsetSizeTrait};
use arrow::datatypes::DataType;

/// What an offset takes, or the index by which a kernel copies a value.
pub(super) const INDEX_BYTES: usize = 8;
const VIEW_BYTES: usize = 16;

/// The bytes that every value of the type takes.
pub(super) fn width(data_type: &DataType) -> usize {
    let count = |count: &i32| usize::try_from(*count).unwrap_or(0);
    match data_type {
        DataType::Null | DataType::Boolean => 1,
        DataType::Utf8View | DataType::BinaryView => VIEW_BYTES,
        DataType::FixedSizeBinary(bytes) => count(bytes),
        DataType::FixedSizeList(item, items) => width(item.data_type()).max(1).saturating_mul(count(items)),
        DataType::Struct(fields) => fields.iter().map(|field| width(field.data_type())).fold(0, usize::saturating_add),
        other => other.primitive_width().unwrap_or(INDEX_BYTES),
    }
}

/// The greatest width of the type and of any within it.
pub(super) fn widest(data_type: &DataType) -> usize {
    use DataType::*;
    let within = match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            Some(widest(item.data_type()))
        }
        Map(item, _) | RunEndEncoded(_, item) => Some(widest(item.data_type())),
        Dictionary(_, values) => Some(widest(values)),
        Struct(fields) => fields.iter().map(|field| widest(field.data_type())).max(),
        Union(fields, _) => fields.iter().map(|(_, field)| widest(field.data_type())).max(),
        _ => None,
    };
    width(data_type).max(within.unwrap_or(0))
}

/// What is counted of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    /// Its bytes beyond its type's width. For a text, that is its length.
    Bytes,
    /// The items of its lists, at any depth.
    Items,
}

impl Measure {
    /// A figure for each row.
    pub(super) fn of(self, array: &dyn Array) -> Vec<f64> {
        let length = |view: &u128| f64::from(*view as u32);
        match array.data_type() {
            DataType::List(_) => self.of_lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values()),
            DataType::LargeList(_) => self.of_lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values()),
            DataType::Map(..) => self.of_lists(array.as_map().offsets(), array.as_map().entries()),
            DataType::FixedSizeList(_, items @ 1..) => {
                let each = if self == Self::Items { 1.0 } else { 0.0 };
                let all = self.of(array.as_fixed_size_list().values());
                all.chunks(*items as usize).map(|row| row.iter().map(|own| own + each).sum()).collect()
            }
            DataType::Struct(_) => array.as_struct().columns().iter().fold(vec![0.0; array.len()], |sums, column| {
                sums.iter().zip(self.of(column)).map(|(sum, own)| sum + own).collect()
            }),
            DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
                let values = self.of(array.as_any_dictionary().values());
                array.as_any_dictionary().normalized_keys().into_iter().map(|key| values[key]).collect()
            }
            other if self == Self::Items && !other.is_nested() => vec![0.0; array.len()],
            DataType::Utf8 => lengths(array.as_string::<i32>().offsets()),
            DataType::LargeUtf8 => lengths(array.as_string::<i64>().offsets()),
            DataType::Utf8View => array.as_string_view().views().iter().map(length).collect(),
            DataType::Binary => lengths(array.as_binary::<i32>().offsets()),
            DataType::LargeBinary => lengths(array.as_binary::<i64>().offsets()),
            DataType::BinaryView => array.as_binary_view().views().iter().map(length).collect(),
            // The rare layouts count by their mean.
            other if other.is_nested() => vec![array.get_buffer_memory_size() as f64 / array.len() as f64; array.len()],
            _ => vec![0.0; array.len()],
        }
    }

    fn of_lists<O: OffsetSizeTrait>(self, offsets: &[O], items: &dyn Array) -> Vec<f64> {
        let [first, end] = [offsets.first(), offsets.last()].map(|offset| offset.map_or(0, |offset| offset.as_usize()));
        let each = if self == Self::Items { 1.0 } else { width(items.data_type()) as f64 };
        // Items of a fixed size need no look at each.
        let own = if items.data_type().is_primitive() { Vec::new() } else { self.of(&items.slice(first, end - first)) };
        let list = |ends: &[O]| {
            let places = ends[0].as_usize() - first..ends[1].as_usize() - first;
            places.len() as f64 * each + own.get(places).unwrap_or_default().iter().sum::<f64>()
        };
        offsets.windows(2).map(list).collect()
    }
}

fn lengths<O: OffsetSizeTrait>(offsets: &[O]) -> Vec<f64> {
    offsets.windows(2).map(|ends| (ends[1] - ends[0]).as_usize() as f64).collect()
}
