//! Avro's binary encoding and its container file, as far as Iceberg's metadata needs them.
//!
//! A record type is a list of [`Column`]s, each with both its schema and its encoding, so the two cannot drift apart.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde_json::{Value as Json, json};

use crate::Result;

/// A block is ended once it has so many bytes, as Avro's own libraries do.
const BLOCK_BYTES: usize = 64_000;

#[derive(Default)]
pub(super) struct Encoder(pub(super) Vec<u8>);

/// One field of records that are made from a `T`.
pub(super) struct Column<'a, T> {
    schema: Json,
    encode: Encoding<'a, T>,
}

type Encoding<'a, T> = Box<dyn Fn(&T, &mut Encoder) + 'a>;

/// A value with an Avro encoding.
pub(super) trait Encode {
    fn encode(&self, out: &mut Encoder);
}

impl Encode for i64 {
    fn encode(&self, out: &mut Encoder) {
        let mut bits = ((self << 1) ^ (self >> 63)) as u64;
        while bits >= 0x80 {
            out.0.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        out.0.push(bits as u8);
    }
}

impl Encode for i32 {
    fn encode(&self, out: &mut Encoder) {
        i64::from(*self).encode(out);
    }
}

impl Encode for u64 {
    fn encode(&self, out: &mut Encoder) {
        (*self as i64).encode(out);
    }
}

impl Encode for bool {
    fn encode(&self, out: &mut Encoder) {
        out.0.push((*self).into());
    }
}

impl Encode for [u8] {
    fn encode(&self, out: &mut Encoder) {
        (self.len() as u64).encode(out);
        out.0.extend(self);
    }
}

impl Encode for Vec<u8> {
    fn encode(&self, out: &mut Encoder) {
        self[..].encode(out);
    }
}

impl Encode for str {
    fn encode(&self, out: &mut Encoder) {
        self.as_bytes().encode(out);
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, out: &mut Encoder) {
        T::encode(self, out);
    }
}

/// The union of null and `T`.
impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Encoder) {
        i64::from(self.is_some()).encode(out);
        self.iter().for_each(|value| value.encode(out));
    }
}

impl<K: Encode, V: Encode> Encode for (K, V) {
    fn encode(&self, out: &mut Encoder) {
        self.0.encode(out);
        self.1.encode(out);
    }
}

impl Encoder {
    /// An array or a map.
    fn items<T: Encode>(&mut self, items: &[T]) {
        if !items.is_empty() {
            (items.len() as u64).encode(self);
            items.iter().for_each(|item| item.encode(self));
        }
        0i64.encode(self);
    }

    /// An optional array, which is null if it is empty.
    pub(super) fn list<T: Encode>(&mut self, items: &[T]) {
        i64::from(!items.is_empty()).encode(self);
        if !items.is_empty() {
            self.items(items);
        }
    }
}

pub(super) fn required(id: i64, name: &str, kind: impl Into<Json>) -> Json {
    json!({"name": name, "type": kind.into(), "field-id": id})
}

pub(super) fn optional(id: i64, name: &str, kind: impl Into<Json>) -> Json {
    json!({"name": name, "type": ["null", kind.into()], "default": null, "field-id": id})
}

pub(super) fn array(element_id: i64, kind: impl Into<Json>) -> Json {
    json!({"type": "array", "items": kind.into(), "element-id": element_id})
}

pub(super) fn record(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
}

impl<'a, T> Column<'a, T> {
    pub(super) fn new(schema: Json, encode: impl Fn(&T, &mut Encoder) + 'a) -> Self {
        Self { schema, encode: Box::new(encode) }
    }

    /// A field whose value is a copy.
    pub(super) fn of<V: Encode>(schema: Json, value: impl Fn(&T) -> V + 'a) -> Self {
        Self::new(schema, move |item, out| value(item).encode(out))
    }

    /// A required record.
    pub(super) fn record(id: i64, name: &str, columns: Vec<Self>) -> Self
    where
        T: 'a,
    {
        let kind = record(&format!("r{id}"), columns.iter().map(|column| column.schema.clone()));
        Self::new(required(id, name, kind), move |item, out| {
            columns.iter().for_each(|column| (column.encode)(item, out))
        })
    }
}

/// A whole file of records called `name`.
pub(super) fn container<T>(
    name: &str,
    columns: &[Column<T>],
    properties: &[(&str, String)],
    items: &[T],
) -> Result<Vec<u8>> {
    let schema = record(name, columns.iter().map(|column| column.schema.clone())).to_string();
    let own = [("avro.schema", schema.as_str()), ("avro.codec", "deflate")];
    let header = Vec::from_iter(own.into_iter().chain(properties.iter().map(|(key, value)| (*key, value.as_str()))));
    let (mut file, marker) = (Encoder(b"Obj\x01".into()), uuid::Uuid::new_v4().into_bytes());
    file.items(&header);
    file.0.extend(marker);
    let (mut block, mut count) = (Encoder::default(), 0i64);
    for (at, item) in items.iter().enumerate() {
        columns.iter().for_each(|column| (column.encode)(item, &mut block));
        count += 1;
        if block.0.len() >= BLOCK_BYTES || at + 1 == items.len() {
            let mut deflater = DeflateEncoder::new(Vec::new(), Compression::default());
            deflater.write_all(&std::mem::take(&mut block.0))?;
            (std::mem::take(&mut count), deflater.finish()?).encode(&mut file);
            file.0.extend(marker);
        }
    }
    Ok(file.0)
}
