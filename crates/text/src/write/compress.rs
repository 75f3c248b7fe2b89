//! Compresses a text file as one stream, since some readers stop after the first of several.

use std::io::{self, Write};

use flate2::write::GzEncoder;

/// How a text file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    None,
    /// As by `gzip`.
    Gzip,
    /// As by `zstd`.
    Zstd,
}

/// Passes text on to a writer, compressed.
pub struct Compressor<W: Write>(Stream<W>);

enum Stream<W: Write> {
    Plain(W),
    Gzip(GzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressor<W> {
    /// Starts the stream.
    pub fn new(out: W, compression: Compression) -> io::Result<Self> {
        Ok(Self(match compression {
            Compression::None => Stream::Plain(out),
            Compression::Gzip => Stream::Gzip(GzEncoder::new(out, flate2::Compression::default())),
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Stream::Zstd(encoder)
            }
        }))
    }

    /// Appends `text`.
    pub fn write(&mut self, text: &str) -> io::Result<()> {
        match &mut self.0 {
            Stream::Plain(out) => out.write_all(text.as_bytes()),
            Stream::Gzip(out) => out.write_all(text.as_bytes()),
            Stream::Zstd(out) => out.write_all(text.as_bytes()),
        }
    }

    /// Ends the stream, and gives the writer back.
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Stream::Plain(out) => Ok(out),
            Stream::Gzip(out) => out.finish(),
            Stream::Zstd(out) => out.finish(),
        }
    }
}
