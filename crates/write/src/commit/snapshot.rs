//! Builds a snapshot: its new manifests, its list, and its entry in the metadata.
//!
//! A manifest that loses no file is listed again as it is, until there are so many small ones that they are merged.

use std::collections::{BTreeMap, HashSet};

use nilas_iceberg::inventory::{Content, ContentFile, Inventory, ListedFile, ManifestFile};
use serde_json::json;

use super::{Delta, summary};
use crate::manifest::{Stamp, Status, write_list, write_manifest};
use crate::metadata::Document;
use crate::settings::{Merging, Settings};
use crate::workspace::{WAITING_THREADS, in_parallel};
use crate::{Error, ErrorKind, Result, Transaction};

/// New files beyond so many go into a further manifest.
const ENTRIES_PER_MANIFEST: usize = 20_000;

/// Files that can share a manifest: whether they are deletes, and their spec.
type Kind = (bool, i32);

/// What tells a file from every other.
type Key<'a> = (&'a str, Option<i64>);

impl Transaction {
    /// Adds the snapshot to `next`. It returns its id, and the entries of the files that it removes.
    pub(super) fn add_snapshot(
        &self,
        delta: &Delta,
        parent: &Inventory,
        next: &mut Document,
    ) -> Result<(i64, Vec<ContentFile>)> {
        let sequence = if next.version() == 1 { 0 } else { next.number("last-sequence-number").saturating_add(1) };
        let stamp = Stamp { snapshot_id: rand::random_range(1..i64::MAX), sequence };
        let going: HashSet<_> = delta.removed.iter().chain(&delta.dead).map(ListedFile::key).collect();
        let (table, losing) = (&*next, losing(delta, parent, &going)?);
        let runs = runs(parent.manifests(), &losing, &Settings(table).merging()?);
        let (mut manifests, mut removed) = (Vec::new(), Vec::new());
        let carried = in_parallel(runs, self.workspace.resources.threads, |run| {
            let kept = || Ok((run.iter().map(|&at| parent.manifests()[at].clone()).collect(), Vec::new()));
            let must = run.iter().any(|at| losing.contains(at) || parent.manifests()[*at].is_partial);
            if !must && run.len() == 1 {
                return kept();
            }
            match self.relist(table, stamp, &parent.files_in(&run)?, &going) {
                Err(error) if !must && error.kind() == ErrorKind::Unsupported => kept(),
                relisted => relisted,
            }
        })?;
        for (listed, gone) in carried {
            manifests.extend(listed);
            removed.extend(gone);
        }
        let found: HashSet<_> =
            removed.iter().map(|file: &ContentFile| (file.path.as_str(), file.content_offset)).collect();
        if delta.removed.iter().any(|file| !found.contains(&file.key())) {
            return Err(Error::conflict("removed or rewrote a file that the statement changes"));
        }
        manifests.extend(self.write_manifests(
            table,
            stamp,
            delta.added.iter().map(|file| (Status::Added, file.clone())),
        )?);

        let (parent_id, first_row_id) = (table.head(&self.branch), table.number("next-row-id"));
        let mut added_rows = 0i64;
        let unnumbered = |manifest: &&mut ManifestFile| !manifest.holds_deletes && manifest.first_row_id.is_none();
        for manifest in manifests.iter_mut().filter(unnumbered).filter(|_| table.version() >= 3) {
            manifest.first_row_id = Some(first_row_id.saturating_add(added_rows));
            added_rows = added_rows.saturating_add_unsigned(manifest.rows[0].saturating_add(manifest.rows[1]));
        }
        let previous = parent_id.and_then(|id| table.snapshot(id)).map(|parent| &parent["summary"]);
        let mut snapshot = json!({
            "snapshot-id": stamp.snapshot_id,
            "timestamp-ms": table.time(),
            "schema-id": table.number("current-schema-id"),
            "manifest-list": write_list(table, &self.workspace, stamp, parent_id, &manifests)?,
            "summary": summary::of(delta, &removed, &manifests, previous),
        });
        let since = |version, value| (table.version() >= version).then_some(value);
        let numbers = [
            ("parent-snapshot-id", parent_id),
            ("sequence-number", since(2, sequence)),
            ("first-row-id", since(3, first_row_id)),
            ("added-rows", since(3, added_rows)),
        ];
        numbers
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .for_each(|(key, value)| snapshot[key] = value.into());
        next.require("current-schema-id", "current-schema-id");
        next.add_snapshot(&self.branch, stamp.snapshot_id, snapshot);
        Ok((stamp.snapshot_id, removed))
    }

    /// Lists `files` anew. It returns the manifests, and the entries of those that are `going`.
    fn relist(
        &self,
        table: &Document,
        stamp: Stamp,
        files: &[ListedFile],
        going: &HashSet<Key>,
    ) -> Result<(Vec<ManifestFile>, Vec<ContentFile>)> {
        let status = |file: &ListedFile| if going.contains(&file.key()) { Status::Deleted } else { Status::Existing };
        let entries = files.iter().map(|file| Ok((status(file), file.entry()?))).collect::<Result<Vec<_>>>()?;
        let gone =
            entries.iter().filter(|(status, _)| *status == Status::Deleted).map(|(_, file)| file.clone()).collect();
        Ok((self.write_manifests(table, stamp, entries.into_iter())?, gone))
    }

    fn write_manifests(
        &self,
        table: &Document,
        stamp: Stamp,
        entries: impl Iterator<Item = (Status, ContentFile)>,
    ) -> Result<Vec<ManifestFile>> {
        let mut kinds = BTreeMap::<Kind, Vec<_>>::new();
        entries.for_each(|entry| {
            kinds.entry((entry.1.content != Content::Data, entry.1.partition.spec)).or_default().push(entry)
        });
        let parts = kinds.values().flat_map(|entries| entries.chunks(ENTRIES_PER_MANIFEST)).collect();
        in_parallel(parts, WAITING_THREADS, |entries| write_manifest(table, &self.workspace, stamp, entries))
    }
}

/// The places of the manifests that list a file which goes.
fn losing(delta: &Delta, parent: &Inventory, going: &HashSet<Key>) -> Result<HashSet<usize>> {
    let mut known: HashSet<_> = delta.removed.iter().chain(&delta.dead).map(ListedFile::manifest).collect();
    let (mut losing, others): (Vec<_>, Vec<_>) =
        (0..parent.manifests().len()).partition(|&at| known.remove(&*parent.manifests()[at].path));
    // Another writer has moved some of them to other manifests.
    if !known.is_empty() {
        let files = parent.files_in(&others)?;
        let moved: HashSet<_> =
            files.iter().filter(|file| going.contains(&file.key())).map(ListedFile::manifest).collect();
        losing.extend(others.into_iter().filter(|&at| moved.contains(&*parent.manifests()[at].path)));
    }
    Ok(losing.into_iter().collect())
}

/// The places of the manifests with live files, in runs that each become one. A run stands where its first did.
fn runs(manifests: &[ManifestFile], losing: &HashSet<usize>, merging: &Merging) -> Vec<Vec<usize>> {
    let kind = |manifest: &ManifestFile| (manifest.holds_deletes, manifest.spec_id);
    let is_small = |manifest: &ManifestFile| {
        manifest.length < merging.target_bytes / 2
            && manifest.files[0].saturating_add(manifest.files[1]) < ENTRIES_PER_MANIFEST as u64 / 2
    };
    let live =
        || manifests.iter().enumerate().filter(|(_, manifest)| manifest.is_partial || manifest.files[..2] != [0, 0]);
    let mut small = BTreeMap::<Kind, usize>::new();
    live()
        .filter(|(_, manifest)| is_small(manifest))
        .for_each(|(_, manifest)| *small.entry(kind(manifest)).or_default() += 1);
    let (mut runs, mut open) = (Vec::<Vec<usize>>::new(), BTreeMap::<Kind, (usize, u64)>::new());
    for (at, manifest) in live() {
        let merges = losing.contains(&at) || is_small(manifest) && small[&kind(manifest)] + 1 >= merging.min_count;
        match open.get_mut(&kind(manifest)) {
            Some((run, bytes)) if merges && bytes.saturating_add(manifest.length) <= merging.target_bytes => {
                *bytes += manifest.length;
                runs[*run].push(at);
            }
            _ => {
                open.extend(merges.then_some((kind(manifest), (runs.len(), manifest.length))));
                runs.push(vec![at]);
            }
        }
    }
    runs
}
