//! Chooses the loop that hashes a column, and sees through dictionaries and runs.
//!
//! Every loop appends exactly one hash for each row.

use arrow::array::{Array, AsArray, DictionaryArray, RunArray};
use arrow::array::{downcast_dictionary_array, downcast_primitive_array, downcast_run_array};
use arrow::datatypes::{ArrowDictionaryKeyType, ArrowNativeType, DataType, RunEndIndexType};
use arrow::error::ArrowError;

use super::mix::combine;
use super::{NULL_HASH, Seed, sink};
use crate::Isa;

#[derive(Clone, Copy)]
pub(super) struct Hasher {
    pub(super) isa: Isa,
    pub(super) seed: Seed,
}

impl Hasher {
    /// Appends the hash of each row of `array`.
    pub(super) fn append(self, array: &dyn Array, out: &mut Vec<u64>) -> Result<(), ArrowError> {
        let unsupported = || ArrowError::NotYetImplemented(format!("cannot hash a key of type {}", array.data_type()));
        downcast_primitive_array! {
            array => self.primitives(array, array.values().inner(), out),
            DataType::Null => out.resize(out.len() + array.len(), NULL_HASH),
            DataType::Boolean => self.booleans(array.as_boolean(), out),
            DataType::Utf8 => self.offset_bytes(array.as_string::<i32>(), out),
            DataType::LargeUtf8 => self.offset_bytes(array.as_string::<i64>(), out),
            DataType::Binary => self.offset_bytes(array.as_binary::<i32>(), out),
            DataType::LargeBinary => self.offset_bytes(array.as_binary::<i64>(), out),
            DataType::Utf8View => self.views(array.as_string_view(), out),
            DataType::BinaryView => self.views(array.as_binary_view(), out),
            DataType::FixedSizeBinary(_) => self.fixed_bytes(array.as_fixed_size_binary(), out),
            DataType::Dictionary(..) => downcast_dictionary_array! {
                array => self.dictionary(array, out)?,
                _ => return Err(unsupported())
            },
            DataType::RunEndEncoded(..) => downcast_run_array! {
                array => self.runs(array, out)?,
                _ => return Err(unsupported())
            },
            DataType::Struct(_) => self.structs(array.as_struct(), out)?,
            DataType::List(_) => self.lists(array.as_list::<i32>(), out)?,
            DataType::LargeList(_) => self.lists(array.as_list::<i64>(), out)?,
            DataType::Map(..) => self.maps(array.as_map(), out)?,
            DataType::ListView(_) => self.list_views(array.as_list_view::<i32>(), out)?,
            DataType::LargeListView(_) => self.list_views(array.as_list_view::<i64>(), out)?,
            DataType::FixedSizeList(..) => self.fixed_lists(array.as_fixed_size_list(), out)?,
            DataType::Union(fields, _) => self.unions(array.as_union(), fields, out)?,
            _ => return Err(unsupported())
        }
        Ok(())
    }

    /// The hash of each row of `array`.
    pub(super) fn collect(self, array: &dyn Array) -> Result<Vec<u64>, ArrowError> {
        let mut hashes = Vec::new();
        self.append(array, &mut hashes)?;
        Ok(hashes)
    }

    /// Extends each of `hashes` by its row of `array`.
    pub(super) fn combine_into(
        self,
        array: &dyn Array,
        hashes: &mut [u64],
        scratch: &mut Vec<u64>,
    ) -> Result<(), ArrowError> {
        scratch.clear();
        self.append(array, scratch)?;
        self.isa.vectorised(
            #[inline(always)]
            || {
                for (hash, &next) in hashes.iter_mut().zip(&*scratch) {
                    *hash = combine(*hash, next);
                }
            },
        );
        Ok(())
    }

    fn dictionary<K: ArrowDictionaryKeyType>(
        self,
        array: &DictionaryArray<K>,
        out: &mut Vec<u64>,
    ) -> Result<(), ArrowError> {
        let (values, keys) = (self.collect(array.values())?, array.keys());
        let values = values.as_slice();
        // A NULL key may lie outside the dictionary. Plain loads are faster here than a vector's gather.
        let (codes, written) = (&keys.values()[..], out.len());
        match values {
            [] => sink::append(out, codes.len(), |_| NULL_HASH),
            _ => sink::append(out, codes.len(), |row| values[codes[row].as_usize().min(values.len() - 1)]),
        }
        self.mark_nulls(&mut out[written..], keys.nulls());
        Ok(())
    }

    fn runs<R: RunEndIndexType>(self, array: &RunArray<R>, out: &mut Vec<u64>) -> Result<(), ArrowError> {
        if array.is_empty() {
            return Ok(());
        }
        let (first, last) = (array.get_start_physical_index(), array.get_end_physical_index());
        let values = self.collect(&array.values().slice(first, last - first + 1))?;
        let (ends, written) = (array.run_ends(), out.len());
        out.reserve(array.len());
        self.isa.vectorised(
            #[inline(always)]
            move || {
                for (end, &hash) in ends.values()[first..].iter().zip(&values) {
                    let rows = written + (end.as_usize() - ends.offset()).min(ends.len()) - out.len();
                    sink::append(out, rows, move |_| hash);
                }
            },
        );
        Ok(())
    }
}
