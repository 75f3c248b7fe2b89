//! A decoded dictionary, and the proof that it has no more entries than its layout claims.
//!
//! Several encodings store no length of their own, and decode to whatever length they are given. A
//! dictionary that was cut short that way would rule out rows that hold one of its lost values.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, DictionaryArray};
use arrow::compute::{cast, filter, max, min, take};
use arrow::datatypes::{DataType, Decimal128Type, UInt32Type};
use nilas_kernels::{Isa, RowMask, coded};
use nilas_scan::{Counter, Error, Reservation, Result, Summary, Value, code_outside};
use vortex::array::arrays::{Constant, Primitive};
use vortex::array::validity::Validity;
use vortex::array::{ArrayRef as Encoded, IntoArray};
use vortex::encodings::fastlanes::{BitPacked, BitPackedArrayExt, BitWidthsView, FL_CHUNK_SIZE};
use vortex::encodings::sequence::Sequence;
use vortex::expr::stats::Stat;

use crate::codes::Chosen;
use crate::error::{OrDamaged, guarded};
use crate::input::Input;
use crate::types::{ColumnType, decode, exact};

/// A few bytes can stand for any number of entries, which are decoded at once. Writers stay far below this.
const MAX_ENTRIES: usize = 1 << 24;

/// What an entry takes at most once it is decoded, apart from the bytes of a long string.
const ENTRY_BYTES: usize = 16;

pub(crate) struct Dictionary {
    /// Always this one array, since verdicts are kept by its identity. NULL may be among its entries.
    pub(crate) values: ArrayRef,
    encoded: Encoded,
    is_whole: OnceLock<bool>,
    without_null: OnceLock<Result<WithoutNull>>,
    _counted: Option<Reservation>,
}

/// The entries other than NULL, and where each code lies among them.
struct WithoutNull(ArrayRef, Vec<u32>);

impl Dictionary {
    pub(crate) fn new(input: &Input, kind: &ColumnType, encoded: Encoded) -> Result<Self> {
        if encoded.len() > MAX_ENTRIES {
            return Err(Error::unsupported(format!("a dictionary has more than {MAX_ENTRIES} values")));
        }
        let _counted = input.reserve(encoded.len() * ENTRY_BYTES + encoded.nbytes() as usize, "a Vortex dictionary")?;
        input.context.count(Counter::DictionariesRead, 1);
        let values = kind.decode(encoded.clone())?;
        Ok(Self { values, encoded, is_whole: OnceLock::new(), without_null: OnceLock::new(), _counted })
    }

    /// Whether nothing points to further entries. `of_rows` gives what the file's statistics say of the rows under it.
    pub(crate) fn is_whole(&self, of_rows: impl Fn() -> Summary) -> bool {
        let fits = |(place, node): (usize, Encoded)| {
            // These may have lost an extreme value without a trace. The first node is the whole array.
            let needs_bounds = node.is::<Sequence>() || place == 0 && !node.is::<Primitive>() && !node.is::<Constant>();
            let bounded = reaches_its_bounds(&node)?.unwrap_or_else(|| !needs_bounds || self.spans(&of_rows()));
            Ok(bounded && has_clear_padding(&node)?)
        };
        let mut nodes = self.encoded.depth_first_traversal().enumerate();
        *self.is_whole.get_or_init(|| nodes.all(|node| matches!(guarded(|| fits(node)), Ok(true))))
    }

    /// Whether its entries reach as far as both bounds of `summary`.
    fn spans(&self, summary: &Summary) -> bool {
        let (Some(low), Some(high)) = (&summary.low, &summary.high) else { return false };
        let values = || (0..self.values.len()).filter_map(|entry| Value::of(&self.values, entry));
        values().any(|value| value <= *low) && values().any(|value| value >= *high)
    }

    /// The values that `chosen` name.
    pub(crate) fn gather(&self, chosen: Chosen) -> Result<ArrayRef> {
        Ok(take(&self.values, Self::coded(chosen, &self.values)?.keys(), None)?)
    }

    /// `chosen` as an array of codes into entries among which there is no NULL.
    pub(crate) fn keys(&self, mut chosen: Chosen) -> Result<DictionaryArray<UInt32Type>> {
        let Some(nulls) = self.values.logical_nulls().filter(|nulls| nulls.null_count() != 0) else {
            return Self::coded(chosen, &self.values);
        };
        let without_null = self.without_null.get_or_init(|| {
            let places = nulls.iter().scan(0, |next, valid| Some(std::mem::replace(next, *next + u32::from(valid))));
            Ok(WithoutNull(filter(&self.values, &BooleanArray::new(nulls.inner().clone(), None))?, places.collect()))
        });
        let WithoutNull(values, places) = without_null.as_ref().map_err(Clone::clone)?;
        let has_value = RowMask::from_test(&chosen.codes, |code| nulls.is_valid(code as usize));
        chosen.valid.refine(has_value.bits());
        chosen.codes.retain(|&code| nulls.is_valid(code as usize));
        chosen.codes.iter_mut().for_each(|code| *code = places[*code as usize]);
        Self::coded(chosen, values)
    }

    fn coded(Chosen { codes, valid }: Chosen, values: &ArrayRef) -> Result<DictionaryArray<UInt32Type>> {
        let valid = Some(valid).filter(|valid| valid.len() != codes.len());
        coded(Isa::best(), codes, valid, values.clone()).ok_or_else(|| code_outside(values.len()))
    }
}

/// False for integers that lack the least or the greatest value recorded for them, and `None` without that record.
fn reaches_its_bounds(node: &Encoded) -> Result<Option<bool>> {
    if !node.dtype().is_int() {
        return Ok(Some(true));
    }
    let stats = node.statistics().to_owned();
    let [Some(low), Some(high)] = [Stat::Min, Stat::Max].map(|stat| exact(&stats, stat, node.dtype())) else {
        return Ok(None);
    };
    let wide =
        |values| cast(&values, &DataType::Decimal128(38, 0)).map(|wide| wide.as_primitive::<Decimal128Type>().clone());
    let values = wide(decode(node.clone(), None)?)?;
    Ok(Some(min(&values) == min(&wide(low)?) && max(&values) == max(&wide(high)?)))
}

/// Whether a bit-packed array has only zeros between its last value and the end of its last block.
fn has_clear_padding(node: &Encoded) -> Result<bool> {
    let Some(packed) = node.as_opt::<BitPacked>() else { return Ok(true) };
    let BitWidthsView::Global(width) = packed.bit_widths() else { return Ok(true) };
    let end = usize::from(packed.offset()) + node.len();
    let (ptype, padded) = (node.dtype().as_ptype(), end.next_multiple_of(FL_CHUNK_SIZE));
    let blocks = BitPacked::try_new(packed.packed().clone(), ptype, Validity::NonNullable, None, width, padded, 0);
    let padding = decode(blocks.or_damaged()?.into_array().slice(end..padded).or_damaged()?, None)?;
    Ok(padding.to_data().buffers().iter().all(|bytes| bytes.iter().all(|&byte| byte == 0)))
}
