//! Walks the pages of one column chunk by their headers, and decompresses those that are asked for.
//!
//! Every size in a header is checked against the chunk before memory is set aside for it.

mod codec;
mod header;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use header::{DATA_PAGE, DATA_PAGE_V2, Header, Kind};
use nilas_scan::{Context, Counter, Error, Reservation, Result};

use crate::encoding::{RLE, is_delta, is_dictionary};
use crate::input::Input;
use crate::metadata::Chunk;
use crate::thrift::Thrift;

/// Enough for a header unless it holds long bounds.
pub(crate) const HEADER_BYTES: u64 = 256;

/// Up to this size a page's claim is taken as it is; writers' totals for a chunk are not always right.
const USUAL_PAGE_BYTES: usize = 8 << 20;

/// A few bytes can stand for any number of deltas, which are expanded a page at a time. Writers stay far below this.
const MAX_DELTA_VALUES: usize = 1 << 24;

/// A delta as an integer, and then in PLAIN form.
const EXPANDED_VALUE_BYTES: usize = 16;

pub(crate) struct Pages {
    input: Arc<Input>,
    codec: i64,
    /// The bytes of the chunk that have not been walked.
    rest: Range<u64>,
    /// The values that the chunk's remaining data pages may still hold.
    values_left: u64,
    uncompressed_bytes: i64,
    /// Whether it is still worth trying to decompress a page in part.
    pub(crate) may_stop_early: bool,
}

impl Pages {
    pub(crate) fn new(input: &Arc<Input>, chunk: &Chunk) -> Result<Self> {
        if let Some(reason) = chunk.refusal {
            return Err(Error::unsupported(reason));
        }
        Ok(Self {
            input: input.clone(),
            codec: chunk.codec,
            rest: input.source.range(chunk.pages.0, chunk.pages.1)?,
            values_left: u64::try_from(chunk.values).unwrap_or(0),
            uncompressed_bytes: chunk.uncompressed_bytes,
            may_stop_early: true,
        })
    }

    pub(crate) fn context(&self) -> &Context {
        &self.input.context
    }

    /// The header of the next dictionary or data page, until the chunk's values are used up.
    pub(crate) fn next(&mut self) -> Result<Option<Header>> {
        while !self.rest.is_empty() && self.values_left != 0 {
            let header = self.read_header()?;
            if header.body.end > self.rest.end {
                return Err(Error::damaged("a page runs past the end of its column chunk"));
            }
            self.rest.start = header.body.end;
            match header.kind {
                Kind::Other => continue,
                Kind::Dictionary => {}
                Kind::V1 { .. } | Kind::V2 { .. } => {
                    let left = self.values_left.checked_sub(header.values as u64);
                    self.values_left =
                        left.ok_or_else(|| Error::damaged("a page has more values than its column chunk"))?;
                }
            }
            return Ok(Some(header));
        }
        Ok(None)
    }

    /// Whether the headers of the remaining pages show every value of the chunk as a dictionary code.
    pub(crate) fn hold_only_codes(mut self) -> Result<bool> {
        while let Some(header) = self.next()? {
            if header.kind != Kind::Dictionary && !is_dictionary(header.encoding) {
                return Ok(false);
            }
        }
        Ok(self.values_left == 0)
    }

    /// Counts a page that is large, as stored or once its values are expanded, against the memory limit.
    pub(crate) fn reserve(&self, header: &Header) -> Result<Option<Reservation>> {
        if header.uncompressed_bytes > USUAL_PAGE_BYTES && header.uncompressed_bytes as i64 > self.uncompressed_bytes {
            return Err(Error::damaged("a page claims to be larger than its column chunk"));
        }
        let expanded = if is_delta(header.encoding) { header.values } else { 0 };
        if expanded > MAX_DELTA_VALUES {
            return Err(Error::unsupported(format!("a delta-encoded page has more than {MAX_DELTA_VALUES} values")));
        }
        // One run can stand for any number of levels, which become bits, or of booleans, which become bytes.
        let of_runs = header.values / 8 + if header.encoding == RLE { header.values } else { 0 };
        self.reserve_bytes(header.uncompressed_bytes + expanded * EXPANDED_VALUE_BYTES + of_runs)
    }

    /// Counts `size` bytes against the memory limit, if that is more than a page usually takes.
    pub(crate) fn reserve_bytes(&self, size: usize) -> Result<Option<Reservation>> {
        (size > USUAL_PAGE_BYTES).then(|| self.context().memory.reserve(size, "a Parquet page")).transpose()
    }

    fn read_header(&self) -> Result<Header> {
        let mut len = HEADER_BYTES;
        loop {
            let end = self.rest.end.min(self.rest.start + len);
            let header = self.input.with(self.rest.start..end, |bytes| {
                let mut thrift = Thrift::new(bytes);
                match Header::parse(&mut thrift, self.rest.start) {
                    Err(_) if thrift.ran_out() && end < self.rest.end => Ok(None),
                    parsed => parsed.map(Some).map_err(|error| error.at("page header")),
                }
            })?;
            match header {
                Some(header) => return Ok(header),
                None => len *= 16,
            }
        }
    }

    /// The bytes of a page that [`Pages::reserve`] has allowed, decompressed: any levels, and then its values.
    pub(crate) fn body(&self, header: &Header) -> Result<Vec<u8>> {
        let counter = if header.kind == Kind::Dictionary { Counter::DictionariesRead } else { Counter::PagesRead };
        self.context().count(counter, 1);
        self.with_stored(header, |codec, stored, mut body| {
            codec::decompress(codec, stored, header.uncompressed_bytes - body.len(), &mut body).map(|()| body)
        })
    }

    /// The same bytes without the last `spare` of them, if that saves work.
    pub(crate) fn body_without(&self, header: &Header, spare: usize) -> Result<Option<Vec<u8>>> {
        let (levels, codec) = self.layout(header);
        let size = header.uncompressed_bytes.saturating_sub(levels);
        if spare >= size || !codec::can_stop_early(codec, size - spare, size) {
            return Ok(None);
        }
        self.with_stored(header, |_, stored, mut body| {
            Ok(codec::decompress_start(stored, size - spare, size, &mut body).then_some(body))
        })
    }

    /// The bytes of levels that are stored as they are, and the codec of what follows them.
    fn layout(&self, header: &Header) -> (usize, i64) {
        match header.kind {
            Kind::V2 { repetition_bytes, definition_bytes, compressed, .. } => {
                (repetition_bytes + definition_bytes, if compressed { self.codec } else { codec::UNCOMPRESSED })
            }
            _ => (0, self.codec),
        }
    }

    /// Gives `finish` a page's codec, its compressed bytes, and the levels that come before them.
    fn with_stored<T>(&self, header: &Header, finish: impl FnOnce(i64, &[u8], Vec<u8>) -> Result<T>) -> Result<T> {
        let (levels, codec) = self.layout(header);
        self.input.with(header.body.clone(), |stored| {
            if header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(stored)) {
                return Err(Error::damaged("a page fails its checksum"));
            }
            if levels > stored.len().min(header.uncompressed_bytes) {
                return Err(Error::damaged("a page's levels run past its end"));
            }
            finish(codec, &stored[levels..], stored[..levels].to_vec())
        })
    }
}
