//! What a manifest says of a file's columns. All but the NaNs is taken from the file's own statistics.

use std::collections::HashMap;

use nilas_iceberg::inventory::{Metrics, Primitive};
use nilas_scan::Value;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use uuid::Uuid;

use crate::settings::MetricsMode;

/// A field that can have counts and bounds.
pub(super) struct Measured {
    pub(super) kind: Primitive,
    pub(super) mode: MetricsMode,
    /// Its place in each struct that leads to it.
    pub(super) places: Vec<usize>,
}

/// What Parquet's statistics do not tell of a column of floats.
#[derive(Default)]
pub(super) struct Floats {
    nans: i64,
    /// Whether 0.0 occurs, and whether -0.0 does.
    zeros: [bool; 2],
}

impl Floats {
    pub(super) fn note(&mut self, float: f64) {
        self.nans += i64::from(float.is_nan());
        self.zeros[usize::from(float.is_sign_negative())] |= float == 0.0;
    }

    /// Parquet widens a bound of zero to both zeros, but some engines answer `min` and `max` from bounds.
    fn narrow(&self, bound: Value) -> Value {
        match bound {
            Value::Float(zero) if zero == 0.0 && !self.zeros[usize::from(zero.is_sign_negative())] => {
                Value::Float(-zero)
            }
            other => other,
        }
    }
}

/// A field that is not among `measured` gets only its size.
pub(super) fn of(file: &ParquetMetaData, measured: &HashMap<i64, Measured>, floats: &HashMap<i64, Floats>) -> Metrics {
    let mut metrics = Metrics::default();
    for (leaf, column) in file.file_metadata().schema_descr().columns().iter().enumerate() {
        let id = i64::from(column.self_type().get_basic_info().id());
        let chunks = || file.row_groups().iter().map(|group| group.column(leaf));
        metrics.sizes.push((id, chunks().map(|chunk| chunk.compressed_size()).sum()));
        let Some(field) = measured.get(&id).filter(|field| field.mode != MetricsMode::None) else { continue };
        metrics.values.push((id, chunks().map(|chunk| chunk.num_values()).sum()));
        let nulls: Option<u64> = chunks().map(|chunk| chunk.statistics()?.null_count_opt()).sum();
        metrics.nulls.extend(nulls.map(|nulls| (id, nulls as i64)));
        metrics.nans.extend(floats.get(&id).map(|floats| (id, floats.nans)));
        let MetricsMode::Bounds(length) = field.mode else { continue };
        // A chunk without bounds holds only NULLs and NaNs.
        let all = chunks().filter_map(|chunk| bounds(field.kind, chunk.statistics()?));
        let widen = |[low, high]: [Value; 2], [other_low, other_high]: [Value; 2]| {
            [if other_low < low { other_low } else { low }, if other_high > high { other_high } else { high }]
        };
        let Some(both) = all.reduce(widen) else { continue };
        let [low, high] = match floats.get(&id) {
            Some(floats) => both.map(|bound| floats.narrow(bound)),
            None => both,
        };
        // Parquet cuts long values short, and a full bound is taken for a value that occurs.
        let is_cut =
            |found: &Statistics| found.min_bytes_opt().is_some() && !(found.min_is_exact() && found.max_is_exact());
        if length == usize::MAX && chunks().filter_map(|chunk| chunk.statistics()).any(is_cut) {
            continue;
        }
        metrics.lower.extend(cut(field.kind, to_bytes(field.kind, &low), length, false).map(|bound| (id, bound)));
        metrics.upper.extend(cut(field.kind, to_bytes(field.kind, &high), length, true).map(|bound| (id, bound)));
    }
    metrics
}

fn bounds(kind: Primitive, statistics: &Statistics) -> Option<[Value; 2]> {
    let value = |bytes: &[u8]| {
        let stored = match statistics {
            Statistics::Int32(_) => Primitive::Int,
            Statistics::Int64(_) => Primitive::Long,
            Statistics::ByteArray(_) => Primitive::Binary,
            _ if kind == Primitive::Uuid => Primitive::Binary,
            _ => kind,
        };
        nilas_iceberg::inventory::from_bytes(stored, bytes)
            .filter(|value| !matches!(value, Value::Float(float) if float.is_nan()))
    };
    Some([value(statistics.min_bytes_opt()?)?, value(statistics.max_bytes_opt()?)?])
}

/// The single-value binary form. A UUID may be its text or its bytes.
pub(crate) fn to_bytes(kind: Primitive, value: &Value) -> Vec<u8> {
    match (kind, value) {
        (Primitive::Boolean, &Value::Int(int)) => vec![int as u8],
        (Primitive::Int | Primitive::Date, &Value::Int(int)) => (int as i32).to_le_bytes().into(),
        (Primitive::Decimal(..), Value::Int(int)) => shortest(&int.to_be_bytes()).into(),
        (_, &Value::Int(int)) => (int as i64).to_le_bytes().into(),
        (Primitive::Float, &Value::Float(float)) => (float as f32).to_le_bytes().into(),
        (_, Value::Float(float)) => float.to_le_bytes().into(),
        (Primitive::Uuid, Value::Bytes(text)) => Uuid::try_parse_ascii(text).map_or_else(|_| text.clone(), Vec::from),
        (_, Value::Bytes(bytes)) => bytes.clone(),
    }
}

/// A big-endian integer without the leading bytes that only repeat its sign.
pub(super) fn shortest(mut bytes: &[u8]) -> &[u8] {
    while let [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
        bytes = &bytes[1..];
    }
    bytes
}

pub(super) fn prefix(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// A bound of at most `length` characters or bytes that is no tighter than `bound`, if there is one.
fn cut(kind: Primitive, mut bound: Vec<u8>, length: usize, upper: bool) -> Option<Vec<u8>> {
    match kind {
        Primitive::String => {
            let mut kept = prefix(str::from_utf8(&bound).ok()?, length).to_owned();
            if upper && kept.len() < bound.len() {
                let next = std::iter::from_fn(|| kept.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
                kept.push(next);
            }
            return Some(kept.into());
        }
        Primitive::Binary if bound.len() > length => {
            bound.truncate(length);
            if upper {
                let next = std::iter::from_fn(|| bound.pop()).find_map(|last| last.checked_add(1))?;
                bound.push(next);
            }
        }
        // Parquet's statistics cut long values short, and no reader takes that for this type.
        Primitive::Fixed(len) if bound.len() != len as usize => return None,
        _ => {}
    }
    Some(bound)
}
