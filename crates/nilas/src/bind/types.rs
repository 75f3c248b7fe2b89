//! The SQL types that we plan otherwise than DataFusion: timestamps and `UUID`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::exec_err;
use datafusion::error::Result;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};
use datafusion::sql::sqlparser::ast::{self, CastKind, Expr, Ident, ObjectName, TimezoneInfo};
use uuid::Uuid;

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
    let common = |of: &DataType| match of {
        DataType::Time32(_) | DataType::Time64(_) => Some(ast::DataType::Time(None, TimezoneInfo::None)),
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

/// Gives a plain `TIMESTAMP` microseconds, as Iceberg's has: nanoseconds end in 2262.
#[derive(Debug)]
pub(super) struct Timestamps {
    pub(super) session_zone: Option<String>,
}

impl TypePlanner for Timestamps {
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        let (unit, zone) = match written {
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

/// A cast to `UUID`, which gives the text that a UUID column reads as: lower case, with hyphens.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum ToUuid {
    Cast,
    TryCast,
}

impl ToUuid {
    pub(super) fn named(name: &str) -> Option<Self> {
        [Self::Cast, Self::TryCast].into_iter().find(|function| function.name() == name)
    }

    /// Replaces `expr` by a call if it is a cast to `UUID`, or such a literal.
    pub(super) fn bind(expr: &mut Expr) {
        let (function, operand) = match expr {
            Expr::Cast { kind, expr, data_type: ast::DataType::Uuid, format: None, .. } => {
                let tries = matches!(kind, CastKind::TryCast | CastKind::SafeCast);
                (if tries { Self::TryCast } else { Self::Cast }, Expr::clone(expr))
            }
            Expr::TypedString(ast::TypedString { data_type: ast::DataType::Uuid, value, .. }) => {
                (Self::Cast, Expr::Value(value.clone()))
            }
            _ => return,
        };
        *expr = super::scope::call(Ident::new(function.name()), vec![operand]);
    }
}

impl ScalarUDFImpl for ToUuid {
    fn name(&self) -> &str {
        match self {
            Self::Cast => "cast_to_uuid",
            Self::TryCast => "try_cast_to_uuid",
        }
    }

    fn signature(&self) -> &Signature {
        static TEXT: Signature = Signature {
            type_signature: TypeSignature::String(1),
            volatility: Volatility::Immutable,
            parameter_names: None,
        };
        &TEXT
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8View)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let canonical = |text: &str| match Uuid::try_parse(text) {
            Ok(uuid) => Ok(Some(uuid.to_string())),
            Err(_) if *self == Self::TryCast => Ok(None),
            Err(_) => exec_err!("'{text:.100}' is not a UUID"),
        };
        let [texts] = datafusion::common::utils::take_function_args(self.name(), call.args)?;
        let texts = cast(&texts.into_array(call.number_rows)?, &DataType::Utf8View)?;
        let uuids = texts.as_string_view().iter().map(|text| text.map_or(Ok(None), canonical));
        Ok((Arc::new(uuids.collect::<Result<StringViewArray>>()?) as ArrayRef).into())
    }
}
