//! What a file's statistics promise about a column: its zone map, or else the footer's figures.
//!
//! A zone is a fixed number of rows. Only aggregates that are known by their full name, options
//! included, are used: their bounds leave out NaN, and a string's may be shortened but still holds.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, UInt64Array, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::UInt64Type;
use nilas_scan::{Adapter, Error, Result, Summary, Value};
use vortex::dtype::{DType, PType};
use vortex::expr::stats::Stat;
use vortex::file::FileStatistics;
use vortex::layout::LayoutRef;
use vortex::layout::layouts::zoned::Zoned;

use crate::input::Input;
use crate::layout::{Part, child, rows_of};
use crate::stored::Stored;
use crate::types::{decode, exact};

/// A few bytes can stand for any number of zones, which are decoded at once. This many cover 34 billion rows.
const MAX_ZONES: usize = 1 << 22;

pub(crate) struct Zones {
    zone_rows: usize,
    file_rows: usize,
    low: Option<Bounds>,
    high: Option<Bounds>,
    nulls: Option<UInt64Array>,
    nans: Option<UInt64Array>,
}

/// One end of each zone's values, NULL where it is unknown.
struct Bounds {
    values: ArrayRef,
    /// Puts the loosest bound first, and an unknown one before all.
    loosest_first: DynComparator,
}

impl Zones {
    /// The zone map of a column's layout, if it has one that fits its rows.
    pub(crate) fn read(input: &Arc<Input>, layout: &LayoutRef) -> Result<Option<Self>> {
        let Some(zoned) = layout.as_opt::<Zoned>().filter(|zoned| zoned.zone_len() != 0) else { return Ok(None) };
        let (zone_rows, file_rows, count) = (zoned.zone_len(), rows_of(layout), zoned.nzones());
        if count != file_rows.div_ceil(zone_rows) || count > MAX_ZONES {
            return Ok(None);
        }
        let table = decode(Stored::open(input, &Part::whole(child(layout, 1)?))?.slice(0..count)?, None)?;
        let table = table.as_struct_opt().ok_or_else(|| Error::damaged("a zone map is not a table"))?;
        let named = |name: &str| table.column_by_name(name).cloned();
        let bounded =
            |name: &str| table.column_names().into_iter().find(|found| found.starts_with(name)).and_then(named);
        // A shortened maximum is the first field of a struct, and NULL if no short string lies above it.
        let bounded_max =
            bounded("vortex.bounded_max(").map(|max| Adapter::Field(0, Box::new(Adapter::Same)).apply(max));
        let low = named("vortex.min()").or_else(|| bounded("vortex.bounded_min("));
        let high = named("vortex.max()").or(bounded_max.transpose()?);
        let counts = |name| named(name)?.as_primitive_opt::<UInt64Type>().cloned();
        let (low, high) = (Bounds::new(low, false), Bounds::new(high, true));
        Ok(Some(Self {
            zone_rows,
            file_rows,
            low,
            high,
            nulls: counts("vortex.null_count()"),
            nans: counts("vortex.nan_count()"),
        }))
    }

    /// The whole file as one zone. The footer's bounds on strings and floats are left out, as they promise less.
    pub(crate) fn of_file(statistics: &FileStatistics, column: usize, file_rows: usize) -> Self {
        let (stats, dtype) = statistics.get(column);
        let ordered = dtype.is_int() || matches!(dtype, DType::Bool(_) | DType::Decimal(..) | DType::Extension(_));
        let bound = |stat| ordered.then(|| exact(stats, stat, dtype)).flatten();
        let nulls =
            exact(stats, Stat::NullCount, &PType::U64.into()).and_then(|nulls| nulls.as_primitive_opt().cloned());
        let (low, high) = (Bounds::new(bound(Stat::Min), false), Bounds::new(bound(Stat::Max), true));
        Self { zone_rows: file_rows.max(1), file_rows, low, high, nulls, nans: None }
    }

    pub(crate) fn memory_size(&self) -> usize {
        let bounds = [&self.low, &self.high].into_iter().flatten().map(|bounds| bounds.values.get_array_memory_size());
        let counts = [&self.nulls, &self.nans].into_iter().flatten().map(Array::get_array_memory_size);
        size_of::<Self>() + bounds.chain(counts).sum::<usize>()
    }

    /// What holds of `rows`, from all the zones that they touch.
    pub(crate) fn summary(&self, rows: &Range<usize>) -> Summary {
        let with_values =
            || self.over(rows).filter(|&zone| count(&self.nulls, zone) != Some(self.rows(zone).len() as u64));
        let may_have = |counts| self.over(rows).any(|zone| count(counts, zone) != Some(0));
        let loosest = |bounds: &Option<Bounds>| {
            let Bounds { values, loosest_first } = bounds.as_ref()?;
            Value::of(values, with_values().min_by(|&a, &b| loosest_first(a, b))?)
        };
        Summary {
            low: loosest(&self.low),
            high: loosest(&self.high),
            may_have_null: may_have(&self.nulls),
            may_have_value: with_values().next().is_some(),
            may_have_nan: may_have(&self.nans),
        }
    }

    /// The part of `rows` in each zone, counted from their start, with the zone's summary.
    pub(crate) fn each(&self, rows: &Range<usize>) -> Vec<(Range<usize>, Summary)> {
        let part = |zone| {
            let own = self.rows(zone);
            (own.start.max(rows.start) - rows.start..own.end.min(rows.end) - rows.start, self.summary(&own))
        };
        self.over(rows).map(part).collect()
    }

    /// About how many of `rows` are NULL.
    pub(crate) fn null_count(&self, rows: &Range<usize>) -> Option<u64> {
        let (mut nulls, mut covered) = (0.0, 0);
        for zone in self.over(rows) {
            nulls += count(&self.nulls, zone)? as f64;
            covered += self.rows(zone).len();
        }
        Some((nulls * rows.len() as f64 / covered as f64) as u64)
    }

    fn over(&self, rows: &Range<usize>) -> Range<usize> {
        rows.start / self.zone_rows..rows.end.div_ceil(self.zone_rows)
    }

    fn rows(&self, zone: usize) -> Range<usize> {
        zone * self.zone_rows..self.file_rows.min((zone + 1) * self.zone_rows)
    }
}

impl Bounds {
    fn new(values: Option<ArrayRef>, descending: bool) -> Option<Self> {
        let values = values.filter(|values| !values.data_type().is_nested())?;
        let loosest_first = make_comparator(&values, &values, SortOptions { descending, nulls_first: true }).ok()?;
        Some(Self { values, loosest_first })
    }
}

fn count(counts: &Option<UInt64Array>, zone: usize) -> Option<u64> {
    counts.as_ref().filter(|counts| counts.is_valid(zone)).map(|counts| counts.value(zone))
}
