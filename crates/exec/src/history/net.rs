//! Cancels the rows that left a table against equal rows that entered it, and returns the rest.
//!
//! Both inputs are read at the same pace into one tally, where a row that left counts -1 and one that entered +1.
//! Once an input ends, the other streams past the tally, so memory follows the smaller one. Rows are compared in
//! Arrow's row format: NULL equals NULL, every NaN is the same, and 0.0 is not -0.0.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, make_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Float32Type, Float64Type, SchemaRef};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricsSet, RecordOutput};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{TryStreamExt, stream};

use super::tally::Tally;

pub(super) const DELETE: &str = "DELETE";
pub(super) const INSERT: &str = "INSERT";

/// What a row of each input counts.
const SIGNS: [i64; 2] = [-1, 1];

#[derive(Debug)]
pub(super) struct NetChangesExec {
    /// The rows that left, and those that entered.
    inputs: [Arc<dyn ExecutionPlan>; 2],
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
    cancelled: Count,
    spills: Count,
}

impl NetChangesExec {
    /// `schema` has the inputs' columns, and then one for the kind of change.
    pub(super) fn new(inputs: [Arc<dyn ExecutionPlan>; 2], schema: SchemaRef) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        let (metrics, cancelled, spills) = Default::default();
        Self { inputs, properties: Arc::new(properties), metrics, cancelled, spills }
    }
}

impl DisplayAs for NetChangesExec {
    fn fmt_as(&self, format: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        if format == DisplayFormatType::TreeRender {
            return Ok(());
        }
        out.write_str(self.name())?;
        match self.metrics.clone_inner().output_rows() {
            Some(_) => write!(out, ": pairs_cancelled={}, spills={}", self.cancelled, self.spills),
            None => Ok(()),
        }
    }
}

impl ExecutionPlan for NetChangesExec {
    fn name(&self) -> &str {
        "NetChangesExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.inputs.iter().collect()
    }

    fn required_input_distribution(&self) -> Vec<Distribution> {
        vec![Distribution::SinglePartition; 2]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        let inputs = children.try_into().map_err(|_| internal_datafusion_err!("net changes need two inputs"))?;
        Ok(Arc::new(Self::new(inputs, self.schema())))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let [left, entered] = self.inputs.each_ref().map(|input| input.execute(0, task.clone()));
        let own = self.inputs[0].schema();
        let netting = Netting {
            inputs: [Some(left?), Some(entered?)],
            rows_read: [0; 2],
            converter: RowConverter::new(
                own.fields().iter().map(|it| SortField::new(it.data_type().clone())).collect(),
            )?,
            schema: self.schema(),
            metrics: BaselineMetrics::new(&self.metrics, partition),
            tally: Tally::new(task, self.cancelled.clone(), self.spills.clone()),
        };
        let batches = stream::try_unfold(netting, |mut netting| async move {
            Ok(netting.next().await?.map(|batch| (batch.record_output(&netting.metrics), netting)))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}

struct Netting {
    /// Each is dropped when it ends.
    inputs: [Option<SendableRecordBatchStream>; 2],
    rows_read: [usize; 2],
    converter: RowConverter,
    schema: SchemaRef,
    metrics: BaselineMetrics,
    tally: Tally,
}

impl Netting {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let open = self.inputs.iter_mut().enumerate().filter_map(|(side, input)| Some((side, input.as_mut()?)));
            let Some((side, input)) = open.min_by_key(|(side, _)| self.rows_read[*side]) else { break };
            let Some(batch) = input.try_next().await? else {
                self.inputs[side] = None;
                continue;
            };
            self.rows_read[side] += batch.num_rows();
            let _timer = self.metrics.elapsed_compute().timer();
            if self.inputs[1 - side].is_some() || self.tally.has_spilled() {
                let rows = self.encode(&batch)?;
                self.tally.add(rows.iter().map(|row| (row.data(), SIGNS[side])))?;
                continue;
            }
            let kept = if self.tally.is_empty() {
                batch
            } else {
                let rows = self.encode(&batch)?;
                let stays = rows.iter().map(|row| Some(!self.tally.cancel(row.data(), SIGNS[side])));
                filter_record_batch(&batch, &stays.collect::<BooleanArray>())?
            };
            if kept.num_rows() != 0 {
                return self
                    .output(kept.columns().to_vec(), std::iter::repeat_n(SIGNS[side], kept.num_rows()))
                    .map(Some);
            }
        }
        let rest = self.tally.take_batch().await?;
        if rest.is_empty() {
            return Ok(None);
        }
        let (_timer, parser) = (self.metrics.elapsed_compute().timer(), self.converter.parser());
        let each =
            || rest.iter().flat_map(|(row, count)| std::iter::repeat_n((row, *count), count.unsigned_abs() as usize));
        let columns = self.converter.convert_rows(each().map(|(row, _)| parser.parse(row)))?;
        self.output(columns, each().map(|(_, count)| count)).map(Some)
    }

    fn encode(&self, batch: &RecordBatch) -> Result<Rows> {
        let columns = batch.columns().iter().map(with_one_nan).collect::<Result<Vec<_>>>()?;
        Ok(self.converter.convert_columns(&columns)?)
    }

    fn output(&self, mut columns: Vec<ArrayRef>, signs: impl Iterator<Item = i64>) -> Result<RecordBatch> {
        columns.push(Arc::new(StringViewArray::from_iter_values(
            signs.map(|sign| if sign < 0 { DELETE } else { INSERT }),
        )));
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

pub(super) fn holds_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| holds_floats(field.data_type())),
        DataType::List(item) | DataType::Map(item, _) => holds_floats(item.data_type()),
        other => other.is_floating(),
    }
}

/// The same values with one bit pattern for NaN. Java's writers change the others when they copy a row.
fn with_one_nan(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match array.data_type() {
        DataType::Float32 => Arc::new(
            array.as_primitive::<Float32Type>().unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x }),
        ),
        DataType::Float64 => Arc::new(
            array.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x }),
        ),
        nested if holds_floats(nested) => {
            let data = array.to_data();
            let children =
                data.child_data().iter().map(|child| Ok(with_one_nan(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}
