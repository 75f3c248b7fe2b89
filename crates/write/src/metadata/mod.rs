//! A table's metadata, edited as JSON so that whatever nilas does not know of survives.
//!
//! `document` holds it, and records each edit as the update that a REST catalog would make of it. `types`, `columns`,
//! `layout`, `properties` and `refs` are the edits of schemas, of partition specs and sort orders, of properties, and
//! of snapshots and their names. `mapping` follows the edits of a schema.

mod columns;
mod document;
mod layout;
mod mapping;
mod properties;
mod refs;
mod types;

use arrow::datatypes::Field;
use nilas_catalog::Properties;

pub(crate) use self::document::{Document, items, now_ms};
pub(crate) use self::layout::Derived;
pub(crate) use self::refs::MAIN;
pub use self::types::{DOC, ICEBERG_TYPE};
pub(crate) use self::types::{parts, primitive};
use crate::settings::Settings;
use crate::{Result, Transform};

/// Names from the top of the schema; `element`, `key` and `value` step into lists and maps. A name is matched exactly,
/// or else ignoring case if only one fits.
pub type ColumnPath = Vec<String>;

/// A table that is to be made.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// A field that is not nullable is required. See also [`DOC`] and [`ICEBERG_TYPE`].
    pub columns: Vec<Field>,
    /// Its partition spec.
    pub partitioning: Vec<PartitionField>,
    /// Its sort order.
    pub order: Vec<SortField>,
    /// Its properties. `format-version` is 2 unless it is among them.
    pub properties: Properties,
    /// Its folder, unless the catalog is to choose.
    pub location: Option<String>,
}

/// One field of a partition spec.
#[derive(Clone, Debug)]
pub struct PartitionField {
    /// Its source.
    pub column: ColumnPath,
    /// How its values are made from the source's.
    pub transform: Transform,
    /// Its name, unless that is to be made from the other two.
    pub name: Option<String>,
}

/// One key of a sort order.
#[derive(Clone, Debug)]
pub struct SortField {
    /// Its source.
    pub column: ColumnPath,
    /// How its values are made from the source's.
    pub transform: Transform,
    /// Whether the greatest come first.
    pub descending: bool,
    /// Whether NULLs come first.
    pub nulls_first: bool,
}

/// Where a field goes among its siblings.
#[derive(Clone, Debug)]
pub enum Place {
    /// Before all.
    First,
    /// After the one of this name.
    After(String),
    /// After all.
    Last,
}

/// The kinds of names for a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefKind {
    /// One that commits move.
    Branch,
    /// One that stays.
    Tag,
}

/// What to do if a branch or tag is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// Refuse.
    Fail,
    /// Leave it.
    Keep,
    /// Move it.
    Replace,
    /// Move it, and refuse if it is not there.
    MustReplace,
}

/// What expiry keeps of a branch or tag. What is not given stays as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    /// The age of its snapshot at which the name itself is removed.
    pub max_ref_age_ms: Option<i64>,
    /// The fewest snapshots of a branch.
    pub min_snapshots: Option<i64>,
    /// The greatest age of a branch's other snapshots.
    pub max_snapshot_age_ms: Option<i64>,
}

/// One change of `ALTER TABLE`.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields say what they are")]
pub enum Alteration {
    /// Adds an optional field to the table, or to the struct `parent`.
    AddColumn { parent: ColumnPath, column: Field, place: Place },
    /// Renames a field.
    RenameColumn { column: ColumnPath, name: String },
    /// Removes a field that nothing depends on.
    DropColumn { column: ColumnPath, if_exists: bool },
    /// Promotes a field to the type of `to`, where the specification allows it.
    WidenColumn { column: ColumnPath, to: Field },
    /// Allows NULL in a field.
    MakeOptional(ColumnPath),
    /// Sets a field's comment.
    CommentColumn { column: ColumnPath, comment: String },
    /// Moves a field among its siblings.
    MoveColumn { column: ColumnPath, place: Place },
    /// Partitions new files by one more field.
    AddPartitionField(PartitionField),
    /// Removes the partition field with this source and transform. An identity also matches a field's name.
    DropPartitionField(PartitionField),
    /// Sets the order of new files. With no keys they have none.
    SetOrder(Vec<SortField>),
    /// Sets properties. `format-version` upgrades the table.
    SetProperties(Properties),
    /// Removes properties.
    UnsetProperties(Vec<String>),
    /// Points a branch or tag at a snapshot, by default the current one.
    SetRef { name: String, kind: RefKind, snapshot_id: Option<i64>, if_exists: IfExists, retention: Retention },
    /// Removes a branch or tag.
    DropRef { name: String, kind: RefKind, if_exists: bool },
}

impl Document {
    /// Makes one change. `specs_in_use` gives the ids of the partition specs that live files have.
    pub(crate) fn alter(&mut self, change: &Alteration, specs_in_use: &dyn Fn() -> Result<Vec<i64>>) -> Result<()> {
        use Alteration::*;
        match change {
            AddColumn { parent, column, place } => self.add_column(parent, column, place),
            RenameColumn { column, name } => self.rename_column(column, name),
            DropColumn { column, if_exists: true } if self.find(column).is_err() => Ok(()),
            DropColumn { column, .. } => self.drop_column(column, &specs_in_use()?),
            WidenColumn { column, to } => self.widen_column(column, to),
            MakeOptional(column) => self.make_optional(column),
            CommentColumn { column, comment } => self.comment_column(column, comment),
            MoveColumn { column, place } => self.move_column(column, place),
            AddPartitionField(field) => self.add_partition_field(field),
            DropPartitionField(field) => self.drop_partition_field(field),
            SetOrder(keys) => self.set_order(keys),
            SetProperties(properties) => self.set_properties(properties).and_then(|()| Settings(self).check()),
            UnsetProperties(names) => self.unset_properties(names),
            SetRef { name, kind, snapshot_id, if_exists, retention } => {
                self.name_snapshot(name, *kind, *snapshot_id, *if_exists, retention)
            }
            DropRef { name, kind, if_exists } => self.drop_ref(name, *kind, *if_exists),
        }
    }

    /// Makes it the metadata of an empty table of this definition. Any history stays.
    pub(crate) fn define(&mut self, definition: &Definition) -> Result<()> {
        self.set_properties(&definition.properties)?;
        Settings(self).check()?;
        if let Some(location) = &definition.location {
            self.set_location(location);
        }
        self.set_columns(&definition.columns)?;
        self.set_partitioning(&definition.partitioning)?;
        self.set_order(&definition.order)?;
        self.remove_ref(MAIN);
        Ok(())
    }
}
