//! The tables that come from the metadata file alone: `$snapshots`, `$history`, `$refs` and `$properties`.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use nilas_scan::Result;
use serde_json::Value as Json;

use super::columns::{Columns, Nested, flags, ints, longs, texts, times};
use crate::metadata::{History, LogEntry, Metadata, Snapshot};

pub(super) fn snapshots(history: &History, out: &mut Columns) -> Result<()> {
    type Row = Arc<Snapshot>;
    let rows = history.snapshots.as_slice();
    out.add("committed_at", rows, times(|row: &Row| row.timestamp_ms))?;
    out.add("snapshot_id", rows, longs(|row: &Row| Some(row.id)))?;
    out.add("parent_id", rows, longs(|row: &Row| row.parent))?;
    out.add("operation", rows, texts(|row: &Row| row.operation()))?;
    out.add("manifest_list", rows, texts(|row: &Row| row.manifest_list.as_ref()))?;
    out.add("summary", rows, |rows| {
        let summaries = rows.iter().map(|row| row.summary().as_object());
        let pairs: Nested<_> = summaries.map(|all| Some(all?.iter().filter(|(key, _)| *key != "operation"))).collect();
        let text = |(_, value): &(_, &Json)| Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        pairs.maps(texts(|&(key, _)| Some(key))(&pairs.items)?, texts(text)(&pairs.items)?)
    })
}

pub(super) fn log(history: &History, out: &mut Columns) -> Result<()> {
    let rows = &history.log()?;
    let ancestors: HashSet<_> = history.ancestry(history.current.as_ref()).map(|snapshot| snapshot.id).collect();
    out.add("made_current_at", rows, times(|row: &LogEntry| Some(row.timestamp_ms)))?;
    out.add("snapshot_id", rows, longs(|row: &LogEntry| Some(row.snapshot_id)))?;
    out.add("parent_id", rows, longs(|row: &LogEntry| history.snapshot(row.snapshot_id)?.parent))?;
    out.add("is_current_ancestor", rows, flags(|row: &LogEntry| Some(ancestors.contains(&row.snapshot_id))))
}

pub(super) fn refs(history: &History, out: &mut Columns) -> Result<()> {
    type Row<'a> = (&'a String, &'a Json);
    let rows: &Vec<Row> = &history.refs.iter().collect();
    let number = |key: &'static str| move |(_, reference): &Row| reference[key].as_i64();
    out.add("name", rows, texts(|row: &Row| Some(row.0)))?;
    out.add("type", rows, texts(|row: &Row| row.1["type"].as_str().map(str::to_uppercase)))?;
    out.add("snapshot_id", rows, longs(number("snapshot-id")))?;
    out.add("max_reference_age_in_ms", rows, longs(number("max-ref-age-ms")))?;
    out.add("min_snapshots_to_keep", rows, ints(number("min-snapshots-to-keep")))?;
    out.add("max_snapshot_age_in_ms", rows, longs(number("max-snapshot-age-ms")))
}

/// Some writers keep credentials among a table's properties. A key with one of these words hides its value.
const SECRET_WORDS: [&str; 7] = ["secret", "password", "token", "credential", "-key", ".key", "connection-string"];

pub(super) fn properties(metadata: &Metadata, out: &mut Columns) -> Result<()> {
    type Row<'a> = (&'a str, String);
    let shown = |key: &str, value: &Json| match SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word)) {
        true => "***".to_owned(),
        false => value.as_str().map_or_else(|| value.to_string(), nilas_scan::redact_within),
    };
    let stored = metadata.properties.as_object().into_iter().flatten();
    let mut all: BTreeMap<_, _> = stored.map(|(key, value)| (key.as_str(), shown(key, value))).collect();
    all.insert("format-version", metadata.format_version.to_string());
    let rows: &Vec<Row> = &all.into_iter().collect();
    out.add("key", rows, texts(|row: &Row| Some(row.0)))?;
    out.add("value", rows, texts(|row: &Row| Some(row.1.clone())))
}
