//! Deals a scan's files and row groups out to machines so that no group has rows on two of them.
//!
//! Clusters that share no group are dealt out whole, if that is even enough. Otherwise each machine takes a range of
//! one key: it is given every unit that may hold a row of that range, and filters out the other rows. Declared ranges
//! play no part, since a machine could return a group before another finds that the declaration is wrong.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, Decimal128Array, Int64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column, IsNullExpr, lit};
use datafusion::physical_plan::ExecutionPlan;
use nilas_scan::Value;

use super::layout::{Cutter, Extent};
use super::lineage::{self, Traced};
use super::span::{Point, Span, share_between};
use super::survey::add_spans;
use crate::shipping::{Expression, Unit, deal};

/// The busiest machine may have this many times its fair share. Beyond that, a shuffle is the lesser cost.
const MAX_LOAD: f64 = 1.5;

/// Ranges read some units twice, so they must be this many times more even than whole clusters.
const MIN_GAIN: f64 = 1.1;

/// A unit of which a machine wants only some rows costs it at least this share of the whole.
const MIN_EDGE_COST: f64 = 0.25;

/// The keys of an aggregate that follow columns of the scan below it.
#[derive(Debug)]
pub(crate) struct GroupKeys {
    traced: Vec<Traced>,
    names: Vec<String>,
}

/// A division of units in which no group is on two machines.
pub(crate) struct Apart {
    /// Each machine's units, in ascending order, and the filters on the table's columns that it must add.
    pub(crate) shares: Vec<(Vec<usize>, Vec<Expression>)>,
    pub(crate) reason: String,
}

impl GroupKeys {
    pub(crate) fn of(input: &dyn ExecutionPlan, keys: &[Expression], fields: &[FieldRef]) -> Option<Self> {
        lineage::source(input)?;
        let traced: Vec<_> = keys.iter().enumerate().filter_map(|(key, it)| lineage::trace(key, it, input)).collect();
        let names = traced.iter().map(|traced| fields[traced.key].name().clone()).collect();
        (!traced.is_empty()).then_some(Self { traced, names })
    }

    /// The table's columns of which each unit must have a summary.
    pub(crate) fn columns(&self) -> Vec<usize> {
        self.traced.iter().map(|traced| traced.column).collect()
    }

    /// `None` unless `units` can be dealt out evenly so. The table has `columns`.
    pub(crate) fn apart(&self, units: &[Unit], machines: usize, columns: &Schema) -> Option<Apart> {
        let extent = |unit: &Unit| Extent {
            file: unit.file,
            rows: unit.bytes,
            is_divisible: false,
            section: 0,
            spans: Vec::new(),
        };
        let mut extents: Vec<_> = units.iter().map(extent).collect();
        let known: Vec<_> = units.iter().map(|unit| (&unit.summaries[..], &unit.buckets[..])).collect();
        let sources = add_spans(&mut extents, &known, &self.traced);
        let sizes = || units.iter().map(|unit| unit.bytes as f64);
        let fair = sizes().fold(sizes().sum::<f64>() / machines as f64, f64::max);

        let mut used = Vec::new();
        let cutter = Cutter { extents: &extents, keys: self.traced.len(), threads: machines, declared: None };
        let dealt = deal(cutter.clusters(&mut used), units, machines);
        let loads = dealt.iter().map(|share| share.iter().map(|&unit| units[unit].bytes as f64).sum::<f64>());
        let load = loads.fold(0.0, f64::max);
        let most = f64::min(MAX_LOAD * fair, load / MIN_GAIN);
        let ranged = (0..self.traced.len()).filter(|_| most >= fair).find_map(|key| {
            let spans: Vec<_> = extents.iter().map(|extent| (&extent.spans[key], extent.rows as f64)).collect();
            let shares = by_ranges(&spans, machines, most, &self.expression(key, columns)?, columns)?;
            Some(Apart { shares, reason: format!("each worker takes a range of {}", self.names[key]) })
        });
        if ranged.is_some() || load > MAX_LOAD * fair {
            return ranged;
        }
        let mut names: Vec<_> = used.iter().map(|&span| self.names[sources[span]].as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let reason = match names[..] {
            [] => "one worker reads every row".to_owned(),
            _ => format!("files or row groups lie apart in {}", names.join(" and ")),
        };
        Some(Apart { shares: dealt.into_iter().map(|share| (share, Vec::new())).collect(), reason })
    }

    /// A key as a function of the table's columns.
    fn expression(&self, key: usize, columns: &Schema) -> Option<Expression> {
        let Traced { column, steps, .. } = &self.traced[key];
        let column: Expression = Arc::new(Column::new(columns.field(*column).name(), *column));
        steps.iter().try_fold(column, |operand, step| step.on(operand))
    }
}

/// Machine `n` takes the values from cut `n - 1` on and before cut `n`, and the first one takes NULL too.
fn by_ranges(
    spans: &[(&Span, f64)],
    machines: usize,
    most: f64,
    key: &Expression,
    columns: &Schema,
) -> Option<Vec<(Vec<usize>, Vec<Expression>)>> {
    let cuts = cuts(spans, machines);
    let (mut units, mut loads) = (vec![Vec::new(); machines], vec![0.0; machines]);
    let mut filters = vec![false; machines];
    for (unit, &(span, bytes)) in spans.iter().enumerate() {
        let owner = |value: &Point| cuts.partition_point(|&cut| cut <= value);
        let mut owners: Vec<_> = span.values.iter().flat_map(|(low, high)| owner(low)..=owner(high)).collect();
        if span.may_have_null && !owners.contains(&0) {
            owners.push(0);
        }
        for &machine in &owners {
            let from = machine.checked_sub(1).map_or(&Point::Least, |cut| cuts[cut]);
            let before = cuts.get(machine).copied().unwrap_or(&Point::Greatest);
            let share = match &span.values {
                _ if owners.len() == 1 => 1.0,
                Some((Point::Least, _) | (_, Point::Greatest)) | None => 1.0,
                Some((low, high)) => share_between((low, high), (from, before)).clamp(MIN_EDGE_COST, 1.0),
            };
            units[machine].push(unit);
            loads[machine] += bytes * share;
            filters[machine] |= owners.len() > 1;
        }
    }
    if loads.iter().any(|&load| load > most) {
        return None;
    }
    let data_type = key.data_type(columns).ok()?;
    let cuts = cuts.iter().map(|cut| scalar(cut, &data_type).map(lit)).collect::<Option<Vec<_>>>()?;
    let binary = |left: Expression, operator, right| Arc::new(BinaryExpr::new(left, operator, right)) as Expression;
    let range = |machine: usize| {
        let from = machine.checked_sub(1).map(|cut| binary(key.clone(), Operator::GtEq, cuts[cut].clone()));
        let before = cuts.get(machine).map(|cut| binary(key.clone(), Operator::Lt, cut.clone()));
        let or_null = |before| binary(before, Operator::Or, Arc::new(IsNullExpr::new(key.clone())));
        from.into_iter().chain(if machine == 0 { before.map(or_null) } else { before }).collect()
    };
    let share = |(machine, units)| (units, if filters[machine] { range(machine) } else { Vec::new() });
    Some(units.into_iter().enumerate().map(share).collect())
}

/// Fewer than `machines` values, in ascending order, between which about equal shares of the bytes begin.
fn cuts<'a>(spans: &[(&'a Span, f64)], machines: usize) -> Vec<&'a Point> {
    let mut starts: Vec<_> =
        spans.iter().filter_map(|&(span, bytes)| Some((&span.values.as_ref()?.0, bytes))).collect();
    starts.sort_by_key(|&(low, _)| low);
    let share = starts.iter().map(|(_, bytes)| bytes).sum::<f64>() / machines as f64;
    let (mut cuts, mut before, mut last) = (Vec::new(), 0.0, None);
    for (low, bytes) in starts {
        let is_due = cuts.len() + 1 < machines && before + bytes / 2.0 >= share * (cuts.len() + 1) as f64;
        if is_due && last.is_some_and(|last| last < low) {
            cuts.push(low);
        }
        (before, last) = (before + bytes, Some(low));
    }
    cuts
}

/// The value of this type that is exactly `point`, if there is one.
fn scalar(point: &Point, data_type: &DataType) -> Option<ScalarValue> {
    let array: ArrayRef = match (point, data_type) {
        (Point::Int(int), DataType::Decimal128(..)) => {
            Arc::new(Decimal128Array::from(vec![*int]).with_data_type(data_type.clone()))
        }
        (Point::Int(int), _) => cast(&Int64Array::from(vec![i64::try_from(*int).ok()?]), data_type).ok()?,
        (Point::Bytes(bytes), DataType::Utf8View) => Arc::new(StringViewArray::from(vec![str::from_utf8(bytes).ok()?])),
        (Point::Bytes(bytes), DataType::BinaryView) => Arc::new(BinaryViewArray::from(vec![&bytes[..]])),
        _ => return None,
    };
    ScalarValue::try_from_array(&array, 0).ok().filter(|_| Point::of(Value::of(&array, 0)).as_ref() == Some(point))
}
