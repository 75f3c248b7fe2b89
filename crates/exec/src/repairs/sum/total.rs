//! The exact sum of one group, or of a window's frame.

use std::fmt::{self, Debug};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowNumericType, AsArray};
use arrow::compute::sum;
use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Int64Type};
use datafusion::common::{ScalarValue, exec_err, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;

/// So many small values have a sum that fits: they leave it 24 bits, less one for the sign.
const SMALL_ROWS: usize = 1 << 22;

/// An integer that can be summed exactly.
pub(crate) trait Term: ArrowNativeTypeOp {
    /// Adds `term`, and says whether the result wrapped around.
    fn add_to(&mut self, term: Self) -> bool;
    fn take_from(&mut self, term: Self) -> bool;
    fn is_small(self) -> bool;
    /// Whether a total has no more digits than its type allows.
    fn fits(self, of: &DataType) -> bool;

    /// The way in which adding this term wraps a total, if it does.
    fn direction(self) -> i64 {
        if self.is_lt(Self::ZERO) { -1 } else { 1 }
    }
}

macro_rules! terms {
    ($($type:ty)*) => {$(
        impl Term for $type {
            #[inline]
            fn add_to(&mut self, term: Self) -> bool {
                let wrapped;
                (*self, wrapped) = self.overflowing_add(term);
                wrapped
            }

            #[inline]
            fn take_from(&mut self, term: Self) -> bool {
                let wrapped;
                (*self, wrapped) = self.overflowing_sub(term);
                wrapped
            }

            #[inline]
            fn is_small(self) -> bool {
                (Self::MIN >> 24..=Self::MAX >> 24).contains(&self)
            }

            #[inline]
            fn fits(self, of: &DataType) -> bool {
                let DataType::Decimal128(digits, _) = of else { return true };
                Decimal128Type::is_valid_decimal_precision(self.into(), *digits)
            }
        }
    )*};
}
terms!(i64 u64 i128);

/// Whether the sum of any of `terms` is sure to fit their type.
pub(crate) fn cannot_wrap<T: Term>(terms: &[T]) -> bool {
    terms.len() <= SMALL_ROWS && terms.iter().fold(true, |all, term| all & term.is_small())
}

pub(super) fn overflow<T>(of: &DataType) -> Result<T> {
    exec_err!("overflow: a sum does not fit {of}; cast its argument to a wider type")
}

pub(super) struct Total<T: ArrowNumericType> {
    of: DataType,
    sum: T::Native,
    wraps: i64,
    /// The values and states in the sum, which is NULL without any.
    terms: usize,
}

impl<T: ArrowNumericType> Total<T> {
    pub(super) fn new(of: DataType) -> Self {
        Self { of, sum: T::Native::ZERO, wraps: 0, terms: 0 }
    }

    fn wrapped(&self) -> Result<ScalarValue> {
        ScalarValue::new_primitive::<T>((self.terms > 0).then_some(self.sum), &self.of)
    }
}

impl<T: ArrowNumericType> Debug for Total<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Total({})", self.of)
    }
}

impl<T: ArrowNumericType<Native: Term>> Accumulator for Total<T> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        let values = arguments[0].as_primitive::<T>();
        let (mut total, mut wraps) = (self.sum, self.wraps);
        let mut add = |term: T::Native| {
            if total.add_to(term) {
                wraps += term.direction();
            }
        };
        if values.null_count() == 0 {
            values.values().iter().copied().for_each(add);
        } else if cannot_wrap(values.values()) {
            add(sum(values).unwrap_or(T::Native::ZERO));
        } else {
            values.iter().flatten().for_each(add);
        }
        (self.sum, self.wraps) = (total, wraps);
        self.terms += values.len() - values.null_count();
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for term in arguments[0].as_primitive::<T>().iter().flatten() {
            if self.sum.take_from(term) {
                self.wraps -= term.direction();
            }
            self.terms -= 1;
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.wraps += sum(states[1].as_primitive::<Int64Type>()).unwrap_or(0);
        self.update_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.wrapped()?, self.wraps.into()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        if self.wraps == 0 && self.sum.fits(&self.of) { self.wrapped() } else { overflow(&self.of) }
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// `sum(DISTINCT x)`. DataFusion's accumulator collects the values, and its state lists them.
pub(super) struct DistinctTotal<T: ArrowNumericType> {
    pub(super) values: Box<dyn Accumulator>,
    pub(super) empty: Total<T>,
}

impl<T: ArrowNumericType> Debug for DistinctTotal<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.values.fmt(formatter)
    }
}

impl<T: ArrowNumericType<Native: Term>> Accumulator for DistinctTotal<T> {
    fn evaluate(&mut self) -> Result<ScalarValue> {
        let Some(ScalarValue::List(list)) = self.values.state()?.pop() else {
            return internal_err!("the state of a distinct sum is not a list");
        };
        let mut total = Total::<T>::new(self.empty.of.clone());
        total.update_batch(&[Arc::clone(list.values())])?;
        total.evaluate()
    }

    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.values.update_batch(arguments)
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.values.retract_batch(arguments)
    }

    fn supports_retract_batch(&self) -> bool {
        self.values.supports_retract_batch()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.values.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.values.state()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.values.size()
    }
}
