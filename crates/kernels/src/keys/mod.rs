//! The keys of equality deletes, each with the newest sequence number that deletes it.
//!
//! NULL matches NULL. Floats match as Java's boxed ones do in Iceberg's own reader: all NaNs are
//! one key, and `-0.0` is not `0.0`. A key whose hash provably never collides is stored as that
//! hash alone; any other is also kept in Arrow's row format, and compared.

mod table;

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::compute::{filter, is_not_null, take_arrays};
use arrow::datatypes::{DataType, Float32Type, Float64Type, UInt32Type, UInt64Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, Rows, SortField};
use table::HashTable;

use crate::hash::never_collides;
use crate::{HashBuffer, Isa, RowMask, Seed};

/// A map from key to the newest sequence number given for it.
#[derive(Debug)]
pub struct KeyIndex {
    types: Vec<DataType>,
    seed: Seed,
    /// Its values count from one into `sequences`.
    table: HashTable,
    sequences: Vec<i64>,
    keys: Keys,
}

#[derive(Debug)]
enum Keys {
    /// Equal hashes prove equal keys, so keys share the entries of `sequences`. NULL is kept apart,
    /// since one value has its hash.
    Hashes { null: Option<i64> },
    /// Each key has a row here, and the entry of `sequences` in the same place.
    Rows { converter: RowConverter, rows: Rows },
}

impl KeyIndex {
    /// An empty index of keys with one column of each of `types`, which must be flat.
    pub fn new(types: &[DataType]) -> Result<Self, ArrowError> {
        use DataType::*;
        if types.is_empty() {
            return Err(ArrowError::InvalidArgumentError("a key needs at least one column".into()));
        }
        if let Some(odd) =
            types.iter().find(|t| t.is_nested() || matches!(t, Dictionary(..) | RunEndEncoded(..) | Float16))
        {
            return Err(ArrowError::NotYetImplemented(format!("cannot match a key column of type {odd}")));
        }
        let stored: Vec<_> = types.iter().map(stored_type).collect();
        let keys = match stored.as_slice() {
            [only] if never_collides(only) => Keys::Hashes { null: None },
            _ => {
                let converter = RowConverter::new(stored.into_iter().map(SortField::new).collect())?;
                Keys::Rows { rows: converter.empty_rows(0, 0), converter }
            }
        };
        Ok(Self { types: types.to_vec(), seed: Seed::random(), table: HashTable::new(), sequences: Vec::new(), keys })
    }

    /// Makes room for `keys` more keys, up to a bound, so that a count from a file is safe to pass.
    pub fn reserve(&mut self, keys: usize) {
        /// About 90 MB of table. Beyond it the table grows as keys really arrive.
        const MAX_RESERVED: usize = 1 << 22;
        // Only a hint: `insert` reports a lack of memory if the keys do come.
        self.table.reserve(keys.min(MAX_RESERVED)).ok();
    }

    /// The number of distinct keys.
    pub fn len(&self) -> usize {
        self.table.len() + usize::from(matches!(self.keys, Keys::Hashes { null: Some(_) }))
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that the index occupies.
    pub fn memory_size(&self) -> usize {
        let keys = match &self.keys {
            Keys::Hashes { .. } => 0,
            Keys::Rows { converter, rows } => converter.size() + rows.size(),
        };
        size_of::<Self>() + self.table.memory_size() + self.sequences.capacity() * size_of::<i64>() + keys
    }

    /// Records each row of `columns` as deleted at `sequence`, unless it already is at a later one.
    pub fn insert(&mut self, columns: &[ArrayRef], sequence: i64) -> Result<(), ArrowError> {
        let (mut columns, mut buffer) = (self.stored(columns)?, HashBuffer::default());
        if self.sequences.len() + columns[0].len() >= u32::MAX as usize {
            return Err(ArrowError::MemoryError(format!("an index holds fewer than {} keys", u32::MAX)));
        }
        let sequences = &mut self.sequences;
        match &mut self.keys {
            Keys::Hashes { null } => {
                if columns[0].null_count() != 0 {
                    *null = (*null).max(Some(sequence));
                    columns[0] = filter(&columns[0], &is_not_null(&columns[0])?)?;
                }
                if sequences.last() != Some(&sequence) {
                    sequences.push(sequence);
                }
                let new = last_entry(sequences);
                self.table.upsert(
                    buffer.hash(Isa::best(), self.seed, &columns)?,
                    sequences,
                    |_, _, _| true,
                    |sequences, _, old| old.filter(|&old| sequences[index(old)] >= sequence).unwrap_or(new),
                )
            }
            Keys::Rows { converter, rows } => {
                let new = converter.convert_columns(&columns)?;
                self.table.upsert(
                    buffer.hash(Isa::best(), self.seed, &columns)?,
                    &mut (rows, sequences),
                    |(rows, _), row, entry| rows.row(index(entry)) == new.row(row),
                    |(rows, sequences), row, old| {
                        let entry = old.unwrap_or_else(|| {
                            rows.push(new.row(row));
                            sequences.push(sequence);
                            last_entry(sequences)
                        });
                        sequences[index(entry)] = sequences[index(entry)].max(sequence);
                        entry
                    },
                )
            }
        }
    }

    /// The rows of `columns` that no equal key with a sequence above `data_sequence` deletes.
    pub fn survivors(&self, columns: &[ArrayRef], data_sequence: i64) -> Result<RowMask, ArrowError> {
        let (columns, mut buffer) = (self.stored(columns)?, HashBuffer::default());
        let hashes = buffer.hash(Isa::best(), self.seed, &columns)?;
        let mut mask = RowMask::filled(hashes.len(), true);
        let words = mask.words_mut();
        let newer = |entry| self.sequences[index(entry)] > data_sequence;
        match &self.keys {
            Keys::Hashes { null } => {
                self.table.probe(hashes, |row, entry| {
                    words[row / 64] &= !(u64::from(newer(entry)) << (row % 64));
                    true
                });
                if let Some(nulls) = columns[0].nulls() {
                    let deleted = *null > Some(data_sequence);
                    for (word, null) in words.iter_mut().zip((!nulls.inner()).bit_chunks().iter_padded()) {
                        *word = if deleted { *word & !null } else { *word | null };
                    }
                }
            }
            Keys::Rows { converter, rows } => {
                let (mut suspects, mut entries) = (Vec::new(), Vec::new());
                self.table.probe(hashes, |row, entry| {
                    if newer(entry) {
                        suspects.push(row as u64);
                        entries.push(entry);
                    }
                    false
                });
                let suspects = UInt64Array::from(suspects);
                let keys = converter.convert_columns(&take_arrays(&columns, &suspects, None)?)?;
                for ((&row, key), entry) in suspects.values().iter().zip(&keys).zip(entries) {
                    words[row as usize / 64] &= !(u64::from(key == rows.row(index(entry))) << (row % 64));
                }
            }
        }
        Ok(mask)
    }

    /// Checks `columns` against the key's types, and gives them their [`stored_type`].
    fn stored(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>, ArrowError> {
        let found = || columns.iter().map(|column| column.data_type());
        if !found().eq(&self.types) {
            let (expected, found) = (&self.types, found().collect::<Vec<_>>());
            return Err(ArrowError::InvalidArgumentError(format!("key columns are {found:?}, not {expected:?}")));
        }
        if columns.iter().any(|column| column.len() != columns[0].len()) {
            return Err(ArrowError::InvalidArgumentError("key columns differ in length".into()));
        }
        Ok(columns.iter().map(stored_column).collect())
    }
}

/// Floats are stored as their bits, with one pattern for every NaN.
fn stored_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Float32 => DataType::UInt32,
        DataType::Float64 => DataType::UInt64,
        other => other.clone(),
    }
}

fn stored_column(column: &ArrayRef) -> ArrayRef {
    if let Some(floats) = column.as_primitive_opt::<Float32Type>() {
        Arc::new(floats.unary::<_, UInt32Type>(|float| if float.is_nan() { u32::MAX } else { float.to_bits() }))
    } else if let Some(floats) = column.as_primitive_opt::<Float64Type>() {
        Arc::new(floats.unary::<_, UInt64Type>(|float| if float.is_nan() { u64::MAX } else { float.to_bits() }))
    } else {
        column.clone()
    }
}

fn index(entry: NonZeroU32) -> usize {
    entry.get() as usize - 1
}

fn last_entry(sequences: &[i64]) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(sequences.len() as u32 - 1)
}
