//! Finds a file's delimiter, title and header. Whatever is a guess, and could be wrong unseen, gets a notice.

use std::collections::{HashMap, HashSet};

use csv_nose::Sniffer;
use nilas_scan::{Error, Result};

use super::records::Dialect;
use super::sample::{Row, Sample};
use crate::read::options::Options;
use crate::read::pieces::{Cutter, first_line};
use crate::read::survey::Pass;
use crate::read::values::{excerpt, is_typed, is_usual_null};

const DELIMITERS: [u8; 4] = *b",;\t|";

pub(super) struct Layout {
    pub(super) dialect: Dialect,
    /// One for each field of a row; empty where the header has none.
    pub(super) names: Vec<String>,
    pub(super) has_header: bool,
    /// Whether the header has a name without quotes.
    pub(super) has_bare_names: bool,
}

/// Leaves `cutter` at the first row of data.
pub(super) fn find(pass: &Pass, cutter: &mut Cutter, notices: &mut Vec<String>) -> Result<Layout> {
    let options = pass.options;
    skip_lines(cutter, options.skip.unwrap_or(0))?;
    let declared = declared_delimiter(cutter)?;
    loop {
        let line = cutter.line;
        let text = pass.text(cutter.peek_lines()?, line)?;
        let may_have_title = options.skip.is_none() && options.header != Some(false);
        let dialect = |delimiter| Dialect { delimiter, quote: options.quote, keeps_blanks: false, least_fields: 0 };
        let sample = |delimiter| Sample::take(text, line, dialect(delimiter), may_have_title);
        let sample = match options.delimiter.or(declared) {
            Some(delimiter) => sample(delimiter),
            None => likeliest(pass, text, sample, notices)?,
        };
        if Some(sample.dialect.delimiter) == options.quote {
            return Err(Error::invalid("the delimiter and the quote are the same character"));
        }
        let Some(first) = sample.rows.first() else {
            let len = text.len();
            if cutter.take(len).is_empty() {
                return Ok(Layout { dialect: sample.dialect, names: vec![], has_header: false, has_bare_names: false });
            }
            continue;
        };
        if let Some(title) = sample.title.first() {
            let (title, call) = (excerpt(text[title.start..title.end].trim_end()), options.call("skip => …"));
            let line = first.line;
            notices
                .push(format!("what is above line {line} is left out as a title ({title}); if it is not, use {call}"));
        }
        let has_header = !first.cells.is_empty() && options.header.unwrap_or_else(|| header(&sample, options, notices));
        let mut names = if has_header { first.cells.clone() } else { Vec::new() };
        names.resize(width(&sample, has_header), String::new());
        let has_bare_names = has_header && !sample.dialect.is_quoted(&text[first.start..]);
        let keeps_blanks = names.len() == 1 && options.null_text.iter().flatten().any(String::is_empty);
        let least_fields = if options.pad_rows { names.len() } else { 0 };
        let dialect = Dialect { keeps_blanks, least_fields, ..sample.dialect };
        cutter.take(if has_header { first.end } else { first.start });
        return Ok(Layout { dialect, names, has_header, has_bare_names });
    }
}

fn skip_lines(cutter: &mut Cutter, mut lines: u64) -> Result<()> {
    while lines != 0 {
        let (text, mut len) = (cutter.peek_lines()?, 0);
        if text.is_empty() {
            return Err(Error::invalid("it has fewer lines than are to be skipped"));
        }
        while lines != 0 && len < text.len() {
            (len, lines) = (len + first_line(&text[len..]), lines - 1);
        }
        cutter.take(len);
    }
    Ok(())
}

/// Takes the line by which a file tells Excel its delimiter, such as `sep=;`.
fn declared_delimiter(cutter: &mut Cutter) -> Result<Option<u8>> {
    let start = cutter.peek("\"sep=;\"\r\n".len())?;
    let delimiter = match start {
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..]
        | [b'"', b's', b'e', b'p', b'=', delimiter, b'"', b'\r' | b'\n', ..] => *delimiter,
        _ => return Ok(None),
    };
    if !delimiter.is_ascii_punctuation() && delimiter != b'\t' {
        return Ok(None);
    }
    let len = first_line(start);
    cutter.take(len);
    Ok(Some(delimiter))
}

/// The sample under the delimiter that splits the most rows alike.
fn likeliest(pass: &Pass, text: &str, sample: impl Fn(u8) -> Sample, notices: &mut Vec<String>) -> Result<Sample> {
    let name = pass.path.to_lowercase();
    let is_tsv = name.trim_end_matches(".gz").trim_end_matches(".zst").ends_with(".tsv");
    let present = DELIMITERS.into_iter().filter(|&delimiter| memchr::memchr(delimiter, text.as_bytes()).is_some());
    let mut best: Vec<_> = present.map(&sample).filter(|sample| sample.width() > 1).collect();
    if let Some(tabs) = best.iter().position(|sample| is_tsv && sample.dialect.delimiter == b'\t') {
        return Ok(best.swap_remove(tabs));
    }
    let fewest = best.iter().map(Sample::misfits).min();
    best.retain(|sample| Some(sample.misfits()) == fewest);
    if best.len() > 1 {
        let shown = |sample: &Sample| format!("'{}'", sample.dialect.delimiter.escape_ascii());
        let all = best.iter().map(shown).collect::<Vec<_>>().join(" or ");
        let likelier = break_tie(text, &best);
        let call = pass.options.call("delimiter => '…'");
        let Some(chosen) = best.into_iter().find(|sample| Some(sample.dialect.delimiter) == likelier) else {
            return Err(Error::invalid(format!("its delimiter may be {all}; settle it with {call}")));
        };
        notices.push(format!("its delimiter may be {all}, and is taken to be {}; if not, use {call}", shown(&chosen)));
        return Ok(chosen);
    }
    Ok(best.pop().unwrap_or_else(|| {
        // There is one column. A comma in it is a decimal one, or else the sign of a ragged row.
        let whole = sample(b'\t');
        let is_number = |row: &Row| row.cells.iter().all(|cell| is_typed(cell));
        if is_tsv || whole.rows.len() > 1 && whole.rows[1..].iter().all(is_number) { whole } else { sample(b',') }
    }))
}

/// The delimiter under which the others appear in numbers alone, as decimal commas do; or else the sniffer's choice.
fn break_tie(text: &str, tied: &[Sample]) -> Option<u8> {
    let has_rival = |cell: &&String| tied.iter().any(|rival| cell.contains(char::from(rival.dialect.delimiter)));
    let explains = |sample: &&Sample| {
        sample.rows.iter().skip(1).flat_map(|row| &row.cells).filter(has_rival).all(|cell| is_typed(cell))
    };
    if let [only] = tied.iter().filter(explains).collect::<Vec<_>>()[..] {
        return Some(only.dialect.delimiter);
    }
    let end = tied.first()?.rows.last()?.end;
    Some(Sniffer::new().sniff_bytes(&text.as_bytes()[..end]).ok()?.dialect.delimiter)
}

/// Whether the first row names the columns. It does unless it looks like the rows below it.
fn header(sample: &Sample, options: &Options, notices: &mut Vec<String>) -> bool {
    let Some((first, rest)) = sample.rows.split_first() else { return false };
    let line = first.line;
    if !first.has_typed_cells() {
        if first.filled() * 2 <= sample.fullest() && sample.fullest() > 2 && options.skip.is_none() {
            let call = options.call(&format!("skip => {line}"));
            notices.push(format!("line {line} names few of the columns; if it is a title, use {call}"));
        }
        return true;
    }
    let stands_out = |(column, name): (usize, &String)| {
        let mut below = rest.iter().filter_map(|row| row.cells.get(column)).filter(|cell| !cell.is_empty()).peekable();
        let is_word = !name.is_empty() && !is_typed(name) && !is_usual_null(name);
        is_word && below.peek().is_some() && below.all(|cell| is_typed(cell))
    };
    let is_header = first.lists_years() || first.cells.iter().enumerate().any(stands_out);
    let (taken, call) =
        (if is_header { "the header" } else { "data" }, options.call(&format!("header => {}", !is_header)));
    notices.push(format!("line {line} holds numbers or dates, and is taken for {taken}; if it is not, use {call}"));
    is_header
}

/// The fields in a row of data. Some programs end those rows with a delimiter and not the header, or the reverse.
fn width(sample: &Sample, has_header: bool) -> usize {
    let (own, data) = (sample.width(), &sample.rows[1..]);
    let ends_empty = |row: &Row| row.cells.last().is_some_and(String::is_empty);
    match has_header && !data.is_empty() {
        true if data.iter().all(|row| row.cells.len() == own + 1 && ends_empty(row)) => own + 1,
        true if own > 1 && ends_empty(&sample.rows[0]) && data.iter().all(|row| row.cells.len() + 1 == own) => own - 1,
        _ => own,
    }
}

/// Makes names differ in more than letter case, by a number after each repeat.
pub(super) fn distinct<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut names: Vec<_> = names.collect();
    let mut taken: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut uses = HashMap::<_, usize>::new();
    for name in &mut names {
        let uses = uses.entry(name.to_lowercase()).or_default();
        *uses += 1;
        if *uses > 1 {
            while !taken.insert(format!("{name}_{uses}").to_lowercase()) {
                *uses += 1;
            }
            **name = format!("{name}_{uses}");
        }
    }
}
