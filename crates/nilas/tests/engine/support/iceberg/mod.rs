//! An Iceberg writer made from the specification, which shares no code with the engine.
//!
//! It writes the layout that it is asked for and checks little, so that tests can make the legal
//! tables that libraries avoid, and the slightly wrong ones that real writers leave.

mod avro;
mod datum;
mod files;
mod manifests;
mod schema;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

pub use files::File;
use manifests::{Entry, Manifest, Status};
pub use schema::{defaulted, field, list_of, map_of, required, struct_of};
use serde_json::{Value, json};

use super::{Db, Folder};

const FIRST_COMMIT_MS: i64 = 1_750_000_000_000;

/// The id of the snapshot of a commit. Commits and sequence numbers count from 1.
pub fn snapshot_id(commit: i64) -> i64 {
    7000 + commit
}

#[derive(Clone)]
struct PartitionField {
    id: i32,
    name: String,
    transform: String,
    source: String,
    source_id: Value,
    /// The type of its values.
    kind: String,
}

/// A table in a temporary folder. A change to a public field holds for what is written after it.
pub struct Table {
    pub version: u8,
    /// What recorded paths start with.
    pub location: String,
    pub properties: Value,
    /// Whether snapshots list their manifests themselves, as version 1 allows.
    pub inline_manifests: bool,
    /// Whether manifests and their lists are compressed.
    pub deflate: bool,
    folder: Folder,
    schemas: Vec<Value>,
    specs: Vec<Vec<PartitionField>>,
    snapshots: Vec<Value>,
    manifests: Vec<Manifest>,
    next_row_id: i64,
    names_used: Cell<u32>,
}

impl Table {
    pub fn new(version: u8, fields: &[Value]) -> Self {
        Self::partitioned_by(version, fields, &[])
    }

    /// `spec` holds pairs of transform and column, such as `("bucket[4]", "id")`.
    pub fn partitioned_by(version: u8, fields: &[Value], spec: &[(&str, &str)]) -> Self {
        let folder = Folder::new();
        for name in ["data", "metadata"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        let mut table = Self {
            version,
            location: folder.path().to_str().unwrap().to_owned(),
            properties: json!({}),
            inline_manifests: false,
            deflate: false,
            folder,
            schemas: Vec::new(),
            specs: Vec::new(),
            snapshots: Vec::new(),
            manifests: Vec::new(),
            next_row_id: 0,
            names_used: Cell::new(0),
        };
        table.evolve(fields);
        table.repartition(spec);
        table
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Makes `fields` the current schema.
    pub fn evolve(&mut self, fields: &[Value]) {
        self.schemas.push(json!({"type": "struct", "schema-id": self.schemas.len(), "fields": fields}));
    }

    /// Makes `spec` the current partition spec.
    pub fn repartition(&mut self, spec: &[(&str, &str)]) {
        let mut next_id = self.last_partition_id();
        let parts = spec.iter().map(|&(transform, column)| {
            let source = schema::find(self.schema(), column);
            let same = |part: &&PartitionField| part.transform == transform && part.source_id == source["id"];
            let id = self.specs.iter().flatten().find(same).map(|part| part.id).unwrap_or_else(|| {
                next_id += 1;
                next_id
            });
            let kind = match schema::family(transform) {
                "identity" | "truncate" | "void" => source["type"].as_str().unwrap(),
                "day" => "date",
                _ => "int",
            };
            let (transform, source_id) = (transform.to_owned(), source["id"].clone());
            PartitionField {
                id,
                name: format!("p{id}"),
                transform,
                source: column.into(),
                source_id,
                kind: kind.into(),
            }
        });
        let parts = parts.collect();
        self.specs.push(parts);
    }

    /// Commits one data file.
    pub fn append(&mut self, columns: Value) -> File {
        let file = self.data(columns);
        self.commit([&file]);
        file
    }

    /// Commits one file of equality deletes, whose keys are all the columns given.
    pub fn delete_keys(&mut self, columns: Value) -> File {
        let file = self.equality_deletes(columns);
        self.commit([&file]);
        file
    }

    /// Commits a deletion vector in version 3, and a position delete file before it.
    pub fn delete_positions(&mut self, target: &File, positions: &[u64]) -> File {
        let file = match self.version {
            3 => self.vector(target, positions),
            _ => self.position_deletes(&[(target, positions)]),
        };
        self.commit([&file]);
        file
    }

    pub fn commit<'a>(&mut self, added: impl IntoIterator<Item = &'a File>) {
        self.replace([], added);
    }

    /// One snapshot. Manifests that lose a file are rewritten; the added files get one manifest
    /// for each spec and content.
    pub fn replace<'a>(
        &mut self,
        removed: impl IntoIterator<Item = &'a File>,
        added: impl IntoIterator<Item = &'a File>,
    ) {
        let commit = self.last_commit() + 1;
        let identity = |file: &File| (file.local.clone(), file.record["content_offset"].as_i64());
        let removed: Vec<_> = removed.into_iter().map(identity).collect();
        let goes = |entry: &Entry| removed.contains(&identity(&entry.file));

        let mut groups = BTreeMap::<_, Vec<Entry>>::new();
        for file in added {
            let entry = Entry { status: Status::Added, file: file.clone(), commit };
            groups.entry((file.record["content"] != 0, file.partition.0)).or_default().push(entry);
        }
        let appends = removed.is_empty() && groups.keys().all(|(deletes, _)| !deletes);
        let mut manifests: Vec<_> = groups.into_values().map(|entries| self.write_manifest(entries, commit)).collect();
        for mut manifest in std::mem::take(&mut self.manifests) {
            if manifest.live.iter().any(goes) {
                for entry in &mut manifest.live {
                    entry.status = if goes(entry) { Status::Deleted } else { Status::Existing };
                }
                manifests.push(self.write_manifest(manifest.live, commit));
            } else if !manifest.live.is_empty() {
                manifests.push(manifest);
            }
        }
        self.manifests = manifests;

        let mut snapshot = json!({
            "snapshot-id": snapshot_id(commit), "timestamp-ms": FIRST_COMMIT_MS + commit, "schema-id": self.schemas.len() - 1,
            "summary": {"operation": if appends { "append" } else { "overwrite" }},
        });
        if commit > 1 {
            snapshot["parent-snapshot-id"] = json!(snapshot_id(commit - 1));
        }
        if self.version >= 2 {
            snapshot["sequence-number"] = json!(commit);
        }
        if self.version >= 3 {
            let first = self.next_row_id;
            self.assign_row_ids();
            snapshot["first-row-id"] = json!(first);
            snapshot["added-rows"] = json!(self.next_row_id - first);
        }
        if self.inline_manifests {
            snapshot["manifests"] =
                self.manifests.iter().map(|listed| listed.listing["manifest_path"].clone()).collect();
        } else {
            snapshot["manifest-list"] = json!(self.write_manifest_list(commit));
        }
        self.snapshots.push(snapshot);
    }

    /// Gives ids to the manifests that have none, and notes what their files inherit, for a later rewrite.
    fn assign_row_ids(&mut self) {
        let is_new = |listing: &Value| listing["content"] == 0 && listing["first_row_id"].is_null();
        for manifest in self.manifests.iter_mut().filter(|manifest| is_new(&manifest.listing)) {
            manifest.listing["first_row_id"] = json!(self.next_row_id);
            for entry in manifest.live.iter_mut().filter(|entry| entry.file.record["first_row_id"].is_null()) {
                entry.file.record["first_row_id"] = json!(self.next_row_id);
                self.next_row_id += entry.rows();
            }
        }
    }

    pub fn last_commit(&self) -> i64 {
        self.snapshots.len() as i64
    }

    /// The table metadata, for a test to change before it is written.
    pub fn metadata(&self) -> Value {
        let (spec_id, head) =
            (self.specs.len() - 1, self.snapshots.last().map_or(json!(-1), |s| s["snapshot-id"].clone()));
        let mut metadata = json!({
            "format-version": self.version, "location": self.location, "properties": self.properties,
            "last-updated-ms": FIRST_COMMIT_MS + self.last_commit(), "last-column-id": schema::highest_id(&json!(self.schemas)),
            "current-snapshot-id": head, "snapshots": self.snapshots,
        });
        let specs = (0..=spec_id).map(|id| json!({"spec-id": id, "fields": self.spec_json(id)}));
        let mut more = match self.version {
            // Only what the first version requires.
            1 if spec_id == 0 => json!({"schema": self.schema(), "partition-spec": self.spec_json(0)}),
            _ => json!({
                "table-uuid": "5f0c6d1e-7b57-4a0b-9d3c-2f6e8a41c9b7", "last-sequence-number": self.last_commit(),
                "schemas": self.schemas, "current-schema-id": self.schemas.len() - 1,
                "partition-specs": Value::from_iter(specs), "default-spec-id": spec_id,
                "last-partition-id": self.last_partition_id(),
                "sort-orders": [{"order-id": 0, "fields": []}], "default-sort-order-id": 0,
            }),
        };
        if self.version >= 3 {
            more["next-row-id"] = json!(self.next_row_id);
        }
        metadata.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
        metadata
    }

    /// Writes a file in `metadata/`.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root().join("metadata").join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes `metadata` as the next version, and the hint to it.
    pub fn publish(&self, metadata: &Value) -> PathBuf {
        let number = self.next_number();
        self.put("version-hint.text", number.to_string());
        self.put(&format!("v{number}.metadata.json"), metadata.to_string())
    }

    /// Publishes the table as it stands, and binds it as `t`.
    pub fn db(&self) -> Db {
        self.db_with(|_| ())
    }

    /// As [`Table::db`], after a change to the metadata.
    pub fn db_with(&self, change: impl FnOnce(&mut Value)) -> Db {
        let mut metadata = self.metadata();
        change(&mut metadata);
        self.publish(&metadata);
        Db::of(self.root())
    }

    /// Where the current manifest list lies.
    pub fn manifest_list(&self) -> PathBuf {
        self.local(&self.snapshots.last().unwrap()["manifest-list"])
    }

    /// Where the current manifests lie, newest first.
    pub fn manifest_paths(&self) -> Vec<PathBuf> {
        self.manifests.iter().map(|manifest| self.local(&manifest.listing["manifest_path"])).collect()
    }

    /// The manifests' records, as the next manifest list will hold them.
    pub fn listings(&mut self) -> impl Iterator<Item = &mut Value> {
        self.manifests.iter_mut().map(|manifest| &mut manifest.listing)
    }

    fn schema(&self) -> &Value {
        self.schemas.last().unwrap()
    }

    fn spec_json(&self, id: usize) -> Value {
        let part = |part: &PartitionField| json!({"field-id": part.id, "name": part.name, "transform": part.transform, "source-id": part.source_id});
        self.specs[id].iter().map(part).collect()
    }

    fn last_partition_id(&self) -> i32 {
        self.specs.iter().flatten().map(|part| part.id).max().unwrap_or(999)
    }

    fn next_number(&self) -> u32 {
        self.names_used.replace(self.names_used.get() + 1) + 1
    }

    fn fresh_name(&self, stem: &str, extension: &str) -> String {
        format!("{stem}-{:04}.{extension}", self.next_number())
    }

    fn recorded(&self, name: &str) -> String {
        format!("{}/{name}", self.location)
    }

    fn local(&self, recorded: &Value) -> PathBuf {
        self.root().join(&recorded.as_str().unwrap()[self.location.len() + 1..])
    }
}
