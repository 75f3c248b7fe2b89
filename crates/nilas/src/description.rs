//! What a statement would take and return, found without running it.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::execution::SessionState;

use crate::bind::{Action, Bound, Export, analyzed_schema};
use crate::error::{Result, Translate};
use crate::rows::StatementKind;

/// The answer of [`Session::describe`](crate::Session::describe).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// Whether the statement returns rows, a plan, a count of changed rows or nothing.
    pub kind: StatementKind,
    /// The result's columns. Those that depend on a parameter may take another type from its value.
    pub schema: SchemaRef,
    /// A field for each parameter, named `$1` and so on. Its type is `Null` if the statement suggests none.
    pub parameters: SchemaRef,
}

impl Description {
    pub(crate) async fn of(Bound { action, parameters }: Bound, state: &SessionState) -> Result<Self> {
        let (kind, schema) = match action {
            Action::Query(plan, kind, headers) => {
                // The optimiser would draw conclusions from the NULLs that stand in for parameters.
                let schema = match parameters.is_empty() && kind == StatementKind::Query {
                    true => state.create_physical_plan(&plan).await.translate()?.schema(),
                    false => analyzed_schema(plan, state)?,
                };
                (kind, headers.restore(&schema).unwrap_or(schema))
            }
            Action::Copy(..) => (StatementKind::Query, Export::result_schema()),
            Action::Write(job, _) => job.result(),
            _ => (StatementKind::Command, Arc::new(Schema::empty())),
        };
        Ok(Self { kind, schema, parameters: Arc::new(parameters.schema()) })
    }
}
