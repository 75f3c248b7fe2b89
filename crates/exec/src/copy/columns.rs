//! The columns of a written file: the result's, with what the engine does not carry through a plan put back.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::plan_err;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use crate::scan::ScanProvider;

const FIELD_ID: &str = "PARQUET:field_id";

/// The functions that the binder puts in place of a cast to `UUID`.
const UUID_CASTS: [&str; 2] = ["cast_to_uuid", "try_cast_to_uuid"];

/// Refuses a name that two columns have, for a format whose readers find columns by name.
pub(super) fn check_names(schema: &Schema) -> Result<()> {
    let mut seen = HashSet::new();
    match schema.fields().iter().map(|field| field.name()).find(|name| !seen.insert(*name)) {
        Some(name) => plan_err!("two columns are named '{name}'; give one another name with AS"),
        None => Ok(()),
    }
}

/// `schema` with every column nullable, so that a file's schema does not hang on what the planner could prove.
///
/// Field ids stay only if they tell all columns apart, which those of two joined tables may not.
pub(super) fn of_file(schema: &Schema) -> Schema {
    let mut seen = HashSet::new();
    let keeps_ids = schema.fields().iter().all(|field| field.metadata().contains_key(FIELD_ID))
        && schema
            .flattened_fields()
            .iter()
            .filter_map(|field| field.metadata().get(FIELD_ID))
            .all(|id| seen.insert(id));
    let column = |field: &FieldRef| if keeps_ids { Field::clone(field) } else { without_ids(field) };
    Schema::new(schema.fields().iter().map(|field| column(field).with_nullable(true)).collect::<Vec<_>>())
}

fn without_ids(field: &Field) -> Field {
    let child = |child: &FieldRef| Arc::new(without_ids(child));
    let mut field = field.clone().with_data_type(match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::List(item) => DataType::List(child(item)),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        other => other.clone(),
    });
    field.metadata_mut().remove(FIELD_ID);
    field
}

/// The columns of `plan` whose text is proven to be a UUID: stored as one, or cast to one, and unchanged since.
pub fn uuid_columns(plan: &LogicalPlan) -> Vec<usize> {
    (0..plan.schema().fields().len()).filter(|column| is_uuid(plan, *column)).collect()
}

/// Whether one column of `plan` is among its [`uuid_columns`].
pub fn is_uuid(plan: &LogicalPlan, column: usize) -> bool {
    let (qualifier, field) = plan.schema().qualified_field(column);
    let by_name = |input: &LogicalPlan| {
        input.schema().index_of_column_by_name(qualifier, field.name()).is_some_and(|column| is_uuid(input, column))
    };
    match plan {
        _ if field.data_type() != &DataType::Utf8View => false,
        LogicalPlan::TableScan(scan) => source_as_provider(&scan.source)
            .is_ok_and(|table| table.downcast_ref::<ScanProvider>().is_some_and(|table| table.is_uuid(field.name()))),
        LogicalPlan::Projection(projection) => gives_uuid(&projection.expr[column], &projection.input),
        LogicalPlan::Distinct(Distinct::On(distinct)) => gives_uuid(&distinct.select_expr[column], &distinct.input),
        LogicalPlan::Aggregate(aggregate) => {
            let key = aggregate.group_expr.get(column).filter(|_| matches!(aggregate.group_expr[0], Expr::Column(_)));
            key.is_some_and(|key| gives_uuid(key, &aggregate.input))
        }
        LogicalPlan::Join(_) | LogicalPlan::Window(_) => plan.inputs().into_iter().any(by_name),
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Distinct(Distinct::All(_))
        | LogicalPlan::Union(_) => plan.inputs().into_iter().all(|input| is_uuid(input, column)),
        _ => false,
    }
}

fn gives_uuid(expr: &Expr, input: &LogicalPlan) -> bool {
    match expr {
        Expr::Alias(alias) => gives_uuid(&alias.expr, input),
        Expr::Column(column) => input.schema().maybe_index_of_column(column).is_some_and(|index| is_uuid(input, index)),
        Expr::ScalarFunction(call) => UUID_CASTS.contains(&call.name()),
        _ => false,
    }
}
