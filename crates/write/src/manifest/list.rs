//! Writes a snapshot's manifest list.

use nilas_iceberg::inventory::{FieldSummary, ManifestFile};

use super::Stamp;
use super::avro::{self, Column, Encode, Encoder, array, optional, required};
use crate::Result;
use crate::metadata::Document;
use crate::settings::Settings;
use crate::workspace::Workspace;

impl Encode for FieldSummary {
    fn encode(&self, out: &mut Encoder) {
        ((self.has_null != Some(false), self.has_nan), (self.low.as_deref(), self.high.as_deref())).encode(out);
    }
}

/// Returns its path.
pub(crate) fn write_list(
    table: &Document,
    workspace: &Workspace,
    stamp: Stamp,
    parent: Option<i64>,
    manifests: &[ManifestFile],
) -> Result<String> {
    let version = table.version();
    let mut properties = vec![
        ("snapshot-id", stamp.snapshot_id.to_string()),
        ("parent-snapshot-id", parent.map_or("null".to_owned(), |id| id.to_string())),
        ("format-version", version.to_string()),
    ];
    properties.extend((version >= 2).then(|| ("sequence-number", stamp.sequence.to_string())));
    properties.extend((version >= 3).then(|| ("first-row-id", table.number("next-row-id").to_string())));
    let bytes = avro::container("manifest_file", &columns(version), &properties, manifests)?;
    let folder = Settings(table).metadata_folder();
    workspace.put(|id, number| format!("{folder}snap-{}-{number}-{id}.avro", stamp.snapshot_id), &bytes)
}

fn columns(version: i64) -> Vec<Column<'static, ManifestFile>> {
    let column = |schema, encode: fn(&ManifestFile, &mut Encoder)| Column::new(schema, encode);
    let count = |id, name, kind, value: fn(&ManifestFile) -> u64| match version {
        1 => Column::of(optional(id, name, kind), move |manifest| Some(value(manifest))),
        _ => Column::of(required(id, name, kind), value),
    };
    let summary = [
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let summaries = optional(507, "partitions", array(508, avro::record("r508", summary)));
    // Each with the first version that has it.
    let all = [
        (1, column(required(500, "manifest_path", "string"), |manifest, out| manifest.path.as_str().encode(out))),
        (1, column(required(501, "manifest_length", "long"), |manifest, out| manifest.length.encode(out))),
        (1, column(required(502, "partition_spec_id", "int"), |manifest, out| manifest.spec_id.encode(out))),
        (2, column(required(517, "content", "int"), |manifest, out| i64::from(manifest.holds_deletes).encode(out))),
        (2, column(required(515, "sequence_number", "long"), |manifest, out| manifest.sequence.encode(out))),
        (2, column(required(516, "min_sequence_number", "long"), |manifest, out| manifest.min_sequence.encode(out))),
        (1, column(required(503, "added_snapshot_id", "long"), |manifest, out| manifest.snapshot_id.encode(out))),
        (1, count(504, "added_files_count", "int", |manifest| manifest.files[0])),
        (1, count(505, "existing_files_count", "int", |manifest| manifest.files[1])),
        (1, count(506, "deleted_files_count", "int", |manifest| manifest.files[2])),
        (1, count(512, "added_rows_count", "long", |manifest| manifest.rows[0])),
        (1, count(513, "existing_rows_count", "long", |manifest| manifest.rows[1])),
        (1, count(514, "deleted_rows_count", "long", |manifest| manifest.rows[2])),
        (1, column(summaries, |manifest, out| out.list(&manifest.partitions))),
        (1, column(optional(519, "key_metadata", "bytes"), |_, out| None::<&[u8]>.encode(out))),
        (3, column(optional(520, "first_row_id", "long"), |manifest, out| manifest.first_row_id.encode(out))),
    ];
    all.into_iter().filter(|(since, _)| version >= *since).map(|(_, column)| column).collect()
}
