//! The files that a statement adds and removes, and what must still hold when they are committed.

use std::collections::{HashMap, HashSet};

use nilas_iceberg::inventory::{Content, ContentFile, Inventory, ListedFile};
use nilas_scan::Condition;
use roaring::RoaringTreemap;

use super::dead::dead_deletes;
use super::validate::Guard;
use crate::settings::Settings;
use crate::workspace::in_parallel;
use crate::{Command, Error, Files, Positions, Result, Rewrite, Transaction, Transform, deletes};

pub(crate) struct Delta {
    /// What the snapshot's summary calls it.
    pub(crate) operation: &'static str,
    pub(crate) added: Vec<ContentFile>,
    /// The files that go. It is a conflict if one has gone already.
    pub(crate) removed: Vec<ListedFile>,
    /// The delete files that no longer apply. Another writer may have removed them.
    pub(crate) dead: Vec<ListedFile>,
    /// The data files that stay, and get deletes.
    pub(crate) struck: Vec<ListedFile>,
    pub(super) guard: Guard,
}

impl Delta {
    pub(super) fn append(files: Files) -> Self {
        Self { added: files.0, ..Self::new("append", Guard::Nothing) }
    }

    fn new(operation: &'static str, guard: Guard) -> Self {
        Self { operation, added: Vec::new(), removed: Vec::new(), dead: Vec::new(), struck: Vec::new(), guard }
    }

    /// Removes the deletes that name a data file which goes or gets new ones.
    fn drop_named_deletes(&mut self, inventory: &Inventory) -> Result<()> {
        let paths: HashSet<_> = self.removed.iter().chain(&self.struck).map(ListedFile::path).collect();
        let mut named = if paths.is_empty() { Vec::new() } else { inventory.delete_files()? };
        named.retain(|delete| delete.referenced_file().is_some_and(|path| paths.contains(path)));
        self.removed.extend(named);
        Ok(())
    }
}

impl Transaction {
    pub(super) fn row_delta(
        &self,
        command: Command,
        deleted: Positions,
        added: Files,
        read: Condition,
    ) -> Result<Delta> {
        let settings = Settings(&self.base.document);
        let (copies, serializable) = (settings.copies_on_write(command)?, settings.is_serializable(command)?);
        let inventory = self.base.table.inventory(&read, self.workspace.context())?;
        let mut files = if deleted.0.is_empty() { Vec::new() } else { inventory.data_files()? };
        files.retain(|file| deleted.0.contains_key(file.path()));
        if files.iter().map(ListedFile::path).collect::<HashSet<_>>().len() != deleted.0.len() {
            return Err(Error::internal("rows were deleted from a file that the statement did not read"));
        }
        let struck = in_parallel(files, self.workspace.resources.threads, |file| {
            let own = &deleted.0[file.path()];
            match own.max() < Some(file.rows()?) {
                true => Ok((deletes::earlier(&file)? | own, file)),
                false => Err(Error::internal("a deleted row lies beyond the end of its file")),
            }
        })?;
        let mut delta = Delta { added: added.0, ..Delta::new("overwrite", Guard::Rows { read, serializable, copies }) };
        self.strike(&mut delta, struck, copies)?;
        delta.drop_named_deletes(&inventory)?;
        if delta.added.iter().all(|file| file.content != Content::Data) {
            delta.operation = "delete";
        } else if deleted.0.is_empty() {
            delta.operation = "append";
        }
        Ok(delta)
    }

    /// Replaces all equality deletes by the positions in `struck`, which are all the deleted ones of their files.
    pub(crate) fn conversion(&self, inventory: &Inventory, struck: Vec<(RoaringTreemap, ListedFile)>) -> Result<Delta> {
        let mut delta = Delta::new("replace", Guard::Positions);
        self.strike(&mut delta, struck, false)?;
        // Other engines' compactions look for new position deletes in no `replace`, and would bring the rows back.
        if !delta.struck.is_empty() {
            delta.operation = "delete";
        }
        delta.drop_named_deletes(inventory)?;
        delta.dead = inventory.delete_files()?;
        delta.dead.retain(|delete| delete.content() == Content::EqualityDeletes);
        Ok(delta)
    }

    /// Deletes rows by position. A file without others goes, and with `copies` so does any, for a copy of the rest.
    fn strike(&self, delta: &mut Delta, struck: Vec<(RoaringTreemap, ListedFile)>, copies: bool) -> Result<()> {
        let mut partly = Vec::new();
        for (bitmap, file) in struck {
            let is_whole = bitmap.len() == file.rows()?;
            if is_whole || copies { &mut delta.removed } else { &mut delta.struck }.push(file.clone());
            partly.extend((!is_whole).then_some((file, bitmap)));
        }
        if copies {
            let jobs = partly.into_iter().map(|(file, bitmap)| vec![(file, Some(bitmap))]);
            delta.added.extend(self.copy(jobs.collect())?.0);
        } else {
            // A table may list a file twice, but must not have two vectors for it.
            let mut seen = HashSet::new();
            partly.retain(|(file, _)| seen.insert(file.path().to_owned()));
            delta.added.extend(deletes::write(&self.base.document, &self.workspace, partly)?);
        }
        Ok(())
    }

    pub(super) fn overwrite(&self, files: Files, only_partitions: bool) -> Result<Delta> {
        let (table, inventory) = (&self.base.document, self.base.inventory(&self.workspace)?);
        let mut delta = Delta::new(if files.0.is_empty() { "delete" } else { "overwrite" }, Guard::Table);
        if only_partitions && files.0.is_empty() {
            return Ok(delta);
        }
        let mut live = inventory.data_files()?;
        if only_partitions && table.derived(table.spec()).iter().any(|field| field.transform != Transform::Void) {
            if live.iter().any(|file| file.partition().spec != table.spec_id()) {
                let why = "some files are partitioned in an earlier way, so their rows would stay; run OPTIMIZE first";
                return Err(Error::invalid(format!("cannot overwrite partitions: {why}")));
            }
            let partitions: HashSet<_> = files.0.iter().map(|file| file.partition.clone()).collect();
            delta.removed = live.extract_if(.., |file| partitions.contains(file.partition())).collect();
            delta.guard = Guard::Partitions(partitions);
        } else {
            delta.removed = std::mem::take(&mut live);
        }
        Ok(Delta { added: files.0, dead: dead_deletes(&inventory, &live)?, ..delta })
    }

    pub(super) fn replacement(&self, rewrite: Rewrite, files: Files) -> Result<Delta> {
        let (table, inventory) = (&self.base.document, self.base.inventory(&self.workspace)?);
        let removed: Vec<_> = rewrite.groups.into_iter().flatten().collect();
        let paths: HashMap<_, _> = removed.iter().map(|file| (file.path(), file.partition().spec)).collect();
        let mut live = inventory.data_files()?;
        live.retain(|file| !paths.contains_key(file.path()));
        let guard = Guard::Compaction { moves_rows: paths.values().any(|&spec| spec != table.spec_id()) };
        // With the sequence number of what was read, the copies stay subject to equality deletes that come meanwhile.
        let read = table.head(&self.branch).and_then(|id| table.snapshot(id));
        let sequence = read.map(|read| read["sequence-number"].as_i64().unwrap_or(0)).filter(|_| table.version() > 1);
        let added = files.0.into_iter().map(|file| ContentFile { sequence, ..file }).collect();
        Ok(Delta { added, removed, dead: dead_deletes(&inventory, &live)?, ..Delta::new("replace", guard) })
    }
}
