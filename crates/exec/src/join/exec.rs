//! The join's plan node. It asks nothing of its inputs' partitioning or order, and promises none.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::common::{internal_datafusion_err, project_schema};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::projection::{EmbeddedProjection, ProjectionExec, try_embed_projection};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::{TryFutureExt, TryStreamExt};
use parking_lot::Mutex;

use super::run::Execution;
use super::spec::JoinSpec;
use crate::executions::Executions;

pub(super) struct JoinExec {
    spec: Arc<JoinSpec>,
    /// The build side and the probe side.
    inputs: [Arc<dyn ExecutionPlan>; 2],
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    runs: Mutex<Runs>,
}

#[derive(Default)]
struct Runs {
    executions: Executions,
    /// Those that some partition has yet to take up. After that the streams alone keep one alive.
    open: HashMap<usize, Execution>,
}

impl JoinExec {
    pub(super) fn new(spec: JoinSpec, inputs: [Arc<dyn ExecutionPlan>; 2]) -> Self {
        let partitions = inputs[1].output_partitioning().partition_count();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(spec.schema.clone()),
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        let (metrics, runs) = Default::default();
        Self { spec: Arc::new(spec), inputs, properties: Arc::new(properties), metrics, runs }
    }

    pub(super) fn spec(&self) -> &JoinSpec {
        &self.spec
    }

    pub(super) fn inputs(&self) -> [Arc<dyn ExecutionPlan>; 2] {
        self.inputs.clone()
    }

    fn execution_for(&self, partition: usize, task: Arc<TaskContext>) -> Result<Execution> {
        let partitions = self.properties.partitioning.partition_count();
        if partition >= partitions {
            return Err(internal_datafusion_err!("a join has no partition {partition}"));
        }
        let Runs { executions, open } = &mut *self.runs.lock();
        let number = executions.begin(partition);
        let execution = open
            .remove(&number)
            .unwrap_or_else(|| Execution::new(self.spec.clone(), self.inputs(), task, &self.metrics));
        if (0..partitions).any(|other| executions.is_due(other, number)) {
            open.insert(number, execution.clone());
        }
        Ok(execution)
    }
}

impl fmt::Debug for JoinExec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("JoinExec").field("spec", &self.spec).field("inputs", &self.inputs).finish_non_exhaustive()
    }
}

impl DisplayAs for JoinExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        let spec = &self.spec;
        let equals = if spec.nulls_match { "IS NOT DISTINCT FROM" } else { "=" };
        let on: Vec<_> = spec
            .build_keys
            .iter()
            .zip(&spec.probe_keys)
            .map(|(build, probe)| format!("{build} {equals} {probe}"))
            .collect();
        let columns: Vec<_> = spec.schema.fields().iter().map(|field| field.name().as_str()).collect();
        let mut parts = vec![format!("type={}", spec.join_type), format!("on=[{}]", on.join(", "))];
        parts.extend(spec.not_in.then(|| "NOT IN".to_owned()));
        parts.extend(spec.residual.iter().map(|residual| format!("filter={}", residual.expression())));
        parts.push(format!("columns=[{}]", columns.join(", ")));
        match format {
            DisplayFormatType::TreeRender => out.write_str(&parts.join("\n")),
            _ => write!(out, "{}: {}", self.name(), parts.join(", ")),
        }
    }
}

impl EmbeddedProjection for JoinExec {
    fn with_projection(&self, projection: Option<Vec<usize>>) -> Result<Self> {
        let mut spec = self.spec().clone();
        spec.schema = project_schema(&spec.schema, projection.as_ref())?;
        if let Some(projection) = projection {
            spec.columns = projection.into_iter().map(|column| spec.columns[column].clone()).collect();
        }
        Ok(Self::new(spec, self.inputs()))
    }
}

impl ExecutionPlan for JoinExec {
    fn name(&self) -> &str {
        "JoinExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let keys = self.spec.build_keys.iter().chain(&self.spec.probe_keys);
        keys.chain(self.spec.residual.iter().map(|residual| residual.expression())).apply_until_stop(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let inputs = children.try_into().map_err(|_| internal_datafusion_err!("a join has two inputs"))?;
        Ok(Arc::new(Self::new(self.spec().clone(), inputs)))
    }

    fn try_swapping_with_projection(&self, projection: &ProjectionExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let used: std::collections::HashSet<_> = projection
            .expr()
            .iter()
            .flat_map(|column| datafusion::physical_expr::utils::collect_columns(&column.expr))
            .collect();
        if used.len() < self.spec.columns.len() { try_embed_projection(projection, self) } else { Ok(None) }
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let rows = MetricBuilder::new(&self.metrics).output_rows(partition);
        let stream = self.execution_for(partition, task)?.stream(partition).try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            stream.inspect_ok(move |batch| rows.add(batch.num_rows())),
        )))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
