//! The bytes that a call would add to those of its arguments, worked out before it makes any.
//!
//! Figures are floats, which neither overflow nor wrap. Where they are not exact, they err on the high side.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};
use nilas_scan::per_second;

use super::MAX_CALL_BYTES;
use super::sizes::{INDEX_BYTES, Measure, width};

const SECOND_NANOS: f64 = 1e9;
const DAY_NANOS: f64 = 86_400.0 * SECOND_NANOS;
const SHORTEST_MONTH_DAYS: f64 = 28.0;
const LONGEST_CHARACTER_BYTES: f64 = 4.0;

/// The ways in which a function multiplies its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Growth {
    Repeat,
    Pad,
    Replace,
    RegexpReplace,
    RepeatItem,
    Resize,
    ReplaceItems,
    Join,
    Range,
}

/// A figure for each row, or one for all.
#[derive(Default)]
struct Figures<T = f64>(Vec<T>);

impl<T: Copy + Default> Figures<T> {
    fn at(&self, row: usize) -> T {
        self.0.get(row).or(self.0.first()).copied().unwrap_or_default()
    }
}

/// The arguments of a call. One that is left out, and a NULL number, count as 0.
struct Arguments<'a>(&'a ScalarFunctionArgs);

impl Growth {
    pub(super) fn of(function: &str) -> Option<Self> {
        Some(match function {
            "repeat" => Self::Repeat,
            "lpad" | "rpad" => Self::Pad,
            "replace" => Self::Replace,
            "regexp_replace" => Self::RegexpReplace,
            "array_repeat" => Self::RepeatItem,
            "array_resize" => Self::Resize,
            "array_replace_all" | "array_replace_n" => Self::ReplaceItems,
            "array_to_string" => Self::Join,
            "range" | "generate_series" => Self::Range,
            _ => return None,
        })
    }

    pub(super) fn bytes(self, function: &ScalarUDF, call: &ScalarFunctionArgs) -> Result<f64> {
        let given = Arguments(call);
        let bytes = |place| given.measured(place, Measure::Bytes);
        let item = |of: &DataType| width(of).max(INDEX_BYTES) as f64;
        Ok(match self {
            Self::Repeat => {
                let (text, count) = (bytes(0)?, given.integers(1)?);
                given.total(|row| text.at(row) * (count.at(row).unwrap_or(0) as f64 - 1.0))
            }
            Self::Pad => {
                let (count, fill) = (given.integers(1)?, bytes(2)?);
                given.total(|row| count.at(row).unwrap_or(0) as f64 * fill.at(row).clamp(1.0, LONGEST_CHARACTER_BYTES))
            }
            Self::Replace | Self::RegexpReplace => self.of_replacing(function, &given)?,
            Self::RepeatItem | Self::Resize => {
                let (own, count) = (bytes(if self == Self::Resize { 2 } else { 0 })?, given.integers(1)?);
                let width = match call.return_type() {
                    DataType::List(items) | DataType::LargeList(items) => item(items.data_type()),
                    other => item(other),
                };
                given.total(|row| count.at(row).unwrap_or(0) as f64 * (width + own.at(row)))
            }
            Self::ReplaceItems => {
                let (items, old, new) = (given.measured(0, Measure::Items)?, bytes(1)?, bytes(2)?);
                given.total(|row| items.at(row) * (new.at(row) - old.at(row)))
            }
            Self::Join => {
                let (items, between, for_null) = (given.measured(0, Measure::Items)?, bytes(1)?, bytes(2)?);
                given.total(|row| items.at(row) * (between.at(row) + for_null.at(row)))
            }
            Self::Range => given.steps(function.name())? * INDEX_BYTES as f64,
        })
    }

    /// Matches are counted only if it would be too much were there one at every byte.
    fn of_replacing(self, function: &ScalarUDF, given: &Arguments) -> Result<f64> {
        let bytes = |place| given.measured(place, Measure::Bytes);
        let (text, new) = (bytes(0)?, bytes(2)?);
        let (old, groups) = match self {
            Self::Replace => (bytes(1)?, Figures::default()),
            _ => (Figures::default(), given.groups(2)?),
        };
        // A group lies within its match, so the first takes no more room than the match leaves.
        let added = |row, matches: f64, matched: f64| {
            matches * (new.at(row) - old.at(row)) + (groups.at(row) - 1.0).max(0.0) * matched
        };
        let at_most = given.total(|row| added(row, text.at(row) + 1.0, text.at(row)));
        if at_most <= MAX_CALL_BYTES as f64 {
            return Ok(at_most);
        }
        let lengths_with = |replacement: &str| {
            let mut call = given.0.clone();
            call.args[2] = ScalarValue::from(replacement).cast_to(&call.args[2].data_type())?.into();
            values(&function.inner().invoke_with_args(call)?).map(|texts| Figures(Measure::Bytes.of(&texts)))
        };
        let (longer, shorter) = (lengths_with("x")?, lengths_with("")?);
        Ok(given.total(|row| added(row, longer.at(row) - shorter.at(row), text.at(row) - shorter.at(row))))
    }
}

impl Arguments<'_> {
    fn total(&self, of_row: impl Fn(usize) -> f64) -> f64 {
        (0..self.0.number_rows.max(1)).map(|row| of_row(row).max(0.0)).sum()
    }

    fn figures<T>(&self, place: usize, of: impl FnOnce(ArrayRef) -> Result<Vec<T>>) -> Result<Figures<T>> {
        self.0.args.get(place).map_or(Ok(Vec::new()), |argument| of(values(argument)?)).map(Figures)
    }

    fn measured(&self, place: usize, measure: Measure) -> Result<Figures> {
        self.figures(place, |array| Ok(measure.of(&array)))
    }

    fn integers(&self, place: usize) -> Result<Figures<Option<i64>>> {
        self.figures(place, |array| Ok(cast(&array, &DataType::Int64)?.as_primitive::<Int64Type>().iter().collect()))
    }

    /// How many groups a replacement may name.
    fn groups(&self, place: usize) -> Result<Figures> {
        let marks = |text: Option<&str>| text.map_or(0.0, |text| text.matches(['$', '\\']).count() as f64);
        self.figures(place, |array| Ok(cast(&array, &DataType::Utf8View)?.as_string_view().iter().map(marks).collect()))
    }

    /// The values of all rows' ranges.
    fn steps(&self, function: &str) -> Result<f64> {
        let (start, stop) = match self.0.args.len() {
            1 => (Figures(vec![Some(0)]), self.integers(0)?),
            _ => (self.integers(0)?, self.integers(1)?),
        };
        let step = match self.0.args.get(2).map(ColumnarValue::data_type) {
            None => Figures(vec![1.0]),
            Some(DataType::Interval(_)) => self.figures(2, |array| {
                let steps = array.as_primitive_opt::<IntervalMonthDayNanoType>().into_iter().flatten();
                steps.map(|step| least_nanos(step.unwrap_or_default(), function)).collect()
            })?,
            Some(_) => Figures(self.integers(2)?.0.into_iter().map(|step| step.unwrap_or(0) as f64).collect()),
        };
        let [from, to] = [0, 1].map(|place| self.0.args.get(place).map_or(1, |end| unit_nanos(&end.data_type())));
        Ok(self.total(|row| match (start.at(row), stop.at(row), step.at(row)) {
            (Some(start), Some(stop), step) if step != 0.0 => {
                (i128::from(stop) * to - i128::from(start) * from) as f64 / step
            }
            _ => 0.0,
        }))
    }
}

/// The values of an argument: just one if it is a constant.
fn values(argument: &ColumnarValue) -> Result<ArrayRef> {
    match argument {
        ColumnarValue::Array(array) => Ok(array.clone()),
        ColumnarValue::Scalar(value) => value.to_array(),
    }
}

/// What the integer 1 stands for in a date or timestamp.
fn unit_nanos(data_type: &DataType) -> i128 {
    match data_type {
        DataType::Date32 => DAY_NANOS as i128,
        DataType::Date64 => 1_000_000,
        DataType::Timestamp(unit, _) => SECOND_NANOS as i128 / i128::from(per_second(*unit)),
        _ => 1,
    }
}

/// A step of one month less 30 days leaves a day in April where it is, so such a range would never end.
fn least_nanos(step: IntervalMonthDayNano, function: &str) -> Result<f64> {
    let parts = [
        f64::from(step.months) * SHORTEST_MONTH_DAYS * DAY_NANOS,
        f64::from(step.days) * DAY_NANOS,
        step.nanoseconds as f64,
    ];
    if parts.iter().any(|part| *part < 0.0) && parts.iter().any(|part| *part > 0.0) {
        return not_impl_err!("{function} with a step whose months, days and time differ in sign is not supported");
    }
    Ok(parts.iter().sum())
}
