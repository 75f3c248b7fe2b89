//! Writes manifests and manifest lists from JSON records, through `apache-avro`.

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Schema, Writer};
use serde_json::{Value as Json, json};

/// How Avro files are written.
#[derive(Clone, Copy)]
pub struct Layout {
    pub codec: Codec,
    pub block_records: usize,
    pub field_ids: bool,
    /// Whether records have their fields back to front, under names that say nothing.
    pub scrambled: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Self { codec: Codec::Deflate(Default::default()), block_records: usize::MAX, field_ids: true, scrambled: false }
    }
}

impl Layout {
    fn record(self, name: &str, fields: &[(i32, &str, Json)]) -> Json {
        let fields = fields.iter().map(|(id, name, kind)| {
            let shown = if self.scrambled { format!("f{id}") } else { name.to_string() };
            let mut field = json!({"name": shown, "doc": name, "type": kind});
            if self.field_ids {
                field["field-id"] = json!(id);
            }
            field
        });
        let fields: Vec<_> = if self.scrambled { fields.rev().collect() } else { fields.collect() };
        json!({"type": "record", "name": name, "fields": fields})
    }

    fn pairs(self, key: i32, kind: &str) -> Json {
        let fields = [(key, "key", json!("int")), (key + 1, "value", json!(kind))];
        list(Self { scrambled: false, ..self }.record(&format!("k{key}"), &fields))
    }

    /// The schema of a manifest whose partition fields have these ids and Avro types.
    pub fn manifest(self, partition: &[(i32, Json)], version: u8) -> Json {
        let names: Vec<_> = (0..partition.len()).map(|index| format!("p{index}")).collect();
        let partition =
            partition.iter().zip(&names).map(|((id, kind), name)| (*id, name.as_str(), json!(["null", kind])));
        let optional = |kind| json!(["null", kind]);
        let unread = json!({"type": "map", "values": list(json!("double"))});
        let mut file = vec![
            (100, "file_path", json!("string")),
            (101, "file_format", json!("string")),
            (102, "partition", self.record("r102", &partition.collect::<Vec<_>>())),
            (103, "record_count", json!("long")),
            (108, "column_sizes", self.pairs(117, "long")),
            (109, "value_counts", self.pairs(119, "long")),
            (110, "null_value_counts", self.pairs(121, "long")),
            (137, "nan_value_counts", self.pairs(138, "long")),
            (125, "lower_bounds", self.pairs(126, "bytes")),
            (128, "upper_bounds", self.pairs(129, "bytes")),
            (131, "key_metadata", optional("bytes")),
            (132, "split_offsets", list(json!("long"))),
            (900, "from_a_later_version", json!([unread, "null"])),
        ];
        let mut entry = vec![(0, "status", json!("int")), (1, "snapshot_id", optional("long"))];
        if version > 1 {
            entry.push((3, "sequence_number", optional("long")));
            file.extend([
                (134, "content", json!("int")),
                (135, "equality_ids", list(json!("int"))),
                (142, "first_row_id", optional("long")),
                (143, "referenced_data_file", optional("string")),
                (144, "content_offset", optional("long")),
                (145, "content_size_in_bytes", optional("long")),
            ]);
        }
        entry.push((2, "data_file", self.record("r2", &file)));
        self.record("manifest_entry", &entry)
    }

    pub fn manifest_list(self) -> Json {
        let optional = |kind| json!(["null", kind]);
        let summary = [
            (509, "contains_null", json!("boolean")),
            (518, "contains_nan", optional("boolean")),
            (510, "lower_bound", optional("bytes")),
            (511, "upper_bound", optional("bytes")),
        ];
        let fields = [
            (500, "manifest_path", json!("string")),
            (501, "manifest_length", json!("long")),
            (502, "partition_spec_id", json!("int")),
            (517, "content", json!("int")),
            (515, "sequence_number", json!("long")),
            (504, "added_files_count", optional("int")),
            (505, "existing_files_count", optional("int")),
            (506, "deleted_files_count", optional("int")),
            (512, "added_rows_count", optional("long")),
            (513, "existing_rows_count", optional("long")),
            (507, "partitions", list(self.record("r508", &summary))),
            (519, "key_metadata", optional("bytes")),
            (520, "first_row_id", optional("long")),
        ];
        self.record("manifest_file", &fields)
    }

    pub fn write(self, schema: &Json, records: &[Json], spec_id: usize) -> Vec<u8> {
        let parsed = Schema::parse(schema).unwrap();
        let mut writer = Writer::with_codec(&parsed, Vec::new(), self.codec);
        writer.add_user_metadata("partition-spec-id".into(), spec_id.to_string()).unwrap();
        for block in records.chunks(self.block_records) {
            writer.extend(block.iter().map(|record| avro(record, schema))).unwrap();
        }
        writer.into_inner().unwrap()
    }
}

fn list(items: Json) -> Json {
    json!(["null", {"type": "array", "items": items}])
}

/// Bytes are arrays of numbers, and a record's fields go by their `doc`.
fn avro(value: &Json, schema: &Json) -> Avro {
    if let Some(branches) = schema.as_array() {
        let branch = branches.iter().position(|branch| (branch == "null") == value.is_null()).unwrap();
        return Avro::Union(branch as u32, avro(value, &branches[branch]).into());
    }
    let bytes = || serde_json::from_value::<Vec<u8>>(value.clone()).unwrap();
    match schema.as_str().or(schema["type"].as_str()).unwrap() {
        "null" => Avro::Null,
        "boolean" => Avro::Boolean(value.as_bool().unwrap()),
        "int" => Avro::Int(value.as_i64().unwrap().try_into().unwrap()),
        "long" => Avro::Long(value.as_i64().unwrap()),
        "double" => Avro::Double(value.as_f64().unwrap_or(f64::NAN)),
        "string" => Avro::String(value.as_str().unwrap().into()),
        "bytes" => Avro::Bytes(bytes()),
        "fixed" => Avro::Fixed(bytes().len(), bytes()),
        "array" => Avro::Array(value.as_array().unwrap().iter().map(|item| avro(item, &schema["items"])).collect()),
        "map" => {
            let entries = value.as_object().unwrap().iter();
            Avro::Map(entries.map(|(key, item)| (key.clone(), avro(item, &schema["values"]))).collect())
        }
        _ => {
            let fields = schema["fields"].as_array().unwrap().iter().map(|field| {
                let [name, key] = ["name", "doc"].map(|part| field[part].as_str().unwrap());
                (name.to_owned(), avro(&value[key], &field["type"]))
            });
            Avro::Record(fields.collect())
        }
    }
}
