//! The structured form of a filter, and the proof that metadata settles it.
//!
//! A [`Condition`] holds for exactly the rows that pass its filter; what cannot be put that way is
//! [`Condition::Unknown`]. Negation is folded into the tests, so a NULL result counts as false.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::ops::Bound;

use crate::{Summary, Value};

/// Which of some rows pass, as far as can be proven. Ordered from fewest to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// No row passes.
    None,
    /// Nothing is proven.
    Maybe,
    /// Every row passes.
    All,
}

/// A test of one column. Its values have the column's type, and are never NaN.
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    /// The value is NULL.
    IsNull,
    /// The value is not NULL.
    NotNull,
    /// The value lies between a lower and an upper bound.
    Range(Bound<Value>, Bound<Value>),
    /// The value is one of these, which are in ascending order.
    In(Vec<Value>),
    /// The value is neither NULL nor one of these, which are in ascending order.
    NotIn(Vec<Value>),
}

/// Tests of a table's columns, joined by AND and OR.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// A part that metadata cannot judge.
    Unknown,
    /// A test of the table's column with this index.
    Test(usize, Test),
    /// Every part holds. With no parts, every row passes.
    And(Vec<Condition>),
    /// Some part holds. With no parts, no row passes.
    Or(Vec<Condition>),
}

impl Condition {
    /// The condition that all `parts` hold. Two ends of one column's range become one test, which no NaN passes.
    pub fn all(mut parts: Vec<Condition>) -> Self {
        let lower = parts.iter().position(|part| matches!(part, Self::Test(_, Test::Range(_, Bound::Unbounded))));
        if let Some((lower, Self::Test(column, Test::Range(from, _)))) = lower.map(|lower| (lower, &parts[lower])) {
            let closed = parts.iter().find_map(|part| match part {
                Self::Test(other, Test::Range(Bound::Unbounded, to)) if other == column => {
                    Some(Test::Range(from.clone(), to.clone()))
                }
                _ => None,
            });
            if let Some(closed) = closed {
                parts[lower] = Self::Test(*column, closed);
            }
        }
        Self::And(parts)
    }

    /// The outcome of the whole, given that of each test.
    pub fn outcome(&self, judge: &mut impl FnMut(usize, &Test) -> Outcome) -> Outcome {
        let mut fold = |parts: &[Condition], start: Outcome, stop: Outcome| {
            let mut outcome = start;
            for part in parts {
                match part.outcome(judge) {
                    found if found == stop => return stop,
                    Outcome::Maybe => outcome = Outcome::Maybe,
                    _ => {}
                }
            }
            outcome
        };
        match self {
            Self::Unknown => Outcome::Maybe,
            Self::And(parts) => fold(parts, Outcome::All, Outcome::None),
            Self::Or(parts) => fold(parts, Outcome::None, Outcome::All),
            Self::Test(column, test) => judge(*column, test),
        }
    }

    /// Whether it is proven that no row passes.
    pub fn rules_out(&self, mut judge: impl FnMut(usize, &Test) -> Outcome) -> bool {
        self.outcome(&mut judge) == Outcome::None
    }
}

impl Test {
    /// Which of the summarised rows pass.
    pub fn outcome(&self, summary: &Summary) -> Outcome {
        let on_null = if *self == Test::IsNull { Outcome::All } else { Outcome::None };
        match (summary.may_have_value, summary.may_have_null) {
            (true, false) => self.on_values(summary),
            (false, true) => on_null,
            (true, true) if self.on_values(summary) == on_null => on_null,
            // With neither values nor NULLs there are no rows, or the metadata is wrong.
            _ => Outcome::Maybe,
        }
    }

    fn on_values(&self, summary: &Summary) -> Outcome {
        let (low, high) = match (&summary.low, &summary.high) {
            (Some(low), Some(high)) if !matches!(low.partial_cmp(high), Some(Less | Equal)) => (None, None),
            (low, high) => (low.as_ref(), high.as_ref()),
        };
        let floats = [low, high].iter().any(|bound| matches!(bound, Some(Value::Float(_))));
        // The first value that is not below the bounds is above them, if there is one.
        let outside = |values: &[Value]| {
            let first = values.get(values.partition_point(|value| low.is_some_and(|low| value < low)));
            first.is_none_or(|first| high.is_some_and(|high| first > high))
        };
        // Floats are left out because 0.0 and -0.0 share their bounds.
        let only = |values: &[Value]| {
            !floats
                && low == high
                && low.is_some_and(|only| values.get(values.partition_point(|value| value < only)) == Some(only))
        };
        let (none, all) = match self {
            Test::IsNull => (true, false),
            Test::NotNull => (false, true),
            Test::In(values) => (outside(values), only(values)),
            Test::NotIn(values) => (only(values), outside(values)),
            Test::Range(from, to) => {
                // By its sign, a NaN sorts beyond either end of the other floats.
                let nan = floats && summary.may_have_nan;
                let open = matches!(from, Bound::Unbounded) || matches!(to, Bound::Unbounded);
                let none = admits(from, high, Greater) == Some(false) || admits(to, low, Less) == Some(false);
                let all = admits(from, low, Greater) == Some(true) && admits(to, high, Less) == Some(true);
                (none && !(nan && open), all && !nan)
            }
        };
        match (none, all) {
            (true, _) => Outcome::None,
            (_, true) => Outcome::All,
            _ => Outcome::Maybe,
        }
    }
}

/// Whether `value` lies on the `inner` side of a range's `end`, if that is known.
fn admits(end: &Bound<Value>, value: Option<&Value>, inner: std::cmp::Ordering) -> Option<bool> {
    match end {
        Bound::Unbounded => Some(true),
        Bound::Included(end) => Some(value?.partial_cmp(end)? != inner.reverse()),
        Bound::Excluded(end) => Some(value?.partial_cmp(end)? == inner),
    }
}
