//! The segments of an open file: the ranges of bytes that its layouts name by number.

use std::ops::Range;
use std::sync::Arc;

use nilas_scan::{Context, Error, Reservation, Result, Source};
use vortex::buffer::{ByteBuffer, ByteBufferMut};
use vortex::file::SegmentSpec;
use vortex::layout::segments::SegmentId;

/// Writers aim at a megabyte. Only what is much larger is counted against the memory limit, as for Parquet's pages.
const USUAL_BYTES: usize = 8 << 20;

pub(crate) struct Input {
    pub(crate) source: Source,
    pub(crate) context: Arc<Context>,
    pub(crate) segments: Arc<[SegmentSpec]>,
}

impl Input {
    /// Where a segment lies. The footer has checked that the file holds it.
    pub(crate) fn range(&self, id: SegmentId) -> Result<Range<u64>> {
        Ok(self.spec(id)?.byte_range())
    }

    /// A segment's bytes, aligned so that its arrays need no copy.
    pub(crate) fn read(&self, id: SegmentId) -> Result<(ByteBuffer, Option<Reservation>)> {
        let spec = self.spec(id)?;
        let counted = self.reserve(spec.length as usize, "a Vortex chunk")?;
        let mut bytes = ByteBufferMut::zeroed_aligned(spec.length as usize, spec.alignment);
        self.source.read_into(spec.offset, bytes.as_mut_slice(), &self.context)?;
        Ok((bytes.freeze(), counted))
    }

    pub(crate) fn reserve(&self, bytes: usize, purpose: &str) -> Result<Option<Reservation>> {
        (bytes > USUAL_BYTES).then(|| self.context.memory.reserve(bytes, purpose)).transpose()
    }

    fn spec(&self, id: SegmentId) -> Result<&SegmentSpec> {
        self.segments.get(*id as usize).ok_or_else(|| Error::damaged("a layout names a segment that the file lacks"))
    }
}
