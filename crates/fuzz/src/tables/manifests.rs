//! The target for manifests and manifest lists.
//!
//! The first byte of an input chooses one of Spark's files among the fixtures, to stand in for. The rest is a whole
//! Avro file, or else a count of records, their uncompressed block and, as a second part, any other schema for them.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Schema, from_avro_datum};
use arrow::array::Array;
use nilas_iceberg::inventory::{ContentFile, Inventory, ManifestFile};
use nilas_iceberg::{IcebergTable, Subject};
use nilas_scan::{Condition, Table, Test, Value};
use serde_json::Value as Json;

use super::{LIST_PATH, MARKER, container, list_of, open};
use crate::scratch::Scratch;
use crate::{Outcome, ROOT, SEPARATOR, accepted, listed, part, reference};

const DELETED: i64 = 2;

/// A manifest or a manifest list among the fixtures.
struct Template {
    /// Its table's.
    metadata: String,
    is_list: bool,
    holds_deletes: bool,
    spec_id: Vec<u8>,
    schema_text: Vec<u8>,
    /// Without logical types, so that values are read as they are stored.
    schema: Schema,
    records: u8,
    block: Vec<u8>,
}

static TEMPLATES: LazyLock<Vec<Template>> = LazyLock::new(|| {
    let mut templates = Vec::new();
    for table in listed(format!("{ROOT}/fixtures/spark"), "") {
        let folder = table.join("metadata");
        let mut metadata: Json = serde_json::from_slice(&fs::read(&listed(&folder, ".json")[0]).unwrap()).unwrap();
        for snapshot in metadata["snapshots"].as_array_mut().unwrap() {
            snapshot["manifest-list"] = LIST_PATH.into();
        }
        templates.extend(listed(&folder, ".avro").iter().map(|path| Template::of(path, metadata.to_string())));
    }
    templates
});

pub(crate) fn run(input: &[u8]) -> Outcome {
    read(input).unwrap_or(Outcome::Refused)
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let codecs = [
        ("null", Codec::Null),
        ("deflate", Codec::Deflate(Default::default())),
        ("snappy", Codec::Snappy),
        ("zstandard", Codec::Zstandard(Default::default())),
    ];
    let forms = |(index, template): (usize, &Template)| {
        let ((name, codec), mut block) = (codecs[index % codecs.len()], template.block.clone());
        codec.compress(&mut block).unwrap();
        let whole = template.file(&template.schema_text, name, template.records, &block);
        let records = [&[template.records][..], &template.block].concat();
        let with_schema = [&records[..], SEPARATOR, &template.schema_text].concat();
        [records, with_schema, whole].map(|rest| [vec![u8::try_from(index).unwrap()], rest].concat())
    };
    TEMPLATES.iter().enumerate().flat_map(forms).collect()
}

fn read(input: &[u8]) -> Option<Outcome> {
    let (&choice, rest) = input.split_first()?;
    let template = &TEMPLATES[usize::from(choice) % TEMPLATES.len()];
    // `apache-avro` has no bound on its work under a schema of the fuzzer's, so it gets only Spark's.
    let (file, known) = if rest.starts_with(b"Obj\x01") {
        (rest.to_vec(), None)
    } else {
        let (&records, mut schema) = rest.split_first()?;
        let block = part(&mut schema);
        let text = if schema.is_empty() { &template.schema_text[..] } else { schema };
        (template.file(text, "null", records, block), schema.is_empty().then_some((records, block)))
    };
    let theirs = || known.and_then(|(records, block)| reference(|| template.decode(records, block)));

    let scratch = Scratch::new();
    let list = if template.is_list { file } else { list_of(&scratch, &[(&file, template.holds_deletes)]) };
    let (table, inventory) = accepted(open(&scratch, &template.metadata, &list))?;
    let compared = if template.is_list {
        accepted(table.size(&scratch.context))?;
        describe(&table, Subject::Manifests, &scratch);
        theirs().map(|theirs| compare_lists(inventory.manifests(), &theirs))
    } else {
        describe(&table, Subject::Files, &scratch);
        describe(&table, Subject::Partitions, &scratch);
        let ours = entries(&table, &inventory)?;
        theirs().map(|theirs| compare_entries(&ours, &theirs))
    };
    Some(compared.map_or(Outcome::Read, |()| Outcome::Agreed))
}

/// The entries of the only manifest, once their metrics and partitions have been used as a scan would use them.
fn entries(table: &IcebergTable, inventory: &Inventory) -> Option<Vec<ContentFile>> {
    let files = accepted(inventory.files_in(&[0]))?;
    for task in files.iter().map(|file| file.task()) {
        for column in 0..table.schema().fields().len() {
            let summary = task.summary(column);
            let values: Vec<Value> = summary.low.into_iter().collect();
            for test in [Test::IsNull, Test::In(values)] {
                task.ruled_out(&Condition::Test(column, test));
            }
            task.buckets(column);
        }
    }
    accepted(files.iter().map(|file| file.entry()).collect())
}

fn describe(table: &IcebergTable, subject: Subject, scratch: &Scratch) {
    let described = table.describe(subject).unwrap();
    let all: Arc<[usize]> = (0..described.schema().fields().len()).collect();
    let parts = accepted(described.parts(&all, &scratch.context)).unwrap_or_default();
    for batch in parts.0.into_iter().filter_map(|part| accepted(part())) {
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
    }
}

fn compare_lists(ours: &[ManifestFile], theirs: &[Avro]) {
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        let number = |name| integer(get(theirs, name)).unwrap_or(0);
        assert_eq!(Some(ours.path.as_bytes()), binary(get(theirs, "manifest_path")));
        assert_eq!([ours.sequence, ours.snapshot_id], ["sequence_number", "added_snapshot_id"].map(number));
        let counts = ["manifest_length", "added_rows_count", "existing_rows_count"].map(number);
        assert_eq!([ours.length, ours.rows[0], ours.rows[1]], counts.map(|count| count.max(0) as u64));
        assert_eq!(ours.first_row_id, integer(get(theirs, "first_row_id")));
        let summaries = items(get(theirs, "partitions"));
        assert_eq!(ours.partitions.len(), summaries.len());
        for (ours, theirs) in ours.partitions.iter().zip(summaries) {
            let bounds = ["lower_bound", "upper_bound"].map(|name| binary(get(theirs, name)));
            assert_eq!([ours.low.as_deref(), ours.high.as_deref()], bounds);
        }
    }
}

fn compare_entries(ours: &[ContentFile], theirs: &[Avro]) {
    let live: Vec<_> = theirs.iter().filter(|entry| integer(get(entry, "status")) != Some(DELETED)).collect();
    assert_eq!(ours.len(), live.len());
    for (ours, entry) in ours.iter().zip(live) {
        let field = |name| get(get(entry, "data_file"), name);
        let integers = |name| items(field(name)).iter().filter_map(integer).collect::<Vec<_>>();
        let pairs =
            |name| items(field(name)).iter().map(|pair| (integer(get(pair, "key")).unwrap(), get(pair, "value")));
        assert_eq!(Some(ours.path.as_bytes()), binary(field("file_path")));
        assert_eq!(Some(ours.rows as i64), integer(field("record_count")));
        assert_eq!(ours.content as i64, integer(field("content")).unwrap_or(0));
        assert_eq!(ours.sequence, integer(get(entry, "sequence_number")).or(Some(0)));
        assert_eq!(ours.snapshot_id, integer(get(entry, "snapshot_id")));
        assert_eq!(ours.split_offsets, integers("split_offsets"));
        let metrics = &ours.metrics;
        let counts = [
            (&metrics.sizes, "column_sizes"),
            (&metrics.values, "value_counts"),
            (&metrics.nulls, "null_value_counts"),
            (&metrics.nans, "nan_value_counts"),
        ];
        for (ours, name) in counts {
            assert_eq!(*ours, Vec::from_iter(pairs(name).map(|(id, count)| (id, integer(count).unwrap()))), "{name}");
        }
        for (ours, name) in [(&metrics.lower, "lower_bounds"), (&metrics.upper, "upper_bounds")] {
            let bounds = pairs(name).map(|(id, bound)| (id, binary(bound).unwrap().to_vec()));
            assert_eq!(*ours, Vec::from_iter(bounds), "{name}");
        }
    }
}

impl Template {
    /// Takes apart a file of one block.
    fn of(path: &Path, metadata: String) -> Self {
        let file = fs::read(path).unwrap();
        let mut rest = &file[4..];
        let mut next = |schema: Schema| from_avro_datum(&schema, &mut rest, None).unwrap();
        let Avro::Map(properties) = next(Schema::map(Schema::Bytes)) else { panic!("{path:?} has no header") };
        let marker = format!(r#"{{"type": "fixed", "name": "marker", "size": {}}}"#, MARKER.len());
        next(Schema::parse_str(&marker).unwrap());
        let records = integer(&next(Schema::Long)).unwrap().try_into().unwrap();
        let mut block = binary(&next(Schema::Bytes)).unwrap().to_vec();
        let property = |name: &str| properties.get(name).and_then(binary).unwrap_or_default();
        let text = |name| str::from_utf8(property(name)).unwrap();
        text("avro.codec").parse::<Codec>().unwrap().decompress(&mut block).unwrap();
        Self {
            metadata,
            is_list: text("avro.schema").contains("manifest_path"),
            holds_deletes: text("content") == "deletes",
            spec_id: property("partition-spec-id").to_vec(),
            schema_text: property("avro.schema").to_vec(),
            schema: Schema::parse_str(&text("avro.schema").replace("\"logicalType\"", "\"meaning\"")).unwrap(),
            records,
            block,
        }
    }

    fn file(&self, schema: &[u8], codec: &str, records: u8, block: &[u8]) -> Vec<u8> {
        let spec_id = &self.spec_id[..];
        let properties = [("avro.schema", schema), ("avro.codec", codec.as_bytes()), ("partition-spec-id", spec_id)];
        container(&properties, records.into(), block)
    }

    fn decode(&self, records: u8, mut block: &[u8]) -> Option<Vec<Avro>> {
        (0..records).map(|_| from_avro_datum(&self.schema, &mut block, None).ok()).collect()
    }
}

/// A field of a record, or null if it has none of that name.
fn get<'a>(record: &'a Avro, name: &str) -> &'a Avro {
    static NULL: Avro = Avro::Null;
    let Avro::Record(fields) = record else { return &NULL };
    match fields.iter().find(|(key, _)| key == name).map_or(&NULL, |(_, value)| value) {
        Avro::Union(_, value) => value,
        value => value,
    }
}

fn items(value: &Avro) -> &[Avro] {
    if let Avro::Array(items) = value { items } else { &[] }
}

fn integer(value: &Avro) -> Option<i64> {
    match *value {
        Avro::Int(int) => Some(int.into()),
        Avro::Long(long) => Some(long),
        _ => None,
    }
}

fn binary(value: &Avro) -> Option<&[u8]> {
    match value {
        Avro::Bytes(bytes) => Some(bytes),
        Avro::String(text) => Some(text.as_bytes()),
        _ => None,
    }
}
