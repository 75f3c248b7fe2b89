//! Brings the usual spellings of dates and timestamps to the one that Arrow reads.
//!
//! It wants seconds, two digits in each part, and no space around the text.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use datafusion::logical_expr::Expr;

use super::step::Step;

/// `text` in that spelling. Any other text stays as it is, but for the space around it.
pub fn regular_time(text: &str) -> Cow<'_, str> {
    let text = text.trim_ascii();
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] | [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', _, _, b':', ..] => {
            text.into()
        }
        _ => padded(text).map_or(text.into(), Cow::Owned),
    }
}

fn padded(text: &str) -> Option<String> {
    let (year, rest) = digits(text, 4..=4)?;
    let (month, rest) = digits(rest.strip_prefix('-')?, 1..=2)?;
    let (day, rest) = digits(rest.strip_prefix('-')?, 1..=2)?;
    let date = format!("{year}-{month:0>2}-{day:0>2}");
    if rest.is_empty() {
        return Some(date);
    }
    let (hour, rest) = digits(rest.strip_prefix([' ', 'T', 't'])?, 1..=2)?;
    let (minute, rest) = digits(rest.strip_prefix(':')?, 2..=2)?;
    let seconds = if rest.starts_with([':', '.']) { "" } else { ":00" };
    Some(format!("{date}T{hour:0>2}:{minute}{seconds}{rest}"))
}

/// Splits off all leading digits, if they are so many.
fn digits(text: &str, count: std::ops::RangeInclusive<usize>) -> Option<(&str, &str)> {
    let end = text.bytes().take_while(u8::is_ascii_digit).count();
    count.contains(&end).then(|| text.split_at(end))
}

/// The same for each of `texts`, which keep their type.
pub(crate) fn regular_times(texts: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let views = cast(texts, &DataType::Utf8View)?;
    if views.as_string_view().iter().flatten().all(|text| regular_time(text) == text) {
        return Ok(texts.clone());
    }
    let regular: StringViewArray = views.as_string_view().iter().map(|text| text.map(regular_time)).collect();
    cast(&(Arc::new(regular) as ArrayRef), texts.data_type())
}

/// Repairs the operand of a cast from text to a date or a timestamp, and says whether it had to.
pub(super) fn repair(text: &mut Expr) -> bool {
    let literal = text.as_literal().and_then(|value| value.try_as_str());
    let may_differ = literal.is_none_or(|text| text.is_some_and(|text| regular_time(text) != text));
    if may_differ {
        Step::RegularTime.put_around(text);
    }
    may_differ
}
