//! What would make a table faster for nilas to read. A remedy that nilas lacks names another engine's command.

use super::facts::{Facts, GOOD_FILE_BYTES, MIB, share};
use super::screen::{counted, percent, size};

/// Fewer files, partitions or manifests than this are read in one round of requests, however small they are.
const MANY: u64 = 32;

/// Above this, a scan loses noticeable time on pages whose rows are deleted.
const HIGH_DELETED_SHARE: f64 = 0.1;

/// Partitions smaller than this on average force files that cost more to open than to read.
const SMALL_PARTITION_BYTES: u64 = 8 * MIB;

/// A partition is out of line at so many times the median's rows.
const SKEW: u64 = 10;

/// A manifest can list thousands of files, and costs a request however few it does.
const FEW_FILES_PER_MANIFEST: u64 = 100;

/// The metadata file holds about a megabyte for so many.
const MANY_SNAPSHOTS: u64 = 1_000;

/// Each finding, with its remedy.
pub(super) fn advice(facts: &Facts) -> Vec<(String, &'static str)> {
    let Facts { data, position_deletes, equality_deletes, dangling, partitions, manifests, .. } = *facts;
    let mut all = Vec::new();
    if data.count >= MANY && data.count / 2 >= facts.files_needed {
        let (files, needed) = (counted(data.count, "data file"), counted(facts.files_needed, "file"));
        all.push((format!("{files} would fit in {needed}."), "Compact them: OPTIMIZE."));
    }
    if partitions >= MANY && data.bytes / partitions < SMALL_PARTITION_BYTES {
        let finding = format!("Partitions hold only {} on average.", size(data.bytes / partitions));
        all.push((finding, "Partition more coarsely, and then OPTIMIZE."));
    }
    if equality_deletes.count > 0 {
        let finding =
            format!("Scans load up to {} and look rows up in them.", counted(equality_deletes.rows, "deleted key"));
        all.push((finding, "Apply them: OPTIMIZE, or OPTIMIZE … DELETES to leave the data files as they are."));
    }
    if facts.deleted_share() >= HIGH_DELETED_SHARE {
        let finding = format!(
            "Up to {} of the stored rows are deleted, yet share pages with live ones.",
            percent(facts.deleted_share())
        );
        all.push((finding, "Drop them: OPTIMIZE."));
    }
    if position_deletes.count >= MANY && position_deletes.count > data.count {
        let finding = format!("Scans open up to {}.", counted(position_deletes.count, "position delete file"));
        all.push((finding, "Apply them: OPTIMIZE."));
    }
    if dangling.count >= MANY {
        let finding =
            format!("Planning reads the entries of {} for data that is gone.", counted(dangling.count, "delete"));
        all.push((finding, "Drop them: rewrite_data_files in Spark, with remove-dangling-deletes."));
    }
    if let Some(top) = facts.largest.first()
        && top.rows / SKEW >= facts.median_rows.max(1)
        && top.bytes > GOOD_FILE_BYTES
    {
        let finding = format!(
            "One partition has {} of the rows, so choosing it skips little.",
            percent(share(top.rows, data.rows))
        );
        all.push((finding, "Sort it, or partition it further, by a column that queries filter on."));
    }
    if manifests >= MANY && data.count / manifests < FEW_FILES_PER_MANIFEST {
        let finding = format!(
            "Planning reads up to {} for {}.",
            counted(manifests, "manifest"),
            counted(data.count, "data file")
        );
        all.push((finding, "Join them: rewrite_manifests in Spark, optimize_manifests in Trino."));
    }
    if facts.snapshots >= MANY_SNAPSHOTS {
        let finding = format!("Opening the table reads a list of {}.", counted(facts.snapshots, "snapshot"));
        all.push((finding, "Drop those that no one travels to: CALL expire_snapshots(…)."));
    }
    all
}
