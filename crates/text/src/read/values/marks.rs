//! Settles the decimal mark of each column of one file.
//!
//! Most columns prove their own. `1,234` and `1.234` prove nothing, so there the file's other columns decide.

use super::evidence::{Class, Evidence};
use super::number::Mark;
use crate::read::options::Options;

/// The mark of each column. A column keeps its doubtful number only if nothing settles it.
pub(crate) fn settle_marks(
    columns: &mut [(String, Evidence)],
    delimiter: Option<u8>,
    options: &Options,
    notices: &mut Vec<String>,
) -> Vec<Mark> {
    let is_numeric = |column: &Evidence| column.is_all(&[Class::Number, Class::Special]);
    let fits = |column: &Evidence| column.readings.each_ref().map(|reading| reading.misfit.is_none());
    let numeric = || columns.iter().map(|(_, column)| column).filter(|column| is_numeric(column));
    // Spreadsheets part fields with semicolons where the comma is the decimal mark.
    let semicolons = delimiter == Some(b';');
    let points = numeric().any(|column| fits(column) == [true, false]);
    let commas = numeric().any(|column| fits(column) == [false, true] && column.readings[1].needs.marked);
    // Among numbers with points, 1,2 is likelier a list.
    let commas = commas && (semicolons || !points);
    let settle = |(name, column): &mut (String, Evidence)| {
        let has_comma = column.readings[1].needs.marked;
        let mark = options.decimal_separator.or(match fits(column) {
            [false, true] if commas || semicolons => Some(Mark::Comma),
            [true, true] if column.doubtful_number.is_some() => match (points, commas) {
                (true, false) => Some(Mark::Point),
                (false, true) if delimiter != Some(b',') => Some(Mark::Comma),
                (false, false) if !semicolons && !has_comma => Some(Mark::Point),
                _ => None,
            },
            _ => Some(Mark::Point),
        });
        if mark == Some(Mark::Comma) {
            let is_unusual = options.decimal_separator.is_none() && delimiter.is_none_or(|found| found == b',');
            if let Some(example) = column.readings[0].misfit.as_ref().filter(|_| is_unusual && is_numeric(column)) {
                let call = options.call("decimal_separator => '.'");
                notices
                    .push(format!("column '{name}' is read with a decimal comma, as in {example}; if not, use {call}"));
            }
            column.readings.swap(0, 1);
        }
        // Only a comma between fields shows that the file's writer does not use it for decimals.
        let is_guess = options.decimal_separator.is_none() && !points && !commas && delimiter != Some(b',');
        if let Some(example) = column.doubtful_number.take_if(|_| mark.is_some())
            && is_guess
            && is_numeric(column)
            && fits(column) == [true, true]
        {
            let call = options.call("decimal_separator => ','");
            notices.push(format!("column '{name}' is read with a decimal point, as in {example}; if not, use {call}"));
        }
        mark.unwrap_or(Mark::Point)
    };
    columns.iter_mut().map(settle).collect()
}
