//! The SQL types that we plan otherwise than DataFusion: times and timestamps.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::error::Result;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::sql::sqlparser::ast::{self, CastKind, Expr, ObjectName, TimezoneInfo};

use super::names::quoted;

/// The name of a type that the binder writes, with a number of digits and a zone. SQL has no such type.
const ZONED: &str = "timestamp in zone";
const UNITS: [(TimeUnit, u64); 4] =
    [(TimeUnit::Second, 0), (TimeUnit::Millisecond, 3), (TimeUnit::Microsecond, 6), (TimeUnit::Nanosecond, 9)];

/// The coarsest unit that holds so many digits of a second.
pub(super) fn unit_for(digits: u64) -> TimeUnit {
    UNITS.iter().find(|(_, held)| *held >= digits).map_or(TimeUnit::Nanosecond, |(unit, _)| *unit)
}

/// The syntax for a timestamp type.
pub(super) fn timestamp(unit: TimeUnit, zone: Option<&str>) -> ast::DataType {
    let digits = UNITS.iter().find(|(known, _)| *known == unit).map(|(_, digits)| *digits);
    match zone.zip(digits) {
        Some((zone, digits)) => ast::DataType::Custom(zoned_name(), vec![digits.to_string(), zone.to_owned()]),
        None => ast::DataType::Timestamp(digits, TimezoneInfo::None),
    }
}

fn zoned_name() -> ObjectName {
    vec![quoted(ZONED)].into()
}

/// Puts a cast around `expr`.
pub(super) fn cast_to(expr: &mut Expr, data_type: ast::DataType) {
    let inner = Box::new(std::mem::replace(expr, Expr::value(ast::Value::Null)));
    *expr = Expr::Cast { kind: CastKind::Cast, expr: inner, data_type, array: false, format: None };
}

/// Casts times of several units to one type, and binaries of several layouts too: DataFusion finds none for them.
pub(super) fn unify_layouts(operands: &mut [(&mut Expr, DataType)], compared: bool) {
    let nanoseconds = DataType::Time64(TimeUnit::Nanosecond);
    let digits = operands.iter().any(|(_, of)| *of == nanoseconds).then_some(9);
    let common = |of: &DataType| match of {
        DataType::Time32(_) | DataType::Time64(_) => Some(ast::DataType::Time(digits, TimezoneInfo::None)),
        // A comparison does find one, and a column without a cast can prune.
        DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_) if !compared => {
            Some(ast::DataType::Bytea)
        }
        _ => None,
    };
    let mut affected: Vec<_> = operands.iter_mut().filter(|(_, of)| common(of).is_some()).collect();
    if affected.iter().any(|(_, of)| *of != affected[0].1) {
        affected.iter_mut().for_each(|(operand, of)| common(of).into_iter().for_each(|to| cast_to(operand, to)));
    }
}

/// Gives a plain `TIME` and `TIMESTAMP` microseconds, as Iceberg's have: nanoseconds end in 2262.
#[derive(Debug)]
pub(super) struct Timestamps {
    pub(super) session_zone: Option<String>,
}

impl TypePlanner for Timestamps {
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        let (unit, zone) = match written {
            ast::DataType::Time(digits @ (None | Some(6 | 9)), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                let time = DataType::Time64(digits.map_or(TimeUnit::Microsecond, unit_for));
                return Ok(Some(Arc::new(Field::new("", time, true))));
            }
            ast::DataType::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
                (TimeUnit::Microsecond, self.session_zone.as_deref())
            }
            ast::DataType::Timestamp(None, _) => (TimeUnit::Microsecond, None),
            ast::DataType::Custom(name, details) if *name == zoned_name() => {
                let [digits, zone] = details.as_slice() else { return Ok(None) };
                let Ok(digits) = digits.parse() else { return Ok(None) };
                (unit_for(digits), Some(zone.as_str()))
            }
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", DataType::Timestamp(unit, zone.map(Into::into)), true))))
    }
}
