//! The scan's funnel: what it met at each level, and how much each shortcut removed.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

macro_rules! counters {
    ($($level:literal { $($(#[$doc:meta])* $variant:ident = $name:literal,)* })*) => {
        /// One figure of the funnel.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter { $($($(#[$doc])* $variant,)*)* }

        impl Counter {
            /// Every counter, in the funnel's order.
            pub const ALL: &[Counter] = &[$($(Counter::$variant,)*)*];
            const LEVELS: &[(&str, &[Counter])] = &[$(($level, &[$(Counter::$variant,)*]),)*];

            /// The name that `EXPLAIN ANALYZE` prints.
            pub fn name(self) -> &'static str {
                match self { $($(Counter::$variant => $name,)*)* }
            }
        }
    };
}

counters! {
    "manifests" {
        /// Data manifests in the snapshot.
        Manifests = "manifests",
        /// Those that their partition summaries ruled out.
        ManifestsPruned = "manifests_pruned",
        /// Those whose entries were planned.
        ManifestsRead = "manifests_read",
    }
    "files" {
        /// Data files that planning reached.
        Files = "files",
        /// Those that their partition values ruled out.
        PartitionPruned = "partition_pruned",
        /// Those that their column bounds ruled out.
        BoundsPruned = "bounds_pruned",
        /// Those that a runtime filter ruled out.
        FilesRuntimePruned = "files_runtime_pruned",
        /// Those whose rows were counted from metadata.
        FilesCounted = "files_counted",
        /// Those that were opened.
        FilesRead = "files_read",
    }
    "row groups" {
        /// Row groups that the scan reached.
        RowGroups = "row_groups",
        /// Those that their statistics ruled out.
        StatisticsPruned = "statistics_pruned",
        /// Those that a runtime filter ruled out.
        RuntimePruned = "runtime_pruned",
        /// Those whose rows are all deleted.
        DeletesPruned = "deletes_pruned",
        /// Those that a Bloom filter ruled out.
        BloomPruned = "bloom_pruned",
        /// Those with no passing value in a dictionary.
        DictionaryPruned = "dictionary_pruned",
        /// Those that were scanned.
        RowGroupsRead = "row_groups_read",
    }
    "pages" {
        /// Data pages that were decompressed whole.
        PagesRead = "pages_read",
        /// Data pages that were decompressed only as far as their last wanted row.
        PagesCutShort = "pages_cut_short",
        /// Data pages that were stepped over, because none of their rows was wanted.
        PagesSkipped = "pages_skipped",
        /// Dictionary pages that were decompressed.
        DictionariesRead = "dictionaries_read",
    }
    "rows" {
        /// Rows that the scan reached, in the row groups it read.
        Rows = "rows",
        /// Those that the page index ruled out.
        PageIndexPruned = "page_index_pruned",
        /// Those that a position delete or a deletion vector removed.
        PositionDeleted = "position_deleted",
        /// Those that an equality delete removed.
        EqualityDeleted = "equality_deleted",
        /// Those that the query's filters removed.
        Filtered = "filtered",
        /// Those that a runtime filter removed.
        RuntimeFiltered = "runtime_filtered",
        /// Rows that were returned.
        RowsReturned = "rows_returned",
        /// Rows that were counted from metadata, without opening their files.
        RowsCounted = "rows_counted",
    }
    "changes" {
        /// Snapshots of the operation `replace` that were not looked at.
        CompactionsSkipped = "compactions_skipped",
        /// Data manifests that both snapshots have, and that no new delete can reach.
        ManifestsUnchanged = "manifests_unchanged",
        /// Data files that both snapshots have, and that no new delete can reach.
        FilesUnchanged = "files_unchanged",
    }
    "work" {
        /// Bytes read from data, delete and manifest files.
        BytesRead = "bytes_read",
        /// Requests for those files to a store or a web server, without retries.
        Requests = "requests",
        /// Bytes that the requests asked for.
        BytesFetched = "bytes_fetched",
        /// Requests for column data that were made before the data was needed.
        RangesReadAhead = "ranges_read_ahead",
        /// Files whose columns were asked for together with their footer.
        FilesForeseen = "files_foreseen",
        /// Delete files and vectors that were read, and not found in the cache.
        DeleteFilesRead = "delete_files_read",
        /// Times that key bounds proved that an index of equality deletes cannot apply to a file.
        KeyIndexesPruned = "key_indexes_pruned",
        /// Ranges of rows that position deletes were applied to at once.
        DeleteRanges = "delete_ranges",
        /// Dictionary entries that a filter was evaluated on.
        DictionaryValuesTested = "dictionary_values_tested",
        /// Values that went to a join or an aggregate as the file's own dictionary codes.
        CodesReturned = "codes_returned",
        /// Filters left out of a row group, because its statistics prove that every row passes.
        FiltersProven = "filters_proven",
        /// Rows that a filter did not test, because the page index proves that they pass.
        RowsProven = "rows_proven",
        /// Times that measured cost changed the order of a row group's filters.
        FiltersReordered = "filters_reordered",
        /// Files and row groups that were put in order for a top-k sort.
        PartsRanked = "parts_ranked",
    }
}

/// The counters of one scan, shared by its threads.
#[derive(Debug)]
pub struct Counters([AtomicU64; Counter::ALL.len()]);

impl Default for Counters {
    fn default() -> Self {
        Self(std::array::from_fn(|_| AtomicU64::new(0)))
    }
}

impl Counters {
    /// Adds `amount` to a counter.
    pub fn add(&self, counter: Counter, amount: usize) {
        if amount != 0 {
            self.0[counter as usize].fetch_add(amount as u64, Relaxed);
        }
    }

    /// A counter's present value.
    pub fn get(&self, counter: Counter) -> u64 {
        self.0[counter as usize].load(Relaxed)
    }
}

/// One line for each level of the funnel, each ending in a line break, zeros included. Changes show only if counted.
impl fmt::Display for Counters {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (level, counters) in Counter::LEVELS {
            if *level == "changes" && counters.iter().all(|&counter| self.get(counter) == 0) {
                continue;
            }
            write!(out, "{:11}", format!("{level}:"))?;
            counters.iter().try_for_each(|&counter| write!(out, " {}={}", counter.name(), self.get(counter)))?;
            writeln!(out)?;
        }
        Ok(())
    }
}
