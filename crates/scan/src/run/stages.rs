//! The tests that a row group's rows go through after position deletes, cheapest for its gain first.

use std::ops::Range;
use std::time::Instant;

use arrow::array::ArrayRef;
use nilas_kernels::RowMask;

use super::columns::Columns;
use super::conjunction::apply_all;
use super::costs::Costs;
use super::file::{Input, OpenFile};
use super::prune::{PageIndex, intersection};
use crate::{Adapter, Binding, ColumnFilter, Counter, ErrorKind, Filter, Outcome, Result, Switch, Verdicts};

/// A dictionary this small is always worth testing, however little else there is to read.
const SMALL_DICTIONARY_BYTES: u64 = 64 << 10;

/// The rows that a runtime filter sees before it is judged.
const TRIAL_ROWS: usize = 4096;

/// One test of rows.
pub(super) struct Stage {
    test: StageTest,
    /// Where its cost is kept, from one row group to the next.
    slot: usize,
    /// The counter of the rows that it drops.
    counter: Counter,
    seen: usize,
    dropped: usize,
    /// Whether it is a runtime filter that has failed on a value.
    failed: bool,
    /// The rows that the page index proves to pass.
    proven: Vec<Range<usize>>,
}

enum StageTest {
    Filter(Filter, Box<Verdicts>),
    /// The file's equality deletes with this index.
    Equality(usize),
}

impl Stage {
    pub(super) fn filter(filter: &Filter, file: &OpenFile, slot: usize, counter: Counter) -> Self {
        Self {
            test: StageTest::Filter(filter.clone(), Box::new(file.walks.verdicts(&filter.predicate))),
            slot,
            counter,
            seen: 0,
            dropped: 0,
            failed: false,
            proven: Vec::new(),
        }
    }

    pub(super) fn equality(index: usize, slot: usize) -> Self {
        Self {
            test: StageTest::Equality(index),
            slot,
            counter: Counter::EqualityDeleted,
            seen: 0,
            dropped: 0,
            failed: false,
            proven: Vec::new(),
        }
    }

    pub(super) fn as_filter(&self) -> Option<&Filter> {
        match &self.test {
            StageTest::Filter(filter, _) => Some(filter),
            StageTest::Equality(_) => None,
        }
    }

    /// Those of `rows` that the page index leaves. It also notes the rows that need no test.
    pub(super) fn consult(&mut self, index: &mut PageIndex, rows: &[Range<usize>]) -> Vec<Range<usize>> {
        let StageTest::Filter(filter, _) = &self.test else {
            return rows.to_vec();
        };
        self.proven = index.rows(&filter.condition, Outcome::All);
        intersection(rows, &index.rows(&filter.condition, Outcome::Maybe))
    }

    fn is_proven(&self, rows: Range<usize>) -> bool {
        let around = self.proven.get(self.proven.partition_point(|proven| proven.end < rows.end));
        around.is_some_and(|proven| proven.start <= rows.start)
    }

    pub(super) fn is_querys_own(&self) -> bool {
        self.counter == Counter::Filtered
    }

    pub(super) fn is_runtime(&self) -> bool {
        self.counter == Counter::RuntimeFiltered
    }

    /// A runtime filter repeats a test that its operator makes anyway, so it must drop most rows.
    fn pays(&self) -> bool {
        !self.is_runtime() || !self.failed && (self.seen < TRIAL_ROWS || self.dropped * 2 > self.seen)
    }

    /// Whether the column's dictionary proves that no row of the group passes.
    pub(super) fn ruled_out_by_dictionary(&mut self, columns: &mut Columns) -> Result<bool> {
        let (file, group, rows) = (columns.file.clone(), columns.group, columns.rows());
        let StageTest::Filter(filter, verdicts) = &mut self.test else {
            return Ok(false);
        };
        let ([_], Some(Input::Bound(Binding::Stored(stored, adapter)))) =
            (&filter.columns[..], file.input(filter.columns[0]))
        else {
            return Ok(false);
        };
        // A larger dictionary would cost more to read than skipping the rest could save.
        let max_bytes = SMALL_DICTIONARY_BYTES.max(file.wanted_bytes(group) / 2);
        let Some(dictionary) = columns.reader(*stored)?.whole_dictionary(max_bytes)? else {
            return Ok(false);
        };
        let may_have_null = file.reader.summary(group, *stored).may_have_null;
        let ruled_out = verdicts.rule_out(&dictionary, rows, may_have_null, &on_stored(filter, adapter));
        columns.context.count(Counter::DictionaryValuesTested, verdicts.take_tested());
        Ok(ruled_out)
    }

    fn apply(&mut self, columns: &mut Columns, start: usize, mask: &mut RowMask) -> Result<()> {
        let file = columns.file.clone();
        let (filter, verdicts) = match &mut self.test {
            StageTest::Filter(filter, verdicts) => (filter, verdicts),
            StageTest::Equality(index) => {
                return columns.clear_deleted_keys(&file.deletes()?.equality[*index], start, mask);
            }
        };
        let ([_], Some(Input::Bound(Binding::Stored(stored, adapter)))) =
            (&filter.columns[..], file.input(filter.columns[0]))
        else {
            mask.refine(filter.predicate.evaluate(&columns.read(&filter.columns, start, mask)?)?.bits());
            return Ok(());
        };
        let on_codes = columns.context.on(Switch::DictionaryFilters);
        let mut on_column =
            ColumnFilter { test: &on_stored(filter, adapter), verdicts: on_codes.then_some(&mut **verdicts) };
        let result = columns.reader(*stored)?.filter(start, mask, &mut on_column);
        columns.context.count(Counter::DictionaryValuesTested, verdicts.take_tested());
        result
    }
}

/// A one-column filter as a test of the column's stored values.
fn on_stored<'a>(filter: &'a Filter, adapter: &'a Adapter) -> impl Fn(ArrayRef) -> Result<RowMask> + 'a {
    |stored| filter.predicate.evaluate(&[adapter.apply(stored)?])
}

/// Clears the span's rows that fail any stage.
pub(super) fn apply_stages(
    stages: &mut Vec<Stage>,
    columns: &mut Columns,
    costs: &mut Costs,
    start: usize,
    mask: &mut RowMask,
) -> Result<()> {
    stages.retain(Stage::pays);
    let measured = stages.len() > 1 && columns.context.on(Switch::FilterReordering);
    let cost = |stage: &Stage| costs.per_dropped_row(stage.slot);
    if measured && !stages.is_sorted_by_key(cost) {
        stages.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        columns.context.count(Counter::FiltersReordered, 1);
    }
    let mut rows = mask.count();
    apply_all(0..stages.len(), mask, |index, mask| {
        if stages[index].is_proven(start..start + mask.len()) {
            columns.context.count(Counter::RowsProven, rows);
            return Ok(());
        }
        let (stage, began) = (&mut stages[index], measured.then(Instant::now));
        let result = match stage.apply(columns, start, mask) {
            // Its operator would meet the failing value only in rows that get that far.
            Err(error) if error.kind() == ErrorKind::Invalid && stage.is_runtime() => {
                stage.failed = true;
                Ok(())
            }
            result => result,
        };
        let dropped = rows - mask.count();
        (stage.seen, stage.dropped, rows) = (stage.seen + rows, stage.dropped + dropped, rows - dropped);
        columns.context.count(stage.counter, dropped);
        if let Some(began) = began {
            costs.record(stage.slot, began.elapsed(), dropped);
        }
        result
    })
}
