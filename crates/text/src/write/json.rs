//! JSON and JSON Lines: one object for each row, with every column in order, repeated names too.

use super::values::{Values, Written, json_object};

pub(super) fn lines(keys: &[String], columns: &[Values], rows: usize, out: &mut String) -> Written {
    (0..rows).try_for_each(|row| json_object(keys, columns, row, out).map(|()| out.push('\n')))
}

/// Rows as items of one array, which the very first row opens.
pub(super) fn items(keys: &[String], columns: &[Values], rows: usize, first: bool, out: &mut String) -> Written {
    (0..rows).try_for_each(|row| {
        out.push_str(if first && row == 0 { "[\n" } else { ",\n" });
        json_object(keys, columns, row, out)
    })
}

pub(super) fn close(empty: bool, out: &mut String) {
    out.push_str(if empty { "[]\n" } else { "\n]\n" });
}
