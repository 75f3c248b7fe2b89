//! Expires snapshots, and then removes the files that only they could reach.
//!
//! What stays is worked out after the commit, from the table as it then is, so no other writer's files are at risk.

use std::collections::{HashMap, HashSet};

use nilas_iceberg::inventory::{Content, ListedFile};
use nilas_scan::{Condition, split_store};

use crate::metadata::{Document, MAIN, items, now_ms};
use crate::settings::Settings;
use crate::transaction::Loaded;
use crate::workspace::{WAITING_THREADS, in_parallel};
use crate::{Error, ErrorKind, RefKind, Result, Transaction};

/// Which snapshots are to go. A branch's own retention wins over this, and this over the table's properties.
#[derive(Clone, Debug, Default)]
pub struct Expiry {
    /// Those made before so many milliseconds after 1970.
    pub older_than_ms: Option<i64>,
    /// But not so many at the head of each branch.
    pub retain_last: Option<i64>,
    /// And these, whatever their age.
    pub snapshot_ids: Vec<i64>,
    /// Whether only to count.
    pub dry_run: bool,
}

/// How much an expiry removed, or would.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the counts say what they are")]
pub struct Expired {
    pub snapshots: u64,
    pub data_files: u64,
    pub position_delete_files: u64,
    pub equality_delete_files: u64,
    pub manifests: u64,
    pub manifest_lists: u64,
    pub statistics_files: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    File(Content),
    Manifest,
    List,
    Statistics,
}

/// Files by their store and path, since writers spell one place in several ways. Each has one of its spellings.
type Reached = HashMap<(String, String), (Kind, String)>;

impl Transaction {
    /// Expires snapshots, and branches and tags that are past their age.
    pub fn expire_snapshots(self, expiry: &Expiry) -> Result<Expired> {
        let plan = |head: &Loaded, next: &mut Document| {
            let expired = expire(next, expiry)?;
            let kept: HashSet<_> = next.snapshots().map(|(id, _)| id).collect();
            let mut files = Reached::new();
            // A manifest that stays is not read: none of its files can go.
            let staying = if expired.is_empty() { Reached::new() } else { self.reach(head, &kept, None, |_, _| {})? };
            self.reach(head, &expired, Some(&staying), |kind, path| {
                drop(files.insert(place(path), (kind, path.to_owned())))
            })?;
            Ok((expired.len() as u64, files))
        };
        let (snapshots, mut files, after) = if expiry.dry_run {
            let mut document = self.base.document.clone();
            let (snapshots, files) = plan(&self.base, &mut document)?;
            (snapshots, files, Ok(Loaded { document, table: self.table() }))
        } else {
            let (snapshots, files) = self.retry(plan)?;
            (snapshots, files, self.reload())
        };
        let late = |error: Error| match expiry.dry_run {
            true => error,
            false => Error::new(
                ErrorKind::Io,
                format!("the snapshots are expired, but not all their files are removed: {error}"),
            ),
        };
        if !files.is_empty() {
            let after = after.map_err(late)?;
            let kept = after.document.snapshots().map(|(id, _)| id).collect();
            self.reach(&after, &kept, Some(&Reached::new()), |_, path| drop(files.remove(&place(path))))
                .map_err(late)?;
        }
        if !expiry.dry_run {
            // One that cannot be removed must not keep the others.
            let removals =
                in_parallel(files.values().collect(), WAITING_THREADS, |(_, path)| Ok(self.storage().delete(path)))?;
            removals.into_iter().try_for_each(|removal| removal.map_err(|error| late(error.into())))?;
        }
        let count = |wanted| files.values().filter(|(kind, _)| *kind == wanted).count() as u64;
        Ok(Expired {
            snapshots,
            data_files: count(Kind::File(Content::Data)),
            position_delete_files: count(Kind::File(Content::PositionDeletes)),
            equality_delete_files: count(Kind::File(Content::EqualityDeletes)),
            manifests: count(Kind::Manifest),
            manifest_lists: count(Kind::List),
            statistics_files: count(Kind::Statistics),
        })
    }

    /// Shows `visit` what these snapshots reach, and returns their manifests. Without `except` no manifest is read,
    /// and with it all but those.
    fn reach(
        &self,
        table: &Loaded,
        ids: &HashSet<i64>,
        except: Option<&Reached>,
        mut visit: impl FnMut(Kind, &str),
    ) -> Result<Reached> {
        let (document, mut manifests) = (&table.document, Reached::new());
        let statistics = ["statistics", "partition-statistics"].into_iter().flat_map(|key| items(document.get(key)));
        for entry in statistics.filter(|entry| entry["snapshot-id"].as_i64().is_some_and(|id| ids.contains(&id))) {
            entry["statistics-path"].as_str().into_iter().for_each(|path| visit(Kind::Statistics, path));
        }
        for (id, snapshot) in document.snapshots().filter(|(id, _)| ids.contains(id)) {
            self.workspace.check_cancelled()?;
            snapshot["manifest-list"].as_str().into_iter().for_each(|path| visit(Kind::List, path));
            let inventory =
                table.table.on_snapshot(id)?.inventory(&Condition::And(Vec::new()), self.workspace.context())?;
            let mut unread = Vec::new();
            for (at, manifest) in inventory.manifests().iter().enumerate() {
                let key = place(&manifest.path);
                let is_wanted = except.is_some_and(|except| !except.contains_key(&key));
                if manifests.insert(key, (Kind::Manifest, String::new())).is_none() && is_wanted {
                    visit(Kind::Manifest, &manifest.path);
                    unread.push(at);
                }
            }
            for some in unread.chunks(WAITING_THREADS) {
                inventory
                    .files_in(some)?
                    .iter()
                    .for_each(|file: &ListedFile| visit(Kind::File(file.content()), file.path()));
            }
        }
        Ok(manifests)
    }
}

fn place(path: &str) -> (String, String) {
    let (store, rest) = split_store(path);
    (store.to_owned(), rest.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/"))
}

/// Removes from `table` what the specification's retention policy does not keep, and returns those snapshots.
fn expire(table: &mut Document, expiry: &Expiry) -> Result<HashSet<i64>> {
    if !Settings(table).gc_enabled()? {
        return Err(Error::invalid(
            "cannot expire snapshots: gc.enabled is false, so other tables may share the files",
        ));
    }
    if expiry.retain_last.is_some_and(|count| count < 1) {
        return Err(Error::invalid("retain_last must be at least 1"));
    }
    let ([max_age, min_count, max_ref_age], now) = (Settings(table).history()?, now_ms());
    let cutoff = expiry.older_than_ms.unwrap_or(now.saturating_sub(max_age));
    let time = |snapshot: &serde_json::Value| snapshot["timestamp-ms"].as_i64().unwrap_or(i64::MAX);
    let refs: Vec<_> = table.refs().map(|(name, reference)| (name.clone(), reference.clone())).collect();
    let (mut kept, mut on_a_branch) = (HashSet::new(), HashSet::new());
    table.require_ref(MAIN);
    for (name, reference) in refs {
        table.require_ref(&name);
        let Some(head) = table.head(&name) else { continue };
        let age = table.snapshot(head).map_or(0, |snapshot| now.saturating_sub(time(snapshot)));
        if name != MAIN && age > reference["max-ref-age-ms"].as_i64().unwrap_or(max_ref_age) {
            table.remove_ref(&name);
            continue;
        }
        if expiry.snapshot_ids.contains(&head) {
            return Err(Error::invalid(format!("cannot expire snapshot {head}: '{name}' still names it")));
        }
        kept.insert(head);
        if table.ref_kind(&name) == Some(RefKind::Branch) {
            let count = reference["min-snapshots-to-keep"].as_i64().or(expiry.retain_last).unwrap_or(min_count);
            let cutoff = reference["max-snapshot-age-ms"].as_i64().map_or(cutoff, |age| now.saturating_sub(age));
            let ancestry = table.ancestry(&name);
            let young = ancestry
                .iter()
                .zip(0..)
                .take_while(|((_, snapshot), depth)| *depth < count || time(snapshot) >= cutoff);
            kept.extend(young.map(|((id, _), _)| *id));
            on_a_branch.extend(ancestry.iter().map(|(id, _)| *id));
        }
    }
    let old = table
        .snapshots()
        .filter(|(id, snapshot)| !kept.contains(id) && (on_a_branch.contains(id) || time(snapshot) < cutoff));
    let named = expiry.snapshot_ids.iter().map(|&id| table.existing(id));
    let expired = old.map(|(id, _)| Ok(id)).chain(named).collect::<Result<_>>()?;
    table.remove_snapshots(&expired);
    Ok(expired)
}
