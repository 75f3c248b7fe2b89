//! Numbers distinct strings, so that a string key takes one word. It keeps a copy of each.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, MAX_INLINE_VIEW_LEN};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::slots::Slots;
use crate::{HashBuffer, Isa, Seed};

/// The distinct values of a `Utf8View` or `BinaryView` column, fewer than 2^31.
pub struct StringIds {
    seed: Seed,
    slots: Slots,
    /// Each value's view where it was first seen. A short value is whole in it, and a long one's length and prefix.
    views: Vec<u128>,
    values: BinaryViewBuilder,
    hashes: HashBuffer,
    /// Whether every value came from an array of strings.
    all_utf8: bool,
}

impl Default for StringIds {
    fn default() -> Self {
        let (views, hashes) = Default::default();
        let values = BinaryViewBuilder::with_capacity(0);
        Self { seed: Seed::random(), slots: Slots::new(1), views, values, hashes, all_utf8: true }
    }
}

impl StringIds {
    /// The number of each row's value. A NULL gets zero, which some value has too.
    pub fn assign(&mut self, isa: Isa, column: &ArrayRef) -> Result<Vec<i64>, ArrowError> {
        let bytes = match column.data_type() {
            DataType::Utf8View => column.as_string_view().clone().to_binary_view(),
            DataType::BinaryView => column.as_binary_view().clone(),
            other => return Err(ArrowError::InvalidArgumentError(format!("{other} holds no views"))),
        };
        self.all_utf8 &= *column.data_type() == DataType::Utf8View;
        let hashes = self.hashes.hash(isa, self.seed, std::slice::from_ref(column))?;
        self.slots.reserve(hashes.len());
        let mut ids = vec![0; hashes.len()];
        let mut last = None;
        let has_runs = mostly_repeats(bytes.views());
        for (row, (&view, id)) in bytes.views().iter().zip(&mut ids).enumerate() {
            self.slots.fetch_ahead(hashes, row);
            if bytes.is_null(row) {
                continue;
            }
            let is_short = view as u32 <= MAX_INLINE_VIEW_LEN;
            // A join repeats views. A long value is always worth this branch, and a short one if it is easy to guess.
            if let Some((_, same)) = last.filter(|&(last, _)| (has_runs || !is_short) && last == view) {
                *id = same;
                continue;
            }
            let (found, is_new) = self.slots.find_or_add(hashes[row], |entry| match is_short {
                true => self.views[entry] == view,
                false => self.views[entry] as u64 == view as u64 && self.values.get_value(entry) == bytes.value(row),
            });
            if is_new {
                self.views.push(view);
                self.values.try_append_value(bytes.value(row))?;
            }
            *id = found as i64;
            last = Some((view, *id));
        }
        Ok(ids)
    }

    /// The bytes that grow with the number of values.
    pub fn memory_size(&self) -> usize {
        self.slots.memory_size() + self.views.capacity() * size_of::<u128>() + self.values.allocated_size()
    }

    /// The values by their number, as `Utf8View` unless some came from a `BinaryView`.
    pub fn into_values(mut self) -> ArrayRef {
        let bytes: BinaryViewArray = self.values.finish();
        match self.all_utf8 {
            // SAFETY: each value is a copy of a whole value of a string array, and so is UTF-8.
            true => Arc::new(unsafe { bytes.to_string_view_unchecked() }),
            false => Arc::new(bytes),
        }
    }
}

/// Whether most of the first views equal the one before them.
fn mostly_repeats(views: &[u128]) -> bool {
    const SAMPLE: usize = 128;
    views.windows(2).take(SAMPLE).filter(|pair| pair[0] == pair[1]).count() > SAMPLE * 3 / 4
}
