//! One change of one table, from loading it to the catalog's answer.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
use nilas_catalog::{Catalog, LoadedTable, NewTable};
use nilas_iceberg::IcebergTable;
use nilas_iceberg::inventory::{Inventory, metadata_text};
use nilas_scan::{Condition, Storage, Table};

use crate::metadata::{Document, MAIN, items};
use crate::rows::Layout;
use crate::settings::Settings;
use crate::workspace::Workspace;
use crate::{
    Alteration, Definition, DeleteWriter, Error, ErrorKind, RefKind, Resources, Result, RowOptions, RowWriter,
};

/// A table's name in a catalog.
#[derive(Clone, Debug)]
pub struct Target {
    /// The catalog.
    pub catalog: Arc<dyn Catalog>,
    /// The levels of its namespace.
    pub namespace: Vec<String>,
    /// Its own name.
    pub name: String,
}

/// One change of one table. Dropping it and its writers without a commit removes every file that it wrote.
pub struct Transaction {
    pub(crate) target: Target,
    pub(crate) workspace: Arc<Workspace>,
    pub(crate) branch: String,
    /// The version that the statement reads.
    pub(crate) base: Loaded,
    /// Whether it creates or replaces the table, so that `base` has edits of its own.
    pub(crate) defines: Option<Defines>,
    /// Whether the catalog made the table when it was asked for a place, so that a failure has to drop it.
    pub(crate) owns_table: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defines {
    New,
    NewOrReplaced,
}

/// One version of the table, as it is edited and as it is read.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) document: Document,
    /// At the transaction's branch.
    pub(crate) table: Arc<IcebergTable>,
}

impl Transaction {
    /// Loads a table, unless there is none. Snapshots go on `branch`, or else on `main`.
    pub fn open(target: Target, resources: Resources, branch: Option<&str>) -> Result<Option<Transaction>> {
        let Some(loaded) = target.catalog.load(&target.namespace, &target.name)? else { return Ok(None) };
        let (workspace, branch) =
            (Workspace::new(resources, loaded.storage.clone()), branch.unwrap_or(MAIN).to_owned());
        let base = Loaded::new(loaded, &workspace, &branch)?;
        Ok(Some(Self { target, workspace, branch, base, defines: None, owns_table: false.into() }))
    }

    /// Begins a table that appears at the commit. With `replace`, it takes the place and the history of any other.
    pub fn create(target: Target, resources: Resources, definition: &Definition, replace: bool) -> Result<Transaction> {
        let defines = Some(if replace { Defines::NewOrReplaced } else { Defines::New });
        if replace && let Some(mut existing) = Self::open(target.clone(), resources.clone(), None)? {
            existing.base.document.define(definition)?;
            existing.base.table = Arc::new(reread(&existing.base.document, &existing.workspace)?);
            existing.defines = defines;
            return Ok(existing);
        }
        let mut document = Document::blank(&definition.properties)?;
        document.define(definition)?;
        let mut properties = definition.properties.clone();
        properties.insert("format-version".to_owned(), document.version().to_string());
        let table = NewTable {
            location: definition.location.as_deref(),
            schema: document.schema(),
            partition_spec: Some(document.spec()).filter(|spec| !items(&spec["fields"]).is_empty()),
            sort_order: Some(document.order()).filter(|order| !items(&order["fields"]).is_empty()),
            properties: &properties,
        };
        let staged = target.catalog.stage(&target.namespace, &target.name, table).map_err(|error| {
            match target.catalog.load(&target.namespace, &target.name) {
                Ok(Some(_)) if error.kind() == nilas_catalog::ErrorKind::Refused => target.taken(replace),
                _ => error.into(),
            }
        })?;
        let workspace = Workspace::new(resources, staged.storage);
        document.set_location(&staged.location);
        let base = Loaded { table: Arc::new(reread(&document, &workspace)?), document };
        let owns_table = staged.base.is_some().into();
        let mut new = Self { target, workspace, branch: MAIN.to_owned(), base, defines, owns_table };
        if let Some(text) = &staged.metadata {
            new.base.document = Document::parse(text, staged.base)?;
            new.base.table = Arc::new(reread(&new.base.document, &new.workspace)?);
        }
        if new.base.document.base.is_none() {
            new.base.document.restate();
        }
        Ok(new)
    }

    /// The snapshot that the statement must read the table through.
    pub fn table(&self) -> Arc<IcebergTable> {
        self.base.table.clone()
    }

    /// The way to the table's files.
    pub fn storage(&self) -> &Storage {
        &self.workspace.context().storage
    }

    /// The table's columns, as they are read.
    pub fn schema(&self) -> &SchemaRef {
        self.base.table.schema()
    }

    /// An array of the one value that a column gets where a new row has none.
    pub fn default_value(&self, column: usize) -> Result<ArrayRef> {
        let field = &self.base.document.schema()["fields"][column];
        let value = self.base.table.literal(column, &field["write-default"]);
        value.ok_or_else(|| Error::damaged(format!("the default of the column {} is not of its type", field["name"])))
    }

    /// The transforms by which new rows are partitioned on a column.
    pub fn partitioning_of(&self, column: usize) -> Vec<crate::Transform> {
        let table = &self.base.document;
        let fields = table
            .derived(table.spec())
            .into_iter()
            .filter(|field| field.source.as_ref().and_then(|source| source.places.as_ref()?.first()) == Some(&column));
        fields.map(|field| field.transform).filter(|transform| *transform != crate::Transform::Void).collect()
    }

    /// Whether rows have lasting ids, as they do from version 3 on.
    pub fn has_lineage(&self) -> bool {
        self.base.document.version() >= 3
    }

    /// Begins to write new rows.
    pub fn rows(&self, options: RowOptions) -> Result<RowWriter> {
        Ok(RowWriter::new(Arc::new(Layout::new(&self.base.document, &self.workspace, options)?)))
    }

    /// Begins to collect deleted rows.
    pub fn deletes(&self) -> DeleteWriter {
        DeleteWriter::default()
    }

    /// Makes all of `changes`, or none. If another writer comes first, they are made of what it left.
    pub fn alter(self, changes: &[Alteration]) -> Result<()> {
        self.retry(|head, next| {
            let specs_in_use = || {
                let inventory = head.inventory(&self.workspace)?;
                let live = inventory
                    .manifests()
                    .iter()
                    .filter(|manifest| manifest.is_partial || manifest.files[..2] != [0, 0]);
                Ok(live.map(|manifest| manifest.spec_id.into()).collect())
            };
            changes.iter().try_for_each(|change| next.alter(change, &specs_in_use))
        })
    }

    /// Makes an ancestor of the current snapshot the current one, and returns the id of the one that was.
    pub fn rollback_to_snapshot(self, snapshot_id: i64) -> Result<i64> {
        self.retry(|_, next| next.roll_back(snapshot_id))
    }

    /// The table as it is now.
    pub(crate) fn reload(&self) -> Result<Loaded> {
        let loaded = self.target.catalog.load(&self.target.namespace, &self.target.name)?;
        let loaded = loaded.map(|loaded| Loaded::new(loaded, &self.workspace, &self.branch)).transpose()?;
        let uuid = self.base.document.get("table-uuid");
        let same = loaded.filter(|loaded| uuid.is_null() || loaded.document.get("table-uuid") == uuid);
        same.ok_or_else(|| Error::conflict("dropped the table"))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.owns_table.load(Relaxed) {
            // The statement's own error is the one to report.
            let _ = self.target.catalog.drop_table(&self.target.namespace, &self.target.name);
        }
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Transaction").field("table", &self.target.name).field("branch", &self.branch).finish()
    }
}

impl Target {
    /// The error for a name that another table has, or took meanwhile.
    pub(crate) fn taken(&self, may_replace: bool) -> Error {
        match may_replace {
            true => Error::conflict("created or changed the table"),
            false => Error::new(
                ErrorKind::Exists,
                format!("the table '{}.{}' already exists", self.namespace.join("."), self.name),
            ),
        }
    }
}

impl Loaded {
    fn new(loaded: LoadedTable, workspace: &Workspace, branch: &str) -> Result<Self> {
        let (location, context) = (loaded.metadata_location, workspace.context());
        let text = loaded.metadata.map_or_else(|| metadata_text(&location, context), Ok)?;
        let table = IcebergTable::from_catalog(&location, Some(&text), workspace.resources.parquet.clone(), context)?;
        let document = Document::parse(&text, Some(location))?;
        Settings(&document).refuse_encryption()?;
        let table = match (document.ref_kind(branch), document.head(branch)) {
            _ if branch == MAIN => table,
            (Some(RefKind::Branch), Some(id)) if document.snapshot(id).is_some() => table.on_snapshot(id)?,
            (Some(RefKind::Tag), _) => {
                return Err(Error::invalid(format!("'{branch}' is a tag, and cannot be written to")));
            }
            _ => return Err(Error::invalid(format!("the table has no branch named '{branch}'"))),
        };
        Ok(Self { document, table: Arc::new(table) })
    }

    pub(crate) fn inventory(&self, workspace: &Workspace) -> Result<Inventory> {
        Ok(self.table.inventory(&Condition::And(Vec::new()), workspace.context())?)
    }
}

/// The table that edited metadata describes.
fn reread(document: &Document, workspace: &Workspace) -> Result<IcebergTable> {
    read(&document.render().0, document.location(), workspace)
}

/// The table that `text` describes, which is in no file yet.
pub(crate) fn read(text: &str, location: &str, workspace: &Workspace) -> Result<IcebergTable> {
    Ok(IcebergTable::from_catalog(location, Some(text), workspace.resources.parquet.clone(), workspace.context())?)
}
