//! Hashes structs, lists, maps and unions by combining the hashes of their parts in order.
//!
//! A list, or a struct of one field, starts from a hash of the seed, so
//! an empty list, a list of one NULL and a NULL all differ.

use std::ops::Range;

use arrow::array::{
    Array, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray, OffsetSizeTrait, StructArray,
    UnionArray,
};
use arrow::datatypes::UnionFields;
use arrow::error::ArrowError;

use super::column::Hasher;
use super::mix::combine;
use super::{NULL_HASH, sink};

type Outcome = Result<(), ArrowError>;

/// Stands for a sequence of nothing. Any word would do that is not a common integer.
const EMPTY: u64 = 0x6A09_E667_F3BC_C908;

impl Hasher {
    pub(super) fn structs(self, array: &StructArray, out: &mut Vec<u64>) -> Outcome {
        let (written, mut scratch, mut fields) = (out.len(), Vec::new(), array.columns());
        if let [first, _, ..] = fields {
            self.append(first, out)?;
            fields = &fields[1..];
        } else {
            out.resize(written + array.len(), self.seed.mix(EMPTY));
        }
        for field in fields {
            self.combine_into(field, &mut out[written..], &mut scratch)?;
        }
        self.mark_nulls(&mut out[written..], array.nulls());
        Ok(())
    }

    pub(super) fn lists<O: OffsetSizeTrait>(self, array: &GenericListArray<O>, out: &mut Vec<u64>) -> Outcome {
        self.between_offsets(array, array.value_offsets(), array.values(), out)
    }

    pub(super) fn maps(self, array: &MapArray, out: &mut Vec<u64>) -> Outcome {
        self.between_offsets(array, array.value_offsets(), array.entries(), out)
    }

    pub(super) fn list_views<O: OffsetSizeTrait>(self, array: &GenericListViewArray<O>, out: &mut Vec<u64>) -> Outcome {
        let (offsets, sizes) = (array.value_offsets(), array.value_sizes());
        self.sequences(array, array.values(), out, |row| {
            offsets[row].as_usize()..(offsets[row] + sizes[row]).as_usize()
        })
    }

    pub(super) fn fixed_lists(self, array: &FixedSizeListArray, out: &mut Vec<u64>) -> Outcome {
        let width = array.value_length() as usize;
        self.sequences(array, array.values(), out, |row| row * width..(row + 1) * width)
    }

    /// A union's row is NULL where the value that it selects is.
    pub(super) fn unions(self, array: &UnionArray, fields: &UnionFields, out: &mut Vec<u64>) -> Outcome {
        let mut members = vec![(0, Vec::new()); 1 << u8::BITS];
        for (id, _) in fields.iter() {
            members[usize::from(id as u8)] = (self.seed.mix(EMPTY ^ id as u64), self.collect(array.child(id))?);
        }
        let (ids, offsets) = (array.type_ids(), array.offsets());
        sink::append(out, array.len(), |row| {
            let (tag, hashes) = &members[usize::from(ids[row] as u8)];
            let hash = hashes[offsets.map_or(row, |offsets| offsets[row] as usize)];
            if hash == NULL_HASH { NULL_HASH } else { hash ^ tag }
        });
        Ok(())
    }

    fn between_offsets<O: OffsetSizeTrait>(
        self,
        array: &dyn Array,
        offsets: &[O],
        items: &dyn Array,
        out: &mut Vec<u64>,
    ) -> Outcome {
        let (first, end) = (offsets[0].as_usize(), offsets[array.len()].as_usize());
        let span = move |row: usize| offsets[row].as_usize() - first..offsets[row + 1].as_usize() - first;
        self.sequences(array, &items.slice(first, end - first), out, span)
    }

    /// Appends, for each row, the hash of the `items` that `span` gives it.
    fn sequences(
        self,
        array: &dyn Array,
        items: &dyn Array,
        out: &mut Vec<u64>,
        span: impl Fn(usize) -> Range<usize>,
    ) -> Outcome {
        let (items, empty) = (self.collect(items)?, self.seed.mix(EMPTY));
        let items = items.as_slice();
        self.each_row(
            array.len(),
            array.nulls(),
            out,
            #[inline(always)]
            move |row| {
                // Items are mixed already, so a cheap step tells their places apart.
                let extend = |so_far: u64, item: &u64| so_far.wrapping_mul(5).rotate_left(27).wrapping_add(*item);
                combine(items[span(row)].iter().fold(empty, extend), empty)
            },
        );
        Ok(())
    }
}
