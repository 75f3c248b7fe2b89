//! Turns a statement's files and positions into a snapshot, and commits it.
//!
//! `delta` works out, once, which files come and go. Then `retry` tries until the catalog takes it: each attempt
//! `validate`s the delta against what other writers did meanwhile, and builds a `snapshot` on the newest one.

mod dead;
mod delta;
mod retry;
mod snapshot;
mod summary;
mod validate;

use nilas_iceberg::inventory::{Content, ContentFile};
use nilas_scan::Condition;

pub(crate) use self::delta::Delta;
use crate::{Files, Positions, Result, Rewrite, Transaction};

/// The statements that change rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// `DELETE`.
    Delete,
    /// `UPDATE`.
    Update,
    /// `MERGE`.
    Merge,
}

impl Command {
    /// As table properties spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Update => "update",
            Self::Merge => "merge",
        }
    }
}

/// What a statement did.
pub enum Change {
    /// It added rows, whatever the table held.
    Append(Files),
    /// It deleted rows, and may have added others. The table's properties say whether their files are rewritten.
    Rows {
        /// Whose properties count.
        command: Command,
        /// The rows that go.
        deleted: Positions,
        /// The rows that come.
        added: Files,
        /// It holds for every row of the table that the statement depended on, the deleted ones among them.
        read: Condition,
    },
    /// It replaced every row.
    Overwrite(Files),
    /// It replaced the partitions that it has rows for.
    OverwritePartitions(Files),
    /// It copied the live rows of some files.
    Rewrite(Rewrite, Files),
}

/// What a commit did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the counts say what they are")]
pub struct Committed {
    /// The new snapshot, unless there was nothing to change.
    pub snapshot_id: Option<i64>,
    pub added_data_files: u64,
    pub removed_data_files: u64,
    pub added_delete_files: u64,
    pub removed_delete_files: u64,
    /// The rows in the added data files.
    pub added_rows: u64,
}

impl Transaction {
    /// Commits, atomically and durably. After any error but one of kind `Unknown`, the transaction's files are removed.
    pub fn commit(self, change: Change) -> Result<Committed> {
        let delta = match change {
            Change::Append(files) => Delta::append(files),
            Change::Rows { command, deleted, added, read } => self.row_delta(command, deleted, added, read)?,
            Change::Overwrite(files) => self.overwrite(files, false)?,
            Change::OverwritePartitions(files) => self.overwrite(files, true)?,
            Change::Rewrite(rewrite, files) => self.replacement(rewrite, files)?,
        };
        self.commit_delta(&delta)
    }

    pub(crate) fn commit_delta(&self, delta: &Delta) -> Result<Committed> {
        if delta.added.is_empty() && delta.removed.is_empty() && delta.dead.is_empty() {
            return self.retry(|_, _| Ok(Committed::default()));
        }
        self.retry(|head, next| {
            let inventory = head.inventory(&self.workspace)?;
            self.validate(delta, head, &inventory)?;
            let (id, removed) = self.add_snapshot(delta, &inventory, next)?;
            let count = |files: &[ContentFile], data: bool| {
                files.iter().filter(|file| (file.content == Content::Data) == data).count() as u64
            };
            Ok(Committed {
                snapshot_id: Some(id),
                added_data_files: count(&delta.added, true),
                removed_data_files: count(&removed, true),
                added_delete_files: count(&delta.added, false),
                removed_delete_files: count(&removed, false),
                added_rows: delta.added.iter().filter(|file| file.content == Content::Data).map(|file| file.rows).sum(),
            })
        })
    }
}
