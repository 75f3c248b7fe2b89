//! Reads Thrift's compact protocol, in which footers, page headers and indexes are written.
//!
//! Nothing is allocated from a length in the input, and nesting is bounded, so damaged metadata
//! ends in an error. A field of an unexpected type is an error; one that is not asked for is skipped.

use nilas_scan::{Error, Result};

/// Parquet's own structures nest about six deep.
const MAX_DEPTH: usize = 32;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;
/// Not a wire type: a boolean in a list, which unlike a field's takes a byte.
const LISTED_BOOL: u8 = 16;

/// A cursor that stands at one value.
pub(crate) struct Thrift<'a> {
    bytes: &'a [u8],
    at: usize,
    /// The type of that value, until it is read.
    kind: Option<u8>,
    depth: usize,
    ran_out: bool,
}

impl<'a> Thrift<'a> {
    /// A cursor at the struct that `bytes` start with.
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, kind: Some(STRUCT), depth: 0, ran_out: false }
    }

    /// The bytes read so far.
    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// Whether an error came of the input ending, so that more input may cure it.
    pub(crate) fn ran_out(&self) -> bool {
        self.ran_out
    }

    /// Calls `field` at each field of a struct, with its id.
    #[inline]
    pub(crate) fn fields(&mut self, mut field: impl FnMut(&mut Self, i64) -> Result<()>) -> Result<()> {
        self.expect(STRUCT..=STRUCT)?;
        self.descend()?;
        let mut id = 0i64;
        loop {
            let header = self.take(1)?[0];
            if header == 0 {
                self.depth -= 1;
                return Ok(());
            }
            id = if header >> 4 == 0 { zigzag(self.varint()?) } else { id.wrapping_add((header >> 4).into()) };
            self.kind = Some(header & 15);
            field(self, id)?;
            self.skip()?;
        }
    }

    /// Calls `element` at each element of a list.
    #[inline]
    pub(crate) fn each(&mut self, mut element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(LIST..=SET)?;
        self.descend()?;
        let header = self.take(1)?[0];
        let count = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
        for _ in 0..count {
            self.kind = Some(listed(header & 15));
            element(self)?;
            self.skip()?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Reads each element of a list with `element`.
    pub(crate) fn list<T>(&mut self, mut element: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut list = Vec::new();
        self.each(|thrift| element(thrift).map(|value| list.push(value)))?;
        Ok(list)
    }

    /// The id of a union's one field, or zero.
    pub(crate) fn variant(&mut self) -> Result<i64> {
        let mut variant = 0;
        self.fields(|_, id| {
            variant = id;
            Ok(())
        })?;
        Ok(variant)
    }

    #[inline]
    pub(crate) fn int(&mut self) -> Result<i64> {
        self.expect(I16..=I64)?;
        self.varint().map(zigzag)
    }

    /// A size or a count, which Parquet stores in 32 bits.
    pub(crate) fn size(&mut self) -> Result<usize> {
        let size = self.int()?;
        if (0..=i32::MAX.into()).contains(&size) { Ok(size as usize) } else { Err(malformed("a size is out of range")) }
    }

    pub(crate) fn bool(&mut self) -> Result<bool> {
        match self.kind.take() {
            Some(kind @ (TRUE | FALSE)) => Ok(kind == TRUE),
            Some(LISTED_BOOL) => Ok(self.take(1)?[0] == TRUE),
            _ => Err(malformed("a field has the wrong type")),
        }
    }

    pub(crate) fn binary(&mut self) -> Result<&'a [u8]> {
        self.expect(BINARY..=BINARY)?;
        let len = self.varint()?;
        self.take(usize::try_from(len).unwrap_or(usize::MAX))
    }

    /// Steps over the value, unless it has been read.
    #[inline]
    pub(crate) fn skip(&mut self) -> Result<()> {
        self.kind.map_or(Ok(()), |kind| self.skip_value(kind))
    }

    fn skip_value(&mut self, kind: u8) -> Result<()> {
        match kind {
            TRUE | FALSE => {}
            BYTE | LISTED_BOOL => _ = self.take(1)?,
            I16..=I64 => _ = self.varint()?,
            DOUBLE => _ = self.take(8)?,
            UUID => _ = self.take(16)?,
            BINARY => _ = self.binary()?,
            LIST | SET => self.each(|_| Ok(()))?,
            STRUCT => self.fields(|_, _| Ok(()))?,
            MAP => {
                self.descend()?;
                let count = self.varint()?;
                let kinds = if count == 0 { 0 } else { self.take(1)?[0] };
                for kind in (0..count).flat_map(|_| [kinds >> 4, kinds & 15]) {
                    self.kind = Some(listed(kind));
                    self.skip()?;
                }
                self.depth -= 1;
            }
            _ => return Err(malformed("a field has no known type")),
        }
        self.kind = None;
        Ok(())
    }

    #[inline]
    fn expect(&mut self, kinds: std::ops::RangeInclusive<u8>) -> Result<()> {
        if self.kind.take().is_some_and(|kind| kinds.contains(&kind)) {
            Ok(())
        } else {
            Err(malformed("a field has the wrong type"))
        }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(malformed("it nests too deeply")) } else { Ok(()) }
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let taken = self.bytes[self.at..].get(..len).ok_or_else(|| self.cut_short())?;
        self.at += len;
        Ok(taken)
    }

    #[inline]
    fn varint(&mut self) -> Result<u64> {
        varint(self.bytes, &mut self.at).ok_or_else(|| self.cut_short())
    }

    #[cold]
    fn cut_short(&mut self) -> Error {
        self.ran_out = true;
        malformed("it ends in the middle of a value")
    }
}

fn listed(kind: u8) -> u8 {
    if matches!(kind, TRUE | FALSE) { LISTED_BOOL } else { kind }
}

fn malformed(why: &str) -> Error {
    Error::damaged(format!("malformed metadata: {why}"))
}

/// The unsigned LEB128 number at `at`, which moves past it.
#[inline]
pub(crate) fn varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value |= u64::from(byte & 127) << shift;
        if byte < 128 {
            return Some(value);
        }
    }
    None
}

/// The signed number that `value` stands for.
#[inline]
pub(crate) fn zigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}
