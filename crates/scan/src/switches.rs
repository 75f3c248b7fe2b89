//! One switch for each shortcut. Turning a shortcut off changes the work done, never the answer.

macro_rules! switches {
    ($($variant:ident = $name:literal: $doc:literal,)*) => {
        /// A shortcut that `SET nilas.<name> = false` turns off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Switch { $(#[doc = $doc] $variant,)* }

        impl Switch {
            /// Every switch.
            pub const ALL: &[Switch] = &[$(Switch::$variant,)*];

            /// The setting's name, without `nilas.`.
            pub fn name(self) -> &'static str {
                match self { $(Switch::$variant => $name,)* }
            }

            /// What the shortcut does.
            pub fn description(self) -> &'static str {
                match self { $(Switch::$variant => $doc,)* }
            }
        }
    };
}

switches! {
    ManifestPruning = "manifest_pruning": "Skip manifests by their partition summaries.",
    PartitionPruning = "partition_pruning": "Skip files by their partition values.",
    BoundsPruning = "bounds_pruning": "Skip files by their column bounds.",
    MetadataCounts = "metadata_counts": "Count rows from metadata where that is exact.",
    StatisticsPruning = "statistics_pruning": "Skip row groups, and filters that every row passes, by statistics.",
    BloomPruning = "bloom_pruning": "Skip row groups by their Bloom filters.",
    DictionaryPruning = "dictionary_pruning": "Skip row groups whose dictionary holds no passing value.",
    PageIndexPruning = "page_index_pruning": "Skip pages by the page index.",
    ChangePruning = "change_pruning": "Find a table's changes in the files and rows that differ, not in two whole snapshots.",
    CompactionSkipping = "compaction_skipping": "Leave compactions out of a table's changes without reading them.",
    JoinOrder = "join_order": "Choose the order of joins and their build sides from estimates.",
    SharedGroups = "shared_groups": "Compute groups once that a filter compares with an aggregate of them all.",
    RangeDeletes = "range_deletes": "Apply position deletes by range, not row by row.",
    DictionaryFilters = "dictionary_filters": "Evaluate filters on dictionaries, and match rows by their codes.",
    FilterReordering = "filter_reordering": "Run filters in order of measured cost for each dropped row.",
    LateDecoding = "late_decoding": "Decode only the rows and pages that deletes and filters leave.",
    PartialPages = "partial_pages": "Decompress a page only as far as its last wanted row.",
    ReadAhead = "read_ahead": "Fetch manifests, footers and columns from a store before they are needed, many at once.",
    RuntimeFilters = "runtime_filters": "Apply the filters that joins and top-k sorts learn while they run.",
    BestFirst = "best_first": "Under a top-k sort, read first the files and row groups whose bounds are best.",
    HashJoin = "hash_join": "Run equi-joins with our hash join, not DataFusion's.",
    DirectAddressing = "direct_addressing": "Look dense integer join keys up in an array, without hashing.",
    MembershipElision = "membership_elision": "Filter by bounds alone where a join's keys are proven contiguous.",
    DictionaryKeys = "dictionary_keys": "Pass string keys to joins and aggregates as dictionary codes.",
    VectorAggregates = "vector_aggregates": "Compute ungrouped sums, minima and maxima of integers with vector code.",
    HashAggregates = "hash_aggregates": "Group rows with our own operator, which needs no repartition.",
    RangeAggregates = "range_aggregates": "Finish groups without a merge where the table's layout proves that they cannot meet.",
    QuickArithmetic = "quick_arithmetic": "Compute the decimals and time bins of aggregates in 64 bits where they fit.",
    GroupTallies = "group_tallies": "Count and sum each batch of few groups before the accumulators see it.",
    KeyArrays = "key_arrays": "Group keys of a small domain by an array, without hashing.",
    KeyRuns = "key_runs": "Look up a run of equal keys once, and ascending keys not at all.",
}

/// Which shortcuts are on. All are by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switches {
    off: u64,
}

impl Switches {
    /// Whether a shortcut is on.
    pub fn on(self, switch: Switch) -> bool {
        self.off >> switch as u32 & 1 == 0
    }

    /// Turns a shortcut on or off.
    pub fn set(&mut self, switch: Switch, on: bool) {
        self.off = self.off & !(1 << switch as u32) | u64::from(!on) << switch as u32;
    }
}
