//! Hashes strings and binaries, alike in every layout.
//!
//! A value of up to 12 bytes is digested from the view that would hold it: its length, its bytes,
//! and the zeros that Arrow requires after them. Views of such values need no other memory.

use arrow::array::{Array, ByteView, FixedSizeBinaryArray, GenericByteArray, GenericByteViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType};

use super::Seed;
use super::column::Hasher;
use super::sink;

/// The longest value that a view holds within itself.
const MAX_INLINE: usize = 12;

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
            return self.isa.vectorised(
                #[inline(always)]
                move || {
                    sink::append_nullable(
                        out,
                        views,
                        array.nulls(),
                        #[inline(always)]
                        move |&view| seed.mix(digest_view(seed, view)),
                    )
                },
            );
        }
        // Long values are taken apart from short ones, so that mixed lengths cost no mispredictions.
        self.digested(
            array.len(),
            array.nulls(),
            out,
            #[inline(always)]
            move |out, start, rows, valid| {
                let (views, written) = (&views[start..][..rows], out.len());
                sink::append(out, views, move |&view| digest_view(seed, view));
                let mut long = 0;
                for (row, &view) in views.iter().enumerate() {
                    long |= u64::from(view as u32 > MAX_INLINE as u32) << row;
                }
                long &= valid;
                let digests = &mut out[written..];
                while long != 0 {
                    let row = long.trailing_zeros() as usize;
                    let ByteView { length, buffer_index, offset, .. } = ByteView::from(views[row]);
                    let bytes = &buffers[buffer_index as usize][offset as usize..][..length as usize];
                    digests[row] = seed.digest_long(bytes);
                    long &= long - 1;
                }
            },
        );
    }

    pub(super) fn offset_bytes<T: ByteArrayType>(self, array: &GenericByteArray<T>, out: &mut Vec<u64>) {
        let (seed, offsets, data) = (self.seed, array.value_offsets(), array.value_data());
        self.digested(
            array.len(),
            array.nulls(),
            out,
            #[inline(always)]
            move |out, start, rows, _| {
                let (starts, ends) = (&offsets[start..][..rows], &offsets[start + 1..][..rows]);
                sink::append_indexed(
                    out,
                    rows,
                    #[inline(always)]
                    move |row| digest_at(seed, data, starts[row].as_usize(), (ends[row] - starts[row]).as_usize()),
                );
            },
        );
    }

    pub(super) fn fixed_bytes(self, array: &FixedSizeBinaryArray, out: &mut Vec<u64>) {
        let (seed, width, data) = (self.seed, array.value_length() as usize, array.value_data());
        self.digested(
            array.len(),
            array.nulls(),
            out,
            #[inline(always)]
            move |out, start, rows, _| {
                sink::append_indexed(
                    out,
                    rows,
                    #[inline(always)]
                    move |row| digest_at(seed, data, (start + row) * width, width),
                )
            },
        );
    }

    /// Has `digests` append a block of digests at a time, and mixes each block in one vector pass.
    fn digested(
        self,
        len: usize,
        nulls: Option<&NullBuffer>,
        out: &mut Vec<u64>,
        digests: impl Fn(&mut Vec<u64>, usize, usize, u64),
    ) {
        let seed = self.seed;
        self.isa.vectorised(
            #[inline(always)]
            move || {
                sink::append_blocks(
                    out,
                    len,
                    nulls,
                    #[inline(always)]
                    |out, start, rows, valid| {
                        let written = out.len();
                        digests(out, start, rows, valid);
                        for slot in &mut out[written..][..rows] {
                            *slot = seed.mix(*slot);
                        }
                    },
                )
            },
        );
    }
}

#[inline(always)]
fn digest_view(seed: Seed, view: u128) -> u64 {
    seed.digest_pair(view as u64, (view >> 64) as u64)
}

/// The digest of the `len` bytes of `data` from `start` on.
#[inline(always)]
fn digest_at(seed: Seed, data: &[u8], start: usize, len: usize) -> u64 {
    if len > MAX_INLINE {
        return seed.digest_long(&data[start..start + len]);
    }
    // Reading a whole view's worth and masking it avoids a branch on the length.
    let window = match data.get(start.wrapping_sub(4)..start + MAX_INLINE).and_then(<[u8]>::first_chunk) {
        Some(&window) => u128::from_le_bytes(window),
        None => window_at_edge(&data[start..start + len]),
    };
    digest_view(seed, window & VALUE_BITS[len] | len as u128)
}

#[cold]
fn window_at_edge(bytes: &[u8]) -> u128 {
    let mut window = [0; 16];
    window[4..][..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(window)
}
