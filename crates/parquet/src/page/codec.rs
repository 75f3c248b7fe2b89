//! Decompresses a page to exactly the size that its header claims.

use std::cell::RefCell;
use std::io::{Cursor, Read};

use nilas_kernels::{Isa, decompress_snappy};
use nilas_scan::{Error, Result};
use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective, get_error_name, get_frame_content_size};

pub(super) const UNCOMPRESSED: i64 = 0;
const SNAPPY: i64 = 1;
const GZIP: i64 = 2;
const LZO: i64 = 3;
const BROTLI: i64 = 4;
const LZ4: i64 = 5;
const ZSTD: i64 = 6;
const LZ4_RAW: i64 = 7;

/// Neither LZ4 nor Snappy can expand a byte further than this.
const MAX_BLOCK_RATIO: usize = 255;

/// Spare room after a page lets zstd keep its fast copy loops to the end, and its literals in place.
const ZSTD_SLACK_BYTES: usize = 64;

/// zstd works a block at a time, and cuts its input into blocks of this size.
const ZSTD_BLOCK_BYTES: usize = 128 << 10;

thread_local! {
    static ZSTD_CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Appends the `size` bytes that `stored` holds to `out`.
pub(super) fn decompress(codec: i64, stored: &[u8], size: usize, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let outcome = match codec {
        // A page of NULLs alone may have no compressed stream at all.
        _ if size == 0 => Ok(()),
        UNCOMPRESSED => {
            out.extend_from_slice(stored);
            Ok(())
        }
        ZSTD => zstd(stored, size, out),
        SNAPPY if decompress_snappy(Isa::best(), stored, size, out) => Ok(()),
        SNAPPY => block(stored, size, out, |to| snap::raw::Decoder::new().decompress(stored, to).map_err(text)),
        LZ4_RAW => block(stored, size, out, |to| lz4_flex::block::decompress_into(stored, to).map_err(text)),
        // Writers have given this name to three framings.
        LZ4 => block(stored, size, out, |to| {
            let framed = |to: &mut [u8]| lz4_flex::frame::FrameDecoder::new(stored).read_exact(to).ok().map(|()| size);
            match hadoop_lz4(stored, to).or_else(|| framed(to)) {
                Some(written) => Ok(written),
                None => lz4_flex::block::decompress_into(stored, to).map_err(text),
            }
        }),
        GZIP => stream(flate2::bufread::MultiGzDecoder::new(stored), size, out),
        BROTLI => stream(brotli::Decompressor::new(stored, 4096), size, out),
        LZO => return Err(Error::unsupported("it is compressed with LZO")),
        _ => return Err(Error::unsupported(format!("it is compressed with the unknown codec {codec}"))),
    };
    match outcome {
        Ok(()) if out.len() - start == size => Ok(()),
        Ok(()) => Err(Error::damaged(format!("a page does not have the {size} bytes that its header claims"))),
        Err(why) => Err(Error::damaged(format!("a page does not decompress: {why}"))),
    }
}

/// Whether the first `wanted` of `size` bytes can be had without the last block.
pub(super) fn can_stop_early(codec: i64, wanted: usize, size: usize) -> bool {
    codec == ZSTD && wanted.div_ceil(ZSTD_BLOCK_BYTES) < size.div_ceil(ZSTD_BLOCK_BYTES)
}

/// Appends at least the first `wanted` of the `size` bytes that a zstd frame holds. False if in any doubt.
pub(super) fn decompress_start(stored: &[u8], wanted: usize, size: usize, out: &mut Vec<u8>) -> bool {
    // The frame's own size bounds zstd's window. Its checksum, if it has one, covers the whole.
    let has_checksum = stored.get(4).is_none_or(|descriptor| descriptor & 4 != 0);
    if has_checksum || get_frame_content_size(stored).ok() != Some(Some(size as u64)) {
        return false;
    }
    let start = out.len();
    out.reserve_exact(wanted);
    ZSTD_CONTEXT.with_borrow_mut(|context| {
        let done = context.decompress_stream(&mut OutBuffer::around_pos(out, start), &mut InBuffer::around(stored));
        context.reset(ResetDirective::SessionOnly).is_ok() && done.is_ok()
    }) && out.len() >= start + wanted
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

fn zstd(stored: &[u8], size: usize, out: &mut Vec<u8>) -> Result<(), String> {
    out.try_reserve_exact(size + ZSTD_SLACK_BYTES).map_err(text)?;
    let start = out.len() as u64;
    let mut to = Cursor::new(out);
    to.set_position(start);
    ZSTD_CONTEXT
        .with_borrow_mut(|context| context.decompress(&mut to, stored))
        .map(drop)
        .map_err(|code| text(get_error_name(code)))
}

/// For codecs that write into memory of the final size.
fn block(
    stored: &[u8],
    size: usize,
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut [u8]) -> Result<usize, String>,
) -> Result<(), String> {
    if size / MAX_BLOCK_RATIO > stored.len() {
        return Err(text("it is too short for the size that its header claims"));
    }
    let start = out.len();
    out.resize(start + size, 0);
    let written = fill(&mut out[start..])?;
    out.truncate(start + written);
    Ok(())
}

/// For codecs whose output grows as it comes. One byte too many shows that the size was wrong.
fn stream(decoder: impl Read, size: usize, out: &mut Vec<u8>) -> Result<(), String> {
    out.try_reserve_exact(size + 1).map_err(text)?;
    decoder.take(size as u64 + 1).read_to_end(out).map(drop).map_err(text)
}

/// Blocks, each after its decompressed and its stored size as big-endian integers.
fn hadoop_lz4(mut stored: &[u8], to: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    while !stored.is_empty() {
        let (size, rest) = stored.split_first_chunk()?;
        let (stored_size, rest) = rest.split_first_chunk()?;
        let (block, rest) = rest.split_at_checked(u32::from_be_bytes(*stored_size) as usize)?;
        let size = u32::from_be_bytes(*size) as usize;
        if lz4_flex::block::decompress_into(block, to.get_mut(written..written + size)?).ok()? != size {
            return None;
        }
        (stored, written) = (rest, written + size);
    }
    Some(written)
}
