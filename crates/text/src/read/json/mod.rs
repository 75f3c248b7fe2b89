//! JSON: the survey of its rows. Each key of a row is a column, and nested values are lists and structs.

mod cells;
mod frames;
mod walk;

use nilas_scan::{Error, Result};

pub(super) use self::cells::{Cells, split};
use self::frames::{Frames, is_between_rows, with_specials_quoted};
use self::walk::Member;
use super::pieces::{Cutter, Piece, line_breaks};
use super::shape::{MAX_NESTED_KEYS, Object, Shape};
use super::survey::{Pass, Survey};
use super::values::{Place, excerpt};
use super::{MAX_COLUMNS, too_many_columns};

pub(super) fn survey(pass: &Pass, cutter: Cutter, survey: &mut Survey) -> Result<()> {
    let mut columns = Object::default();
    let study = |text: &str, piece: &Piece| {
        let (mut study, mut found) = (Study { pass, line: piece.line, fields: 0, keys: Vec::new() }, Object::default());
        let rows = each_row(&with_specials_quoted(text), piece.line, |members, line| {
            study.line = line;
            study.object(members, &mut found, usize::MAX).map(drop)
        })?;
        Ok((text.len(), rows, found))
    };
    pass.pieces(cutter, &mut Frames::default(), survey, study, |found| {
        columns.merge(&found);
        if columns.size() > MAX_COLUMNS { Err(too_many_columns()) } else { Ok(()) }
    })?;
    survey.columns = columns;
    Ok(())
}

/// Visits the members of each row of a piece, with the line that the row starts on. Returns the number of rows.
fn each_row<'a>(
    text: &'a str,
    mut line: u64,
    mut visit: impl FnMut(&[Member<'a>], u64) -> Result<()>,
) -> Result<usize> {
    let (bytes, mut members) = (text.as_bytes(), Vec::new());
    let (mut counted, mut at, mut rows) = (0, 0, 0);
    while let Some(gap) = bytes[at..].iter().position(|&byte| !is_between_rows(byte)) {
        at += gap;
        line += line_breaks(&bytes[std::mem::replace(&mut counted, at)..at]);
        at += walk::members(&text[at..], &mut members).map_err(|error| {
            let (reason, found_on) = (walk::reason(&error), line + error.line().saturating_sub(1) as u64);
            let row = if found_on == line { String::new() } else { format!(", in the row that starts on line {line}") };
            Error::damaged(format!("line {found_on} is not valid JSON{row}: {reason}"))
        })?;
        visit(&members, line)?;
        rows += 1;
    }
    Ok(rows)
}

/// Gathers the evidence of one piece.
struct Study<'a> {
    pass: &'a Pass<'a>,
    line: u64,
    /// The fields so far, at every depth.
    fields: usize,
    /// The places of the keys of the objects under way, innermost last.
    keys: Vec<usize>,
}

impl Study<'_> {
    /// False if the object comes to have more than `most` keys.
    fn object(&mut self, members: &[Member], object: &mut Object, most: usize) -> Result<bool> {
        let (first, mut expected) = (self.keys.len(), 0);
        for (key, value) in members {
            let place = match object.find(key, expected) {
                Some(place) => place,
                None if object.fields.len() == most => {
                    self.keys.truncate(first);
                    return Ok(false);
                }
                None => self.grow().map(|()| object.add(key, Shape::default()))?,
            };
            self.keys.push(place);
            self.value(value, &mut object.fields[place].1)?;
            expected = place + 1;
        }
        self.keys[first..].sort_unstable();
        if let Some(pair) = self.keys[first..].windows(2).find(|pair| pair[0] == pair[1]) {
            let (line, key) = (self.line, excerpt(&object.fields[pair[0]].0));
            return Err(Error::damaged(format!("an object in the row on line {line} has the key {key} twice")));
        }
        self.keys.truncate(first);
        Ok(true)
    }

    fn grow(&mut self) -> Result<()> {
        self.fields += 1;
        if self.fields > MAX_COLUMNS { Err(too_many_columns()) } else { Ok(()) }
    }

    fn value(&mut self, value: &str, shape: &mut Shape) -> Result<()> {
        let (place, is_typed) = (Place { file: &self.pass.path, line: self.line }, !self.pass.options.all_text);
        let invalid = |error| {
            Error::damaged(format!("the row on line {} is not valid JSON: {}", place.line, walk::reason(&error)))
        };
        match value.as_bytes().first() {
            Some(b'"') => {
                let content = walk::content(value).map_err(invalid)?;
                if is_typed && !shape.scalars.takes_any_text() {
                    shape.scalars.json_string(&content, place);
                }
            }
            Some(b'n') => {}
            _ if !is_typed => {}
            Some(b'{') if shape.is_map => {}
            Some(b'{') => {
                let mut members = Vec::new();
                walk::members(value, &mut members).map_err(invalid)?;
                if !self.object(&members, shape.object.get_or_insert_default(), MAX_NESTED_KEYS)? {
                    self.fields -= shape.object.take().map_or(0, |object| object.size());
                    shape.is_map = true;
                }
            }
            Some(b'[') => {
                let mut elements = Vec::new();
                walk::elements(value, &mut elements).map_err(invalid)?;
                if shape.elements.is_none() {
                    self.grow()?;
                }
                let shape = shape.elements.get_or_insert_default();
                elements.into_iter().try_for_each(|element| self.value(element, shape))?;
            }
            _ => shape.scalars.json_literal(value, place),
        }
        Ok(())
    }
}
