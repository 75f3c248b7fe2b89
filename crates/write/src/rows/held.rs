//! Rows that wait in memory: their batches as they came, and for each partition the places of its rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::DataType;
use arrow::row::Rows;
use nilas_iceberg::inventory::PartitionKey;
use nilas_scan::Reservation;

use super::{Batches, Layout, transform};
use crate::Result;

/// A batch, and a row in it.
type Place = (usize, usize);

/// One batch, split into partitions. That is done before any lock is taken.
pub(super) struct Piece {
    batch: RecordBatch,
    /// Rows that need neither be split nor sorted are not listed.
    partitions: Vec<(Arc<PartitionKey>, Vec<usize>)>,
    sort_keys: Option<Rows>,
    bytes: usize,
    reservation: Option<Reservation>,
}

#[derive(Default)]
pub(super) struct Held {
    batches: Vec<RecordBatch>,
    /// For each batch, if the table is sorted.
    sort_keys: Vec<Rows>,
    /// In order of arrival.
    partitions: Vec<Arc<PartitionKey>>,
    places: HashMap<Arc<PartitionKey>, Vec<Place>>,
    rows: usize,
    bytes: usize,
    reservations: Vec<Reservation>,
}

/// The bytes that an array's views take once they are copied. Many may point at the same few.
pub(super) fn viewed_bytes(array: &dyn Array) -> usize {
    let within = |items: &dyn Array, offsets: &[i32]| {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        viewed_bytes(&items.slice(start, end - start))
    };
    match array.data_type() {
        DataType::Utf8View => array.as_string_view().lengths().map(|length| length as usize).sum(),
        DataType::BinaryView => array.as_binary_view().lengths().map(|length| length as usize).sum(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| viewed_bytes(field)).sum(),
        DataType::List(_) => within(array.as_list::<i32>().values(), array.as_list::<i32>().value_offsets()),
        DataType::Map(..) => within(array.as_map().entries(), array.as_map().value_offsets()),
        _ => 0,
    }
}

impl Piece {
    pub(super) fn new(layout: &Layout, batch: &RecordBatch) -> Result<Self> {
        let batch = layout.conform(batch)?;
        let key = |cells| Arc::new(PartitionKey { spec: layout.spec_id, cells });
        let listed = if layout.is_plain() { 0 } else { batch.num_rows() };
        let mut partitions = Vec::new();
        match &layout.spec {
            None => partitions.push((key(Vec::new()), Vec::from_iter(0..listed))),
            Some(spec) => {
                let (values, keys) = spec.of(&batch)?;
                let (mut known, mut place) = (HashMap::new(), 0);
                for (row, bytes) in keys.iter().enumerate() {
                    if row == 0 || bytes != keys.row(row - 1) {
                        place = *known.entry(bytes).or_insert_with(|| {
                            let cells = spec
                                .fields
                                .iter()
                                .zip(&values)
                                .map(|(field, values)| transform::cell(field, values, row));
                            partitions.push((key(cells.collect()), Vec::new()));
                            partitions.len() - 1
                        });
                    }
                    partitions[place].1.push(row);
                }
            }
        }
        let sort_keys = layout.order.as_ref().map(|order| order.of(&batch)).transpose()?.map(|(_, keys)| keys);
        let bytes =
            batch.get_array_memory_size() + listed * size_of::<Place>() + sort_keys.as_ref().map_or(0, Rows::size);
        let reservation = layout.workspace.context().memory.reserve(bytes, "rows to be written").ok();
        Ok(Self { batch, partitions, sort_keys, bytes, reservation })
    }
}

impl Held {
    /// Takes a piece, and says whether there is room for more.
    pub(super) fn push(&mut self, piece: Piece, limit: usize) -> bool {
        let batch = self.batches.len();
        for (partition, rows) in piece.partitions {
            let places = self.places.entry(partition).or_insert_with_key(|partition| {
                self.partitions.push(partition.clone());
                Vec::new()
            });
            places.extend(rows.into_iter().map(|row| (batch, row)));
        }
        self.rows += piece.batch.num_rows();
        self.bytes += piece.bytes;
        self.batches.push(piece.batch);
        self.sort_keys.extend(piece.sort_keys);
        let is_counted = piece.reservation.is_some();
        self.reservations.extend(piece.reservation);
        is_counted && self.bytes < limit
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn has(&self, partition: &PartitionKey) -> bool {
        self.places.contains_key(partition)
    }

    /// Each partition, and how many rows are listed for it.
    pub(super) fn partitions(&self) -> impl Iterator<Item = (&Arc<PartitionKey>, usize)> {
        self.partitions.iter().map(|partition| (partition, self.places[partition].len()))
    }

    /// The rows of one of its partitions, in the table's order if it has one.
    pub(super) fn batches(&self, layout: &Layout, partition: &PartitionKey) -> Batches<'_> {
        let places = &self.places[partition];
        if layout.order.is_none() && self.partitions.len() == 1 {
            return Box::new(self.batches.iter().cloned().map(Ok));
        }
        let mut places = places.clone();
        if layout.order.is_some() {
            places.sort_by_key(|&(batch, row)| self.sort_keys[batch].row(row));
        }
        let rows = layout.run_batch_rows(self.bytes, self.rows);
        let batches: Vec<_> = self.batches.iter().collect();
        Box::new(
            (0..places.len()).step_by(rows).map(move |start| {
                Ok(interleave_record_batch(&batches, &places[start..places.len().min(start + rows)])?)
            }),
        )
    }
}
