//! Writes one manifest: data files or delete files of one partition spec.

use std::collections::HashMap;

use nilas_iceberg::inventory::{Content, ContentFile, ManifestFile};
use serde_json::{Value as Json, json};

use super::Stamp;
use super::avro::{self, Column, Encode, array, optional, required};
use super::partition::PartitionType;
use crate::metadata::Document;
use crate::settings::Settings;
use crate::workspace::Workspace;
use crate::{Error, Result};

/// Version 1 demands a block size, which no reader uses.
const BLOCK_SIZE: i64 = 64 << 20;

/// What a snapshot did with a file. The numbers are the specification's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Existing = 0,
    Added = 1,
    Deleted = 2,
}

type Entry = (Status, ContentFile);

/// There must be at least one entry. An added file without a sequence number inherits the snapshot's.
pub(crate) fn write_manifest(
    table: &Document,
    workspace: &Workspace,
    stamp: Stamp,
    entries: &[Entry],
) -> Result<ManifestFile> {
    let (_, first) = entries.first().ok_or_else(|| Error::internal("a manifest would be empty"))?;
    let (spec_id, holds_deletes) = (first.partition.spec, first.content != Content::Data);
    let spec = table.spec_with_id(spec_id)?;
    let partition = PartitionType::new(table.derived(spec))?;
    let mut records = HashMap::new();
    for (_, file) in entries {
        if file.format.name().is_none() {
            return Err(Error::unsupported(format!(
                "the file '{}' is of an unknown format",
                nilas_scan::redact(&file.path)
            )));
        }
        if !records.contains_key(&*file.partition) {
            records.insert(&*file.partition, partition.encode(&file.partition)?);
        }
    }
    let record = Column::new(required(102, "partition", partition.schema()), |(_, file): &Entry, out| {
        out.0.extend(&records[&*file.partition]);
    });
    let properties = [
        ("schema", schema_for(table, spec).to_string()),
        ("schema-id", schema_for(table, spec)["schema-id"].to_string()),
        ("partition-spec", spec["fields"].to_string()),
        ("partition-spec-id", spec_id.to_string()),
        ("format-version", table.version().to_string()),
        ("content", if holds_deletes { "deletes" } else { "data" }.to_owned()),
    ];
    let bytes = avro::container("manifest_entry", &columns(table.version(), stamp, record), &properties, entries)?;
    let with = |wanted| entries.iter().filter(move |(status, _)| *status == wanted).map(|(_, file)| file);
    let statuses = [Status::Added, Status::Existing, Status::Deleted];
    let sequences = with(Status::Added).chain(with(Status::Existing)).filter_map(|file| file.sequence);
    Ok(ManifestFile {
        path: workspace
            .put(|id, number| format!("{}{id}-m{number}.avro", Settings(table).metadata_folder()), &bytes)?,
        length: bytes.len() as u64,
        spec_id,
        holds_deletes,
        sequence: stamp.sequence,
        min_sequence: sequences.fold(stamp.sequence, i64::min),
        snapshot_id: stamp.snapshot_id,
        files: statuses.map(|status| with(status).count() as u64),
        rows: statuses.map(|status| with(status).fold(0, |sum: u64, file| sum.saturating_add(file.rows))),
        partitions: partition.summaries(records.keys().copied()),
        first_row_id: None,
        is_partial: false,
    })
}

/// The current schema, or else the newest that has every source of the spec. Readers bind the one to the other.
fn schema_for<'a>(table: &'a Document, spec: &Json) -> &'a Json {
    let mut schemas = [table.schema()].into_iter().chain(crate::metadata::items(table.get("schemas")).iter().rev());
    schemas.find(|schema| Document::has_sources(schema, spec)).unwrap_or(table.schema())
}

fn columns(version: i64, stamp: Stamp, partition: Column<'_, Entry>) -> Vec<Column<'_, Entry>> {
    let snapshot_id = move |(status, file): &Entry| {
        file.snapshot_id.filter(|_| *status == Status::Existing).unwrap_or(stamp.snapshot_id)
    };
    let status = Column::of(required(0, "status", "int"), |(status, _): &Entry| *status as i64);
    let file = Column::record(2, "data_file", file_columns(version, partition));
    if version == 1 {
        return vec![status, Column::of(required(1, "snapshot_id", "long"), snapshot_id), file];
    }
    vec![
        status,
        Column::of(optional(1, "snapshot_id", "long"), move |entry| Some(snapshot_id(entry))),
        Column::of(optional(3, "sequence_number", "long"), |(_, file): &Entry| file.sequence),
        Column::of(optional(4, "file_sequence_number", "long"), |(_, file): &Entry| file.file_sequence),
        file,
    ]
}

fn file_columns(version: i64, partition: Column<'_, Entry>) -> Vec<Column<'_, Entry>> {
    let column = |schema, encode: fn(&ContentFile, &mut avro::Encoder)| {
        Column::new(schema, move |(_, file): &Entry, out| encode(file, out))
    };
    let map = |id, name, key: i64, kind: &str| {
        let pair = avro::record(
            &format!("k{key}_v{}", key + 1),
            [required(key, "key", "int"), required(key + 1, "value", kind)],
        );
        optional(id, name, json!({"type": "array", "logicalType": "map", "items": pair}))
    };
    // Each with the versions that have it.
    let all = [
        (2..=3, column(required(134, "content", "int"), |file, out| (file.content as i64).encode(out))),
        (1..=3, column(required(100, "file_path", "string"), |file, out| file.path.as_str().encode(out))),
        (
            1..=3,
            column(required(101, "file_format", "string"), |file, out| {
                file.format.name().unwrap_or_default().encode(out)
            }),
        ),
        (1..=3, partition),
        (1..=3, column(required(103, "record_count", "long"), |file, out| file.rows.encode(out))),
        (1..=3, column(required(104, "file_size_in_bytes", "long"), |file, out| file.bytes.encode(out))),
        (1..=1, column(required(105, "block_size_in_bytes", "long"), |_, out| BLOCK_SIZE.encode(out))),
        (1..=3, column(map(108, "column_sizes", 117, "long"), |file, out| out.list(&file.metrics.sizes))),
        (1..=3, column(map(109, "value_counts", 119, "long"), |file, out| out.list(&file.metrics.values))),
        (1..=3, column(map(110, "null_value_counts", 121, "long"), |file, out| out.list(&file.metrics.nulls))),
        (1..=3, column(map(137, "nan_value_counts", 138, "long"), |file, out| out.list(&file.metrics.nans))),
        (1..=3, column(map(125, "lower_bounds", 126, "bytes"), |file, out| out.list(&file.metrics.lower))),
        (1..=3, column(map(128, "upper_bounds", 129, "bytes"), |file, out| out.list(&file.metrics.upper))),
        (1..=3, column(optional(131, "key_metadata", "bytes"), |_, out| None::<&[u8]>.encode(out))),
        (1..=3, column(optional(132, "split_offsets", array(133, "long")), |file, out| out.list(&file.split_offsets))),
        (2..=3, column(optional(135, "equality_ids", array(136, "int")), |file, out| out.list(&file.equality_ids))),
        (1..=3, column(optional(140, "sort_order_id", "int"), |file, out| file.sort_order_id.encode(out))),
        (3..=3, column(optional(142, "first_row_id", "long"), |file, out| file.first_row_id.encode(out))),
        (
            2..=3,
            column(optional(143, "referenced_data_file", "string"), |file, out| {
                file.referenced_file.as_deref().encode(out)
            }),
        ),
        (3..=3, column(optional(144, "content_offset", "long"), |file, out| file.content_offset.encode(out))),
        (3..=3, column(optional(145, "content_size_in_bytes", "long"), |file, out| file.content_size.encode(out))),
    ];
    all.into_iter().filter(|(versions, _)| versions.contains(&version)).map(|(_, column)| column).collect()
}
