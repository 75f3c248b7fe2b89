//! Runs a metadata table: its parts are read several at once, and returned in order.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};
use nilas_iceberg::MetadataTable;
use nilas_scan::Context;

use crate::OpenTable;
use crate::scan::{ScanProvider, external};

#[derive(Debug)]
pub(super) struct MetadataProvider {
    pub(super) table: OpenTable,
    pub(super) described: Arc<MetadataTable>,
}

#[derive(Debug)]
struct Parts {
    described: Arc<MetadataTable>,
    projection: Arc<[usize]>,
    schema: SchemaRef,
    context: Arc<Context>,
}

#[async_trait]
impl TableProvider for MetadataProvider {
    fn schema(&self) -> SchemaRef {
        self.described.schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = || (0..self.schema().fields().len()).collect();
        let projection: Arc<[usize]> = projection.map_or_else(all, |columns| columns.as_slice().into());
        let schema = Arc::new(self.schema().project(&projection)?);
        let context = ScanProvider::new(self.table.clone(), &[]).context(session);
        let parts = Parts { described: self.described.clone(), projection, schema: schema.clone(), context };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(parts)], None, [], false, limit)?))
    }
}

impl PartitionStream for Parts {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (described, projection, context) = (self.described.clone(), self.projection.clone(), self.context.clone());
        let parts = stream::once(blocking(move || described.parts(&projection, &context)));
        let batches = parts.map_ok(|(parts, at_once)| {
            stream::iter(parts.into_iter().map(blocking).collect::<Vec<_>>()).buffered(at_once)
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.try_flatten()))
    }
}

async fn blocking<T: Send + 'static>(read: impl FnOnce() -> nilas_scan::Result<T> + Send + 'static) -> Result<T> {
    let joined = SpawnedTask::spawn_blocking(read).join_unwind().await;
    joined.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?.map_err(external)
}
