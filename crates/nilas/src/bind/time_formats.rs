//! Checks the literal formats with which times are read and written.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Function, Value};

use super::literals::{arguments, quoted_text};
use crate::error::{Error, Result};

/// Refuses a format that would give a wrong result in silence, or mends it.
pub(super) fn check(call: &mut Function) -> Result<()> {
    let name = call.name.to_string();
    let reads = name.starts_with("to_timestamp") || name == "to_unixtime";
    if !reads && !matches!(name.as_str(), "to_char" | "date_format") {
        return Ok(());
    }
    let mut arguments = arguments(call);
    let Some((value, formats)) = arguments.split_first_mut() else { return Ok(()) };
    let texts = || formats.iter().filter_map(|format| quoted_text(format));
    for format in texts() {
        // One of Spark or PostgreSQL, such as 'yyyy-MM', would come back as it is. The two names are for durations.
        if !reads
            && format.contains(char::is_alphabetic)
            && !format.contains('%')
            && !matches!(format, "pretty" | "ISO8601")
        {
            return Err(Error::invalid(format_args!(
                "the format '{format}' has no fields: write them as in '%Y-%m-%d %H:%M:%S'"
            )));
        }
        if reads && has_field(format, "Il") && !has_field(format, "pP") {
            return Err(Error::invalid(format_args!("the format '{format}' has hours up to 12, but no %p")));
        }
    }
    // DataFusion drops an hour that has no minutes, so both the text and its formats get some.
    let lacks_minutes = |format: &str| has_field(format, "HkIl") && !has_field(format, "M");
    if reads && texts().any(lacks_minutes) {
        append(value, "|00");
        for format in formats {
            let ending = if quoted_text(format).is_some_and(lacks_minutes) { "|%M" } else { "|00" };
            append(format, ending);
        }
    }
    Ok(())
}

/// Whether `format` has a field with one of these letters, however it is padded.
fn has_field(format: &str, letters: &str) -> bool {
    let mut fields = format.split("%%").flat_map(|part| part.split('%').skip(1));
    fields.any(|field| field.trim_start_matches(['-', '_', '0']).starts_with(|letter| letters.contains(letter)))
}

fn append(text: &mut Expr, ending: &str) {
    let left = Box::new(Expr::Nested(Box::new(std::mem::replace(text, Expr::value(Value::Null)))));
    let right = Box::new(Expr::value(Value::SingleQuotedString(ending.to_owned())));
    *text = Expr::BinaryOp { left, op: BinaryOperator::StringConcat, right };
}
