//! Lets the text of a timestamp end at its minutes, as in `2024-03-31 10:00`. Arrow wants seconds.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use datafusion::logical_expr::Expr;

use super::step::Step;

/// The length of a date and a time up to its minutes.
const MINUTES_END: usize = 16;

/// `text`, with seconds if its time has none.
pub fn with_seconds(text: &str) -> Cow<'_, str> {
    match text.split_at_checked(MINUTES_END) {
        Some((start, rest))
            if matches!(start.as_bytes(), [.., b' ' | b'T' | b't', _, _, b':', _, _])
                && !rest.starts_with([':', '.'])
                && !rest.starts_with(|next: char| next.is_ascii_digit()) =>
        {
            format!("{start}:00{rest}").into()
        }
        _ => text.into(),
    }
}

/// The same for each of `texts`, which keep their type.
pub(crate) fn all_with_seconds(texts: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let views = cast(texts, &DataType::Utf8View)?;
    if views.as_string_view().iter().flatten().all(|text| with_seconds(text).len() == text.len()) {
        return Ok(texts.clone());
    }
    let whole: StringViewArray = views.as_string_view().iter().map(|text| text.map(with_seconds)).collect();
    cast(&(Arc::new(whole) as ArrayRef), texts.data_type())
}

/// Repairs the operand of a cast from text to a timestamp, and says whether it had to.
pub(super) fn repair(text: &mut Expr) -> bool {
    let literal = text.as_literal().and_then(|value| value.try_as_str());
    let may_lack = literal.is_none_or(|text| text.is_some_and(|text| with_seconds(text).len() > text.len()));
    if may_lack {
        Step::WithSeconds.put_around(text);
    }
    may_lack
}
