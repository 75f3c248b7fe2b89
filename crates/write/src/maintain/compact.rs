//! Chooses the files that are worth rewriting, in groups that each make about one file of the target size.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nilas_iceberg::IcebergTable;
use nilas_iceberg::inventory::ListedFile;
use nilas_scan::Condition;

use crate::settings::Settings;
use crate::{Files, Result, Transaction};

/// Data files that are to be replaced by copies of their live rows.
pub struct Rewrite {
    pub(crate) groups: Vec<Vec<ListedFile>>,
    table: Arc<IcebergTable>,
}

impl Rewrite {
    /// Whether no file was chosen.
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// The table with only the chosen files.
    pub fn source(&self) -> Arc<IcebergTable> {
        Arc::new(self.table.only(self.groups.iter().flatten().map(|file| file.path().to_owned()).collect()))
    }
}

#[derive(Default)]
struct Group {
    files: Vec<ListedFile>,
    bytes: u64,
    /// Whether it is worth rewriting even if it has only one file.
    is_due: bool,
}

impl Transaction {
    /// Chooses among the files that may hold rows which pass `filter`: those with deletes or of an earlier partition
    /// spec, and small ones that share their partition. With `all` it takes every one.
    pub fn choose_files(&self, filter: &Condition, all: bool) -> Result<Rewrite> {
        let (table, context) = (&self.base.document, self.workspace.context());
        let target = Settings(table).target_file_bytes()?;
        let mut files = self.base.table.inventory(filter, context)?.data_files()?;
        // Oldest first, whichever end of the list their writers put them at.
        files.sort_by_key(|file| file.sequence().ok());
        let is_old = |file: &ListedFile| file.partition().spec != table.spec_id();
        // The rows of an old file may join any partition, so one writer must see all that is small.
        let regroups = files.iter().any(is_old);
        let (mut groups, mut open) = (Vec::<Group>::new(), HashMap::new());
        for file in &files {
            let is_due = all || is_old(file) || file.has_equality_deletes()? || file.has_position_deletes()?;
            if !is_due && file.bytes() >= target / 4 * 3 {
                continue;
            }
            let partition = Some(file.partition()).filter(|_| !regroups);
            let fits = |place: &usize| {
                regroups || groups[*place].bytes.saturating_add(file.bytes()) <= target.saturating_add(target / 8)
            };
            let place = open.get(&partition).copied().filter(fits).unwrap_or_else(|| {
                groups.push(Group::default());
                open.insert(partition, groups.len() - 1);
                groups.len() - 1
            });
            let group = &mut groups[place];
            (group.bytes, group.is_due) = (group.bytes.saturating_add(file.bytes()), group.is_due || is_due);
            group.files.push(file.clone());
        }
        let mut groups: Vec<_> =
            groups.into_iter().filter(|group| group.is_due || group.files.len() > 1).map(|group| group.files).collect();
        // A commit removes a path however often it is listed, so each of its entries must be copied.
        let chosen: HashSet<_> = groups.iter().flatten().map(|file| file.path().to_owned()).collect();
        let mut listed = self.base.inventory(&self.workspace)?.data_files()?;
        listed.retain(|file| chosen.contains(file.path()));
        if listed.len() != groups.iter().map(Vec::len).sum::<usize>() {
            groups = vec![listed];
        }
        Ok(Rewrite { groups, table: self.table() })
    }

    /// Copies the live rows of the chosen files.
    pub fn rewrite(&self, rewrite: &Rewrite) -> Result<Files> {
        self.copy(rewrite.groups.iter().map(|group| group.iter().map(|file| (file.clone(), None)).collect()).collect())
    }
}
