//! Scans one row group: first the proofs that skip it, then a span of rows at a time under one mask.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use nilas_kernels::RowMask;

use super::columns::Columns;
use super::costs::Costs;
use super::file::OpenFile;
use super::prune::PageIndex;
use super::stages::{Stage, apply_stages};
use super::{Scan, prune};
use crate::{Counter, Error, ErrorKind, Filter, Outcome, Prefetch, Result, Switch};

/// Where few rows pass, a span covers up to this many batches, so that its fixed costs are shared.
const MAX_SPAN_BATCHES: usize = 8;

pub(super) struct RowGroupScan {
    columns: Columns,
    stages: Vec<Stage>,
    /// The runtime filters that the stages were made from.
    runtime: Option<Arc<[Filter]>>,
    /// The rows still to scan.
    ranges: VecDeque<Range<usize>>,
    span_rows: usize,
    /// Whether its rows must be held to their declared range, as its bounds do not prove it.
    checks_range: bool,
    /// The bytes of a remote file that it will read.
    prefetch: Prefetch,
    arrived: bool,
}

impl RowGroupScan {
    /// Prepares the scan of a row group, unless it is proven to return nothing.
    pub(super) fn start(scan: &Scan, file: Arc<OpenFile>, group: usize) -> Result<Option<Self>> {
        let context = &scan.context;
        let checks_range = file.may_leave_range(group);
        let columns = Columns::new(file, group, context.clone());
        let span_rows = scan.request.limit.filter(|_| scan.request.filters.is_empty()).unwrap_or(usize::MAX);
        let span_rows = span_rows.min(context.batch_rows).max(1);
        let mut this = Self {
            columns,
            stages: Vec::new(),
            runtime: None,
            ranges: VecDeque::new(),
            span_rows,
            checks_range,
            prefetch: Prefetch::default(),
            arrived: false,
        };
        context.count(Counter::RowGroups, 1);
        if let Some(reason) = this.reason_to_skip(scan)? {
            context.count(reason, 1);
            return Ok(None);
        }
        context.count(Counter::RowGroupsRead, 1);
        let (file, rows) = (&this.columns.file, this.columns.rows());
        let mut index = PageIndex::new(file, group);
        let stages = this.stages.iter_mut().filter(|_| context.on(Switch::PageIndexPruning));
        this.ranges = stages.fold(index.all_rows(), |rows, stage| stage.consult(&mut index, &rows)).into();
        let pruned = rows - this.ranges.iter().map(Range::len).sum::<usize>();
        context.count(Counter::Rows, pruned);
        context.count(Counter::PageIndexPruned, pruned);
        if !scan.keeps_deleted() {
            let slot = scan.request.filters.len();
            this.stages.extend((0..file.deletes()?.equality.len()).map(|index| Stage::equality(index, slot)));
        }
        if this.is_done() {
            this.prefetch = Prefetch::default();
        } else if scan.is_remote() {
            let (wanted, mut keys) = (this.wanted_columns(scan), file.key_columns()?);
            keys.retain(|key| !wanted.contains(key));
            this.prefetch.add(file.reader.prefetch(group, &keys));
        }
        Ok(Some(this))
    }

    /// The stored columns that the output, the filters and the check of its range read.
    fn wanted_columns(&self, scan: &Scan) -> Vec<usize> {
        let filtered = self.stages.iter().filter_map(Stage::as_filter).flat_map(|filter| &filter.columns);
        let keys = scan.table().ranges().filter(|_| self.checks_range).into_iter().flat_map(|ranges| ranges.keys());
        let wanted = scan.request.projection.iter().chain(filtered).chain(keys.map(|key| &key.column));
        self.columns.file.stored_columns(wanted.copied())
    }

    /// Fetches its columns while it waits for a scanner. False if there is no room for them yet.
    pub(super) fn fetch_early(&mut self, scan: &Scan) -> bool {
        // The first rows of each column may be all that a plain `LIMIT` needs.
        let rows = self.columns.rows();
        let may_end_early = scan.request.filters.is_empty() && scan.request.limit.is_some_and(|limit| limit < rows);
        !may_end_early && self.prefetch.start_whole(&scan.context)
    }

    /// Begins to fetch its columns, if that has not begun.
    pub(super) fn fetch(&mut self, scan: &Scan) {
        if !self.fetch_early(scan) {
            self.prefetch.follow(&scan.context);
        }
    }

    /// Whether all that it will read of a remote file is in memory.
    pub(super) fn has_arrived(&mut self) -> bool {
        self.arrived = self.arrived || self.columns.context.on(Switch::ReadAhead) && self.prefetch.has_arrived();
        self.arrived
    }

    /// Tries each proof, the cheapest first, and makes the filters' stages on the way.
    fn reason_to_skip(&mut self, scan: &Scan) -> Result<Option<Counter>> {
        let (context, file, group) = (&scan.context, self.columns.file.clone(), self.columns.group);
        if !self.add_filters(&scan.request.filters, 0, Counter::Filtered) {
            return Ok(Some(Counter::StatisticsPruned));
        }
        if !self.refresh_runtime_filters(scan) {
            return Ok(Some(Counter::RuntimePruned));
        }
        let mut filters = self.stages.iter().filter_map(Stage::as_filter);
        if context.on(Switch::BloomPruning)
            && filters.any(|filter| prune::by_bloom_filters(&file, group, &filter.condition))
        {
            return Ok(Some(Counter::BloomPruned));
        }
        for stage in self.stages.iter_mut().filter(|_| context.on(Switch::DictionaryPruning)) {
            if stage.ruled_out_by_dictionary(&mut self.columns)? {
                return Ok(Some(Counter::DictionaryPruned));
            }
        }
        if scan.is_remote() {
            self.prefetch = file.reader.prefetch(group, &self.wanted_columns(scan));
            // Deletes seldom take a whole row group, so the columns may come while they load.
            if context.has_spare_budget() && !file.task.is_mostly_deleted() {
                self.fetch_early(scan);
            }
        }
        if context.on(Switch::RangeDeletes) && !scan.keeps_deleted() {
            let (first, rows) = (file.first_row(group), self.columns.rows() as u64);
            if file.deletes()?.positions.as_ref().is_some_and(|deleted| deleted.count_in(first..first + rows) == rows) {
                return Ok(Some(Counter::DeletesPruned));
            }
        }
        Ok(None)
    }

    /// Adds a stage for each filter that statistics do not settle. False if they rule the group out.
    fn add_filters(&mut self, filters: &[Filter], first_slot: usize, counter: Counter) -> bool {
        let Columns { file, group, context, .. } = &self.columns;
        for (index, filter) in filters.iter().enumerate() {
            match context.on(Switch::StatisticsPruning).then(|| prune::by_statistics(file, *group, filter)) {
                Some(Outcome::None) => return false,
                Some(Outcome::All) => context.count(Counter::FiltersProven, 1),
                _ => self.stages.push(Stage::filter(filter, file, first_slot + index, counter)),
            }
        }
        true
    }

    /// Takes up runtime filters that have changed. False if they rule the group out.
    fn refresh_runtime_filters(&mut self, scan: &Scan) -> bool {
        let Some(filters) = scan.runtime_filters() else {
            return true;
        };
        if self.runtime.replace(filters.clone()).is_some_and(|known| Arc::ptr_eq(&known, &filters)) {
            return true;
        }
        self.stages.retain(|stage| !stage.is_runtime());
        self.add_filters(&filters, scan.request.filters.len() + 1, Counter::RuntimeFiltered)
    }

    pub(super) fn is_done(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(super) fn path(&self) -> &str {
        self.columns.file.task.path()
    }

    /// Scans the next span, and returns the rows that it leaves, if any.
    pub(super) fn next_span(&mut self, scan: &Scan, costs: &mut Costs) -> Result<Option<RecordBatch>> {
        let context = &scan.context;
        if !self.refresh_runtime_filters(scan) {
            let rows = self.ranges.drain(..).map(|range| range.len()).sum();
            context.count(Counter::Rows, rows);
            context.count(Counter::RuntimeFiltered, rows);
        }
        let Some(range) = self.ranges.front_mut() else {
            return Ok(None);
        };
        let (start, len) = (range.start, range.len().min(self.span_rows));
        range.start += len;
        self.ranges.pop_front_if(|range| range.start == range.end);
        context.count(Counter::Rows, len);

        let mut mask = RowMask::filled(len, true);
        if !scan.keeps_deleted() {
            self.columns.clear_deleted_positions(start, &mut mask)?;
            context.count(Counter::PositionDeleted, len - mask.count());
        }
        let mut applied = apply_stages(&mut self.stages, &mut self.columns, costs, start, &mut mask);
        if applied.as_ref().is_err_and(|error| error.kind() == ErrorKind::Invalid) {
            // One test of a column may guard another column's test, which guards a second of the first.
            self.stages.retain(|stage| !stage.is_querys_own());
            let file = &self.columns.file;
            self.stages.extend(scan.unmerged.iter().map(|filter| Stage::filter(filter, file, 0, Counter::Filtered)));
            applied = apply_stages(&mut self.stages, &mut self.columns, costs, start, &mut mask);
        }
        applied?;
        let rows = mask.count();
        let batches = (len / rows.max(1)).clamp(1, MAX_SPAN_BATCHES);
        self.span_rows = context.batch_rows.saturating_mul(batches).min(self.span_rows.saturating_mul(2));
        if rows == 0 && context.on(Switch::LateDecoding) {
            return Ok(None);
        }
        if self.checks_range {
            self.columns.check_range(start, &mask)?;
        }
        let columns = self.columns.read_output(&scan.request, start, &mask)?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(scan.request.schema.clone(), columns, &options);
        Ok(Some(batch.map_err(Error::internal)?).filter(|_| rows != 0))
    }
}
