//! Strings and binaries as Arrow views into the page that holds them, checked once and never copied.
//!
//! A view is 16 bytes: the length, then either the value itself (up to 12 bytes) or its first four
//! bytes, a buffer's index and an offset. A page stores a 4-byte length before each value, so a
//! short value's view is its first 16 stored bytes with the excess cleared.

use std::marker::PhantomData;

use arrow::array::{Array, GenericByteViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::ByteViewType;

use crate::{Bits, Isa, RowMask, gather, select, spread};

const INLINE_BYTES: usize = 12;

/// For each length, the bytes of a view that come from the page.
const KEPT: [u128; INLINE_BYTES + 2] = {
    let (mut kept, mut len) = ([u64::MAX as u128; INLINE_BYTES + 2], 0);
    while len <= INLINE_BYTES {
        kept[len] = u128::MAX >> (8 * (INLINE_BYTES - len));
        len += 1;
    }
    kept
};

/// Views of the first `count` length-prefixed values in `page`, and the bytes that they take.
pub fn parse_views<T: ByteViewType>(
    page: &Buffer,
    count: usize,
) -> Result<(GenericByteViewArray<T>, usize), &'static str> {
    const CUT_SHORT: &str = "its values run past the end of the page";
    let bytes = page.as_slice();
    if count > bytes.len() / 4 || u32::try_from(bytes.len()).is_err() {
        return Err(CUT_SHORT);
    }
    let is_valid = |text: &[u8]| !T::IS_UTF8 || simdutf8::basic::from_utf8(text).is_ok();
    let mut views = Vec::<u128>::with_capacity(count);
    let (mut at, mut checked, mut longest, mut valid) = (0, 0, 0, true);
    for view in &mut views.spare_capacity_mut()[..count] {
        let rest = bytes.get(at..).ok_or(CUT_SHORT)?;
        let len = u32::from_le_bytes(*rest.first_chunk().ok_or(CUT_SHORT)?) as usize;
        let head = rest.first_chunk().map_or_else(|| padded(rest), |head| u128::from_le_bytes(*head));
        let offset = if len > INLINE_BYTES { at + 4 } else { 0 };
        view.write(head & KEPT[len.min(INLINE_BYTES + 1)] | (offset as u128) << 96);
        // A length below 128 is ASCII, so it can be checked along with the text around it.
        if len >= 128 {
            valid &= is_valid(&bytes[checked..at]);
            checked = at + 4;
        }
        longest = longest.max(len);
        at += 4 + len;
    }
    if !(is_valid(bytes.get(checked..at).ok_or(CUT_SHORT)?) && valid) {
        return Err("a string is not valid UTF-8");
    }
    let buffers = if longest > INLINE_BYTES { vec![page.clone()] } else { Vec::new() };
    // SAFETY: the loop wrote every view. Each lies within the page, as the last one's end does. No
    // character spans two values, because a checked stretch has ASCII between them.
    unsafe {
        views.set_len(count);
        Ok((GenericByteViewArray::new_unchecked(views.into(), buffers, None), at))
    }
}

#[cold]
fn padded(rest: &[u8]) -> u128 {
    let mut head = [0; 16];
    head[..rest.len()].copy_from_slice(rest);
    u128::from_le_bytes(head)
}

/// Collects views from several arrays into one. It ignores their NULLs.
#[derive(Debug)]
pub struct ViewBuilder<T> {
    views: Vec<u128>,
    buffers: Vec<Buffer>,
    kind: PhantomData<T>,
}

impl<T: ByteViewType> ViewBuilder<T> {
    /// A builder with room for `rows`.
    pub fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), buffers: Vec::new(), kind: PhantomData }
    }

    /// Appends the values from `first` on whose bit in `mask` is set.
    pub fn select(&mut self, isa: Isa, source: &GenericByteViewArray<T>, first: usize, mask: Bits) {
        let start = self.views.len();
        select(isa, &source.views().inner()[first * 16..], mask, &mut self.views);
        self.adopt(source, start);
    }

    /// Appends the values that `codes` name. False if a code names none.
    #[must_use]
    pub fn gather(&mut self, source: &GenericByteViewArray<T>, codes: &[u32]) -> bool {
        let start = self.views.len();
        let found = gather(source.views().inner(), codes, &mut self.views);
        self.adopt(source, start);
        found
    }

    /// Takes on the buffers of `source`, and points the views from `start` on at them.
    fn adopt(&mut self, source: &GenericByteViewArray<T>, start: usize) {
        match (source.data_buffers(), self.buffers.last()) {
            ([], _) => return,
            ([only], Some(last)) if only.ptr_eq(last) => {}
            (buffers, _) => self.buffers.extend_from_slice(buffers),
        }
        let base = (self.buffers.len() - source.data_buffers().len()) as u128;
        if base != 0 {
            for view in &mut self.views[start..] {
                *view += if *view as u32 as usize > INLINE_BYTES { base << 64 } else { 0 };
            }
        }
    }

    /// The array, with the values at the set bits of `valid` if that is given.
    pub fn finish(mut self, valid: Option<RowMask>) -> GenericByteViewArray<T> {
        let nulls = valid.map(|valid| {
            spread(&mut self.views, valid.bits());
            NullBuffer::new(valid.into_buffer())
        });
        // SAFETY: each view is empty or comes from a valid array of this type, whose buffers `adopt`
        // kept at the indexes that the view now has. `spread` gave the views the length of `nulls`.
        let array = unsafe { GenericByteViewArray::new_unchecked(self.views.into(), self.buffers, nulls) };
        debug_assert!(array.to_data().validate_full().is_ok());
        array
    }
}
