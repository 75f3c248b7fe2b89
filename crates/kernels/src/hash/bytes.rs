//! Hashes strings and binaries, alike in every layout.
//!
//! A value of up to 12 bytes is hashed as the view that would hold it: its length, its bytes,
//! and the zeros that Arrow requires after them. Views of such values need no other memory.

use arrow::array::{Array, ByteView, FixedSizeBinaryArray, GenericByteArray, GenericByteViewArray};
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType};

use super::column::Hasher;
use super::{NULL_HASH, Seed};

/// The longest value that a view holds within itself.
const MAX_INLINE: usize = 12;
/// The commonest fixed width, which gets a loop of its own.
const UUID_BYTES: usize = 16;

/// For each inline length, the bits of a view that hold the value.
static VALUE_BITS: [u128; MAX_INLINE + 1] = {
    let (mut bits, mut len) = ([0; MAX_INLINE + 1], 0);
    while len <= MAX_INLINE {
        bits[len] = ((1 << (8 * len)) - 1) << 32;
        len += 1;
    }
    bits
};

impl Hasher {
    pub(super) fn views<T: ByteViewType>(self, array: &GenericByteViewArray<T>, out: &mut Vec<u64>) {
        let (seed, views, buffers) = (self.seed, &array.views()[..], array.data_buffers());
        if buffers.is_empty() {
            return self.each(views, array.nulls(), out, move |&view| seed.pair(view));
        }
        self.each(
            views,
            array.nulls(),
            out,
            #[inline(always)]
            move |&view| {
                let ByteView { length, buffer_index, offset, .. } = ByteView::from(view);
                if length as usize <= MAX_INLINE {
                    return seed.pair(view);
                }
                let range = offset as usize..offset as usize + length as usize;
                // Only the view under a NULL can point nowhere.
                match buffers.get(buffer_index as usize).and_then(|buffer| buffer.get(range)) {
                    Some(bytes) => seed.long(bytes),
                    None => NULL_HASH,
                }
            },
        );
    }

    pub(super) fn offset_bytes<T: ByteArrayType>(self, array: &GenericByteArray<T>, out: &mut Vec<u64>) {
        let (seed, offsets, data) = (self.seed, array.value_offsets(), array.value_data());
        let (starts, ends) = (&offsets[..array.len()], &offsets[1..][..array.len()]);
        self.each_row(
            starts.len(),
            array.nulls(),
            out,
            #[inline(always)]
            move |row| hash_at(seed, data, starts[row].as_usize(), (ends[row] - starts[row]).as_usize()),
        );
    }

    pub(super) fn fixed_bytes(self, array: &FixedSizeBinaryArray, out: &mut Vec<u64>) {
        let (seed, width, data) = (self.seed, array.value_length() as usize, array.value_data());
        if width == UUID_BYTES {
            let values = &data.as_chunks::<UUID_BYTES>().0[..array.len()];
            return self.each(values, array.nulls(), out, move |value| seed.long(value));
        }
        self.each_row(
            array.len(),
            array.nulls(),
            out,
            #[inline(always)]
            move |row| hash_at(seed, data, row * width, width),
        );
    }
}

/// The hash of the `len` bytes of `data` from `start` on.
#[inline(always)]
fn hash_at(seed: Seed, data: &[u8], start: usize, len: usize) -> u64 {
    if len > MAX_INLINE {
        return seed.long(&data[start..start + len]);
    }
    // Reading a whole view's worth and masking it avoids a branch on the length.
    let window = match data.get(start.wrapping_sub(4)..start + MAX_INLINE).and_then(<[u8]>::first_chunk) {
        Some(&window) => u128::from_le_bytes(window),
        None => window_at_edge(&data[start..start + len]),
    };
    seed.pair(window & VALUE_BITS[len] | len as u128)
}

#[cold]
fn window_at_edge(bytes: &[u8]) -> u128 {
    let mut window = [0; 16];
    window[4..][..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(window)
}
