//! One thread's groups: their keys, and an accumulator for each call.

use arrow::array::{ArrayRef, RecordBatch};
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use nilas_kernels::{GroupShortcuts, Grouper, Isa};
use nilas_scan::Switch;

use super::keys::Keys;
use super::run::Run;
use super::spec::{Call, Inputs, Phase, Spec};
use super::tally::Tally;

/// Group numbers have 31 bits, and one more batch must still fit.
const MAX_GROUPS: usize = 1 << 30;

pub(super) struct Table {
    keys: Keys,
    grouper: Grouper,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// The group of each row of the latest batch.
    groups: Vec<usize>,
    tallied: usize,
}

impl Table {
    pub(super) fn new(spec: &Spec) -> Result<Self> {
        Self::with(spec, Grouper::new)
    }

    /// A table that joins only equal neighbours. It holds states to be merged, never results.
    pub(super) fn without_lookups(spec: &Spec) -> Result<Self> {
        Self::with(spec, Grouper::without_lookups)
    }

    fn with(spec: &Spec, grouper: fn(Isa, GroupShortcuts) -> Grouper) -> Result<Self> {
        let (arrays, runs) = (spec.switches.on(Switch::KeyArrays), spec.switches.on(Switch::KeyRuns));
        Ok(Self {
            keys: Keys::new(spec.key_fields()),
            grouper: grouper(Isa::best(), GroupShortcuts { arrays, runs }),
            accumulators: spec.calls.iter().map(Call::accumulator).collect::<Result<_>>()?,
            groups: Vec::new(),
            tallied: 0,
        })
    }

    pub(super) fn grouper(&self) -> &Grouper {
        &self.grouper
    }

    /// The bytes that it holds, and as many again, since growing it or emptying it copies it.
    pub(super) fn memory_needed(&self) -> usize {
        let accumulators: usize = self.accumulators.iter().map(|accumulator| accumulator.size()).sum();
        2 * (self.keys.memory_size() + self.grouper.memory_size() + accumulators)
    }

    pub(super) fn is_full(&self) -> bool {
        self.grouper.len() >= MAX_GROUPS
    }

    pub(super) fn expect(&mut self, groups: usize) {
        self.grouper.expect(groups);
    }

    pub(super) fn update(&mut self, spec: &Spec, inputs: &Inputs) -> Result<()> {
        self.assign(&inputs.keys)?;
        let all = self.grouper.len();
        let mut tally =
            spec.calls.iter().any(|call| call.tallied.is_some()).then(|| Tally::new(&self.groups, all)).flatten();
        for ((accumulator, call), (arguments, filter)) in
            self.accumulators.iter_mut().zip(&spec.calls).zip(&inputs.calls)
        {
            if let (Some(tally), Some(state)) = (&mut tally, &call.tallied)
                && let Some(states) = tally.states(state, arguments, filter.as_ref())
            {
                self.tallied += self.groups.len();
                accumulator.merge_batch(&states, &tally.present, all)?;
            } else {
                accumulator.update_batch(arguments, &self.groups, filter.as_ref(), all)?;
            }
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, spec: &Spec, states: &RecordBatch) -> Result<()> {
        let (keys, mut rest) = states.columns().split_at(spec.keys.len());
        self.assign(keys)?;
        for (accumulator, call) in self.accumulators.iter_mut().zip(&spec.calls) {
            let state;
            (state, rest) = rest.split_at(call.state_columns);
            accumulator.merge_batch(state, &self.groups, self.grouper.len())?;
        }
        Ok(())
    }

    fn assign(&mut self, keys: &[ArrayRef]) -> Result<()> {
        let words = self.keys.words(keys)?;
        self.grouper.assign(&words.iter().map(|word| &word[..]).collect::<Vec<_>>(), &mut self.groups);
        Ok(())
    }

    /// The groups as states to be merged.
    pub(super) fn into_states(self, run: &Run) -> Result<RecordBatch> {
        self.finish(run, false)
    }

    /// The groups as rows of the result.
    pub(super) fn into_results(self, run: &Run) -> Result<RecordBatch> {
        self.finish(run, run.spec.phase != Phase::Partial)
    }

    fn finish(self, run: &Run, is_final: bool) -> Result<RecordBatch> {
        let schema = if is_final { &run.spec.schema } else { &run.spec.state_schema }.clone();
        if self.grouper.is_empty() {
            return Ok(RecordBatch::new_empty(schema));
        }
        let counts = self.grouper.counts();
        run.report.note(|facts| {
            facts.tallied += self.tallied;
            facts.rows.by_array += counts.by_array;
            facts.rows.by_run += counts.by_run;
            facts.rows.by_hash += counts.by_hash;
        });
        let mut columns = self.keys.into_columns(self.grouper.into_keys())?;
        for mut accumulator in self.accumulators {
            match is_final {
                true => columns.push(accumulator.evaluate(EmitTo::All)?),
                false => columns.extend(accumulator.state(EmitTo::All)?),
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}
