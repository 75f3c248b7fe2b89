//! Takes a Snappy stream a step at a time, without a branch on its data: a short literal if there is one, and a copy.
//!
//! Where an element starts depends on the one before, and that chain of loads is what makes Snappy slow. So for a window
//! of the stream, vectors first work out the step that would start at each byte. One load then leads to the next step.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;
use std::ptr;

use super::Output;

/// The steps of this much of the stream are worked out at once.
const WINDOW: usize = 1024;

/// So many steps are taken between two looks at the ends of the window and of the output.
const STRIDE: usize = 4;

/// A stride starts no step as far as this past its own start in the stream.
const STRIDE_BYTES: usize = 64;

/// Neither a stride nor a long element reads or writes as far as this past its start, whatever it overruns.
const REACH: usize = STRIDE * (SHORT_LITERAL + SHORT_COPY);

/// The bytes that are moved for a short literal and for a short copy, however long each is.
const SHORT_LITERAL: usize = 16;
const SHORT_COPY: usize = 32;

/// What a copy's tag says.
#[derive(Clone, Copy)]
struct Meaning {
    /// The offset is the copy's last two bytes, shifted right by this much, and the `high` bits.
    shift: u32,
    high: u32,
    len: u32,
    /// The least offset at which one move makes the copy.
    least: u32,
}

/// Any tag but a short copy's gives the offset zero, which is too small.
static COPIES: [Meaning; 256] = {
    let (mut copies, mut tag) = ([Meaning { shift: 16, high: 0, len: 0, least: 1 }; 256], 0);
    while tag < 256 {
        let (short, long) = ((tag >> 2) % 8 + 4, (tag >> 2) + 1);
        if tag % 4 == 1 {
            copies[tag as usize] = Meaning { shift: 8, high: (tag >> 5) << 8, len: short, least: short };
        } else if tag % 4 == 2 && long as usize <= SHORT_COPY {
            copies[tag as usize] = Meaning { shift: 0, high: 0, len: long, least: long };
        }
        tag += 1;
    }
    copies
};

/// For each byte of a window, the step that would start there.
#[repr(align(32))]
struct Steps {
    /// The length of its literal, or zero if it has no short one.
    literals: [MaybeUninit<u8>; WINDOW],
    /// The tag after that literal, or zero if it was out of the vectors' reach.
    tags: [MaybeUninit<u8>; WINDOW],
    /// The bytes that the step takes in the stream, if that tag is a short copy's. From 2 to 21.
    sizes: [MaybeUninit<u8>; WINDOW],
}

impl Steps {
    #[target_feature(enable = "avx2")]
    fn work_out(&mut self, window: &[u8; WINDOW + REACH]) {
        let each = _mm256_set1_epi8;
        let places = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
        for at in (0..WINDOW).step_by(32) {
            // SAFETY: `at` is at least 32 below `WINDOW`, and the window goes on past that.
            let [here, next] = [at, at + 16].map(|at| unsafe { _mm256_loadu_si256(window.as_ptr().add(at).cast()) });
            let is_literal = _mm256_cmpeq_epi8(_mm256_and_si256(here, each(0xc3u8 as i8)), each(0));
            let len = _mm256_add_epi8(_mm256_and_si256(_mm256_srli_epi16::<2>(here), each(15)), each(1));
            let literals = _mm256_and_si256(len, is_literal);
            let skipped = _mm256_sub_epi8(literals, is_literal);
            let place = _mm256_add_epi8(skipped, places);
            let (near, far) = (_mm256_shuffle_epi8(here, place), _mm256_shuffle_epi8(next, place));
            let tags = _mm256_blendv_epi8(near, far, _mm256_cmpgt_epi8(place, each(15)));
            let tags = _mm256_andnot_si256(_mm256_cmpgt_epi8(place, each(31)), tags);
            let trailer = _mm256_max_epu8(_mm256_and_si256(tags, each(3)), each(1));
            let sizes = _mm256_add_epi8(skipped, _mm256_add_epi8(trailer, each(1)));
            for (to, values) in [(&mut self.literals, literals), (&mut self.tags, tags), (&mut self.sizes, sizes)] {
                // SAFETY: `at` is at least 32 below `WINDOW`.
                unsafe { _mm256_storeu_si256(to.as_mut_ptr().add(at).cast(), values) };
            }
        }
    }

    /// Takes steps from `at` in the window and `len` in the output, until one is not short or either limit is reached.
    ///
    /// # Safety
    /// The steps are those of the window at `from`. `out` holds `len` bytes, and has room for `REACH` past `last`.
    #[target_feature(enable = "avx2,bmi2")]
    #[inline(never)]
    unsafe fn take(&self, from: *const u8, mut at: usize, out: *mut u8, mut len: usize, last: usize) -> (usize, usize) {
        while at < WINDOW - STRIDE_BYTES && len < last {
            for _ in 0..STRIDE {
                // SAFETY: a short step takes at most 20 bytes, so `at` is within the window, which has `REACH` bytes
                // past it. A copy starts within the bytes so far, and all of its own come from those.
                unsafe {
                    let [literal, tag, size] = [&self.literals, &self.tags, &self.sizes]
                        .map(|all| usize::from(all.get_unchecked(at).assume_init()));
                    let (copy, next, to) = (&COPIES[tag], at + size, len + literal);
                    ptr::copy_nonoverlapping(from.add(at + 1), out.add(len), SHORT_LITERAL);
                    let offset = u32::from(from.add(next - 2).cast::<u16>().read_unaligned()) >> copy.shift | copy.high;
                    if offset < copy.least || offset as usize > to {
                        std::hint::cold_path();
                        return (at + literal + usize::from(literal != 0), to);
                    }
                    ptr::copy(out.add(to - offset as usize), out.add(to), SHORT_COPY);
                    (at, len) = (next, to + copy.len as usize);
                }
            }
        }
        (at, len)
    }
}

/// Appends elements up to one that is rare, not valid, or near either end, and returns the rest.
#[target_feature(enable = "avx2,bmi2")]
pub(super) fn usual_elements<'s>(mut stored: &'s [u8], output: &mut Output) -> &'s [u8] {
    let unknown = [MaybeUninit::uninit(); WINDOW];
    let mut steps = Steps { literals: unknown, tags: unknown, sizes: unknown };
    let (mut len, last) = (output.len(), (output.end - output.start).saturating_sub(REACH));
    // SAFETY: `start` is within the vector.
    let out = unsafe { output.bytes.as_mut_ptr().add(output.start) };
    let mut is_usual = true;
    while is_usual && let Some(window) = stored.first_chunk::<{ WINDOW + REACH }>() {
        let (from, mut at, mut is_worked_out) = (window.as_ptr(), 0, false);
        while at < WINDOW - STRIDE_BYTES {
            // SAFETY: the window has `REACH` bytes past `at`, and the vector's capacity as many past `last`.
            let long = if len < last { unsafe { any_element(from.add(at), out, len) } } else { None };
            let Some((size, added)) = long else {
                is_usual = false;
                break;
            };
            (at, len) = (at + size, len + added);
            // Long elements come in runs.
            if added <= SHORT_COPY {
                if !std::mem::replace(&mut is_worked_out, true) {
                    steps.work_out(window);
                }
                // SAFETY: as above, and the steps are this window's.
                (at, len) = unsafe { steps.take(from, at, out, len, last) };
            }
        }
        stored = &stored[at..];
    }
    // SAFETY: each step wrote the bytes that it added to `len`, within the capacity.
    unsafe { output.bytes.set_len(output.start + len) };
    stored
}

/// Takes a literal of up to 60 bytes or a copy from less than 64 KiB back, and returns the bytes that it read and wrote.
///
/// # Safety
/// `from` is followed by 65 bytes, and `out` holds `len` bytes with room for 128 more.
#[inline(always)]
unsafe fn any_element(from: *const u8, out: *mut u8, len: usize) -> Option<(usize, usize)> {
    // SAFETY: the caller's promise. Each move of a copy reads bytes that are written already, as far as they count.
    unsafe {
        let (tag, to) = (usize::from(*from), out.add(len));
        let (trailer, high) = (from.add(1).cast::<u16>().read_unaligned(), tag >> 2);
        let (added, offset) = match tag % 4 {
            0 if high < 60 => {
                ptr::copy_nonoverlapping(from.add(1), to, 64);
                return Some((high + 2, high + 1));
            }
            1 => (high % 8 + 4, (high / 8) << 8 | usize::from(trailer & 0xff)),
            2 => (high + 1, usize::from(trailer)),
            _ => return None,
        };
        let source = out.add(len.checked_sub(offset).filter(|_| offset != 0)?);
        if offset >= added {
            ptr::copy(source, to, 64);
        } else {
            // The pattern doubles with each move, up to the width of one.
            let mut done = 0;
            while done < added && offset + done < SHORT_COPY {
                ptr::copy(source, to.add(done), SHORT_COPY);
                done = 2 * done + offset;
            }
            let period = offset + done;
            while done < added {
                ptr::copy(to.add(done).sub(period), to.add(done), SHORT_COPY);
                done += SHORT_COPY;
            }
        }
        Some((tag % 4 + 1, added))
    }
}
