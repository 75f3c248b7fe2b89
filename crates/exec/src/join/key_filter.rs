//! Describes a finished build's keys to the scans on its probe side: bounds, and a test of membership.
//!
//! Membership is a list of a few keys, a bitmap of dense integers, or else a Bloom filter. Where the
//! keys are proven to fill their range, the bounds say it all, and metadata alone can pass whole pages.

use std::ops::Bound::Included;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use nilas_kernels::*;
use nilas_scan::{Condition, Error, Filter, Predicate, Switch, Test, Value};
use parking_lot::Mutex;

use super::build::Build;
use super::run::Run;
use super::spec::JoinSpec;

/// Up to this many keys are listed, so that metadata can rule out the gaps between them too.
const MAX_LISTED: usize = 1024;

/// A bitmap or Bloom filter made just for a scan needs this many scanned rows for each key to repay it.
const SCANNED_ROWS_PER_KEY: u64 = 4;

/// Where a join leaves the filter on one key column for scans.
#[derive(Debug, Default)]
pub(crate) struct KeySlot {
    /// The times that it has been set, and what to.
    latest: Mutex<(u64, Option<Arc<KeyFilter>>)>,
    /// About how many rows the scans that listen have.
    scanned_rows: Mutex<u64>,
}

impl KeySlot {
    pub(super) fn set(&self, filter: Option<KeyFilter>) {
        let mut latest = self.latest.lock();
        *latest = (latest.0 + 1, filter.map(Arc::new));
    }

    /// Notes a scan that listens, with its rows if they are known.
    pub(crate) fn listen(&self, rows: Option<u64>) {
        let mut scanned = self.scanned_rows.lock();
        *scanned = scanned.saturating_add(rows.unwrap_or(u64::MAX));
    }

    /// Grows whenever the filter changes.
    pub(crate) fn generation(&self) -> u64 {
        self.latest.lock().0
    }

    /// The filter on a table's `column`, whose values are keys or widen to them.
    pub(crate) fn filter(&self, column: usize) -> Option<Filter> {
        let filter = self.latest.lock().1.clone()?;
        let tests = filter.test.iter().map(|test| Condition::Test(column, test.clone()));
        let mut condition =
            Condition::And(tests.chain((!filter.test_is_exact).then_some(Condition::Unknown)).collect());
        if filter.keeps_nulls {
            condition = Condition::Or(vec![Condition::Test(column, Test::IsNull), condition]);
        }
        Some(Filter { columns: vec![column], predicate: filter, condition })
    }
}

#[derive(Debug)]
pub(super) struct KeyFilter {
    key_type: DataType,
    members: Members,
    /// A test for metadata that every key passes.
    test: Option<Test>,
    /// Whether nothing else passes it.
    test_is_exact: bool,
    keeps_nulls: bool,
}

#[derive(Debug)]
enum Members {
    Range(RangeInclusive<i128>),
    Bitmap(Arc<KeyBitmap>),
    List(JoinTable),
    Bloom(KeyBloom),
    /// Rows are not tested.
    Any,
}

/// Fills the join's slots from its finished build.
pub(super) fn publish(run: &Run, build: &Build, threads: usize) -> Result<()> {
    let (spec, _timer) = (&run.spec, run.metrics.compute.timer());
    let probe_types = spec.probe_keys.iter().map(|key| key.data_type(&spec.probe_schema));
    let types = build.keys.iter().zip(probe_types).map(|(key, probe)| Ok((key.data_type().clone(), probe?)));
    let types: Vec<_> = types.collect::<Result<_>>()?;
    for (column, slot) in &spec.slots {
        let (keys, rows) = (&build.keys[*column], build.rows.num_rows());
        let repays = |bytes: usize| {
            (rows <= MAX_LISTED || *slot.scanned_rows.lock() / SCANNED_ROWS_PER_KEY >= rows as u64)
                && build.budget.take_more(bytes)
        };
        let bounds = build.table.bitmap().map(|bitmap| bitmap.bounds()).or_else(|| integer_bounds(keys));
        let bitmap = build.table.bitmap().cloned().or_else(|| {
            let bounds = bounds.filter(|&bounds| KeyBitmap::size_for(bounds, rows).is_some_and(repays))?;
            Some(Arc::new(KeyBitmap::new(keys, bounds, threads)))
        });
        let hashed_distinct = (keys.null_count() == 0 || !spec.nulls_match).then(|| build.table.distinct());
        let distinct = bitmap.as_ref().map(|bitmap| bitmap.distinct()).or(hashed_distinct);
        let summary = KeySummary { types: types.clone(), bounds, distinct, rows: rows as u64 };
        let filled = filled_range(&summary).filter(|_| spec.switches.on(Switch::MembershipElision));
        run.metrics.membership_elided.add(filled.is_some().into());

        let int_range = bounds.map(|(min, max)| Test::Range(Included(Value::Int(min)), Included(Value::Int(max))));
        let (members, test, test_is_exact) = match (filled, bitmap) {
            (Some(range), _) => (Members::Range(range), int_range, true),
            (_, Some(bitmap)) if bitmap.distinct() <= MAX_LISTED as u64 => {
                let list = Test::In(bitmap.keys().map(Value::Int).collect());
                (Members::Bitmap(bitmap), Some(list), true)
            }
            (_, Some(bitmap)) => (Members::Bitmap(bitmap), int_range, false),
            _ if rows <= MAX_LISTED => {
                let options =
                    TableOptions { nulls_match: false, rows_needed: RowsNeeded::Never, bitmap_bytes: 0, threads: 1 };
                let list = listed(keys);
                let is_listed = list.is_some();
                (Members::List(JoinTable::new(std::slice::from_ref(keys), options)?), list, is_listed)
            }
            _ if repays(KeyBloom::size_for(rows)) => {
                (Members::Bloom(KeyBloom::new(keys, threads)?), int_range.or_else(|| range(keys)), false)
            }
            _ => (Members::Any, int_range, false),
        };
        slot.set(Some(KeyFilter {
            key_type: keys.data_type().clone(),
            members,
            test,
            test_is_exact,
            keeps_nulls: spec.nulls_match,
        }));
    }
    Ok(())
}

/// Fills the slots of a join that has spilled, which knows no more of its keys than the `bounds` of integers.
pub(super) fn publish_bounds(spec: &JoinSpec, bounds: &[Option<(i128, i128)>]) -> Result<()> {
    for (column, slot) in &spec.slots {
        let Some((min, max)) = bounds[*column] else { continue };
        slot.set(Some(KeyFilter {
            key_type: spec.build_keys[*column].data_type(&spec.build_schema)?,
            members: Members::Range(min..=max),
            test: Some(Test::Range(Included(Value::Int(min)), Included(Value::Int(max)))),
            test_is_exact: true,
            keeps_nulls: spec.nulls_match,
        }));
    }
    Ok(())
}

/// The keys as a list, if each has a [`Value`]: a NaN has none.
fn listed(keys: &ArrayRef) -> Option<Test> {
    let values = (0..keys.len()).filter(|&row| keys.is_valid(row)).map(|row| Value::of(keys, row));
    Some(Test::In(Value::ascending(values.collect::<Option<_>>()?)))
}

/// The bounds of keys other than integers. Floats have none, as a NaN lies outside any.
fn range(keys: &ArrayRef) -> Option<Test> {
    let key_type = Some(keys.data_type()).filter(|key_type| !key_type.is_floating() && !key_type.is_nested())?;
    let bound = |mut of: Box<dyn Accumulator>| {
        of.update_batch(std::slice::from_ref(keys)).ok()?;
        Value::of(&of.evaluate().ok()?.to_array().ok()?, 0).map(Included)
    };
    Some(Test::Range(
        bound(Box::new(MinAccumulator::try_new(key_type).ok()?))?,
        bound(Box::new(MaxAccumulator::try_new(key_type).ok()?))?,
    ))
}

impl Predicate for KeyFilter {
    fn evaluate(&self, columns: &[ArrayRef]) -> nilas_scan::Result<RowMask> {
        let stored = &columns[0];
        let keys = if *stored.data_type() == self.key_type {
            stored.clone()
        } else {
            cast(stored, &self.key_type).map_err(Error::internal)?
        };
        let mut rows = match &self.members {
            Members::Range(range) => within(&keys, range),
            Members::Bitmap(bitmap) => bitmap.contains(&keys),
            Members::Bloom(bloom) => bloom.may_contain(&keys).map_err(Error::internal)?,
            Members::List(table) => {
                let mut found = Vec::new();
                table.find(std::slice::from_ref(&keys), &mut found).map_err(Error::internal)?;
                JoinTable::matched(&found)
            }
            Members::Any => RowMask::filled(keys.len(), true),
        };
        if let Some(nulls) = keys.logical_nulls().filter(|_| self.keeps_nulls) {
            rows = RowMask::from_buffer(&(&rows.into_buffer() | &!nulls.inner()));
        }
        Ok(rows)
    }
}
