//! A table in a warehouse of its own, and short ways to change it and to look at it.

use std::collections::BTreeSet;
use std::ops::Bound::Included;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use iceberg::spec::{Manifest, ManifestList, TableMetadata};
use nilas_catalog::{WAREHOUSE_CATALOG, connect, warehouse};
use nilas_iceberg::IcebergTable;
use nilas_iceberg::inventory::ContentFile;
use nilas_scan::{Condition, Context, Hidden, Request, Scan, Step, Table, Test, Value};
use nilas_write::*;
use serde_json::Value as Json;
use tempfile::TempDir;

pub const ALL: Condition = Condition::And(Vec::new());

pub struct Lake {
    pub folder: TempDir,
    pub target: Target,
    pub resources: Resources,
}

pub fn path(dotted: &str) -> ColumnPath {
    dotted.split('.').map(str::to_owned).collect()
}

pub fn by(transform: Transform, column: &str) -> PartitionField {
    PartitionField { column: path(column), transform, name: None }
}

pub fn properties(pairs: &[(&str, &str)]) -> nilas_catalog::Properties {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// A required `id`, and a `note`.
pub fn notes(version: u8, more: &[(&str, &str)]) -> Definition {
    let columns = vec![Field::new("id", DataType::Int64, false), Field::new("note", DataType::Utf8, true)];
    let properties = properties(&[&[("format-version", version.to_string().as_str())], more].concat());
    Definition { columns, properties, ..Definition::default() }
}

pub fn batch(ids: impl IntoIterator<Item = i64>, note: &str) -> RecordBatch {
    let ids = Int64Array::from_iter_values(ids);
    let notes = StringArray::from(vec![note; ids.len()]);
    RecordBatch::try_from_iter([("id", Arc::new(ids) as _), ("note", Arc::new(notes) as _)]).unwrap()
}

pub fn files(tx: &Transaction, batch: &RecordBatch) -> Files {
    let writer = tx.rows(RowOptions::default()).unwrap();
    writer.write(batch).unwrap();
    writer.finish().unwrap()
}

/// The table's columns and then `hidden`, in the order of its files.
pub fn read(table: Arc<IcebergTable>, hidden: &[Hidden]) -> RecordBatch {
    let fields = table.schema().fields().iter().cloned().chain(hidden.iter().map(|hidden| Arc::new(hidden.field())));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    let projection = (0..schema.fields().len()).collect();
    let request = Request {
        table,
        hidden: hidden.into(),
        projection,
        schema: schema.clone(),
        filters: vec![],
        runtime: None,
        lead: None,
        limit: None,
    };
    let (mut scanner, mut batches) = (Scan::new(request, Arc::default()).scanner(), Vec::new());
    loop {
        match scanner.step().unwrap() {
            Step::Batch(batch) => batches.push(batch),
            Step::Working => {}
            Step::Done => return concat_batches(&schema, &batches).unwrap(),
        }
    }
}

pub fn longs(batch: &RecordBatch, name: &str) -> Vec<i64> {
    batch[name].as_primitive::<Int64Type>().iter().map(Option::unwrap).collect()
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// `DELETE WHERE id BETWEEN`, not yet committed.
pub fn deletion(tx: &Transaction, ids: RangeInclusive<i64>) -> Change {
    update(tx, ids, Files::default())
}

pub fn update(tx: &Transaction, ids: RangeInclusive<i64>, added: Files) -> Change {
    let (rows, deletes) = (read(tx.table(), &[Hidden::File, Hidden::Pos]), tx.deletes());
    for (row, _) in longs(&rows, "id").iter().enumerate().filter(|(_, id)| ids.contains(id)) {
        assert_eq!(deletes.delete(&rows["_file"].slice(row, 1), &rows["_pos"].slice(row, 1)).unwrap(), 0);
    }
    let [low, high] = [ids.start(), ids.end()].map(|&id| Included(Value::Int(id.into())));
    Change::Rows {
        command: Command::Delete,
        deleted: deletes.finish(),
        added,
        read: Condition::Test(0, Test::Range(low, high)),
    }
}

pub fn compaction(tx: &Transaction) -> Change {
    let rewrite = tx.choose_files(&ALL, false).unwrap();
    let files = tx.rewrite(&rewrite).unwrap();
    Change::Rewrite(rewrite, files)
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it should have failed");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

impl Lake {
    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let catalog =
            connect(WAREHOUSE_CATALOG, &warehouse(folder.path().to_str().unwrap()), &Default::default()).unwrap();
        let target = Target { catalog, namespace: vec!["default".into()], name: "t".into() };
        let (parquet, context) = (Arc::new(nilas_parquet::Parquet), Arc::new(Context::default()));
        Self {
            folder,
            target,
            resources: Resources { parquet, context, threads: 2, spill_folder: None, cancel: Arc::default() },
        }
    }

    pub fn new(definition: &Definition) -> Self {
        let lake = Self::empty();
        lake.create(definition, false).unwrap().commit(Change::Append(Files::default())).unwrap();
        lake
    }

    pub fn create(&self, definition: &Definition, replace: bool) -> Result<Transaction> {
        Transaction::create(self.target.clone(), self.resources.clone(), definition, replace)
    }

    pub fn on(&self, branch: &str) -> Result<Transaction> {
        Transaction::open(self.target.clone(), self.resources.clone(), Some(branch)).map(Option::unwrap)
    }

    pub fn begin(&self) -> Transaction {
        self.on("main").unwrap()
    }

    pub fn run(&self, change: impl FnOnce(&Transaction) -> Change) -> Committed {
        let tx = self.begin();
        let change = change(&tx);
        tx.commit(change).unwrap()
    }

    pub fn append(&self, batch: &RecordBatch) -> i64 {
        self.run(|tx| Change::Append(files(tx, batch))).snapshot_id.unwrap()
    }

    pub fn insert(&self, ids: impl IntoIterator<Item = i64>) -> i64 {
        self.append(&batch(ids, "new"))
    }

    pub fn delete(&self, ids: RangeInclusive<i64>) -> Committed {
        self.run(|tx| deletion(tx, ids))
    }

    pub fn alter(&self, change: Alteration) -> Result<()> {
        self.begin().alter(&[change])
    }

    pub fn read(&self, hidden: &[Hidden]) -> RecordBatch {
        read(self.begin().table(), hidden)
    }

    pub fn ids(&self) -> Vec<i64> {
        sorted(longs(&self.read(&[]), "id"))
    }

    /// The live data files and the live deletes.
    pub fn entries(&self) -> [Vec<ContentFile>; 2] {
        let inventory = self.begin().table().inventory(&ALL, &self.resources.context).unwrap();
        [inventory.data_files(), inventory.delete_files()]
            .map(|files| files.unwrap().iter().map(|file| file.entry().unwrap()).collect())
    }

    pub fn metadata_file(&self) -> String {
        self.target.catalog.load(&self.target.namespace, "t").unwrap().unwrap().metadata_location
    }

    pub fn metadata(&self) -> Json {
        serde_json::from_slice(&std::fs::read(self.metadata_file()).unwrap()).unwrap()
    }

    pub fn edit_metadata(&self, edit: impl FnOnce(&mut Json)) {
        let mut json = self.metadata();
        edit(&mut json);
        std::fs::write(self.metadata_file(), json.to_string()).unwrap();
    }

    pub fn snapshot(&self) -> Json {
        self.metadata()["snapshots"].as_array().unwrap().last().unwrap().clone()
    }

    /// Every file of the table but its metadata JSON.
    pub fn on_disk(&self) -> BTreeSet<PathBuf> {
        let list = |name| std::fs::read_dir(self.folder.path().join("default/t").join(name)).into_iter().flatten();
        let all = list("data").chain(list("metadata")).map(|entry| entry.unwrap().path());
        all.filter(|path| path.extension().is_none_or(|end| end != "json")).collect()
    }

    /// Every file that a snapshot reaches, as the `iceberg` crate reads the table.
    pub fn reachable(&self) -> BTreeSet<PathBuf> {
        let (json, mut reached) = (self.metadata(), BTreeSet::new());
        let metadata: TableMetadata = serde_json::from_value(json.clone()).unwrap();
        for snapshot in json["snapshots"].as_array().unwrap() {
            let list = Path::new(snapshot["manifest-list"].as_str().unwrap());
            reached.insert(list.to_owned());
            let list =
                ManifestList::parse_with_version(&std::fs::read(list).unwrap(), metadata.format_version()).unwrap();
            for listed in list.entries() {
                if reached.insert(listed.manifest_path.clone().into()) {
                    let bytes = std::fs::read(&listed.manifest_path).unwrap();
                    assert_eq!(bytes.len() as i64, listed.manifest_length);
                    let manifest = Manifest::parse_avro(&bytes).unwrap();
                    reached.extend(
                        manifest
                            .entries()
                            .iter()
                            .filter(|entry| entry.is_alive())
                            .map(|entry| entry.file_path().into()),
                    );
                }
            }
        }
        reached
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(self.on_disk(), self.reachable());
    }

    /// Commits an equality delete of these ids, as a streaming writer would. Its file is first written as data.
    pub fn delete_by_key(&self, ids: impl IntoIterator<Item = i64>) {
        self.insert(ids);
        let list = self.snapshot()["manifest-list"].as_str().unwrap().to_owned();
        edit_avro(&list, |records| {
            let listed = records.last_mut().unwrap();
            let Avro::String(path) = &listed[0].1 else { panic!("no path") };
            let length = edit_avro(path, |entries| {
                let Avro::Record(file) = &mut entries[0].last_mut().unwrap().1 else { panic!("no file") };
                set(file, "content", Avro::Int(2));
                set(file, "equality_ids", Avro::Union(1, Box::new(Avro::Array(vec![Avro::Int(1)]))));
            });
            set(listed, "content", Avro::Int(1));
            set(listed, "manifest_length", Avro::Long(length));
        });
        self.edit_metadata(|json| {
            json["snapshots"].as_array_mut().unwrap().last_mut().unwrap()["summary"] =
                serde_json::json!({"operation": "delete"});
        });
    }
}

type Avro = apache_avro::types::Value;

fn set(record: &mut [(String, Avro)], name: &str, value: Avro) {
    record.iter_mut().find(|(known, _)| known == name).unwrap().1 = value;
}

/// Rewrites the records of an Avro file under the header that it has, and returns its new length.
fn edit_avro(path: &str, edit: impl FnOnce(&mut Vec<Vec<(String, Avro)>>)) -> i64 {
    let bytes = std::fs::read(path).unwrap();
    let reader = apache_avro::Reader::new(bytes.as_slice()).unwrap();
    let schema = reader.writer_schema().clone();
    let mut records = Vec::from_iter(
        reader.map(|record| if let Ok(Avro::Record(fields)) = record { fields } else { panic!("no record") }),
    );
    edit(&mut records);
    let marker = *bytes.last_chunk::<16>().unwrap();
    let header = bytes[..bytes.windows(16).position(|window| window == marker).unwrap() + 16].to_vec();
    let codec = apache_avro::Codec::Deflate(Default::default());
    let mut writer = apache_avro::Writer::append_to_with_codec(&schema, header, codec, marker);
    writer.extend(records.into_iter().map(Avro::Record)).unwrap();
    let bytes = writer.into_inner().unwrap();
    std::fs::write(path, &bytes).unwrap();
    bytes.len() as i64
}
