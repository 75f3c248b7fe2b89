//! The first rows of a file as one delimiter splits them, and where among them the table starts.

use super::records::{Dialect, Records};
use crate::read::pieces::first_line;
use crate::read::values::{LIKELY_YEARS, is_typed};

/// Enough to get past any title and to see the table's width. Types never rest on these rows.
const SAMPLE_ROWS: usize = 200;
const MAX_TITLE_ROWS: usize = 32;

pub(super) struct Row {
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) line: u64,
    /// None if its quotes are faulty.
    pub(super) cells: Vec<String>,
    follows_blank: bool,
}

impl Row {
    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub(super) fn has_typed_cells(&self) -> bool {
        self.cells.iter().any(|cell| is_typed(cell))
    }

    /// Whether its only numbers are years that follow one another, as in `country,2023,2024`.
    pub(super) fn lists_years(&self) -> bool {
        let year = |cell: &String| cell.parse().ok().filter(|year| LIKELY_YEARS.contains(year));
        let years: Option<Vec<u32>> = self.cells.iter().filter(|cell| is_typed(cell)).map(year).collect();
        years.is_some_and(|years| years.len() > 1 && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1))
    }
}

pub(super) struct Sample {
    pub(super) dialect: Dialect,
    /// The rows above the table.
    pub(super) title: Vec<Row>,
    pub(super) rows: Vec<Row>,
}

impl Sample {
    pub(super) fn take(text: &str, line: u64, dialect: Dialect, may_have_title: bool) -> Self {
        let (mut records, mut fields, mut title) = (Records::new(text, line, dialect), Vec::new(), Vec::new());
        while title.len() < SAMPLE_ROWS {
            let after_last = records.at;
            fields.clear();
            let (start, line, cells) = match records.next(&mut fields) {
                Ok(None) => break,
                Ok(Some((start, line))) => {
                    (start, line, fields.iter().map(|field| dialect.content(field.of(text)).trim().into()).collect())
                }
                Err(_) => {
                    let (start, line) = (records.at, records.line);
                    (records.at, records.line) = (start + first_line(&text.as_bytes()[start..]), line + 1);
                    (start, line, Vec::new())
                }
            };
            title.push(Row { start, end: records.at, line, cells, follows_blank: start > after_last });
        }
        let is_one_cell = |row: &Row| !text.as_bytes()[row.start..row.end].contains(&dialect.delimiter);
        let rows = title.split_off(if may_have_title { title_rows(&title, is_one_cell) } else { 0 });
        Self { dialect, title, rows }
    }

    pub(super) fn width(&self) -> usize {
        self.rows.first().map_or(0, |row| row.cells.len())
    }

    /// The rows that this delimiter leaves unexplained.
    pub(super) fn misfits(&self) -> usize {
        self.title.len() + self.rows.iter().filter(|row| row.cells.len() != self.width()).count()
    }

    /// The most cells that a row of the table fills.
    pub(super) fn fullest(&self) -> usize {
        self.rows.iter().map(Row::filled).max().unwrap_or(0)
    }
}

/// The number of rows above the header. Rows are a title only if a likely header follows them.
fn title_rows(rows: &[Row], is_one_cell: impl Fn(&Row) -> bool) -> usize {
    let is_header = |&place: &usize| {
        let (header, filled) = (&rows[place], rows[place].filled());
        let is_title = |row: &Row| match row.cells.first() {
            None => is_one_cell(row),
            Some(first) if first.starts_with('#') && row.cells.len() != header.cells.len() => true,
            // An index column often has no name.
            Some(first) if first.is_empty() && row.filled() + 1 == filled => false,
            Some(_) => row.filled() * 2 <= filled || header.follows_blank && row.filled() < filled,
        };
        let fullest = rows[place..].iter().map(Row::filled).max().unwrap_or(0);
        filled > 1
            && filled * 2 > fullest
            && rows
                .get(place + 1)
                .is_some_and(|next| next.cells.len() > 1 && next.cells.len().abs_diff(header.cells.len()) <= 1)
            && rows[..place].iter().all(is_title)
            && (!header.has_typed_cells() || header.lists_years())
    };
    (1..rows.len().min(MAX_TITLE_ROWS + 1)).find(is_header).unwrap_or(0)
}
