//! About how many rows a plan returns and how many values its columns hold, from the same of its inputs.
//!
//! Rows and distinct counts are at least one and finite, so that they can be divided by.

use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Aggregate, Expr, FetchType, LogicalPlan};

use super::cost;
use super::selectivity::share_of;

/// Beyond any real count, and small enough that products of a few stay finite.
pub(super) const MAX_ROWS: f64 = 1e30;

/// The elements that a list is guessed to hold.
const LIST_LENGTH: f64 = 4.0;

/// The steps that a recursive query is guessed to take.
const RECURSIVE_STEPS: f64 = 10.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Estimate {
    pub(super) rows: f64,
    /// The rows before filters: a bound on the combinations of values that several columns can take.
    pub(super) unfiltered: f64,
    /// The cost of making the rows, as far as a runtime filter on them can save it.
    pub(super) work: f64,
    pub(super) columns: Vec<Values>,
}

/// What a column, or an expression, holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Values {
    /// How many values its own are drawn from. Filters on other columns leave this as it is.
    pub(super) domain: f64,
    /// How many of them are left.
    pub(super) distinct: f64,
    /// The share of rows that are not NULL.
    pub(super) valid: f64,
    /// Whether an aggregate function computes it.
    pub(super) aggregated: bool,
}

impl Values {
    pub(super) fn all_of(distinct: f64) -> Self {
        let distinct = bounded(distinct);
        Self { domain: distinct, distinct, valid: 1.0, aggregated: false }
    }

    /// The domain of a dimension's key, as larger `facts` that refer to it meet it.
    ///
    /// A calendar of two centuries is mostly unused. A filter on it that leaves few keys is taken to aim at those in
    /// use: to expect too many rows costs less than to build a table of them.
    pub(super) fn domain_for(self, facts: Self) -> f64 {
        const MOSTLY_UNUSED: f64 = 4.0;
        let is_aimed = self.domain >= facts.domain * MOSTLY_UNUSED && self.distinct <= facts.domain;
        if is_aimed { facts.domain } else { self.domain }
    }

    /// What is left if each of `rows` rows stays with the chance `share`.
    pub(super) fn thinned(self, rows: f64, share: f64) -> Self {
        let survives = 1.0 - (1.0 - share.clamp(0.0, 1.0)).powf((rows / self.distinct).max(1.0));
        Self { distinct: bounded(self.distinct * survives), ..self }
    }
}

/// A count within the range that estimates keep to.
pub(super) fn bounded(count: f64) -> f64 {
    if count.is_nan() { 1.0 } else { count.clamp(1.0, MAX_ROWS) }
}

impl Estimate {
    /// Rows of which nothing else is known. Each column is taken for a key.
    pub(super) fn unknown(rows: f64, width: usize) -> Self {
        let rows = bounded(rows);
        Self { rows, unfiltered: rows, work: 0.0, columns: vec![Values::all_of(rows); width] }
    }

    /// The estimate for a node that is neither a scan nor a join.
    pub(super) fn of(plan: &LogicalPlan, inputs: Vec<Estimate>) -> Self {
        let width = plan.schema().fields().len();
        let all_rows: f64 = inputs.iter().map(|input| input.rows).sum();
        if let LogicalPlan::Union(_) = plan {
            return Self::union(&inputs, width);
        }
        let input = inputs.into_iter().next().unwrap_or_else(|| Self::unknown(1.0, 0));
        let mut estimate = match plan {
            LogicalPlan::Projection(projection) => {
                let columns = projection.expr.iter().map(|expr| input.values(expr, projection.input.schema()));
                Self { columns: columns.collect(), ..input }
            }
            LogicalPlan::Filter(filter) => {
                let share = share_of(&filter.predicate, &|column| input.column(column, filter.input.schema()));
                input.filtered(share)
            }
            LogicalPlan::Aggregate(aggregate) => input.grouped(aggregate),
            LogicalPlan::Sort(sort) => input.limited(sort.fetch),
            LogicalPlan::Limit(limit) => match limit.get_fetch_type() {
                Ok(FetchType::Literal(fetch)) => input.limited(fetch),
                _ => input,
            },
            LogicalPlan::SubqueryAlias(_) | LogicalPlan::Window(_) => input,
            LogicalPlan::Values(values) => Self::unknown(values.values.len() as f64, width),
            LogicalPlan::Unnest(_) => Self::unknown(all_rows * LIST_LENGTH, width),
            LogicalPlan::RecursiveQuery(_) => Self::unknown(all_rows * RECURSIVE_STEPS, width),
            _ => Self::unknown(all_rows, width),
        };
        estimate.columns.resize(width, Values::all_of(estimate.rows));
        estimate
    }

    pub(super) fn filtered(mut self, share: f64) -> Self {
        self.columns.iter_mut().for_each(|values| *values = values.thinned(self.rows, share));
        Self { rows: bounded(self.rows * share.min(1.0)), ..self }
    }

    /// No runtime filter passes a limit.
    pub(super) fn limited(self, fetch: Option<usize>) -> Self {
        let Some(fetch) = fetch else { return self };
        let share = fetch as f64 / self.rows;
        Self { work: 0.0, ..self.filtered(share) }
    }

    pub(super) fn column(&self, column: &Column, schema: &DFSchema) -> Option<Values> {
        self.columns.get(schema.maybe_index_of_column(column)?).copied()
    }

    /// An expression is taken to hold as many values as the richest of its columns.
    pub(super) fn values(&self, expr: &Expr, schema: &DFSchema) -> Values {
        richest(expr, &|column| self.column(column, schema))
    }

    fn grouped(&self, aggregate: &Aggregate) -> Self {
        let schema = aggregate.input.schema();
        let keys: Vec<_> = aggregate.group_expr.iter().map(|key| self.values(key, schema)).collect();
        let rows = bounded(keys.iter().map(|key| key.distinct).product::<f64>().min(self.rows));
        let unfiltered = bounded(keys.iter().map(|key| key.domain).product::<f64>().min(self.unfiltered)).max(rows);
        let mut columns = if matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)]) { Vec::new() } else { keys };
        columns.resize(aggregate.schema.fields().len(), Values { aggregated: true, ..Values::all_of(rows) });
        Self { rows, unfiltered, work: self.work + cost::aggregate(self.rows), columns }
    }

    fn union(inputs: &[Estimate], width: usize) -> Self {
        let sum = |part: &dyn Fn(&Estimate) -> f64| bounded(inputs.iter().map(part).sum());
        let column = |index: usize| {
            let each = inputs.iter().filter_map(|input| input.columns.get(index));
            let domain = each.clone().map(|values| values.domain).fold(1.0, f64::max);
            Values { distinct: bounded(each.map(|values| values.distinct).sum()).min(domain), ..Values::all_of(domain) }
        };
        Self {
            rows: sum(&|input| input.rows),
            unfiltered: sum(&|input| input.unfiltered),
            work: sum(&|input| input.work),
            columns: (0..width).map(column).collect(),
        }
    }
}

/// The values of that column of `expr` which has the most; one value if it reads no column.
pub(super) fn richest(expr: &Expr, column: &dyn Fn(&Column) -> Option<Values>) -> Values {
    let wider = |a: Values, b: Values| Values {
        domain: a.domain.max(b.domain),
        distinct: a.distinct.max(b.distinct),
        valid: a.valid.min(b.valid),
        aggregated: a.aggregated || b.aggregated,
    };
    expr.column_refs().into_iter().filter_map(column).fold(Values::all_of(1.0), wider)
}

/// How the rows of one side of a join meet those of the other.
#[derive(Clone, Copy, Debug)]
pub(super) struct Matching {
    /// The keys that either side draws from; one if there are no keys.
    pub(super) domain: f64,
    /// The matches of a row of the one side, on average.
    pub(super) matches: f64,
    /// The share of its rows that have a match.
    pub(super) matched: f64,
}

impl Matching {
    /// `keys` pairs the one side's values with the `other`'s. `residual` is the share of pairs that the filter leaves.
    pub(super) fn of(keys: &[(Values, Values)], unfiltered: f64, other: &Estimate, residual: f64) -> Self {
        let is_smaller = other.unfiltered < unfiltered;
        let domain = |(own, other): &(Values, Values)| if is_smaller { other.domain_for(*own) } else { other.domain };
        let domains = keys.iter().map(|key| key.0.domain.max(domain(key)));
        let domain = joint_domain(domains, unfiltered.min(other.unfiltered));
        let valid: f64 = keys.iter().map(|(own, _)| own.valid).product();
        let other_rows = other.rows * keys.iter().map(|(_, other)| other.valid).product::<f64>();
        let other_keys = bounded(keys.iter().map(|(_, other)| other.distinct).product::<f64>().min(other_rows));
        let some_pair_passes = 1.0 - (1.0 - residual).powf((other_rows / other_keys).max(1.0));
        let matched = valid * (other_keys / domain).min(1.0) * some_pair_passes;
        Self { domain, matches: valid * other_rows / domain * residual, matched }
    }
}

/// The combinations that several keys take. They are taken to refer to the smaller table, of `rows` rows.
pub(super) fn joint_domain(domains: impl Iterator<Item = f64> + Clone, rows: f64) -> f64 {
    domains.clone().product::<f64>().min(rows).max(domains.fold(1.0, f64::max))
}
