//! An aggregate without keys: one set of accumulators for each thread, merged at the end.
//!
//! Vector code reduces a batch to one value, which the function's accumulator then takes. So types,
//! overflow and the result on no rows are all the function's own.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::logical_expr::Accumulator;
use futures::TryStreamExt;
use nilas_kernels::{Isa, Reduction, reduce};

use super::run::{Run, in_parallel};
use super::spec::{Call, Evaluator, Phase};
use crate::metadata_count::counts_rows;
use crate::repairs::CheckedSum;

struct Totals {
    accumulators: Vec<Box<dyn Accumulator>>,
    reserved: MemoryReservation,
}

pub(super) async fn run(run: Arc<Run>) -> Result<()> {
    let mut threads =
        in_parallel((0..run.threads()).map(|partition| consume(run.clone(), partition))).await?.into_iter();
    let mut all = threads.next().map_or_else(|| Totals::new(&run), Ok)?;
    for mut thread in threads {
        for (all, one) in all.accumulators.iter_mut().zip(&mut thread.accumulators) {
            all.merge_batch(&one.state()?.iter().map(|value| value.to_array()).collect::<Result<Vec<_>>>()?)?;
        }
        drop(thread);
        all.account()?;
    }
    let mut values = Vec::new();
    for accumulator in &mut all.accumulators {
        match run.spec.phase {
            Phase::Partial => values.extend(accumulator.state()?),
            Phase::Whole | Phase::Final => values.push(accumulator.evaluate()?),
        }
    }
    let columns = values.iter().map(|value| value.to_array()).collect::<Result<_>>()?;
    let row = RecordBatch::try_new(run.spec.output().clone(), columns)?;
    run.emit(row).await
}

async fn consume(run: Arc<Run>, partition: usize) -> Result<Totals> {
    let (mut totals, mut evaluator, mut vectorised) = (Totals::new(&run)?, Evaluator::default(), 0);
    let shortcuts: Vec<_> = run.spec.calls.iter().map(|call| (counts_rows(&call.function), reduction(call))).collect();
    let mut input = run.input.execute(partition, run.task.clone())?;
    while let Some(batch) = input.try_next().await? {
        let _timer = run.time.timer();
        if run.spec.phase == Phase::Final {
            totals.merge(&run, &batch)?;
            continue;
        }
        for ((call, accumulator), shortcut) in run.spec.calls.iter().zip(&mut totals.accumulators).zip(&shortcuts) {
            let kept = call.kept(&batch)?.map(|kept| filter_record_batch(&batch, &kept)).transpose()?;
            let (batch, &(only_counts, reduction)) = (kept.as_ref().unwrap_or(&batch), shortcut);
            if only_counts {
                accumulator.merge_batch(&[Arc::new(Int64Array::from(vec![batch.num_rows() as i64])) as ArrayRef])?;
                continue;
            }
            let mut arguments = evaluator.all(&call.arguments, batch)?;
            if let Some(reduced) = reduction.and_then(|reduction| reduce(Isa::best(), reduction, &arguments[0])) {
                vectorised += batch.num_rows();
                arguments[0] = reduced;
            }
            accumulator.update_batch(&arguments)?;
        }
        totals.account()?;
    }
    run.report.note(|facts| *facts.vectorised.get_or_insert(0) += vectorised);
    Ok(totals)
}

/// The reduction that the call may be given in place of a batch.
fn reduction(call: &Call) -> Option<Reduction> {
    let function = call.function.fun().inner();
    let known = [
        (function.is::<CheckedSum>() && !call.function.is_distinct(), Reduction::Sum),
        (function.is::<Min>(), Reduction::Min),
        (function.is::<Max>(), Reduction::Max),
    ];
    known.into_iter().find_map(|(is, reduction)| (is && call.arguments.len() == 1).then_some(reduction))
}

impl Totals {
    fn new(run: &Run) -> Result<Self> {
        let accumulators = run.spec.calls.iter().map(|call| call.function.create_accumulator());
        let reserved = MemoryConsumer::new("aggregate").register(run.task.memory_pool());
        Ok(Self { accumulators: accumulators.collect::<Result<_>>()?, reserved })
    }

    fn merge(&mut self, run: &Run, states: &RecordBatch) -> Result<()> {
        let mut rest = states.columns();
        for (accumulator, call) in self.accumulators.iter_mut().zip(&run.spec.calls) {
            let state;
            (state, rest) = rest.split_at(call.state_columns);
            accumulator.merge_batch(state)?;
        }
        self.account()
    }

    fn account(&self) -> Result<()> {
        self.reserved.try_resize(self.accumulators.iter().map(|accumulator| accumulator.size()).sum())
    }
}
