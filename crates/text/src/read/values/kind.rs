//! A column's type together with the way its values are read, and the conversion of flat values.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, PrimitiveBuilder, StringViewArray};
use arrow::datatypes::*;
use nilas_scan::{Error, Result};

use super::calendar::{DateOrder, Moment, time_of_day};
use super::number::{Mark, Number};
use crate::read::reader::changed;

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Text,
    Boolean,
    Integer,
    Float,
    /// With this scale.
    Decimal(i8),
    Date(DateOrder),
    Timestamp {
        order: DateOrder,
        unit: TimeUnit,
        zoned: bool,
    },
    Time(TimeUnit),
    List(Box<Kind>),
    Struct(Vec<(String, Kind)>),
    /// An ambiguous column. The table opens, and a query fails only if it reads this column.
    Refused(Box<Kind>, Error),
}

impl Kind {
    pub(crate) fn fields(kinds: &[(String, Kind)]) -> Fields {
        kinds.iter().map(|(name, kind)| Field::new(name, kind.data_type(), true)).collect()
    }

    pub(crate) fn data_type(&self) -> DataType {
        match self {
            Self::Text => DataType::Utf8View,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Decimal(scale) => DataType::Decimal128(DECIMAL128_MAX_PRECISION, *scale),
            Self::Date(_) => DataType::Date32,
            Self::Timestamp { unit, zoned, .. } => DataType::Timestamp(*unit, zoned.then(|| "UTC".into())),
            Self::Time(unit) => DataType::Time64(*unit),
            Self::List(element) => DataType::new_list(element.data_type(), true),
            Self::Struct(kinds) => DataType::Struct(Self::fields(kinds)),
            Self::Refused(kind, _) => kind.data_type(),
        }
    }

    /// The flat values that a row of this kind has, with one element in each list.
    pub(crate) fn width(&self) -> usize {
        match self {
            Self::List(element) => 1 + element.width(),
            Self::Struct(kinds) => kinds.iter().map(|(_, kind)| kind.width()).sum(),
            _ => 1,
        }
    }

    /// Converts flat values. The survey has shown that each fits, so one that does not was not there then.
    pub(crate) fn convert<T: AsRef<str>>(
        &self,
        values: impl ExactSizeIterator<Item = Option<T>>,
        mark: Mark,
    ) -> Result<ArrayRef> {
        let number = |text: &str, scale| Number::parse(text, mark)?.scaled(scale);
        let moment = |text: &str, order| Moment::parse(text)?.nanoseconds(order);
        match *self {
            Self::Text => Ok(Arc::new(values.collect::<StringViewArray>())),
            Self::Boolean => {
                let truth = |text: Option<T>| text.map(|text| text.as_ref().eq_ignore_ascii_case("true"));
                Ok(Arc::new(values.map(truth).collect::<BooleanArray>()))
            }
            Self::Integer => {
                self.each::<Int64Type, _>(values, |text| text.parse().ok().or_else(|| number(text, 0)?.try_into().ok()))
            }
            Self::Float => self.each::<Float64Type, _>(values, |text| {
                let is_plain = mark == Mark::Point || !text.contains('.');
                is_plain.then(|| text.parse().ok()).flatten().or_else(|| Number::parse(text, mark)?.float())
            }),
            Self::Decimal(scale) => self.each::<Decimal128Type, _>(values, |text| number(text, scale)),
            Self::Date(order) => self.each::<Date32Type, _>(values, |text| Moment::parse(text)?.days[order as usize]),
            Self::Timestamp { order, unit: TimeUnit::Nanosecond, .. } => {
                self.each::<TimestampNanosecondType, _>(values, |text| moment(text, order)?.try_into().ok())
            }
            Self::Timestamp { order, .. } => {
                self.each::<TimestampMicrosecondType, _>(values, |text| (moment(text, order)? / 1000).try_into().ok())
            }
            Self::Time(TimeUnit::Nanosecond) => self.each::<Time64NanosecondType, _>(values, time_of_day),
            Self::Time(_) => self.each::<Time64MicrosecondType, _>(values, |text| Some(time_of_day(text)? / 1000)),
            Self::Refused(_, ref error) => Err(error.clone()),
            Self::List(_) | Self::Struct(_) => Err(Error::internal("a nested column is read as a flat one")),
        }
    }

    fn each<P: ArrowPrimitiveType, T: AsRef<str>>(
        &self,
        values: impl ExactSizeIterator<Item = Option<T>>,
        parse: impl Fn(&str) -> Option<P::Native>,
    ) -> Result<ArrayRef> {
        let mut parsed = PrimitiveBuilder::<P>::with_capacity(values.len());
        for text in values {
            parsed.append_option(text.map(|text| parse(text.as_ref()).ok_or_else(changed)).transpose()?);
        }
        let array: PrimitiveArray<P> = parsed.finish();
        Ok(Arc::new(array.with_data_type(self.data_type())))
    }
}
