//! Decompresses Avro blocks, into no more memory than their bytes really fill.

use std::fmt::Display;
use std::io::Read;

use flate2::{Decompress, FlushDecompress, Status};
use nilas_scan::{Error, Result};

use crate::too_large;

/// Snappy's best case is 64 bytes from three, so a header that claims more than this is wrong.
const MAX_SNAPPY_RATIO: usize = 22;

/// A first guess at how far a block inflates. Manifests usually shrink five to ten times.
const USUAL_RATIO: usize = 8;

/// How a file's blocks are compressed.
pub(super) enum Codec {
    Null,
    Deflate(Decompress),
    Snappy,
    Zstandard,
}

impl Codec {
    pub(super) fn named(name: &[u8]) -> Result<Self> {
        match name {
            b"null" | b"" => Ok(Self::Null),
            b"deflate" => Ok(Self::Deflate(Decompress::new(false))),
            b"snappy" => Ok(Self::Snappy),
            b"zstandard" | b"zstd" => Ok(Self::Zstandard),
            _ => Err(Error::unsupported(format!("the Avro codec '{}' is not supported", name.escape_ascii()))),
        }
    }

    /// The contents of `block`, in `buffer` if need be, unless they exceed `limit` bytes.
    pub(super) fn expand<'a>(&mut self, block: &'a [u8], buffer: &'a mut Vec<u8>, limit: usize) -> Result<&'a [u8]> {
        buffer.clear();
        match self {
            Self::Null => return Ok(block),
            Self::Deflate(state) => inflate(state, block, buffer, limit)?,
            Self::Snappy => unsnap(block, buffer, limit)?,
            Self::Zstandard => {
                let decoder = zstd::Decoder::with_buffer(block).map_err(corrupt)?;
                decoder.take(limit as u64 + 1).read_to_end(buffer).map_err(corrupt)?;
            }
        }
        if buffer.len() > limit { Err(too_large()) } else { Ok(buffer) }
    }
}

/// Bytes after the stream's end are ignored: some writers leave part of zlib's checksum there.
fn inflate(state: &mut Decompress, block: &[u8], buffer: &mut Vec<u8>, limit: usize) -> Result<()> {
    if state.total_in() != 0 {
        state.reset(false);
    }
    while buffer.len() <= limit {
        let guess = (block.len() * USUAL_RATIO).max(buffer.len());
        buffer.reserve_exact(guess.min(limit - buffer.len()) + 1);
        let rest = &block[state.total_in() as usize..];
        match state.decompress_vec(rest, buffer, FlushDecompress::None).map_err(corrupt)? {
            Status::StreamEnd => break,
            _ if buffer.len() < buffer.capacity() => return Err(corrupt("the stream has no end")),
            _ => {}
        }
    }
    Ok(())
}

fn unsnap(block: &[u8], buffer: &mut Vec<u8>, limit: usize) -> Result<()> {
    let (body, checksum) = block.split_last_chunk().ok_or_else(|| corrupt("it has no checksum"))?;
    let len = snap::raw::decompress_len(body).map_err(corrupt)?;
    if len > body.len() * MAX_SNAPPY_RATIO {
        return Err(corrupt("it claims more bytes than it can hold"));
    }
    if len > limit {
        return Err(too_large());
    }
    buffer.resize(len, 0);
    snap::raw::Decoder::new().decompress(body, buffer).map_err(corrupt)?;
    if crc32fast::hash(buffer) == u32::from_be_bytes(*checksum) {
        Ok(())
    } else {
        Err(corrupt("its checksum is wrong"))
    }
}

fn corrupt(why: impl Display) -> Error {
    Error::damaged(format!("an Avro block cannot be decompressed: {why}"))
}
