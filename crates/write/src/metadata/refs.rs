//! Edits of a table's snapshots, and of the branches and tags that name them.

use std::collections::{HashMap, HashSet};

pub(crate) use nilas_iceberg::MAIN;
use serde_json::{Value as Json, json};

use super::{Document, IfExists, RefKind, Retention, items};
use crate::{Error, Result};

const RETENTION: [&str; 3] = ["max-ref-age-ms", "min-snapshots-to-keep", "max-snapshot-age-ms"];

impl RefKind {
    fn name(self) -> &'static str {
        if self == Self::Branch { "branch" } else { "tag" }
    }
}

impl Document {
    pub(crate) fn refs(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.json["refs"].as_object().into_iter().flatten()
    }

    /// The snapshot that a branch or tag names.
    pub(crate) fn head(&self, name: &str) -> Option<i64> {
        self.json["refs"][name]["snapshot-id"].as_i64()
    }

    pub(crate) fn ref_kind(&self, name: &str) -> Option<RefKind> {
        let is_tag = self.json["refs"].get(name)?["type"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("tag"));
        Some(if is_tag { RefKind::Tag } else { RefKind::Branch })
    }

    pub(crate) fn snapshots(&self) -> impl Iterator<Item = (i64, &Json)> {
        items(&self.json["snapshots"]).iter().filter_map(|snapshot| Some((snapshot["snapshot-id"].as_i64()?, snapshot)))
    }

    pub(crate) fn snapshot(&self, id: i64) -> Option<&Json> {
        self.snapshots().find(|(known, _)| *known == id).map(|(_, snapshot)| snapshot)
    }

    /// The head of a branch, its parent, and so on for as long as they have not expired.
    pub(crate) fn ancestry(&self, branch: &str) -> Vec<(i64, &Json)> {
        let mut unseen: HashMap<_, _> = self.snapshots().collect();
        let first = self.head(branch).and_then(|id| unseen.remove_entry(&id));
        std::iter::successors(first, |(_, last)| unseen.remove_entry(&last["parent-snapshot-id"].as_i64()?)).collect()
    }

    /// Demands that a branch or tag is still where the base has it. It must come before any edit of it.
    pub(crate) fn require_ref(&mut self, name: &str) {
        if self.base.is_some() && !self.requirements.iter().any(|known| known["ref"] == name) {
            self.requirements
                .push(json!({"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": self.head(name)}));
        }
    }

    /// Adds a snapshot as the head of `branch`.
    pub(crate) fn add_snapshot(&mut self, branch: &str, id: i64, snapshot: Json) {
        if let Some(sequence) = snapshot["sequence-number"].as_i64() {
            self.json["last-sequence-number"] = sequence.into();
        }
        if let Some((first, rows)) = snapshot["first-row-id"].as_i64().zip(snapshot["added-rows"].as_i64()) {
            self.json["next-row-id"] = first.saturating_add(rows).into();
        }
        let time = snapshot["timestamp-ms"].as_i64().unwrap_or_else(|| self.time());
        self.updates.push(json!({"action": "add-snapshot", "snapshot": snapshot}));
        self.list("snapshots").push(snapshot);
        self.set_ref(branch, RefKind::Branch, id, [None; 3], time);
    }

    /// Makes an ancestor of the current snapshot the current one, and returns the one that was.
    pub(crate) fn roll_back(&mut self, id: i64) -> Result<i64> {
        self.existing(id)?;
        let ancestry = self.ancestry(MAIN);
        let current =
            ancestry.first().map(|(current, _)| *current).filter(|_| ancestry.iter().any(|(at, _)| *at == id));
        let current =
            current.ok_or_else(|| Error::invalid(format!("snapshot {id} is not an ancestor of the current one")))?;
        if current != id {
            self.set_ref(MAIN, RefKind::Branch, id, [None; 3], self.time());
        }
        Ok(current)
    }

    pub(crate) fn existing(&self, id: i64) -> Result<i64> {
        self.snapshot(id)
            .map(|_| id)
            .ok_or_else(|| Error::invalid(format!("there is no snapshot {id}; it may have expired")))
    }

    pub(super) fn name_snapshot(
        &mut self,
        name: &str,
        kind: RefKind,
        id: Option<i64>,
        if_exists: IfExists,
        retention: &Retention,
    ) -> Result<()> {
        let what = kind.name();
        let refuse = |why: String| Err(Error::invalid(why));
        match (self.ref_kind(name), if_exists) {
            _ if name.is_empty() => return refuse(format!("a {what} needs a name")),
            _ if name == MAIN && kind == RefKind::Tag => return refuse(format!("'{MAIN}' must be a branch")),
            (Some(found), _) if found != kind => {
                return refuse(format!("'{name}' is a {}, not a {what}", found.name()));
            }
            (Some(_), IfExists::Fail) => return refuse(format!("the {what} '{name}' already exists")),
            (Some(_), IfExists::Keep) => return Ok(()),
            (None, IfExists::MustReplace) => return refuse(format!("there is no {what} named '{name}'")),
            _ => {}
        }
        let limits = [retention.max_ref_age_ms, retention.min_snapshots, retention.max_snapshot_age_ms];
        if limits.iter().flatten().any(|&limit| limit <= 0) || retention.min_snapshots > Some(i32::MAX.into()) {
            return refuse(format!("the retention of a {what} must be positive, and at most {} snapshots", i32::MAX));
        }
        if kind == RefKind::Tag && limits[1..].iter().any(Option::is_some) {
            return refuse("a tag keeps one snapshot, so it has no snapshot retention".to_owned());
        }
        let Some(id) = id.or(self.head(MAIN)) else {
            return refuse(format!("the table has no snapshot yet for the {what} '{name}' to name"));
        };
        self.set_ref(name, kind, self.existing(id)?, limits, self.time());
        Ok(())
    }

    fn set_ref(&mut self, name: &str, kind: RefKind, id: i64, limits: [Option<i64>; 3], time: i64) {
        self.require_ref(name);
        if name == MAIN && self.head(MAIN) != Some(id) {
            self.list("snapshot-log").push(json!({"timestamp-ms": time, "snapshot-id": id}));
        }
        let mut reference = self.json["refs"][name].as_object().cloned().unwrap_or_default();
        reference.extend([("snapshot-id".to_owned(), id.into()), ("type".to_owned(), kind.name().into())]);
        reference
            .extend(RETENTION.into_iter().zip(limits).filter_map(|(key, limit)| Some((key.to_owned(), limit?.into()))));
        self.json["refs"][name] = reference.clone().into();
        reference.extend([("action".to_owned(), "set-snapshot-ref".into()), ("ref-name".to_owned(), name.into())]);
        self.updates.push(reference.into());
    }

    pub(super) fn drop_ref(&mut self, name: &str, kind: RefKind, if_exists: bool) -> Result<()> {
        match self.ref_kind(name) {
            _ if name == MAIN => return Err(Error::invalid(format!("the branch '{MAIN}' cannot be dropped"))),
            Some(found) if found == kind => self.remove_ref(name),
            Some(found) => {
                return Err(Error::invalid(format!("'{name}' is a {}, not a {}", found.name(), kind.name())));
            }
            None if if_exists => {}
            None => return Err(Error::invalid(format!("there is no {} named '{name}'", kind.name()))),
        }
        Ok(())
    }

    pub(crate) fn remove_ref(&mut self, name: &str) {
        self.require_ref(name);
        if self.json["refs"].as_object_mut().and_then(|refs| refs.remove(name)).is_some() {
            self.updates.push(json!({"action": "remove-snapshot-ref", "ref-name": name}));
        }
    }

    pub(crate) fn remove_snapshots(&mut self, ids: &HashSet<i64>) {
        let is_removed = |entry: &Json| entry["snapshot-id"].as_i64().is_some_and(|id| ids.contains(&id));
        for key in ["snapshots", "statistics", "partition-statistics"] {
            if let Some(entries) = self.json.get_mut(key).and_then(Json::as_array_mut) {
                entries.retain(|entry| !is_removed(entry));
            }
        }
        // An entry before a gap would seem to have been current throughout it.
        let log = self.list("snapshot-log");
        log.drain(..log.iter().rposition(is_removed).map_or(0, |last| last + 1));
        // Older catalogs take only one id in an update.
        self.updates.extend(ids.iter().map(|id| json!({"action": "remove-snapshots", "snapshot-ids": [id]})));
    }
}
