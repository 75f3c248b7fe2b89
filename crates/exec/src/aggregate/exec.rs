//! The aggregate's plan node. Its partitions share one output, so no group belongs to any one of them.

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use datafusion::common::config::ConfigOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{Statistics, internal_datafusion_err};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, CardinalityEffect, EmissionType};
use datafusion::physical_plan::filter_pushdown::{ChildFilterDescription, FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
    StatisticsArgs,
};
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;

use super::output::Output;
use super::report::Report;
use super::run::Run;
use super::spec::{Phase, Spec};
use crate::executions::Executions;

#[derive(Debug)]
pub(crate) struct GroupByExec {
    pub(super) spec: Arc<Spec>,
    pub(super) input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    report: Arc<Report>,
    runs: Mutex<Runs>,
}

#[derive(Debug, Default)]
struct Runs {
    outputs: Vec<Weak<Output>>,
    executions: Executions,
}

impl GroupByExec {
    pub(super) fn new(spec: Arc<Spec>, input: Arc<dyn ExecutionPlan>) -> Self {
        let partitions = if spec.keys.is_empty() { 1 } else { input.output_partitioning().partition_count().max(1) };
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(spec.output().clone()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Final,
            Boundedness::Bounded,
        ));
        let (metrics, report, runs) = Default::default();
        Self { spec, input, properties, metrics, report, runs }
    }

    /// The expression behind an output column, if that is a key.
    pub(crate) fn key(&self, column: usize) -> Option<&Arc<dyn PhysicalExpr>> {
        self.spec.keys.get(column)
    }

    /// The output that a partition reads. `None` if the others have read all that they want, and ended the run.
    fn output_for(&self, partition: usize, task: Arc<TaskContext>, metrics: &BaselineMetrics) -> Option<Arc<Output>> {
        let Runs { outputs, executions } = &mut *self.runs.lock();
        if let Some(output) = outputs.get(executions.begin(partition)) {
            return output.upgrade();
        }
        let (spec, input, report) = (self.spec.clone(), self.input.clone(), self.report.clone());
        let time = metrics.elapsed_compute().clone();
        let output = Output::new(input.output_partitioning().partition_count(), |sender| {
            Box::pin(Arc::new(Run { spec, input, task, report, time, sender }).drive())
        });
        outputs.push(Arc::downgrade(&output));
        Some(output)
    }
}

impl DisplayAs for GroupByExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let keys: Vec<_> = self.spec.keys.iter().map(ToString::to_string).collect();
        let calls: Vec<_> =
            self.spec.calls.iter().map(|call| call.function.human_display().unwrap_or(call.function.name())).collect();
        let (keys, calls) = (keys.join(", "), calls.join(", "));
        if format == DisplayFormatType::TreeRender {
            return write!(out, "keys=[{keys}]\naggregates=[{calls}]");
        }
        write!(out, "{}: keys=[{keys}], aggregates=[{calls}]", self.name())?;
        if self.spec.phase != Phase::Whole {
            write!(out, ", phase={:?}", self.spec.phase)?;
        }
        match self.spec.computed.load(Relaxed) {
            0 => write!(out, "{}", self.report),
            values => write!(out, ", values_computed={values}{}", self.report),
        }
    }
}

impl ExecutionPlan for GroupByExec {
    fn name(&self) -> &str {
        "GroupByExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.spec.keys.iter().chain(self.spec.arguments()).apply_until_stop(visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("an aggregate needs an input"))?;
        Ok(Arc::new(Self::new(self.spec.clone(), input)))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let metrics = BaselineMetrics::new(&self.metrics, partition);
        let output = self.output_for(partition, task, &metrics);
        let batches = stream::poll_fn(move |task| output.as_ref().map_or(None.into(), |output| output.poll(task)));
        let batches = batches.map_ok(move |batch| batch.record_output(&metrics));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn child_stats_requests(&self, _: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(None)]
    }

    fn statistics_from_inputs(&self, inputs: &[Arc<Statistics>], asked: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let partitions = asked.partition().map_or(1, |_| self.properties.partitioning.partition_count());
        let mut statistics = Statistics::new_unknown(self.spec.output());
        if self.spec.keys.is_empty() {
            statistics.num_rows = Precision::Exact(1);
        } else if let Some(input) = inputs.first() {
            statistics.num_rows = input.num_rows.to_inexact().map(|rows| rows.div_ceil(partitions));
            statistics.total_byte_size = input.total_byte_size.to_inexact().map(|bytes| bytes / partitions);
        }
        Ok(Arc::new(statistics))
    }

    fn cardinality_effect(&self) -> CardinalityEffect {
        CardinalityEffect::LowerEqual
    }

    /// A filter on keys removes whole groups. DataFusion maps its columns by name, so the name must be beyond doubt.
    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        let input = self.input.schema();
        let passes = |&key: &usize| {
            let named = input.index_of(self.spec.schema.field(key).name()).ok();
            self.spec.keys[key].downcast_ref::<Column>().is_some_and(|column| named == Some(column.index()))
        };
        let keys: HashSet<usize> = (0..self.spec.keys.len()).filter(passes).collect();
        let child = match keys.is_empty() {
            true => ChildFilterDescription::all_unsupported(&filters),
            false => ChildFilterDescription::from_child_with_allowed_indices(&filters, keys, &self.input)?,
        };
        Ok(FilterDescription::new().with_child(child))
    }
}
