//! Plans `INSERT`, and the rows of a `CREATE TABLE AS` that lists its columns.

use std::sync::Arc;

use arrow::datatypes::{Field, Fields};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Operator, Union, Values, binary_expr, lit};
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SelectItem, SetExpr};
use nilas_exec::{Act, assigned};
use nilas_write::{Change, Transform};

use super::rows::{Identity, act, numbered};
use super::target::Target;
use super::values::{default_of, position};
use crate::bind::Binder;
use crate::bind::aliases::qualify;
use crate::bind::literals::read_exactly;
use crate::bind::scope::Scope;
use crate::error::{Error, Result, Translate};
use crate::sql::refuse;
use crate::sql::write::Insert;
use crate::write::Edit;

pub(super) fn check_width(values: usize, columns: usize) -> Result<()> {
    if values != columns {
        return Err(Error::invalid(format_args!(
            "the number of values is {values}, but that of the columns is {columns}"
        )));
    }
    Ok(())
}

impl Binder<'_> {
    pub(super) fn insert(&mut self, target: &Target, insert: Insert) -> Result<(Edit, LogicalPlan)> {
        let Insert { table: _, overwrite, partition, columns, by_name, mut query } = insert;
        let fields = target.transaction.schema().fields();
        let (is_dynamic, mut fixed) = (partition.iter().any(|(_, value)| value.is_none()), Vec::new());
        for (name, value) in partition {
            let column = position(fields, &name, "column")?;
            if overwrite && is_dynamic {
                check_partitions(&target.transaction.partitioning_of(column), fields[column].name(), value.is_some())?;
            }
            if let Some(value) = value {
                fixed.push((column, lit(self.partition_value(&fields[column], value)?)));
            }
        }
        let is_free = |column: &usize| fixed.iter().all(|(taken, _)| taken != column);
        let places =
            |names: &[Ident]| names.iter().map(|name| position(fields, name, "column")).collect::<Result<Vec<_>>>();
        let mut given =
            if columns.is_empty() { (0..fields.len()).filter(is_free).collect() } else { places(&columns)? };

        let rows = if by_name {
            let rows = self.plan_query(query)?.plan;
            let names = self.headers.restore(rows.schema().inner()).unwrap_or_else(|| rows.schema().inner().clone());
            given = places(&names.fields().iter().map(|field| Ident::new(field.name())).collect::<Vec<_>>())?;
            rows
        } else if let Some(rows) = take_values(&mut query)? {
            self.plan_values(target, &given, rows)?
        } else {
            self.plan_for(&given.iter().map(|column| fields[*column].clone()).collect(), query)?
        };
        let mut values = vec![None; fields.len()];
        let computed = given.into_iter().zip(rows.schema().columns().into_iter().map(Expr::Column));
        for (column, value) in computed.chain(fixed.clone()) {
            if values[column].replace(value).is_some() {
                return Err(Error::invalid(format_args!("'{}' is given two values", fields[column].name())));
            }
        }
        let values = values.into_iter().zip(fields).enumerate().map(|(column, (value, field))| {
            Ok(assigned(value.map_or_else(|| default_of(&target.transaction, column), Ok)?, field))
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let change = match (overwrite, is_dynamic) {
            (false, _) => Change::Append,
            (true, true) => Change::OverwritePartitions,
            (true, false) if fixed.is_empty() => Change::Overwrite,
            (true, false) => return self.overwrite_where(target, &fixed, rows, values),
        };
        Ok((Edit::Insert(change), numbered(rows, values)?))
    }

    fn partition_value(&mut self, field: &Field, mut value: ast::Expr) -> Result<ScalarValue> {
        read_exactly(&mut value, field.data_type());
        self.constant(value).map_err(|error| error.within("PARTITION"))
    }

    /// Deletes the rows that have the `fixed` values, and adds the new ones.
    fn overwrite_where(
        &mut self,
        target: &Target,
        fixed: &[(usize, Expr)],
        rows: LogicalPlan,
        values: Vec<Expr>,
    ) -> Result<(Edit, LogicalPlan)> {
        let (fields, old) = (target.transaction.schema().fields(), self.old_rows(target, &target.table, None)?);
        let identity = self.identity(target, &old, true)?;
        let mut gone = LogicalPlanBuilder::from(self.old_plan(&old)?);
        for (column, value) in fixed {
            let value = assigned(value.clone(), &fields[*column]);
            gone = gone
                .filter(binary_expr(self.old_value(&old, *column), Operator::IsNotDistinctFrom, value))
                .translate()?;
        }
        let nulls = fields.iter().map(|field| assigned(lit(ScalarValue::Null), field)).collect();
        let gone = identity.plan(gone.build().translate()?, nulls, act(Act::Delete))?;
        let added = Identity::of_new_row(target).plan(rows, values, act(Act::Insert))?;
        self.row_edit(target, None, false, all_of(vec![added, gone])?)
    }

    /// Plans a query whose columns will be assigned to `fields`.
    pub(super) fn plan_for(&mut self, fields: &Fields, mut query: Box<Query>) -> Result<LogicalPlan> {
        read_items_exactly(&mut query.body, fields);
        let plan = self.plan_query(query)?.plan;
        check_width(plan.schema().fields().len(), fields.len())?;
        Ok(plan)
    }

    /// Assigns each value by itself. As a query, the values of a column would first be brought to a common type.
    fn plan_values(&mut self, target: &Target, given: &[usize], rows: Vec<Vec<ast::Expr>>) -> Result<LogicalPlan> {
        let (fields, nothing) = (target.transaction.schema().fields(), DFSchema::empty());
        let (mut plain, mut plans) = (Vec::new(), Vec::new());
        for row in rows {
            check_width(row.len(), given.len())?;
            let values = given.iter().zip(row).map(|(&column, value)| {
                let stored = self.stored(vec![column], &fields[column], value, (&Scope::default(), 0))?;
                Ok(assigned(self.plan_stored(target, stored, &nothing)?.1, &fields[column]))
            });
            let values = values.collect::<Result<Vec<_>>>()?;
            let is_query =
                |part: &Expr| Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_)));
            if values.iter().any(|value| value.exists(is_query).unwrap_or(true)) {
                plans.push(numbered(LogicalPlanBuilder::empty(true).build().translate()?, values)?);
            } else {
                plain.push(values);
            }
        }
        if !plain.is_empty() {
            let column = |(at, column): (usize, &usize)| {
                Field::new(format!("column{}", at + 1), fields[*column].data_type().clone(), true)
            };
            let schema =
                DFSchema::from_unqualified_fields(given.iter().enumerate().map(column).collect(), Default::default());
            let values = LogicalPlan::Values(Values { schema: Arc::new(schema.translate()?), values: plain });
            let columns = values.schema().columns();
            plans.push(numbered(values, columns.into_iter().map(Expr::Column))?);
        }
        qualify(all_of(plans)?, "values")
    }
}

/// Whole partitions are about to be replaced, so each column that says which must really set them apart.
fn check_partitions(transforms: &[Transform], name: &str, has_value: bool) -> Result<()> {
    match transforms {
        [] => Err(Error::invalid(format_args!("the table is not partitioned by '{name}'"))),
        _ if has_value && !transforms.contains(&Transform::Identity) => Err(Error::invalid(format_args!(
            "a partition holds many values of '{name}', so it takes no value beside a column that has none"
        ))),
        _ => Ok(()),
    }
}

fn all_of(plans: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    match <[_; 1]>::try_from(plans) {
        Ok([only]) => Ok(only),
        Err(plans) => Union::try_new(plans.into_iter().map(Arc::new).collect()).map(LogicalPlan::Union).translate(),
    }
}

/// The rows of a query that is nothing but `VALUES`.
fn take_values(query: &mut Query) -> Result<Option<Vec<Vec<ast::Expr>>>> {
    refuse::query(query)?;
    Ok(match &mut *query.body {
        SetExpr::Values(values) if query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() => {
            Some(values.rows.drain(..).map(|row| row.content).collect())
        }
        _ => None,
    })
}

/// Keeps all the digits of the literals that a query returns as they stand. A `*` hides where later ones go.
fn read_items_exactly(body: &mut SetExpr, fields: &Fields) {
    match body {
        SetExpr::Query(query) => read_items_exactly(&mut query.body, fields),
        SetExpr::SetOperation { left, right, .. } => {
            [left, right].into_iter().for_each(|side| read_items_exactly(side, fields))
        }
        SetExpr::Values(values) => {
            let cells = values.rows.iter_mut().flat_map(|row| row.content.iter_mut().zip(fields));
            cells.for_each(|(value, field)| read_exactly(value, field.data_type()));
        }
        SetExpr::Select(select) => {
            for (item, field) in select.projection.iter_mut().zip(fields) {
                let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { break };
                read_exactly(expr, field.data_type());
            }
        }
        _ => {}
    }
}
