//! Delimited text: the survey of its rows, and the cells of one piece.
//!
//! Every row that is not blank has as many fields as the first. Nothing is cut off, or padded unasked.

mod layout;
mod records;
mod sample;

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use nilas_scan::{Error, Result};

use self::layout::Layout;
use self::records::{Dialect, Records, Span};
use super::options::Options;
use super::pieces::{Cutter, Piece};
use super::reader::changed;
use super::shape::Shape;
use super::survey::{Pass, Survey};
use super::values::{Evidence, Kind, Mark, Place, excerpt, is_usual_null, settle_marks};

/// How a row of totals starts.
const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];

/// What DOS programs put after the last line.
const END_OF_FILE: char = '\u{1a}';

/// How to read a surveyed file's rows.
#[derive(Clone, Debug)]
pub(super) struct Sheet {
    dialect: Dialect,
    width: usize,
    /// The field and the decimal mark of each of the survey's columns.
    columns: Arc<[(usize, Mark)]>,
    /// A program that quotes every field has no other way to write NULL than `""`.
    quotes_all: bool,
}

#[derive(Default)]
struct Findings {
    fields: Vec<Evidence>,
    /// Whether each field has held anything, be it a word for NULL.
    is_used: Vec<bool>,
    has_bare_fields: bool,
    blanks: u64,
    notice: Option<String>,
}

impl Findings {
    fn new(width: usize) -> Self {
        Self { fields: vec![Evidence::default(); width], is_used: vec![false; width], ..Self::default() }
    }
}

pub(super) fn survey(pass: &Pass, mut cutter: Cutter, survey: &mut Survey) -> Result<()> {
    let layout = layout::find(pass, &mut cutter, &mut survey.notices)?;
    let (mut dialect, width) = (layout.dialect, layout.names.len());
    let mut all = Findings::new(width);
    let merge = |found: Findings| {
        all.fields.iter_mut().zip(&found.fields).for_each(|(all, found)| all.merge(found));
        all.is_used.iter_mut().zip(found.is_used).for_each(|(all, found)| *all |= found);
        all.has_bare_fields |= found.has_bare_fields;
        all.blanks += found.blanks;
        all.notice = found.notice;
        Ok(())
    };
    pass.pieces(cutter, &mut dialect, survey, |text, piece| study(pass, &layout, text, piece), merge)?;
    survey.notices.extend(all.notice);
    if width == 1 && all.blanks != 0 {
        let call = pass.options.call("null_text => ''");
        survey.notices.push(format!("its blank lines are left out; if they are NULLs of its one column, use {call}"));
    }

    // A column with neither a name nor a value is a spreadsheet's margin.
    let is_column = |&field: &usize| !layout.has_header || all.is_used[field] || !layout.names[field].is_empty();
    let fields: Vec<usize> = (0..width).filter(is_column).collect();
    let column = |&field: &usize| {
        let name = Some(layout.names[field].clone()).filter(|name| !name.is_empty());
        (name.unwrap_or_else(|| format!("column{}", field + 1)), std::mem::take(&mut all.fields[field]))
    };
    let mut columns: Vec<_> = fields.iter().map(column).collect();
    layout::distinct(columns.iter_mut().map(|(name, _)| name));
    let marks = settle_marks(&mut columns, (width > 1).then_some(dialect.delimiter), pass.options, &mut survey.notices);
    for (name, scalars) in columns {
        survey.columns.add(&name, Shape { scalars, ..Shape::default() });
    }
    let quotes_all = !layout.has_bare_names && !all.has_bare_fields;
    survey.sheet = Some(Sheet { dialect, width, columns: fields.into_iter().zip(marks).collect(), quotes_all });
    Ok(())
}

fn study(pass: &Pass, layout: &Layout, text: &str, piece: &Piece) -> Result<(usize, usize, Findings)> {
    let (options, dialect, width) = (pass.options, layout.dialect, layout.names.len());
    let text = if piece.is_last { without_last_lines(text, dialect, options.skip_last.unwrap_or(0))? } else { text };
    let (mut records, mut fields) = (Records::new(text, piece.line, dialect), Vec::new());
    let (mut found, mut rows, mut last) = (Findings::new(width), 0, None);
    while let Some((start, line)) = records.next(&mut fields)? {
        if fields.len() != width {
            return Err(ragged(&text[start..records.at], line, fields.len(), layout, options));
        }
        last = fields.iter().map(|field| field.of(text)).find(|field| !field.is_empty()).map(|first| (first, line));
        for ((field, evidence), is_used) in fields.drain(..).zip(&mut found.fields).zip(&mut found.is_used) {
            let field = field.of(text);
            found.has_bare_fields |= !dialect.is_quoted(field);
            if evidence.takes_any_text() {
                continue;
            }
            let content = dialect.content(field);
            let content = content.trim();
            *is_used |= !content.is_empty();
            if !options.all_text && !is_null(content, options) {
                evidence.cell(content, Place { file: &pass.path, line });
            }
        }
        rows += 1;
    }
    if let Some((first, line)) = last.filter(|_| piece.is_last && width > 1 && options.skip_last.is_none())
        && TOTALS.contains(&dialect.content(first).trim_end_matches(':').to_lowercase().as_str())
    {
        let call = options.call("skip_last => 1");
        found.notice = Some(format!("line {line} looks like totals, and is read as a row; leave it out with {call}"));
    }
    found.blanks = records.blanks;
    Ok((text.len(), rows, found))
}

/// Whether trimmed content is NULL in a column that is not text.
fn is_null(content: &str, options: &Options) -> bool {
    content.is_empty()
        || match &options.null_text {
            Some(given) => given.iter().any(|null| null == content),
            None => !content.as_bytes()[0].is_ascii_digit() && is_usual_null(content),
        }
}

/// Leaves out `lines` that are not blank.
fn without_last_lines(text: &str, dialect: Dialect, lines: u64) -> Result<&str> {
    let is_blank = |found: char| found.is_whitespace() || found == char::from(dialect.delimiter);
    let mut text = text.strip_suffix(END_OF_FILE).unwrap_or(text);
    for _ in 0..lines {
        text = text.trim_end_matches(is_blank);
        if text.is_empty() {
            return Err(Error::invalid("skip_last reaches beyond its rows, or beyond its last 64 KiB"));
        }
        text = &text[..text.rfind(['\n', '\r']).map_or(0, |last| last + 1)];
    }
    Ok(text)
}

fn ragged(row: &str, line: u64, found: usize, layout: &Layout, options: &Options) -> Error {
    let (width, delimiter) = (layout.names.len(), layout.dialect.delimiter.escape_ascii());
    let (first, row) = (if layout.has_header { "the header" } else { "the first row" }, excerpt(row.trim_end()));
    let (fields, call) = (if found == 1 { "field" } else { "fields" }, options.call("…"));
    let likeliest = match found < width {
        true => format!("if its last fields are empty, use {}", options.call("pad_rows => true")),
        false => format!("a value with '{delimiter}' in it needs quotes"),
    };
    Error::damaged(format!(
        "line {line} ({row}) has {found} {fields}, but {first} has {width}; {likeliest}; {call} also takes delimiter, \
         skip for a title, and skip_last for a footer"
    ))
}

/// The fields of a piece, row by row.
pub(super) struct Cells {
    sheet: Sheet,
    text: String,
    fields: Vec<Span>,
}

impl Sheet {
    /// The cells of a piece, and the bytes that they take beside its text.
    pub(super) fn split(&self, text: String, line: u64, rows: usize) -> Result<(Cells, usize)> {
        let (mut records, mut fields) =
            (Records::new(&text, line, self.dialect), Vec::with_capacity(rows * self.width));
        while records.next(&mut fields)?.is_some() {}
        if fields.len() != rows * self.width {
            return Err(changed());
        }
        let bytes = size_of_val(&fields[..]);
        Ok((Cells { sheet: self.clone(), text, fields }, bytes))
    }
}

impl Cells {
    pub(super) fn read(&self, column: usize, rows: &[usize], kind: &Kind, options: &Options) -> Result<ArrayRef> {
        let Sheet { dialect, width, quotes_all, .. } = self.sheet;
        let (field, mark) = self.sheet.columns[column];
        let fields = rows.iter().map(|row| self.fields[row * width + field].of(&self.text));
        if !matches!(kind, Kind::Text) {
            return kind.convert(fields.map(|field| typed(dialect.content(field), options)), mark);
        }
        let text = |field| {
            let is_quoted = dialect.is_quoted(field);
            let content = if options.all_text && !is_quoted { Cow::from(field) } else { dialect.content(field) };
            let is_plain = !is_quoted || quotes_all;
            let is_null =
                is_plain && (content.is_empty() || options.null_text.iter().flatten().any(|null| *null == content));
            (!is_null).then_some(content)
        };
        kind.convert(fields.map(text), mark)
    }
}

fn typed<'a>(content: Cow<'a, str>, options: &Options) -> Option<Cow<'a, str>> {
    let content: Cow<str> = match content {
        Cow::Borrowed(content) => content.trim().into(),
        Cow::Owned(content) => content.trim().to_owned().into(),
    };
    (!is_null(&content, options)).then_some(content)
}
