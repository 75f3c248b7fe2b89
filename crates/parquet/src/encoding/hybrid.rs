//! The hybrid of repeated and bit-packed runs that holds dictionary codes, levels and booleans.
//!
//! Parsing only lists the runs, and proves that they hold as many values as the page claims. After
//! that any range can be read in any order, and a repeated run is never expanded to be matched.

use std::ops::Range;

use arrow::buffer::Buffer;
use arrow::datatypes::ToByteSlice;
use nilas_kernels::{Bits, CodeTest, Isa, Packed, RowMask, select};
use nilas_scan::{Error, Result};

use super::cut_short;
use crate::thrift::varint;

/// Below one wanted code in this many, fetching each beats unpacking them all.
const SPARSE: usize = 24;

/// Values that are stored alike.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Run<'a> {
    Repeated(u32),
    Packed(Packed<'a>),
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    first: u32,
    end: u32,
    packed: bool,
    /// The repeated value, or the offset of the packed ones.
    value: u32,
}

pub(crate) struct Hybrid {
    bytes: Buffer,
    width: usize,
    runs: Vec<Entry>,
}

impl Hybrid {
    /// The first `count` values of `width` bits in `bytes`. Both sizes fit 31 bits, as a page's do.
    pub(crate) fn parse(bytes: Buffer, width: usize, count: usize) -> Result<Self> {
        if width > 32 {
            return Err(Error::damaged(format!("a page has codes of {width} bits")));
        }
        let (mut runs, mut at, mut first) = (Vec::with_capacity((count / 256).min(bytes.len()) + 1), 0, 0);
        while first < count {
            let header =
                varint(&bytes, &mut at).and_then(|header| u32::try_from(header).ok()).ok_or_else(cut_short)? as usize;
            let (packed, len) = (header & 1 == 1, header >> 1);
            // No writer makes these, and other readers take them in other ways.
            if header == 0 || packed && len * 8 > i32::MAX as usize {
                return Err(Error::damaged("a page has a run that is empty or longer than any page"));
            }
            let end = count.min(first + if packed { len * 8 } else { len });
            // Some writers leave out the padding of the last packed run.
            let (needed, size) = if packed {
                (((end - first) * width).div_ceil(8), len * width)
            } else {
                (width.div_ceil(8), width.div_ceil(8))
            };
            let stored = bytes.get(at..at + needed).ok_or_else(cut_short)?;
            let value = if packed {
                at as u32
            } else {
                stored.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte))
            };
            if end != first {
                runs.push(Entry { first: first as u32, end: end as u32, packed, value });
            }
            (at, first) = (at + size, end);
        }
        Ok(Self { bytes, width, runs })
    }

    /// Each run that holds some of `values`, with their places within the run.
    pub(crate) fn runs(&self, values: Range<usize>) -> impl Iterator<Item = (Run<'_>, Range<usize>)> {
        let skipped = self.runs.partition_point(|run| run.end as usize <= values.start);
        self.runs[skipped..].iter().take_while(move |run| (run.first as usize) < values.end).map(move |run| {
            let (first, end) = (run.first as usize, run.end as usize);
            let within = values.start.max(first) - first..values.end.min(end) - first;
            match run.packed {
                true => (Run::Packed(Packed::new(&self.bytes[run.value as usize..], self.width)), within),
                false => (Run::Repeated(run.value), within),
            }
        })
    }

    /// Values of one bit as a mask.
    pub(crate) fn to_mask(&self) -> Result<RowMask> {
        let mut mask = RowMask::default();
        for run in &self.runs {
            let count = (run.end - run.first) as usize;
            match (run.packed, run.value) {
                (true, offset) => mask.push_bytes(&self.bytes[offset as usize..], count),
                (false, value @ (0 | 1)) => mask.push_run(value == 1, count),
                (false, _) => return Err(Error::damaged("a page has a level or a boolean above one")),
            }
        }
        Ok(mask)
    }

    /// Whether every value is one, as is usual for the levels of a page without NULLs.
    pub(crate) fn is_all_ones(&self) -> bool {
        self.runs.iter().all(|run| !run.packed && run.value == 1)
    }

    /// Whether [`Hybrid::select`] fetches the codes under `mask` one by one.
    pub(crate) fn is_sparse(mask: Bits) -> bool {
        mask.count() * SPARSE < mask.len()
    }

    /// Replaces `out` with the codes from `first` on whose bit in `mask` is set.
    pub(crate) fn select(&self, first: usize, mask: Bits, scratch: &mut Vec<u32>, out: &mut Vec<u32>) {
        out.clear();
        let (runs, mut done) = (self.runs(first..first + mask.len()), 0);
        if Self::is_sparse(mask) {
            let (mut runs, mut current) = (runs, (Run::Repeated(0), 0..0));
            return mask.for_each_set(|row| {
                while row >= done + current.1.len() {
                    done += current.1.len();
                    current = runs.next().unwrap_or((Run::Repeated(0), 0..mask.len()));
                }
                out.push(match current.0 {
                    Run::Repeated(code) => code,
                    Run::Packed(codes) => codes.get(current.1.start + row - done),
                });
            });
        }
        scratch.clear();
        for (run, within) in runs {
            match run {
                Run::Repeated(code) => scratch.resize(scratch.len() + within.len(), code),
                Run::Packed(codes) => codes.unpack(Isa::best(), within, scratch),
            }
        }
        if mask.count() == mask.len() {
            std::mem::swap(scratch, out);
        } else {
            select(Isa::best(), scratch.to_byte_slice(), mask, out);
        }
    }

    /// Appends to `out` whether each code of `values` matches, and returns the largest of them.
    pub(crate) fn matches(&self, values: Range<usize>, test: CodeTest, out: &mut RowMask) -> u32 {
        let isa = Isa::best();
        let largest = self.runs(values).map(|(run, within)| match run {
            Run::Repeated(code) => {
                out.push_run(test.matches(code), within.len());
                code
            }
            Run::Packed(codes) => codes.matches(isa, within, test, out),
        });
        largest.max().unwrap_or(0)
    }
}
