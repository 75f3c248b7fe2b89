//! Chooses the unit and zone of timestamps, where DataFusion would take nanoseconds and drop the zone.
//!
//! Nanoseconds span only the years 1677 to 2262, so they are used only where an operand has them. A date or a text
//! takes the type of the timestamp that it meets, which leaves a column without a cast, and so fit for pruning.

use std::ops::RangeInclusive;

use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr, TimezoneInfo, Value, ValueWithSpan};

use super::Binder;
use super::expr::Aliases;
use super::literals::{arguments, quoted_text};
use super::types::{cast_to, timestamp, unit_for};
use crate::error::{Error, Result};

const NANOSECOND_YEARS: RangeInclusive<u32> = 1677..=2262;

impl Binder<'_> {
    /// Sets the unit of `expr`, if it makes a time or a timestamp and names none. Its operands are already bound.
    pub(super) fn type_timestamp(&mut self, expr: &mut Expr, aliases: Aliases) {
        match expr {
            Expr::TypedString(ast::TypedString {
                data_type: ast::DataType::Timestamp(digits @ None, _) | ast::DataType::Time(digits @ None, _),
                value,
                ..
            }) => {
                // A constant of `AS OF` or of a table function meets none of the engine's repairs.
                if let Value::SingleQuotedString(text) = &mut value.value {
                    *text = nilas_exec::regular_time(text).into_owned();
                }
                *digits = value.value.clone().into_string().filter(|text| needs_nanoseconds(text)).map(|_| 9);
            }
            Expr::Cast { expr: operand, data_type: ast::DataType::Timestamp(digits @ None, zone), .. } => {
                match self.type_of(operand, aliases) {
                    // An integer counts seconds.
                    Some(from) if from.is_integer() => cast_to(operand, ast::DataType::Timestamp(Some(0), *zone)),
                    Some(from) if !fits_microseconds(operand, &from) => *digits = Some(9),
                    _ => {}
                }
            }
            Expr::Cast { expr: operand, data_type: ast::DataType::Time(digits @ None, _), .. } => {
                *digits = quoted_text(operand).is_some_and(needs_nanoseconds).then_some(9);
            }
            Expr::AtTimeZone { timestamp: operand, time_zone } => {
                if let Some(zone) = quoted_text(time_zone)
                    && self.type_of(operand, aliases).is_some_and(|from| fits_microseconds(operand, &from))
                {
                    let zoned = timestamp(TimeUnit::Microsecond, Some(zone));
                    *expr = std::mem::replace(operand, Expr::value(Value::Null));
                    cast_to(expr, zoned);
                }
            }
            // DataFusion would keep a date, and drop the hours.
            Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
                let is_plain = |it: &Expr| matches!(it, Expr::Value(_)) || is_whole_days(it);
                if is_plain(left) || is_plain(right) {
                    return;
                }
                let date = match (self.type_of(left, aliases), self.type_of(right, aliases)) {
                    (
                        Some(DataType::Date32 | DataType::Date64),
                        Some(DataType::Interval(_) | DataType::Duration(_)),
                    ) => left,
                    (
                        Some(DataType::Interval(_) | DataType::Duration(_)),
                        Some(DataType::Date32 | DataType::Date64),
                    ) => right,
                    _ => return,
                };
                cast_to(date, timestamp(TimeUnit::Microsecond, None));
            }
            Expr::Function(call) => match call.name.to_string().as_str() {
                "now" | "current_timestamp" => cast_to(expr, ast::DataType::Timestamp(None, TimezoneInfo::Tz)),
                "current_time" | "make_time" => cast_to(expr, ast::DataType::Time(None, TimezoneInfo::None)),
                "date_trunc" | "datetrunc" | "date_bin" => {
                    if let Some(time) = arguments(call).into_iter().nth(1)
                        && let Some(from) = self.type_of(time, aliases)
                        && takes_a_unit(&from)
                        && fits_microseconds(time, &from)
                    {
                        cast_to(time, timestamp(TimeUnit::Microsecond, None));
                    }
                }
                _ => {}
            },
            _ => {}
        }
    }
}

/// Refuses a format of Spark or PostgreSQL, such as `'yyyy-MM'`, which would come back as it is.
pub(super) fn check_format(call: &mut ast::Function) -> Result<()> {
    const FOR_DURATIONS: [&str; 2] = ["pretty", "ISO8601"];
    if matches!(call.name.to_string().as_str(), "to_char" | "date_format")
        && let Some(format) = arguments(call).get(1).and_then(|format| quoted_text(format))
        && format.contains(char::is_alphabetic)
        && !format.contains('%')
        && !FOR_DURATIONS.contains(&format)
    {
        return Err(Error::invalid(format_args!(
            "the format '{format}' has no fields: write them as in '%Y-%m-%d %H:%M:%S'"
        )));
    }
    Ok(())
}

/// Casts the dates and texts among `operands` to the type of the timestamps among them, if there are any.
pub(super) fn unify(operands: &mut [(&mut Expr, DataType)], compared: bool) {
    let stamps = || {
        operands.iter().filter_map(|(_, of)| match of {
            DataType::Timestamp(unit, zone) => Some((*unit, zone.clone())),
            _ => None,
        })
    };
    let Some(finest) = stamps().map(|(unit, _)| unit).max() else { return };
    let zone = stamps().find_map(|(_, zone)| zone);
    let texts = operands.iter().filter(|(_, of)| of.is_string());
    let needed = texts.map(|(text, _)| quoted_text(text).map_or(TimeUnit::Microsecond, unit_of));
    let mut unit = needed.fold(finest, TimeUnit::max);
    // Beside a time that is out of their range, nanoseconds decide nothing.
    if compared && operands.len() == 2 && operands.iter().any(|(operand, _)| is_far(operand)) {
        unit = unit.min(TimeUnit::Microsecond);
    }
    for (operand, of) in operands {
        match of {
            DataType::Timestamp(own, zone) if *own > unit => cast_to(operand, timestamp(unit, zone.as_deref())),
            // A difference would read it as UTC.
            DataType::Timestamp(_, None) if !compared && zone.is_some() => {
                cast_to(operand, timestamp(unit, zone.as_deref()))
            }
            _ if takes_a_unit(of) => cast_to(operand, timestamp(unit, zone.as_deref())),
            _ => {}
        }
    }
}

/// Whether `expr` is a literal in a year that nanoseconds do not reach.
pub(super) fn is_far(expr: &Expr) -> bool {
    let text = match expr {
        Expr::TypedString(ast::TypedString {
            value: ValueWithSpan { value: Value::SingleQuotedString(text), .. },
            ..
        }) => Some(text.as_str()),
        Expr::Cast { expr, .. } => quoted_text(expr),
        other => quoted_text(other),
    };
    let year = text.and_then(|text| text.split_once('-')?.0.parse().ok());
    year.is_some_and(|year| !NANOSECOND_YEARS.contains(&year))
}

/// Whether `expr` is a literal interval with no part of a day.
fn is_whole_days(expr: &Expr) -> bool {
    let Expr::Interval(ast::Interval { value, leading_field, .. }) = expr else { return false };
    let amount = quoted_text(value).map_or_else(|| value.to_string(), str::to_owned);
    let unit = leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    parse_interval_month_day_nano(format!("{amount} {unit}").trim()).is_ok_and(|interval| interval.nanoseconds == 0)
}

fn takes_a_unit(of: &DataType) -> bool {
    of.is_string() || matches!(of, DataType::Date32 | DataType::Date64)
}

fn fits_microseconds(operand: &Expr, of: &DataType) -> bool {
    !of.is_numeric()
        && !matches!(of, DataType::Timestamp(TimeUnit::Nanosecond, _))
        && !quoted_text(operand).is_some_and(needs_nanoseconds)
}

fn needs_nanoseconds(text: &str) -> bool {
    unit_of(text) == TimeUnit::Nanosecond
}

/// The coarsest unit that holds the fraction of a second in `text`.
fn unit_of(text: &str) -> TimeUnit {
    let fraction = text.split_once('.').and_then(|(_, rest)| rest.split(|next: char| !next.is_ascii_digit()).next());
    unit_for(fraction.unwrap_or_default().trim_end_matches('0').len() as u64)
}
