//! Hashes strings, binaries and wide numbers. Strings and binaries hash alike in every layout.
//!
//! A value of up to 12 bytes is hashed as the view that would hold it: its length, its bytes,
//! and the zeros that Arrow requires after them. Views of such values need no other memory.

use arrow::array::{Array, ByteView, FixedSizeBinaryArray, GenericByteArray, GenericByteViewArray};
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType};

use super::column::Hasher;
use super::wide::{MAX_INLINE, Wide, with_family};
use super::{NULL_HASH, sink};

/// The commonest fixed width, which gets a loop of its own.
const UUID_BYTES: usize = 16;

/// Appends `$hash` of each `$row` of `$array`, with `$wide` as the seed's family.
macro_rules! hash_rows {
    ($hasher:expr, $array:expr, $out:expr, $len:expr, |$wide:ident, $row:ident| $hash:expr) => {{
        let (written, sink) = ($out.len(), &mut *$out);
        with_family!($hasher.seed, |$wide| $wide.enabled(
            #[inline(always)]
            move || sink::append(
                sink,
                $len,
                #[inline(always)]
                move |$row| $hash
            )
        ));
        $hasher.mark_nulls(&mut $out[written..], $array.nulls());
    }};
}

impl Hasher {
    /// Hashes an `array` whose values of 16 bytes each fill `data`.
    pub(super) fn pairs(self, array: &dyn Array, data: &[u8], out: &mut Vec<u64>) {
        let values = data.as_chunks().0;
        hash_rows!(self, array, out, values.len(), |wide, row| wide.pair(&values[row]));
    }

    /// Hashes an `array` whose values of 32 bytes each fill `data`.
    pub(super) fn quads(self, array: &dyn Array, data: &[u8], out: &mut Vec<u64>) {
        let values = data.as_chunks().0;
        hash_rows!(self, array, out, values.len(), |wide, row| wide.quad(&values[row]));
    }

    pub(super) fn views<T: ByteViewType>(self, array: &GenericByteViewArray<T>, out: &mut Vec<u64>) {
        let (views, buffers) = (array.views().inner(), array.data_buffers());
        if buffers.is_empty() {
            return self.pairs(array, views, out);
        }
        let views = views.as_chunks::<16>().0;
        hash_rows!(self, array, out, views.len(), |wide, row| {
            let ByteView { length, buffer_index, offset, .. } = ByteView::from(u128::from_le_bytes(views[row]));
            if length as usize <= MAX_INLINE {
                return wide.pair(&views[row]);
            }
            let range = offset as usize..offset as usize + length as usize;
            // Only the view under a NULL can point nowhere.
            match buffers.get(buffer_index as usize).and_then(|buffer| buffer.get(range)) {
                Some(bytes) => wide.long(bytes),
                None => NULL_HASH,
            }
        });
    }

    pub(super) fn offset_bytes<T: ByteArrayType>(self, array: &GenericByteArray<T>, out: &mut Vec<u64>) {
        let (offsets, data) = (array.value_offsets(), array.value_data());
        let ends = &offsets[1..];
        hash_rows!(self, array, out, ends.len(), |wide, row| {
            hash_at(wide, data, offsets[row].as_usize(), (ends[row] - offsets[row]).as_usize())
        });
    }

    pub(super) fn fixed_bytes(self, array: &FixedSizeBinaryArray, out: &mut Vec<u64>) {
        let (width, data, rows) = (array.value_length() as usize, array.value_data(), array.len());
        if width == UUID_BYTES {
            let values = &data.as_chunks::<UUID_BYTES>().0[..rows];
            hash_rows!(self, array, out, values.len(), |wide, row| wide.long(&values[row]));
        } else {
            hash_rows!(self, array, out, rows, |wide, row| hash_at(wide, data, row * width, width));
        }
    }
}

/// The hash of the `len` bytes of `data` from `start` on.
#[inline(always)]
fn hash_at(wide: impl Wide, data: &[u8], start: usize, len: usize) -> u64 {
    if len > MAX_INLINE {
        return wide.long(&data[start..start + len]);
    }
    // Reading a whole view's worth and masking it avoids a branch on the length.
    match data.get(start.wrapping_sub(4)..start + MAX_INLINE).and_then(<[u8]>::first_chunk) {
        Some(window) => wide.inline(window, len),
        None => wide.inline(&window_at_edge(&data[start..start + len]), len),
    }
}

#[cold]
fn window_at_edge(bytes: &[u8]) -> [u8; 16] {
    let mut window = [0; 16];
    window[4..][..bytes.len()].copy_from_slice(bytes);
    window
}
