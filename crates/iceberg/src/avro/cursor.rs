//! Reads and steps over Avro's binary encoding.

use nilas_scan::{Error, Result};

use super::{Node, Payload};

/// A value that has no parts, borrowed from its block.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Datum<'a> {
    Null,
    Boolean(bool),
    Int(i64),
    /// A long, with its ticks per second if it is marked as a time.
    Long(i64, Option<i64>),
    Float(f64),
    Bytes(&'a [u8]),
}

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub(crate) &'a [u8]);

impl<'a> Cursor<'a> {
    /// Reads an int or a long.
    #[inline]
    pub(crate) fn long(&mut self) -> Result<i64> {
        // Ids, counts, lengths and branches mostly take one byte.
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(i64::from(byte >> 1) ^ -i64::from(byte & 1));
        }
        let mut bits = 0u64;
        for (index, &byte) in self.0.iter().take(10).enumerate() {
            bits |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
            }
        }
        Err(if self.0.len() < 10 { cut_short() } else { Error::damaged("an Avro integer is too long") })
    }

    /// Reads `len` bytes.
    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(cut_short)
    }

    /// Reads a length, and that many bytes.
    #[inline]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = usize::try_from(self.long()?).map_err(|_| Error::damaged("an Avro length is negative"))?;
        self.take(len)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| cut_short())
    }

    /// The layout of the next value: `node` itself, or the branch that a union takes.
    #[inline]
    pub(crate) fn branch<'n>(&mut self, node: &'n Node) -> Result<&'n Node> {
        let Node::Union(branches) = node else { return Ok(node) };
        let branch = usize::try_from(self.long()?).ok().and_then(|index| branches.get(index));
        branch.ok_or_else(|| Error::damaged("an Avro union takes a branch that it lacks"))
    }

    /// Calls `item` for each item of an array or map.
    #[inline]
    pub(crate) fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                // The size in bytes follows a negative count.
                self.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.0.len();
                item(self)?;
                if self.0.len() == before {
                    // Items without bytes say nothing, however many the count claims.
                    break;
                }
            }
        }
    }

    /// Reads a value that has no parts.
    #[inline]
    pub(crate) fn datum(&mut self, node: &Node) -> Result<Datum<'a>> {
        Ok(match self.branch(node)? {
            Node::Null => Datum::Null,
            Node::Boolean => Datum::Boolean(self.array()? != [0]),
            Node::Int => Datum::Int(self.long()?),
            Node::Long(ticks) => Datum::Long(self.long()?, *ticks),
            Node::Float => Datum::Float(f32::from_le_bytes(self.array()?).into()),
            Node::Double => Datum::Float(f64::from_le_bytes(self.array()?)),
            Node::Bytes => Datum::Bytes(self.bytes()?),
            Node::Fixed(len) => Datum::Bytes(self.take(*len)?),
            _ => return Err(unexpected("a single value")),
        })
    }

    /// Reads an int, a long or a null.
    #[inline]
    pub(crate) fn integer(&mut self, node: &Node) -> Result<Option<i64>> {
        match self.branch(node)? {
            Node::Null => Ok(None),
            Node::Int | Node::Long(_) => self.long().map(Some),
            _ => Err(unexpected("an integer")),
        }
    }

    /// Reads a boolean or a null.
    pub(crate) fn boolean(&mut self, node: &Node) -> Result<Option<bool>> {
        match self.datum(node)? {
            Datum::Null => Ok(None),
            Datum::Boolean(value) => Ok(Some(value)),
            _ => Err(unexpected("a boolean")),
        }
    }

    /// Reads bytes or a null.
    #[inline]
    pub(crate) fn binary(&mut self, node: &Node) -> Result<Option<&'a [u8]>> {
        match self.datum(node)? {
            Datum::Null => Ok(None),
            Datum::Bytes(bytes) => Ok(Some(bytes)),
            _ => Err(unexpected("bytes")),
        }
    }

    /// Reads a string or a null.
    #[inline]
    pub(crate) fn text(&mut self, node: &Node) -> Result<Option<&'a str>> {
        self.binary(node)?.map(str::from_utf8).transpose().map_err(|_| Error::damaged("an Avro string is not UTF-8"))
    }

    /// Calls `item` for each item of an array, with its layout. A null has no items.
    pub(crate) fn list(&mut self, node: &Node, mut item: impl FnMut(&mut Self, &Node) -> Result<()>) -> Result<()> {
        match self.branch(node)? {
            Node::Null => Ok(()),
            Node::Array(node) => self.items(|cursor| item(cursor, node)),
            _ => Err(unexpected("an array")),
        }
    }

    /// Calls `field` with the role and layout of each field of a record. A null has no fields.
    #[inline]
    pub(crate) fn record(
        &mut self,
        node: &Node,
        mut field: impl FnMut(&mut Self, i32, &Node) -> Result<()>,
    ) -> Result<()> {
        match self.branch(node)? {
            Node::Null => Ok(()),
            Node::Record(fields) => fields.iter().try_for_each(|each| field(self, each.role, &each.node)),
            _ => Err(unexpected("a record")),
        }
    }

    /// Steps over a value, and returns its encoding.
    #[inline]
    pub(crate) fn raw(&mut self, node: &Node) -> Result<&'a [u8]> {
        let before = self.0;
        self.skip(node)?;
        Ok(&before[..before.len() - self.0.len()])
    }

    /// Steps over a value.
    pub(crate) fn skip(&mut self, node: &Node) -> Result<()> {
        match self.branch(node)? {
            Node::Null => Ok(()),
            Node::Int | Node::Long(_) => self.long().map(drop),
            Node::Pairs(Payload::Long) => self.items(|cursor| cursor.long().and_then(|_| cursor.long()).map(drop)),
            Node::Pairs(Payload::Bytes) => self.items(|cursor| cursor.long().and_then(|_| cursor.bytes()).map(drop)),
            Node::Array(item) => self.items(|cursor| cursor.skip(item)),
            Node::Map(value) => self.items(|cursor| cursor.bytes().and_then(|_| cursor.skip(value))),
            Node::Record(fields) => fields.iter().try_for_each(|field| self.skip(&field.node)),
            Node::Union(_) => Err(Error::damaged("an Avro union holds another")),
            flat => self.datum(flat).map(drop),
        }
    }

    /// The value under `key` in the [`Node::Pairs`] that start here.
    #[inline]
    pub(crate) fn find<T>(mut self, key: i32, value: impl Fn(&mut Self) -> Result<T>) -> Option<T> {
        while !self.0.is_empty() {
            let count = self.long().ok().filter(|&count| count != 0)?;
            if count < 0 {
                self.long().ok()?;
            }
            for _ in 0..count.unsigned_abs() {
                let (found, value) = (self.long().ok()?, value(&mut self).ok()?);
                if found == i64::from(key) {
                    return Some(value);
                }
            }
        }
        None
    }
}

#[cold]
fn cut_short() -> Error {
    Error::damaged("its Avro data is cut short")
}

#[cold]
fn unexpected(wanted: &str) -> Error {
    Error::damaged(format!("an Avro field should hold {wanted}, but has another type"))
}
