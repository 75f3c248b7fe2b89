//! Moves fixed-width values: those under a mask, those that codes name, and apart to make room for NULLs.
//!
//! Sources are bytes, because a page's values need not be aligned.

#[cfg(target_arch = "x86_64")]
mod x86;

use arrow::array::{ArrayRef, DictionaryArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, ToByteSlice, UInt32Type};

#[cfg(target_arch = "x86_64")]
use crate::isa::Level;
use crate::{Bits, Isa, RowMask};

/// Up to this many rows of a word, fetching each beats compressing all 64.
const SPARSE_ROWS: u32 = 6;

/// The codes that are bounded and then gathered at once.
const GATHER_CODES: usize = 512;

/// A vector store may run this many bytes past the last value.
const SLACK_BYTES: usize = 64;

/// Appends to `out` the values of `source` whose bit in `mask` is set.
pub fn select<T: ArrowNativeType>(isa: Isa, source: &[u8], mask: Bits, out: &mut Vec<T>) {
    let source = &source[..mask.len() * size_of::<T>()];
    let count = mask.count();
    out.reserve(count + SLACK_BYTES / size_of::<T>());
    let (from, to) = (source.as_ptr().cast::<T>(), out.spare_capacity_mut().as_mut_ptr().cast::<T>());
    // SAFETY: `source` holds a value for each bit, and any bytes are a valid `ArrowNativeType`.
    // `out` has room for the set ones and the slack, and each branch writes exactly `count` values.
    // An `Isa` of a level proves that the processor has its features.
    unsafe {
        match (isa, size_of::<T>()) {
            _ if count == mask.len() => to.cast::<u8>().copy_from_nonoverlapping(from.cast(), source.len()),
            #[cfg(target_arch = "x86_64")]
            (_, 4 | 8 | 16) if isa.level() == Level::Avx512 => x86::select_avx512(from, mask, to),
            #[cfg(target_arch = "x86_64")]
            (_, 4 | 8) if isa.level() == Level::Avx2 => x86::select_avx2(from, mask, to),
            _ => each_word(from, mask, to, |from, word, to| fetch_each(from, word, to)),
        }
        out.set_len(out.len() + count);
    }
}

/// Copies the values under `mask`, with `dense` for whole words that have many.
///
/// # Safety
/// `from` holds a value for each bit; `to` has room for the set ones and whatever `dense` overruns.
#[inline(always)]
unsafe fn each_word<T: Copy>(from: *const T, mask: Bits, mut to: *mut T, dense: impl Fn(*const T, u64, *mut T)) {
    for index in 0..mask.word_count() {
        let word = mask.word(index);
        // SAFETY: the word's set bits are rows of the mask, and `dense` only gets words of 64 rows.
        unsafe {
            if word.count_ones() <= SPARSE_ROWS || index == mask.len() / 64 {
                fetch_each(from.add(index * 64), word, to);
            } else {
                dense(from.add(index * 64), word, to);
            }
            to = to.add(word.count_ones() as usize);
        }
    }
}

/// # Safety
/// `from` holds a value for each set bit's place, and `to` has room for as many as are set.
#[inline(always)]
unsafe fn fetch_each<T: Copy>(from: *const T, mut word: u64, mut to: *mut T) {
    while word != 0 {
        // SAFETY: the caller's promise.
        unsafe {
            to.write(from.add(word.trailing_zeros() as usize).read_unaligned());
            to = to.add(1);
        }
        word &= word - 1;
    }
}

/// Appends to `out` the values of `source` that `codes` name. False if a code names none.
#[must_use]
pub fn gather<T: ArrowNativeType>(source: &[u8], codes: &[u32], out: &mut Vec<T>) -> bool {
    let Some(last) = (source.len() / size_of::<T>()).checked_sub(1) else {
        return codes.is_empty();
    };
    out.reserve(codes.len());
    let (from, mut largest) = (source.as_ptr().cast::<T>(), 0);
    // A few codes at a time are bounded in a vector register, and used while they are in the cache.
    for (codes, to) in codes.chunks(GATHER_CODES).zip(out.spare_capacity_mut().chunks_mut(GATHER_CODES)) {
        largest = Isa::best().vectorised(
            #[inline(always)]
            || codes.iter().fold(largest, |largest, &code| code.max(largest)),
        );
        if largest as usize > last {
            return false;
        }
        for (to, &code) in to.iter_mut().zip(codes) {
            // SAFETY: no code is past the last whole value, and any bytes are a valid `ArrowNativeType`.
            to.write(unsafe { from.add(code as usize).read_unaligned() });
        }
    }
    // SAFETY: a value was written for each code.
    unsafe { out.set_len(out.len() + codes.len()) };
    true
}

/// Moves the n-th value to the place of the n-th set bit of `valid`, and zeroes the other places.
pub fn spread<T: Copy + Default>(values: &mut Vec<T>, valid: Bits) {
    assert_eq!(values.len(), valid.count());
    let mut left = values.len();
    values.resize(valid.len(), T::default());
    for index in (0..valid.word_count()).rev() {
        let (mut word, start) = (valid.word(index), index * 64);
        let count = word.count_ones() as usize;
        left -= count;
        if count == 64 {
            values.copy_within(left..left + 64, start);
            continue;
        }
        let mut placed = [T::default(); 64];
        for &value in &values[left..left + count] {
            placed[word.trailing_zeros() as usize % 64] = value;
            word &= word - 1;
        }
        let rows = (valid.len() - start).min(64);
        values[start..start + rows].copy_from_slice(&placed[..rows]);
    }
}

/// `codes` into `values` as an array, at the set bits of `valid` if that is given. `None` if a code names no value.
pub fn coded(
    isa: Isa,
    mut codes: Vec<u32>,
    valid: Option<RowMask>,
    values: ArrayRef,
) -> Option<DictionaryArray<UInt32Type>> {
    let largest = isa.vectorised(
        #[inline(always)]
        || codes.iter().fold(0, |largest, &code| code.max(largest)),
    );
    if largest as usize >= values.len() && !codes.is_empty() {
        return None;
    }
    let nulls = valid.map(|valid| {
        spread(&mut codes, valid.bits());
        NullBuffer::new(valid.into_buffer())
    });
    // SAFETY: every code that is not NULL is below the number of values.
    Some(unsafe { DictionaryArray::new_unchecked(UInt32Array::new(codes.into(), nulls), values) })
}

/// The places of the set bits of `mask`.
pub fn set_places(isa: Isa, mask: Bits) -> Vec<u32> {
    const BLOCK: usize = 1024;
    let mut places = Vec::with_capacity(mask.count() + SLACK_BYTES / size_of::<u32>());
    for first in (0..mask.len()).step_by(BLOCK) {
        let all: [u32; BLOCK] = std::array::from_fn(|place| (first + place) as u32);
        select(isa, all.to_byte_slice(), mask.slice(first..mask.len().min(first + BLOCK)), &mut places);
    }
    places
}
