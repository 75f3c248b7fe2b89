//! Decides whether a statement would have done the same had it begun after the writers that beat it.
//!
//! What cannot be proven harmless is a conflict.

use std::collections::HashSet;
use std::sync::Arc;

use nilas_iceberg::ChangedRows;
use nilas_iceberg::inventory::{Content, Inventory, ListedFile, PartitionKey};
use nilas_scan::{Condition, Table};

use super::Delta;
use crate::transaction::Loaded;
use crate::{Error, Result, Transaction};

/// What a statement depended on. Each but the first also depends on the files that it removes or deletes from.
pub(super) enum Guard {
    Nothing,
    Positions,
    /// No row that passes `read` has gone, and if it is `serializable`, none has come.
    Rows {
        read: Condition,
        serializable: bool,
        copies: bool,
    },
    Compaction {
        moves_rows: bool,
    },
    Partitions(HashSet<Arc<PartitionKey>>),
    Table,
}

impl Transaction {
    /// `now` is the inventory of `head`.
    pub(super) fn validate(&self, delta: &Delta, head: &Loaded, now: &Inventory) -> Result<()> {
        let (old, new) = (&self.base.document, &head.document);
        if old.schema() != new.schema() || old.version() != new.version() {
            return Err(Error::conflict("changed the table's columns or its format version"));
        }
        let start = old.head(&self.branch);
        if matches!(delta.guard, Guard::Nothing) || start == new.head(&self.branch) {
            return Ok(());
        }
        if matches!(delta.guard, Guard::Table) {
            return Err(Error::conflict("changed the table"));
        }
        if start.is_some() && !new.ancestry(&self.branch).iter().any(|(id, _)| Some(*id) == start) {
            return Err(Error::conflict("rolled back, replaced or expired the snapshot that the statement read"));
        }
        let before = self.base.inventory(&self.workspace)?;
        let (came, went) = (difference(now, &before)?, difference(&before, now)?);
        let own = || delta.removed.iter().chain(&delta.struck).filter(|file| file.content() == Content::Data);
        let paths: HashSet<_> = own().map(ListedFile::path).collect();
        let partitions: HashSet<_> = own().map(ListedFile::partition).collect();
        if went.iter().any(|file| paths.contains(file.path())) {
            return Err(Error::conflict("removed or rewrote a file that the statement changes"));
        }
        for file in &came {
            let is_near = partitions.contains(file.partition());
            let collides = match (file.content(), &delta.guard) {
                (Content::Data, Guard::Partitions(replaced)) => {
                    file.partition().spec != old.spec_id() || replaced.contains(file.partition())
                }
                (Content::PositionDeletes, _) => file.referenced_file().map_or(is_near, |path| paths.contains(path)),
                // The copies are newer than these deletes, and would bring their rows back.
                (Content::EqualityDeletes, Guard::Rows { copies: true, .. }) => {
                    is_near || file.is_unpartitioned() && !paths.is_empty()
                }
                (Content::EqualityDeletes, Guard::Compaction { moves_rows }) => *moves_rows && !file.is_unpartitioned(),
                _ => false,
            };
            if collides {
                return Err(Error::conflict("changed rows in a file or a partition that the statement changes"));
            }
        }
        if let Guard::Rows { read, serializable, .. } = &delta.guard {
            let [left, entered] = head.table.changes_since(start, self.workspace.context())?;
            if self.may_pass(&left, read)? || *serializable && self.may_pass(&entered, read)? {
                return Err(Error::conflict("changed rows that the statement may have matched"));
            }
        }
        Ok(())
    }

    fn may_pass(&self, rows: &ChangedRows, condition: &Condition) -> Result<bool> {
        for group in rows.plan(&Arc::new(condition.clone()), self.workspace.context())? {
            if !group.files()?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The files of `one` snapshot that the `other` lacks. Only the manifests that they do not share are read.
fn difference(one: &Inventory, other: &Inventory) -> Result<Vec<ListedFile>> {
    let unshared = |one: &Inventory, other: &Inventory| {
        let shared: HashSet<_> = other.manifests().iter().map(|manifest| &manifest.path).collect();
        one.files_in(&Vec::from_iter(
            (0..one.manifests().len()).filter(|&at| !shared.contains(&one.manifests()[at].path)),
        ))
    };
    let (mut own, theirs) = (unshared(one, other)?, unshared(other, one)?);
    let theirs: HashSet<_> = theirs.iter().map(ListedFile::key).collect();
    own.retain(|file| !theirs.contains(&file.key()));
    Ok(own)
}
