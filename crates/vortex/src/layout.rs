//! Flattens a column's tree of layouts into chunks, each with the dictionary that its codes name.
//!
//! Zone maps, chunking and dictionaries are seen through. Any other layout, such as a struct's or a
//! list's, is one chunk, which the `vortex` crates assemble.

use std::ops::Range;

use nilas_scan::{Error, Result};
use vortex::dtype::{DType, FieldName};
use vortex::layout::LayoutRef;
use vortex::layout::layouts::chunked::Chunked;
use vortex::layout::layouts::dict::Dict;
use vortex::layout::layouts::struct_::Struct;
use vortex::layout::layouts::zoned::{LegacyStats, Zoned};
use vortex::layout::segments::SegmentId;
use vortex::layout::session::LayoutSessionExt;

use crate::SESSION;
use crate::error::{OrDamaged, too_new};

/// The name of the one column of a file that holds plain values, not rows.
const ONLY_COLUMN: &str = "value";

/// The values of a layout, or of one field of them.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) layout: LayoutRef,
    pub(crate) field: Option<FieldName>,
}

impl Part {
    pub(crate) fn whole(layout: LayoutRef) -> Self {
        Self { layout, field: None }
    }
}

/// Some consecutive rows of a column, or a dictionary for some.
pub(crate) struct Chunk {
    /// The rows that it serves, within the file.
    pub(crate) rows: Range<usize>,
    pub(crate) part: Part,
    pub(crate) segments: Vec<Segment>,
    /// If it holds codes, their dictionary among the column's.
    pub(crate) dictionary: Option<usize>,
}

/// A range of the file's bytes, and the rows that need it.
pub(crate) struct Segment {
    pub(crate) id: SegmentId,
    pub(crate) rows: Range<usize>,
    /// False where it serves some of those rows, as a chunk of a list's elements does.
    serves_all: bool,
}

impl Segment {
    /// Whether it may serve none of the rows before `end`, though its own begin there.
    pub(crate) fn may_lie_beyond(&self, end: usize) -> bool {
        !self.serves_all && self.rows.end > end
    }
}

/// A column's chunks, which cover its rows in order. None is empty.
#[derive(Default)]
pub(crate) struct Chunks {
    pub(crate) data: Vec<Chunk>,
    pub(crate) dictionaries: Vec<Chunk>,
}

impl Chunks {
    pub(crate) fn of(column: &Part) -> Result<Self> {
        let mut chunks = Self::default();
        match column.field {
            Some(_) => chunks.data.push(Chunk::new(0..rows_of(&column.layout), column.clone(), None)?),
            None => chunks.add(&column.layout, 0, None)?,
        }
        Ok(chunks)
    }

    fn add(&mut self, layout: &LayoutRef, mut start: usize, dictionary: Option<usize>) -> Result<()> {
        let rows = start..start + rows_of(layout);
        if rows.is_empty() {
        } else if has_zones(layout) {
            self.add(&same_rows(layout, 0)?, start, dictionary)?;
        } else if layout.is::<Chunked>() {
            for chunk in layout.children().or_damaged()? {
                self.add(&chunk, start, dictionary)?;
                start += rows_of(&chunk);
            }
        } else if layout.is::<Dict>() && dictionary.is_none() {
            self.dictionaries.push(Chunk::new(rows, Part::whole(child(layout, 0)?), None)?);
            self.add(&same_rows(layout, 1)?, start, Some(self.dictionaries.len() - 1))?;
        } else {
            self.data.push(Chunk::new(rows, Part::whole(layout.clone()), dictionary)?);
        }
        Ok(())
    }

    /// The chunks that hold some of `rows`, by index.
    pub(crate) fn over(&self, rows: &Range<usize>) -> Range<usize> {
        let first = self.data.partition_point(|chunk| chunk.rows.end <= rows.start);
        first..first + self.data[first..].partition_point(|chunk| chunk.rows.start < rows.end)
    }

    /// The chunks of a row group, and their dictionary.
    pub(crate) fn serving(&self, rows: &Range<usize>) -> impl Iterator<Item = &Chunk> + use<'_> {
        self.data[self.over(rows)].iter().chain(self.dictionary_over(rows).map(|index| &self.dictionaries[index]))
    }

    /// The dictionary that all of `rows` are codes into, if there is one.
    pub(crate) fn dictionary_over(&self, rows: &Range<usize>) -> Option<usize> {
        let index = self.data[self.over(rows)].first()?.dictionary?;
        (self.dictionaries[index].rows.end >= rows.end).then_some(index)
    }
}

impl Chunk {
    fn new(rows: Range<usize>, part: Part, dictionary: Option<usize>) -> Result<Self> {
        let (mut segments, mut below) = (Vec::new(), vec![(part.layout.clone(), rows.clone(), true)]);
        while let Some((layout, rows, serves_all)) = below.pop() {
            if SESSION.layouts().registry().get(&layout.encoding_id()).is_none() {
                return Err(too_new(format_args!("the layout {}", layout.encoding_id())));
            }
            segments.extend(layout.segment_ids().into_iter().map(|id| Segment { id, rows: rows.clone(), serves_all }));
            for (child, offset) in layout.children().or_damaged()?.into_iter().zip(layout.child_row_offsets()) {
                let own = offset.filter(|_| serves_all && rows_of(&layout) == rows.len()).and_then(|offset| {
                    let start = rows.start + offset as usize;
                    Some(start..start.checked_add(rows_of(&child))?)
                });
                below.push((child, own.clone().unwrap_or(rows.clone()), own.is_some()));
            }
        }
        Ok(Self { rows, part, segments, dictionary })
    }
}

/// The name, the type and the place of each of a file's columns.
pub(crate) fn columns_of(root: &LayoutRef) -> Result<Vec<(FieldName, DType, Part)>> {
    let Some(fields) = root.dtype().as_struct_fields_opt() else {
        return Ok(vec![(ONLY_COLUMN.into(), root.dtype().clone(), Part::whole(root.clone()))]);
    };
    let apart = root.is::<Struct>() && !root.dtype().is_nullable();
    let column = |(index, (name, dtype)): (usize, (&FieldName, DType))| {
        let part = match apart {
            true => Part::whole(same_rows(root, index + 1)?),
            false if fields.find(name) == Some(index) => Part { layout: root.clone(), field: Some(name.clone()) },
            false => return Err(Error::unsupported(format!("two of its columns are named \"{name}\""))),
        };
        Ok((name.clone(), dtype.union_nullability(root.dtype().nullability()), part))
    };
    fields.names().iter().zip(fields.fields()).enumerate().map(column).collect()
}

/// Adds the rows at which a dictionary begins or ends, without building the layouts of plain chunks.
pub(crate) fn dictionary_starts(layout: &LayoutRef, mut start: usize, starts: &mut Vec<usize>) -> Result<()> {
    if has_zones(layout) {
        dictionary_starts(&same_rows(layout, 0)?, start, starts)?;
    } else if layout.is::<Dict>() {
        starts.extend([start, start + rows_of(layout)]);
    } else if let Some(chunked) = layout.as_opt::<Chunked>() {
        for index in 0..chunked.nchildren() {
            if !chunked.children().child_is_indivisible(index) {
                dictionary_starts(&child(layout, index)?, start, starts)?;
            }
            start += chunked.child_row_count(index) as usize;
        }
    }
    Ok(())
}

pub(crate) fn rows_of(layout: &LayoutRef) -> usize {
    layout.row_count() as usize
}

pub(crate) fn child(layout: &LayoutRef, slot: usize) -> Result<LayoutRef> {
    layout.slot(slot).or_damaged()?.ok_or_else(|| Error::damaged("a layout lacks one of its children"))
}

/// A child that must have as many rows as `layout`.
fn same_rows(layout: &LayoutRef, slot: usize) -> Result<LayoutRef> {
    let child = Some(child(layout, slot)?).filter(|child| child.row_count() == layout.row_count());
    child.ok_or_else(|| Error::damaged("a layout and its child differ in their number of rows"))
}

fn has_zones(layout: &LayoutRef) -> bool {
    layout.is::<Zoned>() || layout.is::<LegacyStats>()
}
