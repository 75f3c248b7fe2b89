//! Estimates for the tables of one statement. A table that cannot be estimated gets a guess, and its scan the error.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::cte_worktable::CteWorkTable;
use datafusion::datasource::{MemTable, provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::functions_table::generate_series::{GenerateSeriesTable, GenericSeriesState};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

use super::cost;
use super::estimate::{Estimate, Values};
use super::selectivity::share_of;
use crate::scan::ScanProvider;

/// A table of unknown size is taken to be large, as streaming a small one costs little.
const UNKNOWN_ROWS: f64 = 1e6;

/// Most steps of a recursive query add few rows.
const WORK_TABLE_ROWS: f64 = 100.0;

/// A scan's sample may read one byte for this many rows of the statement's tables: under a hundredth of the work.
const ROWS_FOR_A_SAMPLED_BYTE: u64 = 64;

/// From about a tenth of a millisecond to about one.
const MIN_SAMPLE_BYTES: u64 = 64 << 10;
const MAX_SAMPLE_BYTES: u64 = 1 << 20;

pub(super) struct Tables<'a> {
    session: &'a dyn Session,
    /// The names of the columns that the statement does more with than pass on. Only those are described.
    used: HashSet<String>,
    sample_bytes: u64,
}

impl<'a> Tables<'a> {
    pub(super) fn of(plan: &LogicalPlan, session: &'a dyn Session) -> Result<Self> {
        let (mut used, mut rows) = (HashSet::new(), 0_u64);
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                let provider = source_as_provider(&scan.source).ok();
                let listed = provider.and_then(|provider| provider.downcast_ref::<ScanProvider>()?.rows(session));
                rows = rows.saturating_add(listed.unwrap_or(0));
                return Ok(TreeNodeRecursion::Continue);
            }
            node.apply_expressions(|expr| match (node, expr) {
                (LogicalPlan::Projection(_), Expr::Column(_)) => Ok(TreeNodeRecursion::Continue),
                _ => expr.apply(|part| {
                    used.extend(part.try_as_col().map(|column| column.name.clone()));
                    Ok(TreeNodeRecursion::Continue)
                }),
            })
        })?;
        Ok(Self {
            session,
            used,
            sample_bytes: (rows / ROWS_FOR_A_SAMPLED_BYTE).clamp(MIN_SAMPLE_BYTES, MAX_SAMPLE_BYTES),
        })
    }

    /// The scan, which now carries its estimate if it is ours, and that estimate.
    pub(super) fn scan(&self, mut scan: TableScan) -> (LogicalPlan, Estimate) {
        let provider = source_as_provider(&scan.source).ok();
        let width = scan.projected_schema.fields().len();
        let mut estimate = match provider.as_ref().and_then(|provider| provider.downcast_ref::<ScanProvider>()) {
            Some(ours) => {
                let estimate = self.surveyed(ours, &scan).unwrap_or_else(|| {
                    let whole =
                        Estimate::unknown(ours.rows(self.session).map_or(UNKNOWN_ROWS, |rows| rows as f64), width);
                    whole.filtered(scan.filters.iter().map(guess).product())
                });
                scan.source = provider_as_source(Arc::new(ours.with_estimate(estimate.rows.round() as u64)));
                estimate
            }
            None => Estimate::unknown(provider.as_deref().and_then(other_rows).unwrap_or(UNKNOWN_ROWS), width),
        };
        estimate.work = cost::scan(estimate.rows, width);
        (LogicalPlan::TableScan(scan.clone()), estimate.limited(scan.fetch))
    }

    fn surveyed(&self, provider: &ScanProvider, scan: &TableScan) -> Option<Estimate> {
        let fields = scan.projected_schema.fields();
        let outputs: Vec<_> = (0..fields.len()).filter(|&output| self.used.contains(fields[output].name())).collect();
        let in_table = |&output: &usize| scan.projection.as_ref().map_or(output, |projection| projection[output]);
        let columns: Vec<_> = outputs.iter().map(in_table).collect();
        let filters = scan.filters.iter().flat_map(split_conjunction).filter(|filter| filter.any_column_refs());
        let filters: Vec<_> = filters.map(|filter| (filter, guess(filter))).collect();
        let found = provider.estimate(self.session, &filters, &columns, self.sample_bytes)?;
        if !(found.rows.is_finite() && found.passing.is_finite()) {
            return None;
        }
        let mut whole = Estimate::unknown(found.rows, fields.len());
        for (output, column) in outputs.into_iter().zip(found.columns) {
            whole.columns[output] = Values { valid: column.valid, ..Values::all_of(column.distinct) };
        }
        let share = found.passing / whole.rows;
        Some(whole.filtered(share))
    }
}

fn guess(filter: &Expr) -> f64 {
    share_of(filter, &|_| None)
}

/// The rows of a table that is not in files.
fn other_rows(provider: &dyn TableProvider) -> Option<f64> {
    if let Some(table) = provider.downcast_ref::<MemTable>() {
        let partitions = table.batches.iter().map(|partition| partition.try_read().ok());
        return partitions.map(|batches| Some(batches?.iter().map(|batch| batch.num_rows() as f64).sum::<f64>())).sum();
    }
    if let Some(series) = provider.downcast_ref::<GenerateSeriesTable>() {
        let generator = series.as_generator(1).ok()?;
        let generator = generator.read();
        let series = generator.as_any().downcast_ref::<GenericSeriesState<i64>>()?;
        let steps = (*series.end() as f64 - *series.start() as f64) / *series.step() as f64;
        return steps.is_finite().then_some(steps);
    }
    provider.is::<CteWorkTable>().then_some(WORK_TABLE_ROWS)
}
