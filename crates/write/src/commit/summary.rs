//! A snapshot's summary: what it added and removed, and the totals after it.

use std::collections::{BTreeMap, HashSet};

use nilas_iceberg::inventory::{Content, ContentFile, Format, ManifestFile};
use serde_json::Value as Json;

use super::Delta;
use super::validate::Guard;

/// `previous` is the summary of the parent, if there is a parent.
pub(super) fn of(
    delta: &Delta,
    removed: &[ContentFile],
    manifests: &[ManifestFile],
    previous: Option<&Json>,
) -> BTreeMap<String, String> {
    let (more, fewer) = (counts(&delta.added), counts(removed));
    let mut numbers = BTreeMap::new();
    numbers.extend(more.iter().map(|(name, count)| (format!("added-{name}"), *count)));
    for (&name, &count) in &fewer {
        let verb = if matches!(name, "data-files" | "records") { "deleted" } else { "removed" };
        numbers.insert(format!("{verb}-{name}"), count);
    }
    let live = |deletes: bool, counts: fn(&ManifestFile) -> [u64; 3]| {
        let each = manifests.iter().filter(|manifest| manifest.holds_deletes == deletes).map(counts);
        each.fold(0, |sum: u64, [added, existing, _]| sum.saturating_add(added).saturating_add(existing))
    };
    let partitions: HashSet<_> = delta.added.iter().chain(removed).map(|file| &file.partition).collect();
    numbers.extend(
        [
            ("total-data-files", live(false, |manifest| manifest.files)),
            ("total-delete-files", live(true, |manifest| manifest.files)),
            ("total-records", live(false, |manifest| manifest.rows)),
            ("changed-partition-count", partitions.len() as u64),
        ]
        .map(|(name, count)| (name.to_owned(), count)),
    );
    // The list does not hold these, so they are known only if the parent knew them.
    for name in ["files-size", "position-deletes", "equality-deletes"] {
        let (key, count) =
            (format!("total-{name}"), |counts: &BTreeMap<_, u64>| counts.get(name).copied().unwrap_or(0));
        let before = previous.map_or(Some(0u64), |previous| previous[&key].as_str()?.parse().ok());
        numbers
            .extend(before.and_then(|total| Some((key, total.checked_add(count(&more))?.checked_sub(count(&fewer))?))));
    }
    let words =
        [("operation", delta.operation), ("engine-name", "nilas"), ("engine-version", env!("CARGO_PKG_VERSION"))];
    let dynamic = matches!(delta.guard, Guard::Partitions(_)).then_some(("replace-partitions", "true"));
    let words = words.into_iter().chain(dynamic).map(|(name, word)| (name.to_owned(), word.to_owned()));
    numbers.into_iter().map(|(name, count)| (name, count.to_string())).chain(words).collect()
}

fn counts(files: &[ContentFile]) -> BTreeMap<&'static str, u64> {
    let mut counts = BTreeMap::<_, u64>::new();
    for file in files {
        let (kind, rows) = match file.content {
            Content::Data => ("data-files", "records"),
            Content::PositionDeletes if file.format == Format::Puffin => ("dvs", "position-deletes"),
            Content::PositionDeletes => ("position-delete-files", "position-deletes"),
            Content::EqualityDeletes => ("equality-delete-files", "equality-deletes"),
        };
        let bytes = file.content_size.map_or(file.bytes, i64::unsigned_abs);
        let any_delete = (file.content != Content::Data).then_some(("delete-files", 1));
        for (name, count) in [(kind, 1), (rows, file.rows), ("files-size", bytes)].into_iter().chain(any_delete) {
            counts.entry(name).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
        }
    }
    counts
}
