//! The values that one key may take in some rows, in a form that always compares.

use nilas_scan::{Summary, Value};

/// A value of a key, or an end beyond all of them. The values of one key are all of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Point {
    Least,
    Int(i128),
    Bytes(Vec<u8>),
    Greatest,
}

impl Point {
    pub(super) fn of(value: Option<Value>) -> Option<Self> {
        match value? {
            Value::Int(int) => Some(Self::Int(int)),
            Value::Bytes(bytes) => Some(Self::Bytes(bytes)),
            Value::Float(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Span {
    /// Bounds that include every value; `None` if every row is NULL.
    pub(super) values: Option<(Point, Point)>,
    pub(super) may_have_null: bool,
}

impl Span {
    pub(super) fn of(summary: Summary) -> Self {
        let low = Point::of(summary.low).unwrap_or(Point::Least);
        let high = Point::of(summary.high).unwrap_or(Point::Greatest);
        let values = if low <= high { (low, high) } else { (Point::Least, Point::Greatest) };
        let Summary { may_have_value, may_have_null, .. } = summary;
        Self { values: may_have_value.then_some(values), may_have_null: may_have_null || !may_have_value }
    }
}

/// A guess at the share of the values in `low..=high` that lie strictly between `above` and `below`.
pub(super) fn share_between((low, high): (&Point, &Point), (above, below): (&Point, &Point)) -> f64 {
    if above >= below || above >= high || below <= low {
        return 0.0;
    }
    let common = match (low, high) {
        (Point::Bytes(low), Point::Bytes(high)) => low.iter().zip(high).take_while(|(low, high)| low == high).count(),
        _ => 0,
    };
    // A string counts as the number in its first bytes after those that all of the values share.
    let number = |point: &Point| match point {
        Point::Int(int) => Some(*int),
        Point::Bytes(bytes) => {
            Some((0..8).fold(0, |sum, at| sum << 8 | i128::from(*bytes.get(common + at).unwrap_or(&0))))
        }
        Point::Least | Point::Greatest => None,
    };
    let share = || {
        let first = if above < low { number(low)? } else { number(above)?.checked_add(1)? };
        let last = if below > high { number(high)? } else { number(below)?.checked_sub(1)? };
        let all = number(high)?.checked_sub(number(low)?)? as f64 + 1.0;
        Some((last.checked_sub(first)? as f64 + 1.0) / all)
    };
    share().unwrap_or(0.0)
}
