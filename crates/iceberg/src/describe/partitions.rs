//! `$manifests` and `$partitions`, and partition values as users see them.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use arrow::temporal_conversions::timestamp_s_to_datetime;
use arrow::util::display::array_value_to_string;
use nilas_scan::{Context, Result, Value};

use super::columns::{Columns, Nested, flags, ints, longs, structs, texts, times, typed};
use super::files::Opened;
use crate::literal;
use crate::manifest::{Content, FieldSummary, Listing, ManifestList};
use crate::metadata::Metadata;
use crate::partition::{Partition, PartitionField};
use crate::table::State;
use crate::transform::Transform;

pub(super) fn manifests(table: &State, list: &ManifestList, out: &mut Columns) -> Result<()> {
    const COUNTS: [[&str; 3]; 2] = [
        ["added_data_files_count", "existing_data_files_count", "deleted_data_files_count"],
        ["added_delete_files_count", "existing_delete_files_count", "deleted_delete_files_count"],
    ];
    let rows = list.manifests.as_slice();
    out.add("content", rows, ints(|row: &Listing| Some(row.holds_deletes)))?;
    out.add("path", rows, texts(|row: &Listing| Some(&row.path)))?;
    out.add("length", rows, longs(|row: &Listing| row.length))?;
    out.add("partition_spec_id", rows, ints(|row: &Listing| row.spec_id))?;
    out.add("added_snapshot_id", rows, longs(|row: &Listing| row.added_snapshot_id))?;
    for (names, of_deletes) in COUNTS.into_iter().zip([false, true]) {
        for (status, name) in names.into_iter().enumerate() {
            let count = |row: &Listing| if row.holds_deletes == of_deletes { row.file_counts[status] } else { Some(0) };
            out.add(name, rows, ints(count))?;
        }
    }
    out.add("partition_summaries", rows, |rows| {
        type Item<'a> = (&'a PartitionField, &'a FieldSummary);
        let spec = |row: &Listing| table.metadata.spec(row.spec_id?);
        let all: Nested<Item> = rows.iter().map(|row| Some(spec(row)?.fields().iter().zip(&row.partitions))).collect();
        let columns = vec![
            ("contains_null", flags(|item: &Item| item.1.has_null)(&all.items)?),
            ("contains_nan", flags(|item: &Item| item.1.has_nan)(&all.items)?),
            ("lower_bound", texts(|item: &Item| bound(item.0, item.1.low.as_deref()?))(&all.items)?),
            ("upper_bound", texts(|item: &Item| bound(item.0, item.1.high.as_deref()?))(&all.items)?),
        ];
        all.lists(structs(columns, all.items.len())?)
    })
}

fn bound(field: &PartitionField, bytes: &[u8]) -> Option<String> {
    shown(field, literal::from_bytes(field.shown_type()?, bytes)?)
}

/// The fields of a partition's own spec with their values, such as `at_month=2024-03/region=eu`.
fn label(partition: &Partition) -> String {
    let part = |field: &PartitionField| {
        let value = partition.value(field).and_then(|value| shown(field, value));
        format!("{}={}", field.name, value.as_deref().unwrap_or("NULL"))
    };
    Vec::from_iter(partition.spec().fields().iter().filter(|field| field.shown_type().is_some()).map(part)).join("/")
}

/// A partition value as it stands in a folder's name, such as `2024-03` for a month.
fn shown(field: &PartitionField, value: Value) -> Option<String> {
    let kind = field.shown_type()?;
    match (field.transform, value) {
        (Transform::Year, Value::Int(years)) => Some(format!("{:04}", 1970 + years)),
        (Transform::Month, Value::Int(months)) => {
            Some(format!("{:04}-{:02}", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1))
        }
        (Transform::Hour, Value::Int(hours)) => {
            Some(timestamp_s_to_datetime((hours * 3_600).try_into().ok()?)?.format("%Y-%m-%d-%H").to_string())
        }
        (_, value) => array_value_to_string(&literal::to_array(kind, &value)?, 0).ok(),
    }
}

/// The files of one partition. The counts are by [`Content`], and a sum is lost with any part of it.
struct Totals {
    partition: Partition,
    files: [u64; 3],
    records: [Option<u64>; 3],
    data_bytes: Option<i64>,
    /// The time and id of the latest snapshot that added one of its files.
    updated: Option<(i64, i64)>,
}

pub(super) fn partitions(table: &State, list: &ManifestList, context: &Context, out: &mut Columns) -> Result<()> {
    const DELETES: [(&str, &str, Content); 2] = [
        ("position_delete_record_count", "position_delete_file_count", Content::PositionDeletes),
        ("equality_delete_record_count", "equality_delete_file_count", Content::EqualityDeletes),
    ];
    let rows = &totals(table, list, context)?;
    let partitions: Vec<_> = rows.iter().map(|row| &row.partition).collect();
    let partitions = partition_column(&table.metadata, &partitions)?;
    let is_partitioned = partitions.is_some();
    if let Some(partitions) = partitions {
        out.add("partition", rows, |_| Ok(partitions))?;
        out.add("spec_id", rows, ints(|row: &Totals| Some(row.partition.spec().id())))?;
    }
    out.add("record_count", rows, longs(|row: &Totals| row.records[Content::Data as usize]))?;
    out.add("file_count", rows, ints(|row: &Totals| Some(row.files[Content::Data as usize])))?;
    out.add("total_data_file_size_in_bytes", rows, longs(|row: &Totals| row.data_bytes))?;
    for (records, files, content) in DELETES {
        out.add(records, rows, longs(|row: &Totals| row.records[content as usize]))?;
        out.add(files, rows, ints(|row: &Totals| Some(row.files[content as usize])))?;
    }
    out.add("last_updated_at", rows, times(|row: &Totals| Some(row.updated?.0)))?;
    out.add("last_updated_snapshot_id", rows, longs(|row: &Totals| Some(row.updated?.1)))?;
    if is_partitioned {
        out.add("partition_label", rows, texts(|row: &Totals| Some(label(&row.partition))))?;
    }
    Ok(())
}

fn totals(table: &State, list: &ManifestList, context: &Context) -> Result<Vec<Totals>> {
    let (mut all, mut places) = (Vec::new(), HashMap::new());
    crate::read_ahead(
        &list.manifests,
        table.manifests_at_once(list),
        |listing| Opened::new(table, listing, context),
        |listing, opened| {
            for row in opened.rows() {
                let place = *places.entry(row.partition.key().clone()).or_insert_with(|| {
                    let partition = row.partition.clone();
                    all.push(Totals {
                        partition,
                        files: [0; 3],
                        records: [Some(0); 3],
                        data_bytes: Some(0),
                        updated: None,
                    });
                    all.len() - 1
                });
                let (totals, content) = (&mut all[place], row.entry.content as usize);
                totals.files[content] += 1;
                totals.records[content] = totals.records[content].and_then(|sum| sum.checked_add(row.entry.rows()?));
                if row.entry.content == Content::Data {
                    totals.data_bytes = totals.data_bytes.and_then(|sum| sum.checked_add(row.extras.file_size?));
                }
                let added = row.extras.snapshot_id.or(listing.added_snapshot_id);
                let added = added.and_then(|id| Some((table.metadata.history.snapshot(id)?.timestamp_ms?, id)));
                totals.updated = totals.updated.max(added);
            }
            Ok(())
        },
    )?;
    Ok(all)
}

/// A struct with a field for all that the table was ever partitioned by, if there is anything.
pub(super) fn partition_column(metadata: &Metadata, partitions: &[&Partition]) -> Result<Option<ArrayRef>> {
    let mut specs: Vec<_> = metadata.specs().collect();
    specs.sort_by_key(|spec| std::cmp::Reverse(spec.id()));
    // The newest spec that has a field gives its name.
    let mut fields: Vec<&PartitionField> = Vec::new();
    for field in specs.iter().flat_map(|spec| spec.fields()) {
        if !fields.iter().any(|known| known.means_same_as(field)) {
            fields.push(field);
        }
    }
    fields.sort_by_key(|field| field.id);
    let mut columns: Vec<(String, ArrayRef)> = Vec::new();
    for (field, kind) in fields.into_iter().filter_map(|field| Some((field, field.shown_type()?))) {
        let is_taken = field.name.is_empty() || columns.iter().any(|(name, _)| *name == field.name);
        let name = if is_taken { format!("{}_{}", field.name, field.id) } else { field.name.clone() };
        columns.push((name, typed(kind, partitions.iter().map(|partition| partition.value(field)))?));
    }
    (!columns.is_empty()).then(|| structs(columns, partitions.len())).transpose()
}
