//! Single values: how they may be spelt, what they prove about their column, and their conversion.
//!
//! A column has a type only if every value in it converts with nothing lost. Otherwise it is text.

mod calendar;
mod evidence;
mod judge;
mod kind;
mod marks;
mod number;

pub(super) use calendar::{DateOrder, LIKELY_YEARS};
pub(super) use evidence::{Evidence, Place, excerpt, is_typed, is_usual_null};
pub(super) use judge::Judge;
pub(super) use kind::Kind;
pub(super) use marks::settle_marks;
pub(super) use number::Mark;
