//! `$files`: the live entries of one manifest.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use nilas_scan::{Context, Result};

use super::columns::{Columns, Nested, binaries, ints, longs, structs, texts, typed};
use super::partitions::partition_column;
use crate::avro::Cursor;
use crate::literal;
use crate::manifest::{Content, Entry, Extras, FullManifest, Listing, Manifest, Metric};
use crate::metadata::{Field, Kind, Primitive};
use crate::partition::Partition;
use crate::table::State;

/// A manifest that has been checked against its listing, with its partitions.
pub(super) struct Opened {
    full: Arc<FullManifest>,
    pub(super) partitions: Vec<Partition>,
}

pub(super) struct Row<'a> {
    manifest: &'a Manifest,
    pub(super) entry: &'a Entry,
    pub(super) extras: &'a Extras,
    pub(super) partition: &'a Partition,
}

impl Opened {
    pub(super) fn new(table: &State, listing: &Listing, context: &Context) -> Result<Self> {
        let path = table.manifest_path(listing)?;
        let full = FullManifest::load(&path, table.identity(&path, listing.length.unwrap_or(0), context)?, context)?;
        let partitions = table.partitions(listing, &full.manifest).map_err(|error| error.in_file(&path))?;
        Ok(Self { full, partitions })
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let FullManifest { manifest, extras } = &*self.full;
        manifest.entries.iter().zip(extras).map(|(entry, extras)| Row {
            manifest: &self.full.manifest,
            entry,
            extras,
            partition: &self.partitions[entry.partition as usize],
        })
    }
}

impl<'a> Row<'a> {
    fn metric(&self, metric: Metric) -> Cursor<'a> {
        self.manifest.metric(self.entry, metric)
    }
}

/// The name of each map of counts, that of its value in `readable_metrics`, and what it counts.
const COUNTS: [(&str, &str, Metric); 4] = [
    ("column_sizes", "column_size", Metric::Sizes),
    ("value_counts", "value_count", Metric::Values),
    ("null_value_counts", "null_value_count", Metric::Nulls),
    ("nan_value_counts", "nan_value_count", Metric::Nans),
];

const BOUNDS: [(&str, &str, Metric); 2] =
    [("lower_bounds", "lower_bound", Metric::Lower), ("upper_bounds", "upper_bound", Metric::Upper)];

pub(super) fn files(table: &State, listing: Option<&Listing>, context: &Context, out: &mut Columns) -> Result<()> {
    let opened = listing.map(|listing| Opened::new(table, listing, context)).transpose()?;
    let rows: &Vec<Row> = &opened.iter().flat_map(Opened::rows).collect();
    out.add("content", rows, ints(|row: &Row| Some(row.entry.content as i32)))?;
    out.add("file_path", rows, texts(|row: &Row| Some(row.manifest.path(row.entry))))?;
    out.add("file_format", rows, texts(|row: &Row| row.entry.format.name()))?;
    out.add("spec_id", rows, ints(|row: &Row| Some(row.partition.spec().id())))?;
    let distinct: Vec<_> = opened.iter().flat_map(|opened| &opened.partitions).collect();
    if let Some(partitions) = partition_column(&table.metadata, &distinct)? {
        out.add("partition", rows, |rows| {
            Ok(take(&partitions, &rows.iter().map(|row| row.entry.partition).collect::<UInt32Array>(), None)?)
        })?;
    }
    out.add("record_count", rows, longs(|row: &Row| row.entry.rows()))?;
    out.add("file_size_in_bytes", rows, longs(|row: &Row| row.extras.file_size))?;
    for (name, _, metric) in COUNTS {
        out.add(name, rows, |rows| {
            let pairs = pairs(rows, metric, Cursor::long)?;
            pairs.maps(ints(|&(id, _)| Some(id))(&pairs.items)?, longs(|&(_, count)| Some(count))(&pairs.items)?)
        })?;
    }
    for (name, _, metric) in BOUNDS {
        out.add(name, rows, |rows| {
            let pairs = pairs(rows, metric, Cursor::bytes)?;
            pairs.maps(ints(|&(id, _)| Some(id))(&pairs.items)?, binaries(|&(_, bound)| Some(bound))(&pairs.items)?)
        })?;
    }
    out.add("split_offsets", rows, |rows| {
        let offsets = rows.iter().map(|row| Some(&row.extras.split_offsets).filter(|offsets| !offsets.is_empty()));
        let offsets: Nested<&i64> = offsets.collect();
        offsets.lists(longs(|&&offset| Some(offset))(&offsets.items)?)
    })?;
    out.add("equality_ids", rows, |rows| {
        let details =
            rows.iter().map(|row| row.entry.details.as_ref().filter(|_| row.entry.content == Content::EqualityDeletes));
        let ids: Nested<&i32> = details.map(|details| Some(&details?.equality_ids)).collect();
        ids.lists(ints(|&&id| Some(id))(&ids.items)?)
    })?;
    out.add("sort_order_id", rows, ints(|row: &Row| row.extras.sort_order_id))?;
    let first_row_id = listing.and_then(|listing| listing.first_row_id);
    out.add("first_row_id", rows, longs(|row: &Row| row.entry.first_row_id(first_row_id)))?;
    out.add("referenced_data_file", rows, texts(|row: &Row| row.entry.details.as_ref()?.referenced_file.as_ref()))?;
    out.add("content_offset", rows, longs(|row: &Row| row.entry.details.as_ref()?.offset))?;
    out.add("content_size_in_bytes", rows, longs(|row: &Row| row.entry.details.as_ref()?.size))?;
    out.add("readable_metrics", rows, |rows| {
        let leaves = leaves(table.metadata.schemas.current(), "").into_iter();
        let columns = leaves.map(|(name, id, kind)| Ok((name, readable_metrics(rows, id, kind)?)));
        structs(columns.collect::<Result<_>>()?, rows.len())
    })
}

/// Each row's map from field id to a metric.
fn pairs<'a, T>(
    rows: &[Row<'a>],
    metric: Metric,
    value: impl Fn(&mut Cursor<'a>) -> Result<T>,
) -> Result<Nested<(i64, T)>> {
    let map = |row: &Row<'a>| {
        let (mut cursor, mut pairs) = (row.metric(metric), Vec::new());
        if cursor.0.is_empty() {
            return Ok(None);
        }
        cursor.items(|cursor| {
            pairs.push((cursor.long()?, value(cursor)?));
            Ok(())
        })?;
        Ok(Some(pairs))
    };
    rows.iter().map(map).collect()
}

/// The dotted name, id and type of each field that has bounds and lies in no list or map.
fn leaves(fields: &[Field], prefix: &str) -> Vec<(String, i32, Primitive)> {
    let of = |field: &Field| match &field.kind {
        Kind::Primitive(kind) => vec![(format!("{prefix}{}", field.name()), field.id, *kind)],
        Kind::Struct(children) => leaves(children, &format!("{prefix}{}.", field.name())),
        _ => Vec::new(),
    };
    fields.iter().flat_map(of).collect()
}

fn readable_metrics(rows: &[Row], id: i32, kind: Primitive) -> Result<ArrayRef> {
    let mut columns = Vec::new();
    for (_, name, metric) in COUNTS {
        columns.push((name, longs(|row: &Row| row.metric(metric).find(id, Cursor::long))(rows)?));
    }
    for (_, name, metric) in BOUNDS {
        let bound = |row: &Row| literal::from_bytes(kind, row.metric(metric).find(id, Cursor::bytes)?);
        columns.push((name, typed(kind, rows.iter().map(bound))?));
    }
    structs(columns, rows.len())
}
