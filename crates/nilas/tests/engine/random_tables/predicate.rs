//! Random conditions on the model's rows, as SQL and as a row-by-row check in three-valued logic.

use rand::Rng;
use rand::rngs::StdRng;

use super::model::{Column, Row};
use crate::support::pick;

pub enum Predicate {
    Compare(Column, &'static str, i64),
    In(Column, Vec<Option<i64>>),
    IsNull(Column),
    Distinct(Column, i64),
    IdModulo(i64),
    KeyBelowId,
    Not(Box<Predicate>),
    And(Box<Predicate>, Box<Predicate>),
    Or(Box<Predicate>, Box<Predicate>),
}

impl Predicate {
    pub fn random(random: &mut StdRng, depth: u32, ids: i64) -> Self {
        let column = pick(random, &Column::ALL);
        let value = |random: &mut StdRng| match column {
            Column::Id => random.random_range(0..=ids),
            _ => column.random(random),
        };
        let inner = |random: &mut StdRng| Box::new(Self::random(random, depth - 1, ids));
        match random.random_range(0..if depth == 0 { 10 } else { 22 }) {
            0..5 => Self::Compare(column, pick(random, &["=", "=", "<>", "<", "<=", ">", ">="]), value(random)),
            5 => Self::In(
                column,
                (0..random.random_range(1..7)).map(|_| random.random_bool(0.9).then(|| value(random))).collect(),
            ),
            6 => Self::IsNull(column),
            7 => Self::Distinct(column, value(random)),
            8 => Self::IdModulo(random.random_range(2..5)),
            9 => Self::KeyBelowId,
            10..13 => Self::Not(inner(random)),
            13..18 => Self::And(inner(random), inner(random)),
            _ => Self::Or(inner(random), inner(random)),
        }
    }

    pub fn sql(&self) -> String {
        match self {
            Self::Compare(column, operator, value) => {
                format!("{} {operator} {}", column.name(), column.literal(*value))
            }
            Self::In(column, values) => {
                let literals = values.iter().map(|value| value.map_or("NULL".into(), |value| column.literal(value)));
                format!("{} IN ({})", column.name(), Vec::from_iter(literals).join(", "))
            }
            Self::IsNull(column) => format!("{} IS NULL", column.name()),
            Self::Distinct(column, value) => format!("{} IS DISTINCT FROM {}", column.name(), column.literal(*value)),
            Self::IdModulo(divisor) => format!("id % {divisor} = 0"),
            Self::KeyBelowId => "key * 10 < id".into(),
            Self::Not(inner) => format!("NOT ({})", inner.sql()),
            Self::And(left, right) => format!("({}) AND ({})", left.sql(), right.sql()),
            Self::Or(left, right) => format!("({}) OR ({})", left.sql(), right.sql()),
        }
    }

    /// `None` is SQL's unknown.
    pub fn holds(&self, row: &Row) -> Option<bool> {
        let get = |column: &Column| row[*column as usize];
        let decided_by = |deciding: bool, sides: [Option<bool>; 2]| match sides {
            _ if sides.contains(&Some(deciding)) => Some(deciding),
            [Some(_), Some(_)] => Some(!deciding),
            _ => None,
        };
        match self {
            Self::Compare(column, operator, value) => Some(operator.contains(match get(column)?.cmp(value) {
                std::cmp::Ordering::Less => '<',
                std::cmp::Ordering::Equal => '=',
                std::cmp::Ordering::Greater => '>',
            })),
            Self::In(column, values) => {
                let found = values.contains(&Some(get(column)?));
                (found || !values.contains(&None)).then_some(found)
            }
            Self::IsNull(column) => Some(get(column).is_none()),
            Self::Distinct(column, value) => Some(get(column) != Some(*value)),
            Self::IdModulo(divisor) => Some(get(&Column::Id)? % divisor == 0),
            Self::KeyBelowId => Some(get(&Column::Key)? * 10 < get(&Column::Id)?),
            Self::Not(inner) => inner.holds(row).map(|holds| !holds),
            Self::And(left, right) => decided_by(false, [left.holds(row), right.holds(row)]),
            Self::Or(left, right) => decided_by(true, [left.holds(row), right.holds(row)]),
        }
    }
}
